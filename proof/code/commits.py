"""The changes that git knows of, each cut down to the one model, macro, var or test that it touched."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import yaml

from rootcase.proof.change import Strength
from rootcase.proof.code.git import Edit, Repository, undone
from rootcase.proof.code.inputs import Variables, digest, macros_of, scoped, tidy, var_names
from rootcase.proof.code.record import as_json
from rootcase.proof.code.recorded import var_variant
from rootcase.proof.code.revision import (
    PROJECT_FILE,
    THRESHOLDS,
    Key,
    Revision,
    file_text,
    spec_text,
    var_text,
)
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.manifest import unquote
from rootcase.warehouse.dbt.nodes import Macro, Node, Project, TestSpec

_MACRO = re.compile(r"\{%-?\s*(macro|test)\s+(\w+).*?\{%-?\s*end\1\s*-?%\}", re.DOTALL)
_REF = re.compile(r"""\bref\(\s*['"](\w+)['"]\s*\)""")
_NOT_ARGUMENTS = frozenset(
    {*THRESHOLDS, "config", "arguments", "name", "test_name", "description", "tags", "meta", "enabled"}
    | {"store_failures", "store_failures_as", "alias", "database", "schema"}
)


class Commits:
    def __init__(self, project: Project, variables: Variables) -> None:
        self._project = project
        self._variables = variables
        self._repository = Repository(project.root)

    def changes(self, nodes: list[Node]) -> list[Revision]:
        """Newest first."""
        project = self._project
        own = [node for node in nodes if node.package == project.name]
        macros = {m.id: m for node in nodes for m in macros_of(project, node) if m.package == project.name}
        names = {name: node for node in nodes for name in var_names(project, node)}
        paths = {each.path for each in own} | {each.path for each in macros.values()}
        paths |= {PROJECT_FILE} if names else set()
        present = {path: text for path in sorted(paths) if (text := file_text(project, path)) is not None}
        found: list[Revision] = []
        for edit in self._repository.edits(present) if present else ():
            for node in (node for node in own if node.path == edit.path):
                if node.test and node.test.generic:
                    found += self._generic_test(edit, node, node.test, present[edit.path])
                elif node.source_code:
                    found.append(self._source(edit, node))
            for macro in (macro for macro in macros.values() if macro.path == edit.path):
                found += self._macro(edit, macro, present[edit.path])
            if edit.path == PROJECT_FILE:
                for name, node in names.items():
                    found += self._var(edit, name, node)
        return found

    def _source(self, edit: Edit, node: Node) -> Revision:
        change = _change(edit, ("source", node.id), edit.before, (edit.before, edit.after))
        if (text := undone(edit, node.source_code)) is not None:
            known = {each.id.split(".")[2] for each in self._project.nodes.values() if each.kind != "source"}
            lost = sorted(set(_REF.findall(text)) - known)
            gone = self._repository.models_before(edit.commit, lost) if lost else {}
            change.variant, change.files = Variant(sources={node.id: text}, gone=gone), {edit.path: text}
        return change

    def _macro(self, edit: Edit, macro: Macro, file: str) -> Iterator[Revision]:
        name, now = macro.id.split(".", 2)[2], tidy(macro.source_code)
        earlier = _macros(edit.before)
        before, after = earlier.get(name), _macros(edit.after).get(name)
        if before and after and before != after:
            change = _change(
                edit, ("macro", macro.id), before, (edit.after.replace(after, before), edit.after)
            )
            if (text := undone(replace(edit, before=before, after=after), now)) is not None:
                named = {f"macro.{macro.package}.{key}": source for key, source in earlier.items()}
                lost = {key: source for key, source in named.items() if key not in self._project.macros}
                change.variant = Variant(macros={**lost, macro.id: text})
                if now in file:
                    change.files = {edit.path: "\n".join([file.replace(now, text), *lost.values()])}
            yield change

    def _var(self, edit: Edit, name: str, node: Node) -> Iterator[Revision]:
        declared = (_yaml(text).get("vars") for text in (edit.before, edit.after))
        values = [
            *(scoped(each, self._project.name, node.package) for each in declared),
            self._variables.of(node),
        ]
        before, after, now = (as_json(each[name]) if name in each else "" for each in values)
        if before != after == now and name not in self._variables.given:
            change = _change(edit, ("var", name), before, (var_text(name, before), var_text(name, after)))
            change.variant = var_variant(name, before)
            yield change

    def _generic_test(self, edit: Edit, node: Node, spec: TestSpec, file: str) -> Iterator[Revision]:
        if spec.attached_to is None:
            return
        tested = self._project.nodes[spec.attached_to]
        before, after = (_declared(_yaml(text), tested, spec) for text in (edit.before, edit.after))
        removed, added = [e for e in before if e not in after], [e for e in after if e not in before]
        # The entry must be this test's own, and not have been edited again since.
        if len(removed) == len(added) == 1 and _with_entry(spec, added[0], added[0]) == spec:
            earlier = _with_entry(spec, added[0], removed[0])
            if earlier != spec:
                change = _change(edit, ("spec", node.id), "", (spec_text(earlier), spec_text(spec)))
                change.variant = Variant(specs={node.id: earlier})
                if (text := undone(edit, file)) is not None:
                    change.files = {edit.path: text}
                yield change


def _change(edit: Edit, key: Key, earlier: str, shown: tuple[str, str]) -> Revision:
    return Revision(
        key,
        edit.path,
        shown,
        digest(earlier),
        Strength.PAST if edit.latest else Strength.FAINT,
        f"the commit before {edit.commit[:8]}" if edit.commit else "the last commit",
        None,
        commit=edit.commit,
        author=edit.author,
    )


def _macros(file: str) -> dict[str, str]:
    return {("test_" if found[1] == "test" else "") + found[2]: found[0] for found in _MACRO.finditer(file)}


def _yaml(text: str) -> dict[str, Any]:
    try:
        loaded = yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError):
        return {}
    return loaded if isinstance(loaded, dict) else {}


