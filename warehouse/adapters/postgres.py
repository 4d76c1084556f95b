"""Reads PostgreSQL in one read-only snapshot.

Each statement is rolled back to a savepoint, which releases its locks, so dbt waits for one statement at
most. dbt can then replace a table, which the snapshot would show as empty. So each statement is followed
by a look at whether what it read has been replaced.
"""

import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import psycopg
from psycopg import errors
from psycopg.abc import Buffer
from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader
from psycopg.types.string import TextLoader

from rootcase.config.settings import WarehouseSettings
from rootcase.errors import StillLocked, TransientError, Unreachable, UserError
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.drivers.adapter import AS_TEXT, Adapter, Answer, Request, Type
from rootcase.warehouse.drivers.protocol import Denied, Failed, TimedOut, Untranslated
from rootcase.warehouse.sql import verbatim

OLDEST_VERSION = 14
LOCK_POLL_SECONDS = 1.0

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
_MISTRANSLATED = re.compile("0A|2201B|42(601|702|725|803|804|809|846|883|P1)")
_KINDS = {"42501": "Permission", "42601": "Parser", "42": "Binder", "3F": "Catalog", "22": "Conversion"}
# libpq gives a failure to connect no code. These are the server's words for what time will not mend.
_REFUSALS = ("authentication", "password", "does not exist", "pg_hba.conf", "permission denied", "invalid ")

logger = logging.getLogger(__name__)


# Before version 16, only a pattern can tell whether a text converts.
_NUMBER = r"[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]{1,2})?"
_FOURTH = "(0[48]|[2468][048]|[13579][26])"
_DAYS = "(0?[13578]|1[02])[-/]31|(0?[13-9]|1[0-2])[-/](29|30)|(0?[1-9]|1[0-2])[-/](0?[1-9]|1[0-9]|2[0-8])"
_MINUTES = ":[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
_TIME = f"(([01]?[0-9]|2[0-3]){_MINUTES}|(0?[1-9]|1[0-2]){_MINUTES} [ap]m)"
_DATE = f"([1-9][0-9]{{3}}[-/]({_DAYS})|([0-9]{{2}}{_FOURTH}|{_FOURTH}00)[-/]0?2[-/]29)"
_CONVERTS = {
    "DATE|TIMESTAMP": f"{_DATE}([ t]{_TIME}(z| utc|[-+](0[0-9]|1[0-5])(:?[0-5][0-9])?)?)?",
    "TIME": _TIME,
    "BOOLEAN": "true|false|t|f|yes|no|y|n|1|0",
    "UUID": "[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}",
    "SMALLINT|INT|BIGINT|DECIMAL|NUMERIC|REAL|DOUBLE": _NUMBER,
}
_BITS = {"SMALLINT": 15, "INT": 31, "BIGINT": 63}
# A domain goes by its base. An enum, or a string such as citext, is marked as text.
_DECLARED = """(SELECT CASE WHEN b.typcategory = 'E' OR b.typcategory = 'S' AND b.oid >= 16384
    THEN '/*text*/ ' ELSE '' END
    || format_type(b.oid, CASE WHEN d.typtype = 'd' THEN d.typtypmod ELSE {1} END)
FROM pg_catalog.pg_type AS d JOIN pg_catalog.pg_type AS b
    ON b.oid = CASE WHEN d.typtype = 'd' THEN d.typbasetype ELSE d.oid END WHERE d.oid = {0})"""
_EPOCH = "nullif(nullif(extract(epoch FROM {0}), 'Infinity'), '-Infinity')"


