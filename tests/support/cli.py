"""Runs the command line as a user does: in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOTCASE = str(Path(sys.executable).with_name("rootcase"))


@dataclass(frozen=True)
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def rootcase(*arguments, cwd, expect, env=None):
    done = subprocess.run(
        [ROOTCASE, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "COLUMNS": "80", **(env or {})},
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
