import asyncio
import json
import socket
import sys
from contextlib import asynccontextmanager

import httpx
import pytest

from rootcase.cases.store.tables import changes
from rootcase.console.api import stream
from rootcase.console.listening import listening
from support.console_api import SIGNED_IN, TOKEN, reading_app
from support.sample_case import sample_case

pytestmark = pytest.mark.anyio
ACKNOWLEDGE = """
import pathlib, sys
from rootcase.cases.store import Store
with Store(pathlib.Path(sys.argv[1])).edit("c0ffee12") as (case, _):
    case.status = "acknowledged"
"""


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def served(folder):
    app, store = reading_app(folder)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with (
            listening(app, listener),
            httpx.AsyncClient(base_url=url, headers=SIGNED_IN, timeout=60, trust_env=False) as http,
        ):
            yield app, store, http


@asynccontextmanager
async def following(http, query="", **headers):
    """Yields a function that gives the next event's id, name and data, or None at the end."""
    async with http.stream("GET", f"/api/events{query}", headers=headers) as response:
        lines = response.aiter_lines()

        async def following_event():
            fields = {}
            async with asyncio.timeout(60):
                async for line in lines:
                    if not line and "event" in fields:
                        return int(fields["id"]), fields["event"], json.loads(fields["data"])
                    fields.update([line.partition(": ")[::2]])
            return None

        yield following_event


async def test_another_processs_write_arrives_and_a_dropped_stream_misses_nothing(tmp_path):
    async with served(tmp_path) as (_, store, http):
        store.add(sample_case())
        async with following(http) as event:
            assert await event() == (1, "ready", {"seq": 1})
            other = await asyncio.create_subprocess_exec(sys.executable, "-c", ACKNOWLEDGE, store.path.parent)
            assert await other.wait() == 0
            assert await event() == (2, "case", (await http.get("/api/inbox")).json()["cases"][0])

    with store.edit("c0ffee12"):
        pass
    with pytest.raises(ZeroDivisionError), store.transaction():
        store.add(sample_case(id="rolled-back"))
        raise ZeroDivisionError
    store.add(sample_case(id="twin"))
    with store.edit("twin") as (_, progress):
        progress.joined = "c0ffee12"
    store.delete("c0ffee12")

    async with (
        served(tmp_path) as (app, _, http),
        following(http, "?after=0", **{"Last-Event-ID": "2"}) as event,
    ):
        _, *missed = [await event() for _ in range(4)]
        assert [(seq, row["id"], row["removed"], row["joined"]) for seq, _, row in missed] == [
            (3, "twin", False, None),
            (4, "twin", True, "c0ffee12"),
            (5, "c0ffee12", True, None),
        ]
        app.closing.set()
        assert await event() is None


async def test_a_client_that_cannot_catch_up_is_told(tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "KEPT", 2)
    async with served(tmp_path) as (_, store, http):
        for number in range(4):
            store.add(sample_case(id=str(number)))
        for after, expected in ((2, (3, "case")), (1, (4, "reset")), (99, (4, "reset"))):
            async with following(http, f"?after={after}") as event:
                await event()
                assert (await event())[:2] == expected


async def test_streams_are_limited_and_a_closed_one_frees_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "MAX_STREAMS", 1)
    async with served(tmp_path) as (_, _, http):

        async def status():
            async with http.stream("GET", "/api/events") as response:
                return response.status_code

        async with following(http) as event:
            await event()
            assert await status() == 503
        async with asyncio.timeout(30):
            while await status() != 200:
                pass


async def test_signing_out_ends_the_streams_of_that_session(tmp_path):
    async with served(tmp_path) as (_, store, http):
        del http.headers["Authorization"]
        await http.post("/api/session", json={"token": TOKEN})
        async with following(http) as event:
            await event()
            store.add(sample_case(id="before"))
            assert (await event())[2]["id"] == "before"
            await http.delete("/api/session")
            store.add(sample_case(id="after"))
            assert await event() is None
