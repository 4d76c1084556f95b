"""`rootcase serve`: holds Temporal and a worker, and serves the console and the webhooks."""

import asyncio
import errno
import ipaddress
import logging
import os
import socket
from contextlib import AsyncExitStack, ExitStack
from typing import TYPE_CHECKING, Literal

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from rootcase.console.api.access import TOKEN_VARIABLE, link
from rootcase.console.app import Console
from rootcase.console.listening import listening
from rootcase.errors import UserError
from rootcase.patrolling import history
from rootcase.runtime.client import Responder
from rootcase.runtime.json_logs import json_logs
from rootcase.runtime.probes import LIVE, READY, Readiness
from rootcase.starter import incident_json, pii_marks
from rootcase.starter.actions import Actions
from rootcase.starter.cli import logs
from rootcase.starter.cli.output.streams import Output
from rootcase.starter.datahub_action.events import ROUTE, SECRET_VARIABLE
from rootcase.starter.server import patrol
from rootcase.starter.server.dbt_watch import watching
from rootcase.starter.server.schemas import Incidents
from rootcase.starter.server.slack import route
from rootcase.starter.server.webhooks import datahub, dbt_cloud
from rootcase.worker import connect

if TYPE_CHECKING:
    from rootcase.starter.server.slack.app import Receiver

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8000

logger = logging.getLogger(__name__)


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Ready(BaseModel):
    status: str


class Passes(BaseModel):
    passes: list[history.Pass]


def create_app(
    responder: Responder,
    *,
    on_loopback: bool = True,
    receiver: "Receiver | None" = None,
    readiness: Readiness | None = None,
) -> Console:
    api, health = APIRouter(prefix="/api"), APIRouter()

    probed = readiness or Readiness(responder)

    @health.get(LIVE)
    async def healthz() -> Health:
        return Health()

    @health.get(READY, responses={503: {"model": Ready}})
    async def readyz(response: Response) -> Ready:
        """Whether Temporal and the store answer."""
        status = await probed.status()
        response.status_code = 200 if status == "ok" else 503
        return Ready(status=status)

    @api.get("/cases", response_model=Incidents)
    def cases() -> JSONResponse:
        """Every case in full, newest first. For many cases, `/api/inbox` is the quick way."""
        return JSONResponse(incident_json.incidents(responder.store.list()))

    @api.get("/patrol")
    def passes() -> Passes:
        """The patrol's last passes, newest first."""
        return Passes(passes=history.passes(responder.store))

    hooks = [
        health,
        datahub.router(responder),
        dbt_cloud.router(responder),
        route.router(responder.settings.slack, receiver),
    ]
    return Console(responder, on_loopback=on_loopback, api=[api], hooks=hooks)


def serve(actions: Actions, out: Output, port: int | None, host: str = LOOPBACK) -> None:
    """Returns on Ctrl-C or SIGTERM."""
    with ExitStack() as stack:
        if actions.settings.worker.log_format == "json":
            logs.hide_notices()
            stack.enter_context(json_logs(actions.settings))
        asyncio.run(_serve(actions, out, port, host))


async def _serve(actions: Actions, out: Output, port: int | None, host: str) -> None:
    secrets = actions.settings.server
    async with AsyncExitStack() as stack:
        # Bound first, so that a port in use is reported before anything has started.
        listener = stack.enter_context(listen(out, port, host, has_token=bool(secrets.api_token)))
        responder = await stack.enter_async_context(
            connect(actions.settings, long_running=True, graceful=True)
        )
        receiver = await stack.enter_async_context(route.receiving(responder))
        watched = await stack.enter_async_context(watching(responder))
        await stack.enter_async_context(patrol.patrolling(responder))
        await stack.enter_async_context(pii_marks.noticing(responder.settings, responder.store))
        readiness = Readiness(responder)
        readiness.stop_on_signal()
        url, local = url_of(listener), ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        app = create_app(responder, on_loopback=local, receiver=receiver, readiness=readiness)
        await stack.enter_async_context(listening(app, listener))
        hook = url + ROUTE if secrets.webhook_secret else f"closed: set {SECRET_VARIABLE}"
        address = responder.client.service_client.config.target_host
        console = link(url, actions.settings)
        out.answer(
            {"url": url, "console": console, "temporal_address": address, "temporal_ui": responder.ui_url}
        )
        logger.info("Serving at %s, on task queue %s at %s.", url, responder.task_queue, address)
        if actions.settings.worker.log_format == "text":
            with out.page() as page:
                page.heading("Rootcase is serving. Other commands on this project join it. Ctrl-C stops it.")
                if not actions.settings.has_project:
                    page.say("There is no dbt project here, so cases rest on the catalog's metadata alone.")
                page.field(
                    "Console", f"{url}, which asks for {TOKEN_VARIABLE}" if secrets.api_token else console
                )
                page.field("Temporal", f"{address}, task queue {responder.task_queue}")
                page.field("Its UI", responder.ui_url)
                page.field("Webhook", hook)
                if actions.settings.dbt_cloud.webhook_secret:
                    page.field("dbt Cloud", url + dbt_cloud.ROUTE)
                if watched:
                    page.field("Watching", "dbt's results. ROOTCASE_WATCH=false switches that off.")
                page.field("Patrol", patrol.describe(actions.settings))
                page.field("Slack", route.describe(actions.settings.slack, url))
        await readiness.stopping.wait()


def listen(out: Output, port: int | None, host: str = LOOPBACK, *, has_token: bool = False) -> socket.socket:
    """With no port named, the default one, or a free one if that is taken."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    wanted = DEFAULT_PORT if port is None else port
    try:
        address = str(socket.getaddrinfo(host, wanted, family, socket.SOCK_STREAM)[0][4][0])
        if not (has_token or ipaddress.ip_address(address).is_loopback):
            raise UserError(
                f"On {host[:80]}, other machines could read the cases and give verdicts.",
                f"Set {TOKEN_VARIABLE} to a secret, as from `openssl rand -hex 24`, or leave out --host.",
            )
        return socket.create_server((address, wanted), family=family)
    except (OSError, ValueError) as error:  # The second is for a name that cannot be encoded.
        number = getattr(error, "errno", None) or 0
        if port is None and number == errno.EADDRINUSE:
            out.note(f"Port {wanted} is taken, so this uses a free one. --port N names another.")
            return listen(out, 0, host, has_token=has_token)
        reason = os.strerror(number) if number > 0 else "there is no such address"
        raise UserError(
            f"Cannot listen on port {wanted} of {host[:80]}: {reason}.",
            "Choose another with --port or --host.",
        ) from None


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
