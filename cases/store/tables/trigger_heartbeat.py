"""Signs of life from the trigger, by which a silent one is noticed."""

from datetime import UTC, datetime, timedelta

from rootcase.cases.models.case import now
from rootcase.cases.store import Store

PRECISION = timedelta(seconds=1)
"""A burst of events costs one write."""
_EVENT = "event"


def last_event(store: Store) -> datetime | None:
    """When the webhook last accepted an event of any kind but a test."""
    return _read(store, _EVENT)


def saw_test_event(store: Store, nonce: str) -> bool:
    """Whether this test event has passed through the webhook, Temporal and a worker."""
    return _read(store, f"test:{nonce}") is not None


def record_event(store: Store) -> None:
    last = last_event(store)
    if last is None or abs(now() - last) > PRECISION:
        _write(store, _EVENT, now())


def record_test_event(store: Store, nonce: str) -> None:
    _write(store, f"test:{nonce}", now())


def advance(store: Store, urn: str, aspect: str, at_ms: int) -> bool:
    """Note an event about this aspect. False when a newer one came before it."""
    name, at = f"{aspect}:{urn}", datetime.fromtimestamp(at_ms / 1000, UTC)
    with store.transaction():
        if newest := (_read(store, name) or at) <= at:
            _write(store, name, at)
    return newest


def _read(store: Store, name: str) -> datetime | None:
    with store.read() as connection:
        row = connection.execute("SELECT at FROM heartbeats WHERE name = ?", (name,)).fetchone()
    return datetime.fromisoformat(row[0]) if row else None


def _write(store: Store, name: str, at: datetime) -> None:
    with store.transaction() as connection:
        connection.execute(
            "INSERT INTO heartbeats VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET at = excluded.at",
            (name, at.isoformat()),
        )
