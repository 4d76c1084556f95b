"""A node's code as the baseline keeps it. Nothing that is compared with a PII column is kept."""

import json
from dataclasses import asdict
from typing import Any

from rootcase.cases.finding import Record
from rootcase.cases.scrub import scrub
from rootcase.proof.code.inputs import Variables, digest, jinja_of, macros_of, tidy, var_names
from rootcase.warehouse.dbt.nodes import Node, Project, TestSpec
from rootcase.warehouse.masking import MASK
from rootcase.warehouse.session import Session

ROW_MARK_LENGTH = 4
"""Enough to tell which rows of a private seed changed, and too little to confirm a guess at one."""


class Text(Record):
    """Some source text. Where it was masked or withheld, it no longer matches its digest."""

    text: str = ""
    digest: str = ""

    @property
    def whole(self) -> bool:
        return digest(self.text) == self.digest


class Code(Record):
    source: Text = Text()
    sql: str | None = None
    """Compiled SQL. None where there is none, it depends on is_incremental(), or it had to be withheld."""
    relations: dict[str, str] = {}
    """Each parent's name in `sql`. It is empty for an ephemeral one."""
    macros: dict[str, Text] = {}
    variables: dict[str, Text] | None = None
    """The vars that it names, as JSON, or empty where unset. None when their values are not known."""
    spec: Text | None = None
    """A test's `TestSpec`, as JSON."""
    subject: str = ""
    """A generic test's kind, asset and column, which outlast an edit that changes its id."""
    tests: dict[str, "Code"] = {}
    """The generic tests on this asset."""
    rows: list[str] = []
    """A mark for each line of a seed whose text is withheld."""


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
        spec=_text(as_json(asdict(node.test))) if node.test else None,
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
    marked = any(session.pii.covers(seed.id, column) for column in (*(stored or ()), *seed.columns))
    return marked or scrub(seed.source_code) != seed.source_code


def row_marks(text: str) -> list[str]:
    return [digest(line)[:ROW_MARK_LENGTH] for line in tidy(text).split("\n")]


def _text(text: str) -> Text:
    return Text(text=tidy(text), digest=digest(text))


def _masked(session: Session, node: Node, code: Code) -> Code:
    if node.kind == "seed":
        if is_private(session, node):
            code.source.text, code.rows = "", row_marks(node.source_code)
        return code
    mask = session.pii.mask_sql
    for text in (code.source, *code.macros.values()):
        text.text = mask(text.text)
    holds_pii = node.sql is not None and mask(node.sql) != node.sql
    if holds_pii:
        code.sql = None
    for value in (*(code.variables or {}).values(), *([code.spec] if code.spec else ())):
        quoted = repr(json.loads(value.text or "null"))
        if value.text and (holds_pii or mask(quoted) != quoted):
            value.text = MASK
    return code
