"""Step 3: ask the catalog who owns the origin and what lies downstream."""

import time

from rootcase.activities.messages import Step
from rootcase.activities.step import Activities, charge, note, step
from rootcase.cases.case import Cost
from rootcase.cases.wording import count
from rootcase.connectors.catalog import open_catalog
from rootcase.connectors.catalog.context import fetch_context
from rootcase.connectors.catalog.sync import publish_project


class ContextActivities(Activities):
    @step
    def fetch_context(self, request: Step) -> None:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.fetched >= progress.revision:
            return

        project = self.project(case)
        catalog = open_catalog(self.settings, self.store)
        publish_project(catalog, project)
        context = fetch_context(catalog, project, case)
        with self.store.edit(case.id) as (case, latest):
            case.context, latest.fetched = context, progress.revision
            charge(case, Cost(), started)
            note(case, "context", f"Found {count(len(context.blast_radius), 'asset')} in the blast radius.")
