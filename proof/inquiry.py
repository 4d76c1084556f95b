"""What the steps work from: the assets upstream of some checks, and a budget for asking about them."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property, partial

from rootcase.cases.models.finding import Check, Invariant, RuledOut
from rootcase.errors import UserError
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.invariants import rules
from rootcase.proof.replay.replayer import Replayer
from rootcase.proof.tables.disclosure import fields_of
from rootcase.proof.tables.edges import link, recorded_ends
from rootcase.proof.tables.table import Table
from rootcase.proof.tables.versions import Version, version_of
from rootcase.warehouse.connection import QueryError, Rows
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.dbt.project import read_state
from rootcase.warehouse.drivers.protocol import Denied, OverBudget
from rootcase.warehouse.lineage.graph import ColumnRef, Join, NodeLineage
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.tree import Expr, tree
from rootcase.warehouse.turns import for_each, once, remembered

MAX_NEIGHBOURS = 6
LOCAL_SECONDS, REMOTE_SECONDS = 120, 900
RESERVE = 0.1
"""Of a budget of bytes, which the search leaves for writing up what it found."""


class BudgetSpentError(Exception):
    """The search has used the queries, time or bytes that the settings allow."""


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
        self.limits: list[str] = []
        self.budgeted = True
        self._noted = ContextVar[tuple[list[str], ...]]("noted", default=())
        self._first_query = len(session.warehouse.log)
        self.stopped = False
        """A budget ended the search."""
        self._versions: dict[str, Version | None] = {}
        self._spared: set[str] = set()
        self._started = time.monotonic()

    def ask(self, query: Expr, purpose: str) -> Rows:
        warehouse, allowed = self.session.warehouse, self.session.settings.search
        if self.budgeted and len(warehouse.log) - self._first_query >= allowed.max_queries:
            raise BudgetSpentError(f"{allowed.max_queries:,} queries (`search.max_queries`)")
        seconds = allowed.max_seconds or (REMOTE_SECONDS if warehouse.adapter.through_dbt else LOCAL_SECONDS)
        if self.budgeted and time.monotonic() - self._started > seconds:
            raise BudgetSpentError(f"{seconds:g} seconds (`search.max_seconds`)")
        try:
            if self.budgeted and warehouse.lanes.left < RESERVE * warehouse.visit.allowance:
                raise QueryError("", "", OverBudget)
            answer = warehouse.query(query, purpose)
        except QueryError as error:
            if self.budgeted and error.cause is OverBudget:
                raise BudgetSpentError(f"{allowed.max_gigabytes:g} GB (`search.max_gigabytes`)") from None
            raise
        for ids in self._noted.get():
            ids += [] if answer.id in ids else [answer.id]
        return answer

    @contextmanager
    def noting(self) -> Iterator[list[str]]:
        """Collects the ids of the queries that this task gets answered, be it from the cache."""
        ids: list[str] = []
        token = self._noted.set((*self._noted.get(), ids))
        try:
            yield ids
        finally:
            self._noted.reset(token)

    @property
    def unanswered(self) -> list[QueryError]:
        """The queries whose failure says nothing of the data. A neighbour may be out of bounds."""
        return [each for each in self.session.warehouse.unanswered if each.query_id not in self._spared]

    def limit(self, text: str) -> None:
        if text not in self.limits:
            self.limits.append(text)

    def rule_out(self, asset: str, column: str | None, suspicion: str, reason: str) -> None:
        found = RuledOut(asset=asset, column=column, suspicion=suspicion, reason=reason)
        if found not in self.ruled_out:
            self.ruled_out.append(found)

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
            columns = (
                self.session.lineage.reads(traced, outputs=not self._counts_rows(check)) if traced else {}
            )
            roots = [asset for asset in (check.id, *check.assets, *columns) if asset in self.project.nodes]
            if (
                node := self.project.nodes.get(check.id)
            ) and node.is_unit_test:  # Fixtures stand for the rest.
                found[check.id] = {asset: set(columns.get(asset, ())) for asset in (*node.parents, node.id)}
                continue
            found[check.id] = {asset: set(columns.get(asset, ())) for asset in self.project.upstream(*roots)}
        return found

    def _counts_rows(self, check: Check) -> bool:
        """What such a check shows of its failing rows has no bearing on whether it fails."""
        spec = self.project.nodes[check.id].test if check.kind == "test" else None
        return bool(spec and spec.fail_calc == "count(*)") or check.invariant is not None

    def compared(self, check: Check) -> set[ColumnRef]:
        """The columns whose values reach the failing condition, without those that only join on the way."""
        traced = self.traced(check)
        stack = list(traced.steers) if traced else []
        if traced and not self._counts_rows(check):
            stack += [ref for derivation in traced.columns.values() for ref in derivation.feeds]
        seen = set(stack)
        while stack:
            derivation = self.session.lineage.derivation(stack.pop())
            stack += (derivation.feeds | derivation.steers) - seen
            seen.update(stack)
        return seen

    @cached_property
    def path(self) -> list[Node]:
        """The checks and all that they depend on, parents first."""
        assets = {asset for read in self.reads.values() for asset in read}
        return [self.project.nodes[asset] for asset in self.project.upstream(*sorted(assets))]

    def holds_data(self, node: Node) -> bool:
        """Whether a replay cannot compute it from its inputs, so that data can go wrong there by itself."""
        return bool(node.relation) and node.kind != "test" and not self.replayer.template(node.id)

    @once
    def tables(self) -> dict[str, Table]:
        """Those on the path, and their neighbours, which may be witnesses."""
        held = for_each(self.table, filter(self.holds_data, self.path))
        held += for_each(self.table, self._neighbours(filter(None, held)))
        found = {table.id: table for table in held if table}
        lineages = [self.session.lineage.of(node.id) for node in self.path]
        lineages += [traced for check in self.checks if check.invariant and (traced := self.traced(check))]
        joins = [join for traced in lineages for join in traced.joins] + [
            Join(_refs(rule.asset, rule.columns), _refs(rule.other_asset, rule.other_columns))
            for rule in self.declared
            if rule.other_asset and rule.rule == "references"
        ]
        link(self.session.lineage, found, dict.fromkeys(joins))
        return found

    def table(self, node: Node) -> Table | None:
        columns = self.session.warehouse.columns(node.relation) if node.relation else None
        if not columns and (self.session.warehouse.adapter.lists_all or node not in self.path):
            return None
        try:
            if not columns:  # The warehouse hides what the user may not read.
                self.ask(
                    tree("SELECT 1 FROM {} AS t LIMIT 0", rules.source_of(node)),
                    f"whether {node.label} is there",
                )
                return None
            table = Table(node, self.ask, fields_of(self.session, node), self.baseline.get(node.id))
            _ = table.now if node in self.path else table.usual
        except QueryError as error:
            if error.cause is Denied and node not in self.path:
                self._spared.add(error.query_id)
            self.limit(f"{node.label} could not be read: {error.message.splitlines()[0]}")
            return None
        return table

    def version(self, table: Table) -> Version | None:
        """The table as of the last healthy build, or else as it was before it was last rewritten."""
        healthy_at = table.healthy.recorded_at if table.healthy else self._state_built
        return remembered(
            self._versions, table.id, partial(version_of, self.session.warehouse, table, healthy_at)
        )

    @cached_property
    def _state_built(self) -> datetime | None:
        if not (self.session.state and self.session.warehouse.adapter.as_of):
            return None
        with suppress(UserError, KeyError, TypeError, ValueError):
            return datetime.fromisoformat(
                read_state(self.session.state)["metadata"]["generated_at"]
            ).astimezone(UTC)
        return None

    def _neighbours(self, tables: Iterable[Table]) -> list[Node]:
        """Sources off the path that the baseline links to it, or that share the name of an id with it."""
        listed, on_path = list(tables), {node.id for node in self.path}
        linked = {recorded_ends(edge)[1] for t in listed if t.healthy for edge in t.healthy.unmatched}
        ids = {table.own_id.column for table in listed if table.own_id}
        pointers = {field.column for table in listed for field in table.columns[1:]}
        found = []
        for node in self.project.nodes.values():
            if node.kind in ("source", "seed") and node.relation and node.id not in on_path:
                first, *rest = self.session.warehouse.columns(node.relation) or [""]
                if node.id.lower() in linked or first in pointers or ids & {first, *rest}:
                    found.append(node)
        found.sort(key=lambda node: node.id.lower() not in linked)
        return found[:MAX_NEIGHBOURS]


def _refs(asset: str, columns: Iterable[str]) -> tuple[ColumnRef, ...]:
    return tuple(ColumnRef(asset, column.lower()) for column in columns)
