"""Reads one record of a metadata file, an MCP or an MCE, as changes to aspects."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import _Aspect

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.importing.files import Place, parse_nested

MAX_URN_LENGTH = 4096

_CHANGES = ("UPSERT", "UPDATE", "RESTATE", "CREATE", "CREATE_ENTITY", "PATCH", "DELETE")
_BY_CLASS_NAME = {kind.RECORD_SCHEMA.name: kind.ASPECT_NAME for kind in models.ASPECT_CLASSES}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Change:
    place: Place
    urn: str
    aspect: str
    action: str
    body: Any
    observed_ms: int | None

    @property
    def kind(self) -> type[_Aspect] | None:
        """None when DataHub's SDK does not know the aspect, or the entity type."""
        known = urns.entity_type(self.urn) in models.ENTITY_TYPE_NAMES
        return models.ASPECT_NAME_MAP.get(self.aspect) if known else None

    def decode(self, kind: type[_Aspect], body: Any) -> _Aspect:
        try:
            # Files name a union's member in either of two namespaces. The round trip gives the SDK's.
            aspect = kind.from_obj(post_json_transform(pre_json_transform(body)))
            fits = isinstance(body, dict) and aspect.validate() and _storable(body)
        except Exception:  # The Avro reader raises many types, and quotes the whole aspect in each.
            fits = False
        if not fits:
            problem = f"has a `{self.aspect}` that does not fit DataHub's schema{_missing(kind, body)}"
            raise self.place.error(problem)
        return aspect


def changes_of(place: Place, record: Any) -> Iterator[Change]:
    if not isinstance(record, dict) or not record.keys() & {"proposedSnapshot", "entityUrn", "aspectName"}:
        raise place.error(
            "is neither an MCP nor an MCE: it has no `entityUrn` and no `proposedSnapshot`",
            "Give files as DataHub's `file` sink writes them.",
        )
    system = record.get("systemMetadata")
    observed = system.get("lastObserved") if isinstance(system, dict) else None
    observed = observed if isinstance(observed, int) and 0 < observed < 2**48 else None
    if "proposedSnapshot" in record:
        _, snapshot = _member(place, record["proposedSnapshot"], "snapshot")
        urn = _urn(place, snapshot.get("urn"))
        if not isinstance(snapshot.get("aspects"), list):
            raise place.error("has a snapshot without a list of `aspects`")
        for entry in snapshot["aspects"]:
            name, body = _member(place, entry, "aspect")
            yield Change(place, urn, _BY_CLASS_NAME.get(name, name), "UPSERT", body, observed)
        return
    urn, change = _urn(place, record.get("entityUrn")), record.get("changeType", "UPSERT")
    if change not in _CHANGES:
        raise place.error(f"has a `changeType` that is not one of {', '.join(_CHANGES)}")
    if change == "DELETE":
        yield Change(place, urn, str(record.get("aspectName") or "entity"), change, None, observed)
    elif isinstance(record.get("aspectName"), str):
        yield Change(place, urn, record["aspectName"], change, _body(place, record.get("aspect")), observed)
    else:
        raise place.error("has no `aspectName`")


def _urn(place: Place, urn: Any) -> str:
    if not isinstance(urn, str) or not urns.is_urn(urn) or not _storable(urn):
        raise place.error("has no URN of the form urn:li:<type>:<key>")
    if len(urn) > MAX_URN_LENGTH:
        raise place.error(f"has a URN of more than {MAX_URN_LENGTH:,} characters")
    return urn


def _member(place: Place, union: Any, what: str) -> tuple[str, dict[str, Any]]:
    """The class name and the fields of `{"com.linkedin.x.Name": {...}}`."""
    if isinstance(union, dict) and len(union) == 1:
        ((name, fields),) = union.items()
        if isinstance(fields, dict):
            return name.rpartition(".")[2], fields
    raise place.error(f"has a malformed {what}: it must be an object under its class name")


def _body(place: Place, aspect: Any) -> Any:
    if isinstance(aspect, dict) and "json" in aspect:
        return aspect["json"]
    if isinstance(aspect, dict) and isinstance(aspect.get("value"), str):
        return parse_nested(place, aspect["value"])
    raise place.error("has no `aspect.json` and no `aspect.value`")


def _storable(value: Any) -> bool:
    """URNs are kept as text of their own, which cannot hold half a character."""
    if isinstance(value, str):
        return not (value.startswith("urn:") and _UNSTORABLE.search(value))
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(map(_storable, items))


def _missing(kind: type[_Aspect], body: Any) -> str:
    if not isinstance(body, dict):
        return ": it is not an object"
    absent = [f.name for f in kind.RECORD_SCHEMA.fields if not f.has_default and body.get(f.name) is None]
    return f": it lacks `{'`, `'.join(absent)}`" if absent else ""
