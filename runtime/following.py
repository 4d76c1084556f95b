"""Watching a workflow from outside: its progress in the store, and its end in Temporal."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import datetime
from typing import Any

from temporalio.client import WorkflowFailureError, WorkflowHandle, WorkflowQueryFailedError
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.service import RPCError

from rootcase.activities.messages import TRANSIENT, UNEXPECTED, Brief
from rootcase.cases.models.case import Event, now
from rootcase.cases.store import Store
from rootcase.errors import UserError
from rootcase.workflows.incident import IncidentWorkflow

POLL_SECONDS = 0.05
MAX_POLL_SECONDS = 0.5
CATCH_UP_SECONDS = 5.0

OnEvent = Callable[[str, Event], None]
Handle = WorkflowHandle[IncidentWorkflow, Brief]


class Stopped(UserError):
    """A workflow ended before it had done what the caller was waiting for."""

    def __init__(self, problem: str, fix: str = "", kind: str = "") -> None:
        super().__init__(problem, fix)
        self.kind = kind


class Follower:
    """Reports each timeline event once, from the moment that it was made."""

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


async def until(
    done: Callable[[], bool], handle: Handle, unless: Coroutine[Any, Any, None] | None = None
) -> None:
    """Wait until `done`, or the workflow's end. Raises if the workflow fails, or `unless` does."""
    ended = asyncio.create_task(handle.result())
    watched: list[asyncio.Task[Any]] = [ended, *([asyncio.create_task(unless)] if unless else [])]
    try:
        looked = time.monotonic()
        while not done():
            # A case of hundreds of checks is slow to read, and the worker shares this process.
            pause = min(MAX_POLL_SECONDS, max(POLL_SECONDS, 20 * (time.monotonic() - looked)))
            finished, _ = await asyncio.wait(watched, timeout=pause, return_when=asyncio.FIRST_COMPLETED)
            looked = time.monotonic()
            if finished:
                done()  # Lets it report the last events.
                finished.pop().result()
                return
        # The store runs a moment ahead of the history, and the worker may stop as soon as we return.
        watched.append(asyncio.create_task(_at_rest(handle)))
        await asyncio.wait(
            [ended, watched[-1]], timeout=CATCH_UP_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
    except WorkflowFailureError as error:
        raise _stopped(handle.id, error) from None
    except RPCError as error:
        raise Stopped(
            f"Lost touch with Temporal: {error.message}.", "Run the command again; it carries on from here."
        ) from None
    finally:
        for task in watched:
            task.cancel()
        await asyncio.gather(*watched, return_exceptions=True)


async def _at_rest(handle: Handle) -> None:
    with suppress(RPCError, WorkflowQueryFailedError):
        while not await handle.query(IncidentWorkflow.waiting):
            await asyncio.sleep(POLL_SECONDS)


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
