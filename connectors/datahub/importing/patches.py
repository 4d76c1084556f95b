"""Applies the patches that DataHub's ingestion writes, whose list keys a server knows by heart."""

from copy import deepcopy
from typing import Any

from rootcase.connectors.datahub.patch import key_of

Json = dict[str, Any]

_EDGE = ("destinationUrn",)
_KEYS: dict[str, tuple[str, ...]] = {
    "upstreams": ("dataset",),
    "tags": ("tag",),
    "terms": ("urn",),
    "owners": ("owner", "type", "typeUrn"),
    "properties": ("propertyUrn",),
    "editableSchemaFieldInfo": ("fieldPath",),
    "fields": ("fieldPath",),
    "assets": _EDGE,
    "dashboards": _EDGE,
}
_LISTS_OF_TEXT = (
    "siblings",
    "domains",
    "charts",
    "datasets",
    "typeNames",
    "inputDatasetFields",
    "outputDatasetFields",
)
_NO_STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}
_BLANKS: dict[str, Json] = {
    "upstreamLineage": {"upstreams": []},
    "dataJobInputOutput": {"inputDatasets": [], "outputDatasets": []},
    "globalTags": {"tags": []},
    "glossaryTerms": {"terms": [], "auditStamp": _NO_STAMP},
    "ownership": {"owners": []},
    "domains": {"domains": []},
    "structuredProperties": {"properties": []},
    "siblings": {"siblings": [], "primary": False},
    "editableSchemaMetadata": {"editableSchemaFieldInfo": []},
    "chartInfo": {"title": "", "description": "", "lastModified": {}},
    "dashboardInfo": {"title": "", "description": "", "lastModified": {}},
    "dataJobInfo": {"name": "", "type": {"string": ""}},
}


def patched(name: str, aspect: Json | None, patch: Any) -> Json:
    """A malformed patch raises a LookupError, a TypeError, an AttributeError or a ValueError."""
    result = deepcopy(_BLANKS.get(name, {}) if aspect is None else aspect)
    operations, keys = (
        (patch, {}) if isinstance(patch, list) else (patch["patch"], patch.get("arrayPrimaryKeys"))
    )
    for operation in operations:
        if operation["op"] not in ("add", "replace", "remove"):
            raise ValueError(operation["op"])
        value = None if operation["op"] == "remove" else operation["value"]
        path = [part.replace("~1", "/").replace("~0", "~") for part in operation["path"].split("/")[1:]]
        _set(result, path, value, _KEYS | (keys or {}))
    return result


def _set(holder: Json, path: list[str], value: Any, keys: dict[str, tuple[str, ...]]) -> None:
    """A value of None removes."""
    field, *rest = path
    if not rest:
        if value is None:
            holder.pop(field, None)
        else:
            holder[field] = deepcopy(value)
    elif field == "customProperties":
        _set(holder.setdefault(field, {}), ["/".join(rest)], value, keys)
    elif field == "fineGrainedLineages":
        _set_column_lineage(holder.setdefault(field, []), rest, value)
    elif field in keys or field.endswith("Edges"):
        _set_entry(holder.setdefault(field, []), keys.get(field, _EDGE), rest, value, keys)
    elif field in _LISTS_OF_TEXT:
        entries = holder.setdefault(field, [])
        if value is None:
            entries[:] = [entry for entry in entries if entry != rest[0]]
        elif rest[0] not in entries:
            entries.append(rest[0])
    else:
        _set(holder.setdefault(field, deepcopy(_BLANKS.get(field, {}))), rest, value, keys)


def _set_entry(
    entries: list[Json], names: tuple[str, ...], path: list[str], value: Any, keys: dict[str, tuple[str, ...]]
) -> None:
    key, inside = path[: len(names)], path[len(names) :]
    matching = [entry for entry in entries if key_of(entry, names)[: len(key)] == key]
    if inside:
        if not matching and value is not None:
            matching = [dict(zip(names, key, strict=True))]
            entries += matching
        for entry in matching:
            _set(entry, inside, value, keys)
        return
    place = entries.index(matching[0]) if matching else len(entries)
    entries[:] = [entry for entry in entries if entry not in matching]
    if value is not None:
        entries.insert(place, deepcopy(value))


def _set_column_lineage(mappings: list[Json], path: list[str], value: Any) -> None:
    """The path is the operation, the downstream column, the query and the upstream column."""
    operation, downstream, query, upstream = path
    wanted = (operation, [downstream], query)
    for mapping in mappings:
        if (
            mapping.get("transformOperation", "NONE"),
            mapping.get("downstreams"),
            mapping.get("query", "NONE"),
        ) == wanted:
            break
    else:
        mapping = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": [downstream]}
        named = {"transformOperation": operation, "query": query}
        mapping |= {field: text for field, text in named.items() if text != "NONE"}
        mappings.append(mapping)
    upstreams = set(mapping.get("upstreams", ()))
    mapping["upstreams"] = sorted(upstreams - {upstream} if value is None else upstreams | {upstream})
    if value and "confidenceScore" in value:
        mapping["confidenceScore"] = value["confidenceScore"]
    if not mapping["upstreams"]:
        mappings.remove(mapping)
