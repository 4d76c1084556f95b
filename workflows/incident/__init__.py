"""The life of one incident. Deterministic: all reading and writing happens in activities."""

import asyncio
from contextlib import suppress
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

with workflow.unsafe.imports_passed_through():
    from pydantic import ValidationError

    from rootcase.activities.messages import Awaited, Brief
    from rootcase.cases.models.case import Verdict
    from rootcase.cases.models.proposal import Decision
    from rootcase.workflows.incident import display, stages
    from rootcase.workflows.incident.state import CaseState

MAX_VERDICT_BYTES = 10_000
Answer = TypeVar("Answer", Verdict, Decision)


@workflow.defn(name="Incident")
class IncidentWorkflow:
    """Takes up a case wherever it stands, so a lost workflow is replaced by starting another."""

    @workflow.init
    def __init__(self, brief: Brief) -> None:
        self._case = CaseState(brief)
        self._verdicts: list[Verdict] = []
        self._decisions: list[Decision] = []
        self._passing = False
        self._refusals: dict[str, str] = {}
        self._started: list[str] = []
        """The approved proposals that were taken up. The last may still be running, as `_remedy`."""
        self._remedy: asyncio.Task[None] | None = None
        self._waiting = self._over = False

    @workflow.run
    async def run(self, brief: Brief) -> Brief:
        case = self._case
        if brief.revision == 0:
            outcome = await stages.investigate(case)
            for other in outcome.others:
                await self._hand_over(other)
            if outcome.own.case_id != brief.case_id:
                await self._join(outcome.own)
                return await self._end(outcome.own)
            case.learn(outcome.own)

        # A closed case still answers what was sent to it, and finishes what was approved.
        while case.is_open or self._has_work() or self._remedy:
            if case.unfiled:
                await stages.file(case)
            elif self._verdicts:
                self._refusals |= await stages.apply_verdict(case, self._verdicts.pop(0))
            elif self._decisions:
                self._refusals |= await stages.decide(case, self._decisions.pop(0))
            elif self._remedy and self._remedy.done():
                await self._remedy
                self._remedy = None
            elif approved := self._next_approved():
                # Beside this loop, since a remedy can run for hours and a verdict must not wait for it.
                self._started.append(approved)
                self._remedy = asyncio.create_task(stages.carry_out(case, approved))
            elif self._passing:
                self._passing = False
                await stages.resolve(case)
            else:
                await self._wait()
        return await self._end(case.brief)

    # Signals take any arguments, because one that does not fit its handler fails every workflow task.

    @workflow.signal
    def verdict(self, *payload: Any) -> None:
        """A `Verdict` as JSON. One that comes before write-back is held."""
        if verdict := self._read(Verdict, payload):
            self._verdicts.append(verdict)

    @workflow.signal
    def decision(self, *payload: Any) -> None:
        """A `Decision` on a proposal, as JSON."""
        if decision := self._read(Decision, payload):
            decision.request_id = decision.request_id or workflow.uuid4().hex
            self._decisions.append(decision)

    @workflow.signal
    def resolve(self, *_: Any) -> None:
        """The case's checks pass again."""
        self._passing = True

    @workflow.signal
    def refresh(self, *payload: Any) -> None:
        """Another finding joined this case. The payload is the case's new revision."""
        self._case.revision = max([self._case.revision, *(each for each in payload if isinstance(each, int))])

    # If the workflow fails, its caller reads the reason from the workflow's result.
    @workflow.update(unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def settled(self, awaited: Awaited) -> str:
        """Returns once all that was sent has been dealt with, with the reason if the request was refused."""
        self.refresh(awaited.revision)

        def at_rest() -> bool:
            running = self._remedy and self._started[-1] in awaited.proposals
            queued = any(id_ in awaited.proposals for id_ in self._queued())
            return self._waiting and not (self._has_work() or running or queued)

        await workflow.wait_condition(lambda: self._over or at_rest())
        return self._refusals.get(awaited.request_id, "") if awaited.request_id else ""

    def _read(self, kind: type[Answer], payload: tuple[Any, ...]) -> Answer | None:
        with suppress(ValidationError):
            answer = kind.model_validate(payload[0] if len(payload) == 1 else None)
            if len(answer.model_dump_json().encode()) <= MAX_VERDICT_BYTES:
                return answer
        self._case.note(f"A malformed {kind.__name__.lower()} was ignored.")
        return None

    def _has_work(self) -> bool:
        carried_out = self._remedy is not None and self._remedy.done()
        signalled = bool(self._verdicts or self._decisions) or self._passing
        return self._case.unfiled or signalled or carried_out or self._next_approved() is not None

    def _queued(self) -> list[str]:
        return [id_ for id_ in self._case.brief.approved if id_ not in self._started]

    def _next_approved(self) -> str | None:
        """One at a time, so that a recheck tells of one change."""
        return None if self._remedy else next(iter(self._queued()), None)

    async def _wait(self) -> None:
        """Until a signal comes, or it is time to remind or escalate."""
        nudges = self._case.brief.nudges
        level = min(nudges, key=nudges.__getitem__, default="")
        seconds = max(nudges[level] - workflow.time(), 0.001) if level else None
        self._waiting = True
        with suppress(TimeoutError):
            await workflow.wait_condition(self._has_work, timeout=seconds, timeout_summary=level or None)
        self._waiting = False
        if not self._has_work():
            await stages.nudge(self._case, level)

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
                search_attributes=display.search_attributes(other) if self._case.indexed else None,
            )
        except WorkflowAlreadyStartedError:
            await _signal(other, "refresh", other.revision)

    async def _join(self, other: Brief) -> None:
        while self._verdicts:
            await _signal(other, "verdict", self._verdicts.pop(0))
        workflow.set_current_details(display.joined(other))
        if self._case.indexed:
            workflow.upsert_search_attributes([display.STATUS.value_set("joined")])

    async def _end(self, brief: Brief) -> Brief:
        self._over = True
        await workflow.wait_condition(workflow.all_handlers_finished)
        return brief


async def _signal(case: Brief, name: str, payload: object) -> None:
    # If that workflow has just ended, the client or the next command starts another.
    with suppress(FailureError):
        await workflow.get_external_workflow_handle(case.workflow_id).signal(name, payload)
