"""Rows that look for partners across a join, and find none, or fewer or more than they used to."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from rootcase.cases.models.finding import Basis, Invariant
from rootcase.cases.wording import count, listed
from rootcase.proof.change import Change, Detail, History, Marked, Repair, Strength
from rootcase.proof.compare.cells import is_filler
from rootcase.proof.compare.past import Excess, Flag, Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.joins import Edge
from rootcase.proof.tables.locate import describe, locate
from rootcase.proof.tables.regions import Region
from rootcase.proof.tables.statistics import MIN_SAMPLE
from rootcase.warehouse.sql.text import literal
from rootcase.warehouse.sql.tree import TRUE, Expr, all_of, column, named, numbered, stacked, tree, unless
from rootcase.warehouse.turns import for_each, together

MAX_TOLD = 4
MIN_PARENTS = 5
MIN_Z = 3.3
"""Standard errors that chance reaches once in a thousand times."""


def _edges(scene: Scene) -> list[tuple[Past, Edge]]:
    """Those to a parent come first, since a child's bad key also leaves its parent alone."""
    found = [(past, edge) for past in scene.pasts.values() for edge in past.table.edges]
    joined = [(past, edge) for past, edge in found if edge.in_sql and edge.far.table.id in scene.pasts]
    return sorted(joined, key=lambda pair: not pair[1].points_to_parent)


def chronic(scene: Scene) -> Iterator[Change]:
    """Partners that were always lacking. They are no rival to a proof, and take many queries to describe."""
    yield from together(*scene.put_off)


def measure(scene: Scene) -> Iterator[Change]:
    def unmatched(past: Past, edge: Edge) -> Excess | None:
        table = past.table
        before = table.healthy.unmatched.get(edge.id) if table.healthy and past.recorded else None
        what = f"rows with no partner in {edge.far.table.label}"
        return past.excesses([Flag(edge.unmatched, None, before)], what)[0]

    edges, lacking = _edges(scene), list[Callable[[], Change]]()
    for (past, edge), found in zip(edges, for_each(lambda pair: unmatched(*pair), edges), strict=True):
        if not found:
            continue
        far = edge.far.table
        probe = _placeholders(edge, found.flag)
        # The other side's spoiled keys lie outside the slice, so only this edge ties them to the failing
        # rows.
        kinds = (
            "nulls",
            "key_format",
            "out_of_range",
            "bad_reference",
            *(() if edge.points_to_parent else ("category",)),
        )
        spoiled = [
            change
            for change in scene.changes
            if change.asset == far.id and change.column in edge.far.columns and change.kind in kinds
            if change.history.strength >= Strength.FAINT
        ]
        if spoiled:
            yield replace(spoiled[0], probe=probe, blunt=False, detail=Detail.CELLS, may_be_right=False)
        elif edge.points_to_parent and _alien(past, scene.pasts[far.id], edge, found):
            yield _bad_keys(past, edge, found, probe)
        else:
            # A change to these keys takes over the probe, however common lone rows always were.
            rooted = any(c.asset == past.table.id and c.column in edge.near.columns for c in scene.changes)
            waits = found.history.strength == Strength.CHRONIC and not rooted
            (scene.put_off if waits else lacking).append(partial(_missing, scene, past, edge, found, probe))
    yield from together(*lacking)


def _placeholders(edge: Edge, flag: Expr) -> Repair:
    """One ordinary row for each key that was looked for."""
    near, far = edge.near.table, edge.far.table
    keys = numbered(
        (theirs.typed(ours.sql) for ours, theirs in zip(edge.near.fields, edge.far.fields, strict=True)), "k"
    )
    sought = tree("SELECT DISTINCT {} FROM {} AS t WHERE {}", keys, near.source, flag)
    example = far.some(TRUE, 1)
    values = {field: column(f"k{index}", "sought") for index, field in enumerate(edge.far.fields)}
    if far.own_id and far.own_id not in values:
        values[far.own_id] = far.own_id.typed(tree("-row_number() OVER (ORDER BY sought.k0)"))
    cells = [named(values.get(field, field.sql), field.column) for field in far.columns]
    added = tree("SELECT {} FROM {} AS sought LEFT JOIN {} AS t ON TRUE", cells, sought, example)
    return Repair(
        f"with placeholders for the missing rows of {far.label}",
        {far.id: lambda rows: stacked([tree("SELECT * FROM {} AS t", rows), added])},
    )


