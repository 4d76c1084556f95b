"""`POST /slack/events`. Slack's libraries are imported only once a secret is set."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, Request, Response

from rootcase.config.settings import SlackSettings
from rootcase.errors import UserError
from rootcase.starter.server.webhooks.datahub import read_body

if TYPE_CHECKING:
    from rootcase.runtime.client import Responder
    from rootcase.starter.server.slack.app import Receiver

ROUTE = "/slack/events"
SECRET_VARIABLE = "SLACK_SIGNING_SECRET"
MAX_BODY_BYTES = 1_000_000


@asynccontextmanager
async def receiving(responder: "Responder") -> AsyncIterator["Receiver | None"]:
    """None when Slack has no way in."""
    settings = responder.settings.slack
    if not (settings.signing_secret or settings.app_token):
        yield None
        return

    from rootcase.starter.server.slack.app import Receiver

    receiver = Receiver(responder)
    async with receiver.running():
        yield receiver


def router(settings: SlackSettings, receiver: "Receiver | None") -> APIRouter:
    routes = APIRouter()

    @routes.post(ROUTE)
    async def events(request: Request) -> Response:
        if receiver is None or settings.signing_secret is None:
            raise HTTPException(403, f"This route is closed, because the server has no {SECRET_VARIABLE}.")
        try:
            body = await read_body(request, MAX_BODY_BYTES)
        except UserError as error:
            raise HTTPException(400, str(error)) from None
        if not receiver.is_signed(body, request.headers):
            raise HTTPException(401, "The signature is missing, wrong or more than five minutes old.")
        answer = await receiver.answer(body, request.headers.get("content-type", ""))
        return Response(answer.body, answer.status, answer.first_headers())

    return routes


def describe(settings: SlackSettings, url: str | None) -> str | None:
    """How presses arrive. None when Slack is not in use."""
    ways = [url + ROUTE] if url and settings.signing_secret else []
    ways += ["Socket Mode"] if settings.app_token else []
    closed = f"buttons are off: set {SECRET_VARIABLE} and --port, or SLACK_APP_TOKEN"
    return " and ".join(ways) or (closed if settings.channel else None)
