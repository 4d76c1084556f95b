"""Says where some rows are, as a short predicate, and whether history shows them to be new."""

import math
from dataclasses import dataclass

from rootcase.proof.hypothesis import Extent, History, Strength
from rootcase.proof.shifts import find_shifts
from rootcase.proof.table import DAY, EVERYWHERE, Region, Table

RECENT = 0.35
"""The newest part of a table, by rows, that counts as recent when there is no baseline."""
CHRONIC_ROWS = 10


@dataclass(frozen=True)
class Cover:
    """Where the flagged rows are."""

    rows: int
    region: Region = EVERYWHERE
    earlier: float = 0.0
    """The share of the table's rows that come before the first flagged one."""
    later: float = 0.0
    new: int | None = None
    """How many came after the healthy build."""

    @property
    def recent(self) -> bool:
        confined = self.rows >= 5 and self.earlier + self.later >= 0.8 and self.earlier >= 0.1
        return self.earlier >= 1 - RECENT or confined

    @property
    def chronic(self) -> bool:
        return self.rows >= CHRONIC_ROWS and self.earlier < 1 / 3 and self.later < 1 / 3


def cover(table: Table, flag: str, source: str | None = None, ignoring: str = "") -> Cover:
    """The period and the segment values that hold every flagged row, and as few others as can be."""
    axis = next(iter(table.axes), None)
    segments = [segment for segment in table.segments if segment.label != ignoring]
    fresh = next((region.sql for region in table.new_rows), "NULL")
    cells = "".join(f", {segment.sql} AS s{index}" for index, segment in enumerate(segments))
    values = "".join(f", list(DISTINCT s{i}) AS v{i}" for i in range(len(segments)))
    shares = "".join(
        f", any_value(v{i}), avg(list_contains(v{i}, s{i})::INT) FILTER (place >= first OR first IS NULL)"
        for i in range(len(segments))
    )
    rows, new, first, last, earlier, later, *found = table.ask(
        f"WITH marked AS (SELECT ({flag}) IS TRUE AS flagged, ({fresh})::BOOLEAN AS fresh, "
        f"{axis.position if axis else 'NULL::BIGINT'} AS place{cells} FROM {source or table.source} AS t), "
        "bounds AS (SELECT count(*) AS n, count(*) FILTER (fresh) AS new, min(place) AS first, "
        f"max(place) AS last{values} FROM marked WHERE flagged) "
        "SELECT any_value(n), any_value(new), any_value(first), any_value(last), "
        f"avg((place < first)::INT), avg((place > last)::INT){shares} FROM marked, bounds",
        f"where the suspect rows of {table.label} are",
    ).one
    if not rows:
        return Cover(0)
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
    if axis and first is not None and (earlier + later) > 0.1:
        step = DAY if axis.timed else 1
        start, end = first // step * step, (last // step + 1) * step
        region &= axis.within(start if earlier > 0.02 else None, end if later > 0.02 else None)
    return Cover(rows, region, earlier or 0.0, later or 0.0, new if table.new_rows else None)


def extent(table: Table, flag: str, source: str | None = None, ignoring: str = "") -> Extent:
    found = cover(table, flag, source, ignoring)
    return Extent(found.rows, found.region.text or None)


@dataclass(frozen=True)
class Suspects:
    """Rows that break a rule more than they used to."""

    rows: int
    regions: list[Region]
    """Where to repair them, the narrowest first."""
    history: History


def suspects(
    table: Table, flag: str, before: int | None, *, source: str | None = None, ignoring: str = ""
) -> Suspects | None:
    """None when no row is flagged, or no more than `before`, the count in the healthy build."""
    found = cover(table, flag, source, ignoring)
    if not found.rows:
        return None
    if before == 0:
        history = History(Strength.BASELINE, "The last healthy build had no such row.")
        return Suspects(found.rows, [EVERYWHERE], history)
    if before is None and found.recent:
        history = History(Strength.PAST, "The table's earlier rows have none.")
        return Suspects(found.rows, [EVERYWHERE], history)
    if before is not None and found.rows <= before:
        return None
    signal = f"(({flag}) IS TRUE)::INT"
    shifts = find_shifts(
        table, signal, "the share of suspect rows", least=0.01, rising=True, source=source, ignoring=ignoring
    )
    regions = [region for shift in shifts for region in shift.regions[:2]]
    if shifts:
        run = shifts[0].run
        rise = f"Their share rose from {run.usual:.1%} to {run.usual + run.delta:.1%} where {shifts[0].text}."
        history = History(Strength.PAST, rise)
    elif before is None:
        history = History(Strength.CHRONIC if found.chronic else Strength.NONE)
    else:
        expected = before * max(1.0, table.now.rows / max(1, table.then.rows if table.then else 1))
        old_rose = found.new is not None and found.rows - found.new > before
        if old_rose or found.rows > expected + 3 * math.sqrt(expected - before):
            history = History(
                Strength.PAST, f"The last healthy build had {before:,}; now there are {found.rows:,}."
            )
        else:
            history = History(Strength.CHRONIC)
    regions += table.new_rows
    if before is None or history.strength > Strength.CHRONIC or not regions:
        regions.append(EVERYWHERE)
    return Suspects(found.rows, list(dict.fromkeys(regions)), history)
