"""The stages of an incident: the activities of each, and what follows when one gives up."""

from dataclasses import replace
from itertools import count
from types import NoneType

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from rootcase.activities.messages import (
    KEEP,
    UNEXPECTED,
    Approval,
    Brief,
    Choice,
    DiagnosisStep,
    Move,
    Nudge,
    Outcome,
    Ruling,
    Step,
    Turn,
)
from rootcase.cases.models.case import Verdict
from rootcase.cases.models.proposal import Decision
from rootcase.workflows import policies
from rootcase.workflows.incident import display
from rootcase.workflows.incident.state import CaseState

Refusal = dict[str, str]
"""Why a request could not be applied, by its id. Empty if it was."""


async def investigate(case: CaseState) -> Outcome:
    request = Step(case.id)
    try:
        await case.step(policies.EVIDENCE, request, NoneType)
        outcome = await case.step(policies.VERIFICATION, request, Outcome)
    except ActivityError as error:
        cause = error.cause
        expected = (
            isinstance(cause, ApplicationError) and cause.type != UNEXPECTED and KEEP not in cause.details
        )
        if expected and not case.brief.reported:
            # A mistake or a lock is for the person to fix. Then they run the command again.
            await case.step(policies.DISCARD, request, NoneType)
            raise
        outcome = await case.step(policies.UNEXPLAINED, Step(case.id, _reason(error)), Outcome)
    if not outcome.held:
        return outcome
    try:
        await _ask_the_investigator(case)
    except ActivityError as error:
        request = Step(case.id, _reason(error))
    # Whatever became of the investigator, the engine's findings are claimed.
    return await case.step(policies.CLAIM, request, Outcome)


async def _ask_the_investigator(case: CaseState) -> None:
    """Until the checks are explained, the model gives up or a budget is reached. Each is a `stop`."""
    for number in count(1):
        turn, title = Turn(case.id, number), f"Investigator, step {number}"
        move = await case.step(replace(policies.THINK, summary=f"{title}: think"), turn, Move)
        if move.tool == "stop":
            return
        if not move.done:
            await case.step(replace(policies.ACT, summary=f"{title}: {move.tool}"), turn, NoneType)


async def file(case: CaseState) -> None:
    request, diagnosis, asked = Step(case.id), DiagnosisStep(case.id), case.revision
    try:
        await case.step(policies.CONTEXT, request, NoneType)
    except ActivityError as error:
        diagnosis = replace(diagnosis, context_failure=_reason(error))
    try:
        await case.step(policies.DIAGNOSIS, diagnosis, NoneType)
    except ActivityError as error:
        if isinstance(error.cause, CancelledError):
            raise
        await case.step(policies.DIAGNOSIS, replace(diagnosis, template_only=True), NoneType)
    try:
        await case.step(policies.PROPOSALS, request, NoneType)
    except ActivityError as error:
        request = Step(case.id, _reason(error))
    filed = await case.step(policies.WRITE_BACK, request, Brief)
    if case.revision == asked:
        # The store knows best: a signal may have named a revision that does not exist.
        case.revision = filed.revision
    case.learn(filed)


async def apply_verdict(case: CaseState, verdict: Verdict) -> Refusal:
    try:
        case.learn(await case.step(policies.VERDICT, Ruling(case.id, verdict), Brief))
    except ActivityError as error:
        reason = _reason(error)
        case.learn(await case.step(policies.VERDICT, Ruling(case.id, verdict, reason), Brief))
        return {verdict.request_id: f"The verdict was not applied. {reason}"}
    return {}


async def decide(case: CaseState, decision: Decision) -> Refusal:
    try:
        case.learn(await case.step(policies.DECISION, Choice(case.id, decision), Brief))
    except ActivityError as error:
        case.note(refusal := f"The decision was not applied. {_reason(error)}")
        return {decision.request_id: refusal}
    return {}


async def carry_out(case: CaseState, proposal: str) -> None:
    approval = Approval(case.id, proposal)
    try:
        await case.step(policies.CARRY_OUT, approval, NoneType)
        await case.step(policies.RECHECK, approval, NoneType)
    except ActivityError as error:
        await case.step(policies.RECHECK, replace(approval, failure=_reason(error)), NoneType)
    workflow.set_current_details(display.details(case.brief))


async def resolve(case: CaseState) -> None:
    case.learn(await case.step(policies.RESOLUTION, Step(case.id), Brief))


async def nudge(case: CaseState, level: str) -> None:
    try:
        case.learn(await case.step(policies.NUDGE, Nudge(case.id, level), Brief))
    except ActivityError as error:
        rest = {other: at for other, at in case.brief.nudges.items() if other != level}
        case.learn(replace(case.brief, nudges=rest, note=f"Could not {level}: {_reason(error)}"))


def _reason(error: ActivityError) -> str:
    """Why a step gave up. A cancelled workflow must not carry on as if a step had merely failed."""
    if isinstance(error.cause, CancelledError):
        raise error
    return error.cause.message if isinstance(error.cause, ApplicationError) else "it timed out"
