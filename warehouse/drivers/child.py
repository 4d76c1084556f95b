"""Runs in the Python of the user's dbt, which has their adapter and none of Rootcase's libraries.

`child.py serve TYPE` answers statements, a line of JSON each way, until its input closes.
`child.py dbt ARGUMENTS` is dbt itself, but refuses any statement that could write.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

_SECRET = re.compile("pass|token|secret|key")
_READS = ("SELECT", "WITH", "SHOW", "DESCRIBE", "DESC")
_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE", "INTO")


def _own(module: str) -> Any:
    """One of Rootcase's few modules that need nothing else."""
    package = sys.modules.setdefault("rootcase", ModuleType("rootcase"))
    package.__path__ = [str(Path(__file__).parents[2])]
    return import_module(f"rootcase.warehouse.{module}")


def _encoded(cell: object) -> object:
    if isinstance(cell, Decimal):
        return {"decimal": str(cell)}
    if isinstance(cell, date):
        return {"datetime" if isinstance(cell, datetime) else "date": cell.isoformat()}
    return str(cell)


def _connections(place: dict[str, Any], adapter: Any) -> Any:
    """The connection manager of the user's adapter. It needs the profile, and no project."""
    import_module("dbt_common.context").set_invocation_context(os.environ)
    flags = {"PROFILES_DIR": place["profiles_dir"], "SEND_ANONYMOUS_USAGE_STATS": False}
    import_module("dbt.flags").set_from_args(import_module("argparse").Namespace(**flags), {})
    profiles = import_module("dbt.config.profile")
    renderer = import_module("dbt.config.renderer").ProfileRenderer(place["vars"])
    profile = profiles.Profile.from_raw_profiles(
        profiles.read_profile(place["profiles_dir"]), place["profile"], renderer, place["target"]
    )
    adapter.prepare(profile.credentials)
    unset: dict[str, object] = {"flags": {}, "quoting": {}, "cli_vars": {}}
    config = SimpleNamespace(**vars(profile) | unset, project_name="rootcase", query_comment=None)
    config.log_cache_events = False
    kind = import_module("dbt.adapters.factory").get_adapter_class_by_name(profile.credentials.type)
    return kind(config, multiprocessing.get_context("spawn")).connections


class Server:
    def __init__(self, name: str) -> None:
        self.replies = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # dbt and its drivers print.
        self.adapter, self.request = _own(f"adapters.{name}").ADAPTER, _own("drivers.adapter").Request
        self.running: dict[int, Any] = {}
        self.connections: Any = None
        self.turn, self.own = threading.Lock(), threading.local()

    def serve(self) -> None:
        pool = ThreadPoolExecutor(_own("drivers.adapter").MAX_LANES)
        for message in map(json.loads, sys.stdin):
            if "place" in message:
                self.load(message)
            elif "request" in message:
                self.running[message["id"]] = self.request(**message["request"])
                pool.submit(self.answer, message["id"])
            else:
                threading.Thread(target=self.cancel, args=[message["id"]], daemon=True).start()
        threading.Timer(10, os._exit, [0]).start()
        for number in list(self.running):
            self.cancel(number)
        os._exit(0)

    def load(self, message: dict[str, Any]) -> None:
        try:
            self.connections = _connections(message["place"], self.adapter)
            self.reply(id=message["id"])
        except Exception as error:
            self.reply(id=message["id"], unopened=self.told(error))

    def answer(self, number: int) -> None:
        request, reply = self.running.get(number), None
        if request and self.adapter.goes_stale and getattr(self.own, "session", "") != request.session:
            self.own.session = request.session
            self.disconnect()
        while request and not reply:
            reused = self.connections.get_if_exists() is not None
            reply = self.attempt(request)
            if "unopened" in reply or self.adapter.meaning(reply.get("error", ""))[0] == "lost":
                self.disconnect()
                # A connection that has lain idle may only have expired.
                request, reply = (self.running.get(number), None) if reused else (None, reply)
        self.running.pop(number, None)
        self.reply(id=number, **reply or {})

    def disconnect(self) -> None:
        with suppress(Exception):
            self.connections.release()
        self.connections.clear_thread_connection()

    def attempt(self, request: Any) -> dict[str, Any]:
        try:
            connection = self.connections.set_connection_name("rootcase")
            handle, request.cancel = connection.handle, lambda: self.cancel_from_outside(connection)
        except Exception as error:
            return {"unopened": self.told(error)}
        try:
            answer = self.adapter.execute(handle, request)
            return {"answer": answer._replace(rows=[list(row) for row in answer.rows[: request.max_rows]])}
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}

    def cancel(self, number: int) -> None:
        """Until the statement ends, since it may not yet have reached the warehouse."""
        for _ in range(20):
            if not (request := self.running.get(number)):
                return
            with suppress(Exception):
                request.cancel()
            threading.Event().wait(0.25)

    def cancel_from_outside(self, connection: Any) -> None:
        self.connections.set_connection_name("rootcase-cancel")
        try:
            self.connections.cancel(connection)
        finally:
            self.connections.release()

    def told(self, error: Exception) -> str:
        """dbt quotes a whole profile that it cannot read, and a driver may quote its password."""
        text = " ".join(str(error).partition("{")[0].split()) or type(error).__name__
        for key, value in vars(self.connections.profile.credentials).items() if self.connections else ():
            if value and isinstance(value, str) and _SECRET.search(key):
                text = text.replace(value, "[masked]")
        return re.sub(r"^((Runtime|Database|Parsing) Error )+", "", text)[:400]

    def reply(self, **fields: object) -> None:
        with self.turn:
            print(json.dumps(fields, default=_encoded), file=self.replies, flush=True)


def _reading_only(method: Any) -> Any:
    def guarded(self: Any, sql: str, *arguments: Any, **options: Any) -> Any:
        sqlparse = import_module("sqlparse")
        tokens = [(str(kind), text.upper()) for kind, text in sqlparse.lexer.tokenize(sql)]
        words = [text for kind, text in tokens if kind.startswith("Token.Keyword") or text == ";"]
        if not words or words[0] not in _READS or {";", *_WRITES} & {*words[:-1], words[-1].strip(";")}:
            raise import_module("dbt_common.exceptions").DbtRuntimeError("A macro tried more than a SELECT.")
        return method(self, sql, *arguments, **options)

    guarded.__dict__.update(method.__dict__)
    return guarded


def main() -> None:
    del sys.path[0]  # This folder's names must not hide dbt's.
    if sys.argv[1] == "serve":
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent cancels, or closes the input.
        Server(sys.argv[2]).serve()
    base, sql = import_module("dbt.adapters.base").BaseAdapter, import_module("dbt.adapters.sql").SQLAdapter
    base.execute, sql.add_query = _reading_only(base.execute), _reading_only(sql.add_query)
    import_module("dbt.cli.main").cli(sys.argv[2:])


if __name__ == "__main__":
    main()
