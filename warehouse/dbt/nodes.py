"""A dbt project as plain types."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from rootcase.warehouse.drivers.protocol import adapter_of
from rootcase.warehouse.sql.text import DIALECT

NodeKind = Literal["source", "seed", "snapshot", "model", "test", "exposure"]
RunStatus = Literal["pass", "warn", "fail", "error", "skipped"]


@dataclass(frozen=True)
class Relation:
    """Where an asset lives in the warehouse. The parts are unquoted."""

    database: str
    schema: str
    name: str
    sql: str
    """The text that dbt writes for it in compiled SQL."""


@dataclass(frozen=True)
class Column:
    """A column as the project's YAML describes it. The name is unquoted."""

    name: str
    description: str = ""
    data_type: str | None = None
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TestSpec:
    """How a dbt test decides. `generic` is None for a singular test."""

    generic: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    attached_to: str | None = None
    column: str | None = None
    severity: Literal["error", "warn"] = "error"
    where: str | None = None
    limit: int | None = None
    fail_calc: str = "count(*)"
    warn_if: str = "!= 0"
    error_if: str = "!= 0"
    fixtures: dict[str, str] | None = None
    """For a unit test, the SELECT in place of each input of its model. Empty if its own SQL has them."""


@dataclass(frozen=True)
class Contract:
    """What a model must give in order to be built."""

    types: dict[str, str]
    not_null: tuple[str, ...] = ()
    unique: tuple[tuple[str, ...], ...] = ()
    checks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Freshness:
    """A source's declared freshness."""

    loaded_at: str | None
    error_after_seconds: float | None
    filter: str | None = None


@dataclass(frozen=True)
class Node:
    id: str
    kind: NodeKind
    name: str
    package: str = ""
    path: str = ""
    """The source file, relative to its package's root, with forward slashes."""
    parents: tuple[str, ...] = ()
    macros: tuple[str, ...] = ()
    relation: Relation | None = None
    """None for ephemeral models, tests and exposures."""
    materialized: str = ""
    source_code: str = ""
    sql: str | None = None
    """Compiled SQL as dbt wrote it. None where there is none, as for a Python model."""
    description: str = ""
    columns: dict[str, Column] = field(default_factory=dict)
    """By lower-case name."""
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] = field(default_factory=dict)
    owners: tuple[str, ...] = ()
    config: dict[str, Any] = field(default_factory=dict)
    test: TestSpec | None = None
    freshness: Freshness | None = None
    contract: Contract | None = None
    partial: bool = False
    """It was last built with `--empty` or `--sample`. Its `sql` is that of a whole build."""

    @property
    def is_unit_test(self) -> bool:
        return self.test is not None and self.test.fixtures is not None

    @property
    def label(self) -> str:
        """A short name for people: `raw.orders` for a source, `orders` for a model."""
        return self.id.split(".", 2)[2] if self.kind == "source" else self.name


@dataclass(frozen=True)
class Macro:
    id: str
    package: str
    path: str
    source_code: str
    macros: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    """What the last run said of one node. `message` can quote data, so mask it before it is kept."""

    status: RunStatus
    message: str = ""
    failures: int | None = None


@dataclass(frozen=True)
class Run:
    """The last dbt run, with the last source freshness check under the sources' ids."""

    id: str
    finished_at: datetime
    results: dict[str, Result]
    partial: bool = False
    """It ran with `--empty` or `--sample`, so that a pass in it says nothing of the real data."""


@dataclass(frozen=True)
class Project:
    name: str
    root: Path
    target_dir: Path
    adapter: str
    nodes: dict[str, Node]
    macros: dict[str, Macro] = field(default_factory=dict)
    built_in: tuple[str, str] = ("", "")
    """The database and the default schema of the run's target, as far as its relations show them."""

    @property
    def dialect(self) -> str:
        """sqlglot's name for the SQL of its models. The engine's own, if Rootcase has no adapter for it."""
        adapter = adapter_of(self.adapter)
        return adapter.dialect if adapter else DIALECT

    @cached_property
    def templates(self) -> dict[Any, Any]:
        """For `Template.of`, since lineage and replays each cut up the same SQL."""
        return {}

    @cached_property
    def children(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {node: [] for node in self.nodes}
        for node in self.nodes.values():
            for parent in node.parents:
                found[parent].append(node.id)
        return found

    def upstream(self, *ids: str) -> list[str]:
        """These nodes and all that they depend on, parents first."""
        order: dict[str, None] = {}
        entered: set[str] = set()
        stack = [(node, False) for node in reversed(ids)]
        while stack:
            node, expanded = stack.pop()
            if expanded:
                order[node] = None
            elif node not in entered:
                entered.add(node)
                stack.append((node, True))
                stack.extend((parent, False) for parent in self.nodes[node].parents)
        return list(order)

    def downstream(self, *ids: str) -> set[str]:
        """These nodes and all that depends on them."""
        seen, stack = set(ids), list(ids)
        while stack:
            for child in self.children[stack.pop()]:
                if child not in seen:
                    seen.add(child)
                    stack.append(child)
        return seen
