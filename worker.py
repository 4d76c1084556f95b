"""Wires the activities to a Temporal worker. `python worker.py [--project DIR]` runs one."""

import argparse
import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rootcase.cases.store import Store, open_store
from rootcase.config.settings import Settings, load_settings
from rootcase.config.worker import QUEUES, WorkerSettings, parse_queues
from rootcase.errors import TransientError, UserError
from rootcase.runtime.embedded.server import DevServer, local_server
from rootcase.runtime.probes import LIVE, READY, Readiness, answering
from rootcase.runtime.queues import name_of
from rootcase.runtime.queues import task_queue as task_queue
from rootcase.telemetry import tracing

if TYPE_CHECKING:
    from temporalio.client import Client
    from temporalio.worker import Interceptor

    from rootcase.runtime.client import Responder

ENCRYPTED = "temporal.encrypted"
Activity = Callable[..., object]

logger = logging.getLogger("rootcase.worker")


@asynccontextmanager
async def connect(
    settings: Settings, *, long_running: bool = False, graceful: bool = False
) -> AsyncIterator["Responder"]:
    """A responder with a server and a worker behind it.

    Uses the configured cluster, or joins the long-running process that serves this home. Failing
    both, it starts the embedded server and stops it on exit. A `long_running` caller always runs a
    worker, and lets other commands join the server that it started. With `graceful`, running activities
    get `worker.shutdown_seconds` to finish when the block ends.
    """
    share = _share(settings, long_running, graceful)
    settings.ensure_home()
    store = open_store(settings)
    async with AsyncExitStack() as stack:
        server = (
            None
            if settings.temporal.address
            else await stack.enter_async_context(local_server(settings, ui=long_running))
        )
        stack.enter_context(tracing.exporting())

        # These take about as long to import as the server takes to start, so the two overlap.
        from rootcase.runtime.client import Responder
        from rootcase.runtime.connection.cluster import connect_cluster, connect_local

        embedded = isinstance(server, DevServer)
        works = embedded or long_running or server is None
        ui_url = server.ui_url if server else settings.temporal.ui_url
        link = ui_url if long_running or server is None else None
        activities = make_activities(settings, store, link) if works else []
        keys = _local_keys(settings, long_running) if server else None
        client = await (connect_local(server, keys) if server else connect_cluster(settings))
        queue = task_queue(settings, store)
        responder = Responder(client, settings, store, queue, ui_url=ui_url, embedded=embedded)
        if works:
            interceptors: list[Interceptor] = [responder.deliveries]
            if long_running:
                from rootcase.runtime import metrics

                interceptors.append(
                    metrics.Measuring(stack.enter_context(metrics.exporting(settings, store)))
                )
            if "outbound" in share.queues:
                await stack.enter_async_context(
                    responder.deliveries.sending(
                        interceptors, share.shutdown_seconds, long_running=long_running
                    )
                )
            # The embedded server has one worker, and starting more would slow every command.
            working = run_worker(client, queue, activities, interceptors, share, routed=server is None)
            await stack.enter_async_context(working)
        if long_running and isinstance(server, DevServer):
            stack.enter_context(server.published())
        yield responder


def make_activities(settings: Settings, store: Store, ui_url: str | None = None) -> list[Activity]:
    """Incidents link to Temporal's UI at `ui_url`, so give it only if the server outlives the command."""
    from rootcase.activities.approval import ApprovalActivities
    from rootcase.activities.context import ContextActivities
    from rootcase.activities.diagnosis import DiagnosisActivities
    from rootcase.activities.events.steps import EventActivities
    from rootcase.activities.evidence import EvidenceActivities
    from rootcase.activities.investigator.steps import InvestigatorActivities
    from rootcase.activities.proposals import ProposalActivities
    from rootcase.activities.verdict import VerdictActivities
    from rootcase.activities.verification import VerificationActivities
    from rootcase.activities.writeback import WriteBackActivities
    from rootcase.patrolling.activities import PatrolActivities
    from rootcase.runtime.ingesting import IngestActivities
    from rootcase.runtime.starting import send_orders

    events = EventActivities(settings, store)
    evidence = EvidenceActivities(settings, store)
    verification = VerificationActivities(settings, store)
    investigator = InvestigatorActivities(settings, store)
    verdicts = VerdictActivities(settings, store)
    approvals = ApprovalActivities(settings, store)
    patrol = PatrolActivities(settings, store)
    return [
        patrol.patrol,
        patrol.patrol_orders,
        events.take_events,
        send_orders,
        events.learn_from_run,
        IngestActivities(settings, store).take_landings,
        evidence.collect_evidence,
        evidence.discard_case,
        verification.verify_invariants,
        verification.leave_unexplained,
        investigator.investigator_think,
        investigator.investigator_act,
        verification.claim_held,
        ContextActivities(settings, store).fetch_context,
        DiagnosisActivities(settings, store).diagnose,
        ProposalActivities(settings, store).propose,
        WriteBackActivities(settings, store, ui_url).write_back,
        verdicts.apply_verdict,
        verdicts.resolve_case,
        verdicts.nudge,
        approvals.decide,
        approvals.carry_out,
        approvals.recheck,
    ]


