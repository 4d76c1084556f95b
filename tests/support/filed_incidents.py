"""Reads and edits what the write-back left in a catalog."""

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub.changes import upsert
from support.catalog import (
    CUSTOMERS,
    JOINED,
    RAW,
    REPORT,
    REVENUE,
    STAGED,
    aspect,
    tags,
    urn,
)

RUN = "http://127.0.0.1:8233/namespaces/default/workflows/c1"
UI = "https://datahub.example"


def edit(catalog, incident, **fields):
    edited_info = info(catalog, incident)
    for name, value in fields.items():
        setattr(edited_info, name, value)
    catalog.emit([upsert(incident, edited_info)])
    return edited_info


def status_by_hand(state, stage, message=None):
    return models.IncidentStatusClass(
        state, models.AuditStampClass(1, "urn:li:corpuser:on-call"), stage, message
    )


def notes(catalog):
    found = aspect(catalog, urn(REPORT), models.InstitutionalMemoryClass)
    return sorted(link.description for link in found.elements) if found else []


def properties(catalog, node_id):
    found = aspect(catalog, urn(node_id), models.StructuredPropertiesClass)
    return {each.propertyUrn: each.values for each in found.properties} if found else {}


def incidents_on(catalog, node_id):
    return [edge.source for edge in catalog.edges([urn(node_id)], ["IncidentOn"], "incoming")]


def info(catalog, incident):
    return aspect(catalog, incident, models.IncidentInfoClass)


def marks(catalog):
    assets = (RAW, CUSTOMERS, STAGED, JOINED, REVENUE, REPORT)
    ours = {a: [t.removeprefix("rootcase:") for t in tags(catalog, a) if "rootcase:" in t] for a in assets}
    return {asset: found for asset, found in ours.items() if found}
