"""Runs the console inside an event loop that has other work."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from rootcase.console.app import Console

SHUTDOWN_SECONDS = 5


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals stop the whole process in order, so uvicorn must not take them for itself."""
        yield


@asynccontextmanager
async def listening(app: Console, listener: socket.socket) -> AsyncIterator[None]:
    """Answer HTTP on a bound socket for the length of the block."""
    config = uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
    server = _Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        app.closing.set()
        server.should_exit = True
        await running
