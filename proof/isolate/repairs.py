"""The smallest set of repairs that clears a check, and the rivals that would do so too."""

from dataclasses import replace
from itertools import combinations

from rootcase.cases.wording import label, listed
from rootcase.proof.change import Change, Detail, Repair, Strength
from rootcase.proof.isolate.probes import MIN_SHARE, Suspect
from rootcase.proof.replay.grades import Explanation, grade
from rootcase.proof.replay.trial import Trial, merged
from rootcase.warehouse.connection import QueryError

MAX_PAIRED = 6


def by_repairs(trial: Trial, suspects: list[Suspect], older: Repair) -> Explanation | None:
    """`older` takes the tables back in time."""
    repaired = [each for each in suspects if each.change.repair]
    singles = [each.change for each in repaired if each.clears]
    if (
        singles
        and all(change.repair and change.repair.refresh for change in singles)
        and (lagging := _lagging(trial, suspects))
    ):
        return lagging
    chosen, rivals = smallest_set(trial, repaired)
    if not chosen:
        return None
    if all(
        change.edit
        and change.history.strength < Strength.BASELINE
        and change.repair
        and not change.repair.refresh
        for change in chosen
    ):
        # A commit may long have been healthy, in which case the data changed under it.
        data = [each.change for each in suspects if each.clears and each.change.past and each.change.is_new]
        if (
            (data or chosen[0].history.strength == Strength.FAINT)
            and older.rows
            and trial.run([older]).clears
        ):
            if chosen[0].history.strength == Strength.FAINT and data:
                return None
            chosen[0] = replace(
                chosen[0],
                doubt="This code passes the check on the older rows, so the data may be what changed.",
            )
    chosen = _by_moved_path(trial, chosen, [each.change for each in repaired])
    replayed = trial.run(_repairs(chosen))
    return grade(trial, chosen, replayed, rivals, [_share(trial, chosen, each) for each in chosen])


def smallest_set(trial: Trial, repaired: list[Suspect]) -> tuple[list[Change], list[Change]]:
    """The fewest changes whose repairs clear the check, and the others that would each do as well."""
    singles = [each.change for each in repaired if each.clears]
    return _among_rivals(trial, singles) if singles else (_together(trial, repaired), [])


def _repairs(changes: list[Change]) -> list[Repair]:
    return [change.repair for change in changes if change.repair]


def _among_rivals(trial: Trial, singles: list[Change]) -> tuple[list[Change], list[Change]]:
    def standing(change: Change) -> tuple[object, ...]:
        # An edited check, or a model that lags, is not to blame while its input has gone wrong.
        secondary = change.asset == trial.check.id and bool(trial.subject.spec)
        refreshes = bool(change.repair and change.repair.refresh)
        return change.is_new and not (secondary or refreshes), change.history.strength, not change.doubt

    leader = max(singles, key=standing)
    # Two accounts of the same asset are no rivals. That of its rows gives the better invariant.
    own = [change for change in singles if change.asset == leader.asset]
    best = max(
        own,
        key=lambda change: (
            not change.doubt,
            bool(change.past) and change.kind != "changed_value",
            standing(change),
        ),
    )
    best = replace(best, edit=best.edit or next((change.edit for change in own if change.edit), None))
    rivals = [
        change
        for change in singles
        if change.asset != leader.asset and standing(change)[:2] == standing(leader)[:2]
    ]
    return [best], rivals


def _together(trial: Trial, repaired: list[Suspect]) -> list[Change]:
    """All that are new, less each that is not needed. Failing that, any pair."""
    changes = [each.change for each in sorted(repaired, key=lambda each: each.share)]
    chosen = [change for change in changes if change.is_new or change.past]
    if len(chosen) < 2 or not trial.run(_repairs(chosen)).clears:
        moving = [each.change for each in repaired if each.share][:MAX_PAIRED]
        return next(
            (list(pair) for pair in combinations(moving, 2) if trial.run(_repairs(list(pair))).clears), []
        )
    for change in list(chosen):
        rest = [other for other in chosen if other is not change]
        if rest and trial.run(_repairs(rest)).clears:
            chosen = rest
    return chosen


def _share(trial: Trial, chosen: list[Change], change: Change) -> float:
    """The part of the failing rows that remain when every other repair is made."""
    if len(chosen) == 1:
        return 1.0
    rest = trial.run(_repairs([other for other in chosen if other is not change]))
    return (
        min(1.0, rest.after.rows / rest.before.rows)
        if rest.before.rows and rest.after.rows is not None
        else 1.0
    )


def _by_moved_path(trial: Trial, chosen: list[Change], every: list[Change]) -> list[Change]:
    """Where a check compares two paths, spoiling the sound one clears it too. With all edits reverted, a
    model gives its healthy output, which shows the path that moved."""
    edits = [change for change in every if change.kind == "code_change" and change.is_new]
    if len({change.asset for change in edits}) < 2 or any(change.kind != "code_change" for change in chosen):
        return chosen
    template, replayer = trial.subject.template, trial.replayer
    inputs = sorted(asset for asset in (template.assets if template else ()) if replayer.template(asset))

    def reaches(change: Change, model: str) -> bool:
        return any(
            model in (asset, *trial.between(asset))
            for repair in _repairs([change])
            for asset in repair.assets
        )

    try:
        sound = [
            model
            for model in inputs
            if len(inputs) > 1 and not any(replayer.alters(model, _repairs(edits))[1:])
        ]
        spoiled = [model for model in sound if any(replayer.alters(model, _repairs(chosen))[1:])]
    except QueryError:
        return chosen
    shifted = [model for model in inputs if model not in sound]
    blamed = [change for change in edits if any(reaches(change, model) for model in shifted)]
    along = [
        change
        for change in edits
        if change not in blamed and any(reaches(change, model) for model in spoiled)
    ]
    if not spoiled:
        return chosen
    for change in blamed:
        repair = merged(*_repairs([change, *along]))
        if trial.run([repair]).clears:
            note = (
                f"That moved the output of {listed([label(m) for m in shifted if reaches(change, m)])} "
                "from its healthy state."
            )
            note += (
                f" {listed([label(each.asset) for each in along])} was edited with it, and gives the "
                "same rows as before."
                if along
                else ""
            )
            return [
                replace(
                    change, repair=repair, note=note, facts={"with": " ".join(each.asset for each in along)}
                )
            ]
    return [
        replace(
            chosen[0], doubt=f"Reverting it also changes {label(spoiled[0])}, whose output had not moved."
        ),
        *chosen[1:],
    ]


def _lagging(trial: Trial, suspects: list[Suspect]) -> Explanation | None:
    """A fault that an incremental model holds only in its newest rows, so that a refresh hides it."""
    for each in suspects:
        change, stand_in = each.change, each.stand_in
        if (
            change.past
            and stand_in
            and change.history.strength >= Strength.FAINT
            and (change.repair or change.detail >= Detail.CELLS)
        ):
            found = trial.run([stand_in], as_stored=True)
            before, after = found.before.rows, found.after.rows
            if before and after is not None and after <= (1 - MIN_SHARE) * before:
                doubt = (
                    ""
                    if found.clears
                    else "An incremental model has stored part of the fault, which no replay can take out."
                )
                return grade(
                    trial, [replace(change, doubt=change.doubt or doubt)], found, [], [1 - after / before]
                )
    return None