def _listed(holder: dict[str, Any], key: str, name: str) -> Iterator[dict[str, Any]]:
    for entry in holder[key] if isinstance(holder.get(key), list) else ():
        if isinstance(entry, dict) and unquote(str(entry.get("name"))).lower() == name.lower():
            yield entry


def _declared(document: dict[str, Any], tested: Node, spec: TestSpec) -> list[dict[str, Any]]:
    """The arguments and config of each test of this kind on this asset and column, flattened."""
    names = tested.id.split(".")[2:]
    assets = list(_listed(document, f"{tested.kind}s", names[0]))
    if tested.kind == "source":
        assets = [table for source in assets for table in _listed(source, "tables", names[-1])]
    columns = [column for asset in assets for column in _listed(asset, "columns", spec.column or "")]
    found = []
    for holder in (*assets, *columns):
        tests = holder.get("data_tests") or holder.get("tests")
        for test in tests if isinstance(tests, list) else ():
            if isinstance(test, dict) and "test_name" in test:
                test = {test["test_name"]: test}
            for kind, given in (test if isinstance(test, dict) else {test: {}}).items():
                if str(kind).rpartition(".")[2] == spec.generic and isinstance(given or {}, dict):
                    entry = _flattened(given or {})
                    if holder in columns or entry.get("column_name") == spec.arguments.get("column_name"):
                        found.append(entry)
    return found


def _flattened(given: dict[str, Any]) -> dict[str, Any]:
    inner = {key: given[key] if isinstance(given.get(key), dict) else {} for key in ("arguments", "config")}
    config = {name: value for name, value in (given | inner["config"]).items() if name in THRESHOLDS}
    return {name: v for name, v in given.items() if name not in _NOT_ARGUMENTS} | inner["arguments"] | config


def _with_entry(spec: TestSpec, present: dict[str, Any], entry: dict[str, Any]) -> TestSpec:
    arguments = {name: value for name, value in spec.arguments.items() if name not in present}
    arguments |= {name: value for name, value in entry.items() if name not in THRESHOLDS}
    return with_config(replace(spec, arguments=arguments), present, entry)


def with_config(spec: TestSpec, present: dict[str, Any], other: dict[str, Any]) -> TestSpec:
    """The spec with the other config in place of the present one."""
    default = TestSpec()
    values = {name: other.get(name, getattr(default, name)) for name in THRESHOLDS if name in present | other}
    if "severity" in values:
        values["severity"] = str(values["severity"]).lower()
    return replace(spec, **values)
