"""Trains the prior with bandit feedback: an episode learns the reward of the one remedy that it chose."""

from collections.abc import Sequence
from random import Random

from rootcase.cases.policy import UNKNOWN, Prior
from rootcase.cases.remedy import Remedy, RemedyKind
from rootcase.proof.remedies.bandit import Arm
from rootcase.proof.remedies.features import features_of
from rootcase.scenarios.training.rewards import Measured, Trial

RIDGE = 1.0
OPTIMISM = 1.0


def unordered(trial: Trial) -> list[Remedy]:
    """The planner puts tested patches first, so its order would give the reward away in a tie."""
    return sorted(trial.case.remedies, key=lambda remedy: (remedy.cause, remedy.kind))


def train(incidents: Sequence[Measured], episodes: int, seed: int) -> Prior:
    usable = [trials for each in incidents if (trials := [t for t in each.trials if t.case.remedies])]
    if not usable:
        return Prior()
    names = {
        name
        for trials in usable
        for trial in trials
        for remedy in trial.case.remedies
        for name in features_of(trial.case, remedy)
    }
    random, arms, untried = Random(seed), dict[RemedyKind, Arm](), Arm(names, RIDGE)
    for _ in range(episodes):
        trial = random.choice(random.choice(usable))
        offered = [(remedy, features_of(trial.case, remedy)) for remedy in unordered(trial)]
        chosen, features = max(offered, key=lambda o: arms.get(o[0].kind, untried).estimate(o[1], OPTIMISM))
        if chosen.kind not in arms:
            arms[chosen.kind] = Arm(names, RIDGE)
        arms[chosen.kind].update(features, (chosen.id in trial.working) - UNKNOWN)
    weights = {
        kind: {name: round(weight, 4) for name, weight in arms[kind].weights.items() if weight}
        for kind in sorted(arms)
    }
    return Prior(episodes=episodes, incidents=len(usable), weights=weights)
