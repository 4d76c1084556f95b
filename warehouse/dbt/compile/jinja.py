"""Compiles a node without dbt, where its Jinja needs nothing but the project's own text.

Anything else, such as a query or the time, makes the rendering fail. Callers first check that the
present source renders to what dbt compiled, and only then trust the rendering of other source.
"""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from jinja2 import StrictUndefined, Template, meta
from jinja2.sandbox import SandboxedEnvironment

from rootcase.warehouse.dbt.compile.files import CTE_PREFIX
from rootcase.warehouse.dbt.config import environment
from rootcase.warehouse.dbt.nodes import Node, Project, TestSpec
from rootcase.warehouse.dbt.profile import Target

_OPENING = re.compile(r"(\{%[-+]?\s*)(?:macro|test)\s+\w+")
_CALL = re.compile(r"\s*(?:env_var|ref|var|source)\s*\(.+\)\s*", re.DOTALL)
_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)
_NO_DEFAULT = object()


@dataclass(frozen=True)
class Variant:
    """How the code to compile differs from the project's."""

    sources: Mapping[str, str] = field(default_factory=dict)
    macros: Mapping[str, str] = field(default_factory=dict)
    specs: Mapping[str, TestSpec] = field(default_factory=dict)
    variables: Mapping[str, Any] = field(default_factory=dict)
    unset: frozenset[str] = frozenset()
    """Vars that have no value."""
    gone: Mapping[str, str] = field(default_factory=dict)
    """By name, the source of models that the project no longer has. Their tables would be stale."""


class Rendered(NamedTuple):
    sql: str
    config: dict[str, Any]
    """What its `config()` calls set."""


class _Return(Exception):
    """How dbt's `return()` leaves a macro."""


class _Relation(SimpleNamespace):
    def __str__(self) -> str:
        return str(self.sql)


class _Config:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        self.called_with: dict[str, Any] = {}

    def __call__(self, *given: Mapping[str, Any], **named: Any) -> str:
        self.called_with.update(*given, **named)
        return ""

    def get(self, name: str, default: Any = None) -> Any:
        return default if self._values.get(name) is None else self._values[name]


class _Package:
    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = find

    def __getitem__(self, name: str) -> Any:
        return self._find(name) or StrictUndefined(name=name)


class Jinja:
    def __init__(self, project: Project, target: Target) -> None:
        self.project = project
        self.target = target
        self.env = SandboxedEnvironment(
            undefined=StrictUndefined, extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        )
        self.packages = {macro.package for macro in project.macros.values()}
        self._parsed: dict[str, tuple[Template, set[str]]] = {}

    def render(
        self, node: Node, variables: Mapping[str, Any], variant: Variant, *, incremental: bool = False
    ) -> Rendered | None:
        try:
            return _Rendering(self, node, variables, variant, incremental).result()
        except Exception:  # A template can raise anything, and whatever it is, dbt must be asked.
            return None

    def parse(self, source: str) -> tuple[Template, set[str]]:
        """The template, and the names that it takes from its context."""
        if source not in self._parsed:
            tree = self.env.parse(source)
            self._parsed[source] = self.env.from_string(source), meta.find_undeclared_variables(tree)
        return self._parsed[source]


