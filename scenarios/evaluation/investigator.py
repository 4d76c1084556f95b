"""Runs the investigator, with the configured models, on injected incidents that the engine leaves open."""

import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from rootcase.activities.investigator.turns import act, think
from rootcase.cases.models.case import Case, Cost
from rootcase.cases.models.finding import Finding, Record
from rootcase.cases.models.investigator import Held, InvestigatorStep
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import FILE_NAME, Store
from rootcase.config.settings import Settings, load_settings
from rootcase.connectors.llm.providers import configured
from rootcase.errors import UserError
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from rootcase.scenarios.evaluation.marks import Marked, mark
from rootcase.scenarios.evaluation.run import METHODS, OnProgress, Plan, evaluate
from rootcase.scenarios.evaluation.score import HOME, healthy_build_of
from rootcase.scenarios.injector.bench import copy_environment, options_for, read_project
from rootcase.scenarios.injector.change import Truth
from rootcase.warehouse.dbt.results import failing_checks, load_run
from rootcase.warehouse.session import open_session


class Attempt(Marked):
    incident: str
    method: str
    cost: Cost
    steps: list[InvestigatorStep]


class Measurement(Record):
    incidents: int
    attempts: list[Attempt]
    """One for each incident and method in which the engine named no cause."""


def measure(plan: Plan, models: Settings, on_progress: OnProgress) -> Measurement:
    """`models` gives the providers and the budgets, which apply to each attempt."""
    if not configured(models.llm):
        raise UserError(
            "No model is configured, so there is no investigator to measure.",
            "Set ANTHROPIC_API_KEY, or add an endpoint under [llm] in rootcase.toml.",
        )
    with TemporaryDirectory(prefix="rootcase-eval-") as scratch:
        keep = plan.keep or Path(scratch)
        summary, attempts = evaluate(replace(plan, keep=keep), on_progress), []
        for miss in summary.misses:
            if miss.method in METHODS and not (miss.score.found or miss.score.error):
                on_progress("investigator", f"{miss.truth.id}, {miss.method}")
                attempts.append(attempt(keep / miss.truth.id, miss.method, models))
    return Measurement(incidents=summary.overall.incidents, attempts=attempts)


def attempt(incident: Path, method: str, models: Settings) -> Attempt:
    truth, project = Truth.read(incident), read_project(incident)
    case = Case(id=truth.id, checks=failing_checks(project, load_run(project)))
    with TemporaryDirectory() as home:
        if METHODS[method]:
            shutil.copy(healthy_build_of(incident) / HOME / FILE_NAME, home)
        settings, store = load_settings(incident, {"ROOTCASE_HOME": home}), Store(Path(home))
        settings.llm, settings.investigator = models.llm, models.investigator
        with open_session(settings, options_for(incident), env=copy_environment()) as session:
            findings: list[Finding] = verify(session, case.checks, [], Baseline(store))
            unexplained = [check for found in findings if not found.causes for check in found.checks]
            store.put(case, Progress(held=Held(findings=findings, checks=unexplained)))
            for number in count(1):
                if (step := think(settings, store, case.id, number)).tool == "stop":
                    break
                if not step.outcome:
                    act(session, store, case.id, number)
        case, progress = store.load(case.id)
    causes = [cause for found in (progress.held.findings if progress.held else ()) for cause in found.causes]
    return Attempt(
        incident=truth.id,
        method=method,
        **mark(incident, causes).model_dump(),
        cost=case.cost,
        steps=case.steps,
    )
