"""Rows that are not there: lost since the baseline, or lacking in a period of a steady flow."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from statistics import median

from rootcase.cases.wording import count
from rootcase.proof.change import Change, Detail, History, Marked, Repair, Strength
from rootcase.proof.compare.past import Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.tables.regions import DAY, EVERYWHERE, Axis, Region, Segment
from rootcase.proof.tables.statistics import ERROR_RATE
from rootcase.warehouse.sql.tree import Expr, all_of, any_of, column, count_if, stacked, tree

MIN_PERIODS = 10
MAX_PERIODS = 2000
LOW = 0.4
"""A period is short of rows below this share of the usual number."""
MAX_GAPS = 3


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    yield from _lost(past)
    table = past.table
    if table.clock and table.clock.plain:
        axis = table.axes[0]
        sizes = {field.label for field in table.quantities}
        segments = [each for each in table.own_segments if each.label not in sizes]
        gaps = [gap for segment in (None, *segments) for gap in _gaps(past, axis, segment)]
        for _, start, end, part, seen, usual in sorted(gaps, key=lambda gap: gap[:3])[:MAX_GAPS]:
            yield _gap(scene, past, axis, (start, end), part, seen, usual)


def _lost(past: Past) -> Iterator[Change]:
    table, prints = past.table, past.table.fingerprints
    lost = prints.lost if prints else {}
    # Rows whose position on the axis was altered have only moved to another partition.
    rows = (
        max(0, table.then.rows - table.now.rows + (table.arrivals[1] if table.arrivals else 0))
        if table.then
        else 0
    )
    if not rows:
        return
    near = past.slice is None or not (past.size and past.size.rows) or not (prints and lost)
    if not near and prints:
        near = (
            table.count(
                [all_of([prints.flag(list(lost)), past.slice])],
                f"the slice of {table.label} beside lost rows",
            )[0]
            > 0
        )
    yield Change(
        table.id,
        None,
        "missing_rows",
        f"{table.label} has lost rows that the last healthy build had",
        f"Find out what removed the rows from {table.label}, and restore them.",
        History(Strength.BASELINE, f"The last healthy build had {count(table.usual.rows, 'row')}."),
        Detail.VOLUME,
        rows=rows,
        where=prints.span(list(lost)).text or None if prints and lost else None,
        overlap=1.0 if near else 0.0,
    )


def _gaps(
    past: Past, axis: Axis, segment: Segment | None
) -> Iterator[tuple[float, int, int, Region, int, float]]:
    """Each with a rank, its start and end, its segment, and the rows that it has and would usually have."""
    table, (low, high) = past.table, axis.bulk
    step = DAY if table.now.rows * DAY >= 5 * (high - low) else 7 * DAY
    if not MIN_PERIODS <= (high - low) / step <= MAX_PERIODS:
        return
    inside = tree("{} BETWEEN {} AND {}", axis.position, max(0, int(low)), int(high + (high - low) / 10))
    select = "SELECT {}, {} // {}, count(*) FROM {} AS t WHERE {} GROUP BY 1, 2"
    query = tree(
        select,
        segment.sql if segment else tree("CAST('' AS TEXT)"),
        axis.position,
        step,
        table.source,
        inside,
    )
    series: dict[str, dict[int, int]] = defaultdict(dict)
    for value, period, rows in table.ask(query, f"the rows of {table.label} in each period").rows:
        series[value][period] = rows
    periods = {period for each in series.values() for period in each}
    for value, counts in series.items():
        span = range(min(counts) + 1, max(periods) + bool(segment))  # The first and last may be partial.
        usual = median(counts.get(period, 0) for period in span) if len(span) >= MIN_PERIODS else 0
        short = {period for period in span if counts.get(period, 0) < LOW * usual}
        runs = [list(run) for lacking, run in groupby(span, short.__contains__) if lacking]
        # A flow that pauses every weekend is not steady.
        for run in runs if value is not None and len(runs) <= 1 + len(span) // 30 else ():
            seen, expected = sum(counts.get(period, 0) for period in run), usual * len(run)
            chance = math.exp(
                seen - expected + (seen and seen * math.log(expected / seen))
            )  # By Poisson's law.
            if chance * len(span) < ERROR_RATE or all(counts.get(p) == usual for p in span if p not in run):
                part = segment.among([value]) if segment else EVERYWHERE
                yield seen - expected, run[0] * step, (run[-1] + 1) * step, part, seen, expected


def _gap(
    scene: Scene, past: Past, axis: Axis, span: tuple[int, int], part: Region, seen: int, usual: float
) -> Change:
    table, (start, end) = past.table, span
    later = {f: f.typed(tree("{} + to_microseconds({})", f.sql, end - start)) for f in table.times if f.plain}
    earlier = tree(
        "SELECT * FROM {} AS t WHERE {}", table.source, (part & axis.within(2 * start - end, start)).sql
    )
    added = table.changing(later)(earlier)
    return Change(
        table.id,
        None,
        "missing_rows",
        f"{table.label} has {count(seen, 'row') if seen else 'no rows'} where "
        f"{(part & axis.within(start, end)).text}",
        f"Find out why the rows did not reach {table.label}, and backfill them. If none is due, the "
        "check must allow for that.",
        History(Strength.PAST, "Its rows arrive steadily at other times."),
        Detail.VOLUME,
        note=f"About {round(usual):,} would be usual.",
        rows=round(usual) - seen,
        approximate=True,
        marked=Marked(table, gap=(axis, start, end)),
        probe=Repair(
            "with placeholders for the missing rows",
            {table.id: lambda rows: stacked([tree("SELECT * FROM {} AS t", rows), added])},
        ),
        overlap=_dated_within(scene, start, end),
    )


def _dated_within(scene: Scene, start: int, end: int) -> float:
    replayer = scene.inquiry.replayer
    if not replayer.run(scene.subject).rows:
        return 0.0
    rows, types = replayer.shape(replayer.failing_rows(scene.subject), scene.check.id)
    dated: list[Expr] = [
        tree("epoch_us(CAST({} AS TIMESTAMP)) BETWEEN {} AND {}", column(f"c{index}"), start, end - 1)
        for index, kind in enumerate(types)
        if kind.startswith(("DATE", "TIMESTAMP")) and not kind.endswith("]")
    ]
    query = tree("SELECT {} / count(*) FROM {} AS t", count_if(any_of(dated)), rows)
    return (
        float(scene.inquiry.ask(query, f"failing rows of {scene.check.id} dated within the gap").value)
        if dated
        else 0.0
    )
