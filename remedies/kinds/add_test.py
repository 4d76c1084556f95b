"""Writes the invariants that the cause broke as dbt tests, so that the next fault shows at its origin."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from rootcase.cases.models.finding import Cause, Invariant
from rootcase.cases.wording import label, listed
from rootcase.proof.inquiry import Inquiry
from rootcase.remedies.draft import Draft, NoPatch
from rootcase.remedies.editing.jinja import for_project, with_calls
from rootcase.warehouse.dbt.config import read_project_file
from rootcase.warehouse.sql import verbatim


def propose(inquiry: Inquiry, cause: Cause) -> Iterator[Draft]:
    project = inquiry.project
    folders = read_project_file(project.root).get("test-paths")
    folder = PurePosixPath(str(folders[0]) if isinstance(folders, list) and folders else "tests")
    if folder.is_absolute() or ".." in folder.parts or "{" in str(folder):
        return
    tests, statements = {}, []
    for rule in cause.invariants:
        name = re.sub(r"[^a-z0-9]+", "_", f"{label(rule.asset)[:60]}_{rule.rule}_{rule.id[:6]}".lower())
        path = f"{folder}/{name}.sql"
        if rule.asset in project.nodes and not (project.root / path).exists() and not _tested(inquiry, rule):
            with suppress(NoPatch):
                tests[path] = _source(inquiry, rule)
                statements.append(rule.statement.rstrip("."))
    if tests:
        detail = (
            f"It checks that {listed(statements)}. It fixes nothing, and only warns, since an error "
            "would make `dbt build` skip the models below until the fault is corrected."
        )
        yield Draft("add_test", f"Add a dbt test on {label(cause.asset)}", detail, [cause.asset], tests)


def _tested(inquiry: Inquiry, rule: Invariant) -> bool:
    nodes = inquiry.project.nodes
    if any(rule.statement == f"the test {check.name} finds no rows" for check in inquiry.checks):
        return True
    specs = (nodes[child].test for child in inquiry.project.children[rule.asset])
    return any(spec and spec.generic == rule.rule and [spec.column] == rule.columns for spec in specs)


def _source(inquiry: Inquiry, rule: Invariant) -> str:
    sql = for_project(rule.sql, inquiry.session)
    as_written = verbatim.query(sql, inquiry.project.dialect)
    if not inquiry.replayer.run(inquiry.replayer.rule(rule.statement, as_written)).rows:
        raise NoPatch("it does not find the fault")
    threshold = f", warn_if='> {rule.tolerated}'" if rule.tolerated else ""
    comment = " ".join(rule.statement.split()).replace("{", "(")
    return (
        f"-- {comment}\n{{{{ config(severity='warn'{threshold}) }}}}\n\n{with_calls(sql, inquiry.project)}\n"
    )
