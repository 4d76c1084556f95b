"""Hands the writes in the store's outboxes to their Delivery workflows, and runs those.

They have a task queue and a worker of their own, so that a service which hangs holds up no incident.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio import worker
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from rootcase.activities.delivery import notifiers
from rootcase.activities.delivery.notices import PATIENCE, sendable
from rootcase.activities.delivery.steps import DeliveryActivities
from rootcase.cases.store import Store
from rootcase.cases.store.tables import notices, outbox
from rootcase.config.settings import Settings
from rootcase.errors import TransientError, UserError
from rootcase.runtime.workers import new_worker
from rootcase.workflows.delivery import DeliveryWorkflow

WAIT_SECONDS, DOWN_WAIT_SECONDS = 12.0, 4.0
"""How long a command waits, and how long if the destination failed the last time."""
SWEEP_SECONDS = 2.0
RPC_TIMEOUT = timedelta(seconds=5)

logger = logging.getLogger(__name__)


class Deliveries(worker.Interceptor):
    """As a worker's interceptor, it hands over the notices that each activity has made due."""

    def __init__(self, client: Client, settings: Settings, store: Store, main_queue: str) -> None:
        self._client, self._settings, self._store = client, settings, store
        self._queue = f"{main_queue}-delivery"
        self._activities = DeliveryActivities(settings, store)
        self._handed: dict[str, set[int]] = {}
        """The ids of the writes that each destination's workflow has been told of."""
        self._handing = asyncio.Lock()
        self._start_worker: Callable[[], None] = lambda: None

    def intercept_activity(
        self, next: worker.ActivityInboundInterceptor
    ) -> worker.ActivityInboundInterceptor:
        return _AfterEach(next, self)

    @asynccontextmanager
    async def sending(
        self, interceptors: Sequence[worker.Interceptor], shutdown_seconds: float, *, long_running: bool
    ) -> AsyncIterator[None]:
        """Be a process that sends, starting with what earlier ones left."""
        running: list[tuple[worker.Worker, asyncio.Task[None]]] = []

        def start_worker() -> None:
            if not running:
                made = new_worker(
                    self._client,
                    self._queue,
                    shutdown_seconds,
                    workflows=[DeliveryWorkflow],
                    activities=[self._activities.deliver],
                    interceptors=interceptors,
                )
                running.append((made, asyncio.create_task(made.run())))

        # Most commands owe nothing, and a second worker would slow them.
        self._start_worker = start_worker
        self._activities.reminders = long_running
        for destination in notifiers.active(self._settings):
            notices.revive(self._store, destination)
        sweeping = asyncio.create_task(self._sweep()) if long_running else None
        try:
            if long_running:
                start_worker()
            await self._hand_over(outbox.CATALOG)
            await self.hand_over_notices()
            yield
            if not long_running:
                await self._finish_command()
        finally:
            self._start_worker = lambda: None
            if sweeping:
                sweeping.cancel()
            for made, task in running:
                await asyncio.gather(made.shutdown(), task)

    async def hand_over_notices(self) -> None:
        for destination in notifiers.active(self._settings):
            await self._hand_over(destination)

    async def wait_for_notices(self) -> None:
        """Give whichever process is sending a few seconds. What is left stays pending."""
        started = time.monotonic()
        await self.hand_over_notices()
        # Slack comes last, since its card is sent again once GitHub has given the links.
        for destination in sorted(notifiers.active(self._settings), key="slack".__eq__):
            await self._hand_over(destination)
            owed = sendable(self._store, destination, reminders=self._activities.reminders)
            if awaited := [each for each in owed if each.tries < PATIENCE]:
                seconds = DOWN_WAIT_SECONDS if all(each.error for each in awaited) else WAIT_SECONDS
                if not await self._tried(destination, started + seconds):
                    for each in awaited:
                        reason = each.error or f"No answer within {seconds:g} s."
                        notices.fail(self._store, each, reason, PATIENCE)

    async def _finish_command(self) -> None:
        """A write to the catalog that this command has just tried in vain is left to the next."""
        owed = outbox.entries(self._store)
        if untried := any(each.error is None for each in owed):
            await self._hand_over(outbox.CATALOG)
        if self._handed.get(outbox.CATALOG):
            patient = untried or not self._settings.catalog.url
            seconds = self._settings.catalog.wait_seconds if patient else DOWN_WAIT_SECONDS
            await self._tried(outbox.CATALOG, time.monotonic() + seconds)
        self._activities.reminders = True
        await self.wait_for_notices()

    async def _sweep(self) -> None:
        """For what no activity handed over: a command's with no Temporal, or a lost workflow's."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            for destination in (outbox.CATALOG, *notifiers.active(self._settings)):
                await self._hand_over(destination, even_if_known=True)

    async def _hand_over(self, destination: str, *, even_if_known: bool = False) -> None:
        """Never fails: the writes stay in the store, for the sweep or the next command."""
        try:
            async with self._handing:
                owed = await asyncio.to_thread(self._owed, destination)
                news = owed - self._handed.get(destination, set())
                if news or (owed and even_if_known):
                    self._start_worker()
                    await self._client.start_workflow(
                        DeliveryWorkflow.run,
                        destination,
                        id=self._workflow_id(destination),
                        task_queue=self._queue,
                        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                        static_summary=f"Writes that are pending: {destination}",
                        start_signal="owed" if news else None,
                        rpc_timeout=RPC_TIMEOUT,
                    )
                self._handed[destination] = owed
        except (RPCError, TransientError, UserError) as error:
            logger.info("The writes to %s were not handed to Temporal. %s", destination, error)

    def _owed(self, destination: str) -> set[int]:
        if destination == outbox.CATALOG:
            return {each.id for each in outbox.entries(self._store)}
        return {each.id for each in sendable(self._store, destination, reminders=self._activities.reminders)}

    async def _tried(self, destination: str, deadline: float) -> bool:
        """False if the deadline came first. A workflow that has ended has sent everything."""
        handle = self._client.get_workflow_handle(self._workflow_id(destination))
        update = asyncio.create_task(handle.execute_update(DeliveryWorkflow.tried))
        try:
            return bool((await asyncio.wait([update], timeout=max(0.0, deadline - time.monotonic())))[0])
        finally:
            update.cancel()
            await asyncio.gather(update, return_exceptions=True)

    def _workflow_id(self, destination: str) -> str:
        return f"delivery-{destination}-{self._store.installation}"


class _AfterEach(worker.ActivityInboundInterceptor):
    def __init__(self, next: worker.ActivityInboundInterceptor, deliveries: Deliveries) -> None:
        super().__init__(next)
        self._deliveries = deliveries

    async def execute_activity(self, input: worker.ExecuteActivityInput) -> Any:
        result = await super().execute_activity(input)
        await self._deliveries.hand_over_notices()
        return result
