"""A time that was shifted, as by a change of time zone.

A shift shows in the gap to other times of the same event, and in the hour of day. A gap alone does
not say which of its two ends moved, so each of these is a witness, and most must agree.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from rootcase.proof.dimensions import EVERYWHERE, HOUR, Region
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, all_suspects, covering, extent
from rootcase.proof.shifts import Signal, find_shifts
from rootcase.proof.table import Table

MAX_WITNESSES = 4
MAX_REPAIRS = 10
CALENDAR = {730.5: "1 month", 8766.0: "1 year"}
"""Offsets that are no fixed number of hours, by their average."""
CLEAR = 12.0
"""The log-likelihood by which one reading of the hours must beat another."""


@dataclass(frozen=True)
class Gap:
    """Hours from another time to this one. `scan` is the same, for a scan with the relatives joined."""

    other: str
    sql: str
    scan: str


@dataclass
class Sighting:
    """What was seen of one field being off by one offset."""

    regions: list[Region] = field(default_factory=list)
    witnesses: set[str] = field(default_factory=set)
    chronic: bool = True
    """True while it was seen only in rows that are scattered through the whole past."""


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    times = [f for f in table.on_path if f.family == "time" and table.stats(f).bulk]
    gaps = {} if table.baseline_only else {each: _gaps(table, each) for each in times}
    seen: dict[tuple[Field, float], Sighting] = {}
    for each, offset, region, witness, chronic in (
        *_odd_gaps(table, gaps),
        *_shifted(table, gaps),
        *_whole(table, times),
    ):
        if offset:
            sighting = seen.setdefault((each, offset), Sighting())
            sighting.regions.append(region)
            sighting.witnesses.add(witness)
            sighting.chronic &= chronic
    moved: dict[float, dict[Field, History]] = {}
    for (each, offset), sighting in seen.items():
        if history := _history(table, each, offset, sighting, len(gaps.get(each, ()))):
            if sighting.chronic:
                history = History(Strength.CHRONIC, history.text)
            moved.setdefault(offset, {})[each] = history
            yield _hypothesis(table, [each], offset, sighting, history)
    for offset, fields in moved.items():
        if len({each.column for each in fields}) == len(fields) > 1:
            regions = [region for each in fields for region in seen[each, offset].regions]
            yield _hypothesis(table, list(fields), offset, Sighting(regions), max(fields.values()))
    if times and not moved:
        inquiry.found_no(table, "a shifted clock")


def _gaps(table: Table, time: Field) -> list[Gap]:
    def gap(other: str, sql: str, scan: str) -> Gap:
        return Gap(other, *(f"(({time.position} - {value}) / {HOUR})" for value in (sql, scan)))

    found = [
        gap(
            f"{relative.table.label}.{clock.label}",
            relative.lookup(clock.position),
            relative.joined(clock.position),
        )
        for relative in (*table.parents, *table.children)
        if relative.arrives_together and (clock := relative.table.clock)
    ][:2]
    found += [
        gap(other.label, other.position, other.position)
        for other in table.fields
        if other.family == "time" and other != time and table.stats(other).bulk
    ]
    return found[:MAX_WITNESSES]


def _offsets(time: Field, hours: float) -> list[float]:
    """The round offsets that a measured one may be."""
    if time.type == "DATE" or abs(hours) > 30:
        usual = [size for size in (7 * 24, *CALENDAR) if abs(abs(hours) - size) <= 0.12 * size + 24]
        return list(
            dict.fromkeys([*(math.copysign(size, hours) for size in usual), 24.0 * round(hours / 24)])
        )
    whole, half = float(round(hours)), round(hours * 2) / 2
    return [whole] if whole == half else [half, whole]


def _offset_in(table: Table, gap: Gap, region: Region) -> float:
    found = table.ask(
        "SELECT median(gap) FILTER (inside) - median(gap) FILTER (NOT inside) "
        f"FROM (SELECT {gap.scan} AS gap, ({region.sql}) IS TRUE AS inside FROM {table.joined()})",
        f"how far the suspect rows of {table.label} are off, against {gap.other}",
    ).value
    return float(found or 0)


Seen = Iterator[tuple[Field, float, Region, str, bool]]


def _odd_gaps(table: Table, gaps: Mapping[Field, list[Gap]]) -> Seen:
    """Where a gap is usually tight, each shifted row stands out by itself."""
    pairs = [(time, gap) for time, listed in gaps.items() for gap in listed]
    if not pairs:
        return
    cells = ", ".join(f"quantile_cont({gap.scan}, [0.15, 0.85])" for _, gap in pairs)
    usual = table.ask(
        f"SELECT {cells} FROM {table.joined()}", f"the usual gaps between times of {table.label}"
    )
    tests = [
        (time, gap, f"{side} {bound:.4f}", reach)
        for (time, gap), bulk in zip(pairs, usual.one, strict=True)
        if bulk
        for reach in [max(0.4, 0.75 * (bulk[1] - bulk[0]))]
        for side, bound in (("<", bulk[0] - reach), (">", bulk[1] + reach))
    ]
    found = all_suspects(table, [Flag(f"{gap.scan} {test}") for _, gap, test, _ in tests])
    for (time, gap, test, reach), rows in zip(tests, found, strict=True):
        if rows:
            chronic = rows.history.strength == Strength.CHRONIC
            odd = Region(f"{gap.sql} {test}") & (EVERYWHERE if chronic else rows.regions[0])
            for region in (odd, *([] if chronic else covering(table, odd.sql))):
                hours = _offset_in(table, gap, region)
                # A long tail lies just past the fence, and shifted rows lie well clear of it.
                if not chronic or abs(hours) > 2 * reach:
                    yield from (
                        (time, offset, region, gap.other, chronic) for offset in _offsets(time, hours)
                    )


def _shifted(table: Table, gaps: Mapping[Field, list[Gap]]) -> Seen:
    """A period or segment in which a gap or the hour of day moved."""
    signals: dict[Signal, tuple[Field, Gap | None]] = {}
    for time, listed in gaps.items():
        signals |= {Signal(gap.scan, 12 if time.type == "DATE" else 0.4): (time, gap) for gap in listed}
        if len(table.stats(time).hours or ()) > 1:
            angle = f"{time.position} % {24 * HOUR} * {math.tau / (24 * HOUR)}"
            signals |= {Signal(f"{wave}({angle})", 0.1): (time, None) for wave in ("sin", "cos")}
    # The last rows by one end of a gap have the longest gaps, so a parent's time is the fairer axis.
    borrowed = any(axis.joined for axis in table.axes)
    axes = [axis for axis in table.axes if axis.joined or not (axis.timed and borrowed)]
    for signal, shifts in find_shifts(
        table, list(signals), "hours and gaps between times", axes=axes
    ).items():
        time, gap = signals[signal]
        for shift in shifts:
            if gap:
                offsets = _offsets(time, _offset_in(table, gap, shift.regions[:2][-1]))
            else:
                offsets = _turns(_fits(table, time, shift.regions[0]))
            yield from ((time, o, r, gap.other if gap else "", False) for o in offsets for r in shift.regions)


def _whole(table: Table, times: list[Field]) -> Seen:
    for time in times:
        before, now = table.before(time), table.stats(time)
        if before and before.hours and now.hours:
            yield from (
                (time, offset, EVERYWHERE, "", False) for offset in _turns(_fit(now.hours, before.hours))
            )


def _fit(hours: Mapping[str, int], usual: Mapping[str, int]) -> list[float]:
    """For each turn of the clock, the log-likelihood of these hours if they were turned by it."""
    total = sum(usual.values()) + 24
    chance = [math.log((usual.get(str(hour), 0) + 1) / total) for hour in range(24)]
    return [sum(n * chance[(int(hour) - turn) % 24] for hour, n in hours.items()) for turn in range(24)]


def _fits(table: Table, time: Field, region: Region) -> list[float]:
    before = table.before(time)
    inside, outside = table.ask(
        "SELECT histogram(hour) FILTER (inside), histogram(hour) FILTER (NOT inside) FROM (SELECT "
        f"CAST(hour({time.sql}) AS VARCHAR) AS hour, ({region.sql}) IS TRUE AS "
        f"inside FROM {table.source} AS t)",
        f"the hours of {table.name(time)} in the suspect rows",
    ).one
    return _fit(inside or {}, (before.hours if before else None) or outside or {})


def _turns(fits: list[float]) -> list[float]:
    best = max(range(24), key=fits.__getitem__)
    if fits[best] - fits[0] < CLEAR:
        return []
    return [float(best if best <= 12 else best - 24), *([-12.0] if best == 12 else [])]


def _history(table: Table, time: Field, offset: float, seen: Sighting, gaps: int) -> History | None:
    """None when the field's own hours show that it was the other end of the gap that moved."""
    if time.type != "DATE" and round(offset) % 24 and abs(offset) not in CALENDAR:
        fits = _fits(table, time, Counter(seen.regions).most_common(1)[0][0])
        gain = fits[round(offset) % 24] - fits[0]
        if gain <= -CLEAR / 2:
            return None
        if gain >= CLEAR / 2:
            strength = Strength.BASELINE if seen.regions == [EVERYWHERE] else Strength.PAST
            return History(
                strength, "Those rows fall at hours of the day that are usual only once shifted back."
            )
    others = sorted(filter(None, seen.witnesses))
    if len(others) >= 2 and 2 * len(others) > gaps:
        return History(Strength.PAST, f"It moved against each of {', '.join(others)}.")
    return History(Strength.NONE) if others else None


