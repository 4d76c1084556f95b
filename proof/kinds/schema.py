"""A column or JSON key that was renamed, dropped or given another type."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from rootcase.cases.finding import Invariant
from rootcase.proof import rules
from rootcase.proof.code.earlier import code_is_known
from rootcase.proof.code.inputs import digest
from rootcase.proof.conversions import conversions
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Rewrite, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.kinds.category import likeness
from rootcase.proof.kinds.nulls import null_suspects
from rootcase.proof.localise import extent
from rootcase.proof.table import Table
from rootcase.warehouse.sql import ident, literal
from rootcase.warehouse.template import Template

_JSON_PATH = re.compile(r"'\$\.([\w.]+)'|->>?\s*'(\w+)'")


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    code = _recompiled(inquiry, table)
    found = [
        *(_gone(table, code, *gone) for gone in _missing(inquiry, table, bool(code))),
        *_handed_over(table),
        *_retyped(inquiry, table),
    ]
    if table.on_path and not found:
        inquiry.found_no(table, "a changed column")
    yield from found


def _recompiled(inquiry: Inquiry, table: Table) -> dict[str, Template]:
    """The healthy SQL of models whose macros look at the table's columns, and so hide one that is gone."""
    if not table.then or all(table.column(stats.column) for stats in table.then.fields.values()):
        return {}
    below, found = inquiry.project.downstream(table.id), {}
    for node in (node for node in inquiry.path if node.id in below and node.kind == "model"):
        healthy = inquiry.baseline.get(node.id)
        code = healthy.code if healthy else None
        if code and code.sql and code.sql != node.sql and code.source.digest == digest(node.source_code):
            found[node.id] = Template.of(code.sql, node, inquiry.project)
    return found


def _without_baseline(inquiry: Inquiry, table: Table, column: str) -> tuple[History, str]:
    """SQL that does not fit a table could as well be the side that changed."""
    if column.lower() in table.node.columns or code_is_known(inquiry):
        return History(Strength.NONE), ""
    return History(Strength.NONE), "With no baseline and no git history, the SQL may be what changed."


def _missing(inquiry: Inquiry, table: Table, recompiled: bool) -> Iterator[tuple[Field, History, str]]:
    present = {field.label.lower() for field in table.fields}
    if table.then:
        for field in (stats.field() for stats in table.then.fields.values()):
            holder = table.column(field.column)
            read = (field.column.lower() in table.read or (field.plain and recompiled)) and not field.parsed
            if read and field.label.lower() not in present and (field.plain or holder):
                field = replace(field, column_type=holder.type) if holder else field
                yield field, History(Strength.BASELINE, "The last healthy build had it."), ""
        return
    for name in sorted(table.read - present):
        declared = table.node.columns.get(name)
        yield Field(declared.name if declared else name, "", ""), *_without_baseline(inquiry, table, name)
    documents = {field.column: field for field in table.on_path if field.path}
    keys = {key for field in table.fields for key in field.path}
    for document in documents.values():
        for sql in (node.sql for node in inquiry.path if node.sql and document.column in node.sql):
            for path in dict.fromkeys(tuple((a or b).split(".")) for a, b in _JSON_PATH.findall(sql)):
                if not keys.issuperset(path) and len(documents) == 1:
                    field = replace(document, path=path, type="VARCHAR")
                    yield field, *_without_baseline(inquiry, table, document.column)


def _successors(table: Table, old: Field) -> list[Field]:
    """The fields that may be the old one under a new name, the likeliest first."""
    before = table.before(old)

    def alike(field: Field) -> float:
        now, name = table.stats(field), likeness(field.label.rpartition(".")[2], old.label.rpartition(".")[2])
        return name + (before is not None and (now.type == before.type) + (now.low == before.low))

    fields = [f for f in table.fields if not f.parsed and (f.column == old.column) == bool(old.path)]
    fields = [field for field in fields if bool(field.path) == bool(old.path)]
    if table.then:
        fields = [field for field in fields if not table.before(field)]
    else:
        fields = [f for f in fields if (f.path or f.column.lower() not in table.read) and alike(f) >= 0.5]
    return sorted(fields, key=alike, reverse=True)[:2]


def _restoring(table: Table, old: Field, value: str) -> Rewrite:
    if old.path:
        return table.changing({old: value})
    typed = f"TRY_CAST({value} AS {old.type})" if old.type else value
    return lambda rows: f"SELECT *, {typed} AS {ident(old.column)} FROM {rows} AS t"


