"""One change to a project's code."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from rootcase.config.files import read_text
from rootcase.errors import UserError
from rootcase.proof.baseline.records import Code
from rootcase.proof.change import Strength
from rootcase.proof.code.inputs import tidy
from rootcase.warehouse.dbt.compile.files import file_within, posix
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.nodes import Macro, Node, Project, TestSpec

PROJECT_FILE = "dbt_project.yml"
THRESHOLDS = ("severity", "where", "limit", "fail_calc", "warn_if", "error_if")
"""The config of a test that bears on its verdict."""

Key = tuple[Literal["source", "macro", "var", "spec"], str]
"""What changed: a node's file, a macro, a var, or a test's arguments and config. Then its id or name."""


@dataclass
class Revision:
    key: Key
    path: str
    shown: tuple[str, str]
    """The text before and after, for the diff. It is not masked yet."""
    earlier: str
    """The digest of what changed, as it was."""
    strength: Strength
    compared_with: str
    variant: Variant | None
    """The present code with only this change undone. None if that is not known."""
    files: dict[str, str] = field(default_factory=dict)
    """The same, as the files to give dbt."""
    stored: dict[str, Code] = field(default_factory=dict)
    """The earlier code of the nodes in which nothing else changed."""
    commit: str | None = None
    author: str | None = None


def path_of(project: Project, owner: Node | Macro) -> str:
    return owner.path if owner.package == project.name else f"dbt_packages/{owner.package}/{owner.path}"


def file_text(project: Project, path: str) -> str | None:
    file = file_within(project.root, posix(path))
    try:
        return tidy(read_text(file)) if file else None
    except UserError:
        return None


def var_text(name: str, value: str) -> str:
    """A var's entry, from its JSON. Strings get the quotes by which masking knows them."""
    return f"vars:\n  {name}: {json.loads(value)!r}" if value else "vars:"


def spec_text(spec: TestSpec) -> str:
    """A test's entry as YAML would have it, whichever files its settings come from."""
    arguments = {name: value for name, value in spec.arguments.items() if name != "model"}
    config = {
        name: value for name in THRESHOLDS if (value := getattr(spec, name)) != getattr(TestSpec(), name)
    }
    entries: dict[str, Any] = dict(sorted(arguments.items())) | config
    lines = (f"    {name}: {value if name == 'where' else repr(value)}" for name, value in entries.items())
    return "\n".join([f"- {spec.generic or 'config'}:", *lines])
