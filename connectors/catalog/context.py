"""What the catalog knows about a case: who owns its origins, and what lies downstream of them."""

from collections.abc import Collection
from dataclasses import dataclass

from datahub.metadata import schema_classes as models

from rootcase.cases.case import AssetContext, Case, Context
from rootcase.connectors.catalog import urns
from rootcase.connectors.catalog.lineage import walk
from rootcase.connectors.catalog.origins import locate
from rootcase.connectors.catalog.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project


@dataclass(frozen=True)
class Reach:
    """Where a case lies in the catalog, as URNs."""

    origins: dict[str, str]
    """Each origin's id."""
    hops: dict[str, int]
    """The blast radius, nearest first."""
    owners: list[str]


def find_reach(catalog: Catalog, project: Project, case: Case) -> Reach:
    checked = locate(project, (asset for check in case.checks for asset in check.assets), catalog.env)
    origins = locate(project, (cause.asset for cause in case.causes), catalog.env) or checked
    hops = {urn: hop for hop, level in enumerate(walk(catalog, origins, "downstream"), 1) for urn in level}
    owned = _owners(catalog, origins)
    owners = [
        owner
        for urn in origins
        for owner in owned.get(urn) or _nearest_owners(catalog, urn) or _all_owners(catalog, checked)
    ]
    return Reach(origins, hops, list(dict.fromkeys(owners)))


def fetch_context(catalog: Catalog, project: Project, case: Case) -> Context:
    reach = find_reach(catalog, project, case)
    assets = _describe(catalog, dict.fromkeys(reach.origins, 0) | reach.hops)
    for urn, asset_id in reach.origins.items():
        # A source can share its URN with a seed or a model, and the case names one of them.
        if node := project.nodes.get(asset_id):
            assets[urn] = assets[urn].model_copy(
                update={"id": node.id, "name": node.label, "type": node.kind}
            )
    _add_column_marks(catalog, case, {urn: assets[urn] for urn in reach.origins})

    published = catalog.read(reach.origins, models.StatusClass)
    unknown = [asset_id for urn, asset_id in reach.origins.items() if urn not in published]
    named = [cause.asset for cause in case.causes] or [a for check in case.checks for a in check.assets]
    unknown += [asset_id for asset_id in dict.fromkeys(named) if not locate(project, [asset_id], catalog.env)]
    return Context(
        origins=[assets[urn] for urn in reach.origins],
        blast_radius=[assets[urn] for urn in reach.hops],
        owners=_names(reach.owners),
        degraded=f"The catalog does not know {', '.join(unknown)}." if unknown else None,
    )


def _owners(catalog: Catalog, assets: Collection[str]) -> dict[str, list[str]]:
    found = catalog.read(assets, models.OwnershipClass)
    return {urn: [owner.owner for owner in found[urn].owners] for urn in assets if urn in found}


def _all_owners(catalog: Catalog, assets: Collection[str]) -> list[str]:
    return [owner for owners in _owners(catalog, assets).values() for owner in owners]


def _nearest_owners(catalog: Catalog, urn: str) -> list[str]:
    return next(filter(None, (_all_owners(catalog, level) for level in walk(catalog, [urn], "upstream"))), [])


def _describe(catalog: Catalog, hops: dict[str, int]) -> dict[str, AssetContext]:
    datasets = catalog.read(hops, models.DatasetPropertiesClass)
    dashboards = catalog.read(hops, models.DashboardInfoClass)
    tags = catalog.read(hops, models.GlobalTagsClass)
    terms = catalog.read(hops, models.GlossaryTermsClass)
    owners = _owners(catalog, hops)
    described = {}
    for urn, hop in hops.items():
        name, properties = None, {}
        if dataset := datasets.get(urn):
            name, properties = dataset.name, dataset.customProperties
        elif dashboard := dashboards.get(urn):
            name, properties = dashboard.title, dashboard.customProperties
        dbt_id = properties.get(urns.DBT_ID_PROPERTY)
        described[urn] = AssetContext(
            id=dbt_id or urn,
            urn=urn,
            name=name or urn,
            type=dbt_id.partition(".")[0] if dbt_id else urns.entity_type(urn),
            hops=hop,
            owners=_names(owners.get(urn, [])),
            tags=_tag_names(tags.get(urn)),
            terms=_term_names(terms.get(urn)),
        )
    return described


def _add_column_marks(catalog: Catalog, case: Case, origins: dict[str, AssetContext]) -> None:
    """An origin also carries the tags and terms of its faulty columns."""
    faulty = {(cause.asset, cause.column.lower()) for cause in case.causes if cause.column}
    for urn, schema in catalog.read(origins if faulty else [], models.SchemaMetadataClass).items():
        origin = origins[urn]
        for field in schema.fields:
            if (origin.id, field.fieldPath.lower()) in faulty:
                origin.tags = sorted({*origin.tags, *_tag_names(field.globalTags)})
                origin.terms = sorted({*origin.terms, *_term_names(field.glossaryTerms)})


def _names(entities: list[str]) -> list[str]:
    return list(dict.fromkeys(urns.name_of(urn) for urn in entities))


def _tag_names(aspect: models.GlobalTagsClass | None) -> list[str]:
    tags = {entry.tag for entry in aspect.tags} - {urns.ORIGIN_TAG, urns.AFFECTED_TAG} if aspect else set()
    return sorted({urns.name_of(tag).removeprefix(urns.DBT_TAG_PREFIX) for tag in tags})


def _term_names(aspect: models.GlossaryTermsClass | None) -> list[str]:
    return sorted({urns.name_of(entry.urn) for entry in aspect.terms}) if aspect else []
