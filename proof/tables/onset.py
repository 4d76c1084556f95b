"""Counts a cause's rows by period and by segment, for a chart. No grade depends on it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from rootcase.cases.models.finding import Onset, Point
from rootcase.cases.scrub import scrub
from rootcase.proof.change import Marked
from rootcase.proof.tables.regions import DAY, HOUR, Axis, Segment, moment
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.narrowing import is_local
from rootcase.warehouse.sql.tree import (
    FALSE,
    TRUE,
    Expr,
    cast,
    column,
    cte,
    named,
    numbered,
    stacked,
    tree,
    unless,
    with_ctes,
)

MAX_POINTS = 70
MAX_SEGMENT_POINTS = 12
LEAD = 45
"""The fewest buckets to show before the fault, where the table has them."""
APART = 0.3
"""How unlike the sound rows' the faulty rows' segments must be, from 0 to 1, to say where the fault is."""
MAX_VALUE = 80

Unit = Literal["hour", "day", "week", "month", "year", "id"]
Counts = dict[int, tuple[int, int]]
"""Rows and faulty rows, by the position at which their bucket starts."""


def measure_onset(session: Session, marked: Marked | None) -> Onset | None:
    """Its query is apart from the investigation's. The profile has no range or values of a PII column,
    so none is among a table's axes or segments."""
    if marked is None or not session.pii.known:
        return None
    table = marked.table
    axis = marked.gap[0] if marked.gap else next(iter(table.axes), None)
    segments = [each for each in table.segments if marked.flag and each.label not in marked.ignoring]
    if not (axis or segments):
        return None
    step = _step(axis) if axis else 1
    query = _counts(marked, _bucket(axis, step) if axis else cast(None, "BIGINT"), segments)
    if (answer := session.warehouse.aside(query)) is None:
        return None
    sql = session.warehouse.written(query)
    onset = Onset(
        asset=table.id, measure="faulty_rows" if marked.flag else "rows", sql=session.pii.mask_sql(sql)
    )
    along = {
        int(at): (rows, faulty) for part, at, _, rows, faulty in answer.rows if part < 0 and at is not None
    }
    onset.unplaced = sum(faulty for part, at, _, _, faulty in answer.rows if part < 0 and at is None)
    if axis and along:
        began = min((at for at, (_, faulty) in along.items() if faulty), default=None)
        if marked.gap:
            began, end = (int(bound) // step * step for bound in (marked.gap[1], marked.gap[2] - 1))
            # A feed that stopped leaves no row to end the chart with.
            along.setdefault(max(began, min(end, began + MAX_POINTS * step)), (0, 0))
        onset.axis = axis.label
        onset.unit, onset.points, onset.began = _series(along, step, began, timed=axis.timed)
    split = {
        each.label: [
            Point(x="NULL" if value is None else scrub(value)[:MAX_VALUE], rows=rows, faulty=faulty)
            for part, _, value, rows, faulty in answer.rows
            if part == index
        ]
        for index, each in enumerate(segments)
        # A broken key leaves all of its parent's values NULL, which is an effect and not a place.
        if not any(part == index and value is None and faulty for part, _, value, _, faulty in answer.rows)
    }
    # Of two that tell the rows apart equally well, the one with fewer values says it more plainly.
    best = max(split, key=lambda label: _apart(split[label]) - 0.005 * len(split[label]), default=None)
    if best and _apart(split[best]) >= APART:
        onset.segment = best
        onset.segments = sorted(split[best], key=lambda p: (-p.faulty, -p.rows, p.x))[:MAX_SEGMENT_POINTS]
    return onset if onset.points or onset.segments else None


def _step(axis: Axis) -> int:
    span = axis.bulk[1] - axis.bulk[0]
    if axis.timed:
        return HOUR if DAY / 2 < span < 2 * DAY else DAY
    return int(10 ** max(0, len(str(int(span))) - 3))


def _bucket(axis: Axis, step: int) -> Expr:
    """NULL far outside the bulk, where a date such as 9999-12-31 would squeeze the rest into one bar."""
    low, high = (int(bound) for bound in axis.bulk)
    margin = max(high - low, 30 * step)
    return tree(
        "CASE WHEN {0} BETWEEN {1} AND {2} THEN CAST({0} AS HUGEINT) - (CAST({0} AS HUGEINT) % {3} + "
        "{3}) % {3} END",
        axis.position,
        low - margin,
        high + margin,
        step,
    )


def _counts(marked: Marked, bucket: Expr, segments: Sequence[Segment]) -> Expr:
    """Segments are counted from the fault's start on, since the rows before it say nothing of where it is."""
    table, recent = marked.table, _since_the_first(marked, bucket)
    cells = [
        named(marked.flag or FALSE, "faulty"),
        named(bucket, "bucket"),
        *numbered(each.sql for each in segments),
    ]
    select = (
        "SELECT {}, {}, {}, count(*), count(CASE WHEN faulty THEN 1 END) FROM {} AS t WHERE {} GROUP BY {}"
    )
    rows, place, no_value = cte("marked"), column("bucket"), cast(None, "VARCHAR")
    since = unless(tree("bucket < (SELECT min(bucket) FROM marked WHERE faulty)"))
    parts = [
        tree(select, -1, place, no_value, rows, TRUE, place),
        *(tree(select, i, None, column(f"c{i}"), rows, since, column(f"c{i}")) for i in range(len(segments))),
    ]
    if recent is None:
        return with_ctes(stacked(parts), [("marked", table.select(cells))])
    earlier = table.select([named(FALSE, "faulty"), named(bucket, "bucket")], unless(recent))
    later = tree(
        "SELECT * FROM {} AS t WHERE recent", table.select([*cells, named(recent, "recent")], among=[recent])
    )
    return with_ctes(
        stacked([*parts, tree(select, -1, place, no_value, earlier, TRUE, place)]), [("marked", later)]
    )


def _since_the_first(marked: Marked, bucket: Expr) -> Expr | None:
    """In a large table, the rows from the bucket of the first faulty one on."""
    table = marked.table
    if not (table.is_large and marked.flag and table.axes and is_local(table.axes[0].sql)):
        return None
    flagged = table.select([named(bucket, "bucket"), named(marked.flag, "faulty")], among=[marked.flag])
    query = tree("SELECT min(bucket), count(*) - count(bucket) FROM {} AS t WHERE faulty", flagged)
    start, unplaced = table.ask(query, f"when the suspect rows of {table.label} begin").one
    return None if start is None or unplaced else table.axes[0].within(int(start)).sql


def _series(
    counts: Counts, step: int, began: int | None, *, timed: bool
) -> tuple[Unit, list[Point], str | None]:
    """The fault and what led up to it, in the finest unit that gives few enough points."""
    first, last = min(counts), max(counts)
    if began is not None and timed:
        first = max(first, began - max(LEAD * step, 2 * (last - began)))
    places = range(first, last + 1, step)
    finest: list[Unit] = ["hour"] if step == HOUR else []
    units: list[Unit] = [*finest, "day", "week", "month", "year"] if timed else ["id"]
    width = -(-len(places) // MAX_POINTS) * step

    def start(place: int, unit: Unit) -> str:
        return _period(moment(place), unit) if timed else str(first + (place - first) // width * width)

    unit = next((u for u in units if len({start(place, u) for place in places}) <= MAX_POINTS), units[-1])
    rows: Counter[str] = Counter(dict.fromkeys((start(place, unit) for place in places), 0))
    faulty: Counter[str] = Counter()
    for place, (all_rows, at_fault) in counts.items():
        # The first bucket is whole, even where it starts before the first place.
        if (x := start(place, unit)) in rows:
            rows[x] += all_rows
            faulty[x] += at_fault
    points = [Point(x=x, rows=total, faulty=faulty[x]) for x, total in rows.items()]
    marker = None if began is None else start(began, unit)
    return unit, points, marker if marker in rows else None


def _period(at: datetime, unit: Unit) -> str:
    if unit == "hour":
        return at.isoformat(timespec="minutes")
    day = at.date()
    if unit == "week":
        day -= timedelta(days=day.weekday())
    elif unit != "day":
        day = day.replace(month=1 if unit == "year" else day.month, day=1)
    return day.isoformat()


def _apart(points: Sequence[Point]) -> float:
    """The share of the faulty rows that would have to move to lie as the sound ones do."""
    faulty, sound = sum(p.faulty for p in points), sum(p.rows - p.faulty for p in points)
    if faulty < 3 or not sound:
        return 0.0
    apart = sum(abs(p.faulty / faulty - (p.rows - p.faulty) / sound) for p in points) / 2
    # Few rows among many values look apart by chance alone.
    return apart if apart > (len(points) / faulty) ** 0.5 / 2 else 0.0