def _lost(past: Past) -> int:
    """How many of the healthy build's rows are gone, at the least."""
    table = past.table
    if not table.then:
        return 0
    new = table.arrivals[1] if table.arrivals else 0
    return max(
        table.then.rows + new - table.now.rows,
        sum(table.fingerprints.lost.values()) if table.fingerprints else 0,
    )


def _suspect_key(past: Past, edge: Edge) -> Field:
    return max(edge.near.fields, key=lambda field: len(past.altered(field)))


def _alien(past: Past, far: Past, edge: Edge, found: Excess) -> bool:
    """Whether the keys themselves changed, or are unlike any that the other table has had."""
    field, theirs = _suspect_key(past, edge), far.table.stats(edge.far.fields[0])
    if _lost(far):
        return False
    tests = [past.table.fingerprints.flag(past.altered(field))] if past.table.fingerprints else []
    if fillers := list(filter(is_filler, past.new_values(field))):
        tests.append(tree("{} IN ({})", field.text, fillers))
    if len(edge.near.fields) == 1 and field.family == edge.far.fields[0].family == "text":
        lengths = tree(
            "SELECT length({}) FROM {} AS t WHERE {} IS NOT NULL",
            edge.far.fields[0].text,
            far.table.source,
            edge.far.fields[0].sql,
        )
        tests += (
            [tree("length({}) NOT IN ({})", field.text, lengths)]
            if far.table.now.rows >= MIN_SAMPLE
            and theirs.formats
            and all("9" in each for each in theirs.formats)
            else []
        )
    counts = past.table.count(
        [all_of([found.flag, each]) for each in tests], f"keys of {past.table.label} that point nowhere"
    )
    return 2 * max(counts, default=0) > found.rows


def _sought(past: Past, edge: Edge, flag: Expr) -> tuple[int, str]:
    """How many keys were looked for in vain, and those keys in words if they are few and harmless."""
    table, keys = past.table, [field.text for field in edge.near.fields]
    distinct = tree("SELECT DISTINCT * FROM {} AS t", table.select(numbered(keys), flag))
    number = table.ask(
        tree("SELECT count(*) FROM {} AS t", distinct), f"keys that {edge.far.table.label} lacks"
    ).value
    if number > MAX_TOLD or any(field.private for field in (*edge.near.fields, *edge.far.fields)):
        return number, count(number, "value")
    rows = sorted(table.ask(distinct, f"the keys that {edge.far.table.label} lacks").rows)
    cells = [
        [v if f.family == "number" else literal(v) for f, v in zip(edge.near.fields, row, strict=True)]
        for row in rows
    ]
    told = listed([each[0] if len(each) == 1 else f"({', '.join(each)})" for each in cells])
    return number, f"the value{'s' * (number > 1)} {told}"


def _reference(past: Past, edge: Edge, found: Excess) -> list[Invariant]:
    near, far = edge.near, edge.far
    alike = all(a.family == b.family != "time" for a, b in zip(near.fields, far.fields, strict=True))
    basis: Basis = "learned" if past.recorded else "structural"
    return (
        [rules.references(near.table.node, near.columns, far.table.node, far.columns, basis)]
        if alike and not found.before
        else []
    )


def _bad_keys(past: Past, edge: Edge, found: Excess, probe: Repair) -> Change:
    _, keys = _sought(past, edge, found.flag)
    claim = f"{edge.near.label} holds {keys}, which {edge.far.label} does not have"
    change = past.change(_suspect_key(past, edge), found, "bad_reference", claim, Detail.CELLS)
    return replace(change, probe=probe, invariants=_reference(past, edge, found))


