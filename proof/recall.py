"""Runs a post-mortem's recipe before the search.

A recipe may end the search only with a cause that the baseline shows to be new, because nothing with weaker
history can outrank such a cause or tie with it. So the only rivals to try are the other things that differ
from the baseline, and those can be told from the tables' statistics. Any other cause is left to the search.

A recipe also says which questions will come up, so they are sent together. Grading is the search's own.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rootcase.cases.recipe import Fault, Probe, Recipe
from rootcase.proof.comparison import COMPARED, Comparison
from rootcase.proof.hypothesis import Hypothesis
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.investigation import Investigation
from rootcase.proof.kinds import (
    category,
    duplicates,
    key_format,
    nulls,
    orphans,
    out_of_range,
    resent,
    scale,
    schema,
    sign,
    text_format,
    volume,
)
from rootcase.proof.localise import rows_lost
from rootcase.proof.rounds import InTable, Round
from rootcase.proof.table import Table
from rootcase.proof.trial import Explanation, Pick, Trial
from rootcase.proof.writeup import measurements
from rootcase.warehouse.connection import QueryError

Step = Callable[[], object]

MAX_RECIPES = 5
MAX_FORESEEN = 3
"""Of a rival's repairs, how many are replayed before it is known that the earlier ones fail."""
MIN_TRACED = 0.9
"""The share of the failing rows that a verified cause must account for to end the search."""

_IN_TABLES: dict[Fault, tuple[InTable, ...]] = {
    "bad_reference": (orphans.propose,),
    "category": (category.propose,),
    "dropped": (schema.propose,),
    "duplicates": (duplicates.propose, resent.propose),
    "format": (text_format.propose, schema.propose),
    "key_format": (key_format.propose,),
    "missing_rows": (orphans.propose, volume.propose),
    "nulls": (nulls.propose,),
    "out_of_range": (out_of_range.propose,),
    "renamed": (schema.propose,),
    "retyped": (schema.propose,),
    "scale": (scale.propose,),
    "sign": (sign.propose,),
}
_IN_CODE: tuple[Fault, ...] = ("code_change", "seed_change")
"""A changed check is not here: any new fault in the data outranks it, whatever shows it to be new."""


def provable(recipe: Recipe) -> set[Fault]:
    """The kinds in it that can end a search. A recipe with none is passed over, and costs nothing."""
    return {probe.kind for probe in recipe.probes} & {*_IN_TABLES, *_IN_CODE}


