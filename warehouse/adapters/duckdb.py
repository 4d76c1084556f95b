"""Reads a DuckDB warehouse without keeping its writers out.

DuckDB locks a file for as long as it is attached, and dbt fails at once on a lock. So the lock is given up
straight after attaching. An answer then counts only if the files are still as they were, and a running
query is interrupted when they change.

The files are attached to a named in-memory database, which DuckDB shares between the threads of a process.
"""

import hashlib
import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path
from queue import SimpleQueue

import duckdb

from rootcase.config.settings import WarehouseSettings
from rootcase.errors import StillLocked, UserError, WarehouseChanged
from rootcase.warehouse.dbt.profile import Attachment, Target
from rootcase.warehouse.drivers.adapter import Adapter, Answer, Request, Type
from rootcase.warehouse.drivers.protocol import Declined, Failed, TimedOut
from rootcase.warehouse.sql.text import ident, literal

LANES = 3
"""DuckDB spreads a large query over every core by itself, so these only overlap the small ones."""
POLL_SECONDS = 0.2
WATCH_SECONDS = 0.05
# DuckDB raises the same IOException for a held lock as for a damaged file. These are its words for
# a lock on POSIX and on Windows.
_LOCK_MESSAGES = ("Could not set lock", "already open in", "used by another process")

logger = logging.getLogger(__name__)


class DuckDB(Adapter):
    """The engine's trees are in its dialect, so it spells nothing."""

    dialect = system = "duckdb"
    through_dbt = False
    shares_ctes = True
    max_statement = 100_000_000
    # It lists a view's columns as they were when the view was created.
    listing = """SELECT database_name, schema_name, table_name,
    table_oid IN (SELECT view_oid FROM duckdb_views()) AS is_view, column_name, data_type
FROM duckdb_columns() WHERE NOT internal ORDER BY 1, 2, 3, column_index"""
    lists_all = True
    describing = "DESCRIBE SELECT * FROM {relation}"

    def connect(
        self, target: Target, settings: WarehouseSettings, on_wait: Callable[[], None] | None
    ) -> "Reader":
        return _connect(target, settings, on_wait)

    def type_of(self, declared: str) -> Type:
        return Type(declared)


ADAPTER = DuckDB()


class Reader:
    one_state = True

    def __init__(self, connections: list[duckdb.DuckDBPyConnection], target: Target, state: object) -> None:
        self.lanes, self._connections = len(connections), connections
        self._idle = SimpleQueue[duckdb.DuckDBPyConnection]()
        for each in connections:
            self._idle.put(each)
        self._target, self._state = target, state
        self._cancelled: Callable[[], bool] = bool
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def _watch(self) -> None:
        while not self._closed.wait(WATCH_SECONDS):
            if self._cancelled() or files_state(self._target) != self._state:
                for each in self._connections:
                    each.interrupt()

    def confirm(self) -> None:
        if files_state(self._target) != self._state:
            raise WarehouseChanged(
                f"Another program (dbt?) began to write to {self._target.path}, so Rootcase gave way. "
                "Try again when it is done."
            )

    def run(self, request: Request, cancelled: Callable[[], bool]) -> Answer:
        self._cancelled = cancelled
        self.confirm()
        connection = self._idle.get()
        try:
            statements = connection.extract_statements(request.sql)
            if problem := _not_one_select(statements):
                raise Declined(problem)
            cursor = connection.execute(statements[0])
            described = cursor.description or []
            rows = cursor.fetchmany(request.max_rows)
        except duckdb.InterruptException:
            raise TimedOut(request.seconds) from None
        except (duckdb.Error, OverflowError) as error:
            raise Failed(str(error)) from None
        finally:
            self._idle.put(connection)
            self.confirm()
        return Answer([each[0] for each in described], [str(each[1]) for each in described], rows)

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()
        self._connections[0].close()  # And its cursors with it.


def select_problem(sql: str, connection: duckdb.DuckDBPyConnection) -> str | None:
    """Why this is not exactly one SELECT. Raises `duckdb.Error` if it does not parse."""
    return _not_one_select(connection.extract_statements(sql))


def _not_one_select(statements: list[duckdb.Statement]) -> str | None:
    if len(statements) != 1:
        return f"Exactly one SELECT is allowed, and this has {len(statements)} statements."
    if statements[0].type != duckdb.StatementType.SELECT:
        return f"Exactly one SELECT is allowed, and this is {statements[0].type.name}."
    return None


