"""Sends what one destination is owed. The writes wait in the store; this gives them their retries."""

import asyncio
from types import NoneType

from temporalio import workflow
from temporalio.exceptions import ActivityError

with workflow.unsafe.imports_passed_through():
    from rootcase.activities.messages import Round
    from rootcase.workflows import policies
    from rootcase.workflows.steps import run_step


@workflow.defn(name="Delivery")
class DeliveryWorkflow:
    """Runs for as long as something is pending. Temporal's UI shows the reason as its activity's failure."""

    def __init__(self) -> None:
        self._asked, self._tried = 1, 0
        self._resending: asyncio.Task[None] | None = None

    @workflow.run
    async def run(self, destination: str) -> None:
        while self._asked > self._tried:
            # A new write is tried at once, however long the pause between the old ones' retries has grown.
            asked = self._asked
            try:
                await run_step(policies.SEND, Round(destination), NoneType)
                left = False
            except ActivityError:
                left = True
            self._tried = asked
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(destination)
            if left:
                await self._resend_until_asked(destination)

    @workflow.signal
    def owed(self) -> None:
        self._asked += 1

    # Its caller waits only for a while anyway, so it need not hold the workflow back.
    @workflow.update(unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def tried(self) -> None:
        """Returns once every write that was announced has been tried."""
        asked = self._asked
        await workflow.wait_condition(lambda: self._tried >= asked)

    async def _resend_until_asked(self, destination: str) -> None:
        if self._resending is None or self._resending.done():
            resend = run_step(policies.RESEND, Round(destination, until_sent=True), NoneType)
            self._resending = asyncio.create_task(resend)
        resending = self._resending
        await workflow.wait_condition(lambda: resending.done() or self._asked > self._tried)
