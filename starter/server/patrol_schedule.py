"""The Temporal Schedule that starts the patrol's passes. Each store has one."""

from dataclasses import replace
from datetime import timedelta

from temporalio.client import (
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleHandle,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
    ScheduleUpdateInput,
)
from temporalio.service import RPCError, RPCStatusCode

from rootcase.cases.models.case import now
from rootcase.patrolling import history
from rootcase.runtime.client import Responder
from rootcase.workflows.patrol import PatrolWorkflow

CATCH_UP = timedelta(minutes=1)
"""A pass that an outage of Temporal delayed for longer is left to the next."""
RUN_TIMEOUT = timedelta(hours=3)
"""A pass that hangs must not hold back the later ones for good."""


def schedule_of(responder: Responder) -> ScheduleHandle:
    return responder.client.get_schedule_handle(f"patrol-{responder.store.installation}")


async def keep(responder: Responder) -> None:
    """Create, update or remove the Schedule, as the settings have it now."""
    every = timedelta(seconds=round(responder.settings.patrol.every_minutes * 60))
    if not every:
        await remove(responder)
        return
    # Counted from the last pass, so that restarting neither repeats a pass nor puts one off.
    last = next((made.at for made in history.passes(responder.store, 1)), None)
    overdue = last is not None and now() - last >= every
    since = now() if last is None or overdue else last
    offset = timedelta(seconds=int(since.timestamp() - 1) % every.total_seconds())
    handle = schedule_of(responder)
    wanted = Schedule(
        action=ScheduleActionStartWorkflow(
            PatrolWorkflow.run,
            id=handle.id,
            task_queue=responder.task_queue,
            run_timeout=RUN_TIMEOUT,
            static_summary="A pass of the patrol",
        ),
        spec=ScheduleSpec(intervals=[ScheduleIntervalSpec(every, offset)]),
        policy=SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=CATCH_UP),
    )

    def updated(current: ScheduleUpdateInput) -> ScheduleUpdate:
        """Someone may have paused it in Temporal's UI."""
        return ScheduleUpdate(replace(wanted, state=current.description.schedule.state))

    try:
        await responder.client.create_schedule(handle.id, wanted, trigger_immediately=overdue)
    except ScheduleAlreadyRunningError:
        await handle.update(updated)


async def remove(responder: Responder) -> None:
    try:
        await schedule_of(responder).delete()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
