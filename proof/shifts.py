"""Finds the segment and period in which a per-row signal left its usual level.

One grouped query gives the signal's mean for each segment value and step of an axis. The run of
steps that explains the most variance wins, and a second query places its edges to the row.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rootcase.proof.dimensions import DAY, EVERYWHERE, HOUR, Axis, Region, Segment
from rootcase.proof.table import Table

MIN_Z = 6.0
"""Hundreds of series and thousands of runs are tried, so chance alone reaches 5."""
FINE_STEPS = 120


class Signal(NamedTuple):
    """A number for each row. It must not carry a private value, since a step can hold one row."""

    sql: str
    least: float
    """The smallest change of its mean that matters."""
    share: bool = False
    """True when it is 0 or 1."""
    rising: bool = False
    ignoring: str = ""
    """The field that it is about, which cannot also be its segment."""


def share_of(flag: str, ignoring: str = "") -> Signal:
    return Signal(f"(({flag}) IS TRUE)::INT", 0.01, share=True, rising=True, ignoring=ignoring)


class Cell(NamedTuple):
    start: int
    rows: int
    mean: float
    variance: float


@dataclass(frozen=True)
class Run:
    start: int
    end: int | None
    """None when it lasts to the newest rows."""
    rows: int
    usual: float
    delta: float
    error: float

    @property
    def explained(self) -> float:
        return self.rows * self.delta**2


@dataclass(frozen=True)
class Shift:
    run: Run
    regions: list[Region]
    """Ways to draw its edges, the likeliest first."""
    text: str


def step_of(axis: Axis) -> str:
    """SQL for the start of a row's step. Older steps are wider."""
    low, high = axis.bulk
    span = max(1.0, high - low)
    fine = (DAY if span > 4 * DAY else HOUR) if axis.timed else math.ceil(span / (3 * FINE_STEPS))
    wide = fine * math.ceil(span / fine / 60)
    recent = int(high - FINE_STEPS * fine) // wide * wide
    position = f"greatest({int(low - 60 * wide)}, least({axis.position}, {int(high + 60 * fine)}))"
    width = f"CASE WHEN {axis.position} >= {recent} THEN {fine} ELSE {wide} END"
    return f"CASE WHEN {axis.position} IS NOT NULL THEN ({position} // {width}) * {width} END"


Series = dict[tuple[Segment | None, str], list[Cell]]
"""A signal by step: for the whole table under (None, ""), and for each value of each segment."""


def series(
    table: Table, axis: Axis, signals: Sequence[str], about: str, source: str | None = None, step: str = ""
) -> list[Series]:
    """One grouped query for all the signals."""
    segments = table.segments
    names = [f"s{index}" for index in range(len(segments))]
    cells = [f"{segment.joined} AS {name}" for segment, name in zip(segments, names, strict=True)]
    cells += [f"CAST({signal} AS DOUBLE) AS x{index}" for index, signal in enumerate(signals)]
    which = " ".join(f"WHEN grouping({name}) = 0 THEN {index}" for index, name in enumerate(names))
    measures = ", ".join(f"count(x{i}), avg(x{i}), var_pop(x{i})" for i in range(len(signals)))
    found = table.ask(
        f"SELECT {f'CASE {which} END' if names else 'NULL'} AS segment, "
        f"coalesce({', '.join([*names, 'NULL'])}) AS value, step, {measures} "
        f"FROM (SELECT {step or step_of(axis)} AS step, {', '.join(cells)} FROM {table.joined(source)}) "
        "WHERE step IS NOT NULL "
        f"GROUP BY GROUPING SETS ({', '.join(['(step)', *(f'({name}, step)' for name in names)])}) "
        "ORDER BY 1 NULLS FIRST, 2, 3",
        f"{about} in {table.label}, by {axis.label} and segment",
    )
    grouped: list[Series] = [defaultdict(list) for _ in signals]
    for index, value, start, *numbers in found.rows:
        if index is None or value is not None:
            key = (None, "") if index is None else (segments[index], value)
            for place, each in enumerate(grouped):
                if numbers[3 * place]:
                    each[key].append(Cell(start, *numbers[3 * place : 3 * place + 3]))
    return grouped


def best_stretch(gains: Sequence[float]) -> tuple[int, int, float]:
    """The slice with the largest sum, and that sum."""
    best, start, total = (0, 0, 0.0), 0, 0.0
    for index, gain in enumerate(gains):
        if total <= 0:
            start, total = index, 0.0
        total += gain
        if total > best[2]:
            best = (start, index + 1, total)
    return best


def _mean(cells: Sequence[Cell]) -> tuple[int, float]:
    rows = sum(cell.rows for cell in cells)
    return rows, sum(cell.rows * cell.mean for cell in cells) / rows


def _divergence(share: float, usual: float) -> float:
    """The evidence in one row that a share is not the usual one. Rare flags are far from normal."""
    return sum(p * math.log(p / q) for p, q in ((share, usual), (1 - share, 1 - usual)) if p > 1e-12)


