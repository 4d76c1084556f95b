"""What passes between the workflow and its activities: ids and short summaries, never data."""

from dataclasses import dataclass, field
from typing import Literal

from rootcase.cases.models.case import Case, Status, Verdict
from rootcase.cases.models.finding import Grade
from rootcase.cases.models.progress import Progress
from rootcase.cases.models.proposal import Decision

# The types of failure that an activity can raise.
USER_ERROR = "UserError"
STALE = "StaleResults"
TRANSIENT = "TransientError"
UNEXPECTED = "UnexpectedError"
KEEP = "keep"
"""The detail of a failure after which the case is still filed."""

MAX_LISTED = 10


@dataclass(frozen=True)
class Step:
    case_id: str
    failure: str = ""
    """Why the step before this one gave up, when it did."""


@dataclass(frozen=True)
class DiagnosisStep:
    case_id: str
    context_failure: str = ""
    template_only: bool = False


@dataclass(frozen=True)
class Ruling:
    case_id: str
    verdict: Verdict
    failure: str = ""
    """Why it could not be applied. Then it is only recorded."""


@dataclass(frozen=True)
class Choice:
    case_id: str
    decision: Decision


@dataclass(frozen=True)
class Approval:
    case_id: str
    proposal: str
    failure: str = ""
    """Why the step before this one gave up, when it did."""


@dataclass(frozen=True)
class Nudge:
    case_id: str
    level: str


@dataclass(frozen=True)
class Brief:
    """A case in a few words. It is a workflow's input and result, and what Temporal's UI shows."""

    case_id: str
    workflow_id: str
    title: str
    revision: int
    """Of the findings. Zero until verification has run."""
    filed: int
    """The revision that has been written back."""
    status: Status
    grade: Grade
    assets: list[str] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    offered: dict[str, str] = field(default_factory=dict)
    """The invariants that an acknowledgement may promote, by id."""
    note: str = ""
    reported: bool = False
    """Whether DataHub reported it, so that no command is waiting to be told of a mistake."""
    proposed: dict[str, str] = field(default_factory=dict)
    """The kinds of the proposals that wait for approval, by id."""
    approved: list[str] = field(default_factory=list)
    """The proposals that are yet to be carried out."""
    nudges: dict[str, float] = field(default_factory=dict)
    """When to remind and to escalate, in epoch seconds."""

    @staticmethod
    def of(case: Case, progress: Progress, note: str = "") -> "Brief":
        assets = case.places
        more = f" and {len(case.checks) - 1} more" if len(case.checks) > 1 else ""
        # A cause's summary and a rule's statement can quote values, so neither is used here.
        return Brief(
            case_id=case.id,
            workflow_id=progress.workflow_id,
            title=f"{case.checks[0].name[:120]}{more}",
            revision=progress.revision,
            filed=progress.filed,
            status=case.status,
            grade=case.grade,
            assets=list(dict.fromkeys(assets))[:MAX_LISTED],
            causes=[
                f"{cause.kind} in {cause.asset}" + (f" ({cause.column})" if cause.column else "")
                for cause in case.causes[:MAX_LISTED]
            ],
            offered={
                rule.id: f"{rule.rule}({', '.join(rule.columns)}) on {rule.asset}"[:200]
                for rule in case.promotable[:MAX_LISTED]
            },
            note=note,
            reported=any(check.at for check in case.checks),
            proposed={each.id: each.kind for each in case.proposals if each.status == "pending"},
            approved=[each.id for each in case.proposals if each.unfinished],
            nudges=progress.nudges if case.status == "awaiting_verdict" else {},
        )


@dataclass(frozen=True)
class Outcome:
    """Where verification put the checks."""

    own: Brief
    """The workflow's own case, or the open case that it joined."""
    others: list[Brief] = field(default_factory=list)
    """Cases that were split off, or joined and changed. Each has write-back to do."""
    held: bool = False
    """Whether nothing is claimed yet, because the investigator goes first."""


@dataclass(frozen=True)
class Awaited:
    """What a caller waits for, beyond the workflow having nothing left to do."""

    revision: int
    """Of the findings, which must be filed."""
    proposals: list[str] = field(default_factory=list)
    """Those that must have been carried out, if they are approved."""
    request_id: str = ""
    """Of the verdict or the decision that the caller sent."""


@dataclass(frozen=True)
class Round:
    """One try at each write that a destination is owed."""

    destination: str
    until_sent: bool = False
    """Whether to repeat it for as long as a write is left. Otherwise a command may be waiting."""


@dataclass(frozen=True)
class Turn:
    case_id: str
    number: int


@dataclass(frozen=True)
class Move:
    """What the investigator chose."""

    tool: str
    done: bool
    """Whether there is no call left to make."""


EventKind = Literal["assertion", "run", "schema", "verdict", "test"]
Happened = Literal["failed", "passed", "changed", "acknowledged", "dismissed", "fixed", "resolved"]


@dataclass(frozen=True)
class CatalogEvent:
    """What DataHub reported, from either envelope."""

    kind: EventKind
    happened: Happened
    urn: str
    """The assertion, the pipeline run, the dataset or the incident."""
    run: str
    """Tells this occurrence from the others of its URN."""
    logged_ms: int
    ran_ms: int | None = None
    assertee: str | None = None
    by: str | None = None
    """The URN of who gave a verdict."""
    tries: int = 0
    """How often the catalog could not say what this event is about."""


@dataclass(frozen=True)
class Backlog:
    """The inbox's input."""

    batch_seconds: float
    deferred: list[CatalogEvent] = field(default_factory=list)
    learn: bool = False


@dataclass(frozen=True)
class Debounce:
    """The ingest workflow's input."""

    seconds: float


@dataclass(frozen=True)
class Landed:
    waiting: bool
    """Whether an arrival has yet to be taken in."""


@dataclass(frozen=True)
class Order:
    """Have a case's workflow running, and send it a signal."""

    brief: Brief
    traceparent: str
    signal: Literal["verdict", "resolve", "refresh"] | None = None
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Taken:
    """What became of a batch of events."""

    orders: list[Order]
    deferred: list[CatalogEvent]
    unfinished: bool
    """Whether a case that DataHub reported on has yet to be filed."""
    learn: bool
    """Whether the batch told of a run that the baseline may learn from."""


@dataclass(frozen=True)
class Due:
    """The cases whose workflows a pass of the patrol has news for."""

    resolve: list[str] = field(default_factory=list)
    file: list[str] = field(default_factory=list)