def _missing(scene: Scene, past: Past, edge: Edge, found: Excess, probe: Repair) -> Change:
    near, far = past.table, edge.far.table
    number, keys = _sought(past, edge, found.flag)
    rows, where = describe(near, found.flag, tuple(edge.near.columns))
    compared = any(ref.asset == far.id for ref in scene.inquiry.compared(scene.check))
    lost = _lost(scene.pasts[far.id])
    note = (
        f"{count(rows, 'row')} of {near.label}{f', where {where},' if where else ''} "
        f"find{'s' * (rows == 1)} no partner."
    )
    missing = max(lost, number)
    if lost:
        note += f" {far.label} has lost {count(lost, 'row')} since the last healthy build."
    if edge.near.is_key and (found.before or not edge.far.is_key) and lost < number:
        (each,) = near.aggregate(
            [tree("avg(coalesce({}, 0))", edge.lookup(tree("1"), "count"))],
            f"rows of {far.label} for each of {near.label}",
            unless(found.flag),
        )
        missing = round(number * (each or 1))
        note += f" The others have {each:.3g} each, so about {missing:,} would be usual." if each else ""
    return Change(
        far.id,
        None,
        "missing_rows",
        f"{far.label} has no row for {keys} of {edge.near.label}",
        f"Find out why the rows did not reach {far.label}, and backfill them. If none is due, the "
        "check must allow for that.",
        found.history,
        Detail.PARTNERS,
        note=note,
        marked=Marked(near, found.flag, tuple(edge.near.columns)),
        approximate=True,
        rows=missing,
        keys=frozenset((near.id, name.lower()) for name in edge.near.columns),
        probe=probe,
        overlap=found.overlap if compared else 0.0,
        invariants=_reference(past, edge, found),
    )


def children(scene: Scene) -> Iterator[Change]:
    """The rows for each key: where the slice lies, where a total stopped adding up, or in the slice
    itself."""
    for past, edge in _edges(scene):
        if edge.near.is_key and not edge.far.is_key and edge.far.table is not past.table:
            marks = [
                c.marked.flag
                for c in scene.changes
                if c.asset == past.table.id and c.detail == Detail.DISAGREEMENT and c.marked
            ]
            places = [past.place, *(locate(past.table, flag) for flag in marks[:1] if flag is not None)]
            tried = [
                (place.region, place.segment.sql, Strength.PAST) for place in places if place.region.text
            ]
            tried += [
                (Region(flag), TRUE, Strength.FAINT) for flag in (past.slice, *marks[:1]) if flag is not None
            ]
            yield from islice(filter(None, (_fewer(past, edge, *each) for each in tried)), 1)


def _fewer(past: Past, edge: Edge, region: Region, segment: Expr, strength: Strength) -> Change | None:
    table, far = past.table, edge.far.table
    number = tree("coalesce({}, 0)", edge.lookup(tree("1"), "count"))
    cells = [tree(f"{each}({{}})", number) for each in ("count", "avg", "var_pop")]
    purpose = f"rows of {far.label} for each of {table.label}"
    healthy, usual, variance = table.aggregate(
        cells, purpose, all_of([past.old, segment, unless(region.sql)])
    )
    parents, mean, _ = table.aggregate(cells, purpose, region.sql)
    if (
        healthy < MIN_SAMPLE
        or not parents
        or usual - mean <= MIN_Z * math.sqrt(variance * (1 / parents + 1 / healthy)) + 1e-9
    ):
        return None
    # The healthy build's rows had as few then, unless some were lost.
    settled = (
        past.recorded
        and not _lost(past.peers[far.id])
        and (
            past.new_rows is None
            or 2 * table.count([all_of([region.sql, past.new_rows.sql])], purpose)[0] < parents
        )
    )
    if settled or parents < MIN_PARENTS:
        return None
    where = f"where {region.text}" if region.text else "behind the failing rows"
    return Change(
        far.id,
        None,
        "missing_rows",
        f"{far.label} has fewer rows than usual for the rows of {table.label} {where}",
        f"Find out whether a load into {far.label} was cut short, and backfill it.",
        History(strength, f"The healthy rows of {table.label} have {usual:.3g} each."),
        Detail.VOLUME,
        note=(
            f"These {parents:,} have {mean:.3g} each, against {usual:.3g}: about "
            f"{round((usual - mean) * parents):,} rows are missing."
        ),
        marked=Marked(table, region.sql),
        approximate=True,
        rows=_lost(past.peers[far.id]) or round((usual - mean) * parents),
        overlap=1.0,
    )
