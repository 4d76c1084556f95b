"""Tags and meta as the project's YAML has them now, so that a mark counts before dbt has parsed it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from rootcase.cases.store.tables.pii_marks import files_with_marks
from rootcase.config.files import read_yaml
from rootcase.warehouse.dbt.manifest import labels_of, unquote
from rootcase.warehouse.dbt.nodes import Column, Node, Project

_SECTIONS = {"models": "model", "seeds": "seed", "snapshots": "snapshot"}
Described = Iterator[tuple[Node, Mapping[str, Any]]]


def with_present_marks(project: Project, words: Iterable[str]) -> Project:
    """Marks are only added. One that was taken out counts until dbt runs again."""
    nodes = dict(project.nodes)
    for path in files_with_marks(project.root, words):
        document = read_yaml(path)
        if isinstance(document, dict):
            described = _configured if path.name == "dbt_project.yml" else _described
            for node, entry in described(project, document):
                nodes[node.id] = _marked(nodes[node.id], entry)
    return replace(project, nodes=nodes)


def _mappings(listed: object) -> list[dict[str, Any]]:
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _described(project: Project, document: Mapping[str, Any]) -> Described:
    named = {(str(node.kind), node.id.split(".", 2)[-1]): node for node in project.nodes.values()}
    for source in _mappings(document.get("sources")):
        for table in _mappings(source.get("tables")):
            if node := named.get(("source", f"{source.get('name')}.{table.get('name')}")):
                yield from ((node, source), (node, table))
    for section, kind in _SECTIONS.items():
        for entry in _mappings(document.get(section)):
            versions = (f"{entry.get('name')}.v{each.get('v')}" for each in _mappings(entry.get("versions")))
            names = (str(entry.get("name")), *versions)
            yield from ((node, entry) for name in names if (node := named.get((kind, name))))


def _configured(project: Project, document: Mapping[str, Any]) -> Described:
    for node in project.nodes.values():
        level = document.get(f"{node.kind}s")
        folders = node.path.split("/")[1:-1]
        for part in (node.package, *folders, *node.id.split(".")[2:], ""):
            if not isinstance(level, dict):
                break
            yield node, {key: level.get(f"+{key}") or level.get(key) for key in ("tags", "meta")}
            level = level.get(part)


def _marked(node: Node, entry: Mapping[str, Any]) -> Node:
    columns = dict(node.columns)
    for each in _mappings(entry.get("columns")):
        name = unquote(str(each.get("name")))
        known, (tags, meta) = columns.get(name.lower(), Column(name)), labels_of(each)
        columns[name.lower()] = replace(known, tags=(*known.tags, *tags), meta=known.meta | meta)
    tags, meta = labels_of(entry)
    return replace(node, columns=columns, tags=(*node.tags, *tags), meta=node.meta | meta)
