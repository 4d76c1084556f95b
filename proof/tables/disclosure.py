"""Whether the values of a column may leave the warehouse, in whichever table or result it stands."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from rootcase.proof.baseline.records import Baseline
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.tables.fields import Field, Seen, discover, family_of
from rootcase.proof.tables.growth import contents
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.lineage.graph import ColumnRef, NodeLineage
from rootcase.warehouse.privacy.harmless import looks_personal, suggests_a_person
from rootcase.warehouse.privacy.redaction import compared_strings
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.tree import tree
from rootcase.warehouse.turns import for_each, remembered


def fields_of(session: Session, node: Node) -> list[Field]:
    """Of a stored asset. Raises `QueryError` if it cannot be read."""
    found: list[Field] = remembered(session.judged, node.id, partial(_discovered, session, node))
    return found


def handed_on(session: Session) -> dict[str, Any]:
    """The fields that were found, as JSON, with the marks that they were judged by."""
    return {
        asset: {"marks": _marks(session, asset), "fields": [asdict(field) for field in fields]}
        for asset, fields in session.judged.items()
        if isinstance(asset, str)
    }


def take_over(session: Session, found: Mapping[str, Any]) -> None:
    """Those of an earlier session, which must have read the same data."""
    for asset, each in found.items():
        if asset in session.project.nodes and each["marks"] == _marks(session, asset):
            session.judged[asset] = [
                Field(**field | {"path": tuple(field["path"])}) for field in each["fields"]
            ]


def _marks(session: Session, asset: str) -> list[list[object]]:
    relation = session.project.nodes[asset].relation
    columns = (session.warehouse.columns(relation) if relation else None) or {}
    return [[name, kind, session.pii.stance(asset, name)] for name, kind in columns.items()]


def _discovered(session: Session, node: Node) -> list[Field]:
    columns = (session.warehouse.columns(node.relation) if node.relation else None) or {}
    if not columns:
        return []
    ask, source, marked = session.warehouse.query, source_of(node), partial(session.pii.stance, node.id)

    def seen() -> Seen | None:
        healthy = Baseline.of(session.store, session).get(node.id) if session.store else None
        if not (healthy and healthy.seal and healthy.profile):
            return None
        growth = contents(ask, source, node.label, columns, healthy).growth
        fields = [
            replace(f.field(), opaque=f.column in healthy.seal.opaque)
            for f in healthy.profile.fields.values()
        ]
        return Seen(fields, tree("SELECT * FROM {} AS t WHERE {}", source, growth.new)) if growth else None

    return discover(ask, source, columns, marked, seen)


def withholds(session: Session, ref: ColumnRef, below: frozenset[ColumnRef] = frozenset()) -> bool:
    """A column is as harmless as all that feeds it. Where SQL does not say what does, its contents decide.

    `below` holds the columns that asked, for a model that reads itself.
    """
    if ref not in session.judged:
        session.judged[ref] = ref in below or _withholds(session, ref, below | {ref})
    return bool(session.judged[ref])


def _withholds(session: Session, ref: ColumnRef, below: frozenset[ColumnRef]) -> bool:
    if (stance := session.pii.stance(*ref)) is not None:
        return stance
    node, lineage = session.project.nodes[ref.asset], session.lineage
    if suggests_a_person(ref.column):
        return True
    if node.parents and not lineage.of(node.id).problem:
        derivation = lineage.derivation(ref)
        if derivation.feeds or derivation.steers or node.relation is None:
            return any(withholds(session, each, below) for each in derivation.feeds if each != ref)
    with suppress(QueryError):
        return all(f.private for f in fields_of(session, node) if f.plain and f.column.lower() == ref.column)
    return True


def withheld_outputs(
    session: Session, traced: NodeLineage, names: Sequence[str], types: Sequence[str]
) -> list[bool]:
    """For each column of a SELECT's result."""
    marked = session.pii.output_columns(traced, names)
    listed = list(traced.columns.values()) if len(traced.columns) == len(names) else []

    def withheld(index: int) -> bool:
        name, family = names[index], family_of(types[index])
        derivation = (
            None if traced.problem else traced.columns.get(name.lower()) or (listed and listed[index])
        )
        if not derivation or name.lower() in marked:
            return True
        if derivation.feeds:
            return family != "flag" and any(for_each(partial(withholds, session), sorted(derivation.feeds)))
        # A count or a label of the SQL's own, unless it is from an undeclared table.
        return suggests_a_person(name) or (family in ("text", "other") and not derivation.steers)

    return for_each(withheld, range(len(names)))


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
