"""Says where some rows are: the period and the segments that hold them all, with the fewest others."""

from collections import defaultdict
from typing import NamedTuple

from rootcase.proof.tables.regions import DAY, EVERYWHERE, Region
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql.text import literals
from rootcase.warehouse.sql.tree import TRUE, Expr, cast, column, named, numbered, stacked, tree, with_ctes

FEW_ROWS = 3
"""So few rows share a period only by chance, and are named by their ids instead."""
CHANCE = 0.001
"""A segment is named only if the rows would all fall in it by chance less often than this."""


class Place(NamedTuple):
    rows: int
    period: Region = EVERYWHERE
    segment: Region = EVERYWHERE
    widest: Region = EVERYWHERE
    """The segment without its second condition, which may only pick the rows in which a fault shows."""

    @property
    def region(self) -> Region:
        return self.segment & self.period


def locate(table: Table, flag: Expr, ignoring: tuple[str, ...] = ()) -> Place:
    """`ignoring` names the fields that are at fault, whose values say nothing of where the fault is."""
    axis = next((each for each in table.axes if each.label not in ignoring), None)
    place = axis.position if axis else cast(None, "BIGINT")
    rows, first, last, before, after = table.ask(
        tree(
            """SELECT min(n), min(lo), min(hi), avg(CAST(place < lo AS INT)), avg(CAST(place > hi AS INT))
            FROM {} AS every_row CROSS JOIN (
                SELECT count(*) AS n, min(place) AS lo, max(place) AS hi FROM {} AS t WHERE flagged
            ) AS bounds""",
            table.select([named(place, "place")]),
            table.select([named(flag, "flagged"), named(place, "place")], among=[flag]),
        ),
        f"when the suspect rows of {table.label} are from",
    ).one
    if not rows:
        return Place(0)
    period = EVERYWHERE
    if axis and first is not None and before + after > 0.1:
        step = DAY if axis.timed else 1
        start, end = first // step * step, (last // step + 1) * step
        # Sparse rows leave a little room after the last of them, though the fault goes on.
        ended = after > max(0.02, 2 * (1 - before) / rows) or rows <= FEW_ROWS
        period = axis.within(start if before > 0.02 else None, end if ended and after else None)
    if (widest := _segment(table, flag, rows, period, ignoring)) is None:
        return Place(rows, period)
    narrower = _segment(table, flag, rows, widest & period, ignoring) or EVERYWHERE
    return Place(rows, period, widest & narrower, widest)


def _segment(table: Table, flag: Expr, rows: int, within: Region, ignoring: tuple[str, ...]) -> Region | None:
    segments = [each for each in table.segments if each.label not in ignoring]
    if not segments or rows < FEW_ROWS:
        return None
    cells = numbered(each.sql for each in segments)
    marked = table.select([named(flag, "flagged"), named(within.sql, "inside"), *cells], among=[within.sql])
    select = (
        "SELECT {}, {}, count(*), count(CASE WHEN flagged THEN 1 END) FROM marked AS t WHERE inside "
        "GROUP BY 2"
    )
    parts = stacked([tree(select, index, column(f"c{index}")) for index in range(len(segments))])
    counted: dict[int, list[tuple[str, int, int]]] = defaultdict(list)
    query = with_ctes(parts, [("marked", marked)])
    for index, *counts in table.ask(query, f"which segments of {table.label} hold the suspect rows").rows:
        counted[index].append(tuple(counts))
    narrow = []
    for index, values in counted.items():
        held = [value for value, _, flagged in values if flagged]
        share = sum(n for _, n, flagged in values if flagged) / sum(n for _, n, _ in values)
        chance = share**rows * len(values) ** (len(held) - 1)
        if held and None not in held and len(held) <= 2 and share <= 0.92 and chance < CHANCE:
            narrow.append((round(share, 3), len(held), index, held))
    return segments[min(narrow)[2]].among(min(narrow)[3]) if narrow else None


def describe(table: Table, flag: Expr, ignoring: tuple[str, ...] = ()) -> tuple[int, str | None]:
    """How many rows the flag marks, and a short predicate that covers them."""
    place, key = locate(table, flag, ignoring), table.own_id
    if key and not key.private and 0 < place.rows <= FEW_ROWS and flag is not TRUE:
        marked = table.select([named(key.sql, "k"), named(flag, "flagged")], among=[flag])
        query = tree("SELECT DISTINCT k FROM {} AS t WHERE flagged ORDER BY 1", marked)
        found = table.ask(query, f"the suspect rows of {table.label}")
        if None not in (ids := [row[0] for row in found.rows]):
            return place.rows, f"{key.label} " + (
                f"= {literals(ids)}" if len(ids) == 1 else f"in ({literals(ids)})"
            )
    return place.rows, place.region.text or None
