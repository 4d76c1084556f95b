"""The smallest part of an edit without which a check passes. The engine's isolate step picks it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from rootcase.cases.models.finding import Check
from rootcase.preview.building import Build
from rootcase.preview.edits import Edit, Version, predecessor
from rootcase.preview.increments import Refused
from rootcase.preview.report import Hunk
from rootcase.proof.change import Change, Detail, History, Repair, Rewrite, Strength
from rootcase.proof.code.record import is_private, row_marks
from rootcase.proof.code.seeds import withheld_diff
from rootcase.proof.code.text import carry_over, diff
from rootcase.proof.grouping import connected
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.isolate.probes import Suspect
from rootcase.proof.isolate.repairs import smallest_set
from rootcase.proof.replay.trial import Trial
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.nodes import Node, TestSpec
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import tree
from rootcase.warehouse.turns import for_each

MAX_HUNKS = 24
"""Of one file. Past this, neighbouring lines go together, and then all of them."""


@dataclass(eq=False)
class Part:
    edits: list[Edit]
    """Each from the text without this part to the working tree's."""
    undone: Repair


class Isolator:
    def __init__(self, inquiry: Inquiry, edits: list[Edit], builds: tuple[Build, Build]) -> None:
        self._inquiry, self._edits = inquiry, [edit for edit in edits if edit.users]
        self._before, self._after = builds
        self._base, self._head = (build.version for build in builds)
        self._parts: dict[Edit, list[Part] | None] = {}

    def isolate(self, check: Check) -> tuple[list[Hunk], bool]:
        """The hunks, and whether the check was shown to pass without them."""
        project = self._head.project
        above = set(project.upstream(*(each for each in (check.id, *check.assets) if each in project.nodes)))
        edits = [edit for edit in self._edits if edit.users & above]
        parts = self._parts_of(edits)
        is_new = check.id in project.nodes and predecessor(self._base.project, project, check.id) is None
        chosen = parts if len(parts) == 1 else self._smallest(check, parts, above)
        if not chosen and is_new:
            chosen = [Part([edit for edit in edits if edit.asset == check.id], Repair(""))]
        shown = [edit for part in chosen for edit in part.edits] or edits
        # A `config()` call that was edited shows in the file's own hunk.
        in_file = {
            e.asset for e in shown if e.kind == "source" and "config(" in diff(e.path, e.before, e.after)
        }
        return [self._shown(e) for e in shown if e.kind != "config" or e.asset not in in_file], bool(chosen)

    def _smallest(self, check: Check, parts: list[Part], above: set[str]) -> list[Part]:
        trial = Trial(self._inquiry, check, self._after.replayer(trying=above))
        if trial.subject.spec and trial.subject.spec.fixtures is not None:
            if check.id not in self._after.unit_tests:
                return []
            trial.replayer, trial.subject = self._after.unit_tests[check.id]
        history = History(Strength.BASELINE)
        changes = {
            Change(
                f"part {number}", None, "code_change", "", "", history, Detail.DEFINITION, repair=part.undone
            ): part
            for number, part in enumerate(parts)
        }
        try:
            suspects = for_each(
                lambda change: Suspect(change, True, trial.run([changes[change].undone])), changes
            )
            chosen, rivals = smallest_set(trial, suspects)
        except BudgetSpentError:
            return []
        # Where either of two hunks can go, it takes both to fail the check.
        return [parts[int(change.asset.split()[1])] for change in (*chosen, *rivals)]

    def _parts_of(self, edits: list[Edit]) -> list[Part]:
        """Edits that cannot be compiled apart go together, with all the others to the same nodes."""
        found = []
        for group in connected(edits, lambda edit: edit.users):
            for edit in group:
                if edit not in self._parts:
                    self._parts[edit] = self._split(edit)
            apart = [self._parts[edit] for edit in group]
            if all(apart):
                found += [part for parts in apart for part in parts or ()]
            else:
                found.append(Part(group, self._as_at_base({user for edit in group for user in edit.users})))
        return found

    def _split(self, edit: Edit) -> list[Part] | None:
        if edit.kind == "config" or not edit.before or edit.asset.startswith("unit_test."):
            return None
        parts = []
        for text in _with_one_hunk_undone(edit.before, edit.after) if edit.kind != "var" else [edit.before]:
            if (undone := self._compiled(edit, text)) is None:
                return None
            parts.append(Part([replace(edit, before=text)], undone))
        return parts

    def _compiled(self, edit: Edit, text: str) -> Repair | None:
        nodes = [self._head.project.nodes[user] for user in sorted(edit.users)]
        if edit.kind == "source" and nodes[0].kind == "seed":
            with suppress(Refused):
                rows = self._after.seed_rows(nodes[0], text)
                return rows and Repair("without a hunk", {edit.asset: rows})
            return None
        name = edit.asset.removeprefix("var.")
        variant = {
            "source": Variant(sources={edit.asset: text}),
            "macro": Variant(macros={edit.asset: text}),
            "var": Variant(variables={name: self._base.variables.of(nodes[0]).get(name)}),
        }[edit.kind]
        code = {node.id: sql for node in nodes if (sql := self._rendered(node, variant))}
        return Repair("without a hunk", code=code) if len(code) == len(nodes) else None

    def _rendered(self, node: Node, variant: Variant) -> Template | None:
        replayer, adds = self._head.replayer, node.id in self._after.code
        found = replayer.full_refresh.compiler.render(node, variant, incremental=adds)
        sql, present = found and found.sql, self._after.code.get(node.id) or replayer.template(node.id)
        if sql is None and present and node.id in variant.sources:
            sql = carry_over(node.source_code.strip(), present.render({}), variant.sources[node.id])
        return Template.of(sql, node, self._head.project) if sql else None

    def _as_at_base(self, users: set[str]) -> Repair:
        project, code, rows = self._head.project, {}, {}
        specs: dict[str, TestSpec] = {}
        for node in (project.nodes[each] for each in sorted(users)):
            if (earlier := predecessor(self._base.project, project, node.id)) is None:
                continue
            if node.kind == "seed" and earlier in self._before.rows:
                rows[node.id] = self._before.rows[earlier]
            elif node.kind == "source" and earlier in self._base.project.nodes:
                rows[node.id] = _stored_rows(self._base.project.nodes[earlier])
            elif node.is_unit_test:
                continue
            elif sql := self._before.code.get(earlier) or self._base.replayer.template(earlier):
                code[node.id] = Template.of(sql.render({}), node, project)
                specs |= {node.id: spec} if (spec := self._base.project.nodes[earlier].test) else {}
        return Repair("without an edit", rows, code, specs)

    def _shown(self, edit: Edit) -> Hunk:
        text = diff(edit.path, edit.before, edit.after)
        for version in (self._base, self._head):
            if edit.kind == "source" and _is_private_seed(version, edit.asset):
                text = withheld_diff(edit.path, row_marks(edit.before), row_marks(edit.after))[0]
            text = version.session.pii.mask_diff(text)
        return Hunk(asset=edit.asset, path=edit.path, diff=text)


def _stored_rows(node: Node) -> Rewrite:
    return lambda _: tree("SELECT * FROM {} AS t", source_of(node))


def _is_private_seed(version: Version, asset: str) -> bool:
    node = version.project.nodes.get(asset)
    return node is not None and node.kind == "seed" and is_private(version.session, node)


def _with_one_hunk_undone(before: str, after: str) -> Iterator[str]:
    old, new = before.split("\n"), after.split("\n")
    blocks = [
        each[1:]
        for each in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if each[0] != "equal"
    ]
    lines = [
        each
        for a, b, c, d in blocks
        for each in (
            [(a + i, a + i + 1, c + i, c + i + 1) for i in range(b - a)] if b - a == d - c else [(a, b, c, d)]
        )
    ]
    hunks = next((each for each in (lines, blocks) if len(each) <= MAX_HUNKS), [(0, len(old), 0, len(new))])
    for start, end, first, last in hunks:
        yield "\n".join([*new[:first], *old[start:end], *new[last:]])
