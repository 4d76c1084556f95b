"""Each arrival of new data, kept from when it is heard of so that it is taken in once."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass

from rootcase.cases.store import Store

DBT = "dbt"
"""The subject of a dbt command's results."""
DBT_CLOUD = "dbt Cloud"
"""The subject of a run whose results have yet to be fetched."""
KEPT_SECONDS = 30 * 86_400
MAX_BATCH = 5000


@dataclass(frozen=True)
class Arrival:
    subject: str
    """`DBT`, or the dataset that was written."""
    run: str
    """Tells it from the subject's other arrivals."""
    nodes: tuple[str, ...] = ()
    """What dbt ran. It is kept here because the next dbt command replaces the results."""


def add(store: Store, arrival: Arrival) -> bool:
    """Whether it has yet to be taken in. A repeat changes nothing."""
    with store.transaction() as db:
        db.execute(
            "INSERT INTO landings VALUES (?, ?, ?, ?, 0) ON CONFLICT (subject, run) DO NOTHING",
            (arrival.subject, arrival.run, json.dumps(arrival.nodes), time.time()),
        )
        return not is_done(store, arrival)


def is_done(store: Store, arrival: Arrival) -> bool:
    with store.read() as db:
        query = "SELECT 1 FROM landings WHERE subject = ? AND run = ? AND done = 1"
        return db.execute(query, (arrival.subject, arrival.run)).fetchone() is not None


def pending(store: Store) -> list[Arrival]:
    with store.read() as db:
        query = "SELECT subject, run, nodes FROM landings WHERE done = 0 ORDER BY at LIMIT ?"
        rows = db.execute(query, (MAX_BATCH,)).fetchall()
    return [Arrival(subject, run, tuple(json.loads(nodes))) for subject, run, nodes in rows]


def finish(store: Store, arrivals: Iterable[Arrival]) -> None:
    with store.transaction() as db:
        db.executemany(
            "INSERT INTO landings VALUES (?, ?, '[]', ?, 1)"
            " ON CONFLICT (subject, run) DO UPDATE SET nodes = '[]', done = 1",
            [(arrival.subject, arrival.run, time.time()) for arrival in arrivals],
        )
        # dbt's stay, since its last results lie in the target folder for any length of time.
        db.execute(
            "DELETE FROM landings WHERE done = 1 AND at < ? AND subject <> ?",
            (time.time() - KEPT_SECONDS, DBT),
        )


def reopen(store: Store, arrivals: Iterable[Arrival]) -> None:
    with store.transaction() as db:
        db.executemany(
            "UPDATE landings SET nodes = ?, done = 0 WHERE subject = ? AND run = ?",
            [(json.dumps(arrival.nodes), arrival.subject, arrival.run) for arrival in arrivals],
        )
