"""Candidate rules about one column: nulls, value sets, formats and ranges."""

import math
from collections.abc import Iterator

from rootcase.proof import rules
from rootcase.proof.baseline.records import Learned
from rootcase.proof.tables.fields import Field
from rootcase.proof.baseline.mining.sample import EARLIER, MIN_ROWS, Sample
from rootcase.proof.tables.profile import format_of
from rootcase.warehouse.sql import literals

MAX_VALUES = 20
MIN_ROWS_PER_VALUE = 10
"""Where some value is rarer than this, others that have not been seen yet are likely."""
MAX_FORMATS = 2
MARGIN = 5
"""A range reaches this many times beyond what was seen, which a change of unit still exceeds."""
MAX_TREND = 0.5
"""A column that correlates more than this with the order of arrival is a running total or a serial."""


def never_null(sample: Sample) -> Iterator[Learned]:
    for field in sample.columns:
        if sample.filled(field) == sample.table.now.rows >= MIN_ROWS:
            rule = rules.not_null(sample.table.node, field.column, "learned")
            yield Learned(shape="not_null", subject=field.column, invariant=rule, flag=f"{field.sql} IS NULL")


def value_sets(sample: Sample) -> Iterator[Learned]:
    table = sample.table
    fields = [
        field
        for field in sample.columns
        if field.family == "text"
        and not field.from_loader
        and (values := table.stats(field).values)
        and len(values) <= MAX_VALUES
        and min(values.values()) >= MIN_ROWS_PER_VALUE
        and sample.filled(field) >= MIN_ROWS
        and field not in sample.ids
    ]
    seen = sample.measure(
        "the earlier values", [f"list(DISTINCT {f.text}) FILTER ({EARLIER})" for f in fields]
    )
    for field, listed in zip(fields, seen, strict=True):
        if known := sorted(value for value in listed or () if value is not None):
            rule = rules.accepted_values(table.node, field.column, known, "learned")
            flag = f"{field.text} NOT IN ({literals(known)})"
            yield Learned(shape="values", subject=field.column, invariant=rule, flag=flag)


def formats(sample: Sample) -> Iterator[Learned]:
    """Only of codes: free text and names take a new form sooner or later."""
    table = sample.table
    for field in sample.columns:
        stats = table.stats(field)
        seen = stats.formats or {}
        regular = 0 < len(seen) <= MAX_FORMATS and min(seen.values()) >= MIN_ROWS
        coded = field in sample.ids or all("9" in each for each in seen)
        if regular and coded and stats.distinct >= MIN_ROWS and not field.private:
            (known,) = sample.measure(
                "the earlier formats", [f"list(DISTINCT {format_of(field.text)}) FILTER ({EARLIER})"]
            )
            if known := sorted(each for each in known or () if each is not None):
                statement = f"{table.name(field)} keeps its letter case, padding and punctuation"
                flag = f"{format_of(field.text)} NOT IN ({literals(known)})"
                yield sample.flagged("format", [field], statement, flag)


def ranges(sample: Sample) -> Iterator[Learned]:
    table = sample.table
    fields = [field for field in sample.quantities if not field.private and table.stats(field).distinct > 1]
    found = sample.measure("the earlier ranges", [_extent(sample, field) for field in fields])
    for field, (least, low_tail, most, trend) in zip(fields, found, strict=True):
        stats = table.stats(field)
        if least is None or stats.low is None or stats.high is None or abs(trend or 0) > MAX_TREND:
            continue
        # The later part must fit well within the margins, or they would not last.
        if stats.high > max(0, 2 * most) or stats.low < (least / 2 if least > 0 else 2 * least):
            continue
        has_floor = least > 0 and low_tail <= 2 * least
        low = _round(stats.low / MARGIN, up=False) if has_floor else min(0, -_round(-MARGIN * stats.low))
        if field.integer:
            low = math.floor(low)
        if stats.low < 0:
            low = min(low, -_round(stats.high))
        high = _round(max(MARGIN * stats.high, -stats.low if stats.high > 0 else 0))
        rule = rules.between(table.node, field.column, low, high, "learned")
        flag = f"{field.sql} NOT BETWEEN {low} AND {high}"
        yield Learned(shape="range", subject=field.column, invariant=rule, flag=flag)


def _extent(sample: Sample, field: Field) -> str:
    value = f"CAST({field.sql} AS DOUBLE)"
    earlier = f"FILTER ({EARLIER} AND isfinite({value}))"
    trend = f"corr({value}, CAST({sample.position} AS DOUBLE)) FILTER (isfinite({value}))"
    return (
        f"[min({value}) {earlier}, quantile_disc({value}, 0.02) {earlier}, max({value}) {earlier}, {trend}]"
    )


def _round(value: float, up: bool = True) -> float:
    """To one significant digit, and to 0 from below."""
    if value <= 0:
        return 0
    unit = 10.0 ** math.floor(math.log10(value))
    return float(f"{(math.ceil if up else math.floor)(value / unit) * unit:.1g}")
