"""The notifiers' outbox. A notice is stored in the transaction that makes it due."""

import time
from typing import Literal, NamedTuple

from rootcase.cases.models.audit import record
from rootcase.cases.models.case import Case
from rootcase.cases.store import Store
from rootcase.cases.store.tables.outbox import UNTRIED

Kind = Literal["sync", "remind", "escalate"]


class Notice(NamedTuple):
    id: int
    """New each time that it is owed again, so that finishing an older one does not clear it."""
    destination: str
    case_id: str
    kind: Kind
    tries: int
    error: str | None


def owe(store: Store, case: Case, destination: str, kind: Kind) -> None:
    with store.transaction() as db:
        key = (destination, case.id, kind)
        earlier = db.execute(
            "DELETE FROM notices WHERE destination = ? AND case_id = ? AND kind = ? RETURNING error", key
        ).fetchall()
        db.execute(
            "INSERT INTO notices (destination, case_id, kind, error) VALUES (?, ?, ?, ?)",
            (*key, earlier[0][0] if earlier else None),
        )
    case.pending.setdefault(destination, UNTRIED)


def owed(store: Store, destination: str) -> list[Notice]:
    """Oldest first, but a card comes before the reminders in its thread."""
    with store.read() as db:
        rows = db.execute(
            "SELECT id, destination, case_id, kind, tries, error FROM notices"
            " WHERE destination = ? ORDER BY kind != 'sync', id",
            (destination,),
        )
        return [Notice(*row) for row in rows]


def revive(store: Store, destination: str) -> None:
    """Try again at once, as a new process may have better settings. A hold still stands."""
    with store.transaction() as db:
        db.execute("UPDATE notices SET tries = 0 WHERE destination = ?", (destination,))


def hold(store: Store, destination: str, seconds: float) -> None:
    """A rate limit is on the whole destination, and on every process."""
    with store.transaction() as db:
        db.execute(
            "INSERT INTO holds VALUES (?, ?) ON CONFLICT (destination) DO UPDATE SET until = excluded.until",
            (destination, time.time() + seconds),
        )


def held_for(store: Store, destination: str) -> float:
    """The seconds that are left of a hold."""
    with store.read() as db:
        row = db.execute("SELECT until FROM holds WHERE destination = ?", (destination,)).fetchone()
    return max(0.0, float(row[0]) - time.time()) if row else 0.0


def fail(store: Store, notice: Notice, error: str, tries: int) -> None:
    with store.transaction() as db:
        changed = (error, tries, notice.id)
        if db.execute("UPDATE notices SET error = ?, tries = ? WHERE id = ?", changed).rowcount:
            with store.edit(notice.case_id) as (case, _):
                case.pending[notice.destination] = error
                if notice.error is None:
                    record(case, _action(notice), "failed", detail=f"It will be retried. {error}")


def settle(store: Store, notice: Notice, sent: bool) -> None:
    with store.transaction() as db, store.edit(notice.case_id) as (case, _):
        db.execute("DELETE FROM notices WHERE id = ?", (notice.id,))
        if sent:
            record(case, _action(notice), "done")
        if not any(each.case_id == case.id for each in owed(store, notice.destination)):
            case.pending.pop(notice.destination, None)


def _action(notice: Notice) -> str:
    return f"update {notice.destination}" if notice.kind == "sync" else notice.kind
