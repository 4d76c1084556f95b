"""What the proof engine is asked, and what it answers."""

import hashlib
import json
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

Grade = Literal["proven", "verified", "unexplained"]
Basis = Literal["declared", "structural", "learned", "proposed"]
Scalar = str | int | float | bool | None


class Record(BaseModel):
    """Base of every stored type. A new field needs a default, so that older records still open."""

    model_config = ConfigDict(extra="forbid")


class Query(Record):
    """One statement that was sent to the warehouse, masked, with the start of its result."""

    id: str
    purpose: str
    sql: str
    columns: list[str] = []
    rows: list[list[Scalar]] = []
    row_count: int = 0
    seconds: float = 0.0
    bytes: int = 0
    """Read or billed, where the warehouse says."""
    error: str | None = None


class Invariant(Record):
    """A rule about one asset, or about its edge to another.

    `sql` selects the rows that break the rule, from the real relations, and is always set. The
    other fields restate the simple rules so that they can become native GX expectations.
    """

    asset: str
    rule: Literal["unique", "not_null", "accepted_values", "between", "references", "columns", "sql"]
    basis: Basis
    statement: str
    sql: str
    columns: list[str] = []
    values: list[Scalar] = []
    low: float | None = None
    high: float | None = None
    other_asset: str | None = None
    other_columns: list[str] = []
    meaning: str = ""
    violations: int | None = None
    tolerated: int = 0
    """Rows that broke the rule while the asset was healthy. Only more than these is a failure."""

    @property
    def id(self) -> str:
        """Stable across cases, so that the same rule is promoted once."""
        identity = [self.asset, self.rule, self.columns, self.other_asset, self.other_columns]
        if self.rule == "sql":
            identity.append(self.sql)
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:10]


class Check(Record):
    """An alarm that is ringing."""

    id: str
    """A dbt unique id (a test, a model that errored, a stale source) or a URN: an assertion,
    a job whose run failed, or a consumer that a schema change broke."""
    kind: Literal["test", "model", "freshness", "assertion", "run", "schema", "patrol"]
    name: str
    assets: list[str]
    message: str = ""
    invariant: Invariant | None = None
    """The rule behind an assertion, where the warehouse can run it."""
    at: datetime | None = None
    """When it failed. Set only on a check that DataHub or the patrol reported."""
    column: str | None = None
    """The column of the first asset that it is about."""
    urn: str | None = None
    """What DataHub reported: the assertion, the run, or the dataset whose schema changed."""


class Evidence(Record):
    """A check as it fails now."""

    check: str
    failing_rows: int | None = None
    """None when the check could not run; `error` then says why."""
    passes: bool = False
    """True when the check no longer fails in the warehouse."""
    columns: list[str] = []
    sample: list[list[Scalar]] = []
    error: str | None = None
    queries: list[str] = []


class Replay(Record):
    """One check, replayed without and with a repair. A count of None means that it errored."""

    check: str
    before: int | None
    after: int | None
    passes: bool
    queries: list[str] = []


class CodeChange(Record):
    path: str
    diff: str
    compared_with: str
    commit: str | None = None
    author: str | None = None


class Point(Record):
    x: str
    """Where the bucket starts: an ISO time, or a whole number. For a segment, its value."""
    rows: int
    faulty: int


class Onset(Record):
    """When and where a fault began, as counts of rows. A PII column is never its axis or its segment."""

    asset: str
    measure: Literal["faulty_rows", "rows"] = "faulty_rows"
    """`rows` when the fault is that rows are missing, so that `faulty` is 0."""
    axis: str | None = None
    """The column that `points` lie along. None when the asset has no time and no counting id."""
    unit: Literal["hour", "day", "week", "month", "year", "id"] = "day"
    points: list[Point] = []
    """In order. An empty bucket is there too, with 0 rows."""
    began: str | None = None
    """The `x` of the bucket in which the fault began."""
    segment: str | None = None
    """The column whose values best tell faulty rows from sound ones, if one does."""
    segments: list[Point] = []
    unplaced: int = 0
    """Faulty rows that `points` leave out, since they have no time or a far-fetched one."""
    sql: str = ""


