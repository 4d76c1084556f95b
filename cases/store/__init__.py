"""The case store: a SQLite file in the home, or a schema in PostgreSQL."""

import builtins
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path

from rootcase.cases.models.case import Case, Promotion, Status
from rootcase.cases.models.finding import Query
from rootcase.cases.models.progress import Progress
from rootcase.cases.store.databases.protocol import NO_LIMIT, Confirm, Connection, Database, placeholders
from rootcase.cases.store.databases.sqlite import Sqlite
from rootcase.cases.store.migrations import MIGRATIONS, migrate, schema_version
from rootcase.cases.store.tables import changes, summaries
from rootcase.config.files import keep_private
from rootcase.config.settings import Settings
from rootcase.errors import UserError

FILE_NAME = "cases.db"


def open_store(settings: Settings) -> "Store":
    """The store that the settings name."""
    if not has_store(settings):
        settings.ensure_home()
    elif settings.home.is_dir():
        keep_private(settings.home)
    return Store(settings.home, shared_database(settings))


def has_store(settings: Settings) -> bool:
    """False when opening the store would make a new file."""
    return settings.store.url is not None or (settings.home / FILE_NAME).exists()


def shared_database(settings: Settings) -> Database | None:
    """PostgreSQL, if it is configured. Nothing is connected to yet."""
    if settings.store.url is None:
        return None
    from rootcase.cases.store.databases.postgres import Postgres

    return Postgres(settings.store.url.get_secret_value(), settings.store.schema_name)


