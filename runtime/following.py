"""Waiting for a workflow, and showing its progress meanwhile."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from temporalio.client import (
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from rootcase.activities.messages import TRANSIENT, UNEXPECTED
from rootcase.cases.models.case import Event, now
from rootcase.cases.store import Store
from rootcase.errors import UserError

MIN_REFRESH_SECONDS, MAX_REFRESH_SECONDS = 0.1, 0.5
NOT_READY_TRIES, NOT_READY_SECONDS = 240, 0.5

OnEvent = Callable[[str, Event], None]
Result = TypeVar("Result")


class Stopped(UserError):
    """A workflow ended before it had done what the caller was waiting for."""

    def __init__(self, problem: str, fix: str = "", kind: str = "") -> None:
        super().__init__(problem, fix)
        self.kind = kind


class Follower:
    """Reports each new line of a timeline once. A line can quote values, so it is read from the store."""

    def __init__(self, store: Store, on_event: OnEvent | None) -> None:
        self._store = store
        self._on_event = on_event
        self._since = now()
        self._told: set[tuple[datetime, str]] = set()

    def report(self, case_id: str) -> None:
        if self._on_event:
            with suppress(UserError):  # The case has been discarded.
                timeline = self._store.load(case_id)[0].timeline
                for event in timeline:
                    self.tell(case_id, event)

    def tell(self, case_id: str, event: Event) -> None:
        # A case that was split off starts with a copy of the first one's timeline.
        if self._on_event and event.at >= self._since and (event.at, event.text) not in self._told:
            self._told.add((event.at, event.text))
            self._on_event(case_id, event)


async def showing(progress: Callable[[], None], work: Coroutine[Any, Any, Result]) -> Result:
    """Call `progress` now and then until the work is done, and once after. It may raise to give up."""
    task = asyncio.create_task(work)
    try:
        pause = MIN_REFRESH_SECONDS
        while not task.done():
            await asyncio.wait([task], timeout=pause)
            # A case of hundreds of checks is slow to read, and the worker shares this process.
            started = time.monotonic()
            progress()
            pause = min(MAX_REFRESH_SECONDS, max(MIN_REFRESH_SECONDS, 20 * (time.monotonic() - started)))
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def answer_to(update: Callable[[], Awaitable[str]], handle: WorkflowHandle[Any, Any]) -> str:
    """The update's result, or nothing if the workflow ended first. Raises if it failed."""
    for _ in range(NOT_READY_TRIES):
        try:
            return await update()
        except WorkflowUpdateFailedError:
            break
        except WorkflowUpdateRPCTimeoutOrCancelledError as error:
            if isinstance(error.__cause__, asyncio.CancelledError):
                raise error.__cause__ from None
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                break
            # Temporal takes no update while the workflow's last task has failed or timed out.
            if error.status != RPCStatusCode.FAILED_PRECONDITION:
                raise _lost(error) from None
        await asyncio.sleep(NOT_READY_SECONDS)
    else:
        raise Stopped(f"Workflow {handle.id} is stuck.", "Temporal's UI shows why its task fails.")
    await end_of(handle)
    return ""


async def end_of(handle: WorkflowHandle[Any, Any]) -> None:
    try:
        await handle.result()
    except WorkflowFailureError as error:
        raise _stopped(handle.id, error) from None
    except RPCError as error:
        raise _lost(error) from None


def _lost(error: RPCError) -> Stopped:
    again = "Check the server, then run the command again; it carries on from here."
    return Stopped(f"Lost touch with Temporal: {error.message}.", again)


def _stopped(workflow_id: str, error: WorkflowFailureError) -> Stopped:
    again = "Run the command again; it carries on from here."
    cause = error.cause.cause if isinstance(error.cause, ActivityError) else error.cause
    if not isinstance(cause, ApplicationError):
        return Stopped(f"Workflow {workflow_id} was stopped: {cause}.", again)
    if cause.type == UNEXPECTED:
        return Stopped(f"Workflow {workflow_id} failed on an internal error: {cause.message}.", again)
    if cause.type == TRANSIENT:
        return Stopped(cause.message, "Run the command again when that is over.")
    return Stopped(cause.message, kind=cause.type or "")
