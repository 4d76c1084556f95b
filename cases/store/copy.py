"""Copies a home's SQLite store into PostgreSQL."""

from itertools import islice

from rootcase.cases.store import FILE_NAME, Store, open_store
from rootcase.cases.store.databases.protocol import Connection, placeholders
from rootcase.config.settings import Settings
from rootcase.errors import UserError

BATCH = 1000


def copy_home(settings: Settings) -> tuple[str, dict[str, int]]:
    """Returns where the store went, and the rows of each table."""
    if settings.store.url is None:
        raise UserError("ROOTCASE_STORE_URL is not set.", "Set it to the PostgreSQL database to copy into.")
    if not (path := settings.home / FILE_NAME).is_file():
        raise UserError(
            f"There is no {path} to copy.", "Name its project with --project DIR, or set ROOTCASE_HOME."
        )
    source, target = Store(settings.home), open_store(settings)
    return target.database.name, copy_store(source, target)


def copy_store(source: Store, target: Store) -> dict[str, int]:
    """All of it or none, into a store that holds nothing yet. Returns the rows of each table."""
    with source.transaction() as old, target.transaction() as new:
        # In the order in which they were made, which puts a table after those that it refers to.
        tables = old.execute(
            "SELECT name, sql FROM sqlite_master"
            " WHERE type = 'table' AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY rowid"
        ).fetchall()
        # The id comes along, so that the task queue, and the workflows that wait on it, stay the same.
        new.execute("DELETE FROM installation")
        tables = [(name, sql) for name, sql in tables if _columns(new, name)]
        for name, _ in tables:
            if new.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchone():
                raise UserError(
                    f"{target.database.name} is in use: its table `{name}` has rows. Nothing was copied.",
                    "Set ROOTCASE_STORE_SCHEMA to a new schema, and copy before any worker uses it.",
                )
        return {name: _copy_table(old, new, name, "WITHOUT ROWID" not in sql) for name, sql in tables}


def _columns(new: Connection, table: str) -> list[str]:
    """Those that PostgreSQL does not number by itself."""
    rows = new.execute(
        "SELECT column_name FROM information_schema.columns"
        " WHERE table_schema = current_schema() AND table_name = ? AND is_identity = 'NO'",
        (table,),
    )
    return [name for (name,) in rows]


def _copy_table(old: Connection, new: Connection, table: str, ordered: bool) -> int:
    columns = _columns(new, table)
    names, copied = ", ".join(columns), 0
    rows = iter(old.execute(f"SELECT {names} FROM {table}" + (" ORDER BY rowid" if ordered else "")))
    while some := list(islice(rows, BATCH)):
        new.executemany(f"INSERT INTO {table} ({names}) VALUES ({placeholders(columns)})", some)
        copied += len(some)
    return copied
