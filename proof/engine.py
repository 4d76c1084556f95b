"""From failing checks to graded findings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rootcase.cases.finding import Cause, Check, Finding, Grade, Invariant, RuledOut
from rootcase.cases.recipe import Recipe
from rootcase.proof.baseline import Baseline
from rootcase.proof.freshness import stopped_feed
from rootcase.proof.hypothesis import Hypothesis
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.intake import connected
from rootcase.proof.kinds import (
    category,
    clock,
    code_change,
    drift,
    duplicates,
    key_format,
    learned,
    nulls,
    orphans,
    out_of_range,
    outgrown,
    overlap,
    playbook,
    resent,
    scale,
    schema,
    sign,
    text_format,
    volume,
)
from rootcase.proof.search import explain
from rootcase.proof.snapshots import past_snapshots
from rootcase.proof.table import Table
from rootcase.proof.trial import Explanation, Trial
from rootcase.proof.writeup import write_up
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.session import Session

Origin = tuple[str, str | None]


@dataclass(frozen=True)
class Round:
    """Kinds of fault that are looked for together: in each table, and in the project as a whole."""

    in_tables: tuple[Callable[[Inquiry, Table], Iterable[Hypothesis]], ...]
    in_project: tuple[Callable[[Inquiry], Iterable[Hypothesis]], ...]


# The cheapest come first. Once data that is known to be new proves every check, the rest are skipped.
ROUNDS = (
    Round(
        (schema.propose, duplicates.propose, nulls.propose, category.propose),
        (playbook.propose, code_change.propose, drift.incremental),
    ),
    Round(
        (key_format.propose, text_format.propose, overlap.propose, sign.propose, scale.propose),
        (drift.stale_tables,),
    ),
    Round((resent.propose, clock.propose), ()),
    Round(
        (orphans.propose, volume.propose, out_of_range.propose, scale.behind_failures, learned.propose),
        (outgrown.propose, outgrown.added),
    ),
)


def verify(
    session: Session,
    checks: list[Check],
    declared: list[Invariant],
    baseline: Baseline,
    recipes: Sequence[Recipe] = (),
) -> list[Finding]:
    """Every check is in exactly one finding, with the others that share a cause."""
    return _Verification(Inquiry(session, checks, declared, baseline)).findings()


class _Verification:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._checks = [check for check in inquiry.checks if check.kind != "freshness"]
        self._hypotheses: list[Hypothesis] = []
        self._tested: dict[str, set[Hypothesis]] = {check.id: set() for check in inquiry.checks}
        self._explained: dict[str, Explanation] = {}

    def findings(self) -> list[Finding]:
        inquiry = self._inquiry
        try:
            for each in ROUNDS:
                if not all(self._settled(check.id) for check in self._checks):
                    self._hypotheses.extend(past_snapshots(inquiry, list(self._propose(each))))
                    self._explain(thoroughly=each is ROUNDS[-1])
        except BudgetSpentError as budget:
            inquiry.limit(f"The search stopped early: it used its {budget}.")
        inquiry.budgeted = False
        named = {check: [p.hypothesis.origin for p in each.picks] for check, each in self._explained.items()}
        origins = dict.fromkeys(origin for listed in named.values() for origin in listed)
        causes = {origin: write_up(inquiry, origin, self._explained, self._hypotheses) for origin in origins}
        for check in (check for check in inquiry.checks if check.kind == "freshness"):
            if cause := stopped_feed(inquiry.ask, inquiry.project.nodes[check.id], inquiry.session.pii):
                causes.setdefault((check.id, None), cause)
                named[check.id] = [(check.id, None)]

        def marks(check: Check) -> list[Origin]:
            return named.get(check.id) or [("unexplained", asset) for asset in inquiry.reads[check.id]]

        return [
            self._finding(group, [c for o, c in causes.items() if any(o in marks(check) for check in group)])
            for group in connected(inquiry.checks, marks)
        ]

    def _settled(self, check: str) -> bool:
        found = self._explained.get(check)
        if found is None or not found.proven:
            return False
        return all(p.hypothesis.is_new and not (p.hypothesis.change or p.repair.refresh) for p in found.picks)

    def _propose(self, kinds: Round) -> Iterator[Hypothesis]:
        inquiry, log = self._inquiry, self._inquiry.session.warehouse.log
        _ = inquiry.edges  # Finding the edges tells each table its parents, which every kind localises by.
        steps = [partial(kind, inquiry, t) for t in inquiry.tables.values() for kind in kinds.in_tables]
        for step in (*steps, *(partial(kind, inquiry) for kind in kinds.in_project)):
            asked = len(log)
            try:
                for hypothesis in step():
                    hypothesis.queries = [query.id for query in log[asked:]]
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
            hypothesis.kind == "duplicates"
            or any(repair.code for repair in hypothesis.repairs)
            or hypothesis.change is not None
        )
        return whole_rows or hypothesis.column is None or hypothesis.column.lower() in reads[hypothesis.asset]

    def _explain(self, *, thoroughly: bool) -> None:
        trials = {
            check.id: Trial(
                self._inquiry,
                self._inquiry.replayer.subject(check),
                [hypothesis for hypothesis in self._hypotheses if self._bears_on(hypothesis, check.id)],
            )
            for check in self._checks
            if not self._settled(check.id)
        }
        for check, trial in trials.items():
            self._tested[check] = trial.tested
            known = self._by_known_cause(check, trial, settled_only=True)
            if found := known or explain(trial, thoroughly=thoroughly):
                self._explained[check] = found
        # What one check proved also settles another, which by itself could not tell rivals apart.
        for check, trial in trials.items():
            own = self._explained.get(check)
            if not (own and own.proven):
                found = self._by_known_cause(check, trial, settled_only=False)
                if found and (own is None or found.proven or not own.after.passes):
                    self._explained[check] = found

    def _by_known_cause(self, check: str, trial: Trial, *, settled_only: bool) -> Explanation | None:
        known = [
            pick
            for other, each in self._explained.items()
            if other != check and (self._settled(other) if settled_only else each.proven)
            for pick in each.picks
            if self._bears_on(pick.hypothesis, check)
        ]
        return next((found for pick in dict.fromkeys(known) if (found := trial.judge([pick]))), None)

    def _finding(self, checks: list[Check], causes: list[Cause]) -> Finding:
        inquiry, ids = self._inquiry, [check.id for check in checks]
        explanations = {check: self._explained[check] for check in ids if check in self._explained}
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
        limits = list(inquiry.limits)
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
