"""DataHub's Actions envelopes, and a served webhook to send them to."""

import json
import socket
from contextlib import asynccontextmanager

import httpx
from temporalio.client import WorkflowExecutionStatus

from rootcase.config.settings import load_settings
from rootcase.starter.server.app import create_app, listening
from rootcase.worker import connect
from support.cli import NO_REUSE
from support.temporal import CANARY, eventually

SECRET = "a-secret-for-tests"
ROUTE = "/webhooks/datahub"
ASSERTION = "urn:li:assertion:0123abcd"
TABLE = "urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.orders,PROD)"
SYSTEM = "urn:li:corpuser:__datahub_system"
EARLIER = 1_784_800_000_000


def change_log(urn, name, value, at=EARLIER, previous=None):
    def packed(aspect):
        return {"value": json.dumps(aspect), "contentType": "application/json"}

    event = {"entityType": urn.split(":")[2], "entityUrn": urn, "changeType": "UPSERT", "aspectName": name}
    event |= {"aspect": packed(value), "created": {"time": at, "actor": SYSTEM}}
    event |= {"previousAspectValue": packed(previous)} if previous else {}
    return {"event_type": "MetadataChangeLogEvent_v1", "event": event, "meta": {}}


def run_completed(urn, parameters, at):
    event = {"entityType": urn.split(":")[2], "entityUrn": urn, "category": "RUN", "operation": "COMPLETED"}
    event |= {"auditStamp": {"time": at, "actor": SYSTEM}, "version": 0, "parameters": parameters}
    return {"event_type": "EntityChangeEvent_v1", "event": event, "meta": {}}


def assertion_run(result, run, at=EARLIER, urn=ASSERTION):
    """One run in both envelopes."""
    both = {"runId": run, "asserteeUrn": TABLE}
    value = both | {"timestampMillis": at, "assertionUrn": urn, "status": "COMPLETE"}
    value["result"] = {"type": result, "nativeResults": {"message": CANARY}}
    return [
        change_log(urn, "assertionRunEvent", value, at + 400),
        run_completed(urn, both | {"assertionResult": result, "runResult": "COMPLETE"}, at + 400),
    ]


class Served:
    def __init__(self, responder, http):
        self.responder, self.store, self.http = responder, responder.store, http
        self.url = str(http.base_url)
        self.inbox = responder.client.get_workflow_handle(f"inbox-{self.store.installation}")

    async def post(self, envelope):
        return (await self.http.post(ROUTE, json=envelope)).status_code

    async def send(self, *envelopes):
        """Returns the cases, once the inbox has nothing left to do."""
        for envelope in envelopes:
            assert await self.post(envelope) == 202
        return await self.drained()

    async def drained(self):
        async def done():
            return (await self.inbox.describe()).status == WorkflowExecutionStatus.COMPLETED

        await eventually(done, 60)
        return self.store.list()

    async def reaches(self, case, status):
        await eventually(lambda: self.store.get(case.id).status == status, 30)
        return self.store.get(case.id)


@asynccontextmanager
async def served(folder, server, on_loopback=True, **env):
    defaults = {"ROOTCASE_WEBHOOK_SECRET": SECRET, "ROOTCASE_BATCH_SECONDS": "0.1"}
    defaults |= {"ROOTCASE_API_TOKEN": SECRET} if on_loopback else {}
    async with connect(load_settings(folder, defaults | {"TEMPORAL_ADDRESS": server.address} | env)) as it:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            headers = {"Authorization": f"Bearer {SECRET}"}
            async with (
                listening(create_app(it, on_loopback=on_loopback), listener),
                httpx.AsyncClient(
                    base_url=url, headers=headers, timeout=60, trust_env=False, limits=NO_REUSE
                ) as http,
            ):
                yield Served(it, http)
