"""Runs a post-mortem's recipe before the search.

A recipe may end the search only with a cause that the baseline shows to be new, because nothing with weaker
history can outrank such a cause or tie with it. So the only rivals to try are the other things that differ
from the baseline, and those can be told from the tables' statistics. Any other cause is left to the search.
"""

from collections.abc import Iterator
from functools import cached_property

from rootcase.cases.recipe import Fault, Probe, Recipe
from rootcase.proof.hypothesis import Hypothesis, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.investigation import Investigation
from rootcase.proof.kinds import (
    category,
    code_change,
    drift,
    duplicates,
    key_format,
    nulls,
    out_of_range,
    outgrown,
    overlap,
    playbook,
    resent,
    scale,
    schema,
    sign,
    text_format,
)
from rootcase.proof.remeasure import Known, Measured, remeasure
from rootcase.proof.rounds import ROUNDS, InTable, Round
from rootcase.proof.table import Table
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node

MAX_RECIPES = 5

_IN_TABLES: dict[Fault, tuple[InTable, ...]] = {
    "category": (category.propose,),
    "dropped": (schema.propose,),
    "duplicates": (duplicates.propose, resent.propose),
    "format": (text_format.propose,),
    "key_format": (key_format.propose,),
    "nulls": (nulls.propose,),
    "out_of_range": (out_of_range.propose,),
    "renamed": (schema.propose,),
    "retyped": (schema.propose,),
    "scale": (scale.propose,),
    "sign": (sign.propose,),
}
_IN_CODE: tuple[Fault, ...] = ("code_change", "seed_change")
"""A changed check is not here: any new fault in the data outranks it, whatever shows it to be new."""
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


def provable(recipe: Recipe) -> set[Fault]:
    """The kinds in it that can end a search. A recipe with none is passed over, and costs nothing."""
    return {probe.kind for probe in recipe.probes} & {*_IN_TABLES, *_IN_CODE}


class Comparison(Inquiry):
    """An inquiry into what differs from the baseline. It shares the budget of the search that may follow."""

    def __init__(self, search: Inquiry) -> None:
        super().__init__(search.session, search.checks, [], search.baseline)
        self.declared, self.budget = search.declared, search.budget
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


class Memory:
    """Tries recipes against the checks of one inquiry."""

    def __init__(self, search: Inquiry) -> None:
        self._inquiry = Comparison(search)

    def follow(self, recipe: Recipe) -> Investigation | None:
        """The investigation, if it proves every check by the kinds of fault that the recipe names."""
        inquiry, kinds = self._inquiry, provable(recipe)
        leads = Investigation(inquiry)
        if not leads.checks or not any(inquiry.baseline.get(node.id) for node in inquiry.path):
            return None
        for step in self._steps(recipe.probes):
            leads.propose(*step)
            if leads.can_clear_all(kinds):
                break
        else:
            return None
        compared = self._compared
        picks = [pick.hypothesis for each in compared.explained.values() for pick in each.picks]
        # What a snapshot holds may have come from a fault in its source that the baseline cannot show.
        copied = {node.id for node in inquiry.path if node.kind == "snapshot"}
        foreseen = all(h.kind in kinds and h.asset not in copied for h in picks)
        return compared if foreseen and compared.proves_all else None

    def _steps(self, probes: list[Probe]) -> Iterator[tuple[Round, list[Table]]]:
        """Code first, which costs no query. Then each table, the most like the remembered one first."""
        if any(probe.kind in _IN_CODE for probe in probes):
            yield Round((), (code_change.propose,)), []
        for probe in (probe for probe in probes if probe.kind in _IN_TABLES):
            for table in sorted(
                self._inquiry.tables.values(), key=lambda t: _likeness(probe, t), reverse=True
            ):
                yield Round(_IN_TABLES[probe.kind], ()), [table]

    @cached_property
    def _compared(self) -> Investigation:
        """The rounds of the search, in its order and by its standards, so that every rival is heard."""
        investigation = Investigation(self._inquiry)
        for each in ROUNDS:
            if not investigation.settled:
                in_tables = tuple(kind for kind in each.in_tables if kind not in _BLIND_TO_BASELINE)
                in_project = tuple(kind for kind in each.in_project if kind not in _BLIND_TO_BASELINE)
                investigation.propose(Round(in_tables, in_project))
                investigation.explain(thoroughly=False)
        return investigation


def _likeness(probe: Probe, table: Table) -> tuple[bool, float, float]:
    columns = (category.likeness(probe.column, field.column) for field in table.on_path if probe.column)
    name = category.likeness(probe.asset.rpartition(".")[2], table.node.name)
    return table.id == probe.asset, round(max(columns, default=0.0), 1), name
