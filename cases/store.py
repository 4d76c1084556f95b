"""The case store: one SQLite file in the home, shared by threads and processes."""

import builtins
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from rootcase.cases import changes, summary
from rootcase.cases.case import Case, Promotion, Status
from rootcase.cases.errors import TransientError, UserError
from rootcase.cases.finding import Query
from rootcase.cases.migrations import MIGRATIONS, migrate, schema_version
from rootcase.cases.progress import Progress

FILE_NAME = "cases.db"
BUSY_SECONDS = 30.0
_UNUSABLE = {
    sqlite3.SQLITE_NOTADB: "Restore it from a backup, or delete it to start with no cases.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup, or delete it to start with no cases.",
    sqlite3.SQLITE_CANTOPEN: "Check its permissions, or point ROOTCASE_HOME at a writable folder.",
    sqlite3.SQLITE_READONLY: "Check its permissions, or point ROOTCASE_HOME at a writable folder.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
}


class Store:
    """No connection outlives a `read` or `transaction` block, so there is nothing to close."""

    def __init__(self, home: Path) -> None:
        self.path = home / FILE_NAME
        self._thread = threading.local()
        try:
            home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot create {home}: {error.strerror}.", "Point ROOTCASE_HOME at a writable folder."
            ) from None
        with self.read() as connection:
            if schema_version(connection, self.path) < len(MIGRATIONS):
                _enable_wal(connection)
                with self.transaction():
                    migrate(connection, self.path)
                    summary.fill(connection)

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A connection. Inside another block of this thread, it is that block's."""
        current: sqlite3.Connection | None = getattr(self._thread, "connection", None)
        if current is not None:
            yield current
            return
        try:
            with closing(sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None)) as connection:
                connection.execute("PRAGMA foreign_keys = ON")
                self._thread.connection = connection
                yield connection
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise TransientError(f"Another process keeps {self.path} locked.") from None
            if code in _UNUSABLE:
                raise UserError(f"Cannot use the case store {self.path}: {error}.", _UNUSABLE[code]) from None
            raise
        finally:
            self._thread.connection = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and one writer at a time. Re-entrant: the outermost block commits."""
        with self.read() as connection:
            if connection.in_transaction:
                yield connection
                return
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    @cached_property
    def installation(self) -> str:
        """A random id, made with the store, that keeps projects apart on a shared cluster."""
        return self._column("SELECT id FROM installation")[0]

    def add(self, case: Case, progress: Progress | None = None) -> bool:
        """Store a new case. False, and no change, when its id is taken."""
        with self.transaction():
            new = self.progress(case.id) is None
            if new:
                self.put(case, progress or Progress())
            return new

    @contextmanager
    def edit(self, case_id: str) -> Iterator[tuple[Case, Progress]]:
        """Change a case and its progress in place, atomically. The id is exact."""
        with self.transaction():
            case, progress = self.load(case_id)
            yield case, progress
            self.put(case, progress)

    def load(self, case_id: str) -> tuple[Case, Progress]:
        """The record under exactly this id, even if it has joined another case."""
        with self.read() as connection:
            row = connection.execute("SELECT body, progress FROM cases WHERE id = ?", (case_id,)).fetchone()
        if row is None:
            raise _unknown(case_id)
        return Case.model_validate_json(row[0]), Progress.model_validate_json(row[1])

    def progress(self, case_id: str) -> Progress | None:
        found = self._column("SELECT progress FROM cases WHERE id = ?", case_id)
        return Progress.model_validate_json(found[0]) if found else None

    def delete(self, case_id: str) -> None:
        with self.transaction() as connection:
            connection.execute("DELETE FROM cases WHERE id = ?", (case_id,))
            if row := summary.drop(connection, case_id):
                changes.append(connection, row)

    def get(self, case_id: str) -> Case:
        """The case that an id, or the start of one, stands for."""
        typed = case_id.strip()
        if not typed or not typed.isprintable():
            raise _unknown(case_id)
        target = "SELECT DISTINCT coalesce(joined, id) FROM cases WHERE"
        found = self._column(f"{target} id = ?", typed) or self._column(
            f"{target} instr(lower(id), lower(?)) = 1 ORDER BY 1", typed
        )
        if not found:
            raise _unknown(case_id)
        if len(found) > 1:
            raise UserError(
                f"Several case ids start with {typed!r}: {', '.join(found[:5])}.", "Type more of the id."
            )
        return self.load(found[0])[0]

    def list(self, statuses: Iterable[Status] | None = None, limit: int | None = None) -> list[Case]:
        """Cases, newest first."""
        wanted = () if statuses is None else tuple(statuses)
        among = "" if statuses is None else f"AND status IN ({', '.join('?' * len(wanted))})"
        bodies = self._column(
            f"SELECT body FROM cases WHERE joined IS NULL {among} ORDER BY opened_at DESC, id LIMIT ?",
            *wanted,
            -1 if limit is None else limit,
        )
        return [Case.model_validate_json(body) for body in bodies]

    def claimants(self, keys: Iterable[str]) -> builtins.list[Case]:
        """Every case, open or closed, that holds one of these claim keys. Newest first."""
        wanted = tuple(keys)
        claims = f"SELECT case_id FROM claims WHERE key IN ({', '.join('?' * len(wanted))})"
        bodies = self._column(
            f"SELECT body FROM cases WHERE id IN ({claims}) ORDER BY opened_at DESC", *wanted
        )
        return [Case.model_validate_json(body) for body in bodies]

    def put_queries(self, case_id: str, queries: Iterable[Query]) -> None:
        """Keep queries with a case. One that ran before keeps its place and gets the new result."""
        with self.transaction() as connection:
            connection.executemany(
                "INSERT INTO queries VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
                [(case_id, query.id, query.model_dump_json()) for query in queries],
            )

    def drop_queries(self, case_id: str) -> None:
        with self.transaction() as connection:
            connection.execute("DELETE FROM queries WHERE case_id = ?", (case_id,))

    def queries(self, case_id: str) -> builtins.list[Query]:
        """The queries behind a case, in the order in which they first ran."""
        bodies = self._column("SELECT body FROM queries WHERE case_id = ? ORDER BY rowid", case_id)
        return [Query.model_validate_json(body) for body in bodies]

    def put_promotion(self, promotion: Promotion) -> None:
        with self.transaction() as connection:
            connection.execute(
                "INSERT INTO promotions VALUES (?, ?, ?)"
                " ON CONFLICT DO UPDATE SET retired = excluded.retired, body = excluded.body",
                (promotion.urn, promotion.retired_at is not None, promotion.model_dump_json()),
            )

    def promotions(self, active_only: bool = True) -> builtins.list[Promotion]:
        bodies = self._column(
            "SELECT body FROM promotions WHERE NOT (retired AND ?) ORDER BY rowid", active_only
        )
        return [Promotion.model_validate_json(body) for body in bodies]

    def get_baseline(self, asset: str) -> str | None:
        found = self._column("SELECT body FROM baselines WHERE asset = ?", asset)
        return found[0] if found else None

    def put_baselines(self, baselines: Mapping[str, str]) -> None:
        with self.transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO baselines VALUES (?, ?)", baselines.items())

    def put(self, case: Case, progress: Progress) -> None:
        """Store a case, over any that has its id."""
        record = (case.model_dump_json(), progress.model_dump_json())
        with self.transaction() as connection:
            stored = connection.execute("SELECT body, progress FROM cases WHERE id = ?", (case.id,))
            if stored.fetchall() == [record]:
                return
            connection.execute("INSERT OR IGNORE INTO cases VALUES (?, '', '', NULL, '', '')", (case.id,))
            connection.execute(
                "UPDATE cases SET status = ?, opened_at = ?, joined = ?, body = ?, progress = ? WHERE id = ?",
                (
                    case.status,
                    case.opened_at.isoformat(timespec="microseconds"),
                    progress.joined,
                    *record,
                    case.id,
                ),
            )
            connection.execute("DELETE FROM claims WHERE case_id = ?", (case.id,))
            connection.executemany(
                "INSERT OR IGNORE INTO claims VALUES (?, ?)", [(key, case.id) for key in claim_keys(case)]
            )
            joined = progress.joined
            if row := summary.drop(connection, case.id, joined) if joined else summary.keep(connection, case):
                changes.append(connection, row)

    def _column(self, sql: str, *parameters: object) -> builtins.list[str]:
        with self.read() as connection:
            return [row[0] for row in connection.execute(sql, parameters)]


def claim_keys(case: Case) -> list[str]:
    """What identifies an incident: its causes, or its checks while it has none."""
    return [cause.key for cause in case.causes] or [check.id for check in case.checks]


def _enable_wal(connection: sqlite3.Connection) -> None:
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


def _unknown(case_id: str) -> UserError:
    return UserError(f"There is no case {case_id[:80]!r}.", "`rootcase cases` lists the ids.")
