"""Trains on some incidents, and counts on the others how often each order's first remedy works."""

from collections.abc import Callable, Sequence
from itertools import permutations

from rootcase.cases.finding import Record
from rootcase.cases.policy import Prior
from rootcase.cases.remedy import Remedy, RemedyKind
from rootcase.proof.remedies.features import features_of
from rootcase.proof.remedies.ranking import ranked
from rootcase.scenarios.training.episodes import unordered
from rootcase.scenarios.training.rewards import Measured, Trial

First = Callable[[Trial], Remedy]


class Report(Record):
    episodes: int
    trained_on: int
    held_out: int
    solvable: int
    """The held-out incidents that have a remedy that works."""
    contested: int
    """Of those, the ones that also have a remedy that does not, other than a new test."""
    first_works: dict[str, int]
    """By order, the solvable incidents whose first remedy works."""
    misses: dict[str, list[str]]
    best_fixed_order: list[RemedyKind]
    """Chosen with hindsight on the held-out incidents, so no fixed order does better."""


def report(prior: Prior, held_out: Sequence[Measured]) -> Report:
    solvable = {each.id: trials for each in held_out if (trials := [t for t in each.trials if t.working])}
    trials = [trial for each in solvable.values() for trial in each]

    def misses(first: First) -> list[str]:
        return [id_ for id_, each in solvable.items() if any(first(t).id not in t.working for t in each)]

    kinds = sorted({remedy.kind for trial in trials for remedy in trial.case.remedies})
    best = min(permutations(kinds), key=lambda order: len(misses(_fixed(order))))
    orders: dict[str, First] = {
        "policy": _policy(prior),
        "shown": lambda trial: ranked(trial.case, trial.case.remedies, prior, {})[0],
        "planner": lambda trial: trial.case.remedies[0],
        "best_fixed": _fixed(best),
        "untrained": _policy(Prior()),
    }
    missed = {name: misses(first) for name, first in orders.items()}
    return Report(
        episodes=prior.episodes,
        trained_on=prior.incidents,
        held_out=len(held_out),
        solvable=len(solvable),
        contested=sum(any(map(_is_contested, each)) for each in solvable.values()),
        first_works={name: len(solvable) - len(ids) for name, ids in missed.items()},
        misses=missed,
        best_fixed_order=list(best),
    )


def _policy(prior: Prior) -> First:
    return lambda t: max(unordered(t), key=lambda each: prior.chance(each.kind, features_of(t.case, each)))


def _fixed(order: Sequence[RemedyKind]) -> First:
    return lambda trial: min(unordered(trial), key=lambda remedy: order.index(remedy.kind))


def _is_contested(trial: Trial) -> bool:
    return any(each.kind != "add_test" and each.id not in trial.working for each in trial.case.remedies)
