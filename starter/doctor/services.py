"""Temporal and the trace collector."""

import asyncio
import os
import shutil
import socket
from datetime import timedelta
from urllib.parse import urlsplit

from rootcase.cases.wording import count, listed
from rootcase.config.worker import QUEUES, Queue
from rootcase.errors import UserError
from rootcase.runtime.embedded import download
from rootcase.runtime.embedded.server import published_server
from rootcase.runtime.queues import name_of, task_queue
from rootcase.starter.doctor.parts import TIMEOUT_SECONDS, Health, Setup
from rootcase.telemetry import tracing

OTLP_GRPC_PORT = 4317


def temporal(setup: Setup) -> Health:
    settings = setup.settings
    if settings.temporal.address:
        return asyncio.run(_cluster(setup))
    if server := published_server(settings.home):
        return Health("ok", f"The embedded server is running, with its UI at {server.ui_url}")
    cached = download.cache_dir() / download.NAME
    if settings.temporal.cli or shutil.which(download.NAME) or os.access(cached, os.X_OK):
        cli = asyncio.run(download.find_cli(settings.temporal.cli))
        return Health("ok", f"The embedded server starts on demand, from {cli}.")
    return Health(
        "warning",
        "Temporal's CLI is not installed, so the first investigation will download it.",
        "With no internet access, put `temporal` on PATH or set TEMPORAL_ADDRESS.",
    )


async def _cluster(setup: Setup) -> Health:
    from temporalio.api.enums.v1 import TaskQueueType
    from temporalio.api.taskqueue.v1 import TaskQueue
    from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
    from temporalio.service import RPCError

    from rootcase.runtime.connection.cluster import reach_cluster

    client = await reach_cluster(setup.settings)
    where = f"{setup.settings.temporal.address}, namespace {client.namespace}"
    if setup.store is None:
        return Health("ok", f"{where}. No worker has run for this home yet.")
    queue = task_queue(setup.settings, setup.store)

    async def pollers(kind: Queue) -> int:
        name = name_of(kind, queue)
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=name),
            task_queue_type=(
                TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
                if kind == "main"
                else TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY
            ),
        )
        try:
            found = await client.workflow_service.describe_task_queue(
                request, timeout=timedelta(seconds=TIMEOUT_SECONDS)
            )
        except RPCError as error:
            raise UserError(
                f"Temporal at {where} would not describe the queue {name}: {error.message}.",
                "Check the permissions of TEMPORAL_API_KEY.",
            ) from None
        return len(found.pollers)

    polling = {kind: await pollers(kind) for kind in QUEUES}
    if not polling["main"]:
        fix = "Keep `rootcase serve` running, or cases move only while a command runs."
        return Health("warning", f"{where}. No worker polls the queue {queue}.", fix)
    if idle := [kind for kind in QUEUES if not polling[kind]]:
        fix = f"Run `python -m rootcase.worker --queues {','.join(idle)}`."
        return Health("warning", f"{where}. No worker takes the {listed(idle)} work of {queue}.", fix)
    return Health("ok", f"{where}. {count(polling['main'], 'worker')} lately polled the queue {queue}.")


def traces(setup: Setup) -> Health:
    endpoint = tracing.endpoint()
    if endpoint is None:
        return Health("off", "No spans are exported.", "Set OTEL_EXPORTER_OTLP_ENDPOINT to export them.")
    fix = "Set OTEL_EXPORTER_OTLP_ENDPOINT to the collector's HTTP URL, usually on port 4318."
    try:
        url = urlsplit(endpoint)
        port = url.port or {"http": 80, "https": 443}.get(url.scheme)
    except ValueError:
        port = None
    if port is None or url.scheme not in ("http", "https") or not url.hostname:
        return Health("failed", "The OTLP endpoint is not an http:// or https:// URL.", fix)
    where = f"{url.hostname}:{port}"  # The rest of the URL can hold a secret.
    if port == OTLP_GRPC_PORT:
        return Health("warning", f"{where} is OTLP's gRPC port, and spans are sent over HTTP.", fix)
    try:
        socket.create_connection((url.hostname, port), TIMEOUT_SECONDS).close()
    except (OSError, UnicodeError):
        return Health("failed", f"No collector answers at {where}.", f"Start it. {fix}")
    return Health("ok", f"A collector listens at {where}.")
