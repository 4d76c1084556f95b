"""The embedded Temporal server: one for each home, started on demand and shared by a long-running owner.

This module does not import the Temporal SDK, so that the server can start while that loads.
"""

import asyncio
import json
import logging
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rootcase.config.settings import Settings
from rootcase.errors import UserError
from rootcase.runtime.embedded.download import find_cli

HOST = "127.0.0.1"
DATABASE = "temporal.db"
LOG = "temporal.log"
LOCK = "temporal.lock"
ADDRESS = "temporal.json"

POLL_SECONDS = 0.02
START_SECONDS = 60.0
START_ATTEMPTS = 3
LOCK_SECONDS = 900.0

logger = logging.getLogger(__name__)


class LocalServer:
    """A server on loopback that some process runs for this home."""

    def __init__(self, address: str, ui_url: str) -> None:
        self.address = address
        self.ui_url = ui_url

    async def ready(self) -> None:
        """Wait until it takes requests. A server that was published already does."""


class DevServer(LocalServer):
    """Temporal's dev server, run by this process on free ports with its database in `home`."""

    def __init__(self, cli: Path, home: Path, *, ui: bool = True) -> None:
        self._ui = ui
        self._cli = cli
        self._home = home
        self._spawn()

    def _spawn(self) -> None:
        port, ui_port = _free_ports(2)
        ui_host = _unguessable_loopback()
        super().__init__(f"{HOST}:{port}", f"http://{ui_host}:{ui_port}")
        command = [
            *(str(self._cli), "server", "start-dev", "--disable-config-env", "--disable-config-file"),
            *("--ip", HOST, "--port", str(port)),
            *(("--ui-ip", ui_host, "--ui-port", str(ui_port)) if self._ui else ("--headless",)),
            *("--db-filename", DATABASE, "--sqlite-pragma", "journal_mode=WAL"),
        ]
        with (self._home / LOG).open("wb") as log:
            self._warden = subprocess.Popen(
                [sys.executable, "-I", "-S", str(Path(__file__).with_name("server_lifetime.py")), *command],
                cwd=self._home,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                umask=0o077,
                # Ctrl-C must reach the worker first, which needs the server in order to stop.
                start_new_session=True,
            )

    async def ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        attempts = 1
        # The banner names the address once the namespace exists. An open port comes too early.
        while self.address.rpartition(":")[2] not in self._banner():
            exited = self._warden.poll() is not None
            if time.monotonic() > deadline or (exited and attempts == START_ATTEMPTS):
                last = self._log().strip().rpartition("\n")[2][:300] or "it gave no reason"
                raise UserError(
                    f"The embedded Temporal server did not start: {last}",
                    f"See {self._home / LOG}. If {DATABASE} there is damaged, delete it: no case is lost.",
                )
            if exited:  # Another program can take a port between our choosing it and its use.
                self.stop()
                self._spawn()
                attempts += 1
            await asyncio.sleep(POLL_SECONDS)

    @contextmanager
    def published(self) -> Iterator[None]:
        """Let other commands join this server."""
        path = self._home / ADDRESS
        draft = path.with_suffix(".tmp")
        found = {"home": str(self._home.resolve()), "address": self.address, "ui_url": self.ui_url}
        draft.write_text(json.dumps(found), encoding="utf-8")
        draft.replace(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)

    def stop(self) -> None:
        self._warden.communicate()  # Closes the warden's input, which is its cue.

    def _log(self) -> str:
        return (self._home / LOG).read_text(encoding="utf-8", errors="replace")

    def _banner(self) -> str:
        return "".join(line for line in self._log().splitlines() if "Server:" in line)


@asynccontextmanager
async def local_server(settings: Settings, *, ui: bool = False) -> AsyncIterator[LocalServer]:
    """The server that an owner has published, or else our own, for which commands take turns.

    The operating system frees the lock when its holder dies, and a copy of the file is not locked.
    So an address counts only while the lock is held.
    """
    home = settings.home
    lock = FileLock(home / LOCK, thread_local=False)
    started = time.monotonic()
    told = False
    while not _acquire(lock):
        if server := published_server(home):
            yield server
            return
        waited = time.monotonic() - started
        if waited > LOCK_SECONDS:
            raise UserError(
                f"Another Rootcase command has been using {home} for {LOCK_SECONDS / 60:.0f} minutes.",
                "Stop it, or keep `rootcase serve` running so that commands need not take turns.",
            )
        if waited > 2 and not told:
            logger.warning("Waiting for another Rootcase command in this project to finish.")
            told = True
        await asyncio.sleep(POLL_SECONDS * 5)
    async with AsyncExitStack() as stack:
        stack.callback(lock.release)
        (home / ADDRESS).unlink(missing_ok=True)
        ours = DevServer(await find_cli(settings.temporal.cli), home, ui=ui)
        stack.callback(ours.stop)
        if ui:
            from rootcase.runtime.embedded.ui_proxy import fronting

            await ours.ready()  # Its ports are final only now.
            ours.ui_url = await stack.enter_async_context(fronting(ours.ui_url))
        yield ours


def _acquire(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(blocking=False)
    return lock.is_locked


def published_server(home: Path) -> LocalServer | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        found = json.loads((home / ADDRESS).read_text(encoding="utf-8"))
        if found["home"] == str(home.resolve()):
            # The lock's new holder may not have removed a dead owner's file yet.
            socket.create_connection((HOST, int(str(found["address"]).rpartition(":")[2])), timeout=1).close()
            return LocalServer(found["address"], found["ui_url"])
    return None


def _unguessable_loopback() -> str:
    """The UI answers any Host, so a web page must not be able to point its own name at it."""
    address = "127." + ".".join(str(1 + secrets.randbelow(254)) for _ in range(3))
    with suppress(OSError):  # macOS has only the one.
        socket.create_server((address, 0)).close()
        return address
    return HOST


def _free_ports(number: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(number)]
