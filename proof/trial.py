"""Tries repairs against one check, and grades those that clear it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rootcase.proof.hypothesis import Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.replay import Outcome, Subject

MIN_SHARE = 0.25
"""A cause that clears nothing must account for this much of the failing rows to be named."""


@dataclass(frozen=True)
class Pick:
    hypothesis: Hypothesis
    repair: Repair

    @property
    def is_probe(self) -> bool:
        return self.repair in self.hypothesis.probes


@dataclass
class Explanation:
    picks: list[Pick]
    before: Outcome
    after: Outcome
    shares: list[float]
    caveat: str = ""
    """Why it is not proven. Empty when it is."""
    rivals: list[Hypothesis] = field(default_factory=list)
    """The other hypotheses that clear the check."""

    @property
    def proven(self) -> bool:
        return not self.caveat


class Trial:
    """One check, and the hypotheses that bear on it, the best supported first."""

    def __init__(self, inquiry: Inquiry, subject: Subject, candidates: list[Hypothesis]) -> None:
        self.inquiry = inquiry
        self.replayer = inquiry.replayer
        self.subject = subject
        self.candidates = sorted(candidates, key=lambda hypothesis: hypothesis.standing, reverse=True)
        self.tested: set[Hypothesis] = set()
        self._failing = [check.id for check in inquiry.checks]

    def judge(self, picks: list[Pick]) -> Explanation | None:
        """The grade of picks that clear the check, or None if they do not."""
        if not self.clears(picks):
            return None
        caveat = next((pick.hypothesis.doubt for pick in picks if pick.hypothesis.doubt), "")
        if not caveat and any(pick.is_probe for pick in picks):
            caveat = "The failing rows trace to it, but the true rows cannot be put back in a replay."
        elif not caveat and any(pick.hypothesis.history.strength == Strength.CHRONIC for pick in picks):
            caveat = "Such rows run through the table's whole past, so something else may have changed."
        if not caveat and (broken := self._broken_by(picks)):
            caveat = f"The repair clears the check, but breaks {', '.join(broken[:3])}."
        before, after = self.run(picks, control=True), self.run(picks)
        return Explanation(picks, before, after, [self._share(picks, pick) for pick in picks], caveat)

    def run(self, picks: Sequence[Pick], *, control: bool = False) -> Outcome:
        outcome = self.replayer.run(self.subject, [pick.repair for pick in picks], control=control)
        self.tested.update(pick.hypothesis for pick in picks)  # Not before: the budget may end the replay.
        return outcome

    def clears(self, picks: Sequence[Pick]) -> bool:
        if not self.run(picks).passes:
            return False
        control = self.run(picks, control=True)
        return not (control.passes or control.undecided)

    def clearing(self, kept: list[Pick], hypothesis: Hypothesis, repairs: list[Repair]) -> Pick | None:
        """The first alternative that clears the check, preferring one that breaks no other."""
        first = None
        for pick in (Pick(hypothesis, repair) for repair in repairs):
            if not pick.is_probe and self._spared_by_refresh([*kept, pick]):
                pick = Pick(hypothesis, replace(pick.repair, keeps_increments=True))
            if self.clears([*kept, pick]) and self.is_relevant(kept, pick.repair):
                if pick.is_probe or not self._broken_by([*kept, pick]):
                    return pick
                first = first or pick
        return first

    def is_relevant(self, kept: Sequence[Pick], probe: Repair) -> bool:
        made = [pick.repair for pick in kept]
        moves = (self.replayer.moved(self.subject, made, repair) for repair in probe.stands_for)
        return not probe.stands_for or any(moves)

    def minimal(self, picks: list[Pick]) -> list[Pick]:
        for pick in sorted(picks, key=lambda pick: pick.hypothesis.standing):
            rest = [other for other in picks if other is not pick]
            if rest and self.clears(rest):
                picks = rest
        return picks

    def _broken_by(self, picks: Sequence[Pick]) -> list[str]:
        return self.replayer.broken_by([pick.repair for pick in picks], self._failing)

    def _share(self, picks: list[Pick], pick: Pick) -> float:
        """The part of the failing rows that remain when every other repair is made."""
        if len(picks) == 1:
            return 1.0
        total = self.run(picks, control=True).rows
        left = self.run([other for other in picks if other is not pick]).rows
        return min(1.0, left / total) if total and left is not None else 1.0

    def _spared_by_refresh(self, picks: list[Pick]) -> bool:
        """Whether the control loses the failure, because an incremental model takes the fault in too."""
        reads = self.inquiry.reads[self.subject.id]
        below = self.inquiry.project.downstream(*picks[-1].repair.assets) - picks[-1].repair.assets
        passed = any(
            self.inquiry.project.nodes[a].materialized == "incremental" for a in below & reads.keys()
        )
        return passed and self.run(picks, control=True).passes
