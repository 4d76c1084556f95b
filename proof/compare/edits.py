"""A model, macro, var or test that was changed. The repair reverts that one change."""

import re
from collections.abc import Iterator, Mapping

from rootcase.cases.wording import label
from rootcase.proof.change import Change, Detail, History, Repair, Strength
from rootcase.proof.code.history import find_changes, history_of, shown
from rootcase.proof.code.inputs import macros_of, var_names
from rootcase.proof.code.revert import Reverter
from rootcase.proof.code.revision import Revision
from rootcase.proof.code.text import changed_column, same_sql, what_changed
from rootcase.proof.compare import seeds
from rootcase.proof.inquiry import Inquiry
from rootcase.warehouse.dbt.compile.on_a_copy import Compiled, CompileError
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.template import Template

_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")


def measure(inquiry: Inquiry) -> Iterator[Change]:
    nodes = [node for node in inquiry.path if node.kind != "source" and not node.is_unit_test]
    reverter = Reverter(inquiry)
    for revision in find_changes(inquiry, nodes):
        what, name = revision.key
        node = inquiry.project.nodes.get(name) if what == "source" else None
        if node and node.kind == "seed":
            yield from seeds.from_change(inquiry, node, revision)
            continue
        try:
            reverted = _reverted(inquiry, reverter, revision)
        except CompileError as error:
            yield _unreplayable(inquiry, revision, node, str(error))
            continue
        yield from _changes(inquiry, revision, reverted)


def _unreplayable(inquiry: Inquiry, revision: Revision, node: Node | None, why: str) -> Change:
    commit = f" in commit {revision.commit[:8]}" if revision.commit else ""
    opaque = node is not None and inquiry.holds_data(node)
    if not opaque:
        inquiry.limit(f"The change to {_subject(revision)}{commit} was not tested: {why}.")
    on_path = {each.id for each in inquiry.path}
    edit = shown(inquiry, revision) if opaque and revision.shown[0] else None
    return Change(
        next(user.id for user in _users(inquiry.project, revision) if user.id in on_path),
        None,
        "code_change",
        f"{_capital(_subject(revision))} was changed{commit}{what_changed(edit.diff) if edit else ''}",
        f"Review the change to {revision.path}. Revert or correct it, and rebuild.",
        history_of(revision),
        Detail.DEFINITION,
        edit=edit,
        doubt=f"It could not be tested: {why}.",
    )


def _subject(revision: Revision) -> str:
    what, name = revision.key
    if what == "var":
        return f"the var {name}"
    return f"the {name.partition('.')[0]} {name.rpartition('.')[2] if what == 'macro' else label(name)}"


def _users(project: Project, revision: Revision) -> list[Node]:
    what, name = revision.key
    if what == "macro":
        return [node for node in project.nodes.values() if project.macros[name] in macros_of(project, node)]
    if what == "var":
        return [node for node in project.nodes.values() if name in var_names(project, node)]
    return [project.nodes[name]]


def _reverted(inquiry: Inquiry, reverter: Reverter, revision: Revision) -> dict[str, Compiled]:
    """The models and tests that the change altered, as they would be without it."""
    project, on_path = inquiry.project, {node.id for node in inquiry.path}
    users = [
        node
        for node in _users(project, revision)
        if node.kind in ("model", "test") and not node.path.endswith(".py")
    ]
    if not any(node.id in on_path for node in users):
        raise CompileError("a snapshot or a Python model cannot be replayed")
    if revision.variant is None:
        raise CompileError(
            "later edits changed the same lines"
            if revision.shown[0]
            else "its earlier text held values of a PII column, so it was not kept"
        )
    found = {}
    for asset, earlier in reverter.revert(revision, revision.variant, users).items():
        node = project.nodes[asset]
        present = inquiry.replayer.template(asset)
        if present is None and node.sql and asset in on_path:
            raise CompileError(f"{node.label} cannot be replayed")
        same = present and same_sql(present, Template.of(earlier.sql, node, project))
        if not same or _verdict_differs(node, earlier):
            found[asset] = earlier
    return found


