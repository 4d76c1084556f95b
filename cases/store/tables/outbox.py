"""Writes that the catalog is owed. Each is stored in the transaction that makes it due."""

from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import Field

from rootcase.cases.models.case import AssertionResult, Case, now
from rootcase.cases.models.finding import Record
from rootcase.cases.store import Store

CATALOG = "catalog"
"""The key in `Case.pending`."""
UNTRIED = "It is being written."


class Write(Record):
    """Names what to write. A case or a promotion is read when it is sent, so that it is never stale."""

    kind: Literal["assertion", "run", "incident", "proposal"]
    subject: str
    """A promotion's URN, or a case's id."""
    run_id: str = ""
    """Of an assertion's run, or the id of a case's proposal."""
    result: AssertionResult | None = None
    at: datetime = Field(default_factory=now)


class Entry(NamedTuple):
    id: int
    """New each time that the write is owed again, so that finishing an older one does not clear it."""
    write: Write
    error: str | None


def owe(store: Store, write: Write, error: str | None = None) -> None:
    key = f"{write.kind} {write.subject} {write.run_id}"
    with store.transaction() as db:
        earlier = db.execute("DELETE FROM outbox WHERE key = ? RETURNING error", (key,)).fetchall()
        if error is None and earlier:
            error = earlier[0][0]
        db.execute(
            "INSERT INTO outbox (key, body, error) VALUES (?, ?, ?)", (key, write.model_dump_json(), error)
        )


def owe_incident(store: Store, case: Case, error: str | None = None) -> None:
    """Call it while editing the case."""
    owe(store, Write(kind="incident", subject=case.id), error)
    case.pending[CATALOG] = error or case.pending.get(CATALOG, UNTRIED)


def entries(store: Store) -> list[Entry]:
    """Oldest first, but assertions come before the runs and incidents that name them."""
    with store.read() as db:
        rows = db.execute("SELECT id, body, error FROM outbox ORDER BY id").fetchall()
    found = [Entry(id_, Write.model_validate_json(body), error) for id_, body, error in rows]
    return sorted(found, key=lambda entry: entry.write.kind != "assertion")


def settle(store: Store, entry: Entry, error: str | None = None) -> None:
    """Record that a write was made, or why it was not."""
    with store.transaction() as db:
        if error is None:
            current = db.execute("DELETE FROM outbox WHERE id = ?", (entry.id,)).rowcount
        else:
            current = db.execute("UPDATE outbox SET error = ? WHERE id = ?", (error, entry.id)).rowcount
        if current and entry.write.kind == "incident" and store.progress(entry.write.subject):
            with store.edit(entry.write.subject) as (case, _):
                if error is None:
                    case.pending.pop(CATALOG, None)
                else:
                    case.pending[CATALOG] = error
