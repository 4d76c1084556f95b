"""Says where some rows are, as a short predicate, and whether history shows them to be new."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rootcase.proof.dimensions import DAY, EVERYWHERE, Region
from rootcase.proof.hypothesis import Extent, History, Strength
from rootcase.proof.onset import Marked
from rootcase.proof.shifts import Shift, find_shifts, share_of
from rootcase.proof.table import Table
from rootcase.proof.together import OneRow
from rootcase.warehouse.sql import literals

RECENT = 0.35
"""The newest part of a table, by rows, that counts as recent when there is no baseline."""
CHRONIC_ROWS = 10
FEW_ROWS = 3
"""So few rows share a period only by chance, and are named by their ids instead."""
_UNSEEN = History(Strength.BASELINE, "The last healthy build had no such row.")


class Flag(NamedTuple):
    """Marks the rows that break some rule."""

    sql: str
    before: int | None = None
    """How many broke it in the healthy build, if that is known."""
    ignoring: str = ""
    rows: int | None = None
    """How many break it now, if the table's statistics say."""


@dataclass(frozen=True)
class Spread:
    """How flagged rows lie along the table's axes."""

    rows: int
    new: int | None
    """How many came after the healthy build."""
    outside: list[tuple[float, float]]
    """For each axis, the shares of the table that lie before the first and after the last of them."""

    @property
    def recent(self) -> bool:
        return any(
            earlier >= 1 - RECENT
            or (self.rows >= 100 and earlier >= 0.45)
            or (self.rows >= 5 and earlier >= 0.1 and earlier + later >= 0.8)
            for earlier, later in self.outside
        )

    @property
    def chronic(self) -> bool:
        return self.rows >= CHRONIC_ROWS and (
            not self.outside or any(max(shares) < 1 / 3 for shares in self.outside)
        )


def spreads(table: Table, flags: Sequence[str], source: str | None = None) -> list[Spread]:
    fresh = next((region.sql for region in table.new_rows), "NULL")
    axes = range(len(table.axes))
    cells = [f"({fresh})::BOOLEAN AS fresh", *(f"{table.axes[a].position} AS p{a}" for a in axes)]
    bounds, measures = [], []
    for f, flag in enumerate(flags):
        cells.append(f"({flag}) IS TRUE AS f{f}")
        bounds += [f"count(*) FILTER (f{f}) AS n{f}", f"count(*) FILTER (f{f} AND fresh) AS new{f}"]
        measures += [f"any_value(n{f})", f"any_value(new{f})"]
        for a in axes:
            bounds += [f"min(p{a}) FILTER (f{f}) AS a{f}_{a}", f"max(p{a}) FILTER (f{f}) AS z{f}_{a}"]
            measures += [f"avg((p{a} < a{f}_{a})::INT)", f"avg((p{a} > z{f}_{a})::INT)"]
    row = table.ask(
        OneRow(
            f"WITH marked AS (SELECT {', '.join(cells)} FROM {table.joined(source)}), "
            f"bounds AS (SELECT {', '.join(bounds)} FROM marked) "
            f"SELECT {', '.join(measures)} FROM marked, bounds"
        ),
        f"how suspect rows are spread through {table.label}",
    ).one
    width, found = 2 + 2 * len(axes), []
    for start in range(0, len(row), width):
        rows, new, *shares = (value or 0 for value in row[start : start + width])
        outside = list(zip(shares[::2], shares[1::2], strict=True))
        found.append(Spread(rows, new if table.new_rows else None, outside))
    return found


def cover(table: Table, flag: str, source: str | None = None, ignoring: str = "") -> tuple[int, Region]:
    """The count of flagged rows, and the period and segment that hold them all with the fewest others."""
    axis = next(iter(table.axes), None)
    segments = [segment for segment in table.segments if segment.label != ignoring]
    cells = "".join(f", {segment.joined} AS s{index}" for index, segment in enumerate(segments))
    values = "".join(f", list(DISTINCT s{i}) AS v{i}" for i in range(len(segments)))
    shares = "".join(
        f", any_value(v{i}), avg(list_contains(v{i}, s{i})::INT) FILTER (place >= first OR first IS NULL)"
        for i in range(len(segments))
    )
    rows, first, last, earlier, later, *found = table.ask(
        OneRow(
            f"WITH marked AS (SELECT ({flag}) IS TRUE AS flagged, "
            f"{axis.position if axis else 'NULL::BIGINT'} AS place{cells} FROM {table.joined(source)}), "
            f"bounds AS (SELECT count(*) AS n, min(place) AS first, max(place) AS last{values} "
            "FROM marked WHERE flagged) SELECT any_value(n), any_value(first), any_value(last), "
            f"avg((place < first)::INT), avg((place > last)::INT){shares} FROM marked, bounds"
        ),
        f"where the suspect rows of {table.label} are",
    ).one
    if not rows:
        return 0, EVERYWHERE
    region = EVERYWHERE
    narrow = [
        (share, index, held)
        for index, (held, share) in enumerate(zip(found[::2], found[1::2], strict=True))
        # So few values in so many rows is unlikely to be chance.
        if share and None not in held and len(held) <= 3 and share <= 0.8 and share**rows < 0.01
    ]
    if narrow and rows >= 3:
        _, index, held = min(narrow)
        region = segments[index].among(held)
    if axis and first is not None and earlier + later > 0.1:
        step = DAY if axis.timed else 1
        start, end = first // step * step, (last // step + 1) * step
        region &= axis.within(start if earlier > 0.02 else None, end if later > 0.02 else None)
    return rows, region


