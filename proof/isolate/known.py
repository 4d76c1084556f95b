"""One cause often fails several checks, and each of them alone may show only one of its effects."""

from rootcase.proof.change import Change, Detail
from rootcase.proof.isolate.probes import Suspect, moved
from rootcase.proof.replay.grades import Explanation, grade
from rootcase.proof.replay.trial import Trial

MOST = 0.6
NEARLY_ALL = 0.9


def by_known_causes(
    trial: Trial, known: list[Explanation], suspects: list[Suspect], own: Explanation | None
) -> Explanation | None:
    """`suspects` and `own` are what the check's own search has given, if there was one."""
    distinct = {tuple(found.changes): found for found in known}
    for found in sorted(distinct.values(), key=lambda each: (not each.proven, -each.changes[0].detail)):
        changes = found.changes
        if (
            own
            and not found.proven
            and (_names(own, changes[0]) or changes[0].detail < own.changes[0].detail)
        ):
            return None
        for some in (*([change] for change in changes), *([changes] if len(changes) > 1 else [])):
            if explanation := _replayed(trial, some, proven=found.proven):
                return explanation
        if own and not (own.replayed and own.replayed.clears and not own.changes[0].blunt):
            for each in suspects:
                if each.traced and each.share >= MOST and each.moved != 0 and _names(found, each.change):
                    return grade(trial, [each.change], each.replayed, [], [each.share])
    return None


def _names(explanation: Explanation, change: Change) -> bool:
    return any(each.origin == change.origin for each in explanation.changes)


def _replayed(trial: Trial, changes: list[Change], *, proven: bool) -> Explanation | None:
    """A probe that would clear a check whatever was wrong with its rows does not count."""
    stand_ins = [each for change in changes if (each := change.repair or change.probe)]
    vague = any(change.blunt or change.detail <= Detail.OUTLIERS for change in changes if not change.repair)
    if vague or len(stand_ins) < len(changes):
        return None
    replayed = trial.run(stand_ins)
    if replayed.clears:
        return grade(trial, changes, replayed, [], [1.0 if len(changes) == 1 else None] * len(changes))
    before, after = replayed.before.rows, replayed.after.rows
    if proven and len(changes) == 1 and before and after is not None and after <= (1 - NEARLY_ALL) * before:
        return grade(trial, changes, replayed, [], [moved(trial, replayed)])
    return None
