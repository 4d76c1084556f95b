"""The catalog's lineage as a graph of assets. docs/integrations.md says how hops are counted."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from rootcase.connectors.datahub.graph.columns import Column, ColumnWalk
from rootcase.connectors.datahub.graph.identity import Identity
from rootcase.connectors.datahub.graph.links import Links, Way
from rootcase.connectors.datahub.graph.names import require_column, resolve
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project


class Graph:
    """It remembers what it has read, so make a new one after the catalog changes.

    Any of an asset's URNs may be given. What comes back is always the one that `asset` returns.
    """

    def __init__(self, catalog: Catalog, project: Project | None = None) -> None:
        self.catalog = catalog
        self.project = project
        self._links = Links(catalog)
        self._identity = Identity(catalog, project, self._links)

    def asset(self, urn: str) -> str:
        """The URN that stands for this one and its siblings: dbt's, where there is one."""
        return self._identity.group(urn).members[0]

    def assets(self, entities: Collection[str]) -> dict[str, str]:
        """`asset` for many URNs at the price of one."""
        self._identity.load(entities)
        return {urn: self.asset(urn) for urn in entities}

    def members(self, urn: str) -> list[str]:
        """All of the asset's URNs, starting with the one that stands for it."""
        return list(self._identity.group(urn).members)

    def knows(self, urn: str) -> bool:
        return self._identity.group(urn).known

    def is_removed(self, urn: str) -> bool:
        return self._identity.group(urn).removed

    def node_id(self, urn: str) -> str | None:
        """The asset's dbt unique id, if the local project has it."""
        ids = [node_id for member in self.members(urn) for node_id in self._identity.nodes.get(member, ())]
        return min(ids, key=lambda node_id: (node_id.startswith("source."), node_id), default=None)

    def resolve(self, text: str) -> str:
        """The asset that a URN, a dbt unique id or a name means. A UserError unless there is just one."""
        return resolve(self.catalog, self.project, self._identity, text)

    def require_column(self, urn: str, column: str) -> None:
        """A UserError if the asset has a schema, and the column is not in it."""
        require_column(self.catalog, self.members(urn), column)

    def neighbours(self, entities: Collection[str], way: Way) -> dict[str, set[str]]:
        """The assets one hop from each of these."""
        self._identity.load(entities)
        near = {
            urn: {other for member in self.members(urn) for other in self._links.of(member, way)}
            for urn in entities
        }
        self._identity.load(other for others in near.values() for other in others)
        return {
            urn: {self.asset(other) for other in others if not self.is_removed(other)} - {self.asset(urn)}
            for urn, others in near.items()
        }

    def levels(self, start: Collection[str], way: Way) -> Iterator[list[str]]:
        """The assets one hop away, then two, and so on. Each comes once, and removed ones end the path."""
        level = set(self.assets(start).values())
        seen = set(level)
        while level := set().union(*self.neighbours(level, way).values()) - seen:
            seen |= level
            yield sorted(level)

    def walk(self, start: Collection[str], way: Way, depth: int | None = None) -> dict[str, int]:
        """The fewest hops to each asset, nearest first. The start is left out."""
        levels = islice(self.levels(start, way), depth)
        return {urn: hops for hops, level in enumerate(levels, 1) for urn in level}

    def walk_columns(
        self, start: Iterable[tuple[str, str]], way: Way, depth: int | None = None
    ) -> dict[Column, int]:
        """As `walk`, for (URN, column) pairs. Columns come back as `urns.column_name` spells them."""
        levels = islice(self.column_walk(way).levels(list(start)), depth)
        return {column: hops for hops, level in enumerate(levels, 1) for column in level}

    def column_walk(self, way: Way) -> ColumnWalk:
        return ColumnWalk(self.catalog, self._identity, self._links, way)
