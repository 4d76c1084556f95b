"""Runs a check over the SQL downstream of a repair. Nothing is written: relations become CTEs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from rootcase.cases.finding import Check
from rootcase.proof.fields import Ask
from rootcase.proof.hypothesis import Repair
from rootcase.proof.refresh import FullRefresh
from rootcase.proof.together import OneRow
from rootcase.warehouse import verbatim
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node, TestSpec
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql import ident
from rootcase.warehouse.template import Template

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


@dataclass(frozen=True)
class Outcome:
    passes: bool
    rows: int | None
    query: str | None = None
    error: str | None = None
    undecided: bool = False
    """The replay ran out of time or could not be translated, so it neither passed nor failed."""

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
        self._templates: dict[str, Template | None] = {}
        self._outcomes: dict[str, Outcome] = {}

    def template(self, asset: str) -> Template | None:
        """The SQL that builds a model or runs a test from nothing. None if a replay cannot pass through."""
        if asset not in self._templates:
            node = self._nodes[asset]
            self._templates[asset] = self.full_refresh.of(node) if node.kind in ("model", "test") else None
        return self._templates[asset]

    def subject(self, check: Check) -> Subject:
        if check.invariant:
            return self.rule(check.id, check.invariant.sql, check.invariant.tolerated)
        return self.node_subject(check.id) if check.id in self._nodes else Subject(check.id, None, None)

    def rule(self, name: str, sql: str, tolerated: int = 0) -> Subject:
        return Subject(name, Template.of(sql, None, self._session.project), TestSpec(), f"> {tolerated}")

    def node_subject(self, node_id: str) -> Subject:
        spec = self._nodes[node_id].test
        if spec is None:
            return Subject(node_id, self.template(node_id), None)
        fails_if = spec.warn_if if spec.severity == "warn" else spec.error_if
        return Subject(node_id, self.template(node_id), spec, fails_if)

    def failing_rows(self, subject: Subject, repairs: Sequence[Repair] = (), *, control: bool = False) -> str:
        """The SELECT of the check's failing rows. The control recomputes the same models, unrepaired."""
        plan = _Plan(self, self._nodes, repairs, control)
        return plan.around(plan.body(subject))

    def verdict(self, subject: Subject) -> str:
        """The SELECT of how many rows fail the check as it stands, and whether that fails it."""
        return self._sql(subject, (), control=False)

    def run(self, subject: Subject, repairs: Sequence[Repair] = (), *, control: bool = False) -> Outcome:
        plan = _Plan(self, self._nodes, repairs, control)
        if plan.template_of(subject) is None:
            return Outcome(False, None, error="There is no compiled SQL to run.")
        sql = plan.around(plan.verdict(subject))
        if sql not in self._outcomes:
            try:
                found = self._ask(OneRow(sql), f"{subject.id}, {_how(repairs, control)}")
                self._outcomes[sql] = Outcome(not found.one[1], found.one[0], found.id)
            except QueryError as error:
                self._outcomes[sql] = Outcome(False, None, error.query_id, error.message, error.undecided)
        return self._outcomes[sql]

    def run_ahead(self, subjects: Sequence[Subject], repairs: Sequence[Repair]) -> None:
        """Replays many tests over one computation of the repaired models, and then of the control.

        Only the outcomes are kept, for `run` to find. A test whose statement failed is left to `run`.
        """
        tests = [subject for subject in subjects if subject.template and subject.spec]
        if len(tests) >= MIN_TOGETHER:
            for control in (False, True):
                alone = {self._sql(test, repairs, control): test for test in tests}
                waiting = [(sql, test) for sql, test in alone.items() if sql not in self._outcomes]
                for start in range(0, len(waiting), MAX_TOGETHER):
                    with suppress(QueryError):
                        self._run_together(waiting[start : start + MAX_TOGETHER], repairs, control)

    def _run_together(
        self, tests: list[tuple[str, Subject]], repairs: Sequence[Repair], control: bool
    ) -> None:
        plan = _Plan(self, self._nodes, repairs, control)
        verdicts = "\nUNION ALL ".join(
            f"SELECT {number} AS test, failing, fails FROM ({plan.verdict(test)}) AS verdict"
            for number, (_, test) in enumerate(tests, 1)
        )
        names = ", ".join(f"({number}) {test.id}" for number, (_, test) in enumerate(tests, 1))
        found = self._ask(plan.around(verdicts), f"{len(tests)} tests, {_how(repairs, control)}: {names}")
        # A test's own `fail_calc` can make its verdict several rows, or none.
        if sorted(row[0] for row in found.rows) == list(range(1, len(tests) + 1)):
            for number, rows, fails in found.rows:
                self._outcomes[tests[number - 1][0]] = Outcome(not fails, rows, found.id)

    def _sql(self, subject: Subject, repairs: Sequence[Repair], control: bool) -> str:
        plan = _Plan(self, self._nodes, repairs, control)
        return plan.around(plan.verdict(subject))

    def moved(self, subject: Subject, kept: Sequence[Repair], repair: Repair) -> float:
        """The share of the failing rows that the repair changes or removes, on top of those kept."""
        touched = Repair("", rows=dict.fromkeys(repair.rows, lambda rows: f"SELECT * FROM {rows}"))
        before, after = (self.failing_rows(subject, [*kept, last]) for last in (touched, repair))
        try:
            shape = self._ask(f"SELECT * FROM (\n{before}\n) LIMIT 0", f"the columns of {subject.id}")
            names = [f"c{index}" for index in range(len(shape.columns))]
            # Sums of floats differ in their last digits from one run to the next.
            cells = ", ".join(
                f"printf('%.7g', round({name}, 6))" if str(kind) in ("DOUBLE", "FLOAT") else name
                for name, kind in zip(names, shape.types, strict=True)
            )
            total, changed = self._ask(
                f"WITH before AS (SELECT {cells} FROM (\n{before}\n) AS f({', '.join(names)})), "
                f"after AS (SELECT {cells} FROM (\n{after}\n) AS f({', '.join(names)})) "
                "SELECT (SELECT count(*) FROM before), count(*) FROM (FROM before EXCEPT ALL FROM after)",
                f"failing rows of {subject.id} that change {repair.undoes}",
            ).one
        except QueryError:
            return 0.0
        return changed / total if total else 0.0

    def broken_by(self, repairs: Sequence[Repair], failing: Iterable[str]) -> list[str]:
        """The tests that pass in the control and do not with the repairs."""
        touched = {asset for repair in repairs for asset in repair.assets}
        below = self._session.project.downstream(*touched) - set(failing)
        tests = [self.node_subject(test) for test in sorted(below) if self._nodes[test].test]
        tests = [test for test in tests if test.template and test.spec and test.spec.severity == "error"]
        if not tests:
            return []
        plan = _Plan(self, self._nodes, repairs, control=False)
        verdicts = ", ".join(f"(SELECT fails FROM ({plan.verdict(test)}))" for test in tests)
        try:
            fails = self._ask(
                OneRow(plan.around(f"SELECT {verdicts}")), "every other check, with the repair"
            ).one
        except QueryError:
            fails = tuple(not self.run(test, repairs).passes for test in tests)
        return [
            test.id
            for test, failed in zip(tests, fails, strict=True)
            if failed and ((control := self.run(test, repairs, control=True)).passes or control.undecided)
        ]

    def stand_ins(self, repair: Repair) -> dict[str, str]:
        """For each asset that the repair touches, the SELECT that took its place."""
        found = {}
        for asset in sorted(repair.assets):
            node = self._nodes[asset]
            if asset in repair.rows and node.relation:
                found[asset] = repair.rows[asset](node.relation.sql)
            elif template := repair.code.get(asset) or self.template(asset):
                plan = _Plan(self, self._nodes, (), control=False)
                found[asset] = plan.around(plan.render(template))
        return found


