"""The stored record of one incident."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from rootcase.cases.models.alarm import SEVERITIES, Alarm, Reach, Severity
from rootcase.cases.models.audit import Action
from rootcase.cases.models.finding import (
    Cause,
    Check,
    Evidence,
    Grade,
    Invariant,
    Observed,
    Recall,
    Record,
    RuledOut,
    Slice,
)
from rootcase.cases.models.investigator import InvestigatorStep
from rootcase.cases.models.lineage import ColumnEdge
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.refusal import Refusal
from rootcase.cases.models.remedy import Remedy

Status = Literal["investigating", "awaiting_verdict", "acknowledged", "dismissed", "resolved"]
OPEN: tuple[Status, ...] = ("investigating", "awaiting_verdict", "acknowledged")


def now() -> datetime:
    return datetime.now(UTC)


class DbtOptions(Record):
    """dbt's own flags, as given on the command line. Unset ones fall back as they do in dbt."""

    profiles_dir: str | None = None
    profile: str | None = None
    target: str | None = None
    target_path: str | None = None
    state: str | None = None


class AssetContext(Record):
    """What the catalog knows of one asset."""

    id: str
    """The dbt unique id where dbt knows the asset, else its URN."""
    urn: str
    name: str
    type: str
    hops: int = 0
    owners: list[str] = []
    tags: list[str] = []
    terms: list[str] = []
    domains: list[str] = []


class Context(Record):
    origins: list[AssetContext] = []
    """The causes' assets, or the checked assets when there is no cause."""
    blast_radius: list[AssetContext] = []
    owners: list[str] = []
    """Who should give the verdict."""
    degraded: str | None = None
    """Why the context is incomplete, when it is."""
    upstream: list[AssetContext] = []
    """The nearest assets that feed the checked ones, when there is no cause."""
    edges: list[tuple[str, str]] = []
    """The lineage among all of these, as ids, the upstream one first."""
    column_edges: list[ColumnEdge] = []
    """Where the columns at fault go."""


class Diagnosis(Record):
    root_cause: str
    mechanism: str
    impact: str
    next_step: str
    author: str
    """`template`, or the name of the model that wrote it."""
    fallback_reason: str | None = None
    """Why the template stood in for a configured model."""

    @property
    def text(self) -> str:
        return " ".join((self.root_cause, self.mechanism, self.impact, self.next_step))


class Verdict(Record):
    """The payload of the workflow's `verdict` signal."""

    decision: Literal["acknowledge", "dismiss"]
    by: str = "unknown"
    reason: str = ""
    invariants: list[str] | None = None
    """Ids of the invariants to promote. None promotes all that are offered."""
    request_id: str = ""
    """Lets a sender tell whether the verdict that won was its own."""


class Promotion(Record):
    """An invariant that a person ratified, as a GX suite registered in the catalog."""

    urn: str
    case_id: str
    invariant: Invariant
    suite: str
    """The GX suite as JSON."""
    warehouse: str = ""
    promoted_at: datetime = Field(default_factory=now)
    retired_at: datetime | None = None


class AssertionResult(Record):
    """One run of a promotion. When it could not run, `error` says why and nothing was measured."""

    urn: str
    passed: bool
    violations: int | None = None
    error: str | None = None


class Cost(Record):
    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    unpriced_calls: int = 0
    """Replies from models with no price in the settings, which `usd` leaves out."""
    warehouse_queries: int = 0
    round_trips: int = 0
    """Up to the finding: the queries that each had to wait for the one before."""
    warehouse_bytes: int = 0
    """Read or billed, where the warehouse says."""
    remedy_queries: int = 0
    """Those of the warehouse queries that tested a patch, or ran the checks again after a remedy."""
    write_backs: int = 0
    """Times that the incident and its post-mortem were sent to the catalog. None queries the warehouse."""
    seconds: float = 0.0

    @property
    def investigation_queries(self) -> int:
        return self.warehouse_queries - self.remedy_queries

    def __add__(self, other: "Cost") -> "Cost":
        more = other.model_dump()
        return Cost(**{name: round(total + more[name], 8 if name == "usd" else 3) for name, total in self})


class Spending(Record):
    """A part of a case's cost, as it was charged."""

    stage: str
    at: datetime = Field(default_factory=now)
    cost: Cost
    queries: list[str] = []


