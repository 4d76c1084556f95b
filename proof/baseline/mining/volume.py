"""Candidate rules that rows keep arriving, in all and in each segment.

They are measured against the table's own last period, never against the wall clock.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import mean, median, pvariance

from rootcase.proof.baseline.mining.sample import EARLIER_SHARE, MIN_ROWS, Sample
from rootcase.proof.baseline.records import Learned
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.regions import DAY
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql.text import literals
from rootcase.warehouse.sql.tree import Expr, cast, stacked, tree

PERIODS = {"day": DAY, "week": 7 * DAY}
MIN_PERIODS = 20
MAX_PERIODS = 5000
MIN_RATE = 12
"""With fewer rows than this in a period, an empty one can come by chance."""
MAX_DIP = 4
"""A flow that falls below its usual rate by more than this factor is not steady."""
MAX_SEGMENTS = 3
MAX_VALUES = 12
MARGIN = 5


def steady(sample: Sample) -> Iterator[Learned]:
    table, clock = sample.table, sample.table.clock
    if clock is None or not clock.plain or table.now.rows < MIN_ROWS:
        return
    stats = table.stats(clock)
    segments = [
        field
        for segment in table.own_segments
        if segment.size <= MAX_VALUES
        and (field := table.column(segment.label))
        and field not in sample.quantities
    ][:MAX_SEGMENTS]
    for period, length in PERIODS.items():
        if MIN_PERIODS <= ((stats.high or 0) - (stats.low or 0)) / length <= MAX_PERIODS:
            overall, *by_segment = _reliable(table, clock, period, segments)
            if overall:
                yield _overall(table, clock, period, max(1, overall[""] // MARGIN))
                for field, values in zip(segments, by_segment, strict=True):
                    if values:
                        yield _segment(table, clock, period, field, sorted(values))
                return


def _reliable(table: Table, clock: Field, period: str, segments: list[Field]) -> list[dict[str, int]]:
    """For the table, then each segment: the values in every earlier period, with their fewest rows."""
    found, purpose = [], f"the rows of {table.label} in each {period}"
    earlier: range | None = None
    for value in (cast("", "VARCHAR"), *(field.text for field in segments)):
        counts: dict[str, dict[int, int]] = defaultdict(dict)
        for number, text, rows in table.ask(_counts(table, clock, period, value), purpose).rows:
            counts[text][number] = rows
        if earlier is None:  # The first and the last may be partial.
            whole = range(min(counts[""]) + 1, max(counts[""]))
            earlier = whole[: int(EARLIER_SHARE * (len(whole) - 1)) + 1]
        series = {text: [rows.get(each, 0) for each in earlier] for text, rows in counts.items()}
        found.append({text: min(rows) for text, rows in series.items() if _is_steady(rows)})
    return found


def _is_steady(rows: list[int]) -> bool:
    usual = median(rows)
    return 0 < min(rows) >= usual / MAX_DIP and (usual >= MIN_RATE or pvariance(rows) <= mean(rows) / 10)


def _overall(table: Table, clock: Field, period: str, fewest: int) -> Learned:
    sql = tree(
        "SELECT period, n FROM {} AS p "
        "WHERE period - period_before > 1 OR (n < {} AND period_before < period_after)",
        _periods(table, clock, period),
        fewest,
    )
    statement = f"{table.label} has {fewest:,} or more rows for each {period} of {clock.label}"
    return _rule(table, [clock], statement, sql)


def _segment(table: Table, clock: Field, period: str, field: Field, values: list[str]) -> Learned:
    sql = tree(
        "SELECT p.period, v.value FROM {} AS p CROSS JOIN {} AS v LEFT JOIN {} AS c "
        "ON c.period = p.period AND c.value = v.value WHERE c.n IS NULL AND period_before < period_after",
        _periods(table, clock, period),
        stacked([tree("SELECT {} AS value", value) for value in values]),
        _counts(table, clock, period, field.text),
    )
    statement = f"{table.label} has rows each {period} for each {field.label} of {literals(values)}"
    return _rule(table, [clock, field], statement, sql)


def _rule(table: Table, fields: list[Field], statement: str, sql: Expr) -> Learned:
    columns = [field.column for field in fields]
    invariant = rules.custom(table.node, statement, sql, "learned", columns)
    return Learned(shape="volume", subject=",".join(columns), invariant=invariant)


def _periods(table: Table, clock: Field, period: str) -> Expr:
    """Those that have rows. The first and the last, which may be partial, lack a neighbour."""
    select = """SELECT period, n, lag(period) OVER (ORDER BY period) AS period_before,
        lead(period) OVER (ORDER BY period) AS period_after FROM {} AS c"""
    return tree(select, _counts(table, clock, period, cast("", "VARCHAR")))


def _counts(table: Table, clock: Field, period: str, value: Expr) -> Expr:
    """Periods are numbered from a Monday, three days before 1970."""
    select = (
        "SELECT ({} + {}) // {} AS period, {} AS value, count(*) AS n FROM {} AS t WHERE {} GROUP BY 1, 2"
    )
    filled = tree("{} IS NOT NULL AND {} IS NOT NULL", clock.sql, value)
    return tree(select, clock.position, 3 * DAY, PERIODS[period], value, table.source, filled)
