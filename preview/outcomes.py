"""Replays both versions in one way of running dbt, for each check's outcome and each model's rows."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from rootcase.cases.models.finding import Invariant
from rootcase.preview import drift, unit_tests
from rootcase.preview.building import Build
from rootcase.preview.edits import Version, hooks_of, predecessor
from rootcase.preview.increments import Refused
from rootcase.proof.code.inputs import jinja_of
from rootcase.proof.inquiry import BudgetSpentError
from rootcase.proof.replay.difference import Comparison, Difference, Side, key_of
from rootcase.proof.replay.questions import Question, answer
from rootcase.proof.replay.replayer import Plan, Replayer, Subject
from rootcase.proof.tables.disclosure import withheld_outputs
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.tree import column, no_rows, tree
from rootcase.warehouse.turns import for_each

_READS_COLUMNS = re.compile(r"get_columns_in_relation|get_column_schema_from_query")
_READS_ROWS = re.compile(r"\brun_query\b|\bstatement\(")
_WRITES = re.compile(r"\b(update|delete|insert|merge|alter)\b", re.IGNORECASE)


class Result(NamedTuple):
    status: Literal["pass", "warn", "fail", "unknown"]
    rows: int | None = None
    error: str | None = None


PASS = Result("pass")


@dataclass(eq=False)
class Outcomes:
    base: Version
    head: Version
    ask: Ask
    altered: Set[str]
    stale: Set[str]
    """The nodes above the edit that cannot be read as stored."""
    wanted: Set[str]
    """The working tree's nodes to report on."""
    rules: Mapping[str, Invariant]
    """The promoted assertions, by URN."""
    next_run: bool
    results: dict[str, tuple[Result | None, Result]] = field(default_factory=dict)
    """At the base, where it has the check, and with the edit."""
    differences: dict[str, Difference] = field(default_factory=dict)
    unsteady: dict[str, list[str]] = field(default_factory=dict)
    """The columns that were left out of a difference."""
    unchecked: dict[str, str] = field(default_factory=dict)
    _erred: list[str] = field(default_factory=list)
    """The models whose rows could not be read."""

    def measure(self) -> None:
        self.builds = (self._build(self.base, None), self._build(self.head, self.base))
        try:
            self._replay(every_row=False)
            tables = (each for each in self._erred if self.head.project.nodes[each].materialized != "view")
            if any(tables):  # Some model fails only on its rows, and dbt would skip those below it.
                self._replay(every_row=True)
        except BudgetSpentError as budget:
            known = {*self.results, *self.differences}
            self.unchecked |= {
                each: f"The check used its {budget}."
                for each in {*self.wanted, *self.rules} - known
                if not each.startswith("exposure.")
            }
        self._doubt()

    def _build(self, version: Version, earlier: Version | None) -> Build:
        nodes, missing = version.project.nodes, version.replayer.is_missing
        own = {each for each in self.altered if each in nodes}
        # What the edit removed, the base may still read.
        own |= nodes.keys() - self.head.project.nodes.keys()
        needed = version.project.upstream(*version.project.downstream(*own))
        own |= {each for each in needed if nodes[each].kind in ("model", "seed") and missing(nodes[each])}
        own |= self.stale
        return Build(version, self.ask, own, self.next_run, earlier)

    def _replay(self, *, every_row: bool) -> None:
        def run(build: Build) -> None:
            project = build.version.project
            wanted = (
                each for each in (*self.wanted, *map(self._earlier, self.wanted)) if each in project.nodes
            )
            below = project.downstream(*build.rebuilt).intersection(project.upstream(*wanted))
            build.run(below, every_row=every_row)

        for_each(run, self.builds)
        self.results, self.differences, self.unchecked = {}, {}, {}
        replayers = [build.replayer() for build in self.builds]
        plans = [each.plan(prefix) for each, prefix in zip(replayers, ("base", "edited"), strict=True)]
        nodes = [self.head.project.nodes[each] for each in sorted(self.wanted)]
        for node in (node for node in nodes if node.kind in ("model", "seed")):
            self._note_model(node)
        checks = [*(node.id for node in nodes if node.test), *self.rules]
        asked = for_each(partial(self._ask_about, replayers, plans), checks)
        compared = [node for node in nodes if self._is_compared(node) and self._is_steady(node)]
        comparisons = for_each(lambda each: self._comparison(plans, *each), enumerate(compared))
        questions = [each for pair in asked for each in pair if isinstance(each, Question)]
        questions += [question for each in comparisons for question in each.questions]
        shared = self.head.session.warehouse.adapter.shares_ctes
        answer(self.ask, [*plans[0].ctes, *plans[1].ctes], questions, "the edit's effects", shared=shared)
        for check, (before, after) in zip(checks, asked, strict=True):
            if after is not None:
                self.results[check] = (
                    None if before is None else self._result(0, check, before),
                    self._result(1, check, after),
                )
        self._erred = []
        for node, comparison in zip(compared, comparisons, strict=True):
            try:
                self.differences[node.id] = comparison.read()
            except QueryError as error:
                self._erred += [] if error.undecided else [node.id]
                self.unchecked[node.id] = f"Its rows could not be compared. {error.message.splitlines()[0]}"

    def _earlier(self, check: str) -> str | None:
        return predecessor(self.base.project, self.head.project, check)

    def _note_model(self, node: Node) -> None:
        before, after = (
            Result("fail", error=build.errors[node.id]) if node.id in build.errors else PASS
            for build in self.builds
        )
        if node.relation and (after != PASS or node.id in self.builds[1].columns):
            self.results[node.id] = (before if node.id in self.base.project.nodes else None, after)

    def _subject(self, side: int, replayer: Replayer, check: str) -> Subject | None:
        if rule := self.rules.get(check):
            return replayer.rule(check, rule.sql, rule.tolerated)
        own = check if side else self._earlier(check)
        return replayer.node_subject(own) if own else None

    def _ask_about(
        self, replayers: list[Replayer], plans: list[Plan], check: str
    ) -> list[Question | Result | None]:
        """For each side. One that cannot even be bound would fail the statement for all the others."""

        def about(side: int) -> Question | Result | None:
            if (subject := self._subject(side, replayers[side], check)) is None:
                return None
            if subject.spec and subject.spec.fixtures is not None:
                return self._unit_test(self.builds[side], check)
            if subject.template is None:
                return Result("unknown", error="dbt gave no SQL for it.")
            try:
                self.ask(no_rows(replayers[side].verdict(subject)), f"whether {check} runs")
            except QueryError as error:
                return _failed(error)
            verdict = plans[side].verdict(subject)
            warn_if = subject.spec.warn_if if subject.spec and check not in self.rules else subject.fails_if
            warns = column("fails")
            if warn_if != subject.fails_if:
                both = "SELECT t.*, w.fails AS warns FROM {} AS t CROSS JOIN {} AS w"
                warning = plans[side].verdict(replace(subject, fails_if=warn_if))
                verdict, warns = tree(both, verdict, warning), column("warns")
            flags = (tree("CASE WHEN {} THEN 1 ELSE 0 END", each) for each in (column("fails"), warns))
            return Question([column("failing"), *flags], verdict)

        before, after = for_each(about, (0, 1))
        if check.startswith("unit_test.") and isinstance(before, Result) and before.error:
            if not self._touches_unit_test(check):
                return [None, None]
            if isinstance(after, Result) and after.error:  # The replay's fixtures may be what is wrong.
                return [None, after._replace(status="unknown")]
        return [before, after]

    def _touches_unit_test(self, check: str) -> bool:
        """Its inputs' rows do not bear on it, but their columns do."""
        nodes = self.head.project.nodes
        model = nodes[nodes[check].parents[0]]
        return not self.altered.isdisjoint((check, model.id)) or any(map(self._is_reshaped, model.parents))

    def _is_reshaped(self, asset: str) -> bool:
        before, after = (build.columns.get(asset, {}) for build in self.builds)
        return list(before) != list(after) and asset not in self.builds[1].left

    def _unit_test(self, build: Build, check: str) -> Result:
        project = build.version.project
        try:
            ready = unit_tests.prepared(
                build.version.replayer, project, project.nodes[check], build.columns_of
            )
        except Refused as reason:
            return Result("fail", error=str(reason))
        if ready is None:
            return Result("unknown", error="A replay cannot apply its overrides, or make its fixtures.")
        replayer, subject = build.unit_tests[check] = ready
        outcome = replayer.run(subject)
        return (
            PASS
            if outcome.passes
            else Result("unknown" if outcome.undecided else "fail", None, outcome.error)
        )

    def _result(self, side: int, check: str, found: Question | Result) -> Result:
        if isinstance(found, Result):
            return found
        if isinstance(found.answer, QueryError):
            return _failed(found.answer)
        fails, warns = (any(row[index] == "1" for row in found.answer) for index in (1, 2))
        if not (fails or warns):
            return PASS
        node = self.builds[side].version.project.nodes.get((check if side else self._earlier(check)) or "")
        only_warns = not fails or (node and node.test and node.test.severity == "warn")
        lenient = only_warns and not self.head.session.settings.include_warnings
        return Result("warn" if lenient else "fail", int(found.answer[0][0] or 0))

    def _is_compared(self, node: Node) -> bool:
        """A view in the middle shows in those below it."""
        project, built = self.head.project, self.builds[1].columns
        below = [project.nodes[each] for each in project.children[node.id] if not project.nodes[each].test]
        passes_on = below and all(each.id in built and not self._introspects(each) for each in below)
        is_mart = node.materialized not in ("view", "ephemeral") or not passes_on
        return node.id in built and (node.id in self.altered or is_mart)

    def _introspects(self, node: Node) -> bool:
        return any(each.search(jinja_of(self.head.project, node)) for each in (_READS_COLUMNS, _READS_ROWS))

    def _is_steady(self, node: Node) -> bool:
        """So that what `random()` does is not laid to the edit."""
        before = drift.unsteady(self.builds[0], node.id)
        if both := before and before & drift.unsteady(self.builds[1], node.id):
            columns = self.builds[1].columns[node.id]
            self.unsteady[node.id] = [name for name in columns if name in both]
            if both >= columns.keys():
                self.unchecked[node.id] = "Its rows differ on every run, so they could not be compared."
                return False
        return True

    def _comparison(self, plans: list[Plan], number: int, node: Node) -> Comparison:
        left_out = self.unsteady.get(node.id, ())
        columns = [
            {name: kind for name, kind in build.columns.get(node.id, {}).items() if name not in left_out}
            for build in self.builds
        ]
        after = Side(plans[1].rows(node.id), columns[1])
        none = Side(tree("SELECT * FROM {} AS t WHERE FALSE", after.rows), after.types)
        before = Side(plans[0].rows(node.id), columns[0]) if columns[0] else none
        shown = [_harmless(build, node.id) for build in self.builds if node.id in build.columns]
        return Comparison(
            f"compared_{number}", before, after, key_of(self.head.project, node), set.intersection(*shown)
        )

    def _doubt(self) -> None:
        """Takes back what lies below a node whose new rows are not known."""
        project, build = self.head.project, self.builds[1]
        known_hooks = {hooks_of(self.base.project, node) for node in self.base.project.nodes.values()}
        for node in (project.nodes[each] for each in project.upstream(*sorted(self.wanted))):
            if node.id not in self.wanted:
                if self._blocks(node):
                    self._take_back(node, f"{node.label} would not be built", failures=False)
                elif node.id in build.opaque and self.head.replayer.is_missing(node):
                    self._take_back(node, f"{build.opaque[node.id]}, and has no table yet", failures=True)
                continue
            moved = [each for each in node.parents if each in self.wanted and not self.is_same(each)]
            reshaped = any(map(self._is_reshaped, moved))
            hooks = hooks_of(project, node), hooks_of(self.base.project, self.base.project.nodes.get(node.id))
            text = jinja_of(project, node)
            if node.id in build.opaque and (moved or node.id in self.altered or node.id in build.columns):
                # `dbt run` leaves a snapshot as it is, so a failure below it is real.
                self._take_back(node, build.opaque[node.id], failures=node.kind != "snapshot")
            elif reshaped and _READS_COLUMNS.search(text):
                self._take_back(
                    node, f"{node.label} is compiled from its parent's columns, which change", failures=True
                )
            elif moved and _READS_ROWS.search(text):
                self._take_back(
                    node, f"{node.label} is compiled from a query, whose rows may change", failures=False
                )
            elif self._blocks(node):
                self._take_back(node, f"{node.label} would not be built", failures=False)
            elif (moved or node.id in self.altered) and any(map(_WRITES.search, hooks)):
                self._take_back(node, f"{node.label} has a hook that writes", failures=True)
            elif hooks[0] and hooks[0] not in known_hooks:
                self.unchecked.setdefault(node.id, "Its hook was edited, and a replay does not run hooks.")
        for check, (before, after) in list(self.results.items()):
            unknown = next((each for each in (after, before) if each and each.status == "unknown"), None)
            if unknown and after.status != "pass":
                self.unchecked.setdefault(check, unknown.error or "")
                del self.results[check]

    def _blocks(self, node: Node) -> bool:
        """One that fails already is of note only if it keeps an edited node from being tried."""
        before, after = (node.id in build.errors for build in self.builds)
        return after and not (before and self.altered.isdisjoint(self.head.project.downstream(node.id)))

    def is_same(self, asset: str) -> bool:
        if asset in self.differences:
            return self.differences[asset].is_none
        parents = self.head.project.nodes[asset].parents
        known = asset not in self.altered and asset not in self.unchecked
        return known and all(each not in self.wanted or self.is_same(each) for each in parents)

    def _take_back(self, node: Node, reason: str, *, failures: bool) -> None:
        nodes = self.head.project.nodes
        below = {e for e in self.head.project.downstream(node.id) & self.wanted if not nodes[e].is_unit_test}
        below |= {urn for urn, rule in self.rules.items() if {rule.asset, rule.other_asset} & below}
        for each in (each for each in sorted(below) if not each.startswith("exposure.")):
            if failures or each not in self.results or self.results[each][1].status != "fail":
                self.results.pop(each, None)
                self.differences.pop(each, None)
                self.unchecked.setdefault(
                    each, f"{reason[0].upper() if reason.startswith('the ') else reason[0]}{reason[1:]}."
                )


def _failed(error: QueryError) -> Result:
    return Result("unknown" if error.undecided else "fail", error=error.message)


def _harmless(build: Build, asset: str) -> set[str]:
    session, columns = build.version.session, build.columns[asset]
    above = [session.project.nodes[each] for each in session.project.upstream(asset) if each in build.rebuilt]
    # Such a node is judged by its stored rows, which say nothing of its new ones.
    if not session.pii.known or any(
        node.kind == "model" and session.lineage.of(node.id).problem for node in above
    ):
        return set()
    withheld = withheld_outputs(session, session.lineage.of(asset), list(columns), list(columns.values()))
    return {
        name.lower()
        for name, hidden in zip(columns, withheld, strict=True)
        if not (hidden or session.pii.covers(asset, name))
    }
