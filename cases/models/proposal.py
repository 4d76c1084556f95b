"""Changes with consequences, which wait for a person's approval."""

import hashlib
from typing import Literal

from rootcase.cases.models.finding import Record

Kind = Literal["freshness_sla", "glossary_term", "owner", "remedy", "release"]
Status = Literal["pending", "approved", "running", "applied", "failed", "unknown", "rejected", "withdrawn"]


class Proposal(Record):
    id: str
    kind: Kind
    summary: str
    subject: str = ""
    """The asset's URN, or the remedy's id."""
    value: str = ""
    """The SLA in minutes, the term's or owner's URN, or the remedy's kind."""
    status: Status = "pending"
    decided_by: str | None = None
    reason: str = ""
    """Why, in the words of the one who decided."""
    request_id: str = ""
    """Of the decision that won."""
    outcome: str = ""
    """What applying it did, or why it was not applied."""
    output: str = ""
    """The end of what a remedy's command or webhook answered, masked."""
    recheck: str = ""
    """What the case's checks did when they were run again."""
    passes: bool | None = None
    """Whether they all passed then. None when that was not measured."""
    rank: int | None = None
    """A remedy's place among those of its case."""
    rank_reason: str = ""

    @property
    def unfinished(self) -> bool:
        """Approved, and yet to be carried out or to have its checks run again."""
        return self.status not in ("pending", "rejected", "withdrawn") and not self.recheck


class Decision(Record):
    """The payload of the workflow's `decision` signal."""

    proposal: str
    decision: Literal["approve", "reject"]
    by: str = "unknown"
    reason: str = ""
    request_id: str = ""
    """Lets a sender tell whether the decision that won was its own."""


def too_late(proposal: Proposal) -> str:
    """What a later decision is told."""
    if proposal.status == "withdrawn":
        return f"Proposal {proposal.id} was withdrawn. {proposal.outcome}"
    decided = "rejected" if proposal.status == "rejected" else "approved"
    return f"Proposal {proposal.id} was already {decided} by {proposal.decided_by}."


def proposal_id(case_id: str, kind: Kind, subject: str, value: str) -> str:
    """An approval names exactly one change, so a change that differs has another id."""
    return hashlib.sha256("\n".join((case_id, kind, subject, value)).encode()).hexdigest()[:8]
