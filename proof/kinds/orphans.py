"""Rows whose partner in another table is gone, or whose key points nowhere.

No repair can bring a lost row back, so these are only ever probed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from rootcase.cases.finding import Basis, Invariant
from rootcase.proof import rules
from rootcase.proof.dimensions import EVERYWHERE, Region
from rootcase.proof.edges import Edge
from rootcase.proof.hypothesis import Extent, Hypothesis, Repair, Rewrite, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, Suspects, extent, rows_lost, spreads, suspects
from rootcase.proof.profile import format_of
from rootcase.proof.table import Table
from rootcase.proof.together import OneRow
from rootcase.warehouse.sql import ident

MIN_RISE = 0.15


@dataclass(frozen=True)
class Unmatched:
    edge: Edge
    found: Suspects

    @property
    def flags(self) -> list[str]:
        return [(Region(self.edge.unmatched) & region).sql for region in self.found.regions]

    @property
    def childless(self) -> bool:
        """Any new parent has no children yet, whether or not that is what a check minds."""
        return self.edge.near.is_key and not self.edge.points_to_parent

    @property
    def rule(self) -> Invariant:
        near, far = self.edge.near, self.edge.far
        basis: Basis = "structural" if self.edge.before is None else "learned"
        rule = rules.references(near.table.node, near.columns, far.table.node, far.columns, basis)
        return rule.model_copy(update={"tolerated": self.edge.before or 0})


def unmatched(edge: Edge) -> Unmatched | None:
    found = suspects(edge.near.table, Flag(edge.unmatched, edge.before, edge.near.fields[0].label))
    if found is None:
        return None
    strength, near = found.history.strength, edge.near.table
    usual = edge.before / max(1, near.then.rows) if near.then and edge.before is not None else None
    # Where both sides are keys, many unmatched rows mean that the other table is an optional extension.
    share, sudden = found.rows / near.now.rows, strength >= Strength.PAST and found.regions == [EVERYWHERE]
    if edge.near.is_key and share > 0.5 and not sudden:
        return None
    widespread = edge.near.is_key and share > MIN_RISE and strength < Strength.PAST
    if edge.points_to_parent and edge.in_sql and not widespread and (usual or 0) <= MIN_RISE:
        return None if strength == Strength.CHRONIC and edge.before else Unmatched(edge, found)
    # A parent need not have children, and a guessed edge need not hold at all.
    if strength <= (Strength.CHRONIC if edge.in_sql else Strength.NONE):
        return None
    if found.rise < MIN_RISE and not (strength >= Strength.PAST and rows_lost(edge.far.table)):
        return None
    regions = [region for region in found.regions if region != EVERYWHERE] or found.regions
    history = found.history if found.rise >= 0.5 else found.history._replace(strength=Strength.FAINT)
    return Unmatched(edge, replace(found, regions=regions, history=history))


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    lost, looked_up = [], False
    for edge in inquiry.edges:
        if edge.far.table is table:
            looked_up = True
            if (found := unmatched(edge)) and not _near_is_at_fault(edge) and not _keys_were_lost(edge):
                lost.append(found)
        if edge.near.table is table and (found := unmatched(edge)) and _near_is_at_fault(edge):
            yield _bad_reference(found)
    if lost:
        yield _missing_partners(table, lost)
    elif looked_up:
        inquiry.found_no(table, "lost partners")


def _near_is_at_fault(edge: Edge) -> bool:
    """Whether the unmatched keys are ones that the other table never had, and was not about to get."""
    near, far = edge.near.fields[0], edge.far.fields[0]
    if not edge.points_to_parent or len(edge.near.fields) > 1 or near.family == "time":
        return False
    if edge.far.table.now.rows == 0:
        return False

    def number(text: str) -> str:
        return f"TRY_CAST(regexp_extract({text}, '^[^0-9-]*(-?[0-9]+)$', 1) AS HUGEINT)"

    # Keys that were lost lie among the parent's keys, or carry on from the last of them.
    keys, foreign = edge.near.table.ask(
        OneRow(
            f"WITH orphans AS (SELECT DISTINCT {near.text} AS key FROM {edge.near.table.source} AS t "
            f"WHERE {edge.unmatched}), known AS (SELECT min({number(far.text)}) AS low, "
            f"max({number(far.text)}) AS high, count(*) AS n, count({number(far.text)}) AS numbered, "
            f"list(DISTINCT {format_of(far.text)}) AS formats FROM {edge.far.table.source} AS t), "
            "reach AS (SELECT 3 * (SELECT count(*) FROM orphans) * greatest(1, (high - low) / n) + 3 "
            "AS slack FROM known) "
            f"SELECT count(*), count(*) FILTER (NOT list_contains(formats, {format_of('key')}) "
            "OR (numbered = n AND "
            f"({number('key')} NOT BETWEEN low - slack AND high + slack "
            f"OR {number('key')} <= 0 AND low > 0))) "
            "FROM orphans, known, reach"
        ),
        f"whether the unmatched {edge.near.label} look like keys of {edge.far.table.label}",
    ).one
    before = edge.far.table.before(far)
    if before and before.high is not None and rows_lost(edge.far.table):
        return False
    if foreign * 2 > keys:
        return True
    # Old rows had partners. If the parent has lost none, their keys were rewritten.
    (orphans,) = spreads(edge.near.table, [edge.unmatched])
    was_whole = (
        edge.before == 0 and orphans.new == 0 and bool(edge.far.table.new_rows) and _dates_itself(edge)
    )
    return was_whole and not rows_lost(edge.far.table) and not unmatched(edge.reverse)


def _dates_itself(edge: Edge) -> bool:
    """Whether `near` can tell its new rows without the parent that they have lost."""
    return all(axis.joined is None for axis in edge.near.table.axes)


def _keys_were_lost(edge: Edge) -> bool:
    """Whether the partners are there, under keys that point nowhere."""
    return bool(unmatched(edge.reverse)) and _near_is_at_fault(edge.reverse)


def _bad_reference(orphans: Unmatched) -> Hypothesis:
    edge = orphans.edge
    table, field = edge.near.table, edge.near.fields[0]
    probes = []
    for flag in orphans.flags:
        measured = partial(extent, table, flag, ignoring=field.label)
        rows = {table.id: table.without(flag)}
        probes.append(Repair("with those rows set aside", rows, extent=measured))
        if edge.far.table is not table:
            rows = rows | {edge.far.table.id: edge.far.table.without(edge.reverse.unmatched)}
            probes.append(Repair("with those rows and their lost partners set aside", rows, extent=measured))
    return Hypothesis(
        table.id,
        field.column,
        "bad_reference",
        f"{table.name(field)} holds keys that {edge.far.table.label} does not have",
        f"Find out where these values of {field.label} come from, and correct them in {table.label}.",
        orphans.found.history,
        probes=probes,
        invariants=[orphans.rule],
    )


def _placeholders(edge: Edge, flag: str) -> Rewrite:
    """Adds an ordinary row for each key that has none."""
    table, near = edge.far.table, edge.near.table
    keys = dict(zip(edge.far.fields, edge.near.fields, strict=True))
    wanted = ", ".join(f"{field.sql} AS k{index}" for index, field in enumerate(keys.values()))
    dated = near.clock is not None and not edge.points_to_parent
    if dated and near.clock:
        wanted += f", min({near.clock.sql}) AS happened"
    cells = []
    for field in (field for field in table.fields if field.plain):
        if field in keys:
            value = f"k{list(keys).index(field)}"
        elif field.key in table.now.own_ids:
            value = "-row_number() OVER ()"
        else:
            value = "happened" if dated and field.family == "time" else table.typical(field)
        cells.append(f"TRY_CAST({value} AS {field.type}) AS {ident(field.column)}")
    needed = f"(SELECT {wanted} FROM {near.source} AS t WHERE {flag} GROUP BY ALL)"
    if not dated:
        needed = f"(SELECT DISTINCT {wanted} FROM {near.source} AS t WHERE {flag})"
    return lambda rows: f"SELECT * FROM {rows} UNION ALL BY NAME SELECT {', '.join(cells)} FROM {needed}"


def _missing_partners(table: Table, lost: list[Unmatched]) -> Hypothesis:
    lost = sorted(
        lost,
        key=lambda each: (-each.found.history.strength, not each.edge.points_to_parent, -each.found.rows),
    )
    main = lost[0]

    def measured(each: Unmatched, flag: str) -> Extent:
        near = each.edge.near
        keys = ", ".join(field.sql for field in near.fields)
        missing = table.ask(
            OneRow(
                f"SELECT count(*) FROM (SELECT DISTINCT {keys} FROM {near.table.source} AS t WHERE {flag})"
            ),
            f"keys that {table.label} lacks",
        ).value
        _, where, marked = extent(near.table, flag)
        return Extent(missing, f"{where} in {near.table.label}" if where else None, marked)

    probes: list[Repair] = []
    for each in lost:
        for flag in dict.fromkeys((each.flags[0], each.flags[-1])):
            repair = partial(Repair, extent=partial(measured, each, flag))
            near = each.edge.near.table
            filled = repair(
                "with a placeholder for each missing row", {table.id: _placeholders(each.edge, flag)}
            )
            aside = repair(
                f"with the unmatched rows of {near.label} set aside",
                {near.id: near.without(flag)},
                stands_for=(filled,) if each.childless else (),
            )
            probes += [filled, aside]
    if len(lost) > 1:
        rows = {each.edge.near.table.id: each.edge.near.table.without(each.flags[0]) for each in lost}
        fillings = tuple(probes[::2]) if all(each.childless for each in lost) else ()
        probes.append(
            Repair("with every unmatched row set aside", rows, extent=probes[0].extent, stands_for=fillings)
        )
    return Hypothesis(
        table.id,
        None,
        "missing_rows",
        f"{table.label} lacks rows for some values of {main.edge.near.label}",
        f"Ask the owner of {table.label} to load the missing rows, then rebuild what depends on it.",
        main.found.history,
        probes=probes,
        invariants=[each.rule for each in lost if each.found.history.strength >= main.found.history.strength],
        weight=0.5 if main.edge.points_to_parent else 0,
    )
