"""Runs a check over the SQL downstream of a repair. Nothing is written: relations become CTEs."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace

from sqlglot import exp

from rootcase.cases.models.finding import Check
from rootcase.proof.change import Repair
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.replay import contracts
from rootcase.proof.replay.refresh import FullRefresh
from rootcase.proof.tables.disclosure import hold_literals
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Contract, Node, TestSpec
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import (
    Expr,
    column,
    cte,
    no_rows,
    numbered,
    relation,
    stacked,
    tree,
    with_ctes,
    written,
    written_value,
)
from rootcase.warehouse.turns import for_each

MIN_TOGETHER = 5
"""Fewer tests than this get a statement each, which is easier to read in a case."""
MAX_TOGETHER = 50


@dataclass(frozen=True)
class Subject:
    """A check as something that can be run."""

    id: str
    template: Template | None
    spec: TestSpec | None
    """None for a model, which passes when its SQL runs."""
    fails_if: str = "!= 0"
    contract: Contract | None = None

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True)
class Outcome:
    passes: bool
    rows: int | None
    query: str | None = None
    error: str | None = None
    undecided: bool = False
    """The replay lacked time, budget, a grant or a translation, so it neither passed nor failed."""

    def better_than(self, other: "Outcome") -> bool:
        if self.passes or self.rows is None:
            return self.passes and not other.passes
        return other.rows is None or self.rows < other.rows


class Replayer:
    def __init__(self, session: Session, ask: Ask) -> None:
        self._session = session
        self._nodes = session.project.nodes
        self._ask = ask
        self.full_refresh = FullRefresh(session)
        self.under = Repair("")
        """What every replay is over, the control too."""
        self._templates: dict[str, Template | None] = {}
        self._outcomes: dict[tuple[Subject, tuple[Repair, ...], bool], Outcome] = {}

    def over(self, repair: Repair) -> "Replayer":
        other = copy(self)
        other.under, other._outcomes = repair, {}
        return other

    def plan(self, prefix: str, repairs: Sequence[Repair] = (), *, control: bool = False) -> "Plan":
        """For a statement that holds several replays, each with a prefix of its own."""
        return Plan(self, self._nodes, repairs, control, prefix)

    def template(self, asset: str) -> Template | None:
        """The SQL that builds a model or runs a test from nothing. None if a replay cannot pass through."""
        if asset not in self._templates:
            node = self._nodes[asset]
            if node.sql:
                hold_literals(self._session, node.sql, node)
            self._templates[asset] = self.full_refresh.of(node) if node.kind in ("model", "test") else None
        return self._templates[asset]

    def subject(self, check: Check) -> Subject:
        if check.invariant:
            return self.rule(check.id, check.invariant.sql, check.invariant.tolerated)
        return self.node_subject(check.id) if check.id in self._nodes else Subject(check.id, None, None)

    def rule(self, name: str, sql: str, tolerated: int = 0) -> Subject:
        hold_literals(self._session, sql)
        return Subject(name, Template.of(sql, None, self._session.project), TestSpec(), f"> {tolerated}")

    def node_subject(self, node_id: str) -> Subject:
        spec = self._nodes[node_id].test
        if spec is None:
            return Subject(node_id, self.template(node_id), None, contract=self._nodes[node_id].contract)
        fails_if = spec.warn_if if spec.severity == "warn" else spec.error_if
        return Subject(node_id, self.template(node_id), spec, fails_if)

    def failing_rows(
        self, subject: Subject, repairs: Sequence[Repair] = (), *, control: bool = False
    ) -> Expr:
        """The SELECT of the check's failing rows. The control recomputes the same models, unrepaired."""
        plan = Plan(self, self._nodes, repairs, control)
        return plan.around(plan.body(subject))

    def is_missing(self, node: Node) -> bool:
        return node.relation is not None and self._session.warehouse.columns(node.relation) is None

    def verdict(self, subject: Subject, repairs: Sequence[Repair] = (), *, control: bool = False) -> Expr:
        """The SELECT of how many rows fail the check, and whether that fails it."""
        plan = Plan(self, self._nodes, repairs, control)
        return plan.around(plan.verdict(subject))

    def run(self, subject: Subject, repairs: Sequence[Repair] = (), *, control: bool = False) -> Outcome:
        if subject.template is None and (control or not any(subject.id in each.code for each in repairs)):
            return Outcome(False, None, error="There is no compiled SQL to run.")
        key = (subject, tuple(repairs), control)
        if key not in self._outcomes:
            try:
                query = self.verdict(subject, repairs, control=control)
                found = self._ask(query, f"{subject.id}, {_how(repairs, control)}")
                self._outcomes[key] = Outcome(not found.one[1], found.one[0], found.id)
                if subject.contract and (
                    breach := contracts.breach(
                        self._ask,
                        subject.contract,
                        self.failing_rows(subject, repairs, control=control),
                        self._session.project.dialect,
                    )
                ):
                    self._outcomes[key] = Outcome(False, None, found.id, breach)
            except QueryError as error:
                self._outcomes[key] = Outcome(False, None, error.query_id, error.message, error.undecided)
        return self._outcomes[key]

    def run_ahead(self, subjects: Sequence[Subject], repairs: Sequence[Repair]) -> None:
        """Replays many tests over one computation of the repaired models, and then of the control.

        Only the outcomes are kept, for `run` to find. A test whose statement failed is left to `run`.
        """
        tests = [subject for subject in subjects if subject.template and subject.spec]
        if len(tests) >= MIN_TOGETHER:
            for control in (False, True):
                waiting = [test for test in tests if (test, tuple(repairs), control) not in self._outcomes]
                for start in range(0, len(waiting), MAX_TOGETHER):
                    with suppress(QueryError):
                        self._run_together(waiting[start : start + MAX_TOGETHER], repairs, control)

    def _run_together(self, tests: list[Subject], repairs: Sequence[Repair], control: bool) -> None:
        plan = Plan(self, self._nodes, repairs, control)
        select = "SELECT {} AS test, failing, fails FROM {} AS verdict"
        verdicts = stacked([tree(select, number, plan.verdict(test)) for number, test in enumerate(tests, 1)])
        names = ", ".join(f"({number}) {test.id}" for number, test in enumerate(tests, 1))
        found = self._ask(plan.around(verdicts), f"{len(tests)} tests, {_how(repairs, control)}: {names}")
        # A test's own `fail_calc` can make its verdict several rows, or none.
        if sorted(row[0] for row in found.rows) == list(range(1, len(tests) + 1)):
            for number, rows, fails in found.rows:
                self._outcomes[tests[number - 1], tuple(repairs), control] = Outcome(
                    not fails, rows, found.id
                )

    def shape(self, rows: Expr, name: str, like: Expr | None = None) -> tuple[Expr, list[str]]:
        """The rows as `t` with the columns c0, c1 and so on, whatever their names were, and their types."""
        found = self._ask(no_rows(like or rows), f"the columns of {name}")
        plain = {each.lower() for each in found.columns if re.fullmatch(r"(?!_col\d|f\d+_$)\w+", each)}
        if len(plain) == len(found.columns):  # Not every warehouse can rename columns by their places.
            return tree("SELECT {} FROM {} AS t", numbered(map(column, found.columns)), rows), found.types
        select = tree("SELECT * FROM {} AS t", rows)
        names = [exp.to_identifier(f"c{index}") for index in range(len(found.types))]
        select.args["from_"].this.args["alias"].set("columns", names)
        return select, found.types

    def _differing(self, subject: Subject, repairs: Sequence[Repair], purpose: str) -> tuple[int, int, int]:
        """Counts the control's rows, those that the repairs change or remove, and those that they add."""
        sides, name = [], subject.id
        # A test of unchanged code selects the same columns as ever, so they are asked for once.
        like = self.failing_rows(subject) if subject.spec and not any(each.code for each in repairs) else None
        both = for_each(
            lambda control: self.shape(self.failing_rows(subject, repairs, control=control), name, like),
            (True, False),
        )
        for side, (select, types) in enumerate(both):
            cells = [steady(column(f"c{index}"), kind) for index, kind in enumerate(types)]
            sides.append(tree("SELECT hash({}) AS h, {} AS side FROM {} AS t", cells, side, select))
        total, gone, new = self._ask(
            tree(
                """SELECT sum(was), sum(greatest(was - kept, 0)), sum(greatest(kept - was, 0))
                FROM (SELECT sum(1 - side) AS was, sum(side) AS kept FROM {} AS t GROUP BY h) AS t""",
                stacked(sides),
            ),
            purpose,
        ).one
        return int(total or 0), int(gone or 0), int(new or 0)

    def moved(self, subject: Subject, repairs: Sequence[Repair]) -> float:
        """The share of the failing rows that the repairs change or remove. Raises `QueryError`."""
        purpose = f"failing rows of {subject.id} that change {_how(repairs, False)}"
        total, gone, _ = self._differing(subject, repairs, purpose)
        return gone / total if total else 0.0

    def alters(self, model: str, repairs: Sequence[Repair]) -> tuple[int, int, int]:
        """A model's count of rows, of those that the repairs change or remove, and of those that they add."""
        purpose = f"rows of {model} that change {_how(repairs, False)}"
        return self._differing(self.node_subject(model), repairs, purpose)

    def broken_by(self, repairs: Sequence[Repair], failing: Iterable[str]) -> list[str]:
        """The tests that pass in the control and do not with the repairs."""
        touched = {asset for repair in repairs for asset in repair.assets}
        below = self._session.project.downstream(*touched) - set(failing)
        tests = [self.node_subject(test) for test in sorted(below) if self._nodes[test].test]
        tests = [test for test in tests if test.template and test.spec and test.spec.severity == "error"]
        if not tests:
            return []
        plan = Plan(self, self._nodes, repairs, control=False)
        verdicts = numbered(tree("SELECT fails FROM {} AS verdict", plan.verdict(test)) for test in tests)
        try:
            fails = self._ask(
                plan.around(tree("SELECT {}", verdicts)), "every other check, with the repair"
            ).one
        except QueryError:
            fails = tuple(not self.run(test, repairs).passes for test in tests)
        return [
            test.id
            for test, failed in zip(tests, fails, strict=True)
            if failed and ((control := self.run(test, repairs, control=True)).passes or control.undecided)
        ]

    def stand_ins(self, repair: Repair) -> dict[str, Expr]:
        """For each asset that the repair touches, the SELECT that took its place."""
        found = {}
        for asset in sorted(repair.assets):
            node = self._nodes[asset]
            if asset in repair.rows and node.relation:
                found[asset] = repair.rows[asset](relation(node.relation.sql))
            elif template := repair.code.get(asset) or self.template(asset):
                plan = Plan(self, self._nodes, (), control=False)
                found[asset] = plan.around(plan.render(template))
        return found


