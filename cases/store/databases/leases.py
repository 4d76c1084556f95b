"""Taking turns across machines, by a row in PostgreSQL that its holder keeps renewing.

An advisory lock would end with its connection, so a restart of the server would let a second sender
start while the first still waits for Slack. A lease outlasts that. Only the server's clock is read.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rootcase.cases.store.databases.protocol import Confirm, Database
from rootcase.errors import TransientError, UserError

TABLE = "CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, until TIMESTAMPTZ NOT NULL)"
LEASE_SECONDS = 30.0
RENEW_SECONDS = 2.0
POLL_SECONDS = 0.1
_UNTIL = "clock_timestamp() + make_interval(secs => ?)"


@contextmanager
def held(database: Database, name: str) -> Iterator[Confirm]:
    holder, done = secrets.token_hex(8), threading.Event()

    def changes(sql: str, *parameters: object) -> bool:
        with database.connect() as connection:
            return connection.execute(sql, parameters).rowcount > 0

    def confirm() -> None:
        renew = f"UPDATE leases SET until = {_UNTIL} WHERE name = ? AND holder = ?"
        if not changes(renew, LEASE_SECONDS, name, holder):
            raise TransientError(f"Another worker has taken over {name}, as this one was cut off.")

    def release() -> None:
        changes("DELETE FROM leases WHERE name = ? AND holder = ?", name, holder)

    def keep() -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(TransientError, UserError):
                confirm()

    take = (
        f"INSERT INTO leases VALUES (?, ?, {_UNTIL}) ON CONFLICT (name) DO UPDATE"
        " SET holder = excluded.holder, until = excluded.until WHERE leases.until < clock_timestamp()"
    )
    while not changes(take, name, holder, LEASE_SECONDS):
        time.sleep(POLL_SECONDS)
    try:
        threading.Thread(target=keep, name=f"rootcase-lease-{name}", daemon=True).start()
        yield confirm
    finally:
        done.set()
        with suppress(TransientError):  # It then runs out by itself.
            release()
