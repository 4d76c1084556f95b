"""`POST /webhooks/dbt-cloud`: a job's run has ended, and its artifacts are to be taken in."""

import asyncio
import hmac
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError

from rootcase.cases.store.tables import arrivals
from rootcase.errors import TransientError, UserError
from rootcase.starter.server.webhooks.datahub import RETRY_AFTER_SECONDS, read_body

if TYPE_CHECKING:
    from rootcase.runtime.client import Responder

ROUTE = "/webhooks/dbt-cloud"
MAX_BODY_BYTES = 65_536
ENDED = "job.run.completed"
"""It comes for a failed run too. `job.run.errored` can come before the artifacts are saved."""


class _Run(BaseModel):
    id: int = Field(alias="runId", ge=1)


class _Event(BaseModel):
    account: int = Field(alias="accountId")
    kind: str = Field(alias="eventType")
    data: _Run


def router(responder: "Responder") -> APIRouter:
    routes, cloud = APIRouter(), responder.settings.dbt_cloud

    @routes.post(ROUTE)
    async def dbt_cloud(request: Request) -> JSONResponse:
        if cloud.webhook_secret is None:
            raise HTTPException(
                403, "This route is closed, because the server has no DBT_CLOUD_WEBHOOK_SECRET."
            )
        try:
            body = await read_body(request, MAX_BODY_BYTES)
            signature = hmac.digest(cloud.webhook_secret.get_secret_value().encode(), body, "sha256").hex()
            if not hmac.compare_digest(request.headers.get("authorization", "").encode(), signature.encode()):
                raise HTTPException(401, "The signature is not that of DBT_CLOUD_WEBHOOK_SECRET.")
            event = _Event.model_validate_json(body)
        except (UserError, ValidationError):
            raise HTTPException(400, "This is not an event of a dbt Cloud job.") from None
        if event.kind != ENDED or event.account != cloud.account_id:
            return JSONResponse({"status": "ignored"})
        try:
            arrival = arrivals.Arrival(arrivals.DBT_CLOUD, str(event.data.id))
            if await asyncio.to_thread(arrivals.add, responder.store, arrival):
                await responder.announce_arrival()
        except (UserError, TransientError) as error:
            raise HTTPException(503, str(error), {"Retry-After": str(RETRY_AFTER_SECONDS)}) from None
        return JSONResponse({"status": "accepted"}, 202)

    return routes
