"""A dbt project as the catalog sees it: plain descriptions, one for each URN."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rootcase.connectors.datahub import urns
from rootcase.warehouse.dbt.nodes import Node, Project

DOMAIN_PROPERTY = "dbt_domain"
PUBLISHER = {"published_by": "rootcase"}
"""The property by which Rootcase knows what it published. Another source's ingestion erases it."""
PROPERTY_NAMES = ("node_type", "materialization", "dbt_package_name", "dbt_file_path", DOMAIN_PROPERTY)
_TERM_KEYS = ("terms", "term", "glossary_terms")


@dataclass(frozen=True)
class Field:
    name: str
    data_type: str
    description: str
    tags: list[str]
    terms: list[str]


@dataclass(frozen=True)
class Asset:
    """Owners, tags, terms and upstreams are URNs."""

    id: str
    kind: str
    name: str
    description: str
    properties: dict[str, str]
    upstreams: list[str]
    owners: list[str]
    tags: list[str]
    terms: list[str]
    fields: list[Field]


def describe_project(project: Project, env: str) -> dict[str, Asset]:
    """Every node but the tests. A source that names a seed's or a model's table shares its asset."""
    urn_of = {node.id: urns.asset_urn(node, env) for node in project.nodes.values() if node.kind != "test"}
    sharing: dict[str, list[Node]] = defaultdict(list)
    for node_id, urn in urn_of.items():
        sharing[urn].append(project.nodes[node_id])
    return {urn: _describe(urn, nodes, urn_of) for urn, nodes in sharing.items()}


def _describe(urn: str, nodes: list[Node], urn_of: dict[str, str]) -> Asset:
    nodes = sorted(nodes, key=lambda node: (node.kind == "source", node.id))
    main = nodes[0]
    properties = {
        urns.DBT_ID_PROPERTY: main.id,
        "node_type": main.kind,
        "materialization": main.materialized,
        "dbt_package_name": main.package,
        "dbt_file_path": main.path,
        DOMAIN_PROPERTY: _domain(node.meta for node in nodes),
        **PUBLISHER,
    }
    parents = {urn_of[parent] for node in nodes for parent in node.parents if parent in urn_of}
    return Asset(
        id=main.id,
        kind=main.kind,
        name=main.label,
        description=_first(node.description for node in nodes),
        properties={key: value for key, value in properties.items() if value},
        upstreams=sorted(parents - {urn}),
        owners=list(dict.fromkeys(urns.owner_urn(owner) for node in nodes for owner in node.owners)),
        tags=sorted({urns.tag_urn(tag) for node in nodes for tag in node.tags}),
        terms=_terms(node.meta for node in nodes),
        fields=_fields(nodes),
    )


def _fields(nodes: list[Node]) -> list[Field]:
    fields = []
    for key in dict.fromkeys(key for node in nodes for key in node.columns):
        columns = [node.columns[key] for node in nodes if key in node.columns]
        fields.append(
            Field(
                name=columns[0].name,
                data_type=_first(column.data_type for column in columns),
                description=_first(column.description for column in columns),
                tags=sorted({urns.tag_urn(tag) for column in columns for tag in column.tags}),
                terms=_terms(column.meta for column in columns),
            )
        )
    return fields


def _first(texts: Iterable[str | None]) -> str:
    return next(filter(None, texts), "")


def _domain(metas: Iterable[dict[str, Any]]) -> str:
    """From `meta.datahub.domain`, as in DataHub's dbt ingestion, or else `meta.domain`."""
    places = (place for meta in metas for place in (meta.get("datahub"), meta) if isinstance(place, dict))
    name = _first(place["domain"].strip() for place in places if isinstance(place.get("domain"), str))
    return name if not name or name.startswith("urn:li:domain:") else f"urn:li:domain:{urns.encode(name)}"


def _terms(metas: Iterable[dict[str, Any]]) -> list[str]:
    """`meta` is free-form. A list or comma-separated text names terms, and anything else is ignored."""
    names: list[object] = []
    for value in (meta.get(key) for meta in metas for key in _TERM_KEYS):
        if isinstance(value, str):
            names += value.split(",")
        elif isinstance(value, list):
            names += value
    return sorted({urns.term_urn(name.strip()) for name in names if isinstance(name, str) and name.strip()})
