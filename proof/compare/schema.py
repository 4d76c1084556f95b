"""A column or JSON key that is gone, or has another type."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rootcase.cases.models.finding import Invariant
from rootcase.proof.change import Change, Detail, History, Repair, Rewrite, Strength
from rootcase.proof.code.inputs import digest
from rootcase.proof.compare.past import Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import Expr, cast, named, tree

_JSON_PATH = re.compile(r"'\$\.([\w.]+)'|->>?\s*'(\w+)'")


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    code = _recompiled(scene, past.table)
    found = [
        *(_gone(past, field, code) for field in _missing(scene, past, bool(code))),
        *_retyped(scene, past),
    ]
    if past.fields and past.recorded and not found:
        reason = "The columns that the check depends on have the names and types of the last healthy build."
        scene.inquiry.rule_out(past.table.id, None, f"a changed column in {past.table.label}", reason)
    yield from found


def _recompiled(scene: Scene, table: Table) -> dict[str, Template]:
    """The healthy SQL of models whose macros look at the table's columns, and so hide one that is gone."""
    if not table.then or all(table.column(stats.column) for stats in table.then.fields.values()):
        return {}
    inquiry, found = scene.inquiry, {}
    below = inquiry.project.downstream(table.id)
    for node in (node for node in inquiry.path if node.id in below and node.kind == "model"):
        healthy = inquiry.baseline.get(node.id)
        code = healthy.code if healthy else None
        if code and code.sql and code.sql != node.sql and code.source.digest == digest(node.source_code):
            found[node.id] = Template.of(code.sql, node, inquiry.project)
    return found


def _missing(scene: Scene, past: Past, recompiled: bool) -> Iterator[Field]:
    table = past.table
    present = {field.label.lower() for field in table.fields}
    if table.then:
        for field in (stats.field() for stats in table.then.fields.values()):
            holder = table.column(field.column)
            read = (field.column.lower() in past.read or (field.plain and recompiled)) and not field.parsed
            if read and field.label.lower() not in present and (field.plain or holder):
                yield replace(field, column_type=holder.type) if holder else field
        return
    for name in sorted(past.read - present):
        declared = table.node.columns.get(name)
        yield Field(declared.name if declared else name, "", "")
    documents = {field.column: field for field in past.fields if field.path}
    keys = {key for field in table.fields for key in field.path}
    for document in documents.values() if len(documents) == 1 else ():
        texts = (node.sql for node in scene.inquiry.path if node.sql and document.column in node.sql)
        paths = (tuple((a or b).split(".")) for sql in texts for a, b in _JSON_PATH.findall(sql))
        yield from (
            replace(document, path=path, type="VARCHAR")
            for path in dict.fromkeys(paths)
            if not keys.issuperset(path)
        )


def restoring(table: Table, old: Field, value: Expr) -> Rewrite:
    if old.path:
        return table.changing({old: old.typed(value)})
    typed = old.typed(value) if old.type else value
    return lambda rows: tree("SELECT *, {} FROM {} AS t", named(typed, old.column), rows)


def _has_column(table: Table, field: Field) -> Invariant:
    if field.path:
        sql = tree("SELECT count(*) AS missing FROM {} AS t HAVING count({}) = 0", table.source, field.sql)
        return rules.custom(table.node, f"{table.name(field)} exists", sql, "learned", [field.column])
    return rules.has_column(table.node, field.column, field.type)


def _gone(past: Past, old: Field, code: dict[str, Template]) -> Change:
    table = past.table
    before = table.then.fields.get(old.key) if table.then else None
    stand_in: Expr = tree("NULL")
    if before and (before.values or old.family != "time"):
        stand_in = cast(
            max(before.values, key=before.values.__getitem__) if before.values else "1", "VARCHAR"
        )
    elif old.path:
        stand_in = cast("1", "VARCHAR")
    return Change(
        table.id,
        old.column,
        "dropped",
        f"{table.name(old)} is gone"
        if before
        else f"{table.label} has no {old.label}, which the SQL below it reads",
        f"Stop reading {old.label} in the first model that reads {table.label}, or have its owner "
        "restore it.",
        History(Strength.BASELINE, "The last healthy build had it.") if before else History(Strength.NONE),
        Detail.DEFINITION,
        probe=Repair(
            f"with a placeholder for {old.label}", {table.id: restoring(table, old, stand_in)}, code
        ),
        overlap=1.0,
        invariants=[_has_column(table, old)],
        past=past,
        subject=(old,),
    )


def _retyped(scene: Scene, past: Past) -> Iterator[Change]:
    table = past.table
    errs = scene.inquiry.replayer.run(scene.subject).rows is None
    for field in past.fields:
        before = table.then.fields.get(field.key) if table.then else None
        if before and before.type != field.type and not field.parsed and field.family != "other":
            if field.plain or before.field().family != field.family:
                yield _conversion(
                    past,
                    field,
                    before.type,
                    History(Strength.BASELINE, f"The last healthy build had it as {before.type}."),
                )
        elif errs and not table.then and field.parsed and (text := table.column(field.column)):
            yield _conversion(past, text, field.type, History(Strength.NONE))


def _conversion(past: Past, field: Field, target: str, history: History) -> Change:
    table, old = (
        past.table,
        replace(field, type=target, column_type=field.column_type if field.path else target),
    )
    known = history.strength == Strength.BASELINE
    return Change(
        table.id,
        field.column,
        "retyped",
        f"{table.name(field)} is now {field.type}, not {target}"
        if known
        else f"{table.name(field)} is {field.type}, where the SQL below it needs a {old.family}",
        f"Cast {field.label} in the first model that reads {table.label}, or have its owner restore "
        "the type.",
        history,
        Detail.DEFINITION,
        probe=Repair(
            f"with {field.label} cast to {target}", {table.id: table.changing({old: old.typed(field.text)})}
        ),
        overlap=1.0 if known else 0.0,
        invariants=[_has_column(table, old)] if known and field.plain else [],
        past=past,
        subject=(field, old),
    )
