"""A table that got far fewer or far more rows than it does on this day of the week."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from statistics import median

from rootcase.cases.models.alarm import Alarm, Unchecked
from rootcase.cases.models.finding import Invariant
from rootcase.config.patrol import DEFAULTS, Thresholds
from rootcase.patrolling.detectors.freshness import DORMANT
from rootcase.patrolling.series import Series

SIGMAS = 4.0
WEEKS = 8
MIN_WEEKS = 3
MIN_ROWS = 20
SAME_HOUR = timedelta(hours=4)
DAY = timedelta(days=1)
RULE_YEARS = 10
"""A promoted rule is plain SQL, so it lists the holidays of this many years."""

Days = Mapping[int, float]
"""A figure for each day, by how many days it lies before the one that is judged."""


@dataclass(frozen=True)
class _Usual:
    low: float
    high: float
    noise: float
    """The standard deviation of a day's logarithm."""


@dataclass(frozen=True)
class _Measure:
    days: Days
    words: str
    may_surge: bool = True
    flow: bool = True


def of_table(series: Series, at: datetime, limits: Thresholds) -> Iterator[Alarm | Unchecked]:
    return detect(series, at, drop=limits.volume_drop, surge=limits.volume_surge)


def detect(
    series: Series, at: datetime, *, drop: float = DEFAULTS.volume_drop, surge: float = DEFAULTS.volume_surge
) -> Iterator[Alarm | Unchecked]:
    """`drop` is the share of the usual rows that must be missing, `surge` the multiple that is too many."""
    counts = [each for each in series.row_counts if each[0] <= at]
    if series.daily:
        # The newest day may still be filling.
        day = min(series.daily[-1][0], at.astimezone(UTC).date()) - DAY
        measures = [_by_clock(series, day)]
    elif counts:
        day, measures = counts[-1][0].astimezone(UTC).date(), _by_counts(series, counts)
    else:
        return
    why = None
    if at.astimezone(UTC).date() - day > DORMANT:
        why, measures = f"it has no figure since {day}", []
    for measure in measures:
        usual = _usual(measure, 0)
        if usual is None or 0 not in measure.days:
            why = "it has too little history" if usual is None else "it has not been written for a day"
        elif kind := _judge(measure, usual, drop, surge):
            # A count covers the day before it too. No holiday takes rows from a table that only grows.
            days = [day] if series.daily else [day, day - DAY]
            holiday = series.holiday(*days) if measure.flow or measure.may_surge else None
            if kind == "volume_drop" and holiday:
                why = holiday
                continue
            yield _alarm(series, day, measure, usual, kind, drop)
            return
    if why:
        reason = f"The volume of {series.name} could not be checked: {why}."
        yield Unchecked(detector="volume", origin=series.urn, reason=reason)


def is_fed(series: Series, at: datetime) -> bool:
    """Whether it lately got enough rows for a dip to show."""
    days = [rows for day, rows in series.daily if at.date() - day <= DORMANT]
    sizes = [rows for seen, rows in series.row_counts if at - seen <= DORMANT]
    return max(days or [abs(b - a) for a, b in pairwise(sizes)] or [0]) >= MIN_ROWS


def _by_clock(series: Series, day: date) -> _Measure:
    rows = dict(series.daily)
    whole_days = min((day - series.daily[0][0]).days, 7 * WEEKS + 1)
    days = {back: rows.get(day - back * DAY, 0) for back in range(whole_days)}
    return _Measure(days, "got {} rows for", may_surge=bool(series.clock and series.clock.settled))


def _by_counts(series: Series, counts: list[tuple[datetime, int]]) -> list[_Measure]:
    """The table's size, and for one that only grows, also what each day added."""
    latest = counts[-1][0]
    nearest: dict[int, tuple[timedelta, int]] = {}
    for seen, rows in counts:
        back = round((latest - seen) / DAY)
        off = abs(latest - seen - back * DAY)
        if back <= 7 * WEEKS + 1 and (back not in nearest or off <= nearest[back][0]):
            nearest[back] = off, rows
    sizes = {back: rows for back, (_, rows) in nearest.items()}
    timely = {back for back, (off, _) in nearest.items() if off <= SAME_HOUR}
    added = {back: sizes[back] - sizes[back + 1] for back in timely if back + 1 in timely}
    earlier = [sizes[a] - sizes[b] for a, b in pairwise(sorted(sizes)) if a]
    grows = any(earlier) and sum(each < 0 for each in earlier) <= 0.05 * len(earlier)
    size = _Measure(sizes, "held {} rows on", may_surge=not grows, flow=False)
    if not (grows and 0 in added):
        return [size]
    # No load at all is for the freshness detector to report. A load that brought nothing is a drop.
    if added[0] == 0 and not any(latest - DAY < each <= latest for each in series.writes):
        usual = _usual(_Measure(added, ""), 0)
        if usual and usual.low >= MIN_ROWS:
            del added[0]
    return [size, _Measure(added, "grew by {} rows in the day to")]


