"""What the inbox and the analytics need of a case, kept beside it so that neither parses every case."""

from datetime import datetime

from pydantic import ConfigDict, Field

from rootcase.cases.models.alarm import SEVERITIES, Severity
from rootcase.cases.models.case import Case, Status
from rootcase.cases.models.finding import Grade, Record
from rootcase.cases.store.databases.protocol import Connection
from rootcase.cases.wording import label, origin, shortened

MAX_LISTED, MAX_TITLE, MAX_WORDS = 5, 400, 4000
_CONSUMERS = {"exposure", "dashboard", "chart", "mlmodel"}
_URGENCY: tuple[Status, ...] = ("awaiting_verdict", "investigating", "acknowledged")
_FAR_FUTURE_MS = 10**15 - 1


class InboxRow(Record):
    id: str
    status: Status
    grade: Grade
    severity: Severity
    title: str = Field(description="The first cause in a sentence, or else the names of the checks.")
    origin: str | None = Field(description="The first cause's asset and column, as a short name.")
    kind: str | None = Field(description="The first cause's kind.")
    checks: list[str] = Field(description=f"The names of the first {MAX_LISTED}.")
    check_count: int
    blast_radius: int = Field(description="How many assets are downstream.")
    owners: list[str]
    opened_at: datetime
    updated_at: datetime = Field(description="Of the last line of the timeline.")
    stage: str = Field(description="Of the last line of the timeline.")
    pending_proposals: int
    promoted: int
    by_patrol: bool
    recurrence_of: str | None
    removed: bool = Field(False, description="Only in events: it was discarded, or has joined another case.")
    joined: str | None = Field(None, description="The case that it has joined.")


class Measures(Record):
    """Times are in seconds from the opening of the case."""

    model_config = ConfigDict(extra="ignore")  # Older stores hold measures that are no longer taken.

    diagnosed: float | None = None
    acknowledged: float | None = None
    resolved: float | None = None
    origins: list[str] = []
    assertions: list[str] = []
    """Its checks that are assertions."""
    recalled: bool = False
    """Whether a remembered incident had its cause, or pointed to it."""
    muted: bool = False
    write_backs: int = 0
    pending: list[str] = []
    usd: float = 0.0
    unpriced_calls: int = 0
    charges: dict[str, float] = {}
    """As `charges_of` gives them. The first release kept none."""


def severity_of(case: Case) -> Severity:
    """The patrol's, where it gave one. Otherwise it follows from what lies downstream."""
    if case.severity:
        return case.severity
    if case.context is None:
        return "medium"
    if any(asset.type.lower() in _CONSUMERS for asset in case.context.blast_radius):
        return "high"
    return "medium" if case.context.blast_radius or case.context.degraded else "low"


def inbox_row(case: Case) -> InboxRow:
    cause = case.causes[0] if case.causes else None
    last = case.timeline[-1] if case.timeline else None
    names = [check.name for check in case.checks[:MAX_LISTED]]
    title = cause.summary if cause else ", ".join(names)
    return InboxRow(
        id=case.id,
        status=case.status,
        grade=case.grade,
        severity=severity_of(case),
        title=shortened(title, MAX_TITLE),
        origin=origin(cause) if cause else None,
        kind=cause.kind if cause else None,
        checks=names,
        check_count=len(case.checks),
        blast_radius=len(case.context.blast_radius) if case.context else 0,
        owners=case.context.owners[:MAX_LISTED] if case.context else [],
        opened_at=case.opened_at,
        updated_at=last.at if last else case.opened_at,
        stage=last.stage if last else "intake",
        pending_proposals=sum(proposal.status == "pending" for proposal in case.proposals),
        promoted=len(case.promoted),
        by_patrol=case.by_patrol,
        recurrence_of=case.recurrence_of,
    )


def measure(case: Case) -> Measures:
    def times(stage: str) -> list[float]:
        opened = case.opened_at.timestamp()
        return [max(0.0, event.at.timestamp() - opened) for event in case.timeline if event.stage == stage]

    acknowledged = case.verdict is not None and case.verdict.decision == "acknowledge"
    return Measures(
        diagnosed=min(times("diagnosis"), default=None),
        acknowledged=min(times("verdict"), default=None) if acknowledged else None,
        # The stage also has a line for each run that passed and left the case open.
        resolved=max(times("resolution"), default=None),
        origins=list(dict.fromkeys(cause.asset for cause in case.causes)),
        assertions=[check.id for check in case.checks if check.kind == "assertion"],
        recalled=any(recall.is_hit for recall in case.recalls),
        muted=case.muted_by is not None,
        write_backs=case.cost.write_backs,
        pending=list(case.pending),
        usd=case.cost.usd,
        unpriced_calls=case.cost.unpriced_calls,
        charges=charges_of(case),
    )


def charges_of(case: Case) -> dict[str, float]:
    """What models were paid, by when. Cases that were split from one search each carry its charges.

    Verification asks no model. Its cost is a copy of that of the searches which joined the case.
    """
    paid = (spent for spent in case.spending if spent.cost.usd and spent.stage != "verification")
    return {spent.at.isoformat(): spent.cost.usd for spent in paid}


def keep(connection: Connection, case: Case) -> InboxRow:
    row = inbox_row(case)
    connection.execute(
        "INSERT INTO summaries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
        " status = excluded.status, grade = excluded.grade, severity = excluded.severity,"
        " opened = excluded.opened, place = excluded.place, measures = excluded.measures,"
        " words = excluded.words, body = excluded.body",
        (
            row.id,
            row.status,
            row.grade,
            row.severity,
            row.opened_at.timestamp(),
            _place(row),
            measure(case).model_dump_json(exclude_defaults=True),
            _words(case),
            row.model_dump_json(),
        ),
    )
    return row


def drop(connection: Connection, case_id: str, joined: str | None = None) -> InboxRow | None:
    """The row that leaves the inbox, if it was there."""
    found = connection.execute("DELETE FROM summaries WHERE id = ? RETURNING body", (case_id,)).fetchall()
    if not found:
        return None
    return InboxRow.model_validate_json(found[0][0]).model_copy(update={"removed": True, "joined": joined})


def _place(row: InboxRow) -> str:
    """Sorts as the inbox does: open cases by urgency and severity, then closed ones, each newest first."""
    rank = "99"
    if row.status in _URGENCY:
        rank = f"{_URGENCY.index(row.status)}{SEVERITIES[::-1].index(row.severity)}"
    return f"{rank}{_FAR_FUTURE_MS - int(row.opened_at.timestamp() * 1000):015d}{row.id}"


def _words(case: Case) -> str:
    words = [case.id]
    for cause in case.causes:
        words += [origin(cause), cause.asset, cause.kind, cause.summary]
    words += case.context.owners if case.context else []
    for check in case.checks:
        words += [check.name, *map(label, check.assets)]
    words += [reach.name for reach in case.threatened]
    words += [asset.name for asset in case.context.blast_radius] if case.context else []
    return " ".join(dict.fromkeys(words)).replace("\0", " ").casefold()[:MAX_WORDS]
