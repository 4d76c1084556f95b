"""The typed client: starts incident workflows, signals them, and waits for them by an Update."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar

from temporalio.client import Client
from temporalio.service import RPCError

from rootcase.activities.intake import opening
from rootcase.activities.intake.dbt_options import portable, with_paths_of
from rootcase.activities.messages import STALE, Awaited, Backlog, Brief, CatalogEvent, Debounce
from rootcase.cases.models.audit import refuse_verdict
from rootcase.cases.models.case import OPEN, AssertionResult, Case, DbtOptions, Event, Promotion, Verdict
from rootcase.cases.models.proposal import Decision, Proposal
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.errors import TransientError, UserError
from rootcase.patrolling.activities import unfiled
from rootcase.patrolling.history import Pass
from rootcase.runtime.connection.codec import Keyring
from rootcase.runtime.deliveries import Deliveries
from rootcase.runtime.following import Follower, OnEvent, Stopped, answer_to, end_of, showing
from rootcase.runtime.starting import start_incident, update_incident
from rootcase.telemetry import tracing
from rootcase.workflows.inbox import InboxWorkflow
from rootcase.workflows.incident import MAX_VERDICT_BYTES, IncidentWorkflow
from rootcase.workflows.ingest import IngestWorkflow

SUBMIT_SECONDS = 7.0

Answer = TypeVar("Answer", Verdict, Decision)


class Responder:
    """Get one from `rootcase.worker.connect`."""

    def __init__(
        self,
        client: Client,
        settings: Settings,
        store: Store,
        task_queue: str,
        *,
        ui_url: str | None = None,
        embedded: bool = False,
        unattended: bool = False,
    ) -> None:
        self.client = client
        self.settings = settings
        self.store = store
        self.task_queue = task_queue
        self.ui_url = ui_url
        """Temporal's web UI, where it is known."""
        self.embedded = embedded
        """True when the server was started for this responder, and stops with it."""
        self._unattended = unattended
        """Nobody reads its cases, so it waits for no channel, which could hold up the next alarms."""
        self.deliveries = Deliveries(client, settings, store, task_queue)

    @property
    def _inbox_id(self) -> str:
        return f"inbox-{self.store.installation}"

    async def investigate(
        self, options: DbtOptions | None = None, on_event: OnEvent | None = None
    ) -> list[Case]:
        """Take the last dbt run's failures as far as the wait for a verdict, and return their cases.

        Open cases whose checks all passed are resolved. Those are reported only as events.
        """
        follower = Follower(self.store, on_event)
        alarms = await asyncio.to_thread(
            opening.from_dbt_run, self.settings, self.store, options or DbtOptions()
        )
        await self._catch_up(follower, skip={case.id for case in alarms.cases})
        cases, stale = await self._respond(alarms, follower)
        if stale and not cases:
            raise stale
        return cases

    async def validate(
        self, options: DbtOptions | None = None, on_event: OnEvent | None = None
    ) -> tuple[list[AssertionResult], list[Case]]:
        """Run the promoted assertions. Returns their results, and the cases of those that were violated."""
        follower = Follower(self.store, on_event)
        await self._catch_up(follower, skip=set())
        results, alarms = await asyncio.to_thread(
            opening.from_assertions, self.settings, self.store, options or DbtOptions()
        )
        cases, _ = await self._respond(alarms, follower)
        return results, cases

    async def respond(self, alarms: opening.Alarms, on_event: OnEvent | None = None) -> list[Case]:
        """As `investigate`, for alarms that the caller has read."""
        follower = Follower(self.store, on_event)
        await self._catch_up(follower, skip=set())
        cases, _ = await self._respond(alarms, follower)
        return cases

    async def patrol(self, made: Pass, options: DbtOptions, on_event: OnEvent | None = None) -> None:
        """Resolve the cases that a pass saw the end of, and take the rest to the wait for a verdict."""
        follower = Follower(self.store, on_event)
        options = portable(options, self.settings.project_dir)
        await _all(self._resolve(case_id, options, follower) for case_id in made.resolved)
        await _all(self._settle(case_id, follower) for case_id in unfiled(self.store))
        await self.deliveries.wait_for_notices()

    async def give_verdict(self, case_id: str, verdict: Verdict) -> tuple[Case, bool]:
        """Send a verdict and wait for its effect. False when another came first, or the case had closed."""
        verdict = _sendable(verdict)
        case = self.store.get(case_id)
        if case.status == "investigating":
            await self._settle(case.id, Follower(self.store, None))
            case = self.store.get(case.id)
        if case.status != "awaiting_verdict":
            with self.store.edit(case.id) as (case, _):
                if case.verdict != verdict:
                    refuse_verdict(case, verdict.decision, verdict.by)
        else:
            opening.chosen_invariants(case, verdict)
            await self._ask(case.id, "verdict", verdict, request_id=verdict.request_id)
            await self.deliveries.wait_for_notices()
            case = self.store.get(case.id)
        return case, case.verdict is not None and case.verdict.request_id == verdict.request_id

    async def give_decision(self, case_id: str, decision: Decision) -> tuple[Proposal, bool]:
        """Send a decision and wait for its outcome. False when another came first."""
        decision, case_id = _sendable(decision), self.store.get(case_id).id

        def proposal() -> Proposal:
            for each in self.store.get(case_id).proposals:
                if each.id == decision.proposal:
                    return each
            raise UserError(
                f"Case {case_id} has no proposal {decision.proposal[:80]!r}.",
                "`rootcase proposals` lists the ids.",
            )

        await self._ask(
            case_id, "decision", decision, request_id=decision.request_id, see_through=[proposal().id]
        )
        await self.deliveries.wait_for_notices()
        return proposal(), proposal().request_id == decision.request_id

    async def send_verdict(self, case_id: str, verdict: Verdict) -> None:
        """Returns once Temporal has stored the verdict. No worker need be running."""
        await self._send(case_id, "verdict", _sendable(verdict))

    async def send_decision(self, case_id: str, decision: Decision) -> None:
        """Returns once Temporal has stored the decision on a proposal. No worker need be running."""
        await self._send(case_id, "decision", _sendable(decision))

    async def _send(self, case_id: str, signal: str, answer: Verdict | Decision) -> None:
        case, progress = await asyncio.to_thread(lambda: self.store.load(self.store.get(case_id).id))
        async with _submitting(signal):
            with tracing.resume(progress.traceparent):
                await start_incident(self.client, self.task_queue, Brief.of(case, progress), signal, answer)

    async def submit(self, event: CatalogEvent) -> None:
        """Returns once Temporal has stored the event. Submitting it again is harmless."""
        async with _submitting("event"):
            await self.client.start_workflow(
                InboxWorkflow.run,
                Backlog(self.settings.server.batch_seconds),
                id=self._inbox_id,
                task_queue=self.task_queue,
                static_summary="Events from DataHub",
                start_signal="event",
                start_signal_args=[event],
            )

    async def announce_arrival(self) -> None:
        """Returns once Temporal knows that an arrival waits in the store."""
        async with _submitting("event"):
            await self.client.start_workflow(
                IngestWorkflow.run,
                Debounce(self.settings.server.batch_seconds),
                id=f"ingest-{self.store.installation}",
                task_queue=self.task_queue,
                static_summary="Checks on new data",
                start_signal="landed",
            )

    async def take(self, event: CatalogEvent, on_event: OnEvent | None = None) -> list[Case]:
        """Submit an event, wait until the inbox has nothing left to do, and return the open cases."""
        follower = Follower(self.store, on_event)

        def report() -> None:
            for case in self.store.list(OPEN):
                follower.report(case.id)

        await self.submit(event)
        await showing(report, end_of(self.client.get_workflow_handle(self._inbox_id)))
        await self._catch_up(follower, skip=set())
        await _all(self._see_through(case.id) for case in self.store.list(OPEN))
        return self.store.list(OPEN)

    async def retire(self, urn: str) -> Promotion:
        """Stop running a promoted assertion."""
        return await asyncio.to_thread(opening.retire, self.settings, self.store, urn)

    async def _respond(
        self, alarms: opening.Alarms, follower: Follower
    ) -> tuple[list[Case], UserError | None]:
        """The cases of these alarms, and the error of any whose checks no longer fail."""
        # Resolving comes first, so that a failure cannot join a case that is over.
        await _all(self._resolve(case_id, alarms.options, follower) for case_id in alarms.passing)
        opening.open_cases(self.store, alarms)
        found: dict[str, None] = {}
        stale = None
        results = await asyncio.gather(
            *(self._settle(case.id, follower) for case in alarms.cases), return_exceptions=True
        )
        for case, result in zip(alarms.cases, results, strict=True):
            if isinstance(result, Stopped) and result.kind == STALE:
                stale = result
                if len(results) > 1:
                    follower.tell(case.id, Event(stage="evidence", text=result.problem))
            elif isinstance(result, BaseException):
                raise result
            else:
                found.update(dict.fromkeys(result))
        await _all(self._see_through(case_id) for case_id in found)
        if not self._unattended:
            await self.deliveries.wait_for_notices()
        return [self.store.get(case_id) for case_id in found], stale

    async def _see_through(self, case_id: str) -> None:
        """Wait for what was approved, since this command's worker may be the one that runs it."""
        unfinished = [proposal.id for proposal in self.store.get(case_id).proposals if proposal.unfinished]
        if unfinished and (self.embedded or self.settings.temporal.address):
            await self._ask(case_id, see_through=unfinished)

    async def _catch_up(self, follower: Follower, skip: set[str]) -> None:
        """Finish what an interrupted command left. Its failures are not this command's."""

        async def finish(case_id: str) -> None:
            with suppress(UserError):
                await self._settle(case_id, follower)

        unfinished = [(case.id, self.store.progress(case.id)) for case in self.store.list(OPEN)]
        await _all(finish(id_) for id_, at in unfinished if at and not at.settled and id_ not in skip)

    async def _settle(self, case_id: str, follower: Follower) -> list[str]:
        """Take a case to the wait for a verdict. Returns the cases that its checks ended in."""
        if self.store.load(case_id)[1].outcome is None:
            await self._ask(case_id, follower=follower)
        targets = self.store.load(case_id)[1].outcome or []

        async def file(target: str) -> None:
            case, progress = self.store.load(target)
            if case.status in OPEN and not progress.settled:
                await self._ask(target, follower=follower)
            follower.report(target)

        await _all(file(target) for target in targets)
        return targets

    async def _resolve(self, case_id: str, options: DbtOptions, follower: Follower) -> None:
        with self.store.edit(case_id) as (case, _):
            case.dbt = with_paths_of(case.dbt, options)
        await self._ask(case_id, "resolve", follower=follower)

    async def _ask(
        self,
        case_id: str,
        signal: str | None = None,
        *payload: Verdict | Decision,
        request_id: str = "",
        see_through: Iterable[str] = (),
        follower: Follower | None = None,
    ) -> None:
        """Wait until a case's workflow has dealt with all that it was sent. One is started if none runs.

        What a person said goes ahead as a signal, which Temporal keeps even while no worker is there.
        """
        case, progress = self.store.load(case_id)
        brief, awaited = Brief.of(case, progress), Awaited(progress.revision, list(see_through), request_id)

        def show() -> None:
            if isinstance(keyring := self.client.data_converter.payload_codec, Keyring):
                keyring.check(brief.workflow_id)
            if follower:
                follower.report(case_id)

        with tracing.resume(progress.traceparent):
            handle = self.client.get_workflow_handle(brief.workflow_id)
            update = partial(update_incident, self.client, self.task_queue, brief, awaited)
            if signal:
                try:
                    await start_incident(self.client, self.task_queue, brief, signal, *payload)
                except RPCError as error:
                    raise UserError(
                        f"Temporal did not start the workflow of case {case_id}: {error.message}.",
                        "Check the server, then run the command again.",
                    ) from None
                update = partial(handle.execute_update, IncidentWorkflow.settled, awaited)
            if refusal := await showing(show, answer_to(update, handle)):
                raise UserError(refusal)


@asynccontextmanager
async def _submitting(what: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(SUBMIT_SECONDS):
            yield
    except (RPCError, TimeoutError) as error:
        reason = error.message if isinstance(error, RPCError) else "it did not answer"
        raise TransientError(f"Temporal did not take the {what}: {reason}.") from None


def _sendable(answer: Answer) -> Answer:
    answer = answer.model_copy(update={"request_id": answer.request_id or uuid.uuid4().hex})
    if len(answer.model_dump_json().encode()) > MAX_VERDICT_BYTES:
        name = type(answer).__name__.lower()
        raise UserError(f"A {name} may take at most {MAX_VERDICT_BYTES:,} bytes.", "Shorten the reason.")
    return answer


async def _all(work: Iterable[Awaitable[object]]) -> None:
    """Let all of it finish, then raise the first failure."""
    for result in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
