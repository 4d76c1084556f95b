"""The console that `rootcase demo` serves in a terminal, from a thread, while the demo plays."""

import asyncio
import secrets
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from types import TracebackType

from pydantic import SecretStr

from rootcase.config.settings import Settings
from rootcase.console.listening import listening
from rootcase.starter.server.app import create_app, url_of
from rootcase.worker import connect

POLL_SECONDS = 0.1


class DemoConsole:
    """Holds Temporal and a worker, which the demo's own steps join as any command joins `serve`.

    It neither watches dbt's results nor patrols, since that would race the demo for its incident.
    """

    def __init__(self, listener: socket.socket) -> None:
        self._token = secrets.token_urlsafe(24)
        self.url = f"{url_of(listener)}/#token={self._token}"
        """It signs in. A route of the page can follow it."""
        self._listener = listener
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._ready: Future[None] = Future()
        self._ended: Future[None] = Future()

    def start(self, settings: Settings) -> None:
        """Returns at once. A browser that comes before the server is up waits on the socket."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, args=(settings,), name="rootcase-console")
            self._thread.start()

    def ready(self) -> None:
        self._ready.result()

    def stay(self) -> None:
        """Returns on Ctrl-C."""
        with suppress(KeyboardInterrupt):
            while not self._ended.done():
                time.sleep(POLL_SECONDS)  # On Windows, Ctrl-C cannot interrupt a wait for a lock.
            self._ended.result()

    def __enter__(self) -> "DemoConsole":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()
        self._listener.close()

    def _run(self, settings: Settings) -> None:
        try:
            asyncio.run(self._until_stopped(settings))
        except Exception as error:
            (self._ended if self._ready.done() else self._ready).set_exception(error)

    async def _until_stopped(self, settings: Settings) -> None:
        serving = asyncio.create_task(self._serve(settings))
        while not (self._stop.is_set() or serving.done()):
            await asyncio.sleep(POLL_SECONDS)
        if not self._ready.done():
            serving.cancel()  # Temporal may still be downloading.
        with suppress(asyncio.CancelledError):
            await serving

    async def _serve(self, settings: Settings) -> None:
        settings = settings.model_copy(deep=True)
        settings.server.api_token = SecretStr(self._token)
        async with (
            connect(settings, long_running=True) as responder,
            listening(create_app(responder), self._listener),
        ):
            self._ready.set_result(None)
            while not self._stop.is_set():
                await asyncio.sleep(POLL_SECONDS)
