"""What the store asks of a database.

SQL is written once, with `?` for each parameter, in what SQLite and PostgreSQL have in common.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

NO_LIMIT = 2**62
"""For LIMIT, since the two spell "all" differently."""
BUSY_SECONDS = 30.0
"""How long a writer waits for the one before it."""

Confirm = Callable[[], None]
"""Raises `TransientError` if the turn has been lost."""


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    @property
    def in_transaction(self) -> bool: ...
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Rows: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(Protocol):
    name: str
    """Says where it is in messages, so it has no password."""

    def connect(self) -> AbstractContextManager[Connection]: ...

    def writing(self, connection: Connection) -> AbstractContextManager[None]:
        """A transaction, begun once no other writer has one."""

    def version(self, connection: Connection) -> int:
        """That of the last migration that has run, or 0."""

    def prepare(self, connection: Connection) -> None:
        """What must be done before migrating, outside a transaction."""

    def migrate(self, connection: Connection, statements: Iterable[str], version: int) -> None: ...

    def forget_overwritten(self) -> None:
        """Drop the earlier versions of rows from the database's own files, as far as that is up to us."""

    def turn(self, name: str) -> AbstractContextManager[Confirm]: ...


def placeholders(values: Sequence[object]) -> str:
    """What goes in the brackets of IN. With no values, nothing matches."""
    return ", ".join("?" * len(values)) or "NULL"
