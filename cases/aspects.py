"""The embedded catalog's tables in the case store: aspects as JSON, and the edges they imply."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Literal, NamedTuple

Direction = Literal["outgoing", "incoming"]

KEPT_VERSIONS = 20
"""As many as a DataHub server keeps by default."""


class Edge(NamedTuple):
    """A relationship, pointing as DataHub's do: a model is `DownstreamOf` what it selects from."""

    source: str
    relationship: str
    target: str


def _batch(values: Iterable[str]) -> str:
    """One parameter for `json_each`, since SQLite limits how many a statement may have."""
    return json.dumps(list(values))


def get_aspects(db: sqlite3.Connection, urns: Iterable[str], name: str) -> dict[str, str]:
    rows = db.execute(
        "SELECT urn, body FROM aspects WHERE urn IN (SELECT value FROM json_each(?)) AND name = ?",
        (_batch(urns), name),
    )
    return {urn: body for urn, body in rows}  # noqa: C416


def has_entity(db: sqlite3.Connection, urn: str) -> bool:
    return db.execute("SELECT 1 FROM aspects WHERE urn = ? LIMIT 1", (urn,)).fetchone() is not None


def get_urns(db: sqlite3.Connection, entity_type: str) -> list[str]:
    """Those that are not soft-deleted."""
    rows = db.execute(
        "SELECT urn FROM aspects WHERE urn > ? AND urn < ? GROUP BY urn HAVING NOT"
        " max(CASE WHEN name = 'status' THEN ifnull(json_extract(body, '$.removed'), 0) ELSE 0 END)",
        (f"urn:li:{entity_type}:", f"urn:li:{entity_type};"),
    )
    return [urn for (urn,) in rows]


def get_versions(db: sqlite3.Connection, urn: str, name: str, limit: int) -> list[tuple[int, str]]:
    """Each with the time it was written, the newest first."""
    select = "SELECT at_ms, body FROM {} WHERE urn = ? AND name = ? ORDER BY rowid DESC"
    versions = db.execute(select.format("aspects"), (urn, name)).fetchall()
    versions += db.execute(select.format("earlier_aspects"), (urn, name))
    return versions[:limit]


def put_aspect(
    db: sqlite3.Connection, urn: str, name: str, body: str, at_ms: int, edges: Iterable[Edge]
) -> None:
    """Replace an aspect, and the edges that it implied. The same body again is not a new version."""
    key = (urn, name)
    stored = db.execute("SELECT body, at_ms FROM aspects WHERE urn = ? AND name = ?", key).fetchone()
    if stored:
        if json.loads(stored[0]) == json.loads(body):
            return
        db.execute("INSERT INTO earlier_aspects (urn, name, body, at_ms) VALUES (?, ?, ?, ?)", key + stored)
        db.execute(
            "DELETE FROM earlier_aspects WHERE rowid IN (SELECT rowid FROM earlier_aspects"
            " WHERE urn = ? AND name = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            (*key, KEPT_VERSIONS - 1),
        )
    db.execute(
        "INSERT OR REPLACE INTO aspects (urn, name, body, at_ms) VALUES (?, ?, ?, ?)", (*key, body, at_ms)
    )
    db.execute("DELETE FROM edges WHERE urn = ? AND aspect = ?", (urn, name))
    db.executemany(
        "INSERT OR IGNORE INTO edges (urn, aspect, source, relationship, target) VALUES (?, ?, ?, ?, ?)",
        ((urn, name, *edge) for edge in edges),
    )


def get_edges(
    db: sqlite3.Connection, urns: Iterable[str], relationships: Iterable[str], direction: Direction
) -> list[Edge]:
    end = "source" if direction == "outgoing" else "target"
    rows = db.execute(
        f"SELECT source, relationship, target FROM edges WHERE {end} IN (SELECT value FROM json_each(?))"
        " AND relationship IN (SELECT value FROM json_each(?))",
        (_batch(urns), _batch(relationships)),
    )
    return sorted({Edge(*row) for row in rows})


def put_event(db: sqlite3.Connection, urn: str, name: str, key: str, at_ms: int, body: str) -> None:
    """Add to a timeseries. An event with the same key is replaced."""
    db.execute(
        "INSERT OR REPLACE INTO timeseries (urn, name, key, at_ms, body) VALUES (?, ?, ?, ?, ?)",
        (urn, name, key, at_ms, body),
    )


def get_events(db: sqlite3.Connection, urn: str, name: str, limit: int) -> list[str]:
    """The newest first."""
    rows = db.execute(
        "SELECT body FROM timeseries WHERE urn = ? AND name = ? ORDER BY at_ms DESC, rowid DESC LIMIT ?",
        (urn, name, limit),
    )
    return [body for (body,) in rows]
