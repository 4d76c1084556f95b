"""Starting and signalling workflows, from a command or from the inbox."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from temporalio import activity
from temporalio.client import (
    Client,
    WithStartWorkflowOperation,
    WorkflowHandle,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from rootcase.activities.messages import Awaited, Brief, Order
from rootcase.telemetry import tracing
from rootcase.workflows.incident import IncidentWorkflow, display

Handle = WorkflowHandle[IncidentWorkflow, Brief]
Result = TypeVar("Result")


async def start_incident(
    client: Client, task_queue: str, brief: Brief, signal: str | None = None, *payload: object
) -> Handle:
    """Signal a case's workflow. If none is running, a new one takes over."""

    async def start(options: dict[str, Any]) -> Handle:
        return await client.start_workflow(
            IncidentWorkflow.run, brief, start_signal=signal, start_signal_args=payload, **options
        )

    return await _starting(start, task_queue, brief)


async def update_incident(client: Client, task_queue: str, brief: Brief, awaited: Awaited) -> str:
    """Wait until a case's workflow has settled. If none is running, a new one takes over."""

    async def start(options: dict[str, Any]) -> str:
        operation = WithStartWorkflowOperation(IncidentWorkflow.run, brief, **options)
        try:
            refusal: str = await client.execute_update_with_start_workflow(
                "settled", awaited, start_workflow_operation=operation, result_type=str
            )
            return refusal
        except (RPCError, WorkflowUpdateRPCTimeoutOrCancelledError):
            # The SDK puts the error here too, and logs it unless it is read.
            await asyncio.gather(operation.workflow_handle(), return_exceptions=True)
            raise

    return await _starting(start, task_queue, brief)


async def _starting(
    start: Callable[[dict[str, Any]], Awaitable[Result]], task_queue: str, brief: Brief
) -> Result:
    options = {
        "id": brief.workflow_id,
        "task_queue": task_queue,
        "id_conflict_policy": WorkflowIDConflictPolicy.USE_EXISTING,
        "static_summary": display.summary(brief),
    }
    try:
        return await start(options | {"search_attributes": display.search_attributes(brief)})
    except RPCError as error:
        # This is the answer of a cluster that did not let us register the search attributes.
        if error.status != RPCStatusCode.INVALID_ARGUMENT:
            raise
        return await start(options)


@activity.defn
async def send_orders(orders: list[Order]) -> None:
    """An activity, because a workflow cannot start and signal another in one step."""
    for order in orders:
        activity.heartbeat()
        payload = {"verdict": (order.verdict,), "refresh": (order.brief.revision,)}.get(
            order.signal or "", ()
        )
        with tracing.resume(order.traceparent):
            await start_incident(
                activity.client(), activity.info().task_queue, order.brief, order.signal, *payload
            )
