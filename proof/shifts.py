"""Finds the segment and period in which a per-row signal left its usual level.

One grouped query gives the signal's mean for each segment value and step of an axis. The run of
steps that explains the most variance wins, and a second query places its edges to the row.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rootcase.proof.table import DAY, EVERYWHERE, HOUR, Axis, Region, Segment, Table

MIN_Z = 4.5
FINE_STEPS = 120
PRIVATE_CELL_ROWS = 5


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


def step_of(axis: Axis) -> tuple[str, int]:
    """SQL for the start of a row's step, and the width of recent steps. Older steps are wider."""
    low, high = axis.bulk
    span = max(1.0, high - low)
    fine = (DAY if span > 4 * DAY else HOUR) if axis.timed else math.ceil(span / (3 * FINE_STEPS))
    wide = fine * math.ceil(span / fine / 60)
    recent = int(high - FINE_STEPS * fine) // wide * wide
    position = f"greatest({int(low - 60 * wide)}, least({axis.position}, {int(high + 60 * fine)}))"
    width = f"CASE WHEN {axis.position} >= {recent} THEN {fine} ELSE {wide} END"
    return f"CASE WHEN {axis.sql} IS NOT NULL THEN ({position} // {width}) * {width} END", fine


def series(
    table: Table,
    axis: Axis,
    segments: Sequence[Segment],
    signal: str,
    source: str,
    about: str,
    least: int = 1,
) -> dict[tuple[Segment | None, str], list[Cell]]:
    """The signal by step: for the whole table under (None, ""), and for each value of each segment."""
    names = [f"s{index}" for index in range(len(segments))]
    cells = "".join(f", {segment.sql} AS {name}" for segment, name in zip(segments, names, strict=True))
    which = " ".join(f"WHEN grouping({name}) = 0 THEN {index}" for index, name in enumerate(names))
    found = table.ask(
        f"SELECT {f'CASE {which} END' if names else 'NULL'} AS segment, "
        f"coalesce({', '.join([*names, 'NULL'])}) AS value, step, count(*), avg(x), var_pop(x) "
        f"FROM (SELECT CAST({signal} AS DOUBLE) AS x, {step_of(axis)[0]} AS step{cells} FROM {source} AS t) "
        "WHERE x IS NOT NULL AND step IS NOT NULL "
        f"GROUP BY GROUPING SETS ({', '.join(['(step)', *(f'({name}, step)' for name in names)])}) "
        f"HAVING count(*) >= {least} ORDER BY 1 NULLS FIRST, 2, 3",
        f"{about} in {table.label}, by {axis.label} and segment",
    )
    grouped: dict[tuple[Segment | None, str], list[Cell]] = defaultdict(list)
    for index, value, *cell in found.rows:
        if index is None:
            grouped[None, ""].append(Cell(*cell))
        elif value is not None:
            grouped[segments[index], value].append(Cell(*cell))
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


def _find_run(
    cells: list[Cell], watermark: int | None, least: float, rising: bool, noise: float
) -> Run | None:
    if len(cells) < 2:
        return None
    old = [cell for cell in cells if watermark is not None and cell.start <= watermark]
    early = old or cells[: max(1, len(cells) * 6 // 10)]
    usual = sorted(cell.mean for cell in early)[len(early) // 2]
    tails = [_mean(cells[-size:]) for size in (1, 2, 4, 8, 16, 32) if size < len(cells)]
    guesses = [(rows, mean - usual) for rows, mean in [*((c.rows, c.mean) for c in cells), *tails]]
    delta = max(guesses, key=lambda guess: guess[0] * guess[1] * (abs(guess[1]) if rising else guess[1]))[1]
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
    if abs(delta) < max(least, MIN_Z * error) or (rising and delta < 0):
        return None
    return Run(inside[0].start, cells[last].start if last < len(cells) else None, rows, usual, delta, error)


def find_shifts(
    table: Table,
    signal: str,
    about: str,
    *,
    least: float,
    rising: bool = False,
    source: str | None = None,
    ignoring: str = "",
    private: bool = False,
) -> list[Shift]:
    """At most one shift for each axis, the clearest first. `ignoring` is the signal's own field."""
    source = source or table.source
    segments = [segment for segment in table.segments if segment.label != ignoring]
    found = []
    for axis in table.axes:
        grouped = series(table, axis, segments, signal, source, about, PRIVATE_CELL_ROWS if private else 1)
        whole = sorted(cell.variance for cell in grouped.get((None, ""), []) if cell.rows > 1)
        noise = whole[len(whole) // 2] if whole else least**2
        runs: dict[Segment | None, dict[str, Run]] = defaultdict(dict)
        for (segment, value), cells in grouped.items():
            if run := _find_run(cells, axis.watermark, least, rising, noise):
                runs[segment][value] = run
        if runs:
            # A segment must explain clearly more than the whole table does to be named.
            merged = [_merge(segment, by_value) for segment, by_value in runs.items()]
            where, run = max(merged, key=lambda m: m[1].explained * (1.1 if m[0] == EVERYWHERE else 1))
            regions = [where & period for period in _periods(table, axis, where, run, signal, source)]
            found.append(Shift(run, list(dict.fromkeys(regions)), regions[0].text))
    return sorted(found, key=lambda shift: -shift.run.explained)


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


def _periods(table: Table, axis: Axis, where: Region, run: Run, signal: str, source: str) -> list[Region]:
    gain = f"{run.delta} * (CAST({signal} AS DOUBLE) - {run.usual + run.delta / 2})"
    start, end = table.ask(
        f"WITH steps AS (SELECT {axis.position} AS place, sum({gain}) AS gain FROM {source} AS t "
        f"WHERE {where.sql} AND {axis.sql} IS NOT NULL GROUP BY 1), "
        "totals AS (SELECT place, gain, sum(gain) OVER (ORDER BY place) AS total FROM steps WHERE gain IS NOT NULL), "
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
