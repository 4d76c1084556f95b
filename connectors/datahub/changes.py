"""Each kind of write, as the MetadataChangeProposals that a DataHub server takes.

The SDK's wrapper and patch builders make the same proposals, and double the time it takes to import.
"""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from datahub.emitter.serialization_helper import pre_json_transform
from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal
from datahub.metadata.schema_classes import _Aspect

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.patch import NESTED, key_of, to_pointer

IF_ABSENT = {"If-None-Match": "*"}
RUN_ID = "rootcase"
"""The run id in the systemMetadata of every write."""
_SOURCE = f"attribution{NESTED}source"

Association = models.TagAssociationClass | models.OwnerClass | models.GlossaryTermAssociationClass
Entry = Association | models.InstitutionalMemoryMetadataClass | models.StructuredPropertyValueAssignmentClass


@dataclass(frozen=True)
class SharedList:
    """A list that people and other tools also write to, so it is only ever patched.

    An entry's source is part of its key. Each source thus adds and removes its own entries, and a
    tag stays on an asset for as long as anyone has it there.

    The last key must not be empty in what Rootcase adds: before 1.6, a path that ends in a slash
    gets a 500. Its owners and terms always have a source, and its properties have none.
    """

    aspect: type[_Aspect]
    field: str
    keys: tuple[str, ...]


TAGS = SharedList(models.GlobalTagsClass, "tags", (_SOURCE, "tag"))
OWNERS = SharedList(models.OwnershipClass, "owners", ("owner", "type", "typeUrn", _SOURCE))
TERMS = SharedList(models.GlossaryTermsClass, "terms", ("urn", _SOURCE))
LINKS = SharedList(models.InstitutionalMemoryClass, "elements", ("url", "description"))
PROPERTIES = SharedList(models.StructuredPropertiesClass, "properties", (_SOURCE, "propertyUrn"))


def millis(at: datetime | None = None) -> int:
    return int((at.timestamp() if at else time.time()) * 1000)


def stamp(at: datetime | None = None) -> models.AuditStampClass:
    return models.AuditStampClass(time=millis(at), actor=urns.ACTOR)


def attribution(source: str) -> models.MetadataAttributionClass:
    return models.MetadataAttributionClass(time=millis(), actor=urns.ACTOR, source=source)


def upsert(urn: str, aspect: _Aspect) -> Proposal:
    return _proposal(urn, aspect.ASPECT_NAME, "UPSERT", "application/json", aspect.to_obj())


def create_once(urn: str, aspect: _Aspect) -> Proposal:
    """A write that is dropped, without an error, when the entity exists."""
    proposal = _proposal(urn, aspect.ASPECT_NAME, "CREATE_ENTITY", "application/json", aspect.to_obj())
    proposal.headers = dict(IF_ABSENT)
    return proposal


def void_write(urn: str, change: str) -> Proposal:
    """A write of an aspect that no entity has. A server authorizes it first, and then rejects it."""
    return _proposal(urn, "rootcaseWriteTest", change, "application/json", {})


def set_entries(
    urn: str, shared: SharedList, current: _Aspect | None, source: str, wanted: Iterable[Association]
) -> list[Proposal]:
    """The patch, if one is needed, that leaves `source` with exactly the wanted entries."""
    present: list[Association] = getattr(current, shared.field) if current else []
    old = {_path(shared, e): e for e in present if e.attribution and e.attribution.source == source}
    new = {_path(shared, entry): entry for entry in wanted}
    return patch(
        urn, shared, remove=[old[p] for p in old if p not in new], add=[new[p] for p in new if p not in old]
    )


def patch(urn: str, shared: SharedList, *, remove: Iterable[Entry], add: Iterable[Entry]) -> list[Proposal]:
    """The patch, if one is needed. An added entry replaces one with the same key."""
    operations = [{"op": "remove", "path": _path(shared, entry), "value": {}} for entry in remove]
    operations += [{"op": "add", "path": _path(shared, entry), "value": entry.to_obj()} for entry in add]
    if not operations:
        return []
    body = {"arrayPrimaryKeys": {shared.field: list(shared.keys)}, "patch": operations}
    return [_proposal(urn, shared.aspect.ASPECT_NAME, "PATCH", "application/json-patch+json", body)]


def _path(shared: SharedList, entry: Entry) -> str:
    return to_pointer([shared.field, *key_of(entry.to_obj(), shared.keys)])


def is_own(event: dict[str, Any]) -> bool:
    """Whether an Actions envelope, or the event in one, tells of a write that Rootcase made."""

    inner = event.get("event", event)
    # A change log carries the systemMetadata. An entity change event has only an actor and parameters.
    run_id = at(inner, "parameters", "runId") or at(inner, "__parameters_json", "runId")
    return (
        at(inner, "systemMetadata", "runId") == RUN_ID
        or urns.ACTOR in (at(inner, "auditStamp", "actor"), at(inner, "created", "actor"))
        or (isinstance(run_id, str) and run_id.startswith(f"{RUN_ID}-"))
    )


def _proposal(urn: str, aspect: str, change: str, content_type: str, body: object) -> Proposal:
    value = json.dumps(pre_json_transform(body)).encode()
    return Proposal(
        entityType=urns.entity_type(urn),
        entityUrn=urn,
        changeType=change,
        aspectName=aspect,
        aspect=models.GenericAspectClass(value=value, contentType=content_type),
        systemMetadata=models.SystemMetadataClass(runId=RUN_ID, lastObserved=millis()),
    )


def at(value: Any, *path: str) -> Any:
    """What JSON holds under these keys. None where the path breaks off."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
