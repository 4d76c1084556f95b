"""A case as DataHub's `incidentInfo`."""

from datahub.metadata import schema_classes as models

from rootcase.cases.case import OPEN, Case, Status
from rootcase.connectors.catalog import urns
from rootcase.connectors.catalog.context import Reach
from rootcase.connectors.catalog.proposals import millis, stamp
from rootcase.warehouse.dbt.nodes import Project

MAX_TITLE = 200
MAX_CHECKS_LISTED = 20
_HIGH, _MEDIUM, _LOW = 1, 2, 3
_RUN_LABEL = "Workflow run: "
_STAGES: dict[Status, str] = {
    "investigating": models.IncidentStageClass.TRIAGE,
    "awaiting_verdict": models.IncidentStageClass.TRIAGE,
    "acknowledged": models.IncidentStageClass.WORK_IN_PROGRESS,
    "dismissed": models.IncidentStageClass.NO_ACTION_REQUIRED,
    "resolved": models.IncidentStageClass.FIXED,
}


def incident_info(
    project: Project, env: str, case: Case, reach: Reach, run_url: str | None
) -> models.IncidentInfoClass:
    opened = stamp(case.opened_at)
    assertion = next((check.id for check in case.checks if check.kind == "assertion"), None)
    return models.IncidentInfoClass(
        type=_type(case),
        # An incident must be on something, even when its assets have left the project.
        entities=list(reach.origins) or [urns.project_urn(project, env)],
        title=_title(case),
        description=_description(case, run_url),
        priority=_priority(reach),
        assignees=[models.IncidentAssigneeClass(owner, opened) for owner in reach.owners],
        status=_status(case),
        source=models.IncidentSourceClass("ASSERTION_FAILURE", sourceUrn=assertion),
        startedAt=millis(case.opened_at),
        created=opened,
    )


def _status(case: Case) -> models.IncidentStatusClass:
    message = None
    if case.status == "resolved":
        message = "The checks pass again."
    elif case.verdict and case.status in ("acknowledged", "dismissed"):
        message = f"{case.status.capitalize()} by {case.verdict.by}. {case.verdict.reason}".strip()
    return models.IncidentStatusClass(
        state="ACTIVE" if case.status in OPEN else "RESOLVED",
        stage=_STAGES[case.status],
        message=message,
        lastUpdated=stamp(),
    )


def linked_run(incident: models.IncidentInfoClass) -> str | None:
    last_line = (incident.description or "").rpartition("\n")[2]
    return last_line.removeprefix(_RUN_LABEL) if last_line.startswith(_RUN_LABEL) else None


def _type(case: Case) -> str:
    kinds = {check.kind for check in case.checks}
    if kinds == {"freshness"}:
        return models.IncidentTypeClass.FRESHNESS
    if kinds == {"model"}:
        return models.IncidentTypeClass.OPERATIONAL
    if any(cause.column for cause in case.causes):
        return models.IncidentTypeClass.FIELD
    return models.IncidentTypeClass.SQL


def _priority(reach: Reach) -> int:
    """DataHub's highest priority, critical, is left for a person to give."""
    if any(urns.entity_type(urn) != "dataset" for urn in reach.hops):
        return _HIGH
    return _MEDIUM if reach.hops else _LOW


def _title(case: Case) -> str:
    if case.causes:
        title = case.causes[0].summary
    else:
        title = f"Unexplained failure of {', '.join(check.name for check in case.checks)}"
    title = " ".join(title.split())
    return title if len(title) <= MAX_TITLE else title[: MAX_TITLE - 1] + "…"


def _description(case: Case, run_url: str | None) -> str:
    paragraphs = [_markdown(case.diagnosis.text)] if case.diagnosis else []
    if case.causes:
        causes = (f"- {cause.grade}: {_markdown(cause.summary)}" for cause in case.causes)
        paragraphs.append("\n".join(["Causes:", *causes]))
    checks = [f"- {_markdown(check.name)}" for check in case.checks[:MAX_CHECKS_LISTED]]
    if len(case.checks) > MAX_CHECKS_LISTED:
        checks.append(f"- and {len(case.checks) - MAX_CHECKS_LISTED} more")
    paragraphs.append("\n".join(["Failing checks:", *checks]))
    earlier = f" A recurrence of case `{case.recurrence_of}`." if case.recurrence_of else ""
    paragraphs.append(f"Rootcase case `{case.id}`, graded {case.grade}.{earlier}")
    if run_url:
        paragraphs.append(_RUN_LABEL + run_url)
    return "\n\n".join(paragraphs)


def _markdown(text: str) -> str:
    """DataHub renders a description as Markdown, and this text can quote the warehouse."""
    return "".join(f"\\{c}" if c in "\\`*_[]<>#|~&$" else c for c in " ".join(text.split()))


def case_id_of(incident_urn: str) -> str | None:
    """The id of the case behind one of Rootcase's incidents. The store says whether it is this project's."""
    return incident_urn.rpartition("-")[2] if incident_urn.startswith("urn:li:incident:rootcase-") else None
