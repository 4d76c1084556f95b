"""The life of one incident. Deterministic: all reading and writing happens in activities."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.exceptions import (
    ActivityError,
    ApplicationError,
    CancelledError,
    FailureError,
    WorkflowAlreadyStartedError,
)
from temporalio.exceptions import TimeoutError as TimedOut

with workflow.unsafe.imports_passed_through():
    from pydantic import ValidationError

    from rootcase.activities.messages import (
        TRANSIENT,
        UNEXPECTED,
        Approval,
        Brief,
        Choice,
        DiagnosisStep,
        Nudge,
        Outcome,
        Ruling,
        Step,
    )
    from rootcase.cases.models.case import OPEN, Verdict
    from rootcase.cases.models.proposal import Decision
    from rootcase.workflows import display, policies
    from rootcase.workflows.steps import run_step

from rootcase.workflows.investigator import investigate

MAX_VERDICT_BYTES = 10_000
BINDING = (policies.WRITE_BACK, policies.VERDICT, policies.DECISION, policies.RESOLUTION)
"""Steps that carry out a signal, or that one is held for. Giving up would lose what a person was promised."""
OUTAGE_PAUSE = timedelta(seconds=5)
Result = TypeVar("Result")


@workflow.defn(name="Incident")
class IncidentWorkflow:
    """Takes up a case wherever it stands, so a lost workflow is replaced by starting another."""

    @workflow.init
    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._revision = brief.revision
        self._verdicts: list[Verdict] = []
        self._decisions: list[Decision] = []
        self._taken: set[str] = set()
        self._carrying_out: asyncio.Task[None] | None = None
        self._passing = False
        self._refusals: dict[str, str] = {}
        self._waiting = False
        # Upserting an attribute that the cluster lacks would block the workflow for good.
        self._indexed = workflow.info().typed_search_attributes.get(display.STATUS) is not None

    @workflow.run
    async def run(self, brief: Brief) -> Brief:
        if brief.revision == 0:
            outcome = await self._investigate()
            if outcome.held:
                outcome = await self._look_further()
            for other in outcome.others:
                await self._hand_over(other)
            if outcome.own.case_id != brief.case_id:
                await self._join(outcome.own)
                return outcome.own
            self._learn(outcome.own)

        # A closed case still answers what was sent to it, and finishes what was approved.
        while self._brief.status in OPEN or self._has_work() or self._carrying_out:
            if self._unfiled():
                await self._file()
            elif self._verdicts:
                await self._apply(self._verdicts.pop(0))
            elif self._decisions:
                await self._decide(self._decisions.pop(0))
            elif self._carrying_out and self._carrying_out.done():
                await self._carrying_out
                self._carrying_out = None
            elif approved := self._next_approved():
                # Beside this loop, since a remedy can run for hours and a verdict must not wait for it.
                self._taken.add(approved)
                self._carrying_out = asyncio.create_task(self._carry_out(approved))
            elif self._passing:
                self._passing = False
                self._learn(await self._step(policies.RESOLUTION, Step(brief.case_id), Brief))
            else:
                await self._wait()
        return self._brief

    # Signals take any arguments, because one that does not fit its handler fails every workflow task.

    @workflow.signal
    def verdict(self, *payload: Any) -> None:
        """A `Verdict` as JSON. One that comes before write-back is held."""
        with suppress(ValidationError):
            verdict = Verdict.model_validate(payload[0] if len(payload) == 1 else None)
            if len(verdict.model_dump_json().encode()) <= MAX_VERDICT_BYTES:
                self._verdicts.append(verdict)
                return
        self._learn(replace(self._brief, note="A malformed verdict was ignored."))

    @workflow.signal
    def decision(self, *payload: Any) -> None:
        """A `Decision` on a proposal, as JSON."""
        with suppress(ValidationError):
            decision = Decision.model_validate(payload[0] if len(payload) == 1 else None)
            if len(decision.model_dump_json().encode()) <= MAX_VERDICT_BYTES:
                decision.request_id = decision.request_id or workflow.uuid4().hex
                self._decisions.append(decision)
                return
        self._learn(replace(self._brief, note="A malformed decision was ignored."))

    @workflow.signal
    def resolve(self, *_: Any) -> None:
        """The case's checks pass again."""
        self._passing = True

    @workflow.signal
    def refresh(self, *payload: Any) -> None:
        """Another finding joined this case. The payload is the case's new revision."""
        self._revision = max([self._revision, *(each for each in payload if isinstance(each, int))])

    @workflow.query
    def waiting(self) -> bool:
        """Whether only a signal can move this workflow on."""
        return self._waiting

    @workflow.query
    def refusal(self, request_id: str) -> str:
        """Why a verdict or a decision could not be applied. Empty unless it could not."""
        return self._refusals.get(request_id, "")

    def _has_work(self) -> bool:
        carried_out = self._carrying_out is not None and self._carrying_out.done()
        signalled = bool(self._verdicts or self._decisions) or self._passing
        return self._unfiled() or signalled or carried_out or self._next_approved() is not None

    def _unfiled(self) -> bool:
        return self._brief.status in OPEN and self._brief.filed < self._revision

    def _next_approved(self) -> str | None:
        """One at a time, so that a recheck tells of one change."""
        waiting = (id_ for id_ in self._brief.approved if id_ not in self._taken)
        return None if self._carrying_out else next(waiting, None)

    async def _wait(self) -> None:
        """Until a signal comes, or it is time to remind or escalate."""
        nudges = self._brief.nudges
        level = min(nudges, key=nudges.__getitem__, default="")
        seconds = max(nudges[level] - workflow.time(), 0.001) if level else None
        self._waiting = self._carrying_out is None
        with suppress(TimeoutError):
            await workflow.wait_condition(self._has_work, timeout=seconds, timeout_summary=level or None)
        self._waiting = False
        if not self._has_work():
            try:
                self._learn(await self._step(policies.NUDGE, Nudge(self._brief.case_id, level), Brief))
            except ActivityError as error:
                rest = {other: at for other, at in nudges.items() if other != level}
                self._learn(replace(self._brief, nudges=rest, note=f"Could not {level}: {_reason(error)}"))

    async def _investigate(self) -> Outcome:
        case = Step(self._brief.case_id)
        try:
            await self._step(policies.EVIDENCE, case, type(None))
            return await self._step(policies.VERIFICATION, case, Outcome)
        except ActivityError as error:
            expected = isinstance(error.cause, ApplicationError) and error.cause.type != UNEXPECTED
            if expected and not self._brief.reported:
                # A mistake or a lock is for the person to fix. Then they run the command again.
                await self._step(policies.DISCARD, case, type(None))
                raise
            return await self._step(policies.UNEXPLAINED, replace(case, failure=_reason(error)), Outcome)

    async def _look_further(self) -> Outcome:
        """Whatever becomes of the investigator, the engine's findings are claimed."""
        case = Step(self._brief.case_id)
        try:
            await investigate(case.case_id, self._step)
        except ActivityError as error:
            case = replace(case, failure=_reason(error))
        return await self._step(policies.CLAIM, case, Outcome)

    async def _file(self) -> None:
        case = Step(self._brief.case_id)
        asked = self._revision
        diagnosis = DiagnosisStep(case.case_id)
        try:
            await self._step(policies.CONTEXT, case, type(None))
        except ActivityError as error:
            diagnosis = replace(diagnosis, context_failure=_reason(error))
        try:
            await self._step(policies.DIAGNOSIS, diagnosis, type(None))
        except ActivityError as error:
            if isinstance(error.cause, CancelledError):
                raise
            await self._step(policies.DIAGNOSIS, replace(diagnosis, template_only=True), type(None))
        try:
            await self._step(policies.PROPOSALS, case, type(None))
        except ActivityError as error:
            case = replace(case, failure=_reason(error))
        filed = await self._step(policies.WRITE_BACK, case, Brief)
        if self._revision == asked:
            # The store knows best: a signal may have named a revision that does not exist.
            self._revision = filed.revision
        self._learn(filed)

    async def _apply(self, verdict: Verdict) -> None:
        ruling = Ruling(self._brief.case_id, verdict)
        try:
            self._learn(await self._step(policies.VERDICT, ruling, Brief))
        except ActivityError as error:
            reason = _reason(error)
            self._learn(await self._step(policies.VERDICT, replace(ruling, failure=reason), Brief))
            self._refusals[verdict.request_id] = reason

    async def _decide(self, decision: Decision) -> None:
        try:
            self._learn(await self._step(policies.DECISION, Choice(self._brief.case_id, decision), Brief))
        except ActivityError as error:
            self._refusals[decision.request_id] = reason = _reason(error)
            self._learn(replace(self._brief, note=f"A decision was not applied. {reason}"))

    async def _carry_out(self, proposal: str) -> None:
        approval = Approval(self._brief.case_id, proposal)
        try:
            await self._step(policies.CARRY_OUT, approval, type(None))
            await self._step(policies.RECHECK, approval, type(None))
        except ActivityError as error:
            await self._step(policies.RECHECK, replace(approval, failure=_reason(error)), type(None))
        workflow.set_current_details(display.details(self._brief))

    async def _hand_over(self, other: Brief) -> None:
        """Have another case's workflow write it back, starting one that outlives this if there is none."""
        try:
            await workflow.start_child_workflow(
                IncidentWorkflow.run,
                other,
                id=other.workflow_id,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                cancellation_type=workflow.ChildWorkflowCancellationType.ABANDON,
                static_summary=display.summary(other),
                search_attributes=display.search_attributes(other) if self._indexed else None,
            )
        except WorkflowAlreadyStartedError:
            await _signal(other, "refresh", other.revision)

    async def _join(self, case: Brief) -> None:
        while self._verdicts:
            await _signal(case, "verdict", self._verdicts.pop(0))
        workflow.set_current_details(display.joined(case))
        if self._indexed:
            workflow.upsert_search_attributes([display.STATUS.value_set("joined")])

    async def _step(self, policy: policies.Policy, argument: object, result: type[Result]) -> Result:
        while True:
            workflow.set_current_details(display.details(self._brief, doing=policy.summary))
            try:
                return await run_step(policy, argument, result)
            except ActivityError as error:
                if not (policy in BINDING and _is_outage(error)):
                    raise
            workflow.deprecate_patch("outlast-outages")
            await workflow.sleep(OUTAGE_PAUSE)

    def _learn(self, brief: Brief) -> None:
        changed = display.search_attributes(brief) != display.search_attributes(self._brief)
        self._brief = brief
        self._revision = max(self._revision, brief.revision)
        workflow.set_current_details(display.details(brief))
        if self._indexed and changed:
            workflow.upsert_search_attributes([k.value_set(v) for k, v in display.search_attributes(brief)])


async def _signal(case: Brief, name: str, payload: object) -> None:
    # If that workflow has just ended, the client or the next command starts another.
    with suppress(FailureError):
        await workflow.get_external_workflow_handle(case.workflow_id).signal(name, payload)


def _is_outage(error: ActivityError) -> bool:
    """A worker died, or the store was away. Neither says that the step cannot be done."""
    cause = error.cause
    return cause.type == TRANSIENT if isinstance(cause, ApplicationError) else isinstance(cause, TimedOut)


def _reason(error: ActivityError) -> str:
    """Why a step gave up. A cancelled workflow must not carry on as if a step had merely failed."""
    if isinstance(error.cause, CancelledError):
        raise error
    return error.cause.message if isinstance(error.cause, ApplicationError) else "it timed out"
