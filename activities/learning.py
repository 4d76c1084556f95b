"""Recording the baseline. It needs no workflow, so it runs in the caller's process."""

import logging

from rootcase.activities.intake.dbt_options import portable, restored
from rootcase.activities.intake.warehouses import adopt_cases, is_on
from rootcase.activities.privacy.guardrail import UNKNOWN_MARKS, open_guarded
from rootcase.cases.models.case import OPEN, DbtOptions
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.errors import TransientError, UnsupportedWarehouse, UserError
from rootcase.proof.baseline.recorder import Recorded, candidates, record_baseline
from rootcase.proof.baseline.records import Baseline
from rootcase.warehouse.dbt.nodes import Project, Run
from rootcase.warehouse.dbt.profile import load_target
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.results import load_run

logger = logging.getLogger(__name__)


def record(settings: Settings, store: Store, options: DbtOptions) -> Recorded:
    """A person says that the warehouse is healthy."""
    options = restored(portable(options, settings.project_dir), settings.project_dir)
    with open_guarded(settings, store, options, refresh=True) as session:
        if not session.pii.known:
            raise UserError(
                f"{UNKNOWN_MARKS}, so a baseline could keep personal data.",
                "Run `rootcase doctor` to see why DataHub does not answer.",
            )
        run = load_run(session.project, require_tests=False)
        suspected = _suspected(store, session.project, run, session.target.warehouse)
        return record_baseline(session, run, Baseline.of(store, session), suspected)


def learn_from_run(settings: Settings, store: Store, options: DbtOptions) -> None:
    """Record what the last dbt run vouches for. This is a side effect, so it never raises."""
    try:
        _learn(settings, store, restored(portable(options, settings.project_dir), settings.project_dir))
    except UnsupportedWarehouse:
        return  # Each case says so.
    except Exception as error:
        # Only our own errors are known to quote no data.
        known = isinstance(error, UserError | TransientError)
        logger.warning("The baseline was not updated: %s", error if known else type(error).__name__)


def _learn(settings: Settings, store: Store, options: DbtOptions) -> None:
    project = load_project(settings.project_dir, options)
    run, warehouse = load_run(project), load_target(project, options).warehouse
    baseline = Baseline(store, warehouse, project)
    skip, warnings = _suspected(store, project, run, warehouse), settings.include_warnings
    if candidates(project, run, baseline, skip, trusted=False, include_warnings=warnings)[0]:
        with open_guarded(settings, store, options, refresh=True) as session:
            if session.pii.known:
                record_baseline(session, run, baseline, skip, trusted=False)


def _suspected(store: Store, project: Project, run: Run, warehouse: str) -> set[str]:
    """The origins of the open cases, or all that is upstream of one that has none."""
    passed = {id_ for id_, result in run.results.items() if result.status == "pass"}
    found: set[str] = set()
    adopt_cases(store, project, warehouse)
    for case in store.list(OPEN):
        if is_on(case, warehouse) and not all(check.id in passed for check in case.checks):
            checked = [asset for check in case.checks for asset in check.assets if asset in project.nodes]
            found.update([cause.asset for cause in case.causes] or project.upstream(*checked))
    return found
