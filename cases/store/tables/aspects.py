"""The embedded catalog's tables in the case store: aspects as JSON, and the edges they imply."""

import json
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from rootcase.cases.store.databases.protocol import NO_LIMIT, Connection, placeholders

Direction = Literal["outgoing", "incoming"]

KEPT_VERSIONS = 20
"""As many as a DataHub server keeps by default."""
_BATCH = 2000


class Edge(NamedTuple):
    """A relationship, pointing as DataHub's do: a model is `DownstreamOf` what it selects from."""

    source: str
    relationship: str
    target: str


def _batches(values: Iterable[str]) -> Iterator[list[str]]:
    """Both databases limit how many parameters a statement may have."""
    every = list(values)
    return (every[start : start + _BATCH] for start in range(0, len(every), _BATCH))


def get_aspects(db: Connection, urns: Iterable[str], name: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for some in _batches(urns):
        select = f"SELECT urn, body FROM aspects WHERE urn IN ({placeholders(some)}) AND name = ?"
        found.update(db.execute(select, (*some, name)))
    return found


def has_entity(db: Connection, urn: str) -> bool:
    return db.execute("SELECT 1 FROM aspects WHERE urn = ? LIMIT 1", (urn,)).fetchone() is not None


def get_urns(db: Connection, entity_type: str) -> list[str]:
    """Those that are not soft-deleted."""
    rows = db.execute(
        "SELECT urn, max(CASE WHEN name = 'status' THEN body END) FROM aspects"
        " WHERE urn > ? AND urn < ? GROUP BY urn ORDER BY urn",
        (f"urn:li:{entity_type}:", f"urn:li:{entity_type};"),
    )
    return [urn for urn, status in rows if not (status and json.loads(status).get("removed"))]


def get_versions(db: Connection, urn: str, name: str, limit: int) -> list[tuple[int, str]]:
    """Each with the time it was written, the newest first."""
    select = "SELECT at_ms, body FROM {} WHERE urn = ? AND name = ?"
    versions = db.execute(select.format("aspects"), (urn, name)).fetchall()
    versions += db.execute(select.format("earlier_aspects") + " ORDER BY rowid DESC", (urn, name))
    return versions[:limit]


def put_aspect(db: Connection, urn: str, name: str, body: str, at_ms: int, edges: Iterable[Edge]) -> None:
    """Replace an aspect, and the edges that it implied. The same body again is not a new version."""
    key = (urn, name)
    stored = db.execute("SELECT body, at_ms FROM aspects WHERE urn = ? AND name = ?", key).fetchone()
    if stored:
        if json.loads(stored[0]) == json.loads(body):
            return
        db.execute("INSERT INTO earlier_aspects (urn, name, body, at_ms) VALUES (?, ?, ?, ?)", key + stored)
        db.execute(
            "DELETE FROM earlier_aspects WHERE rowid IN (SELECT rowid FROM earlier_aspects"
            " WHERE urn = ? AND name = ? ORDER BY rowid DESC LIMIT ? OFFSET ?)",
            (*key, NO_LIMIT, KEPT_VERSIONS - 1),
        )
    db.execute(
        "INSERT INTO aspects (urn, name, body, at_ms) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (urn, name) DO UPDATE SET body = excluded.body, at_ms = excluded.at_ms",
        (*key, body, at_ms),
    )
    db.execute("DELETE FROM edges WHERE urn = ? AND aspect = ?", (urn, name))
    db.executemany(
        "INSERT INTO edges (urn, aspect, source, relationship, target) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT DO NOTHING",
        ((urn, name, *edge) for edge in edges),
    )


def get_edges(
    db: Connection, urns: Iterable[str], relationships: Iterable[str], direction: Direction
) -> list[Edge]:
    end = "source" if direction == "outgoing" else "target"
    kinds, found = list(relationships), set[Edge]()
    for some in _batches(urns):
        rows = db.execute(
            f"SELECT source, relationship, target FROM edges WHERE {end} IN ({placeholders(some)})"
            f" AND relationship IN ({placeholders(kinds)})",
            (*some, *kinds),
        )
        found.update(Edge(*row) for row in rows)
    return sorted(found)


def put_event(db: Connection, urn: str, name: str, key: str, at_ms: int, body: str) -> None:
    """Add to a timeseries. An event with the same key is replaced."""
    db.execute("DELETE FROM timeseries WHERE urn = ? AND name = ? AND key = ?", (urn, name, key))
    db.execute(
        "INSERT INTO timeseries (urn, name, key, at_ms, body) VALUES (?, ?, ?, ?, ?)",
        (urn, name, key, at_ms, body),
    )


def get_events(db: Connection, urn: str, name: str, limit: int) -> list[str]:
    """The newest first."""
    rows = db.execute(
        "SELECT body FROM timeseries WHERE urn = ? AND name = ? ORDER BY at_ms DESC, rowid DESC LIMIT ?",
        (urn, name, limit),
    )
    return [body for (body,) in rows]


def is_empty(db: Connection) -> bool:
    return db.execute("SELECT 1 FROM aspects LIMIT 1").fetchone() is None
