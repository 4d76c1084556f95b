"""Checks that DataHub reported: whether the warehouse can run them, and their causes when it cannot."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from temporalio import activity

from rootcase.activities.intake.dbt_options import restored
from rootcase.activities.intake.warehouses import require_its_warehouse
from rootcase.activities.privacy.guardrail import open_guarded
from rootcase.activities.query_count import ticker
from rootcase.cases.models.case import Case, now
from rootcase.cases.models.finding import Check, Finding
from rootcase.cases.models.merging import changes_of, slices_of
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import open_catalog
from rootcase.errors import TransientError, UnsupportedWarehouse, UserError
from rootcase.proof.metadata.alarms import from_alarms, offer_rules
from rootcase.proof.metadata.causes import explain
from rootcase.proof.metadata.suspect import RECENT, span, when
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.session import Session

PATIENCE = 3
"""The attempt from which an outage is no longer waited for."""


@dataclass(frozen=True)
class Access:
    """As much of the project and its warehouse as can be had."""

    project: Project | None = None
    session: Session | None = None
    problem: str = ""

    def runs(self, check: Check) -> bool:
        if self.session is None:
            return False
        return check.at is None or check.invariant is not None or check.id in self.session.project.nodes

    def why_not(self, check: Check) -> str:
        if check.kind in ("run", "schema"):
            return f"A {'failed run' if check.kind == 'run' else 'schema change'} cannot be replayed."
        if check.kind == "patrol":
            return self.problem or "This alarm has no rule that the warehouse could run."
        return self.problem or (
            f"The catalog gives no dbt test of this project for {check.name}, "
            "and no single SELECT over the project's tables."
        )


@contextmanager
def open_access(
    settings: Settings, store: Store, case: Case, *, refresh: bool = False, stage: str = ""
) -> Iterator[Access]:
    """A dbt run's checks need the warehouse, so its errors are raised. DataHub's can do without,
    and so must those on a warehouse that has no adapter here.

    With a `stage`, the stored case keeps count of the queries while they run.
    """
    options = restored(case.dbt, settings.project_dir)
    with ExitStack() as stack:
        project, access = None, Access(problem="There is no dbt project in this folder.")
        try:
            if any(check.at is None or check.invariant or _is_dbt(check) for check in case.checks):
                session = stack.enter_context(
                    open_guarded(settings, store, options, refresh=refresh, case=case)
                )
                require_its_warehouse(case, session)
                access = Access(session.project, session)
                if stage:
                    session.warehouse.on_query = ticker(store, case.id, stage, session.warehouse.log)
            elif settings.has_project:
                access = Access(load_project(settings.project_dir, options))
        except (UserError, TransientError) as error:
            needed = any(check.at is None for check in case.checks)
            if (needed and not isinstance(error, UnsupportedWarehouse)) or _worth_waiting(error):
                raise
            with suppress(UserError):
                project = load_project(settings.project_dir, options)
            access = Access(project, problem=problem_of(error, settings))
        yield access


def from_metadata(
    settings: Settings, store: Store, case: Case, access: Access, proved: list[Finding]
) -> list[Finding]:
    """The engine's findings, with those of the metadata for each reported check that it left open."""
    explained = {check for found in proved if found.causes for check in found.checks}
    checks = [
        check for check in case.checks if (check.at or not access.runs(check)) and check.id not in explained
    ]
    ids = {check.id for check in checks}
    findings = [found for found in proved if not ids.issuperset(found.checks)]
    checks = [check for check in checks if not any(check.id in found.checks for found in findings)]
    raised = {alarm.check for alarm in case.alarms} if case.by_patrol else set()
    patrolled = [check for check in checks if check.id in raised]
    reported = [check for check in checks if check not in patrolled]
    searched = _search(settings, store, access.project, reported) if reported else []
    for found in from_alarms(case, patrolled) + searched:
        tried = [each for each in proved if set(each.checks) & set(found.checks)]
        found.slices = slices_of([*tried, found], found.checks)
        found.changes = changes_of([*tried, found])
        found.ruled_out = [suspect for each in tried for suspect in each.ruled_out] + found.ruled_out
        reasons = [_why_metadata(case, access, check) for check in checks if check.id in found.checks]
        found.limits = list(
            dict.fromkeys(reasons + [it for each in tried for it in each.limits] + found.limits)
        )
        findings.append(found)
    for found in findings:
        offer_rules(case, found)
        found.limits += [
            f"DataHub reports that {check.name} failed at {when(check.at)}, {span(now() - check.at)} ago."
            for check in case.checks
            if check.id in found.checks and check.kind != "schema" and check.at and now() - check.at > RECENT
        ]
    return findings


def problem_of(error: UserError | TransientError, settings: Settings) -> str:
    return str(error).replace(f"{settings.project_dir}{os.sep}", "")


def _search(settings: Settings, store: Store, project: Project | None, checks: list[Check]) -> list[Finding]:
    from rootcase.connectors.datahub.facts import gather
    from rootcase.connectors.datahub.graph.walk import Graph

    try:
        graph = Graph(open_catalog(settings, store), project)
        return explain([(check, gather(graph, check)) for check in checks])
    except (UserError, TransientError) as error:
        if _worth_waiting(error):
            raise
        limit = (
            f"The catalog could not be read, so nothing in it was ruled out. {problem_of(error, settings)}"
        )
        return [Finding(checks=[check.id for check in checks], grade="unexplained", limits=[limit])]


def _why_metadata(case: Case, access: Access, check: Check) -> str:
    if not access.runs(check):
        return f"Only the catalog's metadata was searched. {access.why_not(check)}"
    if any(found.check == check.id and found.passes for found in case.evidence):
        return f"{check.name} no longer fails in the warehouse, so only the catalog's metadata was searched."
    if check.kind == "patrol":
        return "The warehouse was searched, and showed no cause beyond what the patrol saw."
    return "The warehouse showed no cause, so the catalog's metadata was searched too."


def _is_dbt(check: Check) -> bool:
    return check.kind != "patrol" and not check.id.startswith("urn:li:")


def _worth_waiting(error: Exception) -> bool:
    return isinstance(error, TransientError) and activity.info().attempt < PATIENCE
