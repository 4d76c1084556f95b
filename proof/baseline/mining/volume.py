"""Candidate rules that rows keep arriving, in all and in each segment.

They are measured against the table's own last period, never against the wall clock.
"""

from collections.abc import Iterator

from rootcase.proof import rules
from rootcase.proof.baseline.records import Learned
from rootcase.proof.tables.regions import DAY
from rootcase.proof.tables.fields import Field
from rootcase.proof.baseline.mining.sample import EARLIER_SHARE, MIN_ROWS, Sample
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql import literal, literals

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


def _reliable(table: Table, clock: Field, period: str, segments: list[Field]) -> list[dict[str, int] | None]:
    """For the table, then each segment: the values in every earlier period, with their fewest rows."""
    earlier = f"FROM ({_periods(table, clock, period)}) QUALIFY percent_rank() OVER (ORDER BY period) <= "
    found = [
        f"(SELECT map(list(value), list(fewest)) FROM (SELECT value, min(n) AS fewest "
        f"FROM ({_counts(table, clock, period, value)}) JOIN earlier USING (period) WHERE value IS NOT NULL "
        f"GROUP BY 1 HAVING count(*) = (SELECT count(*) FROM earlier) "
        f"AND min(n) >= median(n) / {MAX_DIP} AND (median(n) >= {MIN_RATE} OR var_pop(n) <= avg(n) / 10)))"
        for value in ("''", *(field.text for field in segments))
    ]
    sql = f"WITH earlier AS ({earlier}{EARLIER_SHARE}) SELECT {', '.join(found)}"
    return list(table.ask(sql, f"the rows of {table.label} in each {period}").one)


def _overall(table: Table, clock: Field, period: str, fewest: int) -> Learned:
    sql = (
        f"SELECT period, coalesce(n, 0) AS n FROM ({_periods(table, clock, period)}) AS p "
        f"LEFT JOIN ({_counts(table, clock, period, literal(''))}) AS c USING (period) "
        f"WHERE coalesce(n, 0) < {fewest}"
    )
    statement = f"{table.label} has {fewest:,} or more rows for each {period} of {clock.label}"
    return _rule(table, [clock], statement, sql)


def _segment(table: Table, clock: Field, period: str, field: Field, values: list[str]) -> Learned:
    sql = (
        f"SELECT period, value FROM ({_periods(table, clock, period)}) AS p "
        f"CROSS JOIN (SELECT unnest([{literals(values)}]) AS value) AS v "
        f"EXCEPT SELECT period, value FROM ({_counts(table, clock, period, field.text)}) AS c"
    )
    statement = f"{table.label} has rows each {period} for each {field.label} of {literals(values)}"
    return _rule(table, [clock, field], statement, sql)


def _rule(table: Table, fields: list[Field], statement: str, sql: str) -> Learned:
    columns = [field.column for field in fields]
    invariant = rules.custom(table.node, statement, sql, "learned", columns)
    return Learned(shape="volume", subject=",".join(columns), invariant=invariant)


def _start(clock: Field, period: str) -> str:
    return f"date_trunc('{period}', CAST({clock.sql} AS TIMESTAMP))"


def _periods(table: Table, clock: Field, period: str) -> str:
    """The first and the last may be partial, so they are left out."""
    start, step = _start(clock, period), f"INTERVAL 1 {period}"
    every = f"range(min({start}) + {step}, max({start}), {step})"
    return f"SELECT unnest({every}) AS period FROM {table.source} AS t"


def _counts(table: Table, clock: Field, period: str, value: str) -> str:
    selected = f"{_start(clock, period)} AS period, {value} AS value, count(*) AS n"
    return f"SELECT {selected} FROM {table.source} AS t GROUP BY 1, 2"
