"""What one pass of the patrol found, and what it could not check."""

from datetime import datetime
from typing import Literal

from rootcase.cases.models.finding import Invariant, Record, Scalar

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")


class Reach(Record):
    """How a break gets to one production model."""

    model: str
    """The model's URN."""
    name: str = ""
    features: list[str] = []
    """The URNs of its features that depend on the origin. Empty when only its training does."""
    path: list[str] = []
    """URNs from the origin to the model, both included."""
    evidence: str = ""
    owners: list[str] = []
    """The URNs of the model's owners, else of its group's."""


class Alarm(Record):
    """One break at one origin, with every production model that it threatens."""

    detector: str
    """Such as `schema_drift`, `upstream_quality`, `skew`, `governance`, `freshness` or `volume`."""
    origin: str
    """The dataset's URN. Of siblings, the one that stands for them all."""
    column: str | None = None
    kind: str = ""
    """What happened, where a detector tells several things apart: `renamed_column`, `no_owner`."""
    subject: str = ""
    """What tells two alarms of one detector on one column apart, such as an assertion's URN."""
    summary: str
    next_step: str = ""
    severity: Severity = "medium"
    models: list[Reach] = []
    invariant: Invariant | None = None
    """Set when the origin is in the dbt project, so that the warehouse can run the rule."""
    renamed_to: str | None = None
    assertion: str | None = None
    """The URN of the assertion that is failing, or that declares the SLA."""
    since: datetime | None = None
    figures: dict[str, Scalar] = {}
    node: str | None = None
    """The origin's dbt unique id, if the project has it."""
    owners: list[str] = []
    """The URNs of the origin's owners."""
    check: str = ""
    """On a case, the id of the check that it belongs to. Of those that share one, the first is the break."""

    @property
    def key(self) -> str:
        """The same in every pass for as long as the break lasts."""
        key = f"{self.detector}|{self.origin}|{(self.column or '').lower()}"
        return f"{key}|{self.subject}" if self.subject else key


class Unchecked(Record):
    """Something that a pass could not look at. A field left as None stands for any value."""

    detector: str | None = None
    origin: str | None = None
    column: str | None = None
    subject: str | None = None
    model: str | None = None
    """The model that went without the check. With no `origin`, no alarm is hidden by it."""
    reason: str

    def covers(self, alarm: Alarm) -> bool:
        """Whether the alarm may be missing from the pass only because this was not checked."""
        return (
            (self.origin == alarm.origin or (self.origin is None and self.model is None))
            and self.detector in (None, alarm.detector)
            and self.subject in (None, alarm.subject)
            and (self.column is None or self.column.lower() == (alarm.column or "").lower())
        )


class PatrolReport(Record):
    alarms: list[Alarm] = []
    """The most severe first, then those that reach the most models."""
    unchecked: list[Unchecked] = []
    notes: list[str] = []
    """What a reader should know of the pass as a whole, such as that no model is in production."""
    models: int = 0
    """Production models."""
    datasets: int = 0
    seconds: float = 0.0

    def cleared(self, alarm: Alarm) -> bool:
        """Whether an earlier pass's alarm was seen to be gone."""
        ringing = any(found.key == alarm.key for found in self.alarms)
        return not ringing and not any(gap.covers(alarm) for gap in self.unchecked)
