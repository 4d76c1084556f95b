"""The shape of `incident.incidents`, for the OpenAPI description."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from rootcase.cases.models.alarm import Severity
from rootcase.cases.models.case import Cost, Event, Status, Verdict
from rootcase.cases.models.finding import Cause, Grade, Observed, Slice
from rootcase.cases.models.proposal import Proposal


class Incident(BaseModel):
    """As `rootcase cases --json` prints it. Fields may be added, and are never renamed."""

    model_config = ConfigDict(extra="allow")

    id: str
    status: Status
    grade: Grade
    severity: Severity | None
    checks: list[str]
    causes: list[Cause]
    slices: list[Slice]
    changes: list[Observed]
    blast_radius: list[str]
    owners: list[str]
    diagnosis: str
    verdict: Verdict | None
    promotable: list[dict[str, Any]]
    promoted: list[str]
    proposals: list[Proposal]
    cost: Cost
    timeline: list[Event]


class Incidents(BaseModel):
    incidents: list[Incident]