class Postgres(Adapter):
    dialect, system = "postgres", "postgresql"
    through_dbt = unicode_classes = qualify = False
    shares_ctes = True
    max_statement = 100_000_000
    spellings = {
        "hash_all({0})": f"(hashtextextended(CAST(ROW({{0}}) AS TEXT), 0) & {2**63 - 1})",
        "epoch_us({0})": f"CAST({_EPOCH} * 1000000 AS BIGINT)",
        "make_timestamp({0})": "(TIMESTAMP 'epoch' + {0} * INTERVAL '1 microsecond')",
        "later({0}, {1})": "({0} + {1} * INTERVAL '1 microsecond')",
        "round({0}, {1})": "round(CAST({0} AS NUMERIC), {1})",
        "printf('%.9g', {0})": "to_char({0}, '9.99999999EEEE')",
        "approx_count_distinct({0})": "count(DISTINCT {0})",
        "regexp_replace({0}, {1}, {2}, 'g')": "regexp_replace({0}, {1}, {2}, 'g')",
        "row_number() OVER ()": "row_number() OVER ()",
        "each_match({0}, {1})": "(SELECT coalesce(string_agg(m, '' ORDER BY m COLLATE \"C\"), left({0}, 0)) "
        "FROM (SELECT DISTINCT (regexp_matches({0}, {1}, 'g'))[1] AS m) AS matches)",
        # No pattern knows JSON. Text that only looks like it fails the statement, and is never misread.
        "TRY_CAST({0} AS JSON)": "CASE WHEN CAST({0} AS TEXT) ~ '^\\s*([{{].*[}}]|[[].*[]])\\s*$' "
        "THEN CAST({0} AS JSONB) END",
        "to_json({0})": "to_jsonb({0})",
        "json_member({0}, {1}, {2})": "({0} -> {1})",
        "json_text({0}, {1}, {2})": "({0} ->> {1})",
        "json_put({0}, {1}, {2}, {3})": "(coalesce({0}, '{{}}') || jsonb_build_object({1}, {3}))",
        # In invariants that are stored.
        "range({0}, {1}, {2})": "ARRAY(SELECT g FROM generate_series({0}, {1}, {2}) AS g WHERE g < {1})",
        "unnest({0})": "unnest({0})",
    }
    casts = {"INT128": "DECIMAL(38, 0)", "JSON": "JSONB"}
    types = {
        r"/\*TEXT\*/[^\[]*": Type("VARCHAR", AS_TEXT),
        # 1.50 must hash as 1.5 does.
        "NUMERIC": Type("DECIMAL", "trim_scale({0})", "{0}"),
        "JSONB": Type("JSON"),
        "JSON": Type("JSON", "CAST({0} AS JSONB)"),
        "BYTEA": Type("BLOB"),
        r"(?:TEXT|CHARACTER VARYING)[(\d)]*\[\]": Type("VARCHAR[]"),
    }
    listing = f"""SELECT current_database(), n.nspname, c.relname, FALSE AS is_view, a.attname,
    {_DECLARED.format("a.atttypid", "a.atttypmod")} AS declared
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(n.nspname) = lower({{schema}}) ORDER BY a.attnum"""
    lists_all = True
    grants = """CREATE ROLE rootcase LOGIN;
GRANT USAGE ON SCHEMA {bare_schema} TO rootcase;
GRANT SELECT ON ALL TABLES IN SCHEMA {bare_schema} TO rootcase;
ALTER DEFAULT PRIVILEGES IN SCHEMA {bare_schema} GRANT SELECT ON TABLES TO rootcase;"""

    def try_cast(self, value: str, kind: str) -> str:
        pattern = next((each for names, each in _CONVERTS.items() if re.match(names, kind)), None)
        if pattern is None:
            return f"CAST({value} AS {kind})"
        text = f"CAST({value} AS VARCHAR)"
        read = f"CAST({text} AS DECIMAL(38, 9))" if kind in _BITS else text
        sized = re.fullmatch(r"DECIMAL\((\d+), (\d+)\)", kind)
        limit = 2 ** _BITS[kind] - 1 if kind in _BITS else sized and 10 ** (int(sized[1]) - int(sized[2]))
        read = f"CASE WHEN abs(CAST({text} AS FLOAT8)) < {limit} THEN {read} END" if limit else read
        return f"CASE WHEN lower({text}) ~ '^ *({pattern}) *$' THEN CAST({read} AS {kind}) END"

    def connect(
        self, target: Target, settings: WarehouseSettings, on_wait: Callable[[], None] | None
    ) -> "Snapshot":
        return Snapshot(_connect(target, settings), target, settings, on_wait)


