"""What a token may write, found out without writing anything."""

from rootcase.connectors.datahub.changes import void_write
from rootcase.connectors.datahub.remote.client import Client, Forbidden, Invalid

_NAME = "rootcase-write-test"
_KEYS = {
    **dict.fromkeys(("incident", "assertion", "structuredProperty", "document", "tag"), _NAME),
    **dict.fromkeys(("dataset", "mlModel"), f"(urn:li:dataPlatform:dbt,{_NAME},PROD)"),
    **dict.fromkeys(("chart", "dashboard"), f"(dbt,{_NAME})"),
    "dataFlow": f"(dbt,{_NAME},PROD)",
    "dataJob": f"(urn:li:dataFlow:(dbt,{_NAME},PROD),{_NAME})",
}
"""A key for each type of entity that a case writes to."""


def unwritable_types(client: Client) -> list[str]:
    """The entity types that the server refuses. A policy that names URNs or domains counts as a refusal."""
    return [entity_type for entity_type in _KEYS if not _may_write(client, entity_type)]


def _may_write(client: Client, entity_type: str) -> bool:
    # Edit Entity may change a property's definition, but only Manage Structured Properties may create one.
    change = "CREATE_ENTITY" if entity_type == "structuredProperty" else "UPSERT"
    try:
        client.emit([void_write(f"urn:li:{entity_type}:{_KEYS[entity_type]}", change)])
    except (Forbidden, Invalid) as refusal:
        return isinstance(refusal, Invalid)
    return True
