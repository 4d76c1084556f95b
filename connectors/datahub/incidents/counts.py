"""An asset's record of incidents, as structured properties. It is counted afresh, never incremented."""

from collections.abc import Collection
from datetime import UTC, datetime

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import PROPERTIES, patch, stamp
from rootcase.connectors.datahub.incidents.aspect import case_id_of, incident_link
from rootcase.connectors.datahub.incidents.independence import define
from rootcase.connectors.datahub.protocol import Catalog

COUNT, LAST_DATE, LAST_LINK, INCIDENTS = (
    f"urn:li:structuredProperty:rootcase.{name}"
    for name in ("incidentCount", "lastIncidentDate", "lastIncidentLink", "incidents")
)
_DEFINITIONS = {
    COUNT: ("Incident count", "number", "How many incidents Rootcase has filed on this asset."),
    LAST_DATE: ("Last incident", "date", "The day, in UTC, on which the latest of them was opened."),
    LAST_LINK: ("Last incident link", "string", "Where to read the latest of them."),
    INCIDENTS: ("Incidents", "string", "The incidents that were counted."),
}
_ENTITY_TYPES = ("dataset", "chart", "dashboard", "dataFlow", "dataJob")


def recount(catalog: Catalog, incident: str, assets: Collection[str], ui_url: str | None) -> None:
    """Bring these assets' properties in line with the incidents that are on them now."""
    assets = [asset for asset in assets if urns.entity_type(asset) in _ENTITY_TYPES]
    stored = catalog.read(assets, models.StructuredPropertiesClass)
    current = {
        asset: {each.propertyUrn: each for each in aspect.properties if each.propertyUrn in _DEFINITIONS}
        for asset, aspect in stored.items()
    }
    # The index lags, so the list in the property finds recent incidents. The index repairs the list.
    candidates = {incident, *(edge.source for edge in catalog.edges(assets, ["IncidentOn"], "incoming"))}
    candidates.update(str(u) for own in current.values() if INCIDENTS in own for u in own[INCIDENTS].values)
    filed = catalog.read([urn for urn in candidates if case_id_of(urn)], models.IncidentInfoClass)
    patches = []
    for asset in assets:
        old = current.get(asset, {})
        new = _values({urn: info for urn, info in filed.items() if asset in info.entities}, ui_url)
        changed = [
            models.StructuredPropertyValueAssignmentClass(name, values, lastModified=stamp())
            for name, values in new.items()
            if name not in old or old[name].values != values
        ]
        patches += patch(asset, PROPERTIES, remove=[old[name] for name in old.keys() - new], add=changed)
    if patches:
        # A server checks values against definitions that it has already stored.
        define(catalog, {urn: _definition(urn) for urn in _DEFINITIONS})
        catalog.emit(patches)


def _values(filed: dict[str, models.IncidentInfoClass], ui_url: str | None) -> dict[str, list[str | float]]:
    if not filed:
        return {}
    in_order = sorted(filed, key=lambda urn: (filed[urn].created.time, urn))
    last = filed[in_order[-1]]
    return {
        COUNT: [float(len(filed))],
        LAST_DATE: [datetime.fromtimestamp(last.created.time / 1000, UTC).date().isoformat()],
        LAST_LINK: [incident_link(in_order[-1], last, ui_url)],
        INCIDENTS: [*in_order],
    }


def _definition(urn: str) -> models.StructuredPropertyDefinitionClass:
    label, value_type, description = _DEFINITIONS[urn]
    return models.StructuredPropertyDefinitionClass(
        qualifiedName=urns.name_of(urn),
        displayName=f"Rootcase: {label}",
        description=description,
        valueType=f"urn:li:dataType:datahub.{value_type}",
        cardinality="MULTIPLE" if urn == INCIDENTS else "SINGLE",
        entityTypes=[f"urn:li:entityType:datahub.{name}" for name in _ENTITY_TYPES],
    )
