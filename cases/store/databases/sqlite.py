"""The store as one SQLite file, shared by the threads and processes of one machine."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rootcase.cases.store.databases.protocol import BUSY_SECONDS, Confirm, Connection
from rootcase.errors import TransientError, UserError

_UNUSABLE = {
    sqlite3.SQLITE_NOTADB: "Restore it from a backup, or delete it to start with no cases.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup, or delete it to start with no cases.",
    sqlite3.SQLITE_CANTOPEN: "Check its permissions, or point ROOTCASE_HOME at a writable folder.",
    sqlite3.SQLITE_READONLY: "Check its permissions, or point ROOTCASE_HOME at a writable folder.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
}


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)  # SQLite gives its other files the same mode.
        except OSError as error:
            raise UserError(
                f"Cannot create {path.parent}: {error.strerror}.", "Point ROOTCASE_HOME at a writable folder."
            ) from None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with closing(sqlite3.connect(self._path, BUSY_SECONDS, isolation_level=None)) as connection:
                connection.execute("PRAGMA foreign_keys = ON")
                connection.execute("PRAGMA secure_delete = ON")
                yield connection
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise TransientError(f"Another process keeps {self.name} locked.") from None
            if code in _UNUSABLE:
                raise UserError(f"Cannot use the case store {self.name}: {error}.", _UNUSABLE[code]) from None
            raise

    @contextmanager
    def writing(self, connection: Connection) -> Iterator[None]:
        connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            connection.execute("COMMIT")
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")

    def version(self, connection: Connection) -> int:
        return int(connection.execute("PRAGMA user_version").fetchone()[0])

    def prepare(self, connection: Connection) -> None:
        # SQLite skips its busy handler for this statement, so two first commands would collide.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def migrate(self, connection: Connection, statements: Iterable[str], version: int) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {version}")

    def forget_overwritten(self) -> None:
        with self.connect() as connection:
            connection.execute("PRAGMA busy_timeout = 1000")  # A reader only puts it off.
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def turn(self, name: str) -> Iterator[Confirm]:
        from filelock import FileLock

        with FileLock(self._path.with_name(f"{name}.lock")):
            yield lambda: None  # A file lock is lost only with its process.
