"""Finds a dbt project's nodes in a catalog, whoever minted their URNs."""

from collections import defaultdict
from collections.abc import Iterable

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project


def match_project(catalog: Catalog, project: Project, datasets: Iterable[str]) -> dict[str, list[str]]:
    """The node ids of each URN. A source that names a model's table comes after that model."""
    nodes = sorted(project.nodes.values(), key=lambda node: (node.kind == "source", node.id))
    own = {node.id: urns.asset_urn(node, catalog.env) for node in nodes if node.kind != "test"}
    minted_here = set(own.values())
    by_table: dict[str, list[urns.Dataset]] = defaultdict(list)
    for dataset in filter(None, (urns.split_dataset(urn) for urn in datasets if urn not in minted_here)):
        if dataset.env == catalog.env and dataset.platform in ("dbt", project.adapter):
            by_table[_table(dataset.name)].append(dataset)

    alike = {}
    for node_id, urn in own.items():
        if parts := urns.split_dataset(urn):
            tables = {_table(parts.name), project.nodes[node_id].name.lower()}
            alike[node_id] = (parts.name, [found for table in tables for found in by_table.get(table, ())])
    in_dbt = {found.urn for _, near in alike.values() for found in near if found.platform == "dbt"}
    properties = catalog.read(in_dbt, models.DatasetPropertiesClass)
    declared = {urn: found.customProperties.get(urns.DBT_ID_PROPERTY) for urn, found in properties.items()}

    matched: dict[str, list[str]] = defaultdict(list)
    for node_id, urn in own.items():
        name, near = alike.get(node_id, ("", []))
        by_name = [found.urn for found in near if f".{found.name.lower()}".endswith(f".{name.lower()}")]
        by_id = [found.urn for found in near if declared.get(found.urn) == node_id]
        # The id alone also fits the same node in another target, so it yields to a match by name.
        for match in dict.fromkeys([urn, *by_name, *([] if in_dbt.intersection(by_name) else by_id)]):
            matched[match].append(node_id)
    return dict(matched)


def _table(name: str) -> str:
    return name.rpartition(".")[2].lower()
