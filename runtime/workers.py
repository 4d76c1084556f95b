"""Runs one Temporal worker for each task queue that this process takes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio import worker, workflow
from temporalio.client import Client
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from rootcase.config.worker import Queue, WorkerSettings
from rootcase.runtime.queues import name_of, queue_of
from rootcase.workflows.inbox import InboxWorkflow
from rootcase.workflows.incident import IncidentWorkflow
from rootcase.workflows.ingest import IngestWorkflow
from rootcase.workflows.patrol import PatrolWorkflow

WORKFLOWS = (IncidentWorkflow, InboxWorkflow, PatrolWorkflow, IngestWorkflow)


class Routing(worker.Interceptor):
    """Sends each activity to the queue of its kind."""

    def workflow_interceptor_class(
        self, input: worker.WorkflowInterceptorClassInput
    ) -> type[worker.WorkflowInboundInterceptor]:
        return _Inbound


class _Inbound(worker.WorkflowInboundInterceptor):
    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        super().init(_Outbound(outbound))


class _Outbound(worker.WorkflowOutboundInterceptor):
    def start_activity(self, input: worker.StartActivityInput) -> workflow.ActivityHandle[Any]:
        input.task_queue = name_of(queue_of(input.activity), workflow.info().task_queue)
        return super().start_activity(input)


def new_worker(client: Client, queue: str, shutdown_seconds: float, **options: Any) -> worker.Worker:
    return worker.Worker(
        client,
        task_queue=queue,
        build_id="rootcase",  # By default the SDK hashes every module that is loaded.
        graceful_shutdown_timeout=timedelta(seconds=shutdown_seconds),
        # Importing our workflows anew for each run takes longer than running them, and they keep no globals.
        workflow_runner=SandboxedWorkflowRunner(
            SandboxRestrictions.default.with_passthrough_modules("rootcase")
        ),
        # A run that this release cannot replay ends, and the next command replaces it from the store.
        workflow_failure_exception_types=[workflow.NondeterminismError],
        # Workers come and go with commands, so a task must not wait long for the last one.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        **options,
    )


@asynccontextmanager
async def run_queues(
    client: Client,
    main: str,
    activities: Sequence[Callable[..., object]],
    interceptors: Sequence[worker.Interceptor],
    settings: WorkerSettings,
    *,
    routed: bool,
) -> AsyncIterator[None]:
    """Unless `routed`, everything runs on the main queue."""
    queues: list[Queue] = settings.queues if routed else ["main"]
    running: list[worker.Worker] = []
    async with AsyncExitStack() as stack:
        for queue in queues:
            limit = settings.limit(queue)
            made = new_worker(
                client,
                name_of(queue, main),
                settings.shutdown_seconds,
                workflows=WORKFLOWS if queue == "main" else (),
                # All of them on every queue: one that another release scheduled is retried where it was put.
                activities=activities,
                activity_executor=stack.enter_context(ThreadPoolExecutor(limit, f"rootcase-{queue}")),
                max_concurrent_activities=limit,
                interceptors=[*interceptors, *([Routing()] if routed else [])],
            )
            running.append(await stack.enter_async_context(made))
        try:
            yield
        finally:
            # Together, or the others would go on taking work while the first one waits for its own.
            await asyncio.gather(*(each.shutdown() for each in running))
