"""Finds the smallest set of repairs that clears one check."""

from collections.abc import Iterator
from itertools import combinations, islice, product

from rootcase.proof.hypothesis import Strength
from rootcase.proof.replay import Outcome
from rootcase.proof.rivals import among_rivals
from rootcase.proof.trace import probe, trace
from rootcase.proof.trial import Explanation, Pick, Trial

MAX_CAUSES = 4
MAX_COMBINATIONS = 80


def explain(trial: Trial, *, thoroughly: bool) -> Explanation | None:
    """Only a thorough search goes on to sets of repairs, and to probes."""
    singles: list[Pick] = []
    for hypothesis in trial.candidates:
        # Once a suspect that is known to be new clears the check, one with less history is no rival.
        # Copies in an edited seed are the same cause, and give a better invariant to promote.
        outranked = singles and singles[0].hypothesis.is_new and not hypothesis.is_new
        if outranked and not (hypothesis.extra_rows and hypothesis.asset == singles[0].hypothesis.asset):
            continue
        told = any(_tells_all(trial, pick, hypothesis.asset) for pick in singles)
        if not told and (found := trial.clearing([], hypothesis, hypothesis.repairs)):
            singles.append(found)
    if singles and singles[0].hypothesis.history.strength > Strength.CHRONIC:
        return among_rivals(trial, singles)
    if singles:
        # What has always been so is the last resort, after anything that the rows trace to.
        traced = probe(trial, []) if thoroughly else None
        return traced or among_rivals(trial, singles)
    if not thoroughly:
        return None
    kept = _reduce(trial)
    together = kept if kept and trial.clears(kept) else _combine(trial)
    if together:
        return trial.judge(trial.minimal(together))
    return trace(trial, kept)


def _tells_all(trial: Trial, pick: Pick, asset: str) -> bool:
    """Whether the pick proves a fault in whole rows of the asset, so no other account of it is needed."""
    hypothesis = pick.hypothesis
    whole = hypothesis.asset == asset and hypothesis.column is None and not hypothesis.change
    return whole and (found := trial.judge([pick])) is not None and found.proven


def _options(trial: Trial, kept: list[Pick]) -> Iterator[Pick]:
    taken = {pick.hypothesis for pick in kept}
    for hypothesis in trial.candidates:
        if hypothesis not in taken:
            yield from (Pick(hypothesis, repair) for repair in hypothesis.repairs)


def _reduce(trial: Trial) -> list[Pick]:
    """Adds the repair that leaves the fewest failing rows, for as long as one helps."""
    kept: list[Pick] = []
    while len(kept) < MAX_CAUSES and not (kept and trial.run(kept).passes):
        best: tuple[Pick, Outcome] | None = None
        for pick in _options(trial, kept):
            outcome = trial.run([*kept, pick])
            current = trial.run(kept) if kept else trial.replayer.run(trial.subject)
            if not outcome.better_than(best[1] if best else current):
                continue
            if outcome.better_than(trial.run([*kept, pick], control=True)):
                best = (pick, outcome)
            if best and best[1].passes:
                break
        if best is None:
            break
        kept.append(best[0])
    return kept


def _moves(trial: Trial, pick: Pick) -> bool:
    before, after = trial.run([pick], control=True), trial.run([pick])
    if before.rows is None or after.rows is None:
        return before.rows is None and _first_line(before) != _first_line(after)
    return after.rows != before.rows or trial.replayer.moved(trial.subject, [], pick.repair) > 0


def _combine(trial: Trial) -> list[Pick] | None:
    """Faults that spoil the same rows help only together, so try sets of those that move the rows."""
    moving = [
        [Pick(hypothesis, repair) for repair in hypothesis.repairs[:3]]
        for hypothesis in trial.candidates
        if any(_moves(trial, Pick(hypothesis, repair)) for repair in hypothesis.repairs[:2])
    ]
    sets = (picks for size in (2, 3) for group in combinations(moving, size) for picks in product(*group))
    return next((list(picks) for picks in islice(sets, MAX_COMBINATIONS) if trial.clears(picks)), None)


def _first_line(outcome: Outcome) -> str:
    return (outcome.error or "").partition("\n")[0]
