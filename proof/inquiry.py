"""What every kind of fault works from: the tables upstream of some checks, measured once."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from rootcase.cases.finding import Cause, Check, Invariant, RuledOut
from rootcase.proof.baseline import Baseline
from rootcase.proof.edges import Edge, Side, find_edges, relate, sides
from rootcase.proof.fields import Field, discover
from rootcase.proof.hypothesis import Hypothesis
from rootcase.proof.profile import measure
from rootcase.proof.replay import Replayer
from rootcase.proof.table import Table
from rootcase.proof.together import OneRow, Postponed, ask_together
from rootcase.warehouse.connection import QueryError, Rows
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.lineage.graph import ColumnRef, Join, NodeLineage
from rootcase.warehouse.session import Session


class BudgetSpentError(Exception):
    """The search has used the queries or the time that the settings allow."""


class Budget:
    def __init__(self, session: Session) -> None:
        self._allowed = session.settings.search
        self._log = session.warehouse.log
        self._first_query = len(self._log)
        self._started = time.monotonic()

    def check(self) -> None:
        if len(self._log) - self._first_query >= self._allowed.max_queries:
            raise BudgetSpentError(f"{self._allowed.max_queries:,} queries (`search.max_queries`)")
        if time.monotonic() - self._started > self._allowed.max_seconds:
            raise BudgetSpentError(f"{self._allowed.max_seconds:g} seconds (`search.max_seconds`)")


class Inquiry:
    def __init__(
        self, session: Session, checks: list[Check], declared: list[Invariant], baseline: Baseline
    ) -> None:
        self.session = session
        self.project = session.project
        self.checks = checks
        self.baseline = baseline
        self.declared = declared + [check.invariant for check in checks if check.invariant]
        for rule in self.declared:
            session.pii.hold_literals(rule.sql)
        self.replayer = Replayer(session, self.ask)
        self.ruled_out: list[RuledOut] = []
        self.absent: dict[str, list[str]] = {}
        """For each table, the faults that it was measured for and does not show."""
        self.limits: list[str] = []
        self.budgeted = True
        self.budget = Budget(session)
        self.asked: list[str] = []
        """The ids of the queries that were answered, be it from the cache."""
        self.answers: dict[str, Rows] = {}
        """To the questions that can share a statement."""
        self._postponing = False

    def ask(self, sql: str, purpose: str) -> Rows:
        answer = self.answers.get(sql)
        if answer is None:
            if self._postponing and isinstance(sql, OneRow):
                raise Postponed(sql, purpose)
            answer = self._send(sql, purpose)
            if isinstance(sql, OneRow):
                self.answers[sql] = answer
        self.asked.append(answer.id)
        return answer

    def _send(self, sql: str, purpose: str) -> Rows:
        if self.budgeted:
            self.budget.check()
        return self.session.warehouse.query(str(sql), purpose)

    def ask_ahead(self, steps: Iterable[Callable[[], object]], *, to_the_end: bool = False) -> None:
        """Rehearses the steps, and sends the next question of each in one statement.

        Only the answers are kept. Whatever is not answered here is asked when a step is really taken.
        """
        waiting = list(steps)
        while waiting:
            questions = {step: asks for step in waiting if (asks := self._next_question(step))}
            self.answers |= ask_together(self._send, {q.sql: q.purpose for q in questions.values()})
            waiting = [step for step, asks in questions.items() if to_the_end and asks.sql in self.answers]

    def _next_question(self, step: Callable[[], object]) -> Postponed | None:
        self._postponing, ruled_out = True, len(self.ruled_out)
        try:
            with suppress(QueryError):
                step()
        except Postponed as question:
            return question
        finally:
            self._postponing = False
            del self.ruled_out[ruled_out:]
        return None

    def admits(self, hypothesis: Hypothesis) -> bool:
        """Whether the hypothesis is of a sort that this inquiry looks into."""
        return True

    def grounds(self, since: int) -> list[str]:
        """The queries behind a hypothesis whose search began after so many were asked."""
        return list(dict.fromkeys(self.asked[since:]))

    def limit(self, text: str) -> None:
        if text not in self.limits:
            self.limits.append(text)

    @property
    def untranslated(self) -> list[str]:
        """A limit for each question that the warehouse was not asked, even if its step went on without it."""
        return [
            f"A step could not be translated for this warehouse ({query.id}): {query.error}"
            for query in self.session.warehouse.untranslated
        ]

    def doubted(self, cause: Cause, since: int = 0) -> Cause:
        """A question that was lost may have shown a rival, or a check that the repair breaks."""
        if cause.grade != "proven" or not self.untranslated[since:]:
            return cause
        caveat = "The replay clears the check, but a step of the search could not run on this warehouse."
        return cause.model_copy(update={"grade": "verified", "caveat": caveat})

    def rule_out(self, asset: str, column: str | None, suspicion: str, reason: str) -> None:
        self.ruled_out.append(RuledOut(asset=asset, column=column, suspicion=suspicion, reason=reason))

    def found_no(self, table: Table, fault: str) -> None:
        self.absent.setdefault(table.id, []).append(fault)

    def traced(self, check: Check) -> NodeLineage | None:
        if check.invariant:
            return self.session.lineage.of_sql(check.invariant.sql)
        runs = check.id in self.project.nodes and check.kind != "freshness"
        return self.session.lineage.of(check.id) if runs else None

    @cached_property
    def reads(self) -> dict[str, dict[str, set[str]]]:
        """For each check, the upstream assets that it depends on, with their columns."""
        found = {}
        for check in self.checks:
            traced = self.traced(check)
            spec = self.project.nodes[check.id].test if check.kind == "test" else None
            # What a test shows of its failing rows has no bearing on whether it fails.
            counted = bool(spec and spec.fail_calc == "count(*)") or check.invariant is not None
            columns = self.session.lineage.reads(traced, outputs=not counted) if traced else {}
            roots = [asset for asset in (check.id, *check.assets, *columns) if asset in self.project.nodes]
            found[check.id] = {asset: set(columns.get(asset, ())) for asset in self.project.upstream(*roots)}
        return found

    @cached_property
    def path(self) -> list[Node]:
        """The checks and all that they depend on, parents first."""
        assets = {asset for read in self.reads.values() for asset in read}
        return [self.project.nodes[asset] for asset in self.project.upstream(*sorted(assets))]

    @cached_property
    def lineages(self) -> list[NodeLineage]:
        found = []
        for node in self.path:
            if node.kind in ("model", "test", "snapshot"):
                found.append(self.session.lineage.of(node.id))
                if found[-1].problem:
                    self.limit(
                        f"The SQL of {node.label} could not be traced ({found[-1].problem.rstrip('.')}), "
                        "so its joins were not examined and all of its inputs were suspected."
                    )
        return found + [t for check in self.checks if check.invariant and (t := self.traced(check))]

    @cached_property
    def joins(self) -> list[Join]:
        return list(dict.fromkeys(join for traced in self.lineages for join in traced.joins))

    def holds_data(self, node: Node) -> bool:
        return bool(node.relation) and node.kind != "test" and not self.replayer.template(node.id)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The measured tables, each knowing its parents, by which its rows may be dated and segmented."""
        relate(self.edges)
        return self.measured

    @cached_property
    def measured(self) -> dict[str, Table]:
        """Where data can go wrong by itself: the assets that a replay cannot compute from their inputs."""
        promoted = {check.invariant.asset for check in self.checks if check.invariant}
        found = {}
        for node in self.path:
            if self.holds_data(node):
                read = {column for reads in self.reads.values() for column in reads.get(node.id, ())}
                if table := self.table(node, read):
                    found[node.id] = table
                if node.kind == "model" and node.id not in promoted:
                    self.limit(
                        f"{node.label} has no SQL that can be replayed, so no repair can pass through it."
                    )
        return found

    def table(self, node: Node, read: set[str]) -> Table | None:
        columns = self.session.warehouse.columns(node.relation) if node.relation else None
        if not columns or not node.relation:
            return None
        source, pii = node.relation.sql, self.session.pii
        try:
            fields = discover(self.ask, source, columns, lambda name: pii.covers(node.id, name.lower()))
            profile = measure(self.ask, source, node.label, fields)
        except QueryError as error:
            self.limit(f"{node.label} could not be read: {error.message.splitlines()[0]}")
            return None
        return Table(node, self.ask, fields, profile, self.baseline.get(node.id), read)

    @cached_property
    def edges(self) -> list[Edge]:
        declared = [
            Join(_refs(rule.asset, rule.columns), _refs(rule.other_asset, rule.other_columns))
            for rule in self.declared
            if rule.other_asset
        ]
        return find_edges(self.session.lineage, self.measured, [*self.joins, *declared])

    def sides(self, refs: Iterable[ColumnRef]) -> list[Side]:
        return list(sides(self.session.lineage, self.tables, list(refs)))

    def quantities(self, table: Table) -> list[Field]:
        """The numbers on the path that measure something, as opposed to keys."""
        keys = {field for edge in self.edges if edge.near.table is table for field in edge.near.fields}
        return [
            field
            for field in table.on_path
            if field.family == "number"
            and not field.identifies
            and field not in keys
            and field.key not in table.now.own_ids
        ]

    def named_values(self, table: Table, field: Field, *, tests: bool = True) -> set[str]:
        """The constants that SQL on the path compares the field with."""
        origin, lineage = ColumnRef(table.id, field.column.lower()), self.session.lineage
        kinds = ("model", "test") if tests else ("model",)
        return {
            value
            for node in self.path
            if node.kind in kinds and field.plain
            for ref, values in lineage.of(node.id).literals.items()
            if origin in lineage.origins(ref)
            for value in values
        }

    def declared_on(self, rule: str) -> list[tuple[Side, bool]]:
        """The origins of the columns that a playbook or dbt test declares this rule on.

        The flag is set where the rule is declared on the origin itself, not on a model below it.
        """
        about = [
            _refs(declared.asset, declared.columns) for declared in self.declared if declared.rule == rule
        ]
        for node in self.path:
            for child in self.project.children[node.id]:
                spec = self.project.nodes[child].test
                if spec and spec.generic == rule and spec.column and spec.attached_to and not spec.where:
                    about.append(_refs(spec.attached_to, [spec.column]))
        on_path = {node.id for node in self.path}
        return [
            (side, side.table.id == refs[0].asset)
            for refs in dict.fromkeys(about)
            if refs and refs[0].asset in on_path
            for side in self.sides(refs)
        ]


def _refs(asset: str, columns: Iterable[str]) -> tuple[ColumnRef, ...]:
    return tuple(ColumnRef(asset, column.lower()) for column in columns)
