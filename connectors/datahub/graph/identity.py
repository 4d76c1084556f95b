"""Decides which URNs are one asset: siblings, case variants, and the URNs of one dbt node."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.graph.links import Links
from rootcase.connectors.datahub.graph.project import match_project
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project

_CASE_SENSITIVE = {"s3", "gcs", "abs", "hdfs", "file", "kafka", "mongodb", "dynamodb"}


@dataclass(frozen=True)
class Group:
    members: tuple[str, ...]
    """The first one stands for them all."""
    removed: bool
    known: bool
    """Whether the catalog holds it, or lineage names it."""


class Identity:
    def __init__(self, catalog: Catalog, project: Project | None, links: Links) -> None:
        self._catalog = catalog
        self._project = project
        self._links = links
        self._groups: dict[str, Group] = {}

    def group(self, urn: str) -> Group:
        if urn not in self._groups:
            self.load([urn])
        return self._groups[urn]

    def load(self, entities: Iterable[str]) -> None:
        """Group many URNs with a few calls to the catalog."""
        joined: dict[str, set[str]] = defaultdict(set)
        seen: set[str] = set()
        pending = {urn for urn in entities if urn not in self._groups}
        while pending:
            seen |= pending
            spellings = {urn: self._spellings(urn) for urn in pending}
            self._links.load(pending.union(*spellings.values()))
            for urn in pending:
                for other in self._same(urn, spellings[urn]):
                    joined[urn].add(other)
                    joined[other].add(urn)
            pending = joined.keys() - seen
        if not seen:
            return
        status = self._catalog.read(seen, models.StatusClass)
        while seen:
            members, found = set(), {seen.pop()}
            while found:
                members |= found
                found = {other for urn in found for other in joined[urn]} - members
            seen -= members
            group = self._group(members, status)
            self._groups.update(dict.fromkeys(members, group))

    @cached_property
    def datasets(self) -> set[str]:
        return set(self._catalog.urns("dataset"))

    @cached_property
    def nodes(self) -> dict[str, list[str]]:
        """The ids of the project's nodes, by each URN that they have."""
        return match_project(self._catalog, self._project, self.datasets) if self._project else {}

    @cached_property
    def _by_node(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for urn, ids in self.nodes.items():
            for node_id in ids:
                found[node_id].append(urn)
        return found

    @cached_property
    def _by_lower(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for urn in self.datasets:
            found[urn.lower()].append(urn)
        return found

    @cached_property
    def _minted_here(self) -> set[str]:
        nodes = self._project.nodes.values() if self._project else ()
        return {urns.asset_urn(node, self._catalog.env) for node in nodes if node.kind != "test"}

    def _spellings(self, urn: str) -> set[str]:
        """Lineage may name a dataset in a case that no entity has, so the usual two are tried as well."""
        dataset = urns.split_dataset(urn)
        if dataset is None or dataset.platform in _CASE_SENSITIVE:
            return set()
        platform, name, env = dataset
        usual = {urns.Dataset(platform, spelled, env).urn for spelled in (name.lower(), name.upper())}
        return usual.union(self._by_lower.get(urn.lower(), ())) - {urn}

    def _same(self, urn: str, spellings: set[str]) -> list[str]:
        same = [other for other in spellings if other in self.datasets or self._links.any(other)]
        same += self._links.of(urn, "sibling")
        same += [other for node_id in self.nodes.get(urn, ()) for other in self._by_node[node_id]]
        is_dbt = urns.is_in_dbt(urn)
        for other in (*self._links.of(urn, "upstream"), *self._links.of(urn, "downstream")):
            if urns.is_in_dbt(other) != is_dbt and _name_one_table(urn, other):
                same.append(other)
        return same

    def _group(self, members: set[str], status: dict[str, models.StatusClass]) -> Group:
        removed = {urn for urn in members if urn in status and status[urn].removed}
        live = {urn for urn in members - removed if urn in status or urn in self.datasets}
        primary = self._primary(members)

        def rank(urn: str) -> tuple[bool, bool, bool, bool, str]:
            # A URN that DataHub's ingestion minted is the one that people look at.
            return (
                urn not in live,
                not urns.is_in_dbt(urn),
                urn not in primary,
                urn in self._minted_here,
                urn,
            )

        known = bool(live or removed) or any(map(self._links.any, members))
        return Group(tuple(sorted(members, key=rank)), bool(removed) and not live, known)

    def _primary(self, members: Collection[str]) -> set[str]:
        if len(members) == 1 or any(urns.is_in_dbt(urn) for urn in members):
            return set()
        siblings = self._catalog.read(members, models.SiblingsClass)
        return {urn for urn, aspect in siblings.items() if aspect.primary}


def _name_one_table(urn: str, other: str) -> bool:
    """Whether the names agree on database, schema and table, whatever platform instance precedes them."""
    one, two = urns.split_dataset(urn), urns.split_dataset(other)
    if one is None or two is None:
        return False
    first, second = one.name.lower().split("."), two.name.lower().split(".")
    parts = max(2, min(3, len(first), len(second)))
    return first[-parts:] == second[-parts:]
