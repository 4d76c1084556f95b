"""Whether the values of a column may leave the warehouse, in whichever table or result it stands."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from rootcase.proof.invariants.rules import source_of
from rootcase.proof.tables.fields import Field, discover, family_of
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.lineage.graph import ColumnRef, NodeLineage
from rootcase.warehouse.privacy.harmless import looks_personal, suggests_a_person
from rootcase.warehouse.privacy.redaction import compared_strings
from rootcase.warehouse.session import Session


def fields_of(session: Session, node: Node) -> list[Field]:
    """Of a stored asset. Raises `QueryError` if it cannot be read."""
    if node.id not in session.judged:
        columns = (session.warehouse.columns(node.relation) if node.relation else None) or {}
        marked = partial(session.pii.stance, node.id)
        session.judged[node.id] = (
            discover(session.warehouse.query, source_of(node), columns, marked) if columns else []
        )
    found: list[Field] = session.judged[node.id]
    return found


def withholds(session: Session, ref: ColumnRef) -> bool:
    """A column is as harmless as all that feeds it. Where SQL does not say what does, its contents decide."""
    if ref not in session.judged:
        session.judged[ref] = True  # For a model that reads itself.
        session.judged[ref] = _withholds(session, ref)
    return bool(session.judged[ref])


def _withholds(session: Session, ref: ColumnRef) -> bool:
    if (stance := session.pii.stance(*ref)) is not None:
        return stance
    node, lineage = session.project.nodes[ref.asset], session.lineage
    if suggests_a_person(ref.column):
        return True
    if node.parents and not lineage.of(node.id).problem:
        derivation = lineage.derivation(ref)
        if derivation.feeds or derivation.steers or node.relation is None:
            return any(withholds(session, each) for each in derivation.feeds if each != ref)
    with suppress(QueryError):
        return all(f.private for f in fields_of(session, node) if f.plain and f.column.lower() == ref.column)
    return True


def withheld_outputs(
    session: Session, traced: NodeLineage, names: Sequence[str], types: Sequence[str]
) -> list[bool]:
    """For each column of a SELECT's result."""
    marked = session.pii.output_columns(traced, names)
    listed = list(traced.columns.values()) if len(traced.columns) == len(names) else []
    found = []
    for index, (name, kind) in enumerate(zip(names, types, strict=True)):
        derivation = (
            None if traced.problem else traced.columns.get(name.lower()) or (listed and listed[index])
        )
        if not derivation or name.lower() in marked:
            found.append(True)
        elif derivation.feeds:
            found.append(
                family_of(kind) != "flag" and any(withholds(session, each) for each in derivation.feeds)
            )
        else:  # A count or a label of the SQL's own, unless it is from an undeclared table.
            found.append(
                suggests_a_person(name) or (family_of(kind) in ("text", "other") and not derivation.steers)
            )
    return found


def hold_literals(session: Session, sql: str, node: Node | None = None) -> None:
    """Has the session mask what this SQL compares with a withheld column, if that may be someone's value."""
    words = set(re.findall(r"\w+", sql))
    if not any(map(suggests_a_person, words)) and not any(
        map(looks_personal, (*compared_strings(sql), *filter(str.isdecimal, words)))
    ):
        return
    traced = session.lineage.of(node.id) if node and sql == node.sql else session.lineage.of_sql(sql)
    for ref, constants in traced.literals.items():
        held = [each for each in constants if suggests_a_person(ref.column) or looks_personal(each)]
        if held and withholds(session, ref):
            session.pii.hold(held, ref.column)
