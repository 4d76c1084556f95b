"""Walks the catalog's lineage, one batch of edges for each hop."""

from collections.abc import Collection, Iterator
from typing import Literal

from datahub.metadata import schema_classes as models

from rootcase.connectors.catalog.protocol import LINEAGE, Catalog


def walk(
    catalog: Catalog, start: Collection[str], way: Literal["upstream", "downstream"]
) -> Iterator[list[str]]:
    """The URNs one hop away, then two, and so on. Each comes once, and removed ones end the path."""
    seen = set(start)
    level = sorted(seen)
    while level:
        if way == "upstream":
            reached = {edge.target for edge in catalog.edges(level, LINEAGE, "outgoing")} - seen
        else:
            reached = {edge.source for edge in catalog.edges(level, LINEAGE, "incoming")} - seen
        seen |= reached
        removed = {urn for urn, status in catalog.read(reached, models.StatusClass).items() if status.removed}
        level = sorted(reached - removed)
        if level:
            yield level
