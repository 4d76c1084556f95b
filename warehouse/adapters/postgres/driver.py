"""Reads PostgreSQL in one read-only snapshot.

Each statement is rolled back to a savepoint, which releases its locks, so dbt waits for one statement at
most. dbt can then replace a table, which the snapshot would show as empty. So each statement is followed
by a look at whether what it read has been replaced.
"""

import logging
import time
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.abc import Buffer
from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader
from psycopg.types.string import TextLoader

from rootcase.config.settings import WarehouseSettings
from rootcase.errors import StillLocked, TransientError, UserError
from rootcase.warehouse.adapters.postgres import queries, types
from rootcase.warehouse.adapters.postgres.scope import Columns
from rootcase.warehouse.adapters.protocol import Answer, Failed, Untranslated, timed_out
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.sql import verbatim

OLDEST_VERSION = 14
LOCK_POLL_SECONDS = 1.0
T = TypeVar("T")

_SETTINGS = {
    "standard_conforming_strings": "on",
    "DateStyle": "ISO",
    "extra_float_digits": "1",
    "synchronize_seqscans": "off",  # Which of two copies is the first must not vary between replays.
    "enable_nestloop": "off",  # A replay's CTEs have no statistics, and look like a handful of rows.
    "jit": "off",  # Compiling hundreds of aggregates takes longer than running them.
    "hash_mem_multiplier": "16",  # NOT IN scans once for each row, unless its hash table fits.
}
# The snapshot shows each catalog row as it was, with the id of whoever has changed it since.
_REPLACED = """WITH since AS (SELECT age(pg_snapshot_xmin(pg_current_snapshot())::xid) AS age),
used AS (
    SELECT relation AS id FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
    UNION SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    WHERE $1 <> '' AND strpos($1, '"' || n.nspname || '"."' || c.relname || '"') > 0)
SELECT EXISTS (SELECT FROM used, since WHERE (
    SELECT count(*) = 0 OR bool_or(xmax <> '0' AND age(xmax) <= since.age) FROM (
        SELECT xmax FROM pg_class WHERE oid = used.id
        UNION ALL SELECT xmax FROM pg_attribute WHERE attrelid = used.id
        UNION ALL SELECT xmax FROM pg_rewrite WHERE ev_class = used.id) AS catalog_rows))"""
# Outside the user's own SQL, these say that the engine's was put badly. A missing column is a finding.
_MISTRANSLATED = (
    "0A",
    "2201B",
    "42601",
    "42702",
    "42725",
    "42803",
    "42804",
    "42809",
    "42846",
    "42883",
    "42P1",
)
_KINDS = {"42501": "Permission", "42601": "Parser", "42": "Binder", "3F": "Catalog", "22": "Conversion"}
# libpq gives a failure to connect no code. These are the server's words for what time will not mend.
_REFUSALS = ("authentication", "password", "does not exist", "pg_hba.conf", "permission denied", "invalid ")

logger = logging.getLogger(__name__)


class Postgres:
    system = "postgresql"
    listing = verbatim.query(types.LISTING, "postgres")

    def __init__(
        self,
        connection: psycopg.Connection[Any],
        target: Target,
        settings: WarehouseSettings,
        on_wait: Callable[[], None] | None,
    ) -> None:
        self.connection = connection
        self._place = target.place
        self._settings = settings
        self._on_wait = on_wait
        self._types: dict[tuple[int, int], types.Type] = {}
        self._described: dict[str, Columns | Failed] = {}

    def translate(self, sql: str) -> str:
        return queries.translate(sql, self._describe)

    def run(self, translated: str, max_rows: int) -> Answer:
        columns, rows = self._select(translated, max_rows)
        kinds = [kind for _, kind in columns]
        plain = [tuple(map(_plain, row, kinds)) for row in rows]
        return Answer([name for name, _ in columns], [kind.name for kind in kinds], plain)

    def confirm(self) -> None:
        """The transaction keeps its snapshot, whatever is written meanwhile."""

    def close(self) -> None:
        self.connection.close()

    def guarded(self, sql: str, execute: Callable[[], T]) -> T:
        """Runs the statement once it is not locked out, and leaves no lock or setting behind."""
        deadline, announced = time.monotonic() + self._settings.lock_wait_seconds, False
        while True:
            try:
                return self._attempt(sql, execute)
            except (errors.LockNotAvailable, errors.DeadlockDetected):
                if time.monotonic() >= deadline:
                    raise StillLocked(
                        f"A table in {self._place} is still locked after "
                        f"{self._settings.lock_wait_seconds:g} s. Let dbt finish, "
                        "or raise `warehouse.lock_wait_seconds`."
                    ) from None
            except psycopg.Error as error:
                raise self._meaning(error, sql) from None
            if not announced:
                logger.warning(
                    "Waiting for a table in %s that another program (dbt?) has locked.", self._place
                )
                announced = True
            if self._on_wait:
                self._on_wait()

    def _attempt(self, sql: str, execute: Callable[[], T]) -> T:
        try:
            result = execute()
        except psycopg.Error as error:
            self._release()
            if (error.sqlstate or "").startswith(("42", "3F", "22", "XX")):
                self._require_unchanged(sql)
            raise
        self._require_unchanged("")
        return result

    def _release(self) -> None:
        self.connection.execute("ROLLBACK TO SAVEPOINT statement")

    def _require_unchanged(self, failed: str) -> None:
        """A statement that failed holds no locks, so its relations are found by their names."""
        try:
            self.connection.execute("SET LOCAL enable_nestloop = on; SET LOCAL statement_timeout = 0")
            (replaced,) = psycopg.RawCursor(self.connection).execute(_REPLACED, [failed]).fetchall()[0]
        finally:
            self._release()
        if replaced:
            raise TransientError(f"A table or view in {self._place} was rebuilt while it was being read.")

    def _meaning(self, error: psycopg.Error, sql: str) -> Exception:
        code = error.sqlstate or ""
        if code == "57014":
            return timed_out(self._settings)
        if self.connection.closed or code.startswith(("08", "40", "57", "72")):
            return TransientError(f"The connection to {self._place} was lost.")
        kind = next((kind for start, kind in _KINDS.items() if code.startswith(start)), "Database")
        message = f"{kind} Error: {error.diag.message_primary or 'a value could not be read'}"
        position = int(error.diag.statement_position or 0) - 1
        theirs = any(span.start <= position < span.end for span in verbatim.spans(sql))
        ours = code.startswith(_MISTRANSLATED) and not theirs and (position >= 0 or verbatim.QUERY not in sql)
        return Untranslated(message) if ours else Failed(message)

    def _select(self, sql: str, limit: int) -> tuple[Columns, list[tuple[Any, ...]]]:
        # Only a SELECT can be a subquery, and a parameter makes the server take only one statement.
        sql = f"SELECT * FROM (\n{sql}\n) AS answer LIMIT $1"
        cursor = psycopg.RawCursor(self.connection)
        rows = self.guarded(sql, lambda: cursor.execute(sql, [limit]).fetchall())
        result = cursor.pgresult
        assert result is not None
        names = [column.name for column in cursor.description or ()]
        return [(name, self._type(result.ftype(i), result.fmod(i))) for i, name in enumerate(names)], rows

    def _describe(self, sql: str) -> Columns:
        if sql not in self._described:
            try:
                self._described[sql] = self._select(sql, 0)[0]
            except Failed as error:
                self._described[sql] = error
        if isinstance(found := self._described[sql], Failed):
            raise found
        return found

    def _type(self, oid: int, modifier: int) -> types.Type:
        if (oid, modifier) not in self._types:
            sql = types.described(str(oid), f"({modifier})")
            found = self.guarded(sql, lambda: self.connection.execute(sql).fetchall())
            self._types[oid, modifier] = types.Type(*found[0]) if found else types.Type("UNKNOWN", "text", "")
        return self._types[oid, modifier]


