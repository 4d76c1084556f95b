"""DataHub's metadata model, from the SDK's schemas: what is valid, and which edges it implies."""

import re
from urllib.parse import quote_plus

from datahub.metadata import schema_classes as models

# The SDK's model is one release ahead. These came after 1.6.
LATER_ASPECTS = {
    "assertion": {"assertionNote", "assertionRunSummary", "ownership"},
    "dashboard": {"access"},
    "glossaryTerm": {"displayProperties", "globalTags", "versionProperties"},
    "mlFeature": {"incidentsSummary"},
    "mlFeatureTable": {"incidentsSummary"},
    "mlModel": {"incidentsSummary"},
    "schemaField": {"aiContext", "domains", "incidentsSummary", "ownership"},
}
LATER_FIELDS = {
    "AssertionInfo": {"entityUrn"},
    "CustomAssertionInfo": {
        "fields",
        "scope",
        "aggregation",
        "operator",
        "parameters",
        "nativeType",
        "nativeParameters",
    },
    "Domains": {"domainAssociations"},
    "FieldAssertionInfo": {"fieldPath"},
    "FineGrainedLineage": {"matchType"},
    "StructuredPropertyDefinition": {"allowedPlatforms"},
    "Upstream": {"matchType"},
}
LATER_TARGETS = {"IncidentOn": {"mlModel", "mlFeature", "mlFeatureTable"}}
PRIMITIVES = {
    "string": str,
    "bytes": str,
    "boolean": bool,
    "int": int,
    "long": int,
    "float": int | float,
    "double": int | float,
}


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def urn_parts(urn):
    """The entity type, and the parts of the key."""
    match = re.fullmatch(r"urn:li:(\w+):(.+)", urn, re.DOTALL) if isinstance(urn, str) else None
    if not match:
        raise Refusal(400, f"Invalid urn: {urn}")
    kind, key = match.groups()
    if not key.startswith("("):
        return kind, [key]
    parts, depth = [""], 0
    for character in key[1:-1]:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    if depth or not key.endswith(")") or not all(parts):
        raise Refusal(400, f"Invalid urn, mismatched paren nesting or an empty part: {urn}")
    return kind, parts


def type_of(urn):
    return urn.split(":")[2]


def key_aspect(kind):
    if kind not in models.KEY_ASPECTS:
        raise Refusal(400, f"Failed to find entity with name {kind} in EntityRegistry")
    return models.KEY_ASPECTS[kind]


def check_urn(urn):
    kind, parts = urn_parts(urn)
    if len(parts) != len(key_aspect(kind).RECORD_SCHEMA.fields):
        raise Refusal(400, f"Failed to convert urn to entity key: parts and key fields differ for {urn}")
    if urn != urn.strip() or "\u241f" in urn or (kind != "schemaField" and len(quote_plus(urn)) > 512):
        raise Refusal(400, f"Error: cannot provide this URN: {urn}")
    return kind


def carries(kind, name):
    key = key_aspect(kind)
    allowed = {key.ASPECT_NAME, *key.ASPECT_INFO["entityAspects"]} - LATER_ASPECTS.get(kind, set())
    return name in allowed and name in models.ASPECT_NAME_MAP | {key.ASPECT_NAME: key}


def is_timeseries(name):
    return name in models.ASPECT_NAME_MAP and models.ASPECT_NAME_MAP[name].ASPECT_TYPE == "timeseries"


def validate(name, value):
    """Refuse what the schema forbids, and trim unknown fields. Returns (relationship, target) pairs."""
    found = []
    _visit(value, models.ASPECT_NAME_MAP[name].RECORD_SCHEMA, "", {}, found)
    return found


def _visit(value, schema, path, relations, found):
    """`relations` holds the @Relationship annotations met so far, by the path that each applies to."""

    def need(holds, problem):
        if not holds:
            raise Refusal(422, f"Failed to validate record: ERROR :: {path or '/'} :: {problem}")

    if schema.type == "union":
        members = {_member_name(member): member for member in schema.schemas if member.type != "null"}
        tag = next(iter(value)) if isinstance(value, dict) and len(value) == 1 else None
        if tag in members:
            return _visit(value[tag], members[tag], f"{path}/{tag}", relations, found)
        need(len(members) == 1, f"{value!r} is not a member of the union")
        return _visit(value, *members.values(), path, relations, found)
    if schema.type == "record":
        need(isinstance(value, dict), "record type is not backed by a DataMap")
        known = {field.name for field in schema.fields} - LATER_FIELDS.get(schema.name, set())
        for unknown in value.keys() - known:
            del value[unknown]
        for field in schema.fields:
            here = f"{path}/{field.name}"
            if field.name not in value:
                optional = field.has_default or field.name == "fieldDiscriminator"
                need(optional, f"{field.name} is required but not found and has no default value")
                continue
            annotation = field.props.get("Relationship") or {}
            own = {here: annotation} if "name" in annotation else {here + p: a for p, a in annotation.items()}
            _visit(value[field.name], field.type, here, own | relations, found)  # The outer one wins.
            if field.props.get("Urn"):
                for urn in value[field.name] if field.props.get("urn_is_array") else [value[field.name]]:
                    urn_parts(urn)
    elif schema.type == "array":
        need(isinstance(value, list), "array type is not backed by a DataList")
        for item in value:
            _visit(item, schema.items, f"{path}/*", relations, found)
    elif schema.type == "map":
        need(isinstance(value, dict), "map type is not backed by a DataMap")
        for item in value.values():
            _visit(item, schema.values, f"{path}/*", relations, found)
    elif schema.type == "enum":
        need(value in schema.symbols, f"{value!r} is not an enum symbol")
    else:
        need(isinstance(value, PRIMITIVES[schema.type]), f"{value!r} cannot be coerced to {schema.type}")
        if relation := relations.get(path):
            allowed = set(relation.get("entityTypes", ())) - LATER_TARGETS.get(relation["name"], set())
            valid = not allowed or urn_parts(value)[0].lower() in {kind.lower() for kind in allowed}
            need(valid, f"Entity type for urn: {value} is not a valid destination")
            found.append((relation["name"], value))
    return None


def _member_name(schema):
    return getattr(schema, "fullname", schema.type).replace(".pegasus2avro", "")


def column_edges(urn, name, value):
    """The edges that the server's code adds to those that annotations give."""
    if name in ("upstreamLineage", "dataJobInputOutput"):
        for lineage in value.get("fineGrainedLineages", []):
            if "downstreams" not in lineage or "upstreams" not in lineage:
                break
            for downstream in lineage["downstreams"]:
                yield from ((downstream, "DownstreamOf", upstream) for upstream in lineage["upstreams"])
    if name == "inputFields":
        for field in value["fields"]:
            if "schemaField" in field:
                path = field["schemaField"]["fieldPath"]
                path = path.replace("(", "%28").replace(")", "%29").replace(",", "%2C")
                yield f"urn:li:schemaField:({urn},{path})", "DownstreamOf", field["schemaFieldUrn"]
