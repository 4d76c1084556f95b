"""Reads which assets and columns the catalog marks as PII, on any of their siblings."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from datahub.metadata import schema_classes as models

from rootcase.cases.store.tables.pii_marks import CatalogMarks
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.graph.names import read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.presence import carries
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.privacy.marks import ASSETS, names_a_mark

Key = TypeVar("Key")
Field = models.SchemaFieldClass | models.EditableSchemaFieldInfoClass


def read_marks(catalog: Catalog, project: Project, words: Collection[str]) -> CatalogMarks:
    nodes = [node.id for node in project.nodes.values() if node.kind in ASSETS]
    members = _members(Graph(catalog, project), nodes)
    datasets = {urn for found in members.values() for urn in found}
    fields: dict[str, list[Field]] = defaultdict(list)
    for urn, schema in catalog.read(datasets, models.SchemaMetadataClass).items():
        fields[urn] += schema.fields
    for urn, edited in catalog.read(datasets, models.EditableSchemaMetadataClass).items():
        fields[urn] += edited.editableSchemaFieldInfo

    labels: dict[tuple[str, str], list[str]] = defaultdict(list)
    entities: dict[tuple[str, str], list[str]] = {}
    for node, found in members.items():
        own = [field for urn in found for field in fields[urn]]
        for field in own:
            labels[node, field.fieldPath] += _labels(field.globalTags, field.glossaryTerms)
        for path in {*project.nodes[node].columns, *(field.fieldPath for field in own)}:
            entities[node, path] = [urns.column_urn(urn, path) for urn in found]
    for key, more in _labels_on(catalog, entities).items():
        labels[key] += more

    columns: dict[str, set[str]] = defaultdict(set)
    for node, path in _marked(catalog, labels, words):
        # A mark on a nested field covers the column that holds it.
        name = urns.column_name(path)
        columns[node] |= {name, name.partition(".")[0]}
    return CatalogMarks(
        assets=sorted(_marked(catalog, _labels_on(catalog, members), words)),
        columns={node: sorted(names) for node, names in columns.items()},
    )


def whole_marks(
    catalog: Catalog, project: Project | None, assets: Collection[str], words: Collection[str]
) -> dict[str, list[str]]:
    """Those of these assets (dbt unique ids or URNs) that are marked as a whole, with the marks' names."""
    return _marked(catalog, _labels_on(catalog, _members(Graph(catalog, project), assets)), words)


def _members(graph: Graph, assets: Collection[str]) -> dict[str, list[str]]:
    nodes = graph.project.nodes if graph.project else {}
    named = {
        asset: urns.asset_urn(nodes[asset], graph.catalog.env) if asset in nodes else asset
        for asset in assets
        if asset in nodes or urns.is_urn(asset)
    }
    graph.assets(set(named.values()))
    return {asset: graph.members(urn) for asset, urn in named.items()}


def _labels(tags: models.GlobalTagsClass | None, terms: models.GlossaryTermsClass | None) -> list[str]:
    return [each.tag for each in (tags.tags if tags else ())] + [
        each.urn for each in (terms.terms if terms else ())
    ]


def _labels_on(catalog: Catalog, entities: Mapping[Key, Iterable[str]]) -> dict[Key, list[str]]:
    asked = {urn for found in entities.values() for urn in found}
    tags = catalog.read([u for u in asked if carries(u, models.GlobalTagsClass)], models.GlobalTagsClass)
    terms = catalog.read(
        [u for u in asked if carries(u, models.GlossaryTermsClass)], models.GlossaryTermsClass
    )
    return {
        key: [each for urn in found for each in _labels(tags.get(urn), terms.get(urn))]
        for key, found in entities.items()
    }


def _marked(
    catalog: Catalog, labels: Mapping[Key, list[str]], words: Collection[str]
) -> dict[Key, list[str]]:
    """A tag or term that was made in DataHub's UI has a random URN, so its display name counts too."""
    names = read_names(catalog, {each for found in labels.values() for each in found})
    marks = {
        urn: name.text.removeprefix(urns.DBT_TAG_PREFIX)
        for urn, name in names.items()
        if names_a_mark(name.text, words) or names_a_mark(urns.name_of(urn), words)
    }
    found = {key: sorted({marks[each] for each in on if each in marks}) for key, on in labels.items()}
    return {key: on for key, on in found.items() if on}
