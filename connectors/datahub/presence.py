"""Which entities the catalog has, and what each can carry. A write to any other URN would create it."""

from collections.abc import Collection

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import _Aspect

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.protocol import Catalog

# A server answers for the key aspect of any well-formed URN, so only other aspects show an entity.
_SIGNS: tuple[type[_Aspect], ...] = (
    models.DatasetPropertiesClass,
    models.DashboardInfoClass,
    models.ChartInfoClass,
    models.DataJobInfoClass,
    models.DataFlowInfoClass,
    models.MLModelPropertiesClass,
    models.MLModelGroupPropertiesClass,
    models.MLFeaturePropertiesClass,
    models.MLFeatureTablePropertiesClass,
    models.MLPrimaryKeyPropertiesClass,
    models.SchemaMetadataClass,
    models.UpstreamLineageClass,
    models.DataJobInputOutputClass,
    models.OwnershipClass,
    models.AssertionInfoClass,
)
_ASPECTS: dict[str, list[str]] = {
    key.ASPECT_INFO["keyForEntity"]: [key.ASPECT_NAME, *key.ASPECT_INFO["entityAspects"]]
    for key in models.KEY_ASPECTS.values()
}


def carries(urn: str, aspect: type[_Aspect]) -> bool:
    return aspect.ASPECT_NAME in _ASPECTS.get(urns.entity_type(urn), ())


def removed(catalog: Catalog, candidates: Collection[str]) -> set[str]:
    """Those that are soft-deleted."""
    return {urn for urn, status in catalog.read(candidates, models.StatusClass).items() if status.removed}


def present(catalog: Catalog, candidates: Collection[str]) -> set[str]:
    """Those that exist and are not soft-deleted."""
    statuses = catalog.read([u for u in candidates if carries(u, models.StatusClass)], models.StatusClass)
    found = {urn for urn, status in statuses.items() if not status.removed}
    unsure = set(candidates) - statuses.keys()
    for sign in _SIGNS:
        if asked := [urn for urn in unsure if carries(urn, sign)]:
            seen = catalog.read(asked, sign).keys()
            found |= seen
            unsure -= seen
    return found