def _has_column(table: Table, field: Field) -> Invariant:
    if field.path:
        sql = f"SELECT 1 AS missing FROM {table.source} AS t HAVING count({field.sql}) = 0"
        return rules.custom(table.node, f"{table.name(field)} exists", sql, "learned", [field.column])
    typed = f" AND column_type = {literal(field.type)}" if field.type else ""
    sql = (
        f"SELECT 1 AS missing WHERE NOT EXISTS (SELECT 1 FROM (DESCRIBE SELECT * FROM {table.source}) "
        f"WHERE lower(column_name) = {literal(field.column.lower())}{typed})"
    )
    statement = f"{table.label} has the column {field.column}{f' as {field.type}' if field.type else ''}"
    return rules.custom(table.node, statement, sql, "learned", [field.column])


def _gone(table: Table, code: dict[str, Template], old: Field, history: History, doubt: str) -> Hypothesis:
    successors = _successors(table, old)
    everywhere = partial(Repair, code=code)
    repairs = [
        everywhere(
            f"with {new.label} read as {old.label}",
            {table.id: _restoring(table, old, new.sql)},
            facts=old.set_to(new.sql) if old.path else {"column": old.column, "added": new.sql},
        )
        for new in successors
    ]
    # With its values gone, an empty column can mend an error but nothing more.
    before = table.before(old)
    stand_in = (
        literal(max(before.values, key=before.values.__getitem__)) if before and before.values else "'1'"
    )
    if not old.path:
        empties = ["NULL"] if old.type else ["NULL", *(f"NULL::{kind}" for kind in ("VARCHAR", "TIMESTAMP"))]
        repairs += [
            everywhere(f"with an empty {old.label} put back", {table.id: _restoring(table, old, empty)})
            for empty in empties
        ]
    filled = everywhere(
        f"with a stand-in for {old.label} put back", {table.id: _restoring(table, old, stand_in)}
    )
    what = f"was renamed to {successors[0].label}" if successors else "is gone"
    step = f"Read {successors[0].label} in its place" if successors else f"Stop reading {old.label}"
    return Hypothesis(
        table.id,
        old.column,
        "renamed" if successors else "dropped",
        f"{table.name(old)} {what}",
        f"{step} in the first model that reads {table.label}, or have its owner restore it.",
        history,
        [*repairs, filled],
        invariants=[_has_column(table, old)],
        doubt=doubt,
        weight=3,
    )


def _handed_over(table: Table) -> Iterator[Hypothesis]:
    """A rename that took effect part-way: the new field is filled exactly where the old one stopped."""
    for old, nulls in null_suspects(table).items():
        heirs = [
            field
            for field in table.fields
            if field != old
            and not field.parsed
            and field.family != "other"
            and not table.before(field)
            and 0 < table.now.rows - table.stats(field).nulls <= table.stats(old).nulls
        ]
        if not heirs or nulls.history.strength == Strength.CHRONIC:
            continue
        cells = ", ".join(f"count({new.sql}) FILTER ({old.sql} IS NOT NULL)" for new in heirs)
        both = table.ask(
            f"SELECT {cells} FROM {table.source} AS t", f"what stands in for {table.name(old)}"
        ).one
        heirs = [new for new, overlap in zip(heirs, both, strict=True) if not overlap]
        for new in sorted(heirs, key=lambda new: -likeness(new.label, old.label))[:2]:
            flag = f"{old.sql} IS NULL AND {new.sql} IS NOT NULL"
            sql = f"SELECT * FROM {table.source} AS t WHERE {old.sql} IS NULL"
            yield Hypothesis(
                table.id,
                old.column,
                "renamed",
                f"{table.name(old)} now arrives as {new.label}",
                f"Read whichever of {old.label} and {new.label} is filled, in the first "
                f"model that reads {table.label}.",
                nulls.history,
                [
                    Repair(
                        f"with {new.label} read as {old.label}",
                        {table.id: table.changing({old: new.sql}, flag)},
                        extent=partial(extent, table, flag),
                        facts=old.set_to(new.sql, flag),
                    )
                ],
                invariants=[
                    rules.custom(table.node, f"{table.name(old)} is filled", sql, "learned", [old.column])
                ],
                weight=3,
            )


