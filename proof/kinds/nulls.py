"""Values that are missing from rows that did arrive."""

from collections.abc import Iterator
from functools import partial

from rootcase.cases.finding import Basis, Invariant
from rootcase.proof import rules
from rootcase.proof.dimensions import Region
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, Suspects, all_suspects, extent
from rootcase.proof.table import Table


def null_suspects(table: Table) -> dict[Field, Suspects]:
    """The fields on the path that have more nulls than they had."""
    flags = {
        field: Flag(
            f"{field.sql} IS NULL",
            before.nulls if (before := table.before(field)) else None,
            field.label,
            table.stats(field).nulls,
        )
        for field in table.on_path
        if not field.parsed and table.stats(field).nulls and not _is_open_end(field)
    }
    found = all_suspects(table, list(flags.values()))
    return {field: each for field, each in zip(flags, found, strict=True) if each}


def _is_open_end(field: Field) -> bool:
    """A null that ends a validity range means "still valid". Too many of those are overlaps."""
    return field.family == "time" and field.label.lower().endswith(("valid_to", "effective_to", "_until"))


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    declared = {side.fields[0]: own for side, own in inquiry.declared_on("not_null") if side.table is table}
    found = null_suspects(table)
    if not found and table.on_path:
        inquiry.found_no(table, "new nulls")
    for field, nulls in found.items():
        yield _hypothesis(inquiry, table, field, nulls, declared.get(field))


def _hypothesis(
    inquiry: Inquiry, table: Table, field: Field, found: Suspects, declared: bool | None
) -> Hypothesis:
    null = Region(f"{field.sql} IS NULL")
    edges = [edge for edge in inquiry.edges if field in edge.far.fields and edge.far.table is table]
    is_key = bool(edges) or field.key in table.now.own_ids or field.identifies
    others = [f for f in table.fields if f.family == field.family == "time" and f.column != field.column]
    repairs = []
    for region in found.regions:
        flag = (null & region).sql
        repair = partial(Repair, extent=partial(extent, table, flag, ignoring=field.label))
        if is_key:
            repairs.append(
                repair(
                    f"with the rows that have no {field.label} removed",
                    {table.id: table.without(flag)},
                    facts={"key": field.sql, "where": region.sql},
                )
            )
        fills = [("an ordinary value", table.typical(field)), *((f.label, f.sql) for f in others[:2])]
        repairs += [
            repair(f"with {words} in place of each null", {table.id: table.changing({field: value}, flag)})
            for words, value in fills
        ]
    # A row that lost its key also leaves its partner in the other table alone.
    probes = [
        Repair(
            f"with the rows of {edge.near.table.label} that lost their partner set aside",
            {table.id: table.without(null.sql), edge.near.table.id: edge.near.table.without(edge.unmatched)},
            extent=repairs[0].extent,
        )
        for edge in edges
        if edge.near.table is not table
    ]
    history = found.history
    if declared and history.strength == Strength.CHRONIC:
        history = History(Strength.NONE)
    basis: Basis = "declared" if declared else "learned" if table.then else "structural"
    return Hypothesis(
        table.id,
        field.column,
        "nulls",
        f"{table.name(field)} is null where it should have a value",
        f"Find out why {field.label} is no longer filled in {table.label}, and backfill it.",
        history,
        repairs,
        probes,
        invariants=[_rule(table, field, basis)],
        weight=1,
    )


def _rule(table: Table, field: Field, basis: Basis) -> Invariant:
    if field.plain:
        return rules.not_null(table.node, field.column, basis)
    sql = f"SELECT * FROM {table.source} AS t WHERE {field.sql} IS NULL"
    return rules.custom(table.node, f"{table.name(field)} is never missing", sql, basis, [field.column])