def _plain(cell: Any, kind: types.Type) -> Any:
    """As DuckDB gives it: a sum of integers as an integer."""
    if kind.name == "DECIMAL" and isinstance(cell, Decimal) and cell.as_tuple().exponent == 0:
        return int(cell)
    return cell


def _lenient(loader: Any) -> Any:
    class Lenient(loader):  # type: ignore[misc]
        def load(self, data: Buffer) -> Any:
            try:
                return super().load(data)
            except psycopg.DataError:  # 'infinity', or a year that Python lacks.
                return bytes(data).decode()

    return Lenient


_LOADERS = {
    "json": TextLoader,
    "jsonb": TextLoader,
    "date": _lenient(DateLoader),
    "timestamp": _lenient(TimestampLoader),
    "timestamptz": _lenient(TimestamptzLoader),
}


def connect(
    target: Target, settings: WarehouseSettings, on_wait: Callable[[], None] | None = None
) -> Postgres:
    login: dict[str, Any] = {"connect_timeout": "10", **target.login, "dbname": target.database}
    fix = f"Check the target `{target.name}` with `dbt debug`."
    try:
        connection = psycopg.connect(
            **login,
            application_name="rootcase",
            client_encoding="utf8",
            autocommit=True,
            prepare_threshold=None,
        )
    except psycopg.Error as error:
        problem = f"Cannot connect to {target.place}: {_said(error)}."
        if any(words in str(error) for words in _REFUSALS):
            raise UserError(problem, fix) from None
        raise TransientError(f"{problem} {fix}") from None
    try:
        if connection.info.server_version < OLDEST_VERSION * 10_000:
            raise UserError(f"{target.place} is older than PostgreSQL {OLDEST_VERSION}.", "Upgrade it.")
        _begin(connection, target, settings)
    except BaseException as error:
        lost = connection.closed
        connection.close()
        if isinstance(error, psycopg.Error):
            problem = f"Cannot read {target.place}: {_said(error)}."
            raise (TransientError(problem) if lost else UserError(problem, fix)) from None
        raise
    return Postgres(connection, target, settings, on_wait)


def _begin(connection: psycopg.Connection[Any], target: Target, settings: WarehouseSettings) -> None:
    for name, loader in _LOADERS.items():
        connection.adapters.register_loader(name, loader)
    timeout = settings.query_timeout_seconds
    wanted = {
        **_SETTINGS,
        **target.settings,
        "statement_timeout": max(1, round(timeout * 1000)),
        # Shorter than the statement's time, so that a lock is never taken for a slow query.
        "lock_timeout": max(1, round(min(LOCK_POLL_SECONDS, timeout / 2) * 1000)),
    }
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    calls = ", ".join(["set_config(%s, %s, TRUE)"] * len(wanted))
    connection.execute(f"SELECT {calls}", [str(part) for pair in wanted.items() for part in pair])
    connection.execute("SAVEPOINT statement")


def _said(error: psycopg.Error) -> str:
    return str(error).splitlines()[0].rpartition("FATAL:")[2].rpartition("failed: ")[2].strip().rstrip(".")
