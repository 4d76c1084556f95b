"""Step 3: ask the catalog who owns the origin and what lies downstream."""

import time
from concurrent.futures import wait

from rootcase.activities import threads
from rootcase.activities.column_reach import trace_columns
from rootcase.activities.messages import Step
from rootcase.activities.step import Activities, charge, note, step
from rootcase.cases.models.case import Case, Context, Cost
from rootcase.cases.wording import count
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.context.gather import fetch_context
from rootcase.connectors.datahub.publishing.project import publish_project
from rootcase.errors import TransientError, UserError
from rootcase.warehouse.dbt.nodes import Project


class NoContext(UserError):
    """The server has had its time, retries included, so the case goes on without it."""


class ContextActivities(Activities):
    @step
    def fetch_context(self, request: Step) -> None:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.fetched >= progress.revision:
            return

        project = self.project(case)
        context = (self._from_server if self.settings.catalog.url else self._from_embedded)(project, case)
        if project:
            traced = trace_columns(project, case, context)
            context.column_edges = traced + [edge for edge in context.column_edges if edge not in traced]
        with self.store.edit(case.id) as (case, latest):
            case.context, latest.fetched = context, progress.revision
            charge(case, Cost(), started, stage="context")
            note(case, "context", f"Found {count(len(context.blast_radius), 'asset')} in the blast radius.")

    def _from_embedded(self, project: Project | None, case: Case) -> Context:
        catalog = open_catalog(self.settings, self.store)
        if project:
            publish_project(catalog, project)
        return fetch_context(catalog, project, case)

    def _from_server(self, project: Project | None, case: Case) -> Context:
        """A server is the team's own, so the project is published to it only on request."""
        seconds = self.settings.catalog.wait_seconds
        catalog = open_catalog(self.settings, self.store)
        fetching = threads.start(lambda: fetch_context(catalog, project, case))
        if wait([fetching], seconds).not_done:
            raise NoContext(f"DataHub did not answer within {seconds:g} s.")
        try:
            return fetching.result()
        except TransientError as error:
            raise NoContext(str(error)) from None
