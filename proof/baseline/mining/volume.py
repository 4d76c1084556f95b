"""Candidate rules that rows keep arriving, in all and in each segment.

They are measured against the table's own last period, never against the wall clock.
"""

from collections.abc import Iterator

from rootcase.proof.baseline.mining.sample import EARLIER_SHARE, MIN_ROWS, Sample
from rootcase.proof.baseline.records import Learned
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.regions import DAY
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql.text import literals
from rootcase.warehouse.sql.tree import Expr, cast, tree

PERIODS = {"day": DAY, "week": 7 * DAY}
MIN_PERIODS = 20
MAX_PERIODS = 20_000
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
    select = """WITH earlier AS (
            SELECT period FROM {} AS p QUALIFY percent_rank() OVER (ORDER BY period) <= {})
        SELECT value, min(n) FROM {} AS c JOIN earlier USING (period) WHERE value IS NOT NULL GROUP BY 1
        HAVING count(*) = (SELECT count(*) FROM earlier) AND min(n) >= median(n) / {}
        AND (median(n) >= {} OR var_pop(n) <= avg(n) / 10)"""
    periods, purpose = _periods(table, clock, period), f"the rows of {table.label} in each {period}"
    return [
        dict(
            table.ask(
                tree(select, periods, EARLIER_SHARE, _counts(table, clock, period, value), MAX_DIP, MIN_RATE),
                purpose,
            ).rows
        )
        for value in (cast("", "VARCHAR"), *(field.text for field in segments))
    ]


def _overall(table: Table, clock: Field, period: str, fewest: int) -> Learned:
    sql = tree(
        "SELECT period, coalesce(n, 0) AS n FROM {} AS p LEFT JOIN {} AS c USING (period) "
        "WHERE coalesce(n, 0) < {}",
        _periods(table, clock, period),
        _counts(table, clock, period, cast("", "VARCHAR")),
        fewest,
    )
    statement = f"{table.label} has {fewest:,} or more rows for each {period} of {clock.label}"
    return _rule(table, [clock], statement, sql)


def _segment(table: Table, clock: Field, period: str, field: Field, values: list[str]) -> Learned:
    sql = tree(
        "SELECT period, value FROM {} AS p CROSS JOIN (SELECT unnest([{}]) AS value) AS v "
        "EXCEPT SELECT period, value FROM {} AS c",
        _periods(table, clock, period),
        values,
        _counts(table, clock, period, field.text),
    )
    statement = f"{table.label} has rows each {period} for each {field.label} of {literals(values)}"
    return _rule(table, [clock, field], statement, sql)


def _rule(table: Table, fields: list[Field], statement: str, sql: Expr) -> Learned:
    columns = [field.column for field in fields]
    invariant = rules.custom(table.node, statement, sql, "learned", columns)
    return Learned(shape="volume", subject=",".join(columns), invariant=invariant)


def _start(clock: Field, period: str) -> Expr:
    return tree(f"date_trunc('{period}', CAST({{}} AS TIMESTAMP))", clock.sql)


def _periods(table: Table, clock: Field, period: str) -> Expr:
    """The first and the last may be partial, so they are left out."""
    select = "SELECT unnest(range(min({0}) + {1}, max({0}), {1})) AS period FROM {2} AS t"
    return tree(select, _start(clock, period), tree(f"INTERVAL 1 {period}"), table.source)


def _counts(table: Table, clock: Field, period: str, value: Expr) -> Expr:
    select = "SELECT {} AS period, {} AS value, count(*) AS n FROM {} AS t GROUP BY 1, 2"
    return tree(select, _start(clock, period), value, table.source)