@asynccontextmanager
async def run_worker(
    client: "Client",
    queue: str,
    activities: Sequence[Activity],
    interceptors: Sequence["Interceptor"] = (),
    settings: WorkerSettings | None = None,
    *,
    routed: bool = True,
) -> AsyncIterator[None]:
    """Run the workflows and their activities for the length of the block. `queue` is the main one."""
    from rootcase.runtime.workers import run_queues

    settings = settings or WorkerSettings(shutdown_seconds=0)
    async with run_queues(client, queue, activities, interceptors, settings, routed=routed):
        yield


def _local_keys(settings: Settings, long_running: bool) -> list[bytes] | None:
    """None spares a command the codec, which costs milliseconds a step, in a home that never had a key."""
    keys, mark = settings.temporal.encryption_keys(), settings.home / ENCRYPTED
    if keys:
        mark.touch()
    return keys if long_running or mark.exists() else None


def _share(settings: Settings, long_running: bool, graceful: bool) -> WorkerSettings:
    """A command takes every queue, since it cannot count on another worker."""
    share = settings.worker.model_copy()
    share.queues = share.queues if long_running else list(QUEUES)
    share.shutdown_seconds = share.shutdown_seconds if graceful else 0
    if share.queues != list(QUEUES) and not settings.temporal.address:
        raise UserError(
            "With the embedded Temporal, one worker takes every queue.",
            "Set TEMPORAL_ADDRESS, or leave out --queues, ROOTCASE_WORKER_QUEUES and `worker.queues`.",
        )
    return share


async def _serve(settings: Settings, probe_host: str, probe_port: int | None) -> None:
    readiness, lines = Readiness(), []
    async with AsyncExitStack() as stack:
        # First to start and last to stop, so that the process is seen to be alive all along.
        if probe_port is not None:
            port = await stack.enter_async_context(answering(readiness, probe_host, probe_port))
            lines.append(f"Probes: {LIVE} and {READY} on port {port}")
        responder = await stack.enter_async_context(connect(settings, long_running=True, graceful=True))
        readiness.responder = responder
        readiness.stop_on_signal()
        address = responder.client.service_client.config.target_host
        taking = settings.worker.queues if settings.temporal.address else QUEUES[:1]
        names = ", ".join(name_of(queue, responder.task_queue) for queue in taking)
        lines.insert(0, f"Worker running on task queue{'s' * (len(taking) > 1)} {names} at {address}.")
        if responder.ui_url:
            lines.insert(1, f"Temporal UI: {responder.ui_url}")
        for line in lines:
            if settings.worker.log_format == "json":
                logger.info("%s", line)
            else:
                print(line, flush=True)
        await readiness.stopping.wait()


def _run(settings: Settings, probe_host: str, probe_port: int | None) -> int:
    if settings.worker.log_format == "text":
        logging.basicConfig(format="%(levelname)s %(message)s")
        asyncio.run(_serve(settings, probe_host, probe_port))
        return 0

    from rootcase.runtime.json_logs import json_logs

    with json_logs(settings):
        try:
            asyncio.run(_serve(settings, probe_host, probe_port))
        except Exception as error:
            ours = isinstance(error, UserError | TransientError)
            logger.error("%s", error if ours else "The worker failed.", exc_info=not ours)
            return 2
    return 0


def _queues(text: str) -> Sequence[str]:
    try:
        return parse_queues(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Run a Rootcase worker until it is interrupted.")
    parser.add_argument(
        "--project", type=Path, default=Path(), metavar="DIR", help="the dbt project's folder"
    )
    parser.add_argument(
        "--queues", type=_queues, metavar="NAMES", help=f"take only some of {','.join(QUEUES)}"
    )
    parser.add_argument("--probe-port", type=int, metavar="N", help=f"answer {LIVE} and {READY} on this port")
    parser.add_argument("--probe-host", default="127.0.0.1", metavar="ADDRESS", help="by default, loopback")
    given = parser.parse_args(arguments)
    project = given.project
    try:
        if not project.is_dir():
            raise UserError(f"There is no folder {project.resolve()}.", "Name one with --project DIR.")
        settings = load_settings(project)
        settings.worker.queues = given.queues or settings.worker.queues
        return _run(settings, given.probe_host, given.probe_port)
    except (UserError, TransientError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 0


if __name__ == "__main__":
    # As a script this folder leads sys.path, where `workflows` or `tests` could shadow a dependency's.
    if Path(sys.path[0]).resolve() == Path(__file__).resolve().parent:
        del sys.path[0]
    sys.exit(main())
