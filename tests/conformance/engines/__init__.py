"""Each module here installs and starts one engine on loopback, with its dbt in a venv of its own.

A module has `PACKAGES`, `output(port)` for the profile, `serve(folder, port)`, `TYPES` for those of DuckDB's
that it names otherwise, and `CONTROLS`: what each request must carry. A test that needs more of it is skipped
without. `python -m conformance.engines NAME PORT` keeps one running, for tests that get `CONFORMANCE_PORT`.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

TOOLS = Path(__file__).parents[3] / ".tools"
START_SECONDS = 240
# Without these, the vendors' clients look for a cloud's metadata service.
NO_CLOUD = {"NO_GCE_CHECK": "true", "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}


def engine(name):
    return import_module(f"conformance.engines.{name}")


def programs(name):
    return TOOLS / "engines" / name / "bin" if engine(name).PACKAGES else Path(sys.executable).parent


def uv(*arguments):
    subprocess.run([os.environ.get("UV") or TOOLS / "bin/uv", *arguments], check=True)


def install(name):
    venv = programs(name).parent
    if not (programs(name) / "dbt").exists():
        uv("venv", "--quiet", "--clear", "--python", sys.executable, venv)
        wanted = ("dbt-core<1.12", *engine(name).PACKAGES)
        uv("pip", "install", "--quiet", "--compile-bytecode", "--python", venv, *wanted)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(command, folder, ready, env=None):
    log = folder / "output.log"
    with log.open("wb") as output:
        started = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | NO_CLOUD | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            assert started.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.2)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(started.pid, signal.SIGKILL)
        started.wait()


@contextmanager
def running(name, port=None):
    install(name)
    if port is None and (kept := os.environ.get("CONFORMANCE_PORT")):
        yield int(kept)
        return
    port = port or free_port()
    with tempfile.TemporaryDirectory(prefix=f"{name}-") as folder, engine(name).serve(Path(folder), port):
        yield port
