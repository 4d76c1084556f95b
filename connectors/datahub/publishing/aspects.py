"""The writes that publish assets, merged with what people and other tools have added to them."""

from collections.abc import Iterator, Mapping

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import (
    OWNERS,
    TAGS,
    TERMS,
    attribution,
    create_once,
    set_entries,
    stamp,
    upsert,
)
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.connectors.datahub.publishing.assets import DOMAIN_PROPERTY, PROPERTY_NAMES, Asset, Field
from rootcase.connectors.datahub.publishing.schemas import Columns, column_lineage, schema

Described = models.DatasetPropertiesClass | models.DashboardInfoClass


def read_described(catalog: Catalog, entities: list[str]) -> dict[str, Described]:
    datasets = [urn for urn in entities if urns.entity_type(urn) == "dataset"]
    dashboards = [urn for urn in entities if urns.entity_type(urn) == "dashboard"]
    return {
        **catalog.read(datasets, models.DatasetPropertiesClass),
        **catalog.read(dashboards, models.DashboardInfoClass),
    }


def definitions(assets: Mapping[str, Asset]) -> Iterator[Proposal]:
    """The tags, terms and domains that the assets name, unless they exist."""
    marked: list[Asset | Field] = [*assets.values(), *(f for asset in assets.values() for f in asset.fields)]
    for tag in sorted({tag for each in marked for tag in each.tags}):
        yield create_once(tag, models.TagPropertiesClass(name=urns.name_of(tag)))
    for term in sorted({term for each in marked for term in each.terms}):
        yield create_once(term, models.GlossaryTermInfoClass("", "INTERNAL", name=urns.name_of(term)))
    for domain in sorted({asset.properties.get(DOMAIN_PROPERTY, "") for asset in assets.values()} - {""}):
        yield create_once(domain, models.DomainPropertiesClass(name=urns.name_of(domain)))


def shared_marks(
    catalog: Catalog, assets: Mapping[str, Asset], described: Mapping[str, Described], source: str
) -> Iterator[Proposal]:
    by = attribution(source)
    owners, tags, terms = (catalog.read(assets, shared.aspect) for shared in (OWNERS, TAGS, TERMS))
    domains = catalog.read(assets, models.DomainsClass)
    for urn, asset in assets.items():
        new_owners = [models.OwnerClass(owner, "DATAOWNER", attribution=by) for owner in asset.owners]
        new_tags = [models.TagAssociationClass(tag, attribution=by) for tag in asset.tags]
        new_terms = [models.GlossaryTermAssociationClass(term, attribution=by) for term in asset.terms]
        yield from set_entries(urn, OWNERS, owners.get(urn), source, new_owners)
        yield from set_entries(urn, TAGS, tags.get(urn), source, new_tags)
        yield from set_entries(urn, TERMS, terms.get(urn), source, new_terms)
        # An asset has one domain, so it is set only where no one has chosen another.
        last = described[urn].customProperties.get(DOMAIN_PROPERTY) if urn in described else None
        current = domains[urn].domains if urn in domains else []
        wanted = list(filter(None, [asset.properties.get(DOMAIN_PROPERTY)]))
        if current != wanted and current in ([], [last]):
            yield upsert(urn, models.DomainsClass(wanted))


def description(asset: Asset, known: Described | None, upstreams: list[str]) -> Described:
    """People's own descriptions are in other aspects, which are never written."""
    added = {k: v for k, v in known.customProperties.items() if k not in PROPERTY_NAMES} if known else {}
    described: Described
    if asset.kind == "exposure":
        blank = models.DashboardInfoClass("", "", models.ChangeAuditStampsClass(lastModified=stamp()))
        described = known if isinstance(known, models.DashboardInfoClass) else blank
        described.title = asset.name
        relink(described, upstreams)
    else:
        described = (
            known if isinstance(known, models.DatasetPropertiesClass) else models.DatasetPropertiesClass()
        )
        described.name = asset.name
    described.description, described.customProperties = asset.description, added | asset.properties
    return described


def relink(dashboard: models.DashboardInfoClass, upstreams: list[str]) -> None:
    kept = [e for e in dashboard.datasetEdges or [] if not (e.created and e.created.actor == urns.ACTOR)]
    drawn = {edge.destinationUrn for edge in kept}
    ours = [models.EdgeClass(destinationUrn=urn, created=stamp()) for urn in upstreams if urn not in drawn]
    dashboard.datasetEdges = kept + ours


def lineage(
    known: models.UpstreamLineageClass | None,
    upstreams: list[str],
    mappings: list[models.FineGrainedLineageClass],
) -> models.UpstreamLineageClass:
    """These upstreams in place of Rootcase's earlier ones. Edges that people drew stay."""
    earlier = known.upstreams if known else []
    kept = [edge for edge in earlier if edge.auditStamp.actor != urns.ACTOR]
    drawn = {edge.dataset for edge in kept}
    replaced = {*upstreams, *(edge.dataset for edge in earlier if edge.dataset not in drawn)}
    prefixes = tuple(f"urn:li:schemaField:({urn}," for urn in replaced)
    others = [
        mapping
        for mapping in (known.fineGrainedLineages or [] if known else [])
        if not any(source.startswith(prefixes) for source in mapping.upstreams or [])
    ]
    ours = [
        models.UpstreamClass(urn, "TRANSFORMED", auditStamp=stamp()) for urn in upstreams if urn not in drawn
    ]
    return models.UpstreamLineageClass(kept + ours, others + mappings or None)


def dataset_writes(
    urn: str,
    asset: Asset,
    known: models.UpstreamLineageClass | None,
    upstreams: list[str],
    columns: Columns | None,
    urn_of: Mapping[str, str],
) -> Iterator[Proposal]:
    mappings = list(column_lineage(urn, columns.lineage, urn_of)) if columns else []
    yield upsert(urn, models.SubTypesClass(typeNames=[asset.kind.capitalize()]))
    yield upsert(urn, lineage(known, upstreams, mappings))
    yield upsert(urn, schema(asset, columns.fields if columns else asset.fields))
