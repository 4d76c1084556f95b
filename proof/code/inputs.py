"""What goes into a node's SQL besides its own file: macros and vars."""

import hashlib
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from rootcase.warehouse.dbt.artifacts import RUN_RESULTS, read_artifact
from rootcase.warehouse.dbt.config import read_project_file
from rootcase.warehouse.dbt.nodes import Macro, Node, Project

_VAR = re.compile(r"""\bvar\(\s*\\?['"]([^'"\\]+)""")


def tidy(text: str) -> str:
    """Text as dbt keeps it, whatever the editor or git did to its ends."""
    return text.lstrip("\ufeff").replace("\r\n", "\n").strip()


def digest(text: str) -> str:
    return hashlib.sha256(tidy(text).encode(errors="replace")).hexdigest()[:20]


def macros_of(project: Project, node: Node) -> list[Macro]:
    """The macros that the node calls, to any depth, without dbt's own."""
    found: dict[str, Macro] = {}
    pending = list(node.macros)
    while pending:
        macro = project.macros.get(pending.pop())
        if macro and macro.id not in found:
            found[macro.id] = macro
            pending += macro.macros
    return [macro for _, macro in sorted(found.items()) if not is_builtin(project, macro)]


def is_builtin(project: Project, macro: Macro) -> bool:
    return macro.package in ("dbt", f"dbt_{project.adapter}")


def jinja_of(project: Project, node: Node) -> str:
    """All the text that is rendered for the node."""
    arguments = repr(node.test.arguments) + (node.test.where or "") if node.test else ""
    return "\n".join([node.source_code, arguments, *(m.source_code for m in macros_of(project, node))])


def var_names(project: Project, node: Node) -> list[str]:
    return sorted(set(_VAR.findall(jinja_of(project, node))))


def scoped(declared: object, project: str, package: str) -> dict[str, Any]:
    """The `vars` of a dbt_project.yml, as a node of the package sees them."""
    values = dict(declared) if isinstance(declared, Mapping) else {}
    for scope in (project, package):
        if isinstance(inner := values.get(scope), Mapping):
            values.update(inner)
    return values


class Variables:
    """The values of dbt's vars in the last run."""

    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def given(self) -> dict[str, Any]:
        """Those from `--vars`."""
        arguments = (read_artifact(self._project.target_dir, RUN_RESULTS) or {}).get("args") or {}
        return dict(arguments["vars"]) if isinstance(arguments.get("vars"), dict) else {}

    @cached_property
    def _declared(self) -> object:
        return read_project_file(self._project.root).get("vars")

    def of(self, node: Node) -> dict[str, Any]:
        return scoped(self._declared, self._project.name, node.package) | self.given