def _how(repairs: Sequence[Repair], control: bool) -> str:
    undone = " and ".join(repair.undoes for repair in repairs if repair.undoes)
    return "as it stands" if not repairs else "replayed with no repair" if control else undone


def steady(value: Expr, kind: str) -> Expr:
    """The value as text. Sums of floats differ in their last digits from one run to the next."""
    if kind.startswith(("DOUBLE", "FLOAT", "DECIMAL")) and not kind.endswith("]"):
        return tree("printf('%.9g', round(CAST({} AS DOUBLE), 6) + 0)", value)
    return tree(
        "CAST(to_json({}) AS TEXT)" if kind in ("ARRAY", "MAP", "ROW", "JSON") else "CAST({} AS TEXT)", value
    )


def _verdict(subject: Subject, body: Expr) -> Expr:
    spec = subject.spec
    if spec is None:
        # Hashing each row makes the warehouse compute every column, as building the model does.
        return tree("SELECT 0, FALSE, max(hash(built_row)) % 2 FROM {} AS built_row", body)
    if spec.limit:
        body = tree("SELECT * FROM {} AS failing_row LIMIT {}", body, int(spec.limit))
    calculation = spec.fail_calc
    if subject.template and calculation != "count(*)":
        calculation = verbatim.value(calculation, subject.template.dialect)
    fails = written_value(f"({calculation}) {subject.fails_if}")
    return tree("SELECT count(*) AS failing, {} AS fails FROM {} AS failing_row", fails, body)


