"""Compiles a patch, and replays the failing checks and every other test over it."""

from dataclasses import replace
from typing import NamedTuple

from rootcase.cases.models.finding import Check, Replay
from rootcase.cases.wording import label, listed
from rootcase.proof.change import Repair
from rootcase.proof.code.commits import with_config
from rootcase.proof.code.inputs import macros_of, tidy, var_names
from rootcase.proof.code.record import subject_of
from rootcase.proof.inquiry import Inquiry
from rootcase.remedies.draft import Draft, NoPatch
from rootcase.remedies.editing import files
from rootcase.remedies.effects import effects_of
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.compile.on_a_copy import Compiled, CompileError, compile_copy
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.template import Template


class Tested(NamedTuple):
    replays: list[Replay]
    effects: list[str]
    altered: list[str]
    """The nodes that must be built again."""
    out_of_reach: list[Check]
    """The checks that read nothing that the patch alters."""


def try_patch(inquiry: Inquiry, draft: Draft, checks: list[Check]) -> Tested:
    """Raises `NoPatch` unless it clears every one of the checks that it can reach, and breaks no test."""
    replayer, repair = inquiry.replayer, _repair(inquiry, draft)
    below = inquiry.project.downstream(*repair.assets)
    subjects = {check.id: replayer.subject(check) for check in checks}
    reached = [s for s in subjects.values() if s.id in below or (s.template and s.template.assets & below)]
    if not reached:
        raise NoPatch("the failing check reads the faulty table itself, so no edit to a model can clear it")
    replayer.run_ahead(reached, [repair])
    if any(replayer.run(subject, [repair], control=True).passes for subject in reached):
        repair = replace(repair, keeps_increments=True)
    unpatched = _as_on_disk(inquiry, draft)
    replays = []
    for subject in reached:
        before, after = replayer.run(subject, [repair], control=True), replayer.run(subject, [repair])
        if before.passes or (unpatched and replayer.run(subject, [unpatched]).passes):
            raise NoPatch(f"{label(subject.id)} passes without it now, so run dbt again")
        if not after.passes:
            raise NoPatch(f"{label(subject.id)} still fails in a replay of it")
        replays.append(Replay(check=subject.id, before=before.rows, after=after.rows, passes=True))
    failing = [check.id for check in inquiry.checks]
    if broken := replayer.broken_by([repair], failing) or _unbuildable(inquiry, repair, failing):
        raise NoPatch(f"it clears the check, but breaks {listed([label(each) for each in broken])}")
    left = [check for check in checks if subjects[check.id] not in reached]
    return Tested(replays, effects_of(inquiry, repair), sorted(repair.assets), left)


def _unbuildable(inquiry: Inquiry, repair: Repair, failing: list[str]) -> list[str]:
    """The edited models whose SQL no longer runs. One with no test would not show otherwise."""
    replayer = inquiry.replayer
    models = [replayer.node_subject(each) for each in repair.code if each not in failing]
    return [
        model.id
        for model in models
        if model.spec is None and not replayer.run(model, [repair]).passes and replayer.run(model).passes
    ]


def _as_on_disk(inquiry: Inquiry, draft: Draft) -> Repair | None:
    """The files that the patch edits, where they have changed since dbt compiled them."""
    nodes = [inquiry.project.nodes[asset] for asset in draft.variant.sources]
    texts = {node.id: files.read(inquiry.project.root, node.path) for node in nodes}
    newer = [node for node in nodes if tidy(texts[node.id]) != tidy(node.source_code)]
    if not newer:
        return None
    variant = Variant(sources={node.id: texts[node.id] for node in newer})
    return _repair(inquiry, replace(draft, files={n.path: texts[n.id] for n in newer}, variant=variant))


def _repair(inquiry: Inquiry, draft: Draft) -> Repair:
    project, variant = inquiry.project, draft.variant
    users = [
        node
        for node in project.nodes.values()
        if node.id in variant.sources
        or node.id in variant.specs
        or (variant.macros and any(macro.id in variant.macros for macro in macros_of(project, node)))
        or (variant.variables and not variant.variables.keys().isdisjoint(var_names(project, node)))
    ]
    users = [node for node in users if node.kind in ("model", "test") and not node.path.endswith(".py")]
    compiled = {node.id: found for node in users if (found := _rendered(inquiry, node, variant))}
    if left := [node for node in users if node.id not in compiled]:
        compiled |= _from_dbt(inquiry, draft, left)
    for each in compiled.values():
        inquiry.session.pii.hold_literals(each.sql)
    return Repair(
        "with the patch",
        rows=draft.rows,
        code={
            asset: Template.of(each.sql, project.nodes[asset], project) for asset, each in compiled.items()
        },
        specs={asset: each.spec for asset, each in compiled.items() if each.spec},
    )


def _rendered(inquiry: Inquiry, node: Node, variant: Variant) -> Compiled | None:
    compiler = inquiry.replayer.full_refresh.compiler
    patched, present = compiler.render(node, variant), compiler.render(node, Variant())
    if patched is None or present is None:
        return None
    spec = variant.specs.get(node.id) or node.test
    if spec and node.id in variant.sources:
        spec = with_config(spec, present.config, patched.config)
    return Compiled(patched.sql, spec)


def _from_dbt(inquiry: Inquiry, draft: Draft, nodes: list[Node]) -> dict[str, Compiled]:
    refresh = inquiry.replayer.full_refresh
    try:
        compiled = compile_copy(
            inquiry.session, nodes, draft.files, refresh.compiler.variables.given, start=refresh.starts_dbt
        )
    except CompileError as error:
        raise NoPatch(f"it has not been tested, since {error}") from None
    found = {}
    for node in nodes:
        subject = subject_of(node.test)
        renamed = [each for each in compiled.values() if subject and subject_of(each.spec) == subject]
        if node.id not in compiled and len(renamed) != 1:
            raise NoPatch(f"`dbt compile` gave no SQL for {node.label}")
        found[node.id] = compiled.get(node.id) or renamed[0]
    return found