def _connect(target: Target, settings: WarehouseSettings, on_wait: Callable[[], None] | None) -> Reader:
    """Once no writer holds the files."""
    if not target.path.is_file():
        raise UserError(
            f"The warehouse {target.path} does not exist.",
            f"Run `dbt build`, or check the `path` of the target `{target.name}`.",
        )
    deadline = time.monotonic() + settings.lock_wait_seconds
    announced = False
    while (driver := _try_connect(target, settings)) is None:
        if time.monotonic() >= deadline:
            raise StillLocked(
                f"The warehouse {target.path} is still locked after {settings.lock_wait_seconds:g} s. "
                "Let dbt finish or close the program that has it open, "
                "or raise `warehouse.lock_wait_seconds`."
            )
        if not announced:
            logger.warning("Waiting for %s, which another program (dbt?) has locked.", target.path)
            announced = True
        if on_wait:
            on_wait()
        time.sleep(POLL_SECONDS)
    return driver


def files_state(target: Target) -> list[tuple[int, int, int] | None]:
    """Changes with any write to the warehouse's own files."""
    return [_stat(path + suffix) for path in _files(target) for suffix in ("", ".wal")]


def _files(target: Target) -> list[str]:
    return [str(target.path), *(other.path for other in target.attach if other.type == "duckdb")]


def _stat(path: str) -> tuple[int, int, int] | None:
    try:
        found = Path(path).stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _try_connect(target: Target, settings: WarehouseSettings) -> Reader | None:
    """None while a file is locked, or is changing."""
    state = files_state(target)
    identity = repr((target, target.settings, [other.path for other in target.attach], state, settings))
    name = f"rootcase-{os.getpid()}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    # Left alone, DuckDB would spill large queries into the current folder.
    spill = str(Path(tempfile.gettempdir()) / name)
    connection = duckdb.connect(f":memory:{name}", config={"temp_directory": spill})
    # Queries that run at once would have to share a limit on memory.
    connections = [
        connection,
        *(connection.cursor() for _ in range(0 if settings.memory_limit else LANES - 1)),
    ]
    try:
        for each, (step, statement) in product(connections, _set_up(target, settings)):
            try:
                each.execute(statement)
            except duckdb.Error as error:
                if isinstance(error, duckdb.ResourceInUseException) or any(
                    words in str(error) for words in _LOCK_MESSAGES
                ):
                    connection.close()
                    return None
                raise UserError(
                    f"Cannot {step}: {_first_line(error, target)}",
                    f"Check the target `{target.name}` with `dbt debug`.",
                ) from None
    except BaseException:
        connection.close()
        raise
    if files_state(target) != state:
        connection.close()
        return None
    for path in _files(target):
        # Closing any handle on a file drops all of a process's POSIX locks on it.
        with suppress(OSError):
            Path(path).open("rb").close()
    return Reader(connections, target, state)


def _set_up(target: Target, settings: WarehouseSettings) -> list[tuple[str, str]]:
    """Each statement, after what it does in words."""
    values = {
        "file_search_path": str(target.project_dir),
        "enable_progress_bar": False,
        **{key: value for key, value in target.settings.items() if key != "temp_directory"},
        "max_execution_time": max(1, round(settings.query_timeout_seconds * 1000)),
    }
    if settings.memory_limit:
        values["memory_limit"] = settings.memory_limit
    files = (Attachment(str(target.path), target.database), *target.attach)
    return [
        *((f"load the extension {each}", f"LOAD {literal(each)}") for each in target.extensions),
        *((f"open the database `{file.alias}`", _attach(file)) for file in files if file.path != ":memory:"),
        (f"open the database `{target.database}`", f"USE {ident(target.database)}"),
        *(
            (f"apply the setting `{key}`", f"SET {ident(str(key))} = {literal(value)}")
            for key, value in values.items()
        ),
    ]


def _attach(file: Attachment) -> str:
    kind = "" if file.type == "duckdb" else f", TYPE {literal(file.type)}"
    return f"ATTACH IF NOT EXISTS {literal(file.path)} AS {ident(file.alias)} (READ_ONLY{kind})"


def _first_line(error: duckdb.Error, target: Target) -> str:
    text = str(error).splitlines()[0]
    for other in target.attach:
        if not Path(other.path).is_absolute():
            text = text.replace(other.path, other.alias)  # A connection string can hold a password.
    return text