class Plan:
    """The CTEs of one replay: each repaired asset, and each model between it and the check."""

    def __init__(
        self,
        replayer: Replayer,
        nodes: dict[str, Node],
        repairs: Sequence[Repair],
        control: bool,
        prefix: str = "replay",
    ) -> None:
        self._prefix = prefix
        self._replayer = replayer
        self._nodes = nodes
        self._repairs = (replayer.under, *(() if control else repairs))
        repairs = (replayer.under, *repairs)
        self._code = {asset: sql for repair in self._repairs for asset, sql in repair.code.items()}
        self._touched = {asset for repair in repairs for asset in repair.assets}
        self._rebuilt = {asset for repair in repairs for asset in repair.code}
        self._rebuilt |= {asset for repair in self._repairs for asset in repair.refresh}
        self._keeps_increments = any(repair.keeps_increments for repair in repairs)
        self.ctes: list[tuple[str, Expr]] = []
        self._names: dict[str, str | None] = {}
        self._changed: set[str] = set()
        self._read: set[str] = set()
        """What the checks themselves read, which must be there."""

    def verdict(self, subject: Subject) -> Expr:
        for repair in self._repairs:
            if (spec := repair.specs.get(subject.id)) and subject.spec:
                # A test that only warned then did not fail.
                warned = "< 0" if subject.spec.severity == "error" else spec.warn_if
                subject = replace(
                    subject, spec=spec, fails_if=warned if spec.severity == "warn" else spec.error_if
                )
        return _verdict(subject, self.body(subject))

    def body(self, subject: Subject) -> Expr:
        template = self._code.get(subject.id) or subject.template
        self._read |= template.assets if template else set()
        if template and subject.spec and subject.spec.fixtures:
            return self._over_fixtures(template, subject.spec.fixtures)
        return self.render(template) if template else tree("SELECT 1 WHERE FALSE")

    def _over_fixtures(self, test: Template, fixtures: dict[str, str]) -> Expr:
        (model,) = test.assets
        code = self._code.get(model) or self._replayer.template(model) or Template(("SELECT 1",))
        names = {asset: f"fixture_{index}" for index, asset in enumerate(fixtures)}
        texts = [(names[asset], sql) for asset, sql in fixtures.items()]
        texts.append(("under_test", code.render(names)))
        ctes = [(name, written(verbatim.query(sql, test.dialect))) for name, sql in texts]
        return with_ctes(written(verbatim.query(test.render({model: "under_test"}), test.dialect)), ctes)

    def render(self, template: Template) -> Expr:
        sql = template.render({a: name for a in sorted(template.assets) if (name := self._name(a))})
        return written(verbatim.query(sql, template.dialect))

    def rows(self, asset: str) -> Expr:
        """The relation that holds the asset's rows in this replay."""
        return cte(name) if (name := self._name(asset)) else source_of(self._nodes[asset])

    def around(self, select: Expr) -> Expr:
        return with_ctes(select, self.ctes)

    def _name(self, asset: str) -> str | None:
        """The CTE that stands in for the asset, or None when it is read as it is stored."""
        if asset in self._names:
            return self._names[asset]
        self._names[asset] = name = None
        node = self._nodes[asset]
        as_stored = (
            self._keeps_increments and node.materialized == "incremental" and asset not in self._rebuilt
        )
        if not as_stored and (template := self._code.get(asset) or self._replayer.template(asset)):
            for parent in sorted(template.assets):
                self._name(parent)
            if self._changed & template.assets or asset in self._rebuilt:
                self._changed.add(asset)
            # A deferred or cloned table may have no parents beside it.
            absent = asset not in self._read and self._replayer.is_missing(node)
            if asset in self._changed or node.relation is None or absent:
                name = self._define(node, self.render(template))
        for repair in self._repairs:
            rows = name or (node.relation.sql if node.relation else None)
            if asset in repair.rows and rows:
                name = self._define(node, repair.rows[asset](relation(rows)))
        if asset in self._touched:
            self._changed.add(asset)
        self._names[asset] = name
        return name

    def _define(self, node: Node, select: Expr) -> str:
        self.ctes.append(
            (re.sub("[^a-z0-9]", "_", f"{self._prefix}_{len(self.ctes)}_{node.name.lower()}"), select)
        )
        return self.ctes[-1][0]
