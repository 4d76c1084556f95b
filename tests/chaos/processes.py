"""The Temporal server and the workers. Only a process that was started here is ever signalled."""

import multiprocessing
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

from rootcase.telemetry import opt_out
from support.forking import ROOTCASE_MODULES

# Workers are forked from a process that has only imported these, or a run would be mostly imports.
PRELOADED = [
    *(f"rootcase.{name}" for name in ROOTCASE_MODULES),
    *("rootcase.starter.cli", "rootcase.starter.server.app", "rootcase.starter.server.slack.app"),
    *("rootcase.connectors.github.notify", "rootcase.connectors.datahub.remote.catalog"),
    *("anthropic", "great_expectations"),
]


def free_ports(number):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)]
        return [listener.getsockname()[1] for listener in listeners]


class Server:
    """Temporal on a file database, which comes back at the same address."""

    def __init__(self, cli, folder, port):
        self.address, self._folder, self._process = f"127.0.0.1:{port}", folder, None
        self._command = [
            *(cli, "server", "start-dev", "--disable-config-env", "--disable-config-file", "--headless"),
            *("--ip", "127.0.0.1", "--port", str(port)),
            *("--db-filename", "temporal.db", "--sqlite-pragma", "journal_mode=WAL"),
        ]

    @property
    def alive(self):
        return self._process is not None and self._process.poll() is None

    def start(self):
        with (self._folder / "temporal.log").open("ab") as log:
            self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)

    def kill(self):
        """Whether it was running."""
        if alive := self.alive:
            self._process.kill()
            self._process.wait()
        return alive


class Worker:
    """`rootcase serve`: a worker, the webhook and Slack's route."""

    def __init__(self, root, log, port, env):
        self.url, self._process = f"http://127.0.0.1:{port}", None
        self._arguments = (["rootcase", "serve", "--project", str(root), "--port", str(port)], env, str(log))
        opt_out.switch_off()
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(PRELOADED)

    @property
    def alive(self):
        return self._process is not None and self._process.is_alive()

    def start(self):
        self._process = self._context.Process(target=_serve, args=self._arguments, daemon=True)
        self._process.start()

    def kill(self):
        """Whether it was running."""
        if alive := self.alive:
            self._process.kill()
            self._process.join()
        return alive


def _serve(argv, env, log):
    from rootcase.starter.cli import main

    file = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(file, stream)
    # None of the developer's own addresses, tokens or proxies may reach a worker.
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
    os.environ.clear()
    os.environ.update(kept | env)
    sys.argv = argv
    sys.exit(main())
