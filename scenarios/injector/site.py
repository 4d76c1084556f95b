"""What a form of fault chooses from, and the extents that a fault in the data can have."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from random import Random
from typing import TypeVar

from duckdb import DuckDBPyConnection

from rootcase.scenarios.injector.change import Change
from rootcase.scenarios.injector.screen import UnfitError
from rootcase.scenarios.injector.survey import Column, Table, feeds, measure, one, through
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import literal

T = TypeVar("T")
EXTENTS = ("new", "new", "new segment", "new scattered", "period", "segment", "scattered", "past", "all")


@dataclass(frozen=True)
class Extent:
    sql: str
    words: str


@dataclass
class Site:
    project: Project
    db: DuckDBPyConnection
    """The project built on the new data, with no other change."""
    healthy: Path
    """The healthy build's warehouse."""
    tables: list[Table]
    edited: dict[str, str] = field(default_factory=dict)
    """The files that harmless edits have changed."""
    measured: dict[str, Table] = field(default_factory=dict)
    random: Random = field(default_factory=Random)

    def pick(self, options: Iterable[T]) -> T:
        if listed := list(options):
            return self.random.choice(listed)
        raise UnfitError

    def feed(self, wanted: Callable[[Table], object] = bool) -> Table:
        return self.pick(table for table in feeds(self.tables) if wanted(table))

    def column(self, wanted: Callable[[Column], object]) -> tuple[Table, Column]:
        """A column of a feed that the project's SQL mentions."""
        options = []
        for table in feeds(self.tables):
            words = self.words_below(table.id)
            options += [
                (table, c) for c in table.columns if c.filled and wanted(c) and c.name.lower() in words
            ]
        return self.pick(options)

    def words_below(self, node: str) -> set[str]:
        below = " ".join(self.project.nodes[each].sql or "" for each in self.project.downstream(node)).lower()
        return {*re.findall(r"\w+", below), *re.findall(r'"([^"]+)"', below)}

    def own(self, kind: str) -> list[Node]:
        """The project's own SQL nodes of a kind that have a check on or below them."""
        return [
            node
            for _, node in sorted(self.project.nodes.items())
            if node.kind == kind and node.package == self.project.name and node.sql
            if any(each.startswith("test.") for each in self.project.downstream(node.id))
        ]

    def table(self, node: Node) -> Table:
        if node.id not in self.measured:
            self.measured[node.id] = measure(self.db, node)
        return self.measured[node.id]

    def text(self, path: str) -> str:
        try:
            return self.edited.get(path) or (self.project.root / path).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise UnfitError from error

    def extent(self, table: Table, shapes: Iterable[str] = EXTENTS) -> Extent:
        shape = self.pick(s for s in shapes if table.new or not s.startswith(("new", "period")))
        if shape in ("new segment", "new scattered"):
            part = self.extent(table, [shape.removeprefix("new ")])
            return Extent(f"{table.new} and {part.sql}", f"{part.words} of the new data")
        if shape == "segment":
            column = self.pick(c for c in table.columns if len(c.values) > 1 and not c.is_time)
            return Extent(f"{column.sql} = {literal(self.pick(column.values))}", f"one {column.name}")
        if shape == "scattered":
            share = max(self.pick((2, 5, 10, 25)), min(50, 200 // table.rows))
            row = ", ".join(column.sql for column in ([table.key] if table.key else table.columns))
            return Extent(f"hash({row}, {self.random.randrange(1000)}) % 100 < {share}", "scattered rows")
        if shape in ("period", "past"):
            words = "a recent period" if shape == "period" else "a period in the past"
            return Extent(self._period(table, recent=shape == "period"), words)
        return Extent(str(table.new), "the new rows") if shape == "new" else Extent("true", "every row")

    def _period(self, table: Table, *, recent: bool) -> str:
        if not (clock := table.clock):
            column, parent = self.pick(link for link in table.links if link[1].clock)
            return through(column, parent, self._period(parent, recent=recent))
        rows = table.new if recent and table.new else f"not ({table.new or 'false'})"
        days = one(self.db, f"select list(distinct {clock.sql}::date) from {table.sql} where {rows}")
        days = sorted(days or [])
        start = self.pick(days)
        stop = start + timedelta(days=self.random.randint(1, max(2, len(days) // 10)))
        return f"{clock.sql} >= {literal(start)} and {clock.sql} < {literal(stop)}"


Form = Callable[[Site], Change]
"""Draws one candidate at random, or raises UnfitError."""
