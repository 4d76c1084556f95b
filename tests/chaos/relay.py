"""Stands between the workers and a fake service, and spoils the requests that it is told to."""

import asyncio
import socket
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web
from yarl import URL

REFUSES, LIMITS, TIMES_OUT = "refuses", "limits the rate", "times out"
LATE_REFUSAL, LATE_TIMEOUT, LATE_KILL = (
    "writes, then refuses",
    "writes, then times out",
    "writes, workers die",
)
BEFORE, AFTER = (REFUSES, LIMITS, TIMES_OUT), (LATE_REFUSAL, LATE_TIMEOUT, LATE_KILL)
HANG_SECONDS = 4
"""Longer than the workers wait."""
_OWN_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "content-encoding"}


class Relay:
    def __init__(self, name, url, is_write, landed, kill_workers):
        self.name, self.armed = name, []
        self._origin = f"http://{urlsplit(url).netloc}"
        self._is_write, self._landed, self._kill_workers = is_write, landed, kill_workers
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(self._origin, f"http://127.0.0.1:{self._listener.getsockname()[1]}")
        # In order of arrival: no client can be safe from a write that lands after it has looked for it.
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def running(self):
        runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        async with aiohttp.ClientSession() as self._session:
            try:
                yield self
            finally:
                await runner.cleanup()

    async def _answer(self, request):
        try:
            body = await request.read()
        except ConnectionError:
            return web.Response(status=400)
        writes = self._is_write(request, body)
        fault = next((each for each in self.armed if writes or each in BEFORE), None)
        if fault:
            self.armed.remove(fault)
            self._landed[f"{self.name} {fault}"] += 1
        if fault not in BEFORE:
            answer = await self._forward(request, body)
            if fault is None:
                return answer
        if fault == LATE_KILL:
            self._kill_workers()
        if fault in (TIMES_OUT, LATE_TIMEOUT):
            await asyncio.sleep(HANG_SECONDS)
        status = 429 if fault == LIMITS else 503
        return web.json_response({"message": "Try again."}, status=status, headers={"Retry-After": "1"})

    async def _forward(self, request, body):
        url = URL(self._origin + request.raw_path, encoded=True)
        async with (
            self._turn,
            self._session.request(request.method, url, data=body, headers=_passed(request)) as answer,
        ):
            return web.Response(status=answer.status, body=await answer.read(), headers=_passed(answer))


def _passed(message):
    return {name: value for name, value in message.headers.items() if name.lower() not in _OWN_HEADERS}
