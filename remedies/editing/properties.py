"""Changes single values in a project's YAML, and leaves its comments and layout as they are."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from rootcase.proof.code.revision import THRESHOLDS
from rootcase.remedies.draft import NoPatch
from rootcase.warehouse.dbt.manifest import unquote
from rootcase.warehouse.dbt.nodes import Node, TestSpec


def with_var(text: str, project: str, name: str, value: object) -> str:
    declared = _child(_parsed(text), "vars")
    holders = [_child(declared, project), declared]
    return _replaced(text, holders, {name: value})


def with_spec(text: str, tested: Node, present: TestSpec, wanted: TestSpec) -> str:
    """The file with a generic test's arguments and thresholds as wanted."""
    old, new = (
        {**spec.arguments, **{key: getattr(spec, key) for key in THRESHOLDS}} for spec in (present, wanted)
    )
    entries = list(_entries(_parsed(text), tested, present))
    if len(entries) != 1 or old.keys() != new.keys():
        raise NoPatch("the test's entry cannot be edited value by value")
    holders = [_child(entries[0], "arguments"), _child(entries[0], "config"), entries[0]]
    return _replaced(text, holders, {key: new[key] for key in new if new[key] != old[key] and key != "model"})


def _parsed(text: str) -> yaml.Node | None:
    try:
        found: yaml.Node | None = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.YAMLError:
        raise NoPatch("the YAML file cannot be read") from None
    return found


def _child(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in pairs if name.value == key), None)


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _named(holders: list[Any], key: str, name: str) -> list[yaml.Node]:
    return [
        item
        for holder in holders
        for item in _items(_child(holder, key))
        if (own := _child(item, "name")) and unquote(str(own.value)).lower() == unquote(name).lower()
    ]


def _entries(document: yaml.Node | None, tested: Node, spec: TestSpec) -> Iterator[yaml.Node]:
    names = tested.id.split(".")[2:]
    assets = _named([document], f"{tested.kind}s", names[0])
    if tested.kind == "source":
        assets = _named(assets, "tables", names[-1])
    for holder in _named(assets, "columns", spec.column) if spec.column else assets:
        for test in _items(_child(holder, "data_tests") or _child(holder, "tests")):
            for kind, given in test.value if isinstance(test, yaml.MappingNode) else []:
                if str(kind.value).rpartition(".")[2] == spec.generic:
                    yield given


def _replaced(text: str, holders: list[yaml.Node | None], values: Mapping[str, object]) -> str:
    edits = []
    for key, value in values.items():
        node = next((found for holder in holders if (found := _child(holder, key))), None)
        if node is None or text[node.start_mark.index] in "&|>":
            raise NoPatch(f"`{key}` is not written out where it applies")
        edits.append(_edit(text, node, value))
    for start, end, written in sorted(edits, reverse=True):
        text = text[:start] + written + text[end:]
    _parsed(text)
    return text


def _edit(text: str, node: yaml.Node, value: object) -> tuple[int, int, str]:
    start, end = node.start_mark.index, node.end_mark.index
    if isinstance(node, yaml.ScalarNode) or text[start] in "[{":
        return start, end, _flow(value)
    items = _items(node)
    if not (items and value and isinstance(value, list) and isinstance(items[-1], yaml.ScalarNode)):
        raise NoPatch("the value is nested too deeply to be edited")
    dash = f"\n{' ' * node.start_mark.column}- "
    end, old = items[-1].end_mark.index, [item.value for item in items]
    if list(map(str, value[: len(old)])) == old:
        end = len(text) if "\n" not in text[end:] else text.index("\n", end)
        return end, end, "".join(dash + _flow(item) for item in value[len(old) :])
    return start, end, "- " + dash.join(map(_flow, value))


def _flow(value: object) -> str:
    written = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf).strip()[
        1:-1
    ]
    return json.dumps(value) if "\n" in written else written
