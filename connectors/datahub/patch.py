"""DataHub's JSON Patch over keyed lists, where a path names an entry by its keys and not its index."""

from collections.abc import Sequence
from typing import Any

NESTED = "\u241f"
"""Separates the parts of a key that lies inside an entry, such as its attribution's source."""


def to_pointer(parts: Sequence[str]) -> str:
    return "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in parts)


def key_of(entry: dict[str, Any], keys: Sequence[str]) -> list[str]:
    """An absent key is the empty string."""
    found = []
    for key in keys:
        value: Any = entry
        for part in key.split(NESTED):
            value = (value or {}).get(part)
        found.append(value or "")
    return found


def apply_patch(aspect: dict[str, Any], patch: Any) -> dict[str, Any]:
    """Add and remove entries. A removal that gives only the first keys removes all that match."""
    if not isinstance(patch, dict) or "arrayPrimaryKeys" not in patch:
        raise ValueError("The embedded catalog takes only patches that name their arrayPrimaryKeys.")
    patched = dict(aspect)
    for operation in patch["patch"]:
        field, *key = (p.replace("~1", "/").replace("~0", "~") for p in operation["path"].split("/")[1:])
        keys = patch["arrayPrimaryKeys"].get(field, ())
        adds = operation["op"] == "add" and len(key) == len(keys)
        removes = operation["op"] == "remove" and len(key) <= len(keys)
        if not key or not (adds or removes):
            raise ValueError(f"The embedded catalog cannot {operation['op']} {operation['path']}.")
        kept = [entry for entry in patched.get(field, []) if key_of(entry, keys)[: len(key)] != key]
        patched[field] = [*kept, operation["value"]] if adds else kept
    return patched
