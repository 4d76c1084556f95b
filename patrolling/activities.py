"""One pass of the patrol, from the detectors to stored cases. A command and the Schedule share it."""

import time
import uuid
from collections import Counter
from contextlib import suppress
from datetime import datetime

from rootcase.activities.intake.dbt_options import portable, restored
from rootcase.activities.intake.reported_checks import problem_of
from rootcase.activities.messages import Brief, Due, Order
from rootcase.activities.step import Activities, step
from rootcase.cases.models.alarm import Unchecked
from rootcase.cases.models.case import OPEN, DbtOptions, now
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.errors import TransientError, UserError
from rootcase.patrolling import history, priority
from rootcase.patrolling.history import Pass, Trigger
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import warehouse_of
from rootcase.warehouse.dbt.project import load_project


def make_pass(settings: Settings, store: Store, options: DbtOptions, trigger: Trigger) -> Pass:
    """Look, and store what follows. The cases' workflows have yet to be told. A failure is logged too."""
    started = time.monotonic()
    made = Pass(id=uuid.uuid4().hex, at=now(), trigger=trigger)
    try:
        _look(settings, store, portable(options, settings.project_dir), made)
    except (UserError, TransientError) as error:
        made = Pass(id=made.id, at=made.at, trigger=trigger, error=problem_of(error, settings))
    made.seconds = round(time.monotonic() - started, 3)
    history.record(store, made)
    return made


def unfiled(store: Store) -> list[str]:
    """Read from the store, so that what an interrupted pass left is taken up by the next."""
    cases = (store.load(case.id) for case in reversed(store.list(OPEN)))
    return [
        case.id for case, progress in cases if not progress.settled and (case.alarms or progress.revision)
    ]


class PatrolActivities(Activities):
    @step
    def patrol(self, _: None) -> Due:
        made = make_pass(self.settings, self.store, DbtOptions(), "schedule")
        if made.error:
            raise UserError(made.error)  # Shows as a failed run of the Schedule. The next one tries again.
        return Due(resolve=made.resolved, file=unfiled(self.store))

    @step
    def patrol_orders(self, due: Due) -> list[Order]:
        orders = []
        for case_id in due.resolve + due.file:
            case, progress = self.store.load(case_id)
            brief, trace = Brief.of(case, progress), progress.traceparent
            if case_id in due.resolve:
                orders.append(Order(brief, trace, "resolve"))
            elif not (progress.settled or progress.joined):
                orders.append(Order(brief, trace, "refresh" if progress.revision else None))
        return orders


def _look(settings: Settings, store: Store, options: DbtOptions, made: Pass) -> None:
    from rootcase.connectors.datahub import open_catalog
    from rootcase.connectors.datahub.graph.walk import Graph
    from rootcase.connectors.datahub.publishing.project import publish_project
    from rootcase.patrolling.detection import look
    from rootcase.patrolling.grouping import find_breaks
    from rootcase.patrolling.intake import Intake

    catalog = open_catalog(settings, store)
    project, problem = _project(settings, options)
    if project and not settings.catalog.url:
        publish_project(catalog, project)
    report = look(
        settings, store, catalog, project, at=made.at, options=restored(options, settings.project_dir)
    )
    if blind := next(
        (gap for gap in report.unchecked if not (gap.detector or gap.origin or gap.model)), None
    ):
        raise TransientError(blind.reason)

    graph = Graph(catalog, project)
    held = {alarm.origin: alarm for case in store.list(OPEN) for alarm in case.alarms}
    for origin, alarm in held.items():
        # Silence from a catalog that was emptied or swapped is not recovery.
        if not graph.knows(origin):
            report.unchecked.append(Unchecked(origin=origin, reason="The catalog does not know it."))
        elif alarm.node and problem:
            report.unchecked.append(Unchecked(origin=origin, reason="The dbt project could not be read."))
    alarms = [priority.rated(settings.patrol, alarm) for alarm in report.alarms]
    breaks = find_breaks(store, graph, alarms, made.at)
    warehouse = None
    with suppress(UserError):  # The catalog alone is patrolled then.
        warehouse = warehouse_of(project, restored(options, settings.project_dir)) if project else None
    with store.transaction():
        Intake(settings, store, report, made).take(breaks, options, warehouse)
    made.models, made.datasets = report.models, report.datasets
    made.alarms = dict(Counter(alarm.detector for alarm in alarms))
    made.unchecked, made.unchecked_count = report.unchecked, len(report.unchecked)
    made.silenced_count = len(made.silenced)
    made.notes = [*([problem] if problem else []), *report.notes, *_expired(settings, made.at)]


def _project(settings: Settings, options: DbtOptions) -> tuple[Project | None, str]:
    if not settings.has_project:
        return None, ""
    try:
        return load_project(settings.project_dir, restored(options, settings.project_dir)), ""
    except UserError as error:
        return None, f"Went on without the dbt project. {problem_of(error, settings)}"


def _expired(settings: Settings, at: datetime) -> list[str]:
    patrol = settings.patrol
    mutes = [mute for rules in (patrol, *patrol.teams.values()) for mute in rules.mutes]
    return [f"The mute of {m.asset} ended on {m.until:%Y-%m-%d}: {m.reason}" for m in mutes if m.until < at]
