"""Step 5: file the incident in the catalog."""

import time
from urllib.parse import quote

from temporalio import activity

from rootcase.activities.messages import Brief, Step
from rootcase.activities.step import Activities, charge, note, step
from rootcase.cases.case import Cost
from rootcase.cases.settings import Settings
from rootcase.cases.store import Store
from rootcase.connectors.catalog import open_catalog
from rootcase.connectors.catalog.writeback import file_incident, update_incident


class WriteBackActivities(Activities):
    def __init__(self, settings: Settings, store: Store, ui_url: str | None) -> None:
        super().__init__(settings, store)
        self.ui_url = ui_url

    @step
    def write_back(self, request: Step) -> Brief:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.filed >= progress.diagnosed:
            return Brief.of(case, progress)

        project = self.project(case)
        catalog = open_catalog(self.settings, self.store)
        # The embedded catalog is in the store, so the incident and the case commit together.
        with self.store.edit(case.id) as (case, progress):
            if case.status == "investigating":
                case.status = "awaiting_verdict"
            if case.incident_urn is None:
                case.incident_urn = file_incident(catalog, project, case, self._run_url())
                note(case, "write-back", "Filed the incident in the catalog.")
            else:
                update_incident(catalog, project, case)
                note(case, "write-back", "Updated the incident in the catalog.")
            progress.filed = progress.diagnosed
            charge(case, Cost(), started)
        return Brief.of(case, progress)

    def _run_url(self) -> str | None:
        info = activity.info()
        path = f"namespaces/{quote(info.namespace)}/workflows/{quote(info.workflow_id or '')}"
        return f"{self.ui_url}/{path}" if self.ui_url else None
