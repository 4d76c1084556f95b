"""From failing checks to graded findings: trace, compare, isolate, explain, replay."""

from collections.abc import Sequence
from dataclasses import replace

from rootcase.cases.models.finding import Check, Finding, Invariant
from rootcase.cases.models.recipe import Recipe
from rootcase.cases.wording import listed
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.change import Change, Detail, Repair, Strength
from rootcase.proof.compare import drift, edits
from rootcase.proof.compare.measures import UNWITNESSED, WITNESSED, compare
from rootcase.proof.compare.scene import Scene
from rootcase.proof.explain.explainers import explain
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.isolate.known import by_known_causes
from rootcase.proof.isolate.probes import Suspect, past_snapshots, probe
from rootcase.proof.isolate.repairs import by_repairs
from rootcase.proof.isolate.traced import above_a_barrier, by_probes
from rootcase.proof.replay.grades import Explanation, grade
from rootcase.proof.replay.trial import Trial
from rootcase.proof.report.findings import Examined, findings
from rootcase.proof.trace.slices import Trace
from rootcase.proof.trace.steps import Steps
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.session import Session
from rootcase.warehouse.turns import for_each, once, together


def verify(
    session: Session,
    checks: list[Check],
    declared: list[Invariant],
    baseline: Baseline,
    recipes: Sequence[Recipe] = (),
) -> list[Finding]:
    """Every check is in exactly one finding, with the others that share a cause.

    The places that the recipes remember are probed first, which matters when a budget ends the search.
    """
    search = Search(Inquiry(session, checks, declared, baseline), recipes)
    try:
        search.run()
    except BudgetSpentError as budget:
        search.inquiry.stopped = True
        search.inquiry.limit(f"The search stopped early: it used its {budget}.")
        if left := search.not_examined():
            search.inquiry.limit(left)
    search.inquiry.budgeted = False
    return findings(search.inquiry, search.examined, recipes)


def _is_conclusive(suspect: Suspect) -> bool:
    """Whether it leaves only rivals to be looked for: it is new, and clears the check by itself."""
    change = suspect.change
    telling = (
        not change.repair.refresh if change.repair else change.detail >= Detail.ROWS and change.focus >= 0.5
    )
    return (
        bool(suspect.clears and telling) and change.history.strength == Strength.BASELINE and not change.doubt
    )


def _may_rival(change: Change) -> bool:
    """Only a repair can, of a change that most of the failing rows may depend on."""
    past = change.past
    likely = (
        past
        and change.is_new
        and change.detail > Detail.DISAGREEMENT
        and (change.overlap >= 0.5 or past.slice is None)
    )
    return bool(change.repair or likely)


