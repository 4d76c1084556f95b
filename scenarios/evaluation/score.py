"""Runs the engine on one staged incident, and has its answer marked."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Check, Finding, Record
from rootcase.cases.models.remedy import Remedy
from rootcase.cases.store import FILE_NAME, Store
from rootcase.config.settings import Settings, load_settings
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.evidence import collect
from rootcase.proof.grouping import group_checks
from rootcase.remedies.plan import plan_remedies
from rootcase.scenarios.evaluation.marks import Marked, mark
from rootcase.scenarios.evaluation.simple import Guesses, guess
from rootcase.scenarios.injector.bench import copy_environment, options_for, read_project
from rootcase.scenarios.injector.change import Truth
from rootcase.scenarios.injector.workshop import HEALTHY
from rootcase.warehouse.dbt.results import failing_checks, load_run
from rootcase.warehouse.session import Session, open_session

HOME = ".rootcase"


class Found(Record):
    asset: str
    column: str | None
    kind: str
    grade: str
    summary: str
    caveat: str
    rows: int | None = None
    witness: str = ""


class Score(Marked):
    seconds: float
    queries: int
    found: list[Found]
    limits: list[str] = []
    error: str | None = None


class Outcome(Record):
    truth: Truth
    scores: dict[str, Score]
    """By method: with the baseline, and with none."""
    guesses: Guesses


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
    scores = {name: _run(incident, healthy if learned else None) for name, learned in methods.items()}
    return Outcome(truth=truth, scores=scores, guesses=guess(incident, healthy))


def _settings(project: Path, home: str) -> Settings:
    return load_settings(project, {"ROOTCASE_HOME": home})


def _run(incident: Path, healthy: Path | None) -> Score:
    """Each run has a new home, so that nothing cached by one helps another."""
    findings: list[Finding] = []
    remedies: list[Remedy] = []
    seconds, queries, error = 0.0, 0, None
    project = read_project(incident)
    with TemporaryDirectory() as home:
        if healthy:
            shutil.copy(healthy / HOME / FILE_NAME, home)
        settings, baseline = _settings(incident, home), Baseline(Store(Path(home)))
        for checks in group_checks(project, failing_checks(project, load_run(project))):
            started = time.monotonic()
            with open_session(settings, options_for(incident), env=copy_environment()) as session:
                try:
                    try:
                        found = verify(session, checks, [], baseline)
                    finally:
                        seconds += time.monotonic() - started
                        queries += len(session.warehouse.log)
                    findings += found
                    for finding in (finding for finding in found if finding.causes):
                        remedies += plan_remedies(session, _case(session, checks, finding), baseline)
                except Exception as crash:  # As in the workflow, the checks are then left unexplained.
                    if isinstance(interrupt := crash.__cause__, KeyboardInterrupt):
                        raise interrupt from None  # DuckDB wraps a Ctrl-C that comes during a query.
                    error = session.pii.mask_sql(f"{type(crash).__name__}: {crash}".splitlines()[0])
    causes = [cause for finding in findings for cause in finding.causes]
    return Score(
        **mark(incident, causes, remedies).model_dump(),
        seconds=round(seconds, 2),
        queries=queries,
        found=[Found(**cause.model_dump(include=set(Found.model_fields))) for cause in causes],
        limits=list(dict.fromkeys(limit for finding in findings for limit in finding.limits)),
        error=error,
    )


def _case(session: Session, checks: Sequence[Check], finding: Finding) -> Case:
    own = [check for check in checks if check.id in finding.checks]
    evidence = [collect(session, check) for check in own]
    return Case(id="evaluated", grade=finding.grade, checks=own, evidence=evidence, causes=finding.causes)
