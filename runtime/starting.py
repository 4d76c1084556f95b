"""Starting and signalling workflows, from a command or from the inbox."""

from temporalio import activity
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from rootcase.activities.messages import Brief, Order
from rootcase.runtime.following import Handle
from rootcase.telemetry import tracing
from rootcase.workflows import display
from rootcase.workflows.incident import IncidentWorkflow


async def start_incident(
    client: Client, task_queue: str, brief: Brief, signal: str | None = None, *payload: object
) -> Handle:
    """Signal a case's workflow. If none is running, a new one takes over."""

    async def start(indexed: bool) -> Handle:
        return await client.start_workflow(
            IncidentWorkflow.run,
            brief,
            id=brief.workflow_id,
            task_queue=task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            static_summary=display.summary(brief),
            search_attributes=display.search_attributes(brief) if indexed else None,
            start_signal=signal,
            start_signal_args=payload,
        )

    try:
        return await start(indexed=True)
    except RPCError as error:
        # This is the answer of a cluster that did not let us register the search attributes.
        if error.status != RPCStatusCode.INVALID_ARGUMENT:
            raise
        return await start(indexed=False)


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
