"""PATCH as DataHub 1.6 applies it: lists become nested maps, take a JSON Patch, and are flattened."""

import copy

from support.fake_datahub.model import Refusal

STAMP = {"time": 0, "actor": "urn:li:corpuser:__datahub_system"}
# The templates that are modelled here: what each starts from, and how it keys its lists.
TEMPLATES = {
    "globalTags": ({"tags": []}, {"tags": ["tag"]}),
    "ownership": ({"owners": [], "lastModified": STAMP}, {"owners": ["owner", "type"]}),
    "glossaryTerms": ({"terms": [], "auditStamp": STAMP}, {"terms": ["urn"]}),
    "structuredProperties": ({"properties": []}, {"properties": ["propertyUrn"]}),
    "editableDatasetProperties": ({"created": STAMP, "lastModified": STAMP}, {}),
}


def patched(name, current, body, version):
    default, keyed = TEMPLATES.get(name, ({}, None))
    operations = body["patch"] if isinstance(body, dict) else body
    if isinstance(body, dict) and (body.get("arrayPrimaryKeys") or body.get("forceGenericPatch")):
        keyed = body.get("arrayPrimaryKeys") or {}
    if keyed is None:
        raise Refusal(400, f"The fake has no patch template for {name}.")

    document = copy.deepcopy(default if current is None else current)
    for field, keys in keyed.items():
        document[field] = _nest(document.get(field, []), keys)
    steps = [(operation, _tokens(operation["path"])) for operation in operations]
    for operation, tokens in steps:
        if operation["op"] not in ("add", "remove"):
            raise Refusal(500, f"Unsupported PATCH operation: `{operation['op']}`")
        if version < (1, 6):  # Java's split drops the empty strings at the end, so a parent is not made.
            tokens = _tokens(operation["path"].rstrip("/"))
        node = document
        for token in tokens if operation["op"] == "remove" else tokens[:-1]:
            if not isinstance(node, dict):
                raise Refusal(500, f"Cannot cast the value above {operation['path']} to an object.")
            node = node.setdefault(token, {})
    for operation, (*parents, last) in steps:
        try:
            node = document
            for token in parents:
                node = node[token]
            if operation["op"] == "add":
                node[last] = copy.deepcopy(operation["value"])
            else:
                del node[last]
        except (KeyError, TypeError):
            raise Refusal(500, f"The JSON object contains no mapping for {operation['path']}.") from None
    for field, keys in keyed.items():
        node = document.get(field, [])
        if not isinstance(node, list):
            document[field] = _flatten(node, len(keys)) if keys else list(node.values())
    return document


def _tokens(path):
    return [token.replace("~1", "/").replace("~0", "~") for token in path.split("/")[1:]]


def _nest(entries, keys):
    """Entries with the same keys are merged into one."""
    root = {}
    for entry in entries:
        node = root
        for key in keys:
            label = entry
            for step in key.split("\u241f"):
                label = label.get(step, "") if isinstance(label, dict) else ""
            node = node.setdefault(str(label), {})
        node.update(entry if keys else {entry: entry})
    return root


def _flatten(node, depth):
    if not depth:
        return node if isinstance(node, list) else [node]
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return [entry for child in children for entry in _flatten(child, depth - 1)]