def _retyped(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    for field in table.on_path:
        before = table.before(field)
        if field.plain and before and before.type != field.type and not field.type.startswith("STRUCT"):
            history = History(Strength.BASELINE, f"The last healthy build had it as {before.type}.")
            yield _conversion(table, field, before.type, history, "")
        if field.path and field.family == "text" and _was_a_number(table, field):
            known = History(Strength.BASELINE, "The last healthy build had numbers.")
            retyped = _conversion(table, field, "DOUBLE", known if before else History(Strength.NONE), "")
            yield _strays(table, field, retyped) or retyped
    errors = (inquiry.replayer.run(inquiry.replayer.subject(check)).error for check in inquiry.checks)
    if not table.then and any(errors):
        for field in table.on_path:
            text = table.column(field.column)
            if text and (
                field.parsed or (field.plain and field.family == "text" and _spells_numbers(table, field))
            ):
                target = field.type if field.parsed else "DOUBLE"
                yield _conversion(table, text, target, *_without_baseline(inquiry, table, ""))


def _strays(table: Table, key: Field, retyped: Hypothesis) -> Hypothesis | None:
    """One text among a key's numbers changes its type, but the fault is then in those rows."""
    flag = f"{key.sql} IS NOT NULL AND TRY_CAST({key.sql} AS DOUBLE) IS NULL"
    counts = f"SELECT count(*) FILTER ({flag}), count({key.sql}) FROM {table.source} AS t"
    strays, filled = table.ask(counts, f"values of {table.name(key)} that are no number").one
    if not 0 < strays < filled / 2:
        return None
    sql = f"SELECT * FROM {table.source} AS t WHERE {flag}"
    measured = partial(extent, table, flag, ignoring=key.label)
    return replace(
        retyped,
        kind="format",
        claim=f"{table.name(key)} has values that cannot be read as a number",
        next_step=f"Have the owner of {table.label} correct them, or handle them where it is first read.",
        repairs=[replace(repair, extent=measured) for repair in retyped.repairs],
        invariants=[rules.custom(table.node, f"{table.name(key)} is a number", sql, "learned", [key.column])],
    )


def _was_a_number(table: Table, key: Field) -> bool:
    before, formats = table.before(key), table.stats(key).formats or {}
    if before:
        return before.field().family == "number"
    numbers = sum(rows for name, rows in formats.items() if name.strip("-.") == "9")
    return 0.5 * sum(formats.values()) < numbers < sum(formats.values())


def _spells_numbers(table: Table, field: Field) -> bool:
    formats = table.stats(field).formats or {}
    return (
        bool(formats)
        and all("9" in name for name in formats)
        and f"{field.label}::number" not in table.now.fields
    )


def _conversion(table: Table, field: Field, target: str, history: History, doubt: str) -> Hypothesis:
    ways = conversions(field.text, target)
    counts = ", ".join(f"count({field.sql}) - count({sql})" for sql in ways.values())
    purpose = f"whether {table.name(field)} can be read as {target}"
    lost = table.ask(f"SELECT {counts} FROM {table.source} AS t", purpose).one
    name = ident(field.column)

    def cast(words: str, sql: str) -> Repair:
        if field.path:
            rewrite = table.changing({replace(field, type=target): sql}, f"{field.sql} IS NOT NULL")
            return Repair(words, {table.id: rewrite})
        return Repair(
            words,
            {table.id: lambda rows: f"SELECT * REPLACE ({sql} AS {name}) FROM {rows} AS t"},
            facts={"column": field.column, "value": sql, "where": "TRUE"},
        )

    least = [way for way, count in zip(ways.items(), lost, strict=True) if count == min(lost)]
    repairs = [cast(f"with {field.label} read as {target}{words}", sql) for words, sql in least[:2]]
    # A narrower type has lost digits, which no cast restores. A nudge shows which rows depend on them.
    nudge = {"number": "0.01", "time": "INTERVAL 12 HOUR"}.get(field.family)
    nudged = f"TRY_CAST({field.sql} + {nudge} AS {target})"
    return Hypothesis(
        table.id,
        field.column,
        "retyped",
        f"{table.name(field)} is now {field.type}, not {target}",
        f"Cast {field.label} in the first model that reads {table.label}, or "
        "have its owner restore the type.",
        history,
        repairs,
        [cast(f"with {field.label} nudged", nudged)] if nudge else [],
        invariants=[_has_column(table, replace(field, type=target, column_type=target))]
        if table.then and field.plain
        else [],
        doubt=doubt,
        weight=3,
    )