def _how(repairs: Sequence[Repair], control: bool) -> str:
    undone = " and ".join(repair.undoes for repair in repairs)
    return "as it stands" if not repairs else "replayed with no repair" if control else undone


def _verdict(subject: Subject, body: str) -> str:
    spec = subject.spec
    if spec is None:
        # Hashing each row makes the warehouse compute every column, as building the model does.
        return f"SELECT 0, FALSE, bit_xor(hash(built_row)) % 2 FROM (\n{body}\n) AS built_row"
    limited = f"(SELECT * FROM (\n{body}\n) LIMIT {int(spec.limit)})" if spec.limit else f"(\n{body}\n)"
    own = (
        subject.template
        and spec.fail_calc != "count(*)"
        and verbatim.value(spec.fail_calc, subject.template.dialect)
    )
    return f"SELECT count(*) AS failing, ({own or spec.fail_calc}) {subject.fails_if} AS fails FROM {limited}"


class _Plan:
    """The CTEs of one replay: each repaired asset, and each model between it and the check."""

    def __init__(
        self, replayer: Replayer, nodes: dict[str, Node], repairs: Sequence[Repair], control: bool
    ) -> None:
        self._replayer = replayer
        self._nodes = nodes
        self._repairs = () if control else repairs
        self._code = {asset: sql for repair in self._repairs for asset, sql in repair.code.items()}
        self._touched = {asset for repair in repairs for asset in repair.assets}
        self._rebuilt = {asset for repair in repairs for asset in repair.code}
        self._rebuilt |= {asset for repair in self._repairs for asset in repair.refresh}
        self._keeps_increments = any(repair.keeps_increments for repair in repairs)
        self._ctes: list[str] = []
        self._names: dict[str, str | None] = {}
        self._changed: set[str] = set()

    def template_of(self, subject: Subject) -> Template | None:
        return self._code.get(subject.id) or subject.template

    def verdict(self, subject: Subject) -> str:
        for repair in self._repairs:
            if (spec := repair.specs.get(subject.id)) and subject.spec:
                # A test that only warned then did not fail.
                warned = "< 0" if subject.spec.severity == "error" else spec.warn_if
                subject = replace(
                    subject, spec=spec, fails_if=warned if spec.severity == "warn" else spec.error_if
                )
        return _verdict(subject, self.body(subject))

    def body(self, subject: Subject) -> str:
        template = self.template_of(subject)
        return self.render(template) if template else "SELECT 1 WHERE FALSE"

    def render(self, template: Template) -> str:
        sql = template.render({a: name for a in sorted(template.assets) if (name := self._name(a))})
        return verbatim.query(sql, template.dialect)

    def around(self, select: str) -> str:
        return f"WITH {', '.join(self._ctes)}\nSELECT * FROM (\n{select}\n)" if self._ctes else select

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
            if asset in self._changed or node.relation is None:
                name = self._define(node, self.render(template))
        for repair in self._repairs:
            rows = name or (node.relation.sql if node.relation else None)
            if asset in repair.rows and rows:
                name = self._define(node, repair.rows[asset](rows))
        if asset in self._touched:
            self._changed.add(asset)
        self._names[asset] = name
        return name

    def _define(self, node: Node, select: str) -> str:
        name = ident(f"replay_{len(self._ctes)}_{node.name}")
        self._ctes.append(f"{name} AS (\n{select}\n)")
        return name
