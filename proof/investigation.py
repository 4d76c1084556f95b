"""The hypotheses of one inquiry, what they explain, and the findings that follow."""

from collections.abc import Iterable, Iterator
from functools import partial

from rootcase.cases.finding import Cause, Check, Finding, Grade, RuledOut
from rootcase.proof.freshness import stopped_feed
from rootcase.proof.hypothesis import Hypothesis
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.intake import connected
from rootcase.proof.rounds import Round
from rootcase.proof.search import explain
from rootcase.proof.snapshots import past_snapshots
from rootcase.proof.table import Table
from rootcase.proof.trial import Explanation, Trial
from rootcase.proof.writeup import write_up
from rootcase.warehouse.connection import QueryError

Origin = tuple[str, str | None]


class Investigation:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self.checks = [check for check in inquiry.checks if check.kind != "freshness"]
        self._hypotheses: list[Hypothesis] = []
        self._tested: dict[str, set[Hypothesis]] = {check.id: set() for check in inquiry.checks}
        self.explained: dict[str, Explanation] = {}

    @property
    def settled(self) -> bool:
        """Whether data that is known to be new proves every check, so that no further round is needed."""
        return all(self._settled(check.id) for check in self.checks)

    def propose(self, kinds: Round) -> None:
        inquiry = self._inquiry
        found: list[Hypothesis] = []
        try:
            found.extend(self._propose(kinds, inquiry.tables.values()))
        finally:  # What was found before the budget ran out is still worth telling.
            self._hypotheses.extend(filter(inquiry.admits, past_snapshots(inquiry, found)))

    @property
    def untested(self) -> list[Hypothesis]:
        """What is new and bears on a check that is not proven, but was never replayed."""
        unproven = [c.id for c in self.checks if not (c.id in self.explained and self.explained[c.id].proven)]
        return [
            hypothesis
            for hypothesis in self._hypotheses
            if hypothesis.is_new
            and not hypothesis.speculative
            and any(self._bears_on(hypothesis, c) and hypothesis not in self._tested[c] for c in unproven)
        ]

    def findings(self) -> list[Finding]:
        inquiry = self._inquiry
        inquiry.budgeted = False
        named = {check: [p.hypothesis.origin for p in each.picks] for check, each in self.explained.items()}
        origins = dict.fromkeys(origin for listed in named.values() for origin in listed)
        causes = {origin: write_up(inquiry, origin, self.explained, self._hypotheses) for origin in origins}
        for check in (check for check in inquiry.checks if check.kind == "freshness"):
            if cause := stopped_feed(inquiry.ask, inquiry.project.nodes[check.id], inquiry.session):
                causes.setdefault((check.id, None), cause)
                named[check.id] = [(check.id, None)]

        causes = {origin: inquiry.doubted(cause) for origin, cause in causes.items()}

        def marks(check: Check) -> list[Origin]:
            return named.get(check.id) or [("unexplained", asset) for asset in inquiry.reads[check.id]]

        return [
            self._finding(group, [c for o, c in causes.items() if any(o in marks(check) for check in group)])
            for group in connected(inquiry.checks, marks)
        ]

    def _settled(self, check: str) -> bool:
        found = self.explained.get(check)
        if found is None or not found.proven:
            return False
        return all(p.hypothesis.is_new and not (p.hypothesis.change or p.repair.refresh) for p in found.picks)

    def _propose(self, kinds: Round, tables: Iterable[Table]) -> Iterator[Hypothesis]:
        inquiry = self._inquiry
        steps = [partial(kind, inquiry, t) for t in tables for kind in kinds.in_tables]
        for step in (*steps, *(partial(kind, inquiry) for kind in kinds.in_project)):
            asked = len(inquiry.asked)
            try:
                for hypothesis in step():
                    hypothesis.queries = inquiry.grounds(asked)
                    yield hypothesis
            except QueryError as error:
                inquiry.limit(
                    f"A step of the search failed ({error.query_id}): {error.message.splitlines()[0]}"
                )

    def _bears_on(self, hypothesis: Hypothesis, check: str) -> bool:
        reads = self._inquiry.reads[check]
        if hypothesis.asset not in reads:
            return any(repair.assets & reads.keys() for repair in hypothesis.repairs if repair.code)
        whole_rows = (
            hypothesis.extra_rows
            or any(repair.code for repair in hypothesis.repairs)
            or hypothesis.change is not None
        )
        return whole_rows or hypothesis.column is None or hypothesis.column.lower() in reads[hypothesis.asset]

    def trial(self, check: Check) -> Trial:
        bearing = [hypothesis for hypothesis in self._hypotheses if self._bears_on(hypothesis, check.id)]
        return Trial(self._inquiry, self._inquiry.replayer.subject(check), bearing)

    def explain(self, *, thoroughly: bool) -> None:
        trials = {check.id: self.trial(check) for check in self.checks if not self._settled(check.id)}
        for check, trial in trials.items():
            self._tested[check] = trial.tested
            known = self._by_known_cause(check, trial, settled_only=True)
            if found := known or explain(trial, thoroughly=thoroughly):
                self.explained[check] = found
                if not known and self._settled(check):
                    self._replay_ahead(found, trials)
        # What one check proved also settles another, which by itself could not tell rivals apart.
        for check, trial in trials.items():
            own = self.explained.get(check)
            if not (own and own.proven):
                found = self._by_known_cause(check, trial, settled_only=False)
                if found and (own is None or found.proven or not own.after.passes):
                    self.explained[check] = found

    def _replay_ahead(self, found: Explanation, trials: dict[str, Trial]) -> None:
        """A cause that settles one check is tried next on all the others that it bears on."""
        for pick in found.picks:
            subjects = [
                trial.subject
                for check, trial in trials.items()
                if not self._settled(check) and self._bears_on(pick.hypothesis, check)
            ]
            self._inquiry.replayer.run_ahead(subjects, [pick.repair])

    def _by_known_cause(self, check: str, trial: Trial, *, settled_only: bool) -> Explanation | None:
        known = [
            pick
            for other, each in self.explained.items()
            if other != check and (self._settled(other) if settled_only else each.proven)
            for pick in each.picks
            if self._bears_on(pick.hypothesis, check)
        ]
        return next((found for pick in dict.fromkeys(known) if (found := trial.judge([pick]))), None)

    def _finding(self, checks: list[Check], causes: list[Cause]) -> Finding:
        inquiry, ids = self._inquiry, [check.id for check in checks]
        explanations = {check: self.explained[check] for check in ids if check in self.explained}
        grade: Grade = "proven" if all(cause.grade == "proven" for cause in causes) else "verified"
        named = {(cause.asset, cause.column) for cause in causes}
        rivals = {rival for each in explanations.values() for rival in each.rivals}
        tested = {
            hypothesis.claim: RuledOut(
                asset=hypothesis.asset,
                column=hypothesis.column,
                suspicion=inquiry.session.pii.mask_sql(f"whether {hypothesis.clause}"),
                reason="Undoing it also clears the check, but there is no better evidence that it changed."
                if hypothesis in rivals
                else "The check still fails with it undone.",
                queries=hypothesis.queries,
            )
            for hypothesis in self._hypotheses
            if hypothesis.origin not in named
            and not hypothesis.speculative
            and any(hypothesis in self._tested[check] for check in ids)
        }
        upstream = {asset for check in ids for asset in inquiry.reads[check]} - {asset for asset, _ in named}
        measured = [
            RuledOut(
                asset=asset,
                suspicion=f"{inquiry.project.nodes[asset].label}: {', '.join(faults)}",
                reason="Measured, and none is found.",
            )
            for asset, faults in inquiry.absent.items()
        ]
        limits = inquiry.limits + inquiry.untranslated
        for check, each in explanations.items():
            if not each.after.passes and (left := 1 - sum(each.shares)) >= 0.05:
                limits.append(f"About {left:.0%} of the failing rows of {check} are not accounted for.")
        return Finding(
            checks=ids,
            grade=grade if causes else "unexplained",
            causes=sorted(causes, key=lambda cause: (cause.grade != "proven", -(cause.share or 0))),
            ruled_out=[
                *tested.values(),
                *(each for each in inquiry.ruled_out + measured if each.asset in upstream),
            ],
            limits=limits,
        )
