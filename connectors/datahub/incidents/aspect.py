"""A case as DataHub's `incidentInfo`."""

from urllib.parse import quote

from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import OPEN, Case, Status
from rootcase.cases.wording import clip
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import millis, stamp
from rootcase.connectors.datahub.context.gather import Reach

MAX_TITLE = 200
MAX_CHECKS_LISTED = 20
MAX_MODELS_LISTED = 200
WIDE_BLAST_RADIUS = 20
_HIGH, _MEDIUM, _LOW = 1, 2, 3
_PRIORITIES = {"critical": _HIGH, "high": _HIGH, "medium": _MEDIUM, "low": _LOW}
_TYPE_OF_DETECTOR = {
    "schema_drift": "DATA_SCHEMA",
    "freshness": "FRESHNESS",
    "volume": "VOLUME",
    "skew": "FIELD",
    "governance": "OPERATIONAL",
}
_RUN_LABEL = "Workflow run: "
_STAGES: dict[Status, str] = {
    "investigating": models.IncidentStageClass.TRIAGE,
    "awaiting_verdict": models.IncidentStageClass.TRIAGE,
    "acknowledged": models.IncidentStageClass.WORK_IN_PROGRESS,
    "dismissed": models.IncidentStageClass.NO_ACTION_REQUIRED,
    "resolved": models.IncidentStageClass.FIXED,
}
_TYPES = {
    "VOLUME": ("missing_rows", "duplicates", "conflicting_rows", "history_rows"),
    "FIELD": ("offset", "swapped", "wrong_values", "changed_value"),
    "FRESHNESS": ("stale_table",),
    "DATA_SCHEMA": ("renamed", "dropped", "retyped"),
    "OPERATIONAL": ("failed_job", "incremental_drift"),
    "SQL": ("code_change", "check_change", "outgrown_check", "fan_out", "tie", "coarse_grain", "rounding"),
}
_KIND_OF_CHECK = {
    "freshness": "FRESHNESS",
    "model": "OPERATIONAL",
    "run": "OPERATIONAL",
    "schema": "DATA_SCHEMA",
}
_PAGES = {"dataJob": "tasks", "dataFlow": "pipelines"}


def incident_info(
    case: Case, places: list[str], reach: Reach, run_url: str | None
) -> models.IncidentInfoClass:
    opened = stamp(case.opened_at)
    reported = (check.urn or check.id for check in case.checks)
    assertion = next((urn for urn in reported if urn.startswith("urn:li:assertion:")), None)
    owners = [*reach.owners, *(owner for each in case.threatened for owner in each.owners)]
    return models.IncidentInfoClass(
        type=_type(case),
        entities=places,
        title=_title(case),
        description=_description(case, run_url),
        priority=_PRIORITIES[case.severity] if case.severity else _priority(reach),
        assignees=[models.IncidentAssigneeClass(owner, opened) for owner in dict.fromkeys(owners)],
        status=incident_status(case),
        source=models.IncidentSourceClass("ASSERTION_FAILURE", sourceUrn=assertion),
        startedAt=millis(case.opened_at),
        created=opened,
    )


def incident_status(case: Case) -> models.IncidentStatusClass:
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


def incident_link(urn: str, incident: models.IncidentInfoClass, ui_url: str | None) -> str:
    """Its asset's Incidents tab in DataHub, or else its workflow run, or else its URN."""
    if ui_url and incident.entities:
        return incidents_tab(incident.entities[0], ui_url)
    last_line = (incident.description or "").rpartition("\n")[2]
    return last_line.removeprefix(_RUN_LABEL) if last_line.startswith(_RUN_LABEL) else urn


def incidents_tab(asset: str, ui_url: str) -> str:
    kind = urns.entity_type(asset)
    return f"{ui_url.rstrip('/')}/{_PAGES.get(kind, kind)}/{quote(asset, safe='')}/Incidents"


def _type(case: Case) -> str:
    if case.alarms and case.alarms[0].detector in _TYPE_OF_DETECTOR:
        return _TYPE_OF_DETECTOR[case.alarms[0].detector]
    if case.causes:
        cause = case.causes[0]
        if cause.kind == "moved" and not cause.column:
            return "VOLUME"
        named = (name for name, kinds in _TYPES.items() if cause.kind in kinds)
        return next(named, "FIELD" if cause.column else "SQL")
    types = {_KIND_OF_CHECK.get(check.kind, "SQL") for check in case.checks}
    return types.pop() if len(types) == 1 else "SQL"


def _priority(reach: Reach) -> int:
    """DataHub's highest priority, critical, is left for a person to give."""
    consumers = {urns.entity_type(urn) for urn in reach.hops} - {"dataset", "dataJob"}
    if consumers or len(reach.hops) >= WIDE_BLAST_RADIUS:
        return _HIGH
    return _MEDIUM if reach.hops else _LOW


def _title(case: Case) -> str:
    if case.causes:
        title = case.causes[0].summary
    else:
        title = f"Unexplained failure of {', '.join(check.name for check in case.checks)}"
    return clip(title, MAX_TITLE)


def _description(case: Case, run_url: str | None) -> str:
    paragraphs = [markdown(case.diagnosis.text)] if case.diagnosis else []
    if case.causes:
        causes = (f"- {cause.grade}: {markdown(cause.summary)}" for cause in case.causes)
        paragraphs.append("\n".join(["Causes:", *causes]))
    if threatened := case.threatened:
        lines = [
            f"- {markdown(f'{e.name} ({e.model}) {e.evidence}')}" for e in threatened[:MAX_MODELS_LISTED]
        ]
        if len(threatened) > MAX_MODELS_LISTED:
            lines.append(f"- and {len(threatened) - MAX_MODELS_LISTED} more")
        paragraphs.append("\n".join(["Models at risk:", *lines]))
    checks = [f"- {markdown(check.name)}" for check in case.checks[:MAX_CHECKS_LISTED]]
    if len(case.checks) > MAX_CHECKS_LISTED:
        checks.append(f"- and {len(case.checks) - MAX_CHECKS_LISTED} more")
    paragraphs.append("\n".join(["Failing checks:", *checks]))
    earlier = f" A recurrence of case `{case.recurrence_of}`." if case.recurrence_of else ""
    paragraphs.append(f"Rootcase case `{case.id}`, graded {case.grade}.{earlier}")
    if run_url:
        paragraphs.append(_RUN_LABEL + run_url)
    return "\n\n".join(paragraphs)


def markdown(text: str) -> str:
    """DataHub renders a description as Markdown, and this text can quote the warehouse."""
    return "".join(f"\\{c}" if c in "\\`*_[]<>#|~&$" else c for c in " ".join(text.split()))


def case_id_of(incident_urn: str) -> str | None:
    """The id of the case behind one of Rootcase's incidents. The store says whether it is this project's."""
    return incident_urn.rpartition("-")[2] if incident_urn.startswith("urn:li:incident:rootcase-") else None