class Memory:
    """Tries recipes against the checks of one inquiry. Each adds to those before it."""

    def __init__(self, search: Inquiry) -> None:
        self._inquiry = Comparison(search)
        self._probes: list[Probe] = []

    def follow(self, recipe: Recipe) -> Investigation | None:
        """The investigation, if the recipes so far name the cause of every check."""
        inquiry = self._inquiry
        probes = [probe for probe in recipe.probes if probe.kind in provable(recipe)]
        if not probes or not any(inquiry.baseline.get(node.id) for node in inquiry.path):
            return None
        self._probes += probes
        if not (trials := self._with_leads()):
            return None
        # New data that proves one check is tried on the others first, and they then need no rivals.
        settles = all(lead and lead.repairs and not lead.change for lead in map(self._lead, trials))
        inquiry.ask_ahead(
            step for trial in trials for step in self._replays(trial, trial is trials[0] or not settles)
        )
        compared = self._compare()
        found = [compared.explained.get(check.id) for check in compared.checks]
        if not all(each and self._is_enough(each) for each in found):
            return None
        if not all(each and each.proven for each in found):
            inquiry.limit(
                "The search ended at a remembered cause. Of the other suspects, "
                "only those that differ from the baseline were replayed."
            )
        return compared

    def _with_leads(self) -> list[Trial]:
        """A trial for each check, once all have a suspect of a remembered kind. Nothing is replayed yet."""
        leads, finding = Investigation(self._inquiry), [_rounds_of(probe) for probe in self._probes]
        if not leads.checks:
            return []
        needed, last = max(map(min, finding)), max(map(max, finding))
        self._look_ahead(COMPARED[: needed + 1])
        for number, each in enumerate(COMPARED[: last + 1]):
            self._look_ahead([each])
            leads.propose(each)
            trials = [leads.trial(check) for check in leads.checks]
            if number >= needed and all(map(self._lead, trials)):
                return trials
        return []

    def _compare(self) -> Investigation:
        """The rounds of the search, in its order and by its standards, so that every rival is heard."""
        self._inquiry.ruled_out.clear()
        investigation = Investigation(self._inquiry)
        for each in COMPARED:
            if not investigation.settled:
                self._look_ahead([each])
                investigation.propose(each)
                investigation.explain(thoroughly=False)
        left = [check for check in investigation.checks if check.id not in investigation.explained]
        trials = [investigation.trial(check) for check in left]
        if trials and all(any(map(self._may_be_verified, trial.candidates)) for trial in trials):
            investigation.explain(thoroughly=True)
        return investigation

    def _look_ahead(self, rounds: Sequence[Round]) -> None:
        inquiry, kinds = self._inquiry, [kind for each in rounds for kind in each.in_tables]
        tables = inquiry.tables.values()
        steps: list[Step] = [partial(self._found_by, kind, table) for table in tables for kind in kinds]
        if orphans.propose in kinds:
            steps += [partial(orphans.unmatched, edge) for edge in inquiry.edges]
        inquiry.ask_ahead(steps, to_the_end=True)

    def _found_by(self, kind: InTable, table: Table) -> list[Hypothesis]:
        return list(kind(self._inquiry, table))

    def _lead(self, trial: Trial) -> Hypothesis | None:
        """The suspect that is most like a remembered cause."""
        alike = [(h, probe) for h in trial.candidates for probe in self._probes if probe.kind == h.kind]
        return max(alike, key=lambda pair: _likeness(*pair))[0] if alike else None

    def _replays(self, trial: Trial, with_rivals: bool) -> Iterator[Step]:
        """What will be asked if the lead is the cause again: its proof, its write-up and its rivals."""
        inquiry, lead, run = self._inquiry, self._lead(trial), partial(trial.replayer.run, trial.subject)
        # A model that errored does so until it is repaired, and one error would spoil the statement.
        runs = trial.subject.spec is not None
        for hypothesis in trial.candidates:
            if hypothesis is lead or (runs and with_rivals):
                for repair in (hypothesis.repairs or hypothesis.probes)[: MAX_FORESEEN if runs else 1]:
                    yield partial(run, [repair])
                    if runs:
                        yield partial(run, [repair], control=True)
        if lead and lead.repairs:
            yield partial(trial.replayer.broken_by, lead.repairs[:1], [check.id for check in inquiry.checks])
        elif runs:
            yield run
        if lead:
            for repair in (lead.repairs or lead.probes)[:1]:
                yield from measurements(inquiry, Pick(lead, repair), trial.subject.id)

    def _is_enough(self, found: Explanation) -> bool:
        hypothesis, nodes = found.picks[0].hypothesis, self._inquiry.project.nodes
        # What a snapshot holds may have come from a fault in its source that the baseline cannot show.
        copied = hypothesis.asset in nodes and nodes[hypothesis.asset].kind == "snapshot"
        if copied or len(found.picks) > 1 or all(probe.kind != hypothesis.kind for probe in self._probes):
            return False
        if found.proven:
            return True
        traced = found.shares[0] >= MIN_TRACED and not found.rivals
        return traced and self._may_be_verified(hypothesis) and not self._may_be_a_symptom(hypothesis)

    def _may_be_verified(self, hypothesis: Hypothesis) -> bool:
        """With no proof to go by, it must be the remembered cause itself, or a measured loss of rows."""
        table = self._inquiry.tables.get(hypothesis.asset)
        alike = [probe for probe in self._probes if probe.kind == hypothesis.kind]
        if not table or not alike or hypothesis.change:
            return False
        same = any((probe.asset, probe.column) == hypothesis.origin for probe in alike)
        return same or (hypothesis.kind == "missing_rows" and rows_lost(table) > 0)

    def _may_be_a_symptom(self, hypothesis: Hypothesis) -> bool:
        """Rows also lose partners to keys that are shifted, blanked or respelled. Those have repairs."""
        if hypothesis.kind not in ("missing_rows", "bad_reference"):
            return False
        inquiry, table = self._inquiry, self._inquiry.tables[hypothesis.asset]
        edges = [edge for edge in inquiry.edges if table in (edge.near.table, edge.far.table)]
        dated = [edge for edge in edges if any(field.family == "time" for field in edge.near.fields)]
        keys = [field for edge in edges if edge.near.table is table for field in edge.near.fields]
        blanked = any(table.stats(k).nulls > (then.nulls if (then := table.before(k)) else 0) for k in keys)
        tables = list(dict.fromkeys(edge.near.table for edge in edges))
        respelled = [partial(self._found_by, key_format.propose, each) for each in tables]
        try:
            if any(map(orphans.unmatched, dated)) or (blanked and not rows_lost(table)):
                return True
            with inquiry.in_full(tables):
                inquiry.ask_ahead(respelled, to_the_end=True)
                return any(step() for step in respelled)
        except QueryError:
            return True


def _rounds_of(probe: Probe) -> list[int]:
    """Those that can find this kind. A change to code must wait for the last, since new data outranks it."""
    kinds = set(_IN_TABLES.get(probe.kind, ()))
    return [n for n, each in enumerate(COMPARED) if kinds.intersection(each.in_tables)] or [len(COMPARED) - 1]


def _likeness(hypothesis: Hypothesis, probe: Probe) -> tuple[bool, float, float]:
    column = category.likeness(probe.column or "", hypothesis.column or "")
    names = (asset.rpartition(".")[2] for asset in (probe.asset, hypothesis.asset))
    return hypothesis.asset == probe.asset, round(column, 1), category.likeness(*names)
