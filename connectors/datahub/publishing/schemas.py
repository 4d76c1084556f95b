"""A project's columns as the warehouse has them, and as DataHub's schemas and column lineage."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import stamp
from rootcase.connectors.datahub.publishing.assets import Asset, Field
from rootcase.warehouse.dbt.nodes import Project, Relation
from rootcase.warehouse.lineage.graph import ColumnRef, NodeLineage

_FIELD_TYPES = (
    (r".*\]$", models.ArrayTypeClass),
    (r"bool", models.BooleanTypeClass),
    (r"u?(tiny|small|big|huge)?int(eger|\d*)\b|decimal|numeric|double|float|real", models.NumberTypeClass),
    (r"varchar|char|text|string|uuid|enum", models.StringTypeClass),
    (r"time|datetime|interval", models.TimeTypeClass),
    (r"date", models.DateTypeClass),
    (r"struct|json", models.RecordTypeClass),
    (r"map", models.MapTypeClass),
    (r"blob|bytea", models.BytesTypeClass),
)


@dataclass(frozen=True)
class Mapped:
    """Columns of one asset, and the (node id, column) pairs that they come from."""

    operation: str
    columns: list[str]
    sources: list[tuple[str, str]]


@dataclass(frozen=True)
class Columns:
    fields: list[Field]
    lineage: list[Mapped]


def read_columns(
    project: Project,
    assets: Iterable[Asset],
    types_of: Callable[[Relation], dict[str, str] | None],
    lineage_of: Callable[[str], NodeLineage],
) -> dict[str, Columns]:
    """By node id. An asset with no table has the columns of its SQL, or else those of its YAML."""
    types = {
        node.id: (types_of(node.relation) if node.relation else None) or {}
        for node in project.nodes.values()
        if node.kind not in ("test", "exposure")
    }
    spelled = {ColumnRef(node_id, name.lower()): name for node_id in types for name in types[node_id]}

    def sources(refs: Iterable[ColumnRef]) -> list[tuple[str, str]]:
        return sorted((ref.asset, spelled.get(ref, ref.column)) for ref in refs if ref.asset in types)

    found = {}
    for asset in (each for each in assets if each.id in types):
        traced = lineage_of(asset.id)
        declared = {field.name.lower(): field for field in asset.fields}
        fields = []
        for name in types[asset.id] or traced.columns or declared:
            field = declared.get(name.lower(), Field(name, "", "", [], []))
            fields.append(replace(field, name=name, data_type=types[asset.id].get(name, field.data_type)))
        lineage = []
        # SQL that could not be traced counts as reading everything, which is no fact to publish.
        if traced.problem is None:
            for field in fields:
                if made := traced.columns.get(field.name.lower(), traced.rest):
                    reads = made.feeds | made.steers
                    operation = "IDENTITY" if reads == made.copies else "TRANSFORM"
                    lineage.append(Mapped(operation, [field.name], sources(reads)))
            lineage.append(Mapped("FILTER", [field.name for field in fields], sources(traced.steers)))
        found[asset.id] = Columns(fields, [each for each in lineage if each.sources and each.columns])
    return found


def schema(asset: Asset, fields: list[Field]) -> models.SchemaMetadataClass:
    return models.SchemaMetadataClass(
        schemaName=asset.id,
        platform=urns.DBT_PLATFORM,
        version=0,
        hash="",
        platformSchema=models.OtherSchemaClass(rawSchema=""),
        fields=[_schema_field(field) for field in fields],
    )


def column_lineage(
    dataset: str, lineage: list[Mapped], urn_of: Mapping[str, str]
) -> Iterator[models.FineGrainedLineageClass]:
    for mapped in lineage:
        sources = [
            urns.column_urn(urn_of[id_], name) for id_, name in mapped.sources if urn_of[id_] != dataset
        ]
        if sources:
            yield models.FineGrainedLineageClass(
                upstreamType="FIELD_SET",
                downstreamType="FIELD" if len(mapped.columns) == 1 else "FIELD_SET",
                upstreams=sources,
                downstreams=[urns.column_urn(dataset, name) for name in mapped.columns],
                transformOperation=mapped.operation,
            )


def _schema_field(field: Field) -> models.SchemaFieldClass:
    matching = (kind for pattern, kind in _FIELD_TYPES if re.match(pattern, field.data_type, re.IGNORECASE))
    tags = [models.TagAssociationClass(tag) for tag in field.tags]
    terms = [models.GlossaryTermAssociationClass(term) for term in field.terms]
    return models.SchemaFieldClass(
        fieldPath=field.name,
        type=models.SchemaFieldDataTypeClass(next(matching, models.NullTypeClass)()),
        nativeDataType=field.data_type,
        description=field.description or None,
        globalTags=models.GlobalTagsClass(tags) if tags else None,
        glossaryTerms=models.GlossaryTermsClass(terms, stamp()) if terms else None,
    )
