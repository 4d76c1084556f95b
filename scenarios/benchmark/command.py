"""Runs a Rootcase command as a user does, in a process of its own, and measures it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rootcase.config.settings import SECRETS, VARIABLES
from rootcase.errors import UserError

MEGABYTE = 2**20
_MAIN = "import sys; from rootcase.starter.cli import main; status = main()"
# Linux hands a parent's `ru_maxrss` on to its child, so the process reads its own peak instead.
_PEAKS = """
import pathlib, re, tracemalloc
own = pathlib.Path('/proc/self/status')
resident = 1024 * int(re.search(r'VmHWM:\\s*(\\d+)', own.read_text())[1]) if own.exists() else 0
print(resident, tracemalloc.get_traced_memory()[1], file=sys.stderr)
sys.exit(status)
"""


@dataclass(frozen=True)
class Time:
    seconds: float
    processor_seconds: float
    """Of this process and of the children that ended. Other work on the machine barely changes it."""


@dataclass(frozen=True)
class Ran:
    answer: Any
    time: Time
    process_mb: int
    """The peak of resident memory, DuckDB's included. It is 0 except on Linux."""
    python_mb: int
    """The peak of Python's own allocations, if they were traced."""
    printed: dict[str, float]
    """The seconds to the first line of progress of each stage."""


class Stopwatch:
    def __init__(self) -> None:
        self._started, self._used = time.perf_counter(), sum(os.times()[:4])

    def read(self) -> Time:
        return Time(time.perf_counter() - self._started, round(sum(os.times()[:4]) - self._used, 1))


def rootcase(project: Path, command: str, home: Path, *arguments: str, traced: bool = False) -> Ran:
    """Tracing Python's memory slows it, so the time of a `traced` run means nothing."""
    python = [sys.executable, "-P", *(["-X", "tracemalloc"] if traced else [])]
    watch = Stopwatch()
    said: list[tuple[float, str]] = []
    with (
        tempfile.TemporaryFile() as answer,
        subprocess.Popen(
            [*python, "-c", _MAIN + _PEAKS, command, *arguments, "--json"],
            cwd=project,
            env=_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=answer,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        ) as process,
    ):
        said += ((watch.read().seconds, line) for line in process.stderr or ())
        status, took = process.wait(), watch.read()
        answer.seek(0)
        text = answer.read()
    if status not in (0, 1) or not text:
        words = "".join(line for _, line in said)
        raise UserError(f"`rootcase {command}` failed in the benchmark. It said:\n{words[-1500:]}")
    resident, python_bytes = map(int, said[-1][1].split())
    stages = {line.split(" ")[0]: round(at, 2) for at, line in reversed(said)}
    return Ran(json.loads(text), took, resident // MEGABYTE, python_bytes // MEGABYTE, stages)


@contextmanager
def serving(project: Path, home: Path, variables: dict[str, str]) -> Iterator[dict[str, str]]:
    """`rootcase serve` on a free port of loopback. Yields its addresses."""
    log = home.with_suffix(".log")
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN, "serve", "--port", "0", "--json"],
            cwd=project,
            env=_environment(home) | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
        ) as process,
    ):
        try:
            text = ""
            for line in process.stdout or ():
                text += line
                if line.startswith("}"):
                    break
            if "url" not in (answer := json.loads(text or "{}")):
                raise UserError(
                    f"`rootcase serve` failed in the benchmark:\n{log.read_text('utf-8')[-1500:]}"
                )
            yield answer
        finally:
            process.terminate()


def _environment(home: Path) -> dict[str, str]:
    """Without the user's own settings, so that no model is asked and nothing is filed anywhere real."""
    own = {*VARIABLES, *SECRETS} - {"ROOTCASE_TEMPORAL_CLI"}
    kept = {k: v for k, v in os.environ.items() if k not in own and not k.startswith(("DBT_", "OTEL_"))}
    return kept | {"ROOTCASE_HOME": str(home), "PYTHONUTF8": "1"}