def _hypothesis(
    table: Table, times: list[Field], offset: float, seen: Sighting, history: History
) -> Hypothesis:
    size = abs(offset)
    amount = (
        f"{size / 24:g} days"
        if size > 24 and size % 24 == 0
        else f"{size:g} {'hour' if size == 1 else 'hours'}"
    )
    amount = CALENDAR.get(size, amount)
    span = f"INTERVAL {amount}" if size in CALENDAR else f"to_minutes({round(size * 60)})"
    names = " and ".join(time.label for time in times)
    values = {time: f"{time.sql} {'-' if offset > 0 else '+'} {span}" for time in times}
    repairs = [
        Repair(
            f"with {names} moved {'back' if offset > 0 else 'forward'} by {amount} in those rows",
            {table.id: table.changing(values, region.sql)},
            extent=partial(extent, table, region.sql),
        )
        for region, _ in Counter(seen.regions).most_common(MAX_REPAIRS)
    ]
    return Hypothesis(
        table.id,
        times[0].column if len(times) == 1 else None,
        "clock_shift",
        f"{table.label}.{names} {'is' if len(times) == 1 else 'are'} {amount} "
        f"{'late' if offset > 0 else 'early'}",
        f"Ask the owner of {table.label} whether its clock or time zone changed, and correct those rows.",
        history,
        repairs,
        weight=len(seen.witnesses) / 10 + bool(history.text),
        relative=True,
    )
