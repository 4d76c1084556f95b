"""Reaches a warehouse through the user's own dbt adapter, so that every way of signing in works.

One child process serves all the sessions on a target, and keeps its connections open between them.
"""

import itertools
import json
import os
import re
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from rootcase.config.settings import WarehouseSettings
from rootcase.errors import Unreachable, UnsupportedWarehouse
from rootcase.warehouse.dbt.config import environment
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.drivers.adapter import MAX_LANES, Adapter, Answer, Request
from rootcase.warehouse.drivers.protocol import (
    Declined,
    Denied,
    Failed,
    NeedsFilter,
    OverBudget,
    TimedOut,
    Untranslated,
)
from rootcase.warehouse.sql import verbatim

CHILD = Path(__file__).with_name("child.py")
SIGN_IN_SECONDS = 180
"""For dbt to load and connect, which may take a browser."""
GRACE_SECONDS = 2
"""For the warehouse to end a statement by its own timeout."""
POLL_SECONDS = 0.1
_CELLS: dict[str, Callable[[str], object]] = {
    "decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
}
_HAS_ADAPTER = "import importlib.util as u, sys; sys.exit(not u.find_spec('dbt.adapters.' + sys.argv[1]))"

Json = dict[str, Any]


def dbt_python(target: Target, settings: WarehouseSettings) -> str:
    """That of the first dbt on PATH, or else in the project's .venv, that has the target's adapter."""
    for python in [settings.dbt_python] if settings.dbt_python else dict.fromkeys(_pythons(target)):
        command = [str(Path(python).expanduser()), "-I", "-c", _HAS_ADAPTER, target.adapter]
        with suppress(OSError):
            if not subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode:
                return command[0]
    where = settings.dbt_python or "any dbt on PATH"
    raise UnsupportedWarehouse(
        f"dbt-{target.adapter} is not installed for {where}, so Rootcase runs no query there.",
        f"Put the dbt that has it on PATH, or install dbt-{target.adapter} in a venv and name its Python in "
        "`warehouse.dbt_python`.",
    )


def _pythons(target: Target) -> Iterator[str]:
    own = [str(target.project_dir / ".venv" / each) for each in ("bin", "Scripts")]
    for folder in [*os.get_exec_path(), *own]:
        for dbt in (file for name in ("dbt", "dbt.exe") if (file := Path(folder, name)).is_file()):
            with suppress(OSError), dbt.open("rb") as script:
                if named := re.fullmatch(rb"#!(/\S*python[\d.]*)( -\w+)?\s*", script.readline(500)):
                    yield os.fsdecode(named[1])
            yield str(dbt.resolve().with_stem("python"))


