"""Chooses between origins that each clear a check by themselves."""

from dataclasses import replace

from rootcase.proof.hypothesis import Strength
from rootcase.proof.older import only_older_rows
from rootcase.proof.trial import MIN_SHARE, Explanation, Pick, Trial


def among_rivals(trial: Trial, singles: list[Pick]) -> Explanation | None:
    judged = [found for pick in singles if (found := trial.judge([pick]))]
    # A changed model or check is not to blame while its input has gone wrong.
    if all(pick.hypothesis.change for pick in singles):
        strongest = singles[0].hypothesis.history.strength
        traced = (
            trial.clearing([], h, h.probes)
            for h in trial.candidates
            if h.is_new and h.history.strength >= strongest
        )
        judged += [found for pick in traced if pick and (found := trial.judge([pick]))]
    if any(each.picks[0].hypothesis.is_new and not _edits_check(trial, each) for each in judged):
        judged = [each for each in judged if not _edits_check(trial, each)]

    # Nor has a model drifted when it merely lags behind a fault in its input.
    if all(pick.repair.refresh for pick in singles) and (lagging := _lagging_behind(trial)):
        return lagging
    if any(each.picks[0].hypothesis.is_new and each.picks[0].repair.keeps_increments for each in judged):
        judged = [each for each in judged if not each.picks[0].repair.refresh]

    def rank(each: Explanation) -> tuple[int, bool, float]:
        strength, weight = each.picks[0].hypothesis.standing
        return strength, each.proven, weight

    leader = max(judged, key=rank).picks[0].hypothesis
    # Two accounts of the same asset are no rivals, and the one that a replay settles is kept.
    same = [each for each in judged if each.picks[0].hypothesis.asset == leader.asset]
    best = max(same, key=lambda each: (each.proven, each.picks[0].hypothesis.change is None, rank(each)))
    best.rivals = [each.picks[0].hypothesis for each in judged if each is not best]
    strength = leader.history.strength
    for rival in best.rivals:
        distinct = rival.asset != leader.asset or (
            all(each.relative for each in (rival, leader, best.picks[0].hypothesis))
            and rival.column != leader.column
        )
        other = rival.history.strength
        unsettled = other == strength or (strength == Strength.FAINT and other == Strength.NONE)
        if distinct and unsettled and best.proven:
            best.caveat = (
                f"A rival clears the check as well ({rival.clause}), and history does not show which changed."
            )
    if strength == Strength.FAINT and leader.change and best.proven:
        older = only_older_rows(trial.inquiry, trial.subject.id)
        if older.rows and trial.replayer.run(trial.subject, [older]).passes:
            best.caveat = "This code passes the check on the older rows, so the data may be what changed."
    return best


def _lagging_behind(trial: Trial) -> Explanation | None:
    """A fault that an incremental model holds only in its newest rows, so that a refresh hides it."""
    for hypothesis in (h for h in trial.candidates if h.history.strength >= Strength.FAINT):
        for repair in (repair for repair in hypothesis.repairs[:2] if not repair.refresh):
            picks = [Pick(hypothesis, replace(repair, keeps_increments=True))]
            before, after = trial.run(picks, control=True), trial.run(picks)
            if before.rows and after.rows is not None and after.rows <= (1 - MIN_SHARE) * before.rows:
                caveat = "An incremental model has stored part of the fault, which no replay can take out."
                return Explanation(picks, before, after, [1 - after.rows / before.rows], caveat)
    return None


def _edits_check(trial: Trial, explanation: Explanation) -> bool:
    return trial.subject.spec is not None and explanation.picks[0].hypothesis.asset == trial.subject.id
