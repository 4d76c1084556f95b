"""Verdicts and decisions on proposals, sent as the same signals as the command line's."""

import asyncio
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from fastapi import APIRouter, HTTPException
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from rootcase.cases.models import proposal as proposals
from rootcase.cases.models.case import Case, Verdict
from rootcase.cases.models.proposal import Decision, Proposal
from rootcase.cases.store.tables.summaries import InboxRow, inbox_row
from rootcase.cases.wording import CHANGE_ACCEPTED, too_late
from rootcase.console.api.problems import case_or_404, problems
from rootcase.errors import TransientError, UserError

if TYPE_CHECKING:
    from rootcase.runtime.client import Responder

WAIT_SECONDS = 120.0
ANONYMOUS = "console"
T = TypeVar("T")


class _Answer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: Annotated[str, Field(max_length=200), AfterValidator(lambda name: name.strip() or ANONYMOUS)] = Field(
        ANONYMOUS, description="Who decides, in their own word."
    )
    reason: str = Field("", max_length=2000)
    request_id: str = Field("", max_length=64, description="Send the same one again, and a retry still wins.")


class VerdictRequest(_Answer):
    decision: Literal["acknowledge", "accept", "dismiss"] = Field(
        description="`accept` acknowledges a case whose data may be right, and says in the reason that it is."
    )
    invariants: list[str] | None = Field(None, description="Ids to promote. By default, all on offer.")


class DecisionRequest(_Answer):
    decision: Literal["approve", "reject"]


class VerdictResult(BaseModel):
    won: bool = Field(description="False when the same verdict had been given already.")
    case: InboxRow
    verdict: Verdict
    promoted: list[str]


class DecisionResult(BaseModel):
    won: bool = Field(description="False when the same decision had been made already.")
    proposal: Proposal


def router(responder: "Responder") -> APIRouter:
    routes = APIRouter(prefix="/api/cases/{case_id}", responses=problems(404, 409, 503))

    async def find(case_id: str) -> Case:
        return await asyncio.to_thread(case_or_404, responder.store, case_id)

    @routes.post("/verdict")
    async def give_verdict(case_id: str, request: VerdictRequest) -> VerdictResult:
        """Acknowledge or dismiss a case, and wait for the effect. The first verdict stands."""
        case = await find(case_id)
        verdict = _verdict(case, request)
        case, won = await _in_time(responder.give_verdict(case.id, verdict))
        if case.verdict is None or case.verdict.decision != verdict.decision:
            raise HTTPException(409, too_late(case))
        return VerdictResult(won=won, case=inbox_row(case), verdict=case.verdict, promoted=case.promoted)

    @routes.post("/proposals/{proposal_id}")
    async def decide_proposal(case_id: str, proposal_id: str, request: DecisionRequest) -> DecisionResult:
        """Approve or reject a proposal, and wait for the outcome, which its `status` gives."""
        case = await find(case_id)
        if all(each.id != proposal_id for each in case.proposals):
            raise HTTPException(404, f"Case {case.id} has no proposal {proposal_id[:80]!r}.")
        decision = Decision(proposal=proposal_id, **request.model_dump())
        proposal, won = await _in_time(responder.give_decision(case.id, decision))
        if proposal.status == "withdrawn" or (proposal.status == "rejected") != (
            request.decision == "reject"
        ):
            raise HTTPException(409, proposals.too_late(proposal))
        return DecisionResult(won=won, proposal=proposal)

    return routes


def _verdict(case: Case, request: VerdictRequest) -> Verdict:
    given = request.model_dump()
    if request.decision == "accept":
        if not case.data_may_be_right:
            raise UserError(
                f"Case {case.id} has not shown that its data may be right, so there is no change to accept.",
                "Acknowledge or dismiss it.",
            )
        given |= {"decision": "acknowledge", "reason": f"{CHANGE_ACCEPTED} {request.reason}".strip()}
    return Verdict(**given)


async def _in_time(work: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(work, WAIT_SECONDS)
    except TimeoutError:
        raise TransientError(
            f"There is no outcome after {WAIT_SECONDS:g} s. It may yet take effect; sending it again is safe."
        ) from None
