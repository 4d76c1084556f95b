"""Investigates incidents again with a post-mortem to go by, and compares that with having none."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from rootcase.cases.case import Case
from rootcase.cases.finding import Record
from rootcase.cases.recipe import Recipe
from rootcase.cases.store import Store
from rootcase.connectors.catalog import postmortems
from rootcase.connectors.catalog.embedded import EmbeddedCatalog
from rootcase.connectors.guard.gate import outbound
from rootcase.proof.recall import provable
from rootcase.scenarios.evaluation.score import Outcome, Score, evidence_queries, healthy_build_of, run
from rootcase.scenarios.injector.bench import read_project
from rootcase.scenarios.injector.change import Truth
from rootcase.warehouse.dbt.results import failing_checks, load_run

Situation = Literal["repeat", "look_alike", "other_cause"]
SHARES: dict[Situation, float] = {"repeat": 0.25, "look_alike": 0.5}
"""The most that each should need, of the queries that it needs with no memory."""
ALWAYS_ENOUGH = 8
"""A repeat may need this many queries, however few the first incident took."""


class Task(NamedTuple):
    incident: Path
    without: Score
    lessons: dict[Situation, tuple[str, list[Recipe]]]
    """The incident that is remembered, and its recipes."""


class Rerun(Record):
    incident: str
    kind: str
    situation: Situation
    remembered: str
    evidence: int
    """The queries that collect the failing rows, which are the same with memory and without."""
    score: Score
    without: Score

    @property
    def ratio(self) -> float:
        return (self.score.queries + self.evidence) / max(1, self.without.queries + self.evidence)

    @property
    def question_ratio(self) -> float:
        return (self.score.questions + self.evidence) / max(1, self.without.questions + self.evidence)

    @property
    def meets_target(self) -> bool:
        few = self.situation == "repeat" and self.score.queries + self.evidence <= ALWAYS_ENOUGH
        return few or self.ratio <= SHARES.get(self.situation, 0)

    @property
    def overreaches(self) -> bool:
        """Whether memory led to the proof of an origin that the search does not prove."""
        with_memory, without = (
            {(each.asset, each.column) for each in score.found if each.grade == "proven"}
            for score in (self.score, self.without)
        )
        return bool(with_memory - without)


class Savings(Record):
    incidents: int
    right: int
    right_without: int
    proven: int
    proven_without: int
    wrong_proofs: int
    proofs_the_search_denies: int
    ended_by_recipe: int
    median_ratio: float
    """Queries with memory, over queries without."""
    median_ratio_when_ended: float | None
    median_question_ratio: float | None = None
    """As `median_ratio`, but with each part of a shared statement counted."""
    median_time_ratio: float
    meet_target: int | None


class Memory(Record):
    situations: dict[Situation, Savings]
    reruns: list[Rerun]


def tasks(incidents: Sequence[Path], outcomes: Sequence[Outcome]) -> Iterator[Task]:
    """Pairs incidents by what was injected, never by what the engine found."""
    recipes = {
        o.truth.id: _recipes(path, o.scores["baseline"]) for path, o in zip(incidents, outcomes, strict=True)
    }
    truths = [outcome.truth for outcome in outcomes]
    for index, (path, outcome) in enumerate(zip(incidents, outcomes, strict=True)):
        truth, others = outcome.truth, truths[index + 1 :] + truths[:index]
        remembered: dict[Situation, Truth | None] = {
            "repeat": truth,
            "look_alike": next((other for other in others if _looks_alike(truth, other)), None),
            "other_cause": next((other for other in others if _misleads(truth, other)), None),
        }
        lessons = {
            situation: (
                other.id,
                [r.model_copy(update={"same_asset": situation != "look_alike"}) for r in recipes[other.id]],
            )
            for situation, other in remembered.items()
            if other
        }
        yield Task(path, outcome.scores["baseline"], lessons)


def _looks_alike(truth: Truth, other: Truth) -> bool:
    """The same form of fault in other assets, failing other checks."""
    elsewhere = {o.asset for o in truth.origins}.isdisjoint(o.asset for o in other.origins)
    return (
        (truth.kind, truth.form) == (other.kind, other.form)
        and elsewhere
        and not _share_a_check(truth, other)
    )


def _misleads(truth: Truth, other: Truth) -> bool:
    return _share_a_check(truth, other) and not any(origin in other.origins for origin in truth.origins)


def _share_a_check(truth: Truth, other: Truth) -> bool:
    return not set(truth.failed).isdisjoint(other.failed)


def _recipes(incident: Path, score: Score) -> list[Recipe]:
    """Files the post-mortem of each finding in a catalog, and reads back what the documents say to do."""
    project = read_project(incident)
    failing = failing_checks(project, load_run(project))
    with TemporaryDirectory() as home:
        catalog = EmbeddedCatalog(Store(Path(home)), "PROD")
        for number, finding in enumerate(score.findings):
            checks = [check for check in failing if check.id in finding.checks]
            case = Case(
                id=str(number), status="resolved", grade=finding.grade, checks=checks, causes=finding.causes
            )
            postmortems.file_postmortem(catalog, project, outbound(case, "catalog"))
        filed = postmortems.search(catalog)
    return [Recipe(source=each.urn, same_asset=True, probes=each.probes) for each in filed if each.probes]


def rerun(task: Task) -> list[Rerun]:
    truth, healthy = Truth.read(task.incident), healthy_build_of(task.incident)
    evidence = evidence_queries(task.incident)
    return [
        Rerun(
            incident=truth.id,
            kind=truth.kind,
            situation=situation,
            remembered=remembered,
            evidence=evidence,
            score=run(task.incident, truth, healthy, recipes)
            if any(map(provable, recipes))
            else task.without,
            without=task.without,
        )
        for situation, (remembered, recipes) in task.lessons.items()
    ]


def summarise_memory(reruns: list[Rerun]) -> Memory:
    groups: dict[Situation, list[Rerun]] = {"repeat": [], "look_alike": [], "other_cause": []}
    for each in reruns:
        groups[each.situation].append(each)
    return Memory(
        situations={name: _savings(group) for name, group in groups.items() if group}, reruns=reruns
    )


def _savings(reruns: list[Rerun]) -> Savings:
    ended = [each.ratio for each in reruns if each.score.by_recipe]
    return Savings(
        incidents=len(reruns),
        right=sum(each.score.right for each in reruns),
        right_without=sum(each.without.right for each in reruns),
        proven=sum(each.score.proven for each in reruns),
        proven_without=sum(each.without.proven for each in reruns),
        wrong_proofs=sum(each.score.wrong_proof for each in reruns),
        proofs_the_search_denies=sum(each.overreaches for each in reruns),
        ended_by_recipe=len(ended),
        median_ratio=round(median(each.ratio for each in reruns), 2),
        median_ratio_when_ended=round(median(ended), 2) if ended else None,
        median_question_ratio=round(median(each.question_ratio for each in reruns), 2),
        median_time_ratio=round(median(e.score.seconds / max(0.01, e.without.seconds) for e in reruns), 2),
        meet_target=sum(each.meets_target for each in reruns) if reruns[0].situation in SHARES else None,
    )
