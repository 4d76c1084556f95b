"""`rootcase serve`: holds Temporal and a worker, and answers HTTP on loopback."""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.trustedhost import TrustedHostMiddleware

from rootcase.cases.errors import UserError
from rootcase.cases.store import Store
from rootcase.starter import incident
from rootcase.starter.desk import Desk
from rootcase.starter.output import Output
from rootcase.worker import connect

HOST = "127.0.0.1"
SHUTDOWN_SECONDS = 5


def create_app(store: Store) -> FastAPI:
    app = FastAPI(title="Rootcase", openapi_url=None)
    # A web page can point its own name at loopback, and would then be able to read the cases.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])

    @app.get("/healthz")
    async def healthz() -> incident.Json:
        return {"status": "ok"}

    @app.get("/api/cases")
    def cases() -> incident.Json:
        return incident.incidents(store.list())

    return app


def serve(desk: Desk, out: Output, port: int | None) -> None:
    """Returns on Ctrl-C or SIGTERM."""
    asyncio.run(_serve(desk, out, port))


async def _serve(desk: Desk, out: Output, port: int | None) -> None:
    async with AsyncExitStack() as stack:
        # Bound first, so that a port in use is reported before anything has started.
        listener = None if port is None else stack.enter_context(_listen(port))
        responder = await stack.enter_async_context(connect(desk.settings, long_running=True))
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows has no signal handlers in asyncio.
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        url = None
        if listener:
            await stack.enter_async_context(_http(create_app(desk.store()), listener))
            url = f"http://{HOST}:{listener.getsockname()[1]}"
        address = responder.client.service_client.config.target_host
        out.answer({"url": url, "temporal_address": address, "temporal_ui": responder.ui_url})
        with out.page() as page:
            page.heading("Rootcase is serving. Other commands on this project join it. Ctrl-C stops it.")
            page.field("Temporal", f"{address}, task queue {responder.task_queue}")
            page.field("Its UI", responder.ui_url)
            page.field("Cases", url and f"{url}/api/cases")
        await stop.wait()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise UserError(f"Cannot listen on port {port}: {reason}.", "Choose another with --port.") from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals stop the whole process in order, so uvicorn must not take them for itself."""
        yield


@asynccontextmanager
async def _http(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
    server = _Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await running
