"""`rootcase serve`: holds Temporal and a worker, and answers HTTP."""

import asyncio
import ipaddress
import os
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request

from rootcase.cases import patrol_log
from rootcase.cases.errors import UserError
from rootcase.starter import incident, patrol_serving, slack, webhook
from rootcase.starter.action import ROUTE, SECRET_VARIABLE
from rootcase.starter.desk import Desk
from rootcase.starter.output import Output
from rootcase.starter.watch import watching
from rootcase.worker import connect
from rootcase.workflows.client import Responder

if TYPE_CHECKING:
    from rootcase.starter.slack_app import Receiver

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "ROOTCASE_API_TOKEN"
SHUTDOWN_SECONDS = 5


def create_app(
    responder: Responder, *, on_loopback: bool = True, receiver: "Receiver | None" = None
) -> FastAPI:
    async def guard(request: Request) -> None:
        if not on_loopback:
            webhook.require_bearer(request, responder.settings.server.api_token, TOKEN_VARIABLE)
        elif not _is_loopback(request.headers.get("host", "")):
            # A web page can point its own name at loopback, and would then be able to read the cases.
            raise HTTPException(400, "Address this route as localhost.")

    app = FastAPI(title="Rootcase", openapi_url=None)
    api = APIRouter(prefix="/api", dependencies=[Depends(guard)])

    @app.get("/healthz")
    async def healthz() -> incident.Json:
        return {"status": "ok"}

    @api.get("/cases")
    def cases() -> incident.Json:
        return incident.incidents(responder.store.list())

    @api.get("/patrol")
    def passes() -> incident.Json:
        return {"passes": [made.model_dump(mode="json") for made in patrol_log.passes(responder.store)]}

    app.include_router(api)
    app.include_router(webhook.router(responder))
    app.include_router(slack.router(responder.settings.slack, receiver))
    return app


def serve(desk: Desk, out: Output, port: int | None, host: str = LOOPBACK) -> None:
    """Returns on Ctrl-C or SIGTERM."""
    asyncio.run(_serve(desk, out, port, host))


async def _serve(desk: Desk, out: Output, port: int | None, host: str) -> None:
    async with AsyncExitStack() as stack:
        # Bound first, so that a port in use is reported before anything has started.
        listener = None if port is None else stack.enter_context(_listen(host, port))
        responder = await stack.enter_async_context(connect(desk.settings, long_running=True))
        receiver = await stack.enter_async_context(slack.receiving(responder))
        watched = await stack.enter_async_context(watching(responder))
        await stack.enter_async_context(patrol_serving.patrolling(responder))
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows has no signal handlers in asyncio.
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        url = cases = hook = None
        if listener:
            bound, port = listener.getsockname()[:2]
            local, secrets = ipaddress.ip_address(bound).is_loopback, desk.settings.server
            app = create_app(responder, on_loopback=local, receiver=receiver)
            await stack.enter_async_context(listening(app, listener))
            url = f"http://[{bound}]:{port}" if ":" in bound else f"http://{bound}:{port}"
            cases = f"{url}/api/cases" if local or secrets.api_token else f"closed: set {TOKEN_VARIABLE}"
            hook = url + ROUTE if secrets.webhook_secret else f"closed: set {SECRET_VARIABLE}"
        address = responder.client.service_client.config.target_host
        out.answer({"url": url, "temporal_address": address, "temporal_ui": responder.ui_url})
        with out.page() as page:
            page.heading("Rootcase is serving. Other commands on this project join it. Ctrl-C stops it.")
            if not desk.settings.has_project:
                page.say("There is no dbt project here, so cases rest on the catalog's metadata alone.")
            page.field("Temporal", f"{address}, task queue {responder.task_queue}")
            page.field("Its UI", responder.ui_url)
            page.field("Cases", cases)
            page.field("Webhook", hook)
            if watched:
                page.field("Watching", "dbt's results. ROOTCASE_WATCH=false switches that off.")
            page.field("Patrol", patrol_serving.describe(desk.settings))
            page.field("Slack", slack.describe(desk.settings.slack, url))
        await stop.wait()


def _is_loopback(host_header: str) -> bool:
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # The second is for a name that cannot be encoded.
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "there is no such address"
        raise UserError(
            f"Cannot listen on port {port} of {host[:80]}: {reason}.", "Choose another with --port or --host."
        ) from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals stop the whole process in order, so uvicorn must not take them for itself."""
        yield


@asynccontextmanager
async def listening(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    """Answer HTTP on a bound socket for the length of the block."""
    config = uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
    server = _Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await running