class _Rendering:
    def __init__(
        self, jinja: Jinja, node: Node, variables: Mapping[str, Any], variant: Variant, incremental: bool
    ) -> None:
        self._jinja, self._project, self._node, self._variant = jinja, jinja.project, node, variant
        self._variables = {
            name: value
            for name, value in {**variables, **variant.variables}.items()
            if name not in variant.unset
        }
        self._spec = variant.specs.get(node.id) or node.test
        self._config = _Config(node.config | ({"where": self._spec.where} if self._spec else {}))
        target = jinja.target
        self._functions: dict[str, Any] = {
            "ref": self._ref,
            "source": self._source,
            "var": self._var,
            "env_var": self._env_var,
            "config": self._config,
            "is_incremental": lambda: incremental,
            "should_store_failures": lambda: bool(node.config.get("store_failures")),
            "execute": True,
            "return": _leave,
            "log": lambda *_, **__: "",
            "adapter": SimpleNamespace(dispatch=self._dispatch),
            "target": SimpleNamespace(
                name=target.name, type=target.adapter, schema=target.schema, database=target.database
            ),
            **({"this": _relation(node)} if node.relation else {}),
        }

    def result(self) -> Rendered:
        if self._spec and self._spec.generic:
            self._functions["_dbt_generic_test_kwargs"] = {
                name: value if name == "column_name" else self._argument(value)
                for name, value in self._spec.arguments.items()
            }
        source = self._variant.sources.get(self._node.id, self._node.source_code)
        return Rendered(self._text(source), self._config.called_with)

    def _text(self, source: str) -> str:
        template, names = self._jinja.parse(source)
        return template.render(self._context(names))

    def _context(self, names: set[str]) -> dict[str, Any]:
        found = {}
        for name in names:
            own = self._macro(name, self._node.package, self._project.name)
            if value := own or self._functions.get(name) or self._macro(name, "dbt"):
                found[name] = value
            elif name in self._jinja.packages:
                found[name] = _Package(partial(lambda package, macro: self._macro(macro, package), name))
        return found

    def _macro(self, name: str, *packages: str) -> Callable[..., Any] | None:
        for package in packages:
            for each in (f"dbt_{self._project.adapter}", "dbt") if package == "dbt" else (package,):
                key = f"macro.{each}.{name}"
                if key in self._variant.macros:
                    return partial(self._call, self._variant.macros[key])
                if key in self._project.macros:
                    return partial(self._call, self._project.macros[key].source_code)
        return None

    def _call(self, source: str, /, *given: Any, **named: Any) -> Any:
        # Under another name, a macro that calls itself goes through the context, as it does in dbt.
        source = re.sub(r"(\{%[-+]?\s*)endtest\b", r"\1endmacro", _OPENING.sub(r"\1macro called", source, 1))
        template, names = self._jinja.parse(source)
        try:
            return vars(template.make_module(self._context(names)))["called"](*given, **named)
        except _Return as returned:
            return returned.args[0]

    def _dispatch(self, macro_name: str, macro_namespace: str = "dbt") -> Callable[..., Any]:
        for package in (self._project.name, macro_namespace):
            for prefix in (self._project.adapter, "default"):
                if macro := self._macro(f"{prefix}__{macro_name}", package):
                    return macro
        raise LookupError(macro_name)

    def _ref(self, *names: str, version: object = None, v: object = None) -> _Relation:
        wanted = version or v
        found = [
            node
            for node in self._project.nodes.values()
            if node.kind in ("model", "seed", "snapshot")
            and node.id.split(".")[2] == names[-1]
            and names[:-1] in ((), (node.package,))
            and str(node.config.get("version")) == str(wanted or node.config.get("latest_version"))
        ]
        if not found:
            return _Relation(sql=f"(\n{self._text(self._variant.gone[names[-1]])}\n)")
        (node,) = found
        return _relation(node)

    def _source(self, source: str, table: str) -> _Relation:
        nodes = self._project.nodes.values()
        (node,) = (node for node in nodes if node.kind == "source" and node.label == f"{source}.{table}")
        return _relation(node)

    def _env_var(self, name: str, default: object = None) -> object:
        env = environment(self._project.root, os.environ)
        return env[name] if default is None or name in env else default

    def _var(self, name: str, default: Any = _NO_DEFAULT) -> Any:
        if name not in self._variables and default is not _NO_DEFAULT:
            return default
        value = self._variables[name]
        return self._text(value) if isinstance(value, str) and "{" in value else value

    def _argument(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._argument(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._argument(item) for item in value]
        if not isinstance(value, str):
            return value
        text = f"{{{{ {value} }}}}" if _CALL.fullmatch(value) else value
        if whole := _EXPRESSION.fullmatch(text):
            evaluate = self._jinja.env.compile_expression(whole[1], undefined_to_none=False)
            return evaluate(self._context(self._jinja.parse(text)[1]))
        return self._text(text) if "{" in text else text


def _leave(value: Any) -> NoReturn:
    raise _Return(value)


def _relation(node: Node) -> _Relation:
    if (stored := node.relation) is None:
        return _Relation(sql=CTE_PREFIX + str(node.config.get("alias") or node.name))
    return _Relation(
        sql=stored.sql,
        database=stored.database,
        schema=stored.schema,
        name=stored.name,
        identifier=stored.name,
    )
