"""What the webhook and the API answer."""

import json

import pytest
from temporalio.service import RPCError

from rootcase.cases.store.tables import trigger_heartbeat
from rootcase.starter.server.webhooks import datahub
from support.events import ROUTE, TABLE, assertion_run, change_log, served

pytestmark = pytest.mark.anyio
FAILURE = assertion_run("FAILURE", "a")[0]


async def test_bad_and_unrelated_requests_start_nothing(tmp_path, server):
    async def chunks():
        for _ in range(11):
            yield b" " * 100_000

    def edited(**changes):
        return json.dumps(FAILURE | {"event": FAILURE["event"] | changes})

    answers = [
        *((400, body) for body in ("", "{", "[]", "{}", b"\xff", "[" * 200_000)),
        (400, edited(aspect={"value": "{"})),
        (400, edited(entityUrn=7)),
        (400, edited(extra=json.loads("[" * 70 + "]" * 70))),
        (413, " " * 1_000_001),
        (413, chunks()),
        (200, json.dumps(change_log(TABLE, "globalTags", {"tags": []}))),
        (200, edited(changeType="RESTATE")),
        (200, edited(systemMetadata={"runId": "rootcase"})),
        (200, json.dumps(assertion_run("FAILURE", "rootcase-1")[1])),
    ]
    async with served(tmp_path, server) as hook:
        for given in (b"", b"Bearer", b"Bearer wrong", b"Bearer \xe9", b"Basic a-secret-for-tests"):
            response = await hook.http.post(ROUTE, json=FAILURE, headers={"Authorization": given})
            assert response.status_code == 401
        assert trigger_heartbeat.last_event(hook.store) is None
        got = [(await hook.http.post(ROUTE, content=body)).status_code for _, body in answers]
        assert got == [status for status, _ in answers]
        assert trigger_heartbeat.last_event(hook.store)
        with pytest.raises(RPCError, match="not found"):
            await hook.inbox.describe()

        assert await hook.send(datahub.test_envelope("abc")) == []
        assert trigger_heartbeat.saw_test_event(hook.store, "abc") and not trigger_heartbeat.saw_test_event(
            hook.store, "b"
        )


async def test_an_event_that_temporal_does_not_take_is_not_acknowledged(tmp_path, server):
    async with served(tmp_path, server) as hook:
        hook.responder.task_queue = ""  # Which the server refuses.
        response = await hook.http.post(ROUTE, json=FAILURE)
        assert (response.status_code, response.headers["retry-after"]) == (503, "5")


async def test_routes_are_closed_without_their_secrets(tmp_path, server):
    async with served(tmp_path, server, on_loopback=False, ROOTCASE_WEBHOOK_SECRET="") as hook:
        assert await hook.post(FAILURE) == (await hook.http.get("/api/cases")).status_code == 403
    async with served(tmp_path, server, on_loopback=False, ROOTCASE_API_TOKEN="token") as hook:
        assert (await hook.http.get("/api/cases")).status_code == 401
        response = await hook.http.get("/api/cases", headers={"Authorization": "Bearer token"})
        assert response.json() == {"incidents": []}


async def test_only_the_api_minds_the_host_header(tmp_path, server):
    async with served(tmp_path, server) as hook:
        assert (await hook.http.get("/api/cases")).status_code == 200
        hook.http.headers["Host"] = "rootcase.example"
        assert (await hook.http.get("/api/cases")).status_code == 400
        assert (await hook.http.get("/healthz")).status_code == 200
        assert await hook.send(datahub.test_envelope("abc")) == []
