"""The change feed: each change to a case, numbered in the transaction that makes it, by any process."""

from typing import NamedTuple

from rootcase.cases.store.databases.protocol import Connection
from rootcase.cases.store.tables.summaries import InboxRow

KEPT = 10_000


class Change(NamedTuple):
    seq: int
    row: str
    """The case's `InboxRow` as it was then, in JSON."""


def append(connection: Connection, row: InboxRow) -> None:
    """Call it in a transaction. Writers take turns, so numbers have no gaps and commit in order."""
    seq = head(connection) + 1
    connection.execute("INSERT INTO changes VALUES (?, ?)", (seq, row.model_dump_json()))
    connection.execute("DELETE FROM changes WHERE seq <= ?", (seq - KEPT,))


def head(connection: Connection) -> int:
    """The number of the last change, or 0."""
    return int(connection.execute("SELECT coalesce(max(seq), 0) FROM changes").fetchone()[0])


def since(connection: Connection, seq: int, limit: int) -> list[Change] | None:
    """The next changes. None when some are no longer kept, or `seq` is not of this store."""
    rows = connection.execute(
        "SELECT seq, body FROM changes WHERE seq > ? ORDER BY seq LIMIT ?", (seq, limit)
    )
    found = [Change(*row) for row in rows]
    unbroken = found[0].seq == seq + 1 if found else seq <= head(connection)
    return found if unbroken else None
