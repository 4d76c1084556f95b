"""Orders a case's remedies: by what a replay showed of each, then by how its kind has worked here."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rootcase.cases.models.case import Case
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.remedy import Remedy, RemedyKind
from rootcase.cases.store import Store
from rootcase.cases.store.tables.remedy_outcomes import Signal, keep_outcome, outcomes
from rootcase.cases.wording import count, listed

_PATCHES = ("revert", "patch_model", "update_test")
# The reward and its weight. An approval is only a person's hope, and a rejection may be about timing.
_SIGNALS: dict[Signal, tuple[float, float]] = {
    "approved": (1, 0.25),
    "rejected": (0, 0.5),
    "worked": (1, 1),
    "did_not_work": (0, 1),
}
UNTRIED = 0.7
"""The score of something to run: below a patch that cleared every check, and high enough to get its turn."""
INERTIA = 3.0
"""The starting score weighs as much as this many results."""


def rank_remedies(store: Store, case: Case, remedies: Sequence[Remedy]) -> list[Remedy]:
    return ranked(case, remedies, {kind: outcomes(store, kind) for kind in {each.kind for each in remedies}})


def ranked(
    case: Case, remedies: Sequence[Remedy], seen: Mapping[RemedyKind, Sequence[Signal]]
) -> list[Remedy]:
    """The same remedies, each with its rank and reason. Equal scores keep the planner's order."""
    scored = []
    for remedy in remedies:
        score, chance, reason = _start(case, remedy)
        past = seen.get(remedy.kind, ()) if score else ()
        rewards = [_SIGNALS[signal] for signal in past]
        score = (INERTIA * score + sum(r * w for r, w in rewards)) / (INERTIA + sum(w for _, w in rewards))
        if past:
            reason = f"{reason} Remedies of this kind have had {_tally(past)} here."
        if chance is None and (rechecks := past.count("worked") + past.count("did_not_work")):
            chance = round(past.count("worked") / rechecks, 2)
        scored.append((score, remedy, {"chance": chance, "rank_reason": reason}))
    scored.sort(key=lambda each: -each[0])
    return [each.model_copy(update=told | {"rank": rank}) for rank, (_, each, told) in enumerate(scored, 1)]


def learn(store: Store, case: Case, proposal: Proposal, signal: Signal) -> None:
    """Call it in the transaction that records the decision or the result."""
    remedy = next(each for each in case.remedies if each.id == proposal.subject)
    keep_outcome(store, proposal.id, remedy.kind, signal)


def _start(case: Case, remedy: Remedy) -> tuple[float, float | None, str]:
    """Its score before any outcome, the share of the checks that a replay saw it clear, and the reason."""
    if remedy.kind == "add_test":
        return 0.0, None, "A new test clears no check."
    if remedy.is_fix:
        checks = {check.id for check in case.checks}
        cleared = len(checks & {replay.check for replay in remedy.replays})
        which = "every failing check" if cleared == len(checks) else f"{cleared} of {len(checks)} checks"
        return (
            cleared / len(checks),
            round(cleared / len(checks), 2),
            f"Its patch cleared {which} in a replay.",
        )
    if remedy.kind in _PATCHES:
        follows_data = any(cause.assumption for cause in case.causes if cause.key == remedy.cause)
        return 0.0, None, "A person has to make this change." if follows_data else "It has no tested patch."
    return UNTRIED, None, "No replay can try it."


def _tally(past: Sequence[Signal]) -> str:
    seen = Counter(past)
    nouns = ("approval", "rejection", "passed recheck", "failed recheck")
    return listed(
        [count(seen[each], noun) for each, noun in zip(_SIGNALS, nouns, strict=True) if seen[each]], 4
    )