def _usual(measure: _Measure, back: int) -> _Usual | None:
    days = {each - back: rows for each, rows in measure.days.items() if each > back}
    peers = {week: days[7 * week] for week in range(1, WEEKS + 1) if 7 * week in days}
    if len(peers) < MIN_WEEKS:
        # Too early to tell weekdays apart, so anything within the range seen is usual.
        seen = list(days.values())
        level = not measure.flow and len(seen) >= 3 and min(seen) >= 0.8 * max(seen)
        return _Usual(min(seen), max(seen), 0.1) if len(seen) >= 7 or level else None
    changes = [
        math.log(rows / days[each + 7])
        for each, rows in sorted(days.items())
        if rows > 0 and days.get(each + 7, 0) > 0
    ]
    growth = median(changes[:28]) if changes else 0
    # 1.48 makes a median deviation a standard one, and a change holds the noise of two days.
    noise = 1.48 * median(abs(each - growth) for each in changes) / math.sqrt(2) if changes else 0
    grown = sorted(rows * math.exp(growth * week) for week, rows in peers.items())
    if sum(rows <= 0 for rows in grown) > len(grown) / 4:  # It often gets nothing on this day.
        return _Usual(0, grown[-1], noise)
    return _Usual(median(grown), median(grown), noise)


def _judge(measure: _Measure, usual: _Usual, drop: float, surge: float) -> str | None:
    rows = measure.days[0]
    if usual.low >= MIN_ROWS and rows < usual.low * min(1 - drop, _chance(usual.low, usual.noise)):
        return "volume_drop"
    limit = usual.high * max(surge, 1 / _chance(usual.high, usual.noise)) if usual.high >= MIN_ROWS else None
    if limit is None or not measure.may_surge or rows <= limit:
        return None
    for back in range(1, 8 if measure.flow else 0):  # A backlog that arrives late is no surge.
        if back in measure.days and (then := _usual(measure, back)):
            rows -= max(0, then.high - measure.days[back])
    return "volume_surge" if rows > limit else None


def _chance(rows: float, noise: float) -> float:
    """The least share of its usual rows that a day gets by chance. Small counts vary more."""
    return math.exp(-SIGMAS * max(noise, 1.25 / math.sqrt(rows)))


def _alarm(series: Series, day: date, measure: _Measure, usual: _Usual, kind: str, drop: float) -> Alarm:
    rows, dropped = measure.days[0], kind == "volume_drop"
    expected = usual.low if dropped else usual.high
    share = math.floor(20 * min(1 - drop, _chance(expected, usual.noise))) / 20
    return Alarm(
        detector="volume",
        kind=kind,
        origin=series.urn,
        summary=f"{series.name} {measure.words.format(f'{rows:,.0f}')} {day:%A} {day}, where about "
        f"{expected:,.0f} are usual ({rows / expected - 1:+.0%}).",
        next_step=f"Check the last load of {series.name} for "
        + ("rows that were left out, and backfill them." if dropped else "rows that were sent twice."),
        severity="high" if rows < expected / 4 else "medium",
        invariant=_rule(series, day, measure.days, share) if dropped else None,
        since=datetime.combine(day, time(), UTC),
        figures={"rows": round(rows), "expected": round(expected), "day": day.isoformat()},
    )


def _rule(series: Series, day: date, days: Days, share: float) -> Invariant | None:
    """It finds its own day and yardstick, so that it stays true as the table grows."""
    peers = [days[back] for back in (7, 14, 21, 28) if days.get(back)]
    if not (series.clock and series.daily and peers and days[0] < share * median(peers)):
        return None
    sql = (
        f"WITH days AS (SELECT CAST(t AS DATE) AS d, count(*) AS n FROM ({series.clock.rows}) AS r "
        "WHERE epoch(t) <= epoch(now()) GROUP BY 1), "
        "aged AS (SELECT date_diff('day', d, (SELECT max(d) FROM days)) - 1 AS back, n FROM days), "
        "marked AS (SELECT CASE WHEN back = 0 THEN n END AS own, "
        "CASE WHEN back IN (7, 14, 21, 28) THEN n END AS peer FROM aged), "
        # The median of up to four, for which not every warehouse has a function.
        "judged AS (SELECT coalesce(max(own), 0) AS got, CASE WHEN count(peer) > 2 "
        "THEN (sum(peer) - min(peer) - max(peer)) / (count(peer) - 2) ELSE avg(peer) END AS usual "
        f"FROM marked) SELECT got, usual FROM judged WHERE usual >= {MIN_ROWS} AND got < {share:g} * usual"
    )
    statement = f"the last full day of {series.name} has at least {share:.0%} of that weekday's usual rows"
    first, end = date(day.year, 1, 1), date(day.year + RULE_YEARS, 1, 1)
    ahead = (first + each * DAY for each in range((end - first).days))
    if days_after := ", ".join(f"DATE '{each + DAY}'" for each in ahead if series.holiday(each)):
        sql += f" AND (SELECT max(d) FROM days) NOT IN ({days_after})"
        statement += f", unless it is a holiday before {end.year}"
    return Invariant(asset=series.clock.asset, rule="sql", basis="learned", statement=statement, sql=sql)
