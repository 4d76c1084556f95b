"""The inbox's steps: DataHub's events become cases, and orders for the cases' workflows."""

from rootcase.activities.events.cases import open_cases
from rootcase.activities.events.checks import Describer
from rootcase.activities.events.orders import follow_up, verdict_orders
from rootcase.activities.learning import learn_from_run
from rootcase.activities.messages import CatalogEvent, Taken
from rootcase.activities.step import Activities, step
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store.tables import trigger_heartbeat
from rootcase.errors import TransientError, UserError
from rootcase.warehouse.dbt.artifacts import RUN_RESULTS


class EventActivities(Activities):
    @step
    def take_events(self, events: list[CatalogEvent]) -> Taken:
        try:
            return self._take(events)
        except UserError as error:
            # No command is there to run again, so the events wait until a person has mended it.
            raise TransientError(str(error)) from None

    @step
    def learn_from_run(self, _: None) -> None:
        project = self.project()
        if project and (project.target_dir / RUN_RESULTS).is_file():
            learn_from_run(self.settings, self.store, DbtOptions())

    def _take(self, events: list[CatalogEvent]) -> Taken:
        for event in events:
            if event.kind == "test":
                trigger_heartbeat.record_test_event(self.store, event.run)
        alarms = [event for event in events if event.kind in ("assertion", "run", "schema")]
        project = self.project() if alarms else None
        described, deferred = Describer(self.settings, self.store, project).describe(alarms)
        if described:
            open_cases(self.settings, self.store, project, described)
        verdicts = list(verdict_orders(self.store, [event for event in events if event.kind == "verdict"]))
        orders, unfinished = follow_up(self.store)
        learn = project is not None and any(event.kind == "assertion" for event in alarms)
        return Taken(verdicts + orders, deferred, unfinished, learn)
