"""The embedded Temporal's UI, at an address that refuses a foreign Host or Origin."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import ClientError, ClientSession, ClientTimeout, DummyCookieJar, web
from yarl import URL

_NOT_PASSED_ON = ("connection", "content-length", "transfer-encoding")


@asynccontextmanager
async def fronting(upstream: str) -> AsyncIterator[str]:
    """Yields the address to publish."""
    listener = socket.create_server(("127.0.0.1", 0))
    hosts = [f"{name}:{listener.getsockname()[1]}" for name in ("127.0.0.1", "localhost")]

    async def forward(request: web.BaseRequest) -> web.Response:
        if request.host not in hosts or request.headers.get("origin") not in (None, f"http://{request.host}"):
            return web.Response(status=400, text="Address Temporal's UI as localhost, from its own page.")
        url = URL(upstream + request.rel_url.raw_path_qs, encoded=True)
        headers = [
            (name, value) for name, value in request.headers.items() if name.lower() not in _NOT_PASSED_ON
        ]
        try:
            async with client.request(
                request.method, url, headers=headers, data=await request.read() or None, allow_redirects=False
            ) as answer:
                kept = [
                    (name, value)
                    for name, value in answer.headers.items()
                    if name.lower() not in _NOT_PASSED_ON
                ]
                return web.Response(status=answer.status, headers=kept, body=await answer.read())
        except ClientError:
            return web.Response(status=502, text="Temporal's UI does not answer.")

    async with ClientSession(
        auto_decompress=False,
        cookie_jar=DummyCookieJar(),
        timeout=ClientTimeout(),
        skip_auto_headers=["Accept-Encoding"],
    ) as client:
        runner = web.ServerRunner(web.Server(forward, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://{hosts[0]}"
        finally:
            await runner.cleanup()