def _verdict_differs(node: Node, earlier: Compiled) -> bool:
    names = ("severity", "limit", "fail_calc", "warn_if", "error_if")
    return any(getattr(node.test, name, None) != getattr(earlier.spec, name, None) for name in names)


def _changes(inquiry: Inquiry, revision: Revision, reverted: dict[str, Compiled]) -> Iterator[Change]:
    what, name = revision.key
    altered = [node for node in inquiry.path if node.id in reverted]
    if not altered:
        on_path = {node.id for node in inquiry.path}
        node = next(user for user in _users(inquiry.project, revision) if user.id in on_path)
        whole = "full-refresh SQL" if node.materialized == "incremental" else "SQL"
        reason = f"The {whole} is the same, but for comments and white space."
        inquiry.rule_out(node.id, None, f"an edit to {_subject(revision)}", reason)
    elif what == "var":
        yield from _by_var(inquiry, revision, reverted, altered)
    else:
        yield _change(inquiry, revision, name, f"{_capital(_subject(revision))} was changed", reverted)


def _by_var(
    inquiry: Inquiry, revision: Revision, reverted: dict[str, Compiled], altered: list[Node]
) -> Iterator[Change]:
    """A var is no asset, so the cause is each model or test in which its value matters."""
    name = revision.key[1]
    if len(altered) > 1:
        altered = [node for node in altered if _matters(inquiry, revision, node, reverted)] or altered
    for node in altered:
        own = {
            asset: sql
            for asset, sql in reverted.items()
            if asset == node.id or inquiry.project.nodes[asset] not in altered
        }
        claim = f"The var {name}, which {node.label} reads, was changed"
        change = _change(inquiry, revision, node.id, claim, own)
        given = inquiry.replayer.full_refresh.compiler.variables.given
        if name in given:
            change.next_step = f"Check the value of {name} that dbt is given with --vars."
            change.history = History(revision.strength, f"It differs from {revision.compared_with}.")
            if _DATE.search(str(given[name])) and revision.variant and name in revision.variant.variables:
                change.history = change.history._replace(strength=Strength.FAINT)
                change.doubt = "A date that is given with --vars is expected to change from run to run."
        yield change


def _matters(inquiry: Inquiry, revision: Revision, node: Node, reverted: dict[str, Compiled]) -> bool:
    repair, replayer = _repair(inquiry, revision, {node.id: reverted[node.id]}), inquiry.replayer
    subjects = [replayer.subject(check) for check in inquiry.checks if node.id in inquiry.reads[check.id]]
    return any(
        replayer.run(subject, [repair]).better_than(replayer.run(subject, [repair], control=True))
        for subject in subjects
    )


def _repair(inquiry: Inquiry, revision: Revision, reverted: Mapping[str, Compiled]) -> Repair:
    nodes = inquiry.project.nodes
    return Repair(
        f"with the change to {_subject(revision)} reverted",
        code={
            asset: Template.of(each.sql, nodes[asset], inquiry.project) for asset, each in reverted.items()
        },
        specs={asset: each.spec for asset, each in reverted.items() if each.spec},
    )


def _change(
    inquiry: Inquiry, revision: Revision, asset: str, claim: str, reverted: Mapping[str, Compiled]
) -> Change:
    node, repair = inquiry.project.nodes.get(asset), _repair(inquiry, revision, reverted)
    is_test = node is not None and node.kind == "test"
    column = None
    if node and not is_test and (present := inquiry.replayer.template(asset)):
        column = changed_column(repair.code[asset].render({}), present.render({}), present.dialect)
    edit = shown(inquiry, revision)
    return Change(
        asset,
        column,
        "check_change" if is_test else "code_change",
        claim + (f" in commit {revision.commit[:8]}" if revision.commit else "") + what_changed(edit.diff),
        f"Review the change to {revision.path}. "
        + (
            "Revert it, or correct the data if the new rule is meant."
            if is_test
            else "Revert or correct it, and rebuild."
        ),
        history_of(revision),
        Detail.DEFINITION,
        probe=repair,
        repair=repair,
        witness=f"the code of {revision.compared_with}",
        edit=edit,
    )


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
