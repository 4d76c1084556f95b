"""Orders a case's remedies by their chance of working, and learns from what becomes of them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files

from rootcase.cases.case import Case
from rootcase.cases.policy import Outcome, Prior, Signal, keep_outcome, outcomes
from rootcase.cases.proposal import Proposal
from rootcase.cases.remedy import Remedy, RemedyKind
from rootcase.cases.store import Store
from rootcase.cases.wording import count, listed
from rootcase.proof.remedies.features import features_of

_PATCHES = ("revert", "patch_model", "update_test")
# The reward and its weight. An approval is only a person's hope, and a rejection may be about timing.
_SIGNALS: dict[Signal, tuple[float, float]] = {
    "approved": (1, 0.25),
    "rejected": (0, 0.5),
    "worked": (1, 1),
    "did_not_work": (0, 1),
}
_RIDGE = 20.0
"""How firmly the starting chance is held: one result moves it about a third of the way."""


def shipped_prior() -> Prior:
    return Prior.model_validate_json(files("rootcase.proof.remedies").joinpath("prior.json").read_bytes())


def rank_remedies(store: Store, case: Case, remedies: Sequence[Remedy]) -> list[Remedy]:
    seen = {kind: outcomes(store, kind) for kind in {remedy.kind for remedy in remedies}}
    return ranked(case, remedies, shipped_prior(), seen)


def ranked(
    case: Case, remedies: Sequence[Remedy], prior: Prior, seen: Mapping[RemedyKind, list[Outcome]]
) -> list[Remedy]:
    """The same remedies, each with its rank and reason. Equal chances keep the planner's order."""
    shifts = {kind: _shift(past) for kind, past in seen.items() if past}
    scored = []
    for remedy in remedies:
        chance, reason = _start(case, remedy, prior)
        if shift := shifts.get(remedy.kind):
            chance = _clipped(chance + shift(features_of(case, remedy, local=True)))
            reason += f" Outcomes of this kind here ({_tally(seen[remedy.kind])}) put it at {chance:.0%}."
        scored.append((round(chance, 2), reason, remedy))
    scored.sort(key=lambda each: -each[0])
    return [
        remedy.model_copy(update={"rank": rank, "chance": chance, "rank_reason": reason})
        for rank, (chance, reason, remedy) in enumerate(scored, start=1)
    ]


def learn(store: Store, case: Case, proposal: Proposal, signal: Signal) -> None:
    """Call it in the transaction that records the decision or the result."""
    remedy = next(each for each in case.remedies if each.id == proposal.subject)
    expected, _ = _start(case, remedy, shipped_prior())
    outcome = Outcome(signal=signal, features=features_of(case, remedy, local=True), expected=expected)
    keep_outcome(store, proposal.id, remedy.kind, outcome)


def _start(case: Case, remedy: Remedy, prior: Prior) -> tuple[float, str]:
    """A replay of this very remedy says more than any estimate, so the prior is for those that have none."""
    if remedy.kind == "add_test":
        return 0.0, "A new test clears no check."
    if remedy.is_fix:
        checks = {check.id for check in case.checks}
        cleared = len(checks & {replay.check for replay in remedy.replays})
        if cleared == len(checks):
            return 1.0, "Its patch cleared every failing check in a replay."
        return cleared / len(checks), f"Its patch cleared {cleared} of {len(checks)} checks in a replay."
    if remedy.kind in _PATCHES:
        follows_data = any(cause.assumption for cause in case.causes if cause.key == remedy.cause)
        return 0.0, "A person has to make this change." if follows_data else "It has no tested patch."
    features = features_of(case, remedy)
    chance, weights = _clipped(prior.chance(remedy.kind, features)), prior.weights.get(remedy.kind)
    if not weights:
        return chance, f"Training never tried this kind of remedy, so it starts at {chance:.0%}."
    alike = any(feature in weights for feature in features if feature.startswith("cause="))
    faults = "like this one" if alike else "of other kinds"
    return chance, f"Injected faults {faults} put its chance of clearing the checks at {chance:.0%}."


def _shift(past: list[Outcome]) -> Callable[[list[str]], float]:
    """How far outcomes in such a context have been from what was expected of them."""
    from rootcase.proof.remedies.bandit import Arm  # numpy is slow to import, and most kinds have no outcome.

    arm = Arm((feature for outcome in past for feature in outcome.features), _RIDGE)
    for outcome in past:
        reward, weight = _SIGNALS[outcome.signal]
        arm.update(outcome.features, reward - outcome.expected, weight)
    return arm.estimate


def _tally(past: list[Outcome]) -> str:
    seen = Counter(outcome.signal for outcome in past)
    nouns = ("approval", "rejection", "passed recheck", "failed recheck")
    return listed([count(seen[each], noun) for each, noun in zip(_SIGNALS, nouns, strict=True) if seen[each]])


def _clipped(chance: float) -> float:
    return min(1.0, max(0.0, chance))