class Running(Record):
    """The queries of a step that is under way, which are not in the cost yet."""

    stage: str
    queries: int


class Event(Record):
    """One line of a case's timeline."""

    at: datetime = Field(default_factory=now)
    stage: str
    text: str


class Case(Record):
    id: str
    status: Status = "investigating"
    grade: Grade = "unexplained"
    opened_at: datetime = Field(default_factory=now)
    dbt: DbtOptions = DbtOptions()
    warehouse: str = ""
    """Where its checks failed. Empty if no warehouse was read for it."""
    checks: list[Check]
    alarms: list[Alarm] = []
    """What the patrol sees of this incident, with the models that it threatens."""
    by_patrol: bool = False
    """Whether the patrol opened it."""
    evidence: list[Evidence] = []
    causes: list[Cause] = []
    remedies: list[Remedy] = []
    slices: list[Slice] = []
    changes: list[Observed] = []
    ruled_out: list[RuledOut] = []
    limits: list[str] = []
    steps: list[InvestigatorStep] = []
    context: Context | None = None
    diagnosis: Diagnosis | None = None
    incident_urn: str | None = None
    pending: dict[str, str] = {}
    """The outbound writes that are still owed, by destination, each with the reason."""
    verdict: Verdict | None = None
    promoted: list[str] = []
    proposals: list[Proposal] = []
    audit: list[Action] = []
    refusals: list[Refusal] = []
    links: dict[str, str] = {}
    """What each destination calls this case: a message's timestamp, an issue's number, an alert's key."""
    recurrence_of: str | None = None
    row_marks: dict[str, list[int]] = {}
    """As in `Finding`."""
    recalls: list[Recall] = []
    memory_notes: list[str] = []
    """What memory had to say besides: a document that was skipped, a dismissal that did or did not apply."""
    muted_by: str | None = None
    """The case whose dismissal closed this one, so that nobody was paged."""
    postmortem_urn: str | None = None
    cost: Cost = Field(default_factory=Cost)
    spending: list[Spending] = []
    running: Running | None = None
    timeline: list[Event] = []

    @property
    def degraded(self) -> bool:
        """The guardrail kept its full write-up out of the catalog."""
        return bool(self.refusals)

    @property
    def severity(self) -> Severity | None:
        return max((alarm.severity for alarm in self.alarms), key=SEVERITIES.index, default=None)

    @property
    def threatened(self) -> list[Reach]:
        """Each production model once, with every feature at risk and the evidence of its first alarms."""
        reaches: dict[str, list[Reach]] = {}
        for reach in (reach for alarm in self.alarms for reach in alarm.models):
            reaches.setdefault(reach.model, []).append(reach)
        return [
            each[0].model_copy(
                update={
                    "features": list(dict.fromkeys(urn for reach in each for urn in reach.features)),
                    "evidence": " ".join(dict.fromkeys(reach.evidence for reach in each[:3])),
                }
            )
            for each in reaches.values()
        ]

    @property
    def cited_queries(self) -> set[str]:
        """Ids of the queries that the evidence and the causes rest on."""
        cited = {query for found in self.evidence for query in found.queries}
        for cause in self.causes:
            cited.update(cause.queries, *(replay.queries for replay in cause.replays))
        return cited

    def shares_warehouse(self, other: "Case") -> bool:
        """One that rests on the catalog alone goes with any."""
        return self.warehouse == other.warehouse or any(
            not each.warehouse and not each.cost.warehouse_queries for each in (self, other)
        )

    @property
    def places(self) -> list[str]:
        """The assets of its causes, or else those of its checks. One may be there twice."""
        return [cause.asset for cause in self.causes] or [a for check in self.checks for a in check.assets]

    @property
    def from_metadata(self) -> bool:
        """Whether DataHub reported every check, and the warehouse was never asked."""
        return not self.cost.warehouse_queries and all(check.at for check in self.checks)

    @property
    def promotable(self) -> list[Invariant]:
        """The broken invariants that an acknowledgement may promote: none that valid data may have broken."""
        faults = (cause for cause in self.causes if not cause.assumption)
        return list({rule.id: rule for cause in faults for rule in cause.invariants}.values())

    @property
    def data_may_be_right(self) -> bool:
        """Whether every cause is an assumption of the code, which the data no longer meets."""
        return bool(self.causes) and all(cause.assumption for cause in self.causes)
