"""All that Rootcase asks of a catalog. Everything else in this package is written against it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol, TypeVar

from rootcase.cases.store.tables.aspects import Direction, Edge
from rootcase.errors import UserError

if TYPE_CHECKING:
    from datahub.metadata.schema_classes import MetadataChangeProposalClass, _Aspect

A = TypeVar("A", bound="_Aspect")


class Refused(UserError):
    """The catalog read a request and declined it. It may take another."""


class Catalog(Protocol):
    env: str
    """DataHub's environment, as it appears in dataset URNs."""

    def emit(self, proposals: Sequence[MetadataChangeProposalClass]) -> None:
        """Apply upserts, create-once writes and patches, in order."""

    def read(self, urns: Collection[str], aspect: type[A]) -> dict[str, A]:
        """One aspect of many entities. Those that lack it are left out."""

    def urns(self, entity_type: str) -> Iterator[str]:
        """Every entity of a type that is not soft-deleted. On a server, this lags behind writes."""

    def history(self, urn: str, aspect: type[A], limit: int) -> list[tuple[int, A]]:
        """An aspect's versions, the newest first, each with the time it was written in epoch ms."""

    def timeseries(self, urn: str, aspect: type[A], limit: int) -> list[A]:
        """The newest events first."""

    def edges(
        self, urns: Collection[str], relationships: Collection[str], direction: Direction
    ) -> list[Edge]:
        """One hop from many entities or columns. On a server, this lags behind writes.

        An edge to or from a soft-deleted entity may be there or not, so callers read `status`.
        `edges.py` lists the relationships that both catalogs have.
        """

    def atomic(self) -> AbstractContextManager[object]:
        """Keep other writers out between a read and the writes based on it, where that is possible."""
