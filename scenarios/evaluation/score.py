"""Runs the engine on one staged incident, and holds its answer to the truth."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Field

from rootcase.cases.finding import Cause, Finding, Record
from rootcase.cases.recipe import Recipe
from rootcase.cases.settings import Settings, load_settings
from rootcase.cases.store import FILE_NAME, Store
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.evidence import collect
from rootcase.proof.intake import group_checks
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.together import questions_in
from rootcase.scenarios.evaluation.simple import Guesses, guess
from rootcase.scenarios.injector.bench import copy_environment, options_for, read_project
from rootcase.scenarios.injector.change import Origin, Truth
from rootcase.scenarios.injector.workshop import HEALTHY
from rootcase.warehouse.dbt.results import failing_checks, load_run
from rootcase.warehouse.session import open_session

HOME = ".rootcase"


class Found(Record):
    asset: str
    column: str | None
    kind: str
    grade: str
    summary: str
    caveat: str


class Marked(Record):
    right: bool
    proven: bool
    wrong_proof: bool

    @property
    def result(self) -> str:
        if self.wrong_proof:
            return "WRONG PROOF"
        return "proven" if self.proven else "right" if self.right else "missed"


class Score(Marked):
    seconds: float
    queries: int
    questions: int = 0
    """The same, with each part of a shared statement counted."""
    found: list[Found]
    limits: list[str] = []
    error: str | None = None
    by_recipe: bool = False
    """Whether recipes explained every check, so that no search was made."""
    findings: list[Finding] = Field(default=[], exclude=True)


class Outcome(Record):
    truth: Truth
    scores: dict[str, Score]
    """By method: with the baseline, and with none."""
    guesses: Guesses


def judge(origins: Sequence[Origin], causes: Sequence[Cause]) -> tuple[bool, bool, bool]:
    """Whether the causes are right, whether they are also proven, and whether any proof is wrong."""

    def names(cause: Cause, origin: Origin, *, or_no_column: bool = False) -> bool:
        if origin.column is None or (cause.column is None and or_no_column):
            return cause.asset == origin.asset
        return cause.asset == origin.asset and (cause.column or "").lower() == origin.column.lower()

    complete = all(any(names(cause, origin) for cause in causes) for origin in origins)
    right = complete and all(any(names(cause, origin) for origin in origins) for cause in causes)
    proofs = [cause for cause in causes if cause.grade == "proven"]
    wrong = any(not any(names(cause, origin, or_no_column=True) for origin in origins) for cause in proofs)
    return right, right and len(proofs) == len(causes), wrong


def learn(healthy: Path, incidents: Sequence[Path], *, again: bool) -> None:
    """Record a healthy build's baseline unless it has one, and hand it to the incidents that followed."""
    kept = healthy / HOME / FILE_NAME
    if again or not kept.exists():
        with TemporaryDirectory() as home:
            with open_session(
                _settings(healthy, home), options_for(healthy), env=copy_environment()
            ) as session:
                record_baseline(session, load_run(session.project), Baseline(Store(Path(home))))
            _install(Path(home, FILE_NAME), healthy)
    for incident in incidents:
        if again or not (incident / HOME / FILE_NAME).exists():
            _install(kept, incident)


def _install(store: Path, project: Path) -> None:
    partial = project / HOME / f"{FILE_NAME}.partial"
    partial.parent.mkdir(exist_ok=True)
    shutil.copyfile(store, partial)
    partial.replace(project / HOME / FILE_NAME)


def healthy_build_of(incident: Path) -> Path:
    return incident.parent / HEALTHY / Truth.read(incident).healthy


def score(incident: Path, methods: dict[str, bool]) -> Outcome:
    """`methods` says of each name whether it has the baseline."""
    truth, healthy = Truth.read(incident), healthy_build_of(incident)
    scores = {name: run(incident, truth, healthy if learned else None) for name, learned in methods.items()}
    return Outcome(truth=truth, scores=scores, guesses=guess(incident, healthy))


def _settings(project: Path, home: str) -> Settings:
    return load_settings(project, {"ROOTCASE_HOME": home})


def evidence_queries(incident: Path) -> int:
    """What a case is charged before the engine starts, for collecting the failing rows."""
    project, queries = read_project(incident), 0
    with TemporaryDirectory() as home:
        for checks in group_checks(project, failing_checks(project, load_run(project))):
            with open_session(
                _settings(incident, home), options_for(incident), env=copy_environment()
            ) as session:
                for check in checks:
                    collect(session, check)
            queries += len(session.warehouse.log)
    return queries


def run(incident: Path, truth: Truth, healthy: Path | None, recipes: Sequence[Recipe] = ()) -> Score:
    """Each run has a new home, so that nothing cached by one helps another."""
    findings: list[Finding] = []
    queries, questions, error = 0, 0, None
    project = read_project(incident)
    groups = group_checks(project, failing_checks(project, load_run(project)))
    with TemporaryDirectory() as home:
        if healthy:
            shutil.copy(healthy / HOME / FILE_NAME, home)
        settings, store = _settings(incident, home), Store(Path(home))
        started = time.monotonic()
        for checks in groups:
            with open_session(settings, options_for(incident), env=copy_environment()) as session:
                try:
                    findings += verify(session, checks, [], Baseline(store), recipes)
                except Exception as crash:  # As in the workflow, the checks are then left unexplained.
                    if isinstance(interrupt := crash.__cause__, KeyboardInterrupt):
                        raise interrupt from None  # DuckDB wraps a Ctrl-C that comes during a query.
                    error = session.pii.mask_sql(f"{type(crash).__name__}: {crash}".splitlines()[0])
            queries += len(session.warehouse.log)
            questions += sum(map(questions_in, session.warehouse.log))
        seconds = time.monotonic() - started
    causes = [cause for finding in findings for cause in finding.causes]
    right, proven, wrong_proof = judge(truth.origins, causes)
    return Score(
        right=right,
        proven=proven,
        wrong_proof=wrong_proof,
        seconds=round(seconds, 2),
        queries=queries,
        questions=questions,
        found=[Found(**cause.model_dump(include=set(Found.model_fields))) for cause in causes],
        limits=list(dict.fromkeys(limit for finding in findings for limit in finding.limits)),
        error=error,
        by_recipe=bool(findings)
        and all(any(r.proved or r.verified for r in each.recalls) for each in findings),
        findings=findings,
    )