class Store:
    """Connections are held only for a `read` or `transaction` block, so there is nothing to close."""

    def __init__(self, home: Path, database: Database | None = None) -> None:
        """With no `database`, it is the file in `home`, whatever the environment says."""
        self.path = home / FILE_NAME
        self.database = database or Sqlite(self.path)
        self.sending = threading.Lock()
        """Held by the one thread that sends the outbox for this process's steps."""
        self._thread = threading.local()
        with self.read() as connection:
            if schema_version(self.database, connection) < max(MIGRATIONS):
                self.database.prepare(connection)
                with self.transaction():
                    migrate(self.database, connection)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection. Inside another block of this thread, it is that block's."""
        current: Connection | None = getattr(self._thread, "connection", None)
        if current is not None:
            yield current
            return
        try:
            with self.database.connect() as connection:
                self._thread.connection = connection
                yield connection
        finally:
            self._thread.connection = None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """All or nothing, and one writer at a time. Re-entrant: the outermost block commits."""
        with self.read() as connection:
            if connection.in_transaction:
                yield connection
                return
            with self.database.writing(connection):
                yield connection

    def turn(self, name: str) -> AbstractContextManager[Confirm]:
        """Wait until nobody else who shares the store has this turn. It holds up no reader or writer."""
        return self.database.turn(name)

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
            if row := summaries.drop(connection, case_id):
                changes.append(connection, row)

    def get(self, case_id: str) -> Case:
        """The case that an id, or the start of one, stands for."""
        typed = case_id.strip()
        if not typed or not typed.isprintable():
            raise _unknown(case_id)
        target = "SELECT DISTINCT coalesce(joined, id) FROM cases WHERE"
        found = self._column(f"{target} id = ?", typed) or self._column(
            f"{target} substr(lower(id), 1, ?) = lower(?) ORDER BY 1", len(typed), typed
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
        among = "" if statuses is None else f"AND status IN ({placeholders(wanted)})"
        bodies = self._column(
            f"SELECT body FROM cases WHERE joined IS NULL {among} ORDER BY opened_at DESC, id LIMIT ?",
            *wanted,
            NO_LIMIT if limit is None else limit,
        )
        return [Case.model_validate_json(body) for body in bodies]

    def unplaced(self) -> builtins.list[Case]:
        """The cases that name no warehouse."""
        bodies = self._column(
            "SELECT body FROM cases WHERE joined IS NULL AND (body NOT LIKE ? OR body LIKE ?)",
            '%"warehouse":%',
            '%"warehouse":""%',
        )
        return [case for body in bodies if not (case := Case.model_validate_json(body)).warehouse]

    def absorbed(self, since: datetime) -> dict[str, Progress]:
        """By id, the cases opened from this time on whose findings all joined other cases."""
        with self.read() as connection:
            rows = connection.execute(
                "SELECT id, progress FROM cases WHERE joined IS NOT NULL AND opened_at >= ?",
                (since.isoformat(timespec="microseconds"),),
            )
            return {case_id: Progress.model_validate_json(progress) for case_id, progress in rows}

    def claimants(self, keys: Iterable[str]) -> builtins.list[Case]:
        """Every case, open or closed, that holds one of these claim keys. Newest first."""
        wanted = tuple(keys)
        claims = f"SELECT case_id FROM claims WHERE key IN ({placeholders(wanted)})"
        bodies = self._column(
            f"SELECT body FROM cases WHERE id IN ({claims}) ORDER BY opened_at DESC", *wanted
        )
        return [Case.model_validate_json(body) for body in bodies]

    def put_queries(self, case_id: str, queries: Iterable[Query]) -> None:
        """Keep queries with a case. One that ran before keeps its place and gets the new result."""
        with self.transaction() as connection:
            connection.executemany(
                "INSERT INTO queries VALUES (?, ?, ?)"
                " ON CONFLICT (case_id, id) DO UPDATE SET body = excluded.body",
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
                " ON CONFLICT (urn) DO UPDATE SET retired = excluded.retired, body = excluded.body",
                (promotion.urn, promotion.retired_at is not None, promotion.model_dump_json()),
            )

    def promotions(self, active_only: bool = True) -> builtins.list[Promotion]:
        bodies = self._column(
            "SELECT body FROM promotions WHERE retired <= ? ORDER BY rowid", not active_only
        )
        return [Promotion.model_validate_json(body) for body in bodies]

    def get_baseline(self, asset: str) -> str | None:
        found = self._column("SELECT body FROM baselines WHERE asset = ?", asset)
        return found[0] if found else None

    def baseline_keys(self) -> builtins.list[str]:
        return self._column("SELECT asset FROM baselines ORDER BY asset")

    def put_baselines(self, baselines: Mapping[str, str], superseded: Iterable[str] = ()) -> None:
        with self.transaction() as connection:
            connection.executemany("DELETE FROM baselines WHERE asset = ?", [(key,) for key in superseded])
            connection.executemany(
                "INSERT INTO baselines VALUES (?, ?) ON CONFLICT (asset) DO UPDATE SET body = excluded.body",
                baselines.items(),
            )

    def put(self, case: Case, progress: Progress) -> None:
        """Store a case, over any that has its id."""
        record = (case.model_dump_json(), progress.model_dump_json())
        with self.transaction() as connection:
            stored = connection.execute("SELECT body, progress FROM cases WHERE id = ?", (case.id,))
            if stored.fetchall() == [record]:
                return
            opened_at = case.opened_at.isoformat(timespec="microseconds")
            connection.execute(
                "INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
                " status = excluded.status, opened_at = excluded.opened_at, joined = excluded.joined,"
                " body = excluded.body, progress = excluded.progress",
                (case.id, case.status, opened_at, progress.joined, *record),
            )
            connection.execute("DELETE FROM claims WHERE case_id = ?", (case.id,))
            connection.executemany(
                "INSERT INTO claims VALUES (?, ?) ON CONFLICT DO NOTHING",
                [(key, case.id) for key in claim_keys(case)],
            )
            joined = progress.joined
            if (
                row := summaries.drop(connection, case.id, joined)
                if joined
                else summaries.keep(connection, case)
            ):
                changes.append(connection, row)

    def _column(self, sql: str, *parameters: object) -> builtins.list[str]:
        with self.read() as connection:
            return [row[0] for row in connection.execute(sql, parameters)]


def claim_keys(case: Case) -> list[str]:
    """What identifies an incident: its causes, or its checks while it has none."""
    return [cause.key for cause in case.causes] or [check.id for check in case.checks]


def _unknown(case_id: str) -> UserError:
    return UserError(f"There is no case {case_id[:80]!r}.", "`rootcase cases` lists the ids.")
