"""The console's sessions, kept among the store's named times. Each one's time is when it ends."""

from datetime import timedelta

from rootcase.cases.models.case import now
from rootcase.cases.store import Store

LIFETIME = timedelta(days=7)
_PREFIX = "console-session:"


def start(store: Store, key: str) -> None:
    """Starts it, or renews it, and forgets those that have ended."""
    with store.transaction() as db:
        db.execute("DELETE FROM heartbeats WHERE name LIKE ? AND at <= ?", (f"{_PREFIX}%", _time()))
        db.execute(
            "INSERT INTO heartbeats VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET at = excluded.at",
            (_PREFIX + key, _time(LIFETIME)),
        )


def is_open(store: Store, key: str) -> bool:
    with store.read() as db:
        found = db.execute("SELECT 1 FROM heartbeats WHERE name = ? AND at > ?", (_PREFIX + key, _time()))
        return found.fetchone() is not None


def end(store: Store, key: str) -> None:
    with store.transaction() as db:
        db.execute("DELETE FROM heartbeats WHERE name = ?", (_PREFIX + key,))


def _time(ahead: timedelta = timedelta()) -> str:
    """Of one length and in UTC, so that times sort as text."""
    return (now() + ahead).isoformat(timespec="seconds")
