"""Holds DataHub's events until they have become cases and signals. One runs at a time for a store."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError

with workflow.unsafe.imports_passed_through():
    from rootcase.activities.messages import Backlog, CatalogEvent, Taken
    from rootcase.workflows import policies
    from rootcase.workflows.steps import FIRST_PAUSE, run_step, until_quiet

MAX_BATCH = 200
"""With URNs at their longest, this many still fit in one payload."""
MAX_HISTORY = 300
"""A worker that takes the inbox over must replay it within one workflow task, even on a busy machine."""
MAX_PAUSE = timedelta(minutes=5)


@workflow.defn(name="Inbox")
class InboxWorkflow:
    """Ends when nothing is left to do. The next event starts another."""

    @workflow.init
    def __init__(self, backlog: Backlog) -> None:
        self._events: dict[CatalogEvent, None] = {}
        self._deferred = backlog.deferred
        self._learn = backlog.learn

    @workflow.run
    async def run(self, backlog: Backlog) -> None:
        pause = FIRST_PAUSE
        while True:
            if self._events:
                # One dbt run reports its tests one by one, and they are grouped better together.
                await until_quiet(backlog.batch_seconds, lambda: len(self._events), enough=MAX_BATCH)
                pause = FIRST_PAUSE
            unfinished = await self._take()
            waiting = [*self._deferred, *self._events]
            if len(waiting) <= MAX_BATCH and self._is_long():
                workflow.continue_as_new(replace(backlog, deferred=waiting, learn=self._learn))
            if self._events:
                continue
            if unfinished or self._deferred:
                # Look again: a pass may be waiting for its case to be filed, or the catalog may be back.
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: bool(self._events), timeout=pause)
                pause = min(1.5 * pause, MAX_PAUSE)
                continue
            if self._learn:
                self._learn = False
                with suppress(ActivityError):
                    await run_step(policies.LEARNING, None, type(None))
            if not self._events:
                return

    @workflow.signal
    def event(self, event: CatalogEvent) -> None:
        self._events[event] = None

    def _is_long(self) -> bool:
        info = workflow.info()
        if info.get_current_history_length() > MAX_HISTORY:
            workflow.deprecate_patch("short-inbox")
            return True
        return info.is_continue_as_new_suggested() and not self._events

    async def _take(self) -> bool:
        """Whether a case has yet to be filed."""
        fresh = list(self._events)[:MAX_BATCH]
        for event in fresh:
            del self._events[event]
        room = MAX_BATCH - len(fresh)
        batch, self._deferred = self._deferred[:room] + fresh, self._deferred[room:]
        taken = await run_step(policies.EVENTS, batch, Taken)
        self._deferred += taken.deferred
        self._learn |= taken.learn
        if taken.orders:
            await run_step(policies.ORDERS, taken.orders, type(None))
        return taken.unfinished
