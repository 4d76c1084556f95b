"""A node's code as the baseline keeps it. It has no comments, and no value that is withheld."""

import csv
import json
from dataclasses import asdict
from typing import Any

from rootcase.cases.scrub import scrub
from rootcase.proof.baseline.records import Code, Text
from rootcase.proof.code.inputs import Variables, digest, jinja_of, macros_of, tidy, var_names
from rootcase.proof.tables.disclosure import hold_literals, withholds
from rootcase.warehouse.dbt.nodes import Node, Project, TestSpec
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.privacy.comments import veiled, without_comments
from rootcase.warehouse.privacy.masking import MASK
from rootcase.warehouse.session import Session

ROW_MARK_LENGTH = 4
"""Enough to tell which rows of a private seed changed, and too little to confirm a guess at one."""


def record_code(session: Session, node: Node) -> Code:
    project, variables = session.project, Variables(session.project)
    code = _masked(session, node, describe(project, node, variables))
    code.tests = {
        test.id: _masked(session, test, describe(project, test, variables))
        for test in generic_tests(project, node)
    }
    return code


def describe(project: Project, node: Node, variables: Variables | None) -> Code:
    """The node's code with nothing masked, so not to be stored."""
    names = var_names(project, node)
    values = variables.of(node) if variables and names else {}
    varies = node.materialized == "incremental" and "is_incremental" in jinja_of(project, node)
    parents = (project.nodes[parent] for parent in node.parents)
    return Code(
        source=_text(node.source_code),
        sql=None if varies else node.sql,
        relations={parent.id: parent.relation.sql if parent.relation else "" for parent in parents},
        macros={macro.id: _text(macro.source_code) for macro in macros_of(project, node)},
        variables={name: _text(as_json(values[name]) if name in values else "") for name in names}
        if variables
        else None,
        spec=_text(as_json({k: v for k, v in asdict(node.test).items() if k != "fixtures"}))
        if node.test
        else None,
        subject=subject_of(node.test),
    )


def generic_tests(project: Project, node: Node) -> list[Node]:
    children = (project.nodes[child] for child in project.children[node.id])
    return [child for child in children if child.test and child.test.attached_to == node.id]


def subject_of(spec: TestSpec | None) -> str:
    return f"{spec.generic}|{spec.attached_to}|{spec.column or ''}" if spec and spec.generic else ""


def as_json(value: Any) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def is_private(session: Session, seed: Node) -> bool:
    stored = session.warehouse.columns(seed.relation) if seed.relation else None
    header = next(
        csv.reader(seed.source_code.splitlines()[:1], delimiter=str(seed.config.get("delimiter") or ",")[0]),
        [],
    )
    names = {name.strip().lower() for name in (*(stored or ()), *filter(None, header))}
    marked = any(session.pii.covers(seed.id, column) for column in seed.columns)
    withheld = any(withholds(session, ColumnRef(seed.id, name)) for name in names)
    return marked or withheld or scrub(seed.source_code) != seed.source_code


def row_marks(text: str) -> list[str]:
    return [digest(line)[:ROW_MARK_LENGTH] for line in tidy(text).split("\n")]


def _text(text: str) -> Text:
    return Text(text=tidy(text), digest=digest(text))


def _masked(session: Session, node: Node, code: Code) -> Code:
    if node.kind == "seed":
        if is_private(session, node):
            code.source.text, code.rows = "", row_marks(node.source_code)
        return code
    hold_literals(session, node.sql or "", node)
    mask, sql = session.pii.mask_sql, without_comments(node.sql or "", session.project.dialect)
    for text in (code.source, *code.macros.values()):
        bare = veiled(text.text, python=text is code.source and node.path.endswith(".py"))
        text.text, text.veiled = mask(bare), digest(bare)
    holds_pii = mask(sql) != sql
    code.sql = None if holds_pii or code.sql is None else sql
    for value in (*(code.variables or {}).values(), *([code.spec] if code.spec else ())):
        quoted = repr(json.loads(value.text or "null"))
        if value.text and (holds_pii or mask(quoted) != quoted):
            value.text = MASK
    return code