class _Child:
    def __init__(self, python: str, target: Target, env: dict[str, str]) -> None:
        self._process = subprocess.Popen(
            [python, str(CHILD), "serve", target.adapter],
            cwd=target.project_dir,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Drivers log statements and values.
        )
        self._numbers, self._turn = itertools.count(), threading.Lock()
        self._waiting: dict[int, Future[Json]] = {}
        self.alive, self.signed_in = True, False
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, message: Json, seconds: float, cancelled: Callable[[], bool] = bool) -> Json | None:
        """None if there is no reply in time. However the wait ends, the statement does not run on."""
        number, deadline = next(self._numbers), time.monotonic() + seconds
        reply = self._waiting[number] = Future[Json]()
        try:
            self._send(message | {"id": number})
            while self.alive and time.monotonic() < deadline and not cancelled():
                if wait([reply], POLL_SECONDS).done:
                    break
            return reply.result() if reply.done() else None if self.alive else {"error": "ConnectionError"}
        finally:
            del self._waiting[number]
            if not reply.done():
                self._send({"id": number})

    def end(self) -> None:
        with suppress(OSError), self._turn:
            assert self._process.stdin
            self._process.stdin.close()

    def _send(self, message: Json) -> None:
        with suppress(OSError, ValueError), self._turn:
            assert self._process.stdin
            self._process.stdin.write(json.dumps(message, default=str).encode() + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                with suppress(ValueError):  # Python's own start-up can print.
                    reply = json.loads(line)
                    if waiting := self._waiting.get(reply["id"]):
                        waiting.set_result(reply)
        self.alive = False
        self.end()
        self._process.wait()


_children: dict[tuple[object, ...], tuple[object, _Child]] = {}
_starting = threading.Lock()


def _child(target: Target, settings: WarehouseSettings) -> _Child:
    """An edit to the profile, as of a password that was changed, starts another."""
    key = (target.project_dir, target.name, *map(str, target.profile.values()))
    env = dict(environment(target.project_dir, os.environ))
    profiles = Path(target.profile["profiles_dir"], "profiles.yml").read_bytes()
    state = (
        profiles,
        settings.dbt_python,
        [env.get(each.decode()) for each in re.findall(rb"\w+", profiles)],
    )
    with _starting:
        known, child = _children.get(key, (None, None))
        if child and child.alive and known == state:
            return child
        if child:
            child.end()
        child = _Child(dbt_python(target, settings), target, env)
        reply = child.ask({"place": target.profile | {"target": target.name}}, SIGN_IN_SECONDS)
        if reply is None or reply.keys() != {"id"}:
            child.end()
            said = (reply or {}).get("unopened", "its Python did not answer").rstrip(".")
            raise UnsupportedWarehouse(
                f"dbt could not load the target `{target.name}`: {said}.", _fix(target)
            )
        _children[key] = state, child
        return child


def _fix(target: Target) -> str:
    return f"Check it with `dbt debug --target {target.name}`."


def _cell(cell: Any) -> Any:
    """As DuckDB gives it: a sum of integers as an integer."""
    if isinstance(cell, dict) and len(cell) == 1 and (kind := next(iter(cell))) in _CELLS:
        cell = _CELLS[kind](cell[kind])
    return int(cell) if isinstance(cell, Decimal) and cell.as_tuple().exponent == 0 else cell


class ThroughDbt:
    one_state = False
    lanes = MAX_LANES

    def __init__(self, adapter: Adapter, target: Target, settings: WarehouseSettings) -> None:
        self._adapter, self._target, self._session = adapter, target, uuid.uuid4().hex
        self._child = _child(target, settings)
        if not self._child.signed_in:
            try:
                self.run(Request("SELECT 1", 1, SIGN_IN_SECONDS, 2**30, "rootcase"), bool)
            except (Failed, Declined) as error:
                raise Unreachable(f"Cannot query {target.place}: {error} {_fix(target)}") from None
            self._child.signed_in = True

    def run(self, request: Request, cancelled: Callable[[], bool]) -> Answer:
        reply = self._child.ask(
            {"request": vars(request) | {"session": self._session}},
            request.seconds + GRACE_SECONDS,
            cancelled,
        )
        if reply is None:
            raise TimedOut(request.seconds)
        if "unopened" in reply:
            said = reply["unopened"].rstrip(".")
            raise Unreachable(f"Cannot connect to {self._target.place}: {said}. {_fix(self._target)}")
        if "answer" not in reply:
            raise self._meaning(reply.get("error", "ConnectionError"), request)
        columns, types, rows, scanned = reply["answer"]
        return Answer(columns, types, [tuple(map(_cell, row)) for row in rows], scanned)

    def _meaning(self, message: str, request: Request) -> Exception:
        """A message can quote data or the statement, so only what a pattern picks out of it is kept."""
        kind, found = self._adapter.meaning(message)
        if kind == "lost":
            return Unreachable(f"The connection to {self._target.place} was lost. {_fix(self._target)}")
        if kind in ("timeout", "budget"):
            return TimedOut(request.seconds) if kind == "timeout" else OverBudget()
        if kind == "partition" and found:
            return NeedsFilter(found["table"], found["column"])
        said = found[0] if found else message.partition(":")[0]
        if kind in ("Catalog", "Permission"):  # These quote names as others quote values.
            said = re.sub(r"'([\w.:$ -]+)'", r'"\1"', said)
        if kind == "Permission":
            return Denied(f"Permission Error: {said.rstrip('.')}. `rootcase doctor` prints the grants.")
        ours = kind in ("Parser", "Binder") and not any(verbatim.spans(request.sql))
        return (Untranslated if ours else Failed)(f"{kind} Error: {said}")

    def confirm(self) -> None:
        """Each statement sees the warehouse as it is then."""

    def close(self) -> None:
        """The child stays for the next session."""
