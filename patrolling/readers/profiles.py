"""DataHub's profiles as plain numbers. What does not parse is left out, since profilers write free text."""

import re
from collections.abc import Iterable

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.facts.series import moment
from rootcase.patrolling.series import Distribution, Profiled

MAX_BINS = 1000
USUAL_SAMPLE = 10_000
"""DataHub's default `sample_size`. A sampled profile has the row count of the whole table."""

_SAMPLE = re.compile(r"SAMPLE(?: \(sample rows (\d{1,15})\))?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def table_rows(profile: models.DatasetProfileClass) -> int | None:
    """None for the profile of a partition or a query."""
    part = profile.partitionSpec
    whole = part is None or part.type == "FULL_TABLE" or _SAMPLE.fullmatch(part.partition)
    return profile.rowCount if whole and (profile.rowCount or 0) >= 0 else None


def profiled(profile: models.DatasetProfileClass) -> Profiled:
    rows = profile.rowCount
    if rows and profile.partitionSpec and (sample := _SAMPLE.search(profile.partitionSpec.partition)):
        rows = min(rows, int(sample[1] or USUAL_SAMPLE))
    columns = {urns.column_name(f.fieldPath): _distribution(f, rows) for f in profile.fieldProfiles or ()}
    return Profiled(moment(profile.timestampMillis), rows, columns)


def _distribution(field: models.DatasetFieldProfileClass, rows: int | None) -> Distribution:
    nulls = field.nullProportion
    if nulls is None and field.nullCount is not None and rows:
        nulls = field.nullCount / rows
    counts = {
        each.value: each.frequency for each in field.distinctValueFrequencies or () if each.frequency > 0
    }
    return Distribution(
        nulls if nulls is not None and 0 <= nulls <= 1 else None,
        field.uniqueCount,
        *_histogram(field.histogram),
        _quantiles(field.quantiles or []),
        {} if all(map(_DATE.match, counts)) else counts,  # Dates move on by their nature.
    )


def _histogram(histogram: models.HistogramClass | None) -> tuple[tuple[float, ...], tuple[float, ...]]:
    if histogram is None or len(histogram.heights) > MAX_BINS:
        return (), ()
    edges, heights = _numbers(histogram.boundaries), _numbers(histogram.heights)
    if len(heights) == len(edges) + 1 > 3:  # Great Expectations adds a weight for each tail.
        heights = [heights[0] + heights[1], *heights[2:-2], heights[-2] + heights[-1]]
    elif len(heights) == len(edges) + 1 == 3:
        heights = [sum(heights)]
    sound = len(edges) == len(heights) + 1 and edges == sorted(edges) and sum(heights) > 0 <= min(heights)
    return (tuple(edges), tuple(heights)) if sound else ((), ())


def _quantiles(given: list[models.QuantileClass]) -> tuple[tuple[float, float], ...]:
    pairs = (_numbers([each.quantile, each.value]) for each in given[:MAX_BINS])
    found = sorted({pair[0]: pair[1] for pair in pairs if pair and 0 <= pair[0] <= 1}.items())
    values = [value for _, value in found]
    return tuple(found) if len(found) >= 3 and values == sorted(values) else ()


def _numbers(texts: Iterable[str | float]) -> list[float]:
    """All of them, or none."""
    try:
        found = [float(each) for each in texts]
    except ValueError:
        return []
    return found if all(abs(each) < 1e150 for each in found) else []
