"""A case's audit log: every action that was taken, and every one that was refused."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rootcase.cases.models.finding import Record

if TYPE_CHECKING:
    from rootcase.cases.models.case import Case
    from rootcase.cases.models.proposal import Proposal

ROOTCASE = "rootcase"
MAX_NAME, MAX_DETAIL = 200, 2000

Result = Literal["done", "started", "refused", "failed", "unknown"]


class Action(Record):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: str
    outcome: Result
    by: str = ROOTCASE
    detail: str = ""


def record(case: Case, action: str, outcome: Result, by: str = ROOTCASE, detail: str = "") -> None:
    """Call it while editing the case. A retry that repeats the last entry adds nothing."""
    entry = Action(action=action, outcome=outcome, by=by[:MAX_NAME], detail=detail[:MAX_DETAIL])
    if not case.audit or case.audit[-1].model_copy(update={"at": entry.at}) != entry:
        case.audit.append(entry)


def withdraw(case: Case, proposal: Proposal, reason: str) -> None:
    proposal.status, proposal.outcome = "withdrawn", reason
    record(case, f"withdraw {proposal.id}", "done", detail=reason)


def refuse_verdict(case: Case, decision: str, by: str) -> None:
    record(case, decision, "refused", by, f"The case was already {case.status}.")
