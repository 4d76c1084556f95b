"""What a supervisor needs of a long-running process: liveness, readiness, and an orderly stop."""

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from rootcase.errors import UserError

if TYPE_CHECKING:
    from rootcase.runtime.client import Responder

LIVE, READY = "/healthz", "/readyz"
CHECK_SECONDS = 2.0

logger = logging.getLogger(__name__)


class Readiness:
    """Liveness asks only that the event loop answers, since a restart mends no outage elsewhere."""

    def __init__(self, responder: "Responder | None" = None) -> None:
        self.responder = responder
        self.stopping = asyncio.Event()
        self._reading: asyncio.Task[bool] | None = None

    async def status(self) -> str:
        """`ok`, or why not. Anyone may ask, so it names no address and quotes no error."""
        if self.stopping.is_set():
            return "stopping"
        if self.responder is None:
            return "starting"
        # One read at a time, so that probes of a store that hangs do not use up the threads.
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(asyncio.to_thread(_store_answers, self.responder))
        reading, asking = self._reading, asyncio.create_task(_temporal_answers(self.responder))
        done, _ = await asyncio.wait([reading, asking], timeout=CHECK_SECONDS)
        asking.cancel()
        if not (asking in done and asking.result()):
            return "no_temporal"
        return "ok" if reading in done and reading.result() else "no_store"

    def stop_on_signal(self) -> None:
        loop = asyncio.get_running_loop()

        def stop() -> None:
            if not self.stopping.is_set():
                logger.info("Stopping. Running activities may finish first.")
                # A second Ctrl-C ends it at once. Not straight away, since a wrapper may repeat the first.
                loop.call_later(1, signal.signal, signal.SIGINT, signal.SIG_DFL)
            self.stopping.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows has no signal handlers in asyncio.
                loop.add_signal_handler(number, stop)


def _store_answers(responder: "Responder") -> bool:
    try:
        with responder.store.read() as connection:
            connection.execute("SELECT id FROM cases LIMIT 1").fetchall()
    except Exception as error:
        logger.debug("The store did not answer a probe: %s.", type(error).__name__)
        return False
    return True


async def _temporal_answers(responder: "Responder") -> bool:
    from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
    from temporalio.service import RPCError

    # Unlike gRPC's health check, this also fails once the credentials have expired.
    request = DescribeNamespaceRequest(namespace=responder.client.namespace)
    try:
        await responder.client.workflow_service.describe_namespace(
            request, retry=False, timeout=timedelta(seconds=CHECK_SECONDS)
        )
    except RPCError:
        return False
    return True


@asynccontextmanager
async def answering(readiness: Readiness, host: str, port: int) -> AsyncIterator[int]:
    """The probes alone, for a worker. Gives the port."""
    from aiohttp import web

    async def live(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def ready(_: web.Request) -> web.Response:
        status = await readiness.status()
        return web.json_response({"status": status}, status=200 if status == "ok" else 503)

    app = web.Application()
    app.add_routes([web.get(LIVE, live), web.get(READY, ready)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=CHECK_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, ValueError, OverflowError) as error:
            number = getattr(error, "errno", None) or 0
            reason = os.strerror(number) if number > 0 else "there is no such address"
            raise UserError(
                f"Cannot answer probes on port {port} of {host[:80]}: {reason}.",
                "Choose another with --probe-port or --probe-host.",
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
