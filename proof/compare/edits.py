"""A model, macro, var or test that was changed. The repair reverts that one change."""

import re
from collections.abc import Iterator, Mapping

from rootcase.cases.wording import label
from rootcase.proof.code.change import Change
from rootcase.proof.code.history import find_changes, history_of, shown
from rootcase.proof.code.inputs import macros_of, var_names
from rootcase.proof.code.revert import Reverter
from rootcase.proof.code.text import changed_column, same_sql
from rootcase.proof.change import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.kinds import seed_change
from rootcase.warehouse.dbt.compile_copy import Compiled, CompileError
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.template import Template

_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")


def propose(inquiry: Inquiry) -> Iterator[Hypothesis]:
    nodes = [node for node in inquiry.path if node.kind != "source"]
    reverter = Reverter(inquiry)
    for change in find_changes(inquiry, nodes):
        what, name = change.key
        node = inquiry.project.nodes.get(name) if what == "source" else None
        if node and node.kind == "seed":
            yield from seed_change.from_change(inquiry, node, change)
            continue
        try:
            reverted = _reverted(inquiry, reverter, change)
        except CompileError as error:
            commit = f" in commit {change.commit[:8]}" if change.commit else ""
            inquiry.limit(f"The change to {_subject(change)}{commit} was not tested: {error}.")
            continue
        yield from _hypotheses(inquiry, change, reverted)


def _subject(change: Change) -> str:
    what, name = change.key
    if what == "var":
        return f"the var {name}"
    return f"the {name.partition('.')[0]} {name.rpartition('.')[2] if what == 'macro' else label(name)}"


def _users(project: Project, change: Change) -> list[Node]:
    what, name = change.key
    if what == "macro":
        return [node for node in project.nodes.values() if project.macros[name] in macros_of(project, node)]
    if what == "var":
        return [node for node in project.nodes.values() if name in var_names(project, node)]
    return [project.nodes[name]]


def _reverted(inquiry: Inquiry, reverter: Reverter, change: Change) -> dict[str, Compiled]:
    """The models and tests that the change altered, as they would be without it."""
    project, on_path = inquiry.project, {node.id for node in inquiry.path}
    users = [
        node
        for node in _users(project, change)
        if node.kind in ("model", "test") and not node.path.endswith(".py")
    ]
    if not any(node.id in on_path for node in users):
        raise CompileError("a snapshot or a Python model cannot be replayed")
    if change.variant is None:
        raise CompileError(
            "later edits changed the same lines"
            if change.shown[0]
            else "its earlier text held values of a PII column, so it was not kept"
        )
    found = {}
    for asset, earlier in reverter.revert(change, change.variant, users).items():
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


def _hypotheses(inquiry: Inquiry, change: Change, reverted: dict[str, Compiled]) -> Iterator[Hypothesis]:
    what, name = change.key
    altered = [node for node in inquiry.path if node.id in reverted]
    if not altered:
        on_path = {node.id for node in inquiry.path}
        node = next(user for user in _users(inquiry.project, change) if user.id in on_path)
        whole = "full-refresh SQL" if node.materialized == "incremental" else "SQL"
        reason = f"The {whole} is the same, but for comments and white space."
        inquiry.rule_out(node.id, None, f"an edit to {_subject(change)}", reason)
    elif what == "var":
        yield from _by_var(inquiry, change, reverted, altered)
    else:
        yield _hypothesis(inquiry, change, name, f"{_capital(_subject(change))} was changed", reverted)


def _by_var(
    inquiry: Inquiry, change: Change, reverted: dict[str, Compiled], altered: list[Node]
) -> Iterator[Hypothesis]:
    """A var is no asset, so the cause is each model or test in which its value matters."""
    name = change.key[1]
    if len(altered) > 1:
        altered = [node for node in altered if _matters(inquiry, change, node, reverted)] or altered
    for node in altered:
        own = {
            asset: sql
            for asset, sql in reverted.items()
            if asset == node.id or inquiry.project.nodes[asset] not in altered
        }
        claim = f"The var {name} was changed, which altered {node.label}"
        hypothesis = _hypothesis(inquiry, change, node.id, claim, own)
        given = inquiry.replayer.full_refresh.compiler.variables.given
        if name in given:
            hypothesis.next_step = f"Check the value of {name} that dbt is given with --vars."
            hypothesis.history = History(change.strength, f"It differs from {change.compared_with}.")
            if _DATE.search(str(given[name])):
                hypothesis.history = hypothesis.history._replace(strength=Strength.FAINT)
                hypothesis.doubt = "A date that is given with --vars is expected to change from run to run."
        yield hypothesis


def _matters(inquiry: Inquiry, change: Change, node: Node, reverted: dict[str, Compiled]) -> bool:
    repair, replayer = _repair(inquiry, change, {node.id: reverted[node.id]}), inquiry.replayer
    subjects = [replayer.subject(check) for check in inquiry.checks if node.id in inquiry.reads[check.id]]
    return any(
        replayer.run(subject, [repair]).better_than(replayer.run(subject, [repair], control=True))
        for subject in subjects
    )


def _repair(inquiry: Inquiry, change: Change, reverted: Mapping[str, Compiled]) -> Repair:
    nodes = inquiry.project.nodes
    return Repair(
        f"with the change to {_subject(change)} reverted",
        code={
            asset: Template.of(each.sql, nodes[asset], inquiry.project) for asset, each in reverted.items()
        },
        specs={asset: each.spec for asset, each in reverted.items() if each.spec},
    )


def _hypothesis(
    inquiry: Inquiry, change: Change, asset: str, claim: str, reverted: Mapping[str, Compiled]
) -> Hypothesis:
    node, repair = inquiry.project.nodes.get(asset), _repair(inquiry, change, reverted)
    is_test = node is not None and node.kind == "test"
    column = None
    if node and not is_test and (present := inquiry.replayer.template(asset)):
        column = changed_column(repair.code[asset].render({}), present.render({}))
    return Hypothesis(
        asset,
        column,
        "check_change" if is_test else "code_change",
        claim + (f" in commit {change.commit[:8]}" if change.commit else ""),
        f"Review the change to {change.path}. "
        + (
            "Revert it, or correct the data if the new rule is meant."
            if is_test
            else "Revert or correct it, and rebuild."
        ),
        history_of(change),
        repairs=[repair],
        change=shown(inquiry, change),
        weight=change.weight,
    )


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
