"""The catalog that needs no server: DataHub's aspects, kept in the case store."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from datahub.metadata import schema_classes as models

from rootcase.cases.store import Store
from rootcase.cases.store.databases.protocol import Connection
from rootcase.cases.store.tables import aspects
from rootcase.cases.store.tables.aspects import Direction, Edge
from rootcase.connectors.datahub.changes import IF_ABSENT, millis, stamp
from rootcase.connectors.datahub.edges import edges_of
from rootcase.connectors.datahub.embedded.decoding import decode
from rootcase.connectors.datahub.patch import apply_patch
from rootcase.connectors.datahub.protocol import A

_TIMESERIES = {aspect.ASPECT_NAME for aspect in models.ASPECT_CLASSES if aspect.ASPECT_TYPE == "timeseries"}


class EmbeddedCatalog:
    def __init__(self, store: Store, env: str) -> None:
        self._store = store
        self.env = env

    def emit(self, proposals: Sequence[models.MetadataChangeProposalClass]) -> None:
        """All of them are applied, or none."""
        with self._store.transaction() as db:
            for proposal in proposals:
                _apply(db, proposal)

    def read(self, urns: Collection[str], aspect: type[A]) -> dict[str, A]:
        with self._store.read() as db:
            bodies = aspects.get_aspects(db, urns, aspect.ASPECT_NAME)
        return {urn: decode(body, aspect) for urn, body in bodies.items()}

    def urns(self, entity_type: str) -> Iterator[str]:
        with self._store.read() as db:
            return iter(aspects.get_urns(db, entity_type))

    def history(self, urn: str, aspect: type[A], limit: int) -> list[tuple[int, A]]:
        with self._store.read() as db:
            versions = aspects.get_versions(db, urn, aspect.ASPECT_NAME, limit)
        return [(at_ms, decode(body, aspect)) for at_ms, body in versions]

    def timeseries(self, urn: str, aspect: type[A], limit: int) -> list[A]:
        with self._store.read() as db:
            bodies = aspects.get_events(db, urn, aspect.ASPECT_NAME, limit)
        return [decode(body, aspect) for body in bodies]

    def edges(
        self, urns: Collection[str], relationships: Collection[str], direction: Direction
    ) -> list[Edge]:
        with self._store.read() as db:
            return aspects.get_edges(db, urns, relationships, direction)

    def atomic(self) -> AbstractContextManager[object]:
        return self._store.transaction()


def _apply(db: Connection, proposal: models.MetadataChangeProposalClass) -> None:
    urn, name, change = proposal.entityUrn, proposal.aspectName, proposal.changeType
    if urn is None or name is None or proposal.aspect is None:
        raise ValueError("A proposal needs an entity URN and an aspect.")
    value = json.loads(proposal.aspect.value)
    if change == "PATCH":
        stored = aspects.get_aspects(db, [urn], name).get(urn)
        value = apply_patch(json.loads(stored) if stored else _blank(name), value)
    elif change == "CREATE_ENTITY" and proposal.headers == IF_ABSENT:
        if aspects.has_entity(db, urn):
            return
    elif change != "UPSERT":
        raise ValueError(f"The embedded catalog cannot apply this {change} to {urn}.")

    if name in _TIMESERIES:
        at_ms = value["timestampMillis"]
        aspects.put_event(db, urn, name, value.get("messageId") or str(at_ms), at_ms, json.dumps(value))
    else:
        # A metadata file says when each aspect was observed, which is its place in the history.
        at_ms = (proposal.systemMetadata and proposal.systemMetadata.lastObserved) or millis()
        aspects.put_aspect(db, urn, name, json.dumps(value), at_ms, edges_of(urn, name, value))


def _blank(name: str) -> dict[str, Any]:
    """What a patch starts from when the aspect does not exist: its required fields."""
    return {"auditStamp": stamp().to_obj()} if name == "glossaryTerms" else {}
