"""Runs the command line as a user does: in a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from support.forking import Forking

ROOTCASE = str(Path(sys.executable).with_name("rootcase"))
NO_REUSE = httpx.Limits(max_keepalive_connections=0)
"""The server closes a connection after 5 idle seconds, which is about what a test's dbt run takes."""
_IMPORTED = Forking("rootcase")


@dataclass(frozen=True)
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def rootcase(*arguments, cwd, expect, env=None, afresh=False):
    """`afresh` starts the installed program, for when its imports or its start-up are the point."""
    env = {**os.environ, "COLUMNS": "80", **(env or {})}
    done = (not afresh and _IMPORTED.run(arguments, cwd, env)) or subprocess.run(
        [ROOTCASE, *map(str, arguments)],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == expect and "Traceback" not in done.stderr, done.stdout + done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def refused(*arguments, cwd, env=None):
    """The one message of a command that must exit 2."""
    ran = rootcase(*arguments, "--json", cwd=cwd, expect=2, env=env)
    assert sum(line.startswith("Error: ") for line in ran.stderr.splitlines()) == 1
    assert ran.json["error"] in ran.stderr
    assert "unexpectedly" not in ran.stderr
    return ran.json["error"]


@contextmanager
def serving(root, secret, env=None):
    """A client of `rootcase serve`, which sends the API its token, and the webhook its secret."""
    env = os.environ | {"ROOTCASE_WEBHOOK_SECRET": secret, "ROOTCASE_BATCH_SECONDS": "0.1"} | (env or {})
    command = [ROOTCASE, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.PIPE) as serve:
        try:
            ready = b"".join(iter(serve.stdout.readline, b"}\n") if serve.stdout.peek() else ()) + b"}"
            url, _, token = json.loads(ready)["console"].partition("/#token=")

            def authorize(request):
                given = (
                    token or env.get("ROOTCASE_API_TOKEN") if request.url.path.startswith("/api/") else secret
                )
                request.headers.setdefault("Authorization", f"Bearer {given}")
                return request

            with httpx.Client(
                base_url=url, auth=authorize, timeout=60, trust_env=False, limits=NO_REUSE
            ) as http:
                yield http
        finally:
            serve.terminate()
