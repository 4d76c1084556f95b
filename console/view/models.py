"""All that the incident page shows. With its stages and their times, a view replays by itself."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from rootcase.cases.models.alarm import Alarm, Severity
from rootcase.cases.models.audit import Action
from rootcase.cases.models.case import Cost, Diagnosis, Status, Verdict
from rootcase.cases.models.finding import (
    Basis,
    CodeChange,
    Contrast,
    Grade,
    Observed,
    Onset,
    Query,
    Recall,
    Record,
    Replay,
    RuledOut,
    Scalar,
    Slice,
)
from rootcase.cases.models.investigator import InvestigatorStep
from rootcase.cases.models.lineage import Track
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.refusal import Refusal

StageName = Literal[
    "intake",
    "evidence",
    "verification",
    "investigator",
    "context",
    "diagnosis",
    "remedies",
    "write-back",
    "verdict",
    "resolution",
]


class CheckView(Record):
    id: str
    name: str
    kind: str
    assets: list[str] = []
    message: str = ""
    failing_rows: int | None = None
    error: str | None = None
    columns: list[str] = []
    sample: list[list[Scalar]] = []
    """Some failing rows, masked. A recording has none."""
    replay: Replay | None = None
    """The check without and with the repair. None when it was not replayed."""
    queries: list[str] = []


class CauseView(Record):
    key: str
    asset: str
    name: str
    """The asset's short name."""
    column: str | None = None
    kind: str
    grade: Grade
    summary: str
    next_step: str = ""
    rows: int | None = None
    where: str | None = None
    share: float | None = None
    history: str = ""
    witness: str = ""
    assumption: str = ""
    caveat: str = ""
    path: list[str] = []
    """Ids of the track's nodes, from the origin to a check."""
    repair: str | None = None
    repair_sql: dict[str, str] = {}
    replays: list[Replay] = []
    change: CodeChange | None = None
    onset: Onset | None = None
    contrast: Contrast | None = None
    """A recording has none."""
    queries: list[str] = []


class Stage(Record):
    """In order. A stage that only some cases have is listed only for those."""

    name: StageName
    state: Literal["done", "running", "waiting", "pending", "skipped"]
    """`waiting` is for a person, or for the checks to pass."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    summary: str = ""
    """Its last line in the timeline."""
    cost: Cost = Field(default_factory=Cost)
    queries: list[str] = []


class Moment(Record):
    """One step of a replay. What a stage found may be shown from that stage's first moment with `done`."""

    at: datetime
    offset: float
    """Seconds since the case opened."""
    stage: StageName
    topic: str
    """The stage, or something finer: `memory`, `patrol`."""
    text: str
    done: bool
    """Whether the stage had finished by then."""
    status: Status
    cost: Cost
    """The running totals."""


class RecallView(Recall):
    text: str


class RemedyView(Record):
    id: str
    kind: str
    title: str
    detail: str = ""
    command: str | None = None
    diff: str | None = None
    sql: str | None = None
    replays: list[Replay] = []
    effects: list[str] = []
    is_fix: bool = False
    contains_only: bool = False
    rank: int | None = None
    rank_reason: str = ""


class InvariantView(Record):
    """One that an acknowledgement may promote."""

    id: str
    asset: str
    basis: Basis
    statement: str
    meaning: str = ""
    sql: str
    violations: int | None = None
    promoted: bool = False


class PromotionView(Record):
    urn: str
    invariant: str
    asset: str
    statement: str
    promoted_at: datetime
    retired_at: datetime | None = None


class Link(Record):
    kind: Literal["temporal", "datahub", "slack", "github_issue", "github_pull"]
    url: str = Field(pattern=r"^https?://[^\s/\\][^\s\\]*$", max_length=4000)


class CaseView(Record):
    id: str
    """Not the id that was asked for, when that case joined this one."""
    status: Status
    grade: Grade | None
    """None until verification has ended."""
    finding: str
    """One sentence."""
    severity: Severity | None = None
    raised_by: Literal["dbt", "catalog", "patrol"] = "dbt"
    metadata_only: bool = False
    opened_at: datetime
    owners: list[str] = []
    """Who should give the verdict. Where the origin has no owner, they own something near it."""
    checks: list[CheckView] = []
    causes: list[CauseView] = []
    alarms: list[Alarm] = []
    diagnosis: Diagnosis | None = None
    track: Track = Track()
    stages: list[Stage] = []
    timeline: list[Moment] = []
    queries: list[Query] = []
    """What every list of query ids refers to. A recording has their SQL and row counts, and no rows."""
    slices: list[Slice] = []
    changes: list[Observed] = []
    """Measured, and neither a cause nor ruled out."""
    ruled_out: list[RuledOut] = []
    limits: list[str] = []
    steps: list[InvestigatorStep] = []
    recalls: list[RecallView] = []
    memory_notes: list[str] = []
    recurrence_of: str | None = None
    muted_by: str | None = None
    mutes_until: datetime | None = None
    """Until when a dismissal would keep the same failure from paging. None if it would not."""
    resolved_by_hand: bool = False
    """Someone resolved it in the catalog, so nothing has shown that its checks pass."""
    remedies: list[RemedyView] = []
    proposals: list[Proposal] = []
    invariants: list[InvariantView] = []
    promotions: list[PromotionView] = []
    verdict: Verdict | None = None
    refusals: list[Refusal] = []
    pending: dict[str, str] = {}
    """The outbound writes that are still owed, by destination, each with the reason."""
    audit: list[Action] = []
    cost: Cost = Field(default_factory=Cost)
    """So far, with the queries of a step that is still running."""
    links: list[Link] = []
    recorded: bool = False
    """It comes from a recording, so it takes no verdict."""


class RecordingSummary(Record):
    name: str
    finding: str
    grade: Grade | None
    repeat: bool
    """Whether the case is a recurrence."""
    queries: int


class Recordings(Record):
    recordings: list[RecordingSummary]
