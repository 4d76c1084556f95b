"""Adds outcomes up: overall, by kind and by project."""

from collections.abc import Callable, Sequence
from statistics import median

from rootcase.cases.models.finding import Record
from rootcase.scenarios.evaluation.score import Outcome, Score
from rootcase.scenarios.injector.change import Truth
from rootcase.scenarios.injector.kinds import KINDS


class Tally(Record):
    right: int
    proven: int
    wrong_proofs: int
    right_origin: int
    harmful_patches: int
    proven_with_witness: int
    unchecked: int
    """Incidents with a repair or a patch that could not be run."""
    median_seconds: float
    worst_seconds: float
    median_queries: float
    worst_queries: int


class Figures(Record):
    incidents: int
    valid: int
    with_witness: int
    engine: dict[str, Tally]
    simple: dict[str, int]
    """How many each simple method got right."""


class Miss(Record):
    method: str
    truth: Truth
    score: Score


class Summary(Record):
    overall: Figures
    by_project: dict[str, Figures]
    by_kind: dict[str, Figures]
    misses: list[Miss]
    """Each answer that was not right, or came with a harmful patch. Every wrong proof is among them."""
    unproven: list[Miss]
    """Each answer that was right, but not proven."""


def summarise(outcomes: Sequence[Outcome]) -> Summary:
    def by(mark: Callable[[Truth], str], order: Sequence[str]) -> dict[str, Figures]:
        groups = {name: [each for each in outcomes if mark(each.truth) == name] for name in order}
        return {name: _figures(group) for name, group in groups.items() if group}

    short = [
        Miss(method=method, truth=each.truth, score=score)
        for each in outcomes
        for method, score in each.scores.items()
        if not score.proven or score.harmful_patch
    ]
    return Summary(
        overall=_figures(outcomes),
        by_project=by(lambda truth: truth.project, sorted({each.truth.project for each in outcomes})),
        by_kind=by(lambda truth: truth.kind, KINDS),
        misses=[each for each in short if not each.score.right or each.score.harmful_patch],
        unproven=[each for each in short if each.score.right and not each.score.proven],
    )


def _figures(outcomes: Sequence[Outcome]) -> Figures:
    def hits(method: str) -> int:
        return sum(
            all(
                any(name.asset in getattr(each.guesses, method) for name in origin.names)
                for origin in each.truth.origins
            )
            for each in outcomes
        )

    return Figures(
        incidents=len(outcomes),
        valid=sum(each.truth.valid for each in outcomes),
        with_witness=sum(each.truth.has_witness for each in outcomes),
        engine={method: _tally(outcomes, method) for method in outcomes[0].scores},
        simple={method: hits(method) for method, _ in outcomes[0].guesses},
    )


def _tally(outcomes: Sequence[Outcome], method: str) -> Tally:
    scores = [each.scores[method] for each in outcomes]
    return Tally(
        right=sum(score.right for score in scores),
        proven=sum(score.proven for score in scores),
        wrong_proofs=sum(score.wrong_proof for score in scores),
        right_origin=sum(score.right_origin for score in scores),
        harmful_patches=sum(score.harmful_patch for score in scores),
        proven_with_witness=sum(each.scores[method].proven for each in outcomes if each.truth.has_witness),
        unchecked=sum(bool(score.unchecked) for score in scores),
        median_seconds=round(median(score.seconds for score in scores), 2),
        worst_seconds=max(score.seconds for score in scores),
        median_queries=median(score.queries for score in scores),
        worst_queries=max(score.queries for score in scores),
    )