class Contrast(Record):
    """Some rows of a cause's asset with the fault, and some without it. Masked, and stopped by the gate."""

    columns: list[str]
    changed: list[str] = []
    """The columns that the fault is in."""
    faulty: list[list[Scalar]]
    sound: list[list[Scalar]]


class Cause(Record):
    """An origin that earned a grade."""

    asset: str
    column: str | None = None
    kind: str
    grade: Literal["proven", "verified"]
    summary: str
    next_step: str = ""
    rows: int | None = None
    where: str | None = None
    """A short predicate over segment and time that covers the faulty rows."""
    share: float | None = None
    """The part of the failing rows that this cause accounts for, from 0 to 1."""
    history: str = ""
    """What shows that this changed, when something does."""
    path: list[str] = []
    """The assets from the origin to the check."""
    invariants: list[Invariant] = []
    witness: str = ""
    """What knows the right value, apart from the check. Only a proven cause has one."""
    assumption: str = ""
    """What a join, window, filter or test took for granted. Set when the data may be right, so that the code
    has to follow it. Such a cause offers no invariant."""
    repair: str | None = None
    """What the replay undid, in words."""
    repair_sql: dict[str, str] = {}
    """The SELECT that stood in for each asset."""
    facts: dict[str, str] = {}
    """What a patch is written from. Empty when the repair rests on a guess."""
    proposed: dict[str, str] = {}
    """The `holds` and `repair` of the proposal that earned the grade, if one did."""
    replays: list[Replay] = []
    change: CodeChange | None = None
    assertion: str | None = None
    """The upstream assertion whose failure this is."""
    caveat: str = ""
    """Why the grade is not `proven`."""
    onset: Onset | None = None
    contrast: Contrast | None = None
    queries: list[str] = []

    @property
    def key(self) -> str:
        """Two findings that share a key are the same incident."""
        return f"{self.asset}|{self.column or ''}|{self.kind}"


class Slice(Record):
    """The rows of one asset that feed a check's failing rows."""

    check: str
    asset: str
    rows: int
    of: int
    """All the rows of the asset."""
    whole: bool = False
    """The failing rows could not be followed this far, so every row is suspected."""


class Observed(Record):
    """A change that was measured, and is neither a cause nor ruled out."""

    asset: str
    column: str | None = None
    summary: str
    reason: str
    """Why it is neither: it could not be tested, or it moves too few of the failing rows."""


class RuledOut(Record):
    """A suspicion that a measurement or a replay has cleared."""

    asset: str
    column: str | None = None
    suspicion: str
    reason: str
    queries: list[str] = []


class Recall(Record):
    """An earlier incident, whose recipe named the places to examine first."""

    source: str
    """The URN of the post-mortem."""
    same_asset: bool
    proved: bool
    """Whether a proven cause was found at a place that the recipe named."""
    verified: bool = False
    """Whether a verified one was."""
    queries: int = 0
    """A recipe sends none of its own. Older cases have a count."""
    title: str = ""
    earlier_queries: int | None = None
    """What the remembered incident took."""
    shares: str = ""
    """What made that incident worth trying: `the same check`, `an owner`."""
    same_cause: bool = False
    """Whether that incident had every cause that this one has, however they were found."""
    verdict: str = ""
    """What was decided about that incident, by whom and why, as its post-mortem says."""
    remedy: str = ""
    """The remedy that made its checks pass: one that was run, or else a patch in a replay."""

    @property
    def is_hit(self) -> bool:
        return self.proved or self.verified or self.same_cause


class Finding(Record):
    """The checks that share causes, and those causes. One finding is one incident."""

    checks: list[str]
    grade: Grade
    causes: list[Cause] = []
    slices: list[Slice] = []
    changes: list[Observed] = []
    ruled_out: list[RuledOut] = []
    limits: list[str] = []
    """What weakened the search: SQL that could not be parsed, a budget that ran out."""
    recalls: list[Recall] = []
    row_marks: dict[str, list[int]] = {}
    """Short hashes of the rows of each check and each cause, which tell whether a dismissal covers them."""
