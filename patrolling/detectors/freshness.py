"""A table that has gone quiet for longer than its SLA allows, or than it does at this time of the week."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from rootcase.cases.models.alarm import Alarm, Unchecked
from rootcase.cases.models.finding import Basis, Invariant
from rootcase.config.patrol import DEFAULTS, Thresholds
from rootcase.patrolling.series import Series
from rootcase.proof.metadata.suspect import span, when

HOUR, DAY, WEEK = 3600, 86_400, 604_800
MIN_WRITES = 8
WEEKS = 8
GRACE = 1.5 * HOUR
"""Covers the hour by which a schedule in local time moves when the clocks change."""
MIN_MISSED = 8
"""Where writes come at random, this many expected ones all fail to come once in 3,000 times."""
DORMANT = timedelta(days=14)
"""A table that has been overdue for this long with no SLA is taken to be retired."""


def of_table(series: Series, at: datetime, limits: Thresholds) -> Iterator[Alarm | Unchecked]:
    return detect(series, at, tolerance=limits.silence)


def detect(
    series: Series, at: datetime, *, tolerance: float = DEFAULTS.silence
) -> Iterator[Alarm | Unchecked]:
    """`tolerance` is how many times its usual silence a table with no SLA may keep."""

    def unchecked(why: str) -> Unchecked:
        reason = f"The freshness of {series.name} could not be checked: {why}."
        return Unchecked(detector="freshness", origin=series.urn, reason=reason)

    writes, seen = _writes(series, at)
    if not writes:
        if series.sla or series.row_counts:
            yield unchecked("nothing shows when it is written")
        return
    last = writes[-1]
    if sla := series.sla:
        if seen > last + sla.within:
            limit = f"{sla.declared_by} allows {span(sla.within)}"
            yield _alarm(series, last, seen, last + sla.within, limit, _rule(series, sla.within, "declared"))
        elif at > last + sla.within:
            yield unchecked("its last profile is too old to tell")
        return
    if len(writes) < MIN_WRITES or last - writes[0] < timedelta(days=1):
        yield unchecked("it has no SLA, and too few writes to learn its rhythm from")
        return
    rhythm, until = _Rhythm([each.timestamp() for each in writes], tolerance), (seen - series.lag).timestamp()
    if (allowed := rhythm.exceeded(until)) is None:
        return
    due = last + timedelta(seconds=allowed) + series.lag
    # The writes that a holiday took the place of, going by the week before, count as made.
    again = (each + timedelta(weeks=1) for each in writes)
    rested = [each for each in again if last < each <= seen and series.holiday(each.date())]
    if rested and rested[0] <= due:
        allowed = _Rhythm([each.timestamp() for each in writes + rested], tolerance).exceeded(until)
        if allowed is None:
            yield unchecked(str(series.holiday(rested[0].date())))
            return
        due = rested[-1] + timedelta(seconds=allowed) + series.lag
    if at - due > DORMANT:
        yield unchecked(f"it has no SLA and looks retired, with no write since {when(last)}")
        return
    # A promoted rule runs at all hours, so it must allow the longest silence of the week.
    always = timedelta(hours=(rhythm.longest * tolerance + rhythm.grace) // HOUR + 1) + series.lag
    rule = _rule(series, always, "learned") if seen - last > always else None
    yield _alarm(series, last, seen, due, f"by its own rhythm more was due by {when(due)}", rule)


def _writes(series: Series, at: datetime) -> tuple[list[datetime], datetime]:
    """The writes, and until when they are known. A row count that moved shows a write too."""
    writes = [each for each in series.writes if each <= at]
    counts = [] if series.clock else [each for each in series.row_counts if each[0] <= at]
    moves = [(before[0], after[0]) for before, after in pairwise(counts) if before[1] != after[1]]
    if writes and not (moves and moves[-1][0] > writes[-1]):
        return writes, at
    if not moves:
        return [], at
    # A table whose count seldom moves may be rewritten in place.
    if not writes and 2 * len(moves) < sum(seen < moves[-1][1] for seen, _ in counts):
        return [], at
    return [seen for _, seen in moves], counts[-1][0]


class _Rhythm:
    """Times are in seconds. Only what came before the last write is learned from."""

    def __init__(self, writes: Sequence[float], tolerance: float) -> None:
        # The statements of one load are one write.
        loads = [a for a, b in pairwise(writes) if b - a > 600 or a // HOUR != b // HOUR] + [writes[-1]]
        recent = len(loads) - bisect_right(loads, loads[-1] - (WEEKS + 1) * WEEK)
        self._writes = loads[-max(recent, MIN_WRITES) :]
        gaps = sorted(b - a for a, b in pairwise(self._writes)) or [DAY]
        self._usual = median(gaps)
        self._regular = gaps[len(gaps) * 3 // 4] - gaps[len(gaps) // 4] <= 0.6 * self._usual
        self._tolerance = tolerance
        self.longest = gaps[-1]
        self.grace = GRACE + self._usual / 8
        self._unheard_of = (tolerance + 0.5) * self.longest + self.grace

    def exceeded(self, until: float) -> float | None:
        """The first length of the present silence that was too long.

        Every moment of it is judged, so that a feed that stopped on Friday is still late on Sunday.
        """
        silence = self.grace
        while silence <= until - self._writes[-1]:
            if self._too_long(silence):
                return silence
            silence += max(HOUR / 4, silence / 50)
        return None

    def _too_long(self, silence: float) -> bool:
        first, last = self._writes[0], self._writes[-1]
        if not self._regular and silence < MIN_MISSED * (last - first) / len(self._writes):
            return False
        if silence > self._unheard_of + (3 * DAY if last - first < WEEK else 0):
            return True
        if self._usual > 1.2 * WEEK:
            return silence > 1.1 * self.longest + self.grace and self._regular
        if last - first < WEEK:
            days = {_weekday(each) for each in self._writes}
            unseen = {_weekday(last + silence * part / 8) for part in range(9)} - days
            # Five days of history cannot tell whether the feed rests at the weekend.
            return not unseen & {5, 6} and silence > self._unheard_of
        skipped = int(silence // WEEK)
        moments = [last + silence - (skipped + k) * WEEK for k in range(1, WEEKS + 1)]
        moments = [each for each in moments if each > first]
        ages = sorted(self._age(each) for each in moments)
        # One earlier outage or holiday is not the rhythm.
        if not ages or silence <= ages[-2 if len(ages) > 3 else -1] * self._tolerance + self.grace:
            return False
        missed = sum(bisect_right(self._writes, m) - bisect_right(self._writes, m - silence) for m in moments)
        return self._regular or missed >= MIN_MISSED * len(moments)

    def _age(self, moment: float) -> float:
        """The longest silence that was still going on within the grace before this moment."""
        start = max(bisect_right(self._writes, moment - self.grace) - 1, 0)
        times = [*self._writes[start : bisect_right(self._writes, moment)], moment]
        return max(b - a for a, b in pairwise(times))


def _weekday(seconds: float) -> int:
    return int(seconds // DAY + 3) % 7


def _alarm(
    series: Series, last: datetime, seen: datetime, due: datetime, limit: str, rule: Invariant | None
) -> Alarm:
    return Alarm(
        detector="freshness",
        kind="stale_table",
        origin=series.urn,
        summary=f"{series.name} is stale: it has had no new data for {span(seen - last)}, "
        f"since {when(last)}, and {limit}.",
        next_step=f"Restart what loads {series.name}, then rebuild what lies below it.",
        severity="high" if series.sla else "medium",
        invariant=rule,
        assertion=series.sla.assertion if series.sla else None,
        since=due,
        figures={
            "age_hours": round((seen - last).total_seconds() / HOUR, 2),
            "allowed_hours": round((due - last).total_seconds() / HOUR, 2),
            "basis": "declared" if series.sla else "learned",
        },
    )


def _rule(series: Series, within: timedelta, basis: Basis) -> Invariant | None:
    if series.clock is None:
        return None
    hours = within.total_seconds() / HOUR
    age = (
        f"SELECT (epoch(now()) - epoch(max(t))) / 3600 AS hours FROM ({series.clock.rows}) AS r "
        "WHERE epoch(t) <= epoch(now())"
    )
    return Invariant(
        asset=series.clock.asset,
        rule="sql",
        basis=basis,
        statement=f"the newest row in {series.name} is at most {hours:g} h old",
        sql=f"SELECT hours FROM ({age}) AS a WHERE hours > {hours:g}",
    )
