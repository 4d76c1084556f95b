"""`POST /webhooks/datahub`."""

import asyncio
import hmac
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import SecretStr
from starlette.requests import ClientDisconnect

from rootcase.cases.store.tables import arrivals, trigger_heartbeat
from rootcase.connectors.datahub import open_catalog
from rootcase.errors import TransientError, UserError
from rootcase.starter.datahub_action.events import MAX_BODY_BYTES, ROUTE, SECRET_VARIABLE
from rootcase.starter.server.webhooks.envelopes import TEST_EVENT, Delivery, read
from rootcase.starter.server.webhooks.recording import record

if TYPE_CHECKING:
    from rootcase.runtime.client import Responder

RETRY_AFTER_SECONDS = 5


def test_envelope(nonce: str) -> dict[str, Any]:
    """An event that opens no case. `heartbeat.saw_test_event` tells when a worker has handled it."""
    return {"event_type": TEST_EVENT, "event": {"nonce": nonce}}


def router(responder: "Responder") -> APIRouter:
    routes = APIRouter()

    @routes.post(ROUTE)
    async def datahub(request: Request) -> JSONResponse:
        require_bearer(request, responder.settings.server.webhook_secret, SECRET_VARIABLE)
        try:
            delivery = await asyncio.to_thread(read, await read_body(request, MAX_BODY_BYTES))
        except UserError as error:
            raise HTTPException(400, str(error)) from None
        try:
            await asyncio.to_thread(_keep, responder, delivery)
            if delivery.event:
                await responder.submit(delivery.event)
            elif await asyncio.to_thread(_lands, responder, delivery):
                await responder.announce_arrival()
            else:
                return JSONResponse({"status": "ignored"})
        except (UserError, TransientError) as error:
            raise HTTPException(503, str(error), {"Retry-After": str(RETRY_AFTER_SECONDS)}) from None
        return JSONResponse({"status": "accepted"}, 202)

    return routes


def require_bearer(request: Request, secret: SecretStr | None, variable: str) -> None:
    if secret is None:
        raise HTTPException(403, f"This route is closed, because the server has no {variable}.")
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    # Headers are decoded as Latin-1, so this restores the bytes that were sent.
    matches = hmac.compare_digest(given.strip().encode("latin-1"), secret.get_secret_value().encode())
    if not matches or scheme.lower() != "bearer":
        raise HTTPException(401, f"Send `Authorization: Bearer ${variable}`.", {"WWW-Authenticate": "Bearer"})


async def read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"An event may take at most {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise UserError("The body broke off.") from None
    return bytes(body)


def _lands(responder: "Responder", delivery: Delivery) -> bool:
    """Whether it tells of new data, on which an assertion may have to run."""
    if delivery.arrival is None or not responder.settings.has_project or not responder.store.promotions():
        return False
    return arrivals.add(responder.store, delivery.arrival)


def _keep(responder: "Responder", delivery: Delivery) -> None:
    if delivery.event is None or delivery.event.kind != "test":
        trigger_heartbeat.record_event(responder.store)
    if delivery.changes and not responder.settings.catalog.url:
        record(responder.store, open_catalog(responder.settings, responder.store), delivery.changes)
