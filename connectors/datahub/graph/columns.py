"""Walks column lineage, where one column may be spelled in several ways on several URNs."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.graph.identity import Identity
from rootcase.connectors.datahub.graph.links import Links, Way
from rootcase.connectors.datahub.protocol import Catalog

Column = tuple[str, str]
"""An asset, and the `urns.column_name` of one of its columns."""
Level = dict[Column, set[str]]
"""Each column's field paths, as they are written in URNs."""

_RELATIONSHIPS = ("DownstreamOf", "consumesField")


class ColumnWalk:
    def __init__(self, catalog: Catalog, identity: Identity, links: Links, way: Way) -> None:
        self._catalog = catalog
        self._identity = identity
        self._links = links
        self._way = way
        self._asked: set[str] = set()
        self.steps: dict[Column, set[Column]] = defaultdict(set)
        """Every hop that was taken. A later walk stops where it meets an earlier one."""

    def levels(self, start: Collection[tuple[str, str]]) -> Iterator[list[Column]]:
        """The columns one hop away, then two, and so on. Each comes once."""
        self._identity.load(urn for urn, _ in start)
        level: Level = defaultdict(set)
        for urn, path in start:
            level[self._identity.group(urn).members[0], urns.column_name(path)].add(path)
        self._add_schema_paths(level, list(level))
        seen = set(level)
        while level := {column: paths for column, paths in self._step(level).items() if column not in seen}:
            seen.update(level)
            yield sorted(level)

    def _step(self, level: Level) -> Level:
        reached: Level = defaultdict(set)
        ended = set(level) - self._follow(level, reached)
        doubtful = [column for column in ended if self._may_be_misspelled(column[0])]
        self._add_schema_paths(level, doubtful)
        self._follow({column: level[column] for column in doubtful}, reached)
        if self._way == "downstream":
            self._add_dashboards(level, reached)
        return reached

    def _add_dashboards(self, level: Level, reached: Level) -> None:
        """A dashboard shows whatever the charts and dashboards in it show."""
        shown = [
            (holder, column)
            for column in level
            if column[0].startswith(("urn:li:chart:", "urn:li:dashboard:"))
            for holder in self._links.of(column[0], "downstream")
            if holder.startswith("urn:li:dashboard:")
        ]
        self._identity.load(holder for holder, _ in shown)
        for holder, column in shown:
            if not self._identity.group(holder).removed:
                reached[holder, column[1]] |= level[column]

    def _follow(self, level: Level, reached: Level) -> set[Column]:
        """Add what these columns lead to, and return those that led anywhere."""
        led: set[Column] = set()
        while asking := self._fields(level):
            ends = [(asking[near], far) for near, far in self._edges(asking)]
            self._identity.load({parent for _, (parent, _) in ends})
            respelled: Level = defaultdict(set)
            for near, (parent, path) in ends:
                group = self._identity.group(parent)
                far = (group.members[0], urns.column_name(path))
                if far == near:
                    respelled[near].add(path)
                elif not group.removed:
                    led.add(near)
                    self.steps[near].add(far)
                    reached[far].add(path)
            level = respelled
        return led

    def _fields(self, level: Level) -> dict[str, Column]:
        """The URNs that these columns may have, less those that were asked about."""
        fields = {}
        for column, paths in level.items():
            asset, name = column
            plain = {name, name.upper(), *map(urns.plain_path, paths)}
            spellings = paths | plain | set(map(urns.encode, plain | paths))
            for member in self._identity.group(asset).members:
                for path in spellings:
                    if (field := f"urn:li:schemaField:({member},{path})") not in self._asked:
                        fields[field] = column
        self._asked.update(fields)
        return fields

    def _edges(self, fields: Collection[str]) -> Iterator[tuple[str, tuple[str, str]]]:
        if self._way == "upstream":
            for edge in self._catalog.edges(fields, _RELATIONSHIPS, "outgoing"):
                if far := urns.split_column(edge.target):
                    yield edge.source, far
            return
        for edge in self._catalog.edges(fields, _RELATIONSHIPS, "incoming"):
            if far := urns.split_column(edge.source):
                yield edge.target, far
            elif used := urns.split_column(edge.target):
                # A chart has no columns of its own, so it takes the name of the one that it shows.
                yield edge.target, (edge.source, used[1])

    def _may_be_misspelled(self, asset: str) -> bool:
        """Whether a path that ends here is worth reading the schema for, which is slow.

        An asset's own lineage spells its columns as its schema does. So only a column that another
        entity named is in doubt: on the way up, or as the output of a job.
        """
        members = self._identity.group(asset).members
        inputs = [urn for urn in self._neighbours(members, "upstream") if urn not in members]
        if self._way == "upstream":
            return bool(inputs)
        return any(urn.startswith("urn:li:dataJob:") for urn in inputs)

    def _neighbours(self, members: Collection[str], way: Way) -> Iterator[str]:
        return (urn for member in members for urn in self._links.of(member, way))

    def _add_schema_paths(self, level: Level, columns: Collection[Column]) -> None:
        asset_of = {member: asset for asset, _ in columns for member in self._identity.group(asset).members}
        datasets = [urn for urn in asset_of if urn.startswith("urn:li:dataset:")]
        for urn, schema in self._catalog.read(datasets, models.SchemaMetadataClass).items():
            for field in schema.fields:
                if (column := (asset_of[urn], urns.column_name(field.fieldPath))) in level:
                    level[column].add(field.fieldPath)