ADAPTER = Postgres()


class Snapshot:
    one_state = True
    lanes = 1  # Its one state is one transaction.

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
        self._types: dict[tuple[int, int], str] = {}

    def run(self, request: Request, cancelled: Callable[[], bool]) -> Answer:
        # Only a SELECT can be a subquery, and a parameter makes the server take only one statement.
        sql = f"SELECT * FROM (\n{request.sql}\n) AS answer LIMIT $1"
        cursor = psycopg.RawCursor(self.connection)
        rows = self._guarded(sql, lambda: cursor.execute(sql, [request.max_rows]).fetchall())
        names, result = [column.name for column in cursor.description or ()], cursor.pgresult
        assert result is not None
        kinds = [self._type(result.ftype(index), result.fmod(index)) for index in range(len(names))]
        return Answer(names, kinds, [tuple(map(_plain, row, kinds)) for row in rows])

    def confirm(self) -> None:
        """The transaction keeps its snapshot, whatever is written meanwhile."""

    def close(self) -> None:
        """A step that is cancelled may leave a statement running."""
        if self.connection.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                self.connection.cancel_safe(timeout=5)
        self.connection.close()

    def _guarded(self, sql: str, execute: Callable[[], list[Any]]) -> list[Any]:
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

    def _attempt(self, sql: str, execute: Callable[[], list[Any]]) -> list[Any]:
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
            return TimedOut(self._settings.query_timeout_seconds)
        if self.connection.closed or code.startswith(("08", "40", "57", "72")):
            return Unreachable(f"The connection to {self._place} was lost.")
        kind = next((kind for start, kind in _KINDS.items() if code.startswith(start)), "Database")
        message = f"{kind} Error: {error.diag.message_primary or 'a value could not be read'}"
        if kind == "Permission":
            return Denied(f"{message}. `rootcase doctor` prints the grants.")
        position = int(error.diag.statement_position or 0) - 1
        theirs = any(span.start <= position < span.end for span in verbatim.spans(sql))
        ours = _MISTRANSLATED.match(code) and not theirs and (position >= 0 or verbatim.QUERY not in sql)
        return Untranslated(message) if ours else Failed(message)

    def _type(self, oid: int, modifier: int) -> str:
        if (oid, modifier) not in self._types:
            sql = f"SELECT {_DECLARED.format(oid, f'({modifier})')}"
            ((found,),) = self._guarded(sql, lambda: self.connection.execute(sql).fetchall())
            self._types[oid, modifier] = found or "text"
        return self._types[oid, modifier]


def _plain(cell: Any, kind: str) -> Any:
    """As DuckDB gives it: a sum of integers as an integer."""
    whole = kind == "numeric" and isinstance(cell, Decimal) and cell.as_tuple().exponent == 0
    return int(cell) if whole else cell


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


def _connect(target: Target, settings: WarehouseSettings) -> psycopg.Connection[Any]:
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
        raise Unreachable(f"{problem} {fix}") from None
    try:
        if connection.info.server_version < OLDEST_VERSION * 10_000:
            raise UserError(f"{target.place} is older than PostgreSQL {OLDEST_VERSION}.", "Upgrade it.")
        _begin(connection, target, settings)
    except BaseException as error:
        lost = connection.closed
        connection.close()
        if isinstance(error, psycopg.Error):
            problem = f"Cannot read {target.place}: {_said(error)}."
            raise (Unreachable(problem) if lost else UserError(problem, fix)) from None
        raise
    return connection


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
