"""One event in a case's life, as every channel is given it."""

from dataclasses import dataclass
from typing import Any, Literal

from rootcase.cases.models.alarm import Severity
from rootcase.cases.models.case import Case
from rootcase.cases.wording import clip
from rootcase.connectors.guard.gate import Cleared
from rootcase.connectors.headline import gist, title
from rootcase.connectors.owners import owners_of

Event = Literal["opened", "acknowledged", "dismissed", "resolved"]
Json = dict[str, Any]

MAX_LISTED = 50
MAX_TEXT = 1000


def events(case: Case) -> list[Event]:
    """All that has happened to a filed case, in order. Its status and verdict never go back."""
    happened: list[Event] = ["opened"]
    if case.verdict:
        happened.append("acknowledged" if case.verdict.decision == "acknowledge" else "dismissed")
    if case.status == "resolved":
        happened.append("resolved")
    return happened


@dataclass(frozen=True)
class Alert:
    event: Event
    case: Cleared
    key: str
    """The same for all of a case's events, and for no other case of any installation."""
    severity: Severity
    url: str

    def incident(self) -> Json:
        """Receivers depend on it. Fields may be added, never renamed."""
        case, verdict = self.case, self.case.verdict
        downstream = case.context.blast_radius if case.context else []
        return case.model_dump(
            mode="json", include={"id", "status", "grade", "opened_at", "recurrence_of"}
        ) | {
            "title": f"{title(case)}. {gist(case)}",
            "severity": self.severity,
            "url": self.url,
            "owners": owners_of(case)[:MAX_LISTED],
            "checks": [check.id for check in case.checks[:MAX_LISTED]],
            "causes": [
                cause.model_dump(include={"asset", "column", "kind", "grade"})
                | {"summary": clip(cause.summary, MAX_TEXT), "next_step": clip(cause.next_step, MAX_TEXT)}
                for cause in case.causes[:MAX_LISTED]
            ],
            "blast_radius": [asset.id for asset in downstream[:MAX_LISTED]],
            "diagnosis": clip(case.diagnosis.text, 4 * MAX_TEXT) if case.diagnosis else "",
            "verdict": verdict.model_dump(include={"decision", "by", "reason"}) if verdict else None,
        }
