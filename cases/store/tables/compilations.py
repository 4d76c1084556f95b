"""What `dbt compile` gave for a state of the code. It is in the store so that every worker finds it."""

import time

from rootcase.cases.store import Store

KEPT = 200


def get(store: Store, key: str) -> str | None:
    with store.read() as db:
        row = db.execute("SELECT body FROM compilations WHERE key = ?", (key,)).fetchone()
    return str(row[0]) if row else None


def keep(store: Store, key: str, body: str) -> None:
    with store.transaction() as db:
        db.execute(
            "INSERT INTO compilations VALUES (?, ?, ?)"
            " ON CONFLICT (key) DO UPDATE SET at = excluded.at, body = excluded.body",
            (key, time.time(), body),
        )
        db.execute(
            "DELETE FROM compilations"
            " WHERE at < (SELECT at FROM compilations ORDER BY at DESC LIMIT 1 OFFSET ?)",
            (KEPT - 1,),
        )
