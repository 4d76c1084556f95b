"""Describes assets from all of their URNs: name, owners, tags, terms and domains."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import AssetContext
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.graph.names import read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.owners import owners_of
from rootcase.connectors.datahub.protocol import A

Marks = dict[str, list[str]]
"""URNs of owners, tags, terms or domains, by asset."""


def identify(graph: Graph, hops: Mapping[str, int]) -> dict[str, AssetContext]:
    """Each asset's id, name and type."""
    names = read_names(graph.catalog, hops)
    identified = {}
    for urn, hop in hops.items():
        node_id = graph.node_id(urn)
        name, dbt_id = names[urn]
        if node_id and graph.project:
            name, dbt_id = graph.project.nodes[node_id].label, node_id
        kind = dbt_id.partition(".")[0] if dbt_id else urns.entity_type(urn)
        identified[urn] = AssetContext(id=node_id or urn, urn=urn, name=name, type=kind, hops=hop)
    return identified


def describe(
    graph: Graph, hops: Mapping[str, int], columns: Mapping[str, Collection[str]]
) -> dict[str, AssetContext]:
    """An asset also carries the tags and terms of those of its columns that are given."""
    owners = owners_of(graph, hops)
    tags = _gather(graph, hops, models.GlobalTagsClass, _tags)
    terms = _gather(graph, hops, models.GlossaryTermsClass, _terms)
    domains = _gather(graph, hops, models.DomainsClass, lambda aspect: aspect.domains)
    for urn, wanted in columns.items():
        for tagged, termed in _column_marks(graph, urn, {urns.column_name(name) for name in wanted}):
            tags[urn] += _tags(tagged)
            terms[urn] += _terms(termed)
    marks = {mark for kind in (owners, tags, terms, domains) for found in kind.values() for mark in found}
    name = {urn: found.text for urn, found in read_names(graph.catalog, marks).items()}
    assets = identify(graph, hops)
    for urn, asset in assets.items():
        asset.owners = list(dict.fromkeys(name[owner] for owner in owners[urn]))
        asset.tags = sorted({name[tag].removeprefix(urns.DBT_TAG_PREFIX) for tag in tags[urn]})
        asset.terms = sorted({name[term] for term in terms[urn]})
        asset.domains = sorted({name[domain] for domain in domains[urn]})
    return assets


def _gather(
    graph: Graph, assets: Collection[str], kind: type[A], marks: Callable[[A], Iterable[str]]
) -> Marks:
    found = graph.catalog.read([member for urn in assets for member in graph.members(urn)], kind)
    gathered: Marks = defaultdict(list)
    for urn in assets:
        gathered[urn] = [
            mark for member in graph.members(urn) if member in found for mark in marks(found[member])
        ]
    return gathered


def _column_marks(
    graph: Graph, urn: str, wanted: set[str]
) -> Iterator[tuple[models.GlobalTagsClass | None, models.GlossaryTermsClass | None]]:
    """A column's marks may be in the schema, in the schema's editable twin, or on the column's own entity."""
    read, members = graph.catalog.read, graph.members(urn)
    fields: list[models.SchemaFieldClass | models.EditableSchemaFieldInfoClass] = []
    for schema in read(members, models.SchemaMetadataClass).values():
        fields += schema.fields
    for edited in read(members, models.EditableSchemaMetadataClass).values():
        fields += edited.editableSchemaFieldInfo
    fields = [field for field in fields if urns.column_name(field.fieldPath) in wanted]
    yield from ((field.globalTags, field.glossaryTerms) for field in fields)

    paths = wanted | {field.fieldPath for field in fields}
    entities = [urns.column_urn(member, path) for member in members for path in paths]
    tags, terms = read(entities, models.GlobalTagsClass), read(entities, models.GlossaryTermsClass)
    yield from ((tags.get(entity), terms.get(entity)) for entity in entities)


def _tags(aspect: models.GlobalTagsClass | None) -> list[str]:
    own = (urns.ORIGIN_TAG, urns.AFFECTED_TAG)
    return [entry.tag for entry in aspect.tags if entry.tag not in own] if aspect else []


def _terms(aspect: models.GlossaryTermsClass | None) -> list[str]:
    return [entry.urn for entry in aspect.terms] if aspect else []
