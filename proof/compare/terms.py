"""What a field might agree with: values in its own row, across an edge, or in a model."""

from collections.abc import Iterator
from itertools import combinations

from rootcase.proof.compare.partners import Link, Term, weighted
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.tables.disclosure import withholds
from rootcase.proof.tables.fields import Field, family_of
from rootcase.proof.tables.joins import Edge
from rootcase.proof.tables.table import Table
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql.tree import cast, column, tree

MAX_COLUMNS = 8
"""Of one table, that are tried as terms."""


def origins_of(table: Table, *fields: Field) -> frozenset[ColumnRef]:
    return frozenset(ColumnRef(table.id, field.label.lower()) for field in fields)


def in_row(table: Table, field: Field) -> Term:
    return Term(field.position, None, field.label, origins_of(table, field), single=True)


def linked(table: Table) -> list[Edge]:
    return [
        e
        for e in table.edges
        if e.far.table is not table and (e.near.is_key or e.far.is_key) and e.near.fields[0].family != "time"
    ]


def across(table: Table) -> Iterator[Term]:
    for edge in linked(table):
        far, single = edge.far.table, edge.far.is_key
        link, shared, fields = (
            Link(far.source, edge.pairs),
            edge.near.fields if all(map(table.is_shared, edge.near.fields)) else (),
            far.quantities[:MAX_COLUMNS],
        )
        for field in fields:
            total = tree("min({})" if far.own_id in edge.far.fields else "sum({})", field.position)
            yield Term(
                total,
                link,
                f"{'' if single else 'the sum of '}{far.name(field)}",
                origins_of(far, field),
                shared,
                single=single,
            )
        for a, b in () if single else combinations(fields[:4], 2):
            yield Term(
                weighted(a.sql, b), link, f"the sum of {far.name(a)} times {b.label}", origins_of(far, a, b)
            )


def in_models(inquiry: Inquiry, table: Table) -> Iterator[Term]:
    """Numbers that a model computes from other tables, for a key of this one."""
    lineage, found = inquiry.session.lineage, 0
    keys = {ColumnRef(table.id, table.own_id.column.lower()): table.own_id} if table.own_id else {}
    for edge in (edge for edge in table.parents if len(edge.near.fields) == 1):
        keys[ColumnRef(edge.far.table.id, edge.far.columns[0].lower())] = edge.near.fields[0]
    for node in (node for node in inquiry.path if node.kind == "model" and node.relation and node.sql):
        columns = inquiry.session.warehouse.columns(node.relation) if node.relation else None
        refs = {name: ColumnRef(node.id, name.lower()) for name in columns or ()}
        key = next(
            ((n, keys[o]) for n, ref in refs.items() for o in sorted(lineage.origins(ref)) if o in keys), None
        )
        if not (key and columns):
            continue
        link = Link(source_of(node), [(key[1].text, cast(column(key[0]), "VARCHAR"))])
        for name, ref in refs.items():
            feeds = (
                _feeds(inquiry, ref)
                if family_of(columns[name]) == "number" and not lineage.origins(ref)
                else None
            )
            if (
                feeds
                and all(each.asset != table.id for each in feeds)
                and not withholds(inquiry.session, ref)
            ):
                value = tree("min(CAST({} AS DOUBLE))", column(name))
                yield Term(
                    value,
                    link,
                    f"{node.label}.{name}",
                    feeds,
                    (key[1],) if table.is_shared(key[1]) else (),
                    from_model=True,
                )
                if (found := found + 1) == MAX_COLUMNS:
                    return


def _feeds(inquiry: Inquiry, ref: ColumnRef) -> frozenset[ColumnRef]:
    if ref.asset in inquiry.tables:
        return frozenset([ref])
    return frozenset().union(
        *(_feeds(inquiry, each) for each in inquiry.session.lineage.derivation(ref).feeds)
    )