class Search:
    def __init__(self, inquiry: Inquiry, recipes: Sequence[Recipe] = ()) -> None:
        self.inquiry = inquiry
        self.examined = {check.id: Examined() for check in inquiry.checks if check.kind != "freshness"}
        self._remembered = {(each.asset, each.column) for recipe in recipes for each in recipe.probes}
        self._steps = Steps(inquiry)

    def run(self) -> None:
        trials = [Trial(self.inquiry, check) for check in self.inquiry.checks if check.id in self.examined]
        for index, trial in enumerate(trials):
            own = self.examined[trial.check.id]
            own.explanation = self._by_known_cause(trial) or self._examine(trial, own)
            if own.scene and own.explanation and own.explanation.proven and own.explanation.replayed:
                repairs = own.explanation.replayed.repairs
                below = [t.subject for t in trials[index + 1 :] if self._bears_on(own.explanation.changes, t)]
                self.inquiry.replayer.run_ahead(below, repairs)
        for trial in trials:  # What a later check showed may settle an earlier one.
            own = self.examined[trial.check.id]
            if own.scene and not (own.explanation and own.explanation.proven):
                own.explanation = self._by_known_cause(trial) or own.explanation

    def not_examined(self) -> str:
        left = [
            c for c in self.inquiry.checks if c.id in self.examined and not self.examined[c.id].explanation
        ]
        reads = {asset for check in left for asset in self.inquiry.reads[check.id]}
        tables = [
            n.label for n in self.inquiry.path if n.id in reads and n.kind in ("source", "seed", "snapshot")
        ]
        names = listed([check.name for check in left], 6)
        return f"Not examined in full: {names}, and {listed(tables, 12)} upstream." if left and tables else ""

    def scene(self, check: Check) -> Scene:
        return Scene(self.inquiry, check, Trace(self.inquiry, self._steps, check))

    @once
    def _in_code(self) -> list[Change]:
        found = for_each(list, (edits.measure(self.inquiry), drift.measure(self.inquiry)))
        return [change for changes in found for change in changes]

    def _bears_on(self, changes: list[Change], trial: Trial) -> bool:
        touched = {
            asset for change in changes for asset in (change.probe.assets if change.probe else [change.asset])
        }
        return not touched.isdisjoint(self.inquiry.reads[trial.check.id])

    def _examine(self, trial: Trial, own: Examined) -> Explanation | None:
        def trace() -> None:
            own.scene = self.scene(trial.check)

        together(
            trace,
            lambda: self._in_code,
            lambda: trial.replayer.run(trial.subject),
            lambda: self.inquiry.tables,
        )
        scene = own.scene
        assert scene
        scene.changes += [change for change in self._in_code if self._bears_on([change], trial)]
        if scene.test and scene.test.is_unit_test:
            return self._in_unit_test(trial, own, scene.changes)
        compare(scene, WITNESSED)
        scene.changes = past_snapshots(trial, scene.changes)
        self._isolate(trial, own, [c for c in scene.changes if c.history.strength > Strength.CHRONIC])
        if found := by_repairs(trial, own.suspects, scene.older_rows):
            return above_a_barrier(trial, own.suspects, found.changes[0]) or found
        if not any(map(_is_conclusive, own.suspects)):
            compare(scene, UNWITNESSED)
            self._isolate(trial, own, [change for change in scene.changes if change not in own.subsumed])
        return by_probes(trial, own.suspects)

    def _in_unit_test(self, trial: Trial, own: Examined, changes: list[Change]) -> Explanation | None:
        """It reads no table, so only code can be its cause."""
        changes[:] = [change for change in changes if change.kind == "code_change"]
        self._isolate(trial, own, changes)
        found = by_repairs(trial, own.suspects, Repair(""))
        if found is None and len(changes) == 1 and not (trial.subject.spec and trial.subject.spec.fixtures):
            doubt = "The unit test has overrides, so no replay can run it on the earlier code."
            return grade(trial, [replace(changes[0], doubt=doubt)], None, [], [None])
        return found

    def _isolate(self, trial: Trial, own: Examined, changes: list[Change]) -> None:
        """Probes each change, and looks for a witness to those that the failing rows depend on."""
        compared = self.inquiry.compared(trial.check)
        mended: set[object] = set()
        cleared = False
        for change in sorted(
            changes, key=lambda change: (change.origin not in self._remembered, -change.detail)
        ):
            if change.column and any((change.asset, field) in mended for field in change.subject):
                own.subsumed.append(change)
                continue
            if cleared and not _may_rival(change):
                continue
            # Where the slice does not show that the failing rows depend on a change, a probe must.
            suspect = None if change.past and (change.overlap or cleared) else probe(trial, change, compared)
            found = change
            if change.past and (suspect is None or suspect.share or suspect.obstacle):
                found = self._explained(change)
            if cleared and not found.repair:
                continue
            if suspect is None or (found.repair or found.probe) is not suspect.stand_in:
                suspect = probe(trial, found, compared)
            if found.repair and found.column and found.kind != "changed_value":
                mended.update((change.asset, field) for field in found.subject)
            own.suspects.append(replace(suspect, change=found))
            own.subsumed.append(change)
            cleared |= _is_conclusive(own.suspects[-1])

    def _explained(self, change: Change) -> Change:
        try:
            with self.inquiry.noting() as asked:
                found = explain(change)
        except QueryError as error:
            reason = error.message.splitlines()[0]
            self.inquiry.limit(f"The search for a witness failed ({error.query_id}): {reason}")
            return change
        found.queries = list(dict.fromkeys([*change.queries, *asked]))
        return found

    def _by_known_cause(self, trial: Trial) -> Explanation | None:
        """The causes that were found for other checks, if they account for this one too."""
        own = self.examined[trial.check.id]
        others = [each for each in self.examined.values() if each is not own and each.scene]
        known = [e for each in others if (e := each.explanation) and self._bears_on(e.changes, trial)]
        return by_known_causes(trial, known, own.suspects, own.explanation)
