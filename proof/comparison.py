"""An inquiry into nothing but what differs from the baseline, most of which the tables' statistics show."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from rootcase.proof.hypothesis import Hypothesis, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.kinds import drift, outgrown, overlap, playbook, scale
from rootcase.proof.remeasure import Known, Measured, remeasure
from rootcase.proof.rounds import ROUNDS, Round
from rootcase.proof.table import Table
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node

_BLIND_TO_BASELINE = (
    drift.incremental,
    drift.stale_tables,
    outgrown.added,
    outgrown.propose,
    overlap.propose,
    playbook.propose,
    scale.behind_failures,
)
"""The baseline never shows what these find to be new, so they hold no rival."""
COMPARED = tuple(
    Round(
        tuple(kind for kind in each.in_tables if kind not in _BLIND_TO_BASELINE),
        tuple(kind for kind in each.in_project if kind not in _BLIND_TO_BASELINE),
    )
    for each in ROUNDS
)


class Comparison(Inquiry):
    """An inquiry into what differs from the baseline. It shares the budget of the search that may follow."""

    def __init__(self, search: Inquiry) -> None:
        super().__init__(search.session, search.checks, [], search.baseline)
        self.declared, self.budget, self.answers = search.declared, search.budget, search.answers
        self.replayer.full_refresh = search.replayer.full_refresh
        self._statistics: list[str] = []

    def found_no(self, table: Table, fault: str) -> None:
        """A comparison sees too little to rule a kind of fault out."""

    def grounds(self, since: int) -> list[str]:
        return [*self._statistics, *super().grounds(since)]

    def admits(self, hypothesis: Hypothesis) -> bool:
        return hypothesis.history.strength == Strength.BASELINE

    def table(self, node: Node, read: set[str]) -> Table | None:
        measured = self._remeasured.get(node.id)
        healthy = self.baseline.get(node.id)
        table = Table(node, self.ask, *measured, healthy, read) if measured else super().table(node, read)
        if table:
            # Whatever is found in a snapshot extends the repairs of its source.
            table.baseline_only = node.kind != "snapshot"
        return table

    @contextmanager
    def in_full(self, tables: list[Table]) -> Iterator[None]:
        """Meanwhile, a kind of fault is looked for in these tables as the search would."""
        limited = [table for table in tables if table.baseline_only]
        for table in limited:
            table.baseline_only = False
        try:
            yield
        finally:
            for table in limited:
                table.baseline_only = True

    @cached_property
    def _remeasured(self) -> dict[str, Measured]:
        known = {node.id: each for node in self.path if self.holds_data(node) and (each := self._known(node))}
        asked = len(self.asked)
        try:
            found = remeasure(self.ask, known)
        except QueryError:
            return {}  # Each table is then measured by itself.
        self._statistics = self.asked[asked:]
        return found

    def _known(self, node: Node) -> Known | None:
        healthy, pii = self.baseline.get(node.id), self.session.pii
        columns = self.session.warehouse.columns(node.relation) if node.relation else None
        if not (healthy and healthy.profile and node.relation and columns):
            return None
        return Known(
            node.relation.sql, columns, healthy.profile, lambda name: pii.covers(node.id, name.lower())
        )
