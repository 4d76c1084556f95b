"""Simulated teams whose remedies differ in how well they work, on which the ranking is measured."""

from collections import Counter, defaultdict
from itertools import permutations
from random import Random

from pydantic import BaseModel

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Check, Replay
from rootcase.cases.models.remedy import Patch, Remedy, RemedyKind
from rootcase.cases.store.tables.remedy_outcomes import Signal
from rootcase.remedies.ranking import ranked

KINDS: tuple[RemedyKind, ...] = ("patch_model", "full_refresh", "backfill", "restart_job")
"""In the planner's order."""
CAUSES = ("duplicates", "nulls", "missing_rows", "stale_table", "scale")
TRAINED_ON, HELD_OUT = 40, 40
"""Incidents of each team."""
SPREAD = 0.25
"""How far a remedy's success on one kind of cause may lie from its success in general."""


class Report(BaseModel):
    trained_on: int
    held_out: int
    solvable: int
    """The held-out incidents that have a remedy that works."""
    first_works: dict[str, int]
    """By order, those of them whose first remedy works."""
    best_fixed_order: list[RemedyKind]
    """Chosen with hindsight on the held-out incidents, so no order that all teams share does better."""


def simulate(teams: int, seed: int) -> Report:
    random, learned = Random(seed), 0
    held_out: list[tuple[list[RemedyKind], set[RemedyKind]]] = []
    for _ in range(teams):
        skill = {kind: random.uniform(0.1, 0.9) for kind in KINDS}
        success = {(k, c): skill[k] + random.uniform(-SPREAD, SPREAD) for k in KINDS for c in CAUSES}
        seen: dict[RemedyKind, list[Signal]] = defaultdict(list)
        for number in range(TRAINED_ON + HELD_OUT):
            cause = random.choice(CAUSES)
            offered = sorted(random.sample(KINDS, random.randint(2, 3)), key=KINDS.index)
            working = {kind for kind in offered if random.random() < success[kind, cause]}
            case = _case(cause, offered)
            order = ranked(case, case.remedies, seen)
            if number >= TRAINED_ON:
                held_out.append((offered, working))
                learned += order[0].kind in working
                continue
            # A team tries them in order, and hears nothing of those after the first that works.
            for remedy in order:
                works = remedy.kind in working
                seen[remedy.kind] += ["approved", "worked" if works else "did_not_work"]
                if works:
                    break
    fixed = Counter(
        {
            order: sum(min(offered, key=order.index) in working for offered, working in held_out)
            for order in permutations(KINDS)
        }
    )
    [(best, most)] = fixed.most_common(1)
    return Report(
        trained_on=teams * TRAINED_ON,
        held_out=len(held_out),
        solvable=sum(bool(working) for _, working in held_out),
        first_works={"shown": learned, "planner": fixed[KINDS], "best_fixed": most},
        best_fixed_order=list(best),
    )


def _case(kind: str, offered: list[RemedyKind]) -> Case:
    check = Check(id="test", kind="test", name="test", assets=["table"])
    cause = Cause(asset="table", kind=kind, grade="proven", summary="")
    remedies = [Remedy(id=each, kind=each, cause=cause.key, title="") for each in offered]
    if (first := remedies[0]).kind == "patch_model":
        first.patch, first.replays = (
            Patch(diff="", files=[]),
            [Replay(check=check.id, before=1, after=0, passes=True)],
        )
    return Case(id="case", checks=[check], causes=[cause], remedies=remedies)
