"""Rows that never arrived or were lost: a period, a segment, a feed that stopped. Only ever probed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median, median_high

from rootcase.proof import rules
from rootcase.proof.dimensions import DAY, EVERYWHERE, HOUR, Axis, Region
from rootcase.proof.hypothesis import Extent, History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import RECENT, rows_lost
from rootcase.proof.onset import Marked
from rootcase.proof.shifts import best_stretch, series
from rootcase.proof.table import Table
from rootcase.warehouse.sql import ident, literal

MAX_STEPS = 400
MIN_EVIDENCE = 8.0
"""The log-likelihood ratio that a gap needs over a quiet spell."""
LEFT = 0.15
"""The share of the usual rows that a gap is taken to keep."""


@dataclass(frozen=True)
class Gap:
    segment: Region
    start: int
    end: int
    open_ended: bool
    expected: float
    arrived: int
    unheard_of: bool
    """Nothing arrived, in a series that otherwise never skips a step."""

    @property
    def evidence(self) -> float:
        kept = self.arrived * math.log(self.arrived / self.expected) if self.arrived else 0
        return kept + self.expected - self.arrived + MIN_EVIDENCE * self.unheard_of


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    axis = next((axis for axis in table.axes if axis.timed and not table.baseline_only), None)
    gaps = _gaps(inquiry, table, axis) if axis else []
    found = [_of_gap(table, axis, gap) for gap in gaps if axis]
    if lost := rows_lost(table):
        found.append(_of_loss(table, lost))
    if axis and not found:
        inquiry.found_no(table, "a gap")
    yield from found


def _horizon(inquiry: Inquiry, table: Table, axis: Axis) -> float:
    """How far the table should reach, going by the others."""
    reaches = []
    for other in inquiry.tables.values():
        now = other.stats(other.clock) if other.clock and other is not table else None
        if (
            other.clock
            and now
            and now.high is not None
            and now.bulk
            and other.now.rows >= max(30, table.now.rows / 50)
        ):
            before = other.before(other.clock)
            if before and before.high is not None and axis.watermark is not None:
                reaches.append(axis.watermark + now.high - before.high)
            else:
                reaches.append(now.high)
    return min(median_high(reaches or [0]), axis.bulk[1] + max(30 * DAY, axis.bulk[1] - axis.bulk[0]))


def _gaps(inquiry: Inquiry, table: Table, axis: Axis) -> list[Gap]:
    width = DAY if axis.bulk[1] - axis.bulk[0] > 4 * DAY else HOUR
    earliest = int(axis.bulk[1]) - MAX_STEPS * width
    near = f"{axis.position} BETWEEN {earliest} AND {earliest + 2 * MAX_STEPS * width}"
    step = f"CASE WHEN {near} THEN {axis.position} // {width} END"
    (grouped,) = series(table, axis, ["1"], "the number of rows", step=step)
    whole = grouped.get((None, ""))
    if not whole:
        return []
    last = max(
        whole[-1].start, int(_horizon(inquiry, table, axis) // width) - 1, (axis.watermark or 0) // width
    )
    found = []
    for (segment, value), cells in grouped.items():
        counts = {cell.start: cell.rows for cell in cells}
        steps = range(cells[0].start + 1, (last if segment is None else whole[-1].start) + 1)
        if len(cells) < 5:
            continue
        usual = _usual(counts, range(cells[0].start, cells[-1].start + 1), 7 if width == DAY else 24)
        gains = [counts.get(s, 0) * math.log(LEFT) + usual[s % len(usual)] * (1 - LEFT) for s in steps]
        first, stop, gain = best_stretch(gains)
        if gain > 0:
            inside = steps[first:stop]
            expected, arrived = (
                sum(usual[s % len(usual)] for s in inside),
                sum(counts.get(s, 0) for s in inside),
            )
            regular = len(cells) >= 14 and all(s in counts for s in steps if s not in inside)
            unheard_of = regular and not arrived
            region = segment.among([value]) if segment else EVERYWHERE
            found.append(
                Gap(
                    region,
                    inside[0] * width,
                    (inside[-1] + 1) * width,
                    stop == len(steps),
                    expected,
                    arrived,
                    unheard_of,
                )
            )
    # What was already so in the healthy build is no gap.
    if axis.watermark is not None and not rows_lost(table):
        found = [gap for gap in found if gap.start >= axis.watermark - 2 * width]
    clear = sorted((gap for gap in found if gap.evidence >= MIN_EVIDENCE), key=lambda gap: -gap.evidence)
    # Every other segment shows a smaller image of the same gap.
    apart = [gap for gap in clear[1:] if gap.end <= clear[0].start or gap.start >= clear[0].end]
    return clear[:1] + apart[:1]


def _usual(counts: dict[int, int], steps: range, cycle: int) -> list[float]:
    """The usual count at each point of the weekly or daily cycle."""
    overall = sum(counts.values()) / len(steps)
    if len(steps) < 3 * cycle or overall < 3:
        return [max(overall, median(counts.get(step, 0) for step in steps))]
    return [median(counts.get(s, 0) for s in steps if s % cycle == point) for point in range(cycle)]


def _fresh_ids(table: Table) -> list[str]:
    return [
        f"{f'-1 - {f.sql}' if f.family == 'number' else f'md5({f.text})'} AS {ident(f.column)}"
        for f in table.fields
        if f.key in table.now.own_ids and (f.family == "number" or f.type == "VARCHAR")
    ]


def _with_clones(table: Table, undoes: str, changes: list[str], where: str, extent: Extent) -> Repair:
    replaced = f" REPLACE ({', '.join(changes)})" if changes else ""
    clones = f"SELECT *{replaced} FROM {table.source} AS t WHERE {where}"
    extent = extent._replace(marked=extent.marked or Marked(table))
    return Repair(
        undoes, {table.id: lambda rows: f"FROM {rows} UNION ALL BY NAME {clones}"}, extent=lambda: extent
    )


def _of_gap(table: Table, axis: Axis, gap: Gap) -> Hypothesis:
    period = gap.segment & axis.within(gap.start, None if gap.open_ended else gap.end)
    back = math.ceil((gap.end - gap.start) / (7 * DAY)) * 7 * DAY
    back = back if gap.start - back >= axis.bulk[0] else gap.end - gap.start
    moved = [
        f"{field.holding(f'{field.sql} + to_microseconds({back})')} AS {ident(field.column)}"
        for field in table.fields
        if field.family == "time" and not field.path
    ]
    earlier = gap.segment & axis.within(gap.start - back, gap.end - back)
    extent = Extent(
        round(gap.expected - gap.arrived), period.text, Marked(table, gap=(axis, gap.start, gap.end))
    )
    undoes = "with the gap filled by a copy of an earlier period"
    counts = f"About {gap.expected:,.0f} rows are usual there, and {gap.arrived:,} arrived."
    # Most rows are dated within a long gap, whatever the reason they fail.
    brief = gap.end - gap.start <= max(3 * DAY, RECENT * (axis.bulk[1] - axis.bulk[0]))
    stopped = gap.open_ended and not gap.arrived and gap.segment == EVERYWHERE
    return Hypothesis(
        table.id,
        None,
        "missing_rows",
        f"The feed into {table.label} has stopped" if stopped else f"{table.label} is missing rows",
        f"Ask the owner of {table.label} to "
        f"{'restart the feed and ' if stopped else ''}backfill the gap, then rebuild.",
        History(Strength.PAST, counts),
        probes=[
            _with_clones(table, undoes, ids + moved, earlier.sql, extent) for ids in (_fresh_ids(table), [])
        ],
        period=(gap.start - DAY, gap.end + DAY // 2) if brief else None,
        weight=min(0.4, gap.evidence / 1000) + (0.3 if table.children else 0),
    )


def _of_loss(table: Table, lost: int) -> Hypothesis:
    """Rows that the healthy build had are gone."""
    probes: list[Repair] = []
    where = None
    for field in table.fields:
        before, now = table.before(field), table.stats(field).values
        gone = (
            [value for value in (before.values or {}) if value not in now]
            if before and now and field.plain
            else []
        )
        if gone and len(gone) <= 3 and not probes:
            where = f"{field.label} in ({', '.join(literal(value) for value in gone)})"
            value = f"{field.holding(literal(gone[0]))} AS {ident(field.column)}"
            ids = [each for each in _fresh_ids(table) if field.key not in table.now.own_ids]
            like = f"{field.text} = {literal(max(now or {}, key=(now or {}).__getitem__))}"
            probes.append(
                _with_clones(
                    table, "with stand-ins for the lost rows", [*ids, value], like, Extent(lost, where)
                )
            )
    extent = Extent(lost, where)
    if counter := table.counter:
        # A lost row belonged with the one before or after the hole that it left.
        held = f"(SELECT {counter.sql} FROM {table.source} AS t)"
        beside = f"{counter.sql} + 1 NOT IN {held} OR {counter.sql} - 1 NOT IN {held}"
        probes.append(
            _with_clones(table, "with a stand-in beside each missing id", _fresh_ids(table), beside, extent)
        )
    probes.append(_with_clones(table, "with stand-ins for the lost rows", _fresh_ids(table), "TRUE", extent))
    rows = table.then.rows if table.then else 0
    sql = f"SELECT count(*) AS n FROM {table.source} HAVING count(*) < {rows}"
    return Hypothesis(
        table.id,
        None,
        "missing_rows",
        f"{table.label} has lost rows that it had",
        f"Ask the owner of {table.label} to restore the lost rows, then rebuild what depends on it.",
        History(
            Strength.BASELINE, f"Of the {rows:,} rows in the last healthy build, {rows - lost:,} are left."
        ),
        probes=probes,
        invariants=[rules.custom(table.node, f"{table.label} has at least {rows:,} rows", sql, "learned")],
        weight=-0.5,
    )
