"""Sees that arrivals are taken in. They wait in the store; this gives them their timers and retries."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from rootcase.activities.messages import Debounce, Landed
    from rootcase.workflows import policies
    from rootcase.workflows.steps import FIRST_PAUSE, run_step, until_quiet

MAX_PAUSE = timedelta(minutes=1)


@workflow.defn(name="Ingest")
class IngestWorkflow:
    """Apart from the inbox, so that a locked warehouse holds up no verdict. One runs for a store."""

    def __init__(self) -> None:
        self._news = 0

    @workflow.run
    async def run(self, debounce: Debounce) -> None:
        pause = FIRST_PAUSE
        while True:
            if self._news:
                # A loader writes in many statements, and the assertions should see the last.
                await until_quiet(debounce.seconds, lambda: self._news)
                pause = FIRST_PAUSE
            self._news = 0
            landed = await run_step(policies.LANDINGS, None, Landed)
            if not landed.waiting and not self._news:
                return
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(debounce)
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._news > 0, timeout=pause)
            pause = min(1.5 * pause, MAX_PAUSE)

    @workflow.signal
    def landed(self) -> None:
        self._news += 1
