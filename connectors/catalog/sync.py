"""Publishes a dbt project to the catalog."""

import json
import re
from collections.abc import Iterator

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal
from datahub.metadata.schema_classes import _Aspect

from rootcase.connectors.catalog import urns
from rootcase.connectors.catalog.assets import Asset, Field, describe_project
from rootcase.connectors.catalog.proposals import OWNERS, TAGS, TERMS, attribution, set_entries, stamp, upsert
from rootcase.connectors.catalog.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project

_PUBLISHED = "rootcase_published"
"""A property of the project's entity: the digest of each asset as it was last published."""

_FIELD_TYPES = (
    (r".*\]$", models.ArrayTypeClass),
    (r"bool", models.BooleanTypeClass),
    (r"u?(tiny|small|big|huge)?int(eger|\d*)\b|decimal|numeric|double|float|real", models.NumberTypeClass),
    (r"varchar|char|text|string|uuid", models.StringTypeClass),
    (r"time|datetime", models.TimeTypeClass),
    (r"date", models.DateTypeClass),
)


def publish_project(catalog: Catalog, project: Project) -> None:
    """Write the assets that changed since the last call, and remove those that are gone."""
    source = urns.project_urn(project, catalog.env)
    assets = describe_project(project, catalog.env)
    digests = {urn: asset.digest for urn, asset in assets.items()}
    if _published(catalog, source) == digests:
        return
    with catalog.atomic():
        published = _published(catalog, source)
        changed = {urn: asset for urn, asset in assets.items() if published.get(urn) != digests[urn]}
        record = models.DataFlowInfoClass(
            name=project.name, customProperties={_PUBLISHED: json.dumps(digests)}
        )
        catalog.emit(
            [
                *(upsert(urn, aspect) for urn, asset in changed.items() for aspect in _aspects(asset)),
                *_patches(catalog, changed, source),
                *_removals(catalog, sorted(published.keys() - assets.keys())),
                # Last, so that an interrupted publication is done again.
                upsert(source, record),
            ]
        )


def _published(catalog: Catalog, source: str) -> dict[str, str]:
    record = catalog.read([source], models.DataFlowInfoClass).get(source)
    digests: dict[str, str] = json.loads(record.customProperties.get(_PUBLISHED, "{}")) if record else {}
    return digests


def _aspects(asset: Asset) -> Iterator[_Aspect]:
    yield models.StatusClass(removed=False)
    if asset.kind == "exposure":
        yield models.DashboardInfoClass(
            title=asset.name,
            description=asset.description,
            customProperties=asset.properties,
            lastModified=models.ChangeAuditStampsClass(lastModified=stamp()),
            datasetEdges=[models.EdgeClass(destinationUrn=urn) for urn in asset.upstreams],
        )
        return
    yield models.DatasetPropertiesClass(
        name=asset.name, description=asset.description, customProperties=asset.properties
    )
    yield models.SubTypesClass(typeNames=[asset.kind.capitalize()])
    yield models.UpstreamLineageClass([models.UpstreamClass(urn, "TRANSFORMED") for urn in asset.upstreams])
    yield models.SchemaMetadataClass(
        schemaName=asset.id,
        platform=urns.DBT_PLATFORM,
        version=0,
        hash="",
        platformSchema=models.OtherSchemaClass(rawSchema=""),
        fields=[_schema_field(field) for field in asset.fields],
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


def _patches(catalog: Catalog, assets: dict[str, Asset], source: str) -> Iterator[Proposal]:
    by = attribution(source)
    owners, tags, terms = (catalog.read(assets, shared.aspect) for shared in (OWNERS, TAGS, TERMS))
    for urn, asset in assets.items():
        new_owners = [models.OwnerClass(owner, "DATAOWNER", attribution=by) for owner in asset.owners]
        new_tags = [models.TagAssociationClass(tag, attribution=by) for tag in asset.tags]
        new_terms = [models.GlossaryTermAssociationClass(term, attribution=by) for term in asset.terms]
        yield from set_entries(urn, OWNERS, owners.get(urn), source, new_owners)
        yield from set_entries(urn, TAGS, tags.get(urn), source, new_tags)
        yield from set_entries(urn, TERMS, terms.get(urn), source, new_terms)


def _removals(catalog: Catalog, gone: list[str]) -> Iterator[Proposal]:
    """A soft delete, as in DataHub: past incidents keep the asset they were filed on."""
    for urn in gone:
        yield upsert(urn, models.StatusClass(removed=True))
        if urns.entity_type(urn) == "dataset":
            yield upsert(urn, models.UpstreamLineageClass([]))
    for urn, dashboard in catalog.read(gone, models.DashboardInfoClass).items():
        dashboard.datasetEdges = []
        yield upsert(urn, dashboard)
