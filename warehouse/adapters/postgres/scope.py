"""The relations that a piece of SQL can see. The warehouse itself says what columns they have."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from rootcase.warehouse.adapters.postgres.types import Type
from rootcase.warehouse.adapters.protocol import Failed, Untranslated
from rootcase.warehouse.sql.text import ident

Columns = list[tuple[str, Type]]


def refusal(what: object) -> Untranslated:
    return Untranslated(f"Translation Error: {what if isinstance(what, str) else type(what).__name__}")


def only(node: exp.Expr, *parts: str) -> None:
    """A part that is not expected would be dropped, which changes the meaning."""
    for part, value in node.args.items():
        if value and part not in parts:
            raise refusal(f"{part} in {type(node).__name__}")


def name_sql(name: exp.Expr) -> str:
    plain = not name.args.get("quoted") and re.fullmatch(r"[A-Za-z_]\w*", name.name)
    return name.name if plain else ident(name.name)


@dataclass
class Source:
    alias: str
    sql: str
    describe: Callable[[], Columns]

    @cached_property
    def columns(self) -> Columns:
        return self.describe()

    @cached_property
    def by_name(self) -> dict[str, tuple[str, Type]]:
        """Empty if it cannot be read by itself. The whole statement then says why."""
        with suppress(Failed):
            return {column[0].lower(): column for column in self.columns} | {c[0]: c for c in self.columns}
        return {}


@dataclass(frozen=True)
class Scope:
    describe: Callable[[str], Columns]
    query: Callable[[exp.Expr, "Scope"], str]
    """Translates a subquery."""
    verbatim: dict[str, str]
    ctes: tuple[str, ...] = ()
    """The WITH clauses around it, the outermost first."""
    sources: list[Source] = field(default_factory=list)
    outer: "Scope | None" = None
    lookups: list[str] | None = None
    """Joins that stand in for correlated subqueries, where the SELECT can take more."""

    def inside(self) -> "Scope":
        return replace(self, sources=[], outer=self, lookups=None)

    def columns_of(self, query: str) -> Columns:
        for clause in reversed(self.ctes):
            query = f"{clause} SELECT * FROM ({query}) AS _inner"
        return self.describe(query)

    def find(self, table: str, name: str) -> tuple[str, Type] | None:
        """DuckDB ignores the case of a name, even in quotes."""
        for source in self._visible():
            if table.lower() in ("", source.alias.lower()):
                found = source.by_name.get(name) or source.by_name.get(name.lower())
                if found or table:
                    return found
        return None

    def _visible(self) -> Iterator[Source]:
        yield from self.sources
        if self.outer:
            yield from self.outer._visible()
