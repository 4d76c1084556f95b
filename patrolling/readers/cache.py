"""A catalog that one pass asks each thing once, however many models and detectors want it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from datahub.metadata.schema_classes import MetadataChangeProposalClass

from rootcase.cases.store.tables.aspects import Direction, Edge
from rootcase.connectors.datahub.protocol import A, Catalog


class ReadOnce:
    """Versions and timeseries are too large to keep, so their readers each go over a dataset once."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._aspects: dict[str, dict[str, Any]] = {}
        self._urns: dict[str, list[str]] = {}
        self._edges: dict[tuple[frozenset[str], Direction], dict[str, list[Edge]]] = {}
        self.env = catalog.env

    def emit(self, proposals: Sequence[MetadataChangeProposalClass]) -> None:
        raise RuntimeError("Looking for breaks writes nothing.")

    def read(self, urns: Collection[str], aspect: type[A]) -> dict[str, A]:
        known = self._aspects.setdefault(aspect.ASPECT_NAME, {})
        if new := {urn for urn in urns if urn not in known}:
            known.update(dict.fromkeys(new) | self._catalog.read(new, aspect))
        return {urn: known[urn] for urn in urns if known[urn] is not None}

    def urns(self, entity_type: str) -> Iterator[str]:
        if entity_type not in self._urns:
            self._urns[entity_type] = list(self._catalog.urns(entity_type))
        return iter(self._urns[entity_type])

    def history(self, urn: str, aspect: type[A], limit: int) -> list[tuple[int, A]]:
        return self._catalog.history(urn, aspect, limit)

    def timeseries(self, urn: str, aspect: type[A], limit: int) -> list[A]:
        return self._catalog.timeseries(urn, aspect, limit)

    def edges(
        self, urns: Collection[str], relationships: Collection[str], direction: Direction
    ) -> list[Edge]:
        known = self._edges.setdefault((frozenset(relationships), direction), {})
        if new := {urn for urn in urns if urn not in known}:
            found = self._catalog.edges(new, relationships, direction)
            known.update({urn: [] for urn in new})
            for edge in found:
                known[edge.source if direction == "outgoing" else edge.target].append(edge)
        return sorted(edge for urn in set(urns) for edge in known[urn])

    def atomic(self) -> AbstractContextManager[object]:
        return self._catalog.atomic()