def covering(table: Table, flag: str, ignoring: str = "") -> list[Region]:
    """The whole period and segment that the flagged rows lie in, for a fault that only some rows betray."""
    _, region = cover(table, flag, ignoring=ignoring)
    return [] if region == EVERYWHERE else [region]


def rows_lost(table: Table) -> int:
    """How many of the healthy build's rows are gone, at the least."""
    if not table.then:
        return 0
    # A fault in one axis can make old rows look new, so the axis that finds the fewest decides.
    return max(0, table.then.rows - table.now.rows + min(table.arrivals.values(), default=0))


def extent(table: Table, flag: str, source: str | None = None, ignoring: str = "") -> Extent:
    rows, region = cover(table, flag, source, ignoring)
    marked = Marked(table, flag, source, ignoring)
    key = next((f for f in table.fields if f.key in table.now.own_ids and not f.private), None)
    if key and 0 < rows <= FEW_ROWS:
        sql = f"SELECT DISTINCT {key.sql} FROM {table.joined(source)} WHERE {flag} ORDER BY 1"
        ids = [row[0] for row in table.ask(sql, f"the suspect rows of {table.label}").rows]
        if None not in ids:
            return Extent(
                rows,
                f"{key.label} = {literals(ids)}" if len(ids) == 1 else f"{key.label} in ({literals(ids)})",
                marked,
            )
    return Extent(rows, region.text or None, marked)


@dataclass(frozen=True)
class Suspects:
    """Rows that break a rule more than they used to."""

    rows: int
    regions: list[Region]
    """Where to repair them, the narrowest first."""
    history: History
    rise: float = 1.0
    """By how much their share rose in the first region. It is 0 when they only grew in number."""


def suspects(table: Table, flag: Flag, source: str | None = None) -> Suspects | None:
    return all_suspects(table, [flag], source)[0]


def all_suspects(table: Table, flags: Sequence[Flag], source: str | None = None) -> list[Suspects | None]:
    """None for a flag that marks no row, or no more than it did in the healthy build."""
    if not flags or table.baseline_only:
        return _never_before(table, flags, source)
    found: dict[Flag, Suspects] = {}
    unclear: dict[Flag, Spread] = {}
    for flag, spread in zip(flags, spreads(table, [flag.sql for flag in flags], source), strict=True):
        if spread.rows <= (flag.before or 0):
            continue
        if flag.before == 0:
            found[flag] = Suspects(spread.rows, [EVERYWHERE], _UNSEEN)
        elif flag.before is None and spread.recent:
            history = History(Strength.PAST, "The table's earlier rows have none.")
            found[flag] = Suspects(spread.rows, [EVERYWHERE], history)
        else:
            unclear[flag] = spread
    signals = {flag: share_of(flag.sql, flag.ignoring) for flag in unclear}
    shifts = find_shifts(table, list(signals.values()), "the share of suspect rows", source)
    for flag, spread in unclear.items():
        history = _history(table, flag.before, spread, shifts[signals[flag]])
        regions = [region for shift in shifts[signals[flag]] for region in shift.regions[:2]] + table.new_rows
        if flag.before is None or history.strength > Strength.CHRONIC or not regions:
            regions.append(EVERYWHERE)
        rise = max((shift.run.delta for shift in shifts[signals[flag]]), default=0.0)
        found[flag] = Suspects(spread.rows, list(dict.fromkeys(regions)), history, rise)
    return [found.get(flag) for flag in flags]


def _never_before(table: Table, flags: Sequence[Flag], source: str | None) -> list[Suspects | None]:
    """Rows of a sort that the healthy build had none of are new wherever they lie, so a count is enough."""
    rows = {flag: flag.rows for flag in flags if flag.before == 0}
    if unknown := [flag for flag, known in rows.items() if known is None]:
        counts = ", ".join(f"count(*) FILTER ({flag.sql})" for flag in unknown)
        found = table.ask(
            OneRow(f"SELECT {counts} FROM {table.joined(source)}"), f"suspect rows in {table.label}"
        )
        rows.update(zip(unknown, found.one, strict=True))
    return [Suspects(count, [EVERYWHERE], _UNSEEN) if (count := rows.get(flag)) else None for flag in flags]


def _history(table: Table, before: int | None, spread: Spread, shifts: list[Shift]) -> History:
    """For a rule that some rows have always broken."""
    if shifts:
        run = shifts[0].run
        rise = f"from {run.usual:.1%} to {run.usual + run.delta:.1%}"
        return History(Strength.PAST, f"Their share rose {rise} where {shifts[0].text}.")
    if before is None:
        return History(Strength.CHRONIC if spread.chronic else Strength.NONE)
    expected = before * max(1.0, table.now.rows / max(1, table.then.rows if table.then else 1))
    old_rose = spread.new is not None and spread.rows - spread.new > before
    if old_rose or spread.rows > expected + 4 * math.sqrt(expected - before) + 0.25 * (expected - before) + 1:
        return History(
            Strength.PAST, f"The last healthy build had {before:,}, and now there are {spread.rows:,}."
        )
    return History(Strength.CHRONIC)
