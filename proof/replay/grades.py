"""What a set of changes has been shown to be. Nothing else grades."""

from dataclasses import dataclass
from functools import partial

from rootcase.cases.models.finding import Invariant
from rootcase.cases.wording import label, listed
from rootcase.proof.change import Change, Strength
from rootcase.proof.replay.trial import Replayed, Trial
from rootcase.warehouse.turns import together


@dataclass
class Explanation:
    changes: list[Change]
    replayed: Replayed | None
    """None where no replay can reach the check."""
    shares: list[float | None]
    caveat: str = ""
    """Why it is not proven. Empty when it is."""

    @property
    def proven(self) -> bool:
        return not self.caveat


def grade(
    trial: Trial,
    changes: list[Change],
    replayed: Replayed | None,
    rivals: list[Change],
    shares: list[float | None],
) -> Explanation:
    return Explanation(changes, replayed, shares, _caveat(trial, changes, replayed, rivals))


def _caveat(trial: Trial, changes: list[Change], replayed: Replayed | None, rivals: list[Change]) -> str:
    if doubt := next((change.doubt for change in changes if change.doubt), ""):
        return doubt
    if any(change.may_be_right for change in changes):
        return "Nothing shows the data to be wrong. Only a person can say whether it is right."
    if replayed is None and (barriers := trial.barriers(*(change.asset for change in changes))):
        return f"No replay can pass through {listed([label(each) for each in barriers])}."
    if replayed is None or not all(change.repair for change in changes):
        return "The failing rows trace to it, but no witness knows the right rows."
    if not replayed.clears:
        return "The failing rows trace to it, but its repair does not clear the check."
    if any(change.history.strength == Strength.CHRONIC for change in changes):
        return "The healthy rows have as much of it, so something else may have changed."
    if rivals:
        return (
            f"A rival clears the check as well ({rivals[0].clause}), and history does not show which changed."
        )
    if broken := _broken(trial, replayed):
        return f"The repair clears the check, but breaks {listed(broken)}."
    if trial.inquiry.unanswered:  # What was not asked may have shown a rival.
        return "The replay clears the check, but a step of the search got no answer from the warehouse."
    if not trial.still_fails(replayed):
        return "The warehouse changed during the search, so the replay says nothing."
    return ""


def _broken(trial: Trial, replayed: Replayed) -> list[str]:
    replayer, inquiry = trial.replayer, trial.inquiry
    touched = {asset for repair in replayed.repairs for asset in repair.assets}

    def tests() -> list[str]:
        return [label(test) for test in replayer.broken_by(replayed.repairs, [c.id for c in inquiry.checks])]

    def rule(declared: Invariant) -> list[str]:
        subject = replayer.rule(declared.statement, declared.sql, declared.tolerated)
        breaks = not replayer.run(subject, replayed.repairs).passes and replayer.run(subject).passes
        return [f"the rule that {declared.statement}"] if breaks else []

    found = together(tests, *(partial(rule, each) for each in inquiry.declared if each.asset in touched))
    return [name for names in found for name in names]