def _find_run(cells: list[Cell], watermark: int | None, signal: Signal, noise: float) -> Run | None:
    if len(cells) < 2:
        return None
    old = [cell for cell in cells if watermark is not None and cell.start <= watermark]
    early = old or cells[: max(1, len(cells) * 6 // 10)]
    usual = sorted(cell.mean for cell in early)[len(early) // 2]
    tails = [_mean(cells[-size:]) for size in (1, 2, 4, 8, 16, 32) if size < len(cells)]
    guesses = [(rows, mean - usual) for rows, mean in [*((c.rows, c.mean) for c in cells), *tails]]
    delta = max(
        guesses, key=lambda guess: guess[0] * guess[1] * (abs(guess[1]) if signal.rising else guess[1])
    )[1]
    for _ in range(2):
        first, last, _ = best_stretch([c.rows * delta * (c.mean - usual - delta / 2) for c in cells])
        inside, outside = cells[first:last], cells[:first] + cells[last:]
        if not inside or not outside:
            return None
        (rows, mean), (others, usual) = _mean(inside), _mean(outside)
        delta = mean - usual
    variance = sum(cell.rows * (cell.variance + (cell.mean - usual) ** 2) for cell in outside) / others
    # A short series says little of its own noise, so the whole table's is mixed in.
    variance = (variance * others + noise * 10) / (others + 10)
    error = math.sqrt(variance * (1 / rows + 1 / others))
    if signal.share:
        clear = rows * _divergence(mean, (usual * others + 1) / (others + 2)) >= MIN_Z**2 / 2
    else:
        clear = abs(delta) >= MIN_Z * error
    if not clear or abs(delta) < signal.least or (signal.rising and delta < 0):
        return None
    return Run(inside[0].start, cells[last].start if last < len(cells) else None, rows, usual, delta, error)


def find_shifts(
    table: Table, signals: Sequence[Signal], about: str, source: str | None = None, axes: Sequence[Axis] = ()
) -> dict[Signal, list[Shift]]:
    """For each signal, at most one shift along each axis, the clearest first."""
    found: dict[Signal, list[Shift]] = {signal: [] for signal in signals}
    for axis in axes or table.axes:
        # Ids that follow time show the same shifts, so they only help to place one that time has shown.
        wanted = [s for s in found if axis == table.axes[0] or found[s] or not table.ids_follow_time]
        if not wanted:
            continue
        measured = series(table, axis, [signal.sql for signal in wanted], about, source)
        for signal, grouped in zip(wanted, measured, strict=True):
            if best := _clearest(grouped, axis, signal):
                where, run = best
                regions = [where & period for period in _periods(table, axis, where, run, signal.sql, source)]
                found[signal].append(Shift(run, list(dict.fromkeys(regions)), regions[0].text))
    return {signal: sorted(shifts, key=lambda s: -s.run.explained) for signal, shifts in found.items()}


def _clearest(grouped: Series, axis: Axis, signal: Signal) -> tuple[Region, Run] | None:
    whole = sorted(cell.variance for cell in grouped.get((None, ""), []) if cell.rows > 1)
    noise = whole[len(whole) // 2] if whole else signal.least**2
    runs: dict[Segment | None, dict[str, Run]] = defaultdict(dict)
    for (segment, value), cells in grouped.items():
        means = [cell.mean for cell in cells]
        if max(means) - min(means) < signal.least or (segment and segment.label == signal.ignoring):
            continue
        if run := _find_run(cells, axis.watermark, signal, noise):
            runs[segment][value] = run
    # A segment must explain clearly more than the whole table does to be named.
    merged = [_merge(segment, by_value) for segment, by_value in runs.items()]
    return max(merged, key=lambda m: m[1].explained * (1.1 if m[0] == EVERYWHERE else 1), default=None)


def _merge(segment: Segment | None, runs: dict[str, Run]) -> tuple[Region, Run]:
    """The segment's clearest run, with the other values that moved the same way at the same time."""
    best = max(runs.values(), key=lambda run: run.explained)
    if segment is None:
        return EVERYWHERE, best
    alike = {
        value: run
        for value, run in runs.items()
        if abs(run.delta - best.delta) <= 0.35 * abs(best.delta)
        and (run.end is None or run.end > best.start)
        and (best.end is None or best.end > run.start)
    }
    rows = sum(run.rows for run in alike.values())
    delta = sum(run.rows * run.delta for run in alike.values()) / rows
    start = min(run.start for run in alike.values())
    ends = [run.end for run in alike.values() if run.end is not None]
    end = max(ends) if len(ends) == len(alike) else None
    return segment.among(list(alike)), Run(start, end, rows, best.usual, delta, best.error)


def _periods(
    table: Table, axis: Axis, where: Region, run: Run, signal: str, source: str | None
) -> list[Region]:
    gain = f"{run.delta} * (CAST({signal} AS DOUBLE) - {run.usual + run.delta / 2})"
    start, end = table.ask(
        f"WITH steps AS (SELECT {axis.position} AS place, sum({gain}) AS gain "
        f"FROM {table.joined(source)} "
        f"WHERE {where.sql} AND {axis.position} IS NOT NULL GROUP BY 1), "
        "totals AS (SELECT place, gain, sum(gain) OVER (ORDER BY place) AS total FROM steps "
        "WHERE gain IS NOT NULL), "
        "peak AS (SELECT place FROM (SELECT *, min(total - gain) OVER (ORDER BY place) AS floor FROM totals) "
        "ORDER BY total - floor DESC, place DESC LIMIT 1) "
        "SELECT arg_min(place, total - gain), (FROM peak) FROM totals WHERE place <= (FROM peak)",
        f"where the change in {table.label} starts and ends",
    ).one
    periods = [axis.within(run.start, run.end)]
    if start is not None:
        periods += [axis.within(start, None if run.end is None else end + 1), axis.within(start)]
    periods.append(axis.within(run.start))
    return periods + ([axis.new_rows] if axis.new_rows else [])
