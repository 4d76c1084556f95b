"""The store in PostgreSQL, shared by any number of machines. It behaves as the SQLite file does."""

import itertools
import re
import secrets
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from psycopg.pq import TransactionStatus

from rootcase.cases.store.databases import leases
from rootcase.cases.store.databases.pool import Pool, Raw
from rootcase.cases.store.databases.protocol import Confirm, Connection
from rootcase.errors import TransientError

_LOCK_CLASS = 0x526F6F74
"""Tells our advisory locks from those of other programs in the database."""
_SPELLINGS = {
    r"\bINTEGER PRIMARY KEY AUTOINCREMENT\b": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    r"\bINTEGER\b": "BIGINT",
    r"\bREAL\b": "DOUBLE PRECISION",
    r"\bTEXT\b": 'TEXT COLLATE "C"',  # Ranges of URNs and the inbox's cursor count on the order of bytes.
    r" WITHOUT ROWID\b": "",
}
_IN_ORDER_OF_ARRIVAL = ("queries", "promotions", "results", "earlier_aspects", "timeseries")
"""These are read by SQLite's `rowid`, so here they get a column of that name."""
_ESCAPED = re.compile("\x01[\x01\x02]")


class Postgres:
    def __init__(self, url: str, schema: str) -> None:
        self._pool = Pool(url, schema)
        self._schema = schema
        self.name = self._pool.name

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._pool.connection() as raw:
            yield _Connection(raw, self._pool)

    @contextmanager
    def writing(self, connection: Connection) -> Iterator[None]:
        # One writer at a time is what makes a claim atomic, and numbers the changes in commit order.
        key = zlib.crc32(self._schema.encode()) >> 1
        try:
            connection.execute(f"BEGIN; SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {key})")
            yield
            # After a failure that the block swallowed, COMMIT alone would roll back and report success.
            connection.execute("SELECT 1; COMMIT")
        except BaseException:
            with suppress(TransientError):
                connection.execute("ROLLBACK")
            raise

    def version(self, connection: Connection) -> int:
        # Asked of the catalog's tables, since a lookup by name may be answered from before our wait.
        made = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'rootcase_version'"
        if not connection.execute(made, (self._schema,)).fetchone():
            return 0
        found = connection.execute(f'SELECT version FROM "{self._schema}".rootcase_version')
        return int(found.fetchone()[0])

    def prepare(self, connection: Connection) -> None:
        pass

    def forget_overwritten(self) -> None:
        """The server's own vacuum does it."""

    def migrate(self, connection: Connection, statements: Iterable[str], version: int) -> None:
        if not self.version(connection):
            # IF NOT EXISTS would need a right that the owner of a ready-made schema may lack.
            if not connection.execute(
                "SELECT 1 FROM pg_namespace WHERE nspname = ?", (self._schema,)
            ).rowcount:
                connection.execute(f'CREATE SCHEMA "{self._schema}"')
            connection.execute("CREATE TABLE rootcase_version AS SELECT 0 AS version")
            connection.execute(leases.TABLE)
        for statement in statements:
            connection.execute(_respelled(statement))
        connection.execute("UPDATE rootcase_version SET version = ?", (version,))

    def turn(self, name: str) -> AbstractContextManager[Confirm]:
        return leases.held(self, name)


@dataclass
class _Rows:
    rowcount: int
    _left: Iterator[tuple[Any, ...]]

    def __iter__(self) -> Iterator[Any]:
        return self._left

    def fetchone(self) -> Any:
        return next(self._left, None)

    def fetchall(self) -> list[Any]:
        return list(self._left)


class _Connection:
    def __init__(self, raw: Raw, pool: Pool) -> None:
        self._raw = raw
        self._pool = pool

    @property
    def in_transaction(self) -> bool:
        return self._raw.info.transaction_status != TransactionStatus.IDLE

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> _Rows:
        with self._pool.explained():
            cursor = self._raw.execute(_numbered(sql), [_stored(each) for each in parameters] or None)
            rows = cursor.fetchall() if cursor.description else []
        return _Rows(cursor.rowcount, (tuple(map(_restored, row)) for row in rows))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        if values := [[_stored(each) for each in row] for row in rows]:
            with self._pool.explained():
                self._raw.cursor().executemany(_numbered(sql), values)


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"'[^']*'|\?", lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql)


def _stored(value: object) -> object:
    """PostgreSQL's text cannot hold NUL. This escape can be undone, and keeps the order of texts."""
    if isinstance(value, str):
        return value.replace("\x01", "\x01\x02").replace("\0", "\x01\x01")
    return int(value) if isinstance(value, bool) else value


def _restored(value: object) -> object:
    if isinstance(value, str) and "\x01" in value:
        return _ESCAPED.sub(lambda found: "\0" if found[0] == "\x01\x01" else "\x01", value)
    return value


def _respelled(statement: str) -> str:
    """A migration, with the types that mean here what its own mean in SQLite."""
    for pattern, spelling in _SPELLINGS.items():
        statement = re.sub(pattern, spelling, statement)
    if statement.startswith(tuple(f"CREATE TABLE {table} (" for table in _IN_ORDER_OF_ARRIVAL)):
        statement = statement.removesuffix(")") + ", rowid BIGINT GENERATED ALWAYS AS IDENTITY UNIQUE)"
    return statement.replace("lower(hex(randomblob(6)))", f"'{secrets.token_hex(6)}'")
