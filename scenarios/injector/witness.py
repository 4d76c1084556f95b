"""Decides whether anything but a check knows the values that a fault replaced."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

import duckdb

from rootcase.scenarios.injector.change import Change, Rewrite
from rootcase.scenarios.injector.site import Site
from rootcase.scenarios.injector.survey import Column, Table, one
from rootcase.warehouse.sql.text import literal

AGREEING = 0.99
"""A partner equals the column in at least this share of the rows."""
ROUNDING = 0.0001
"""Two totals agree if they differ by less than this share."""


class Witnesses:
    def __init__(self, site: Site) -> None:
        self._site = site

    def of(self, change: Change) -> str:
        """In words. Empty when there is none."""
        if change.edit or change.origin.asset.startswith("seed."):
            return "The file as it was"
        if change.origin.asset.startswith("model."):
            return "A full refresh"
        swapped = len(change.rewrites) > 1
        for rewrite in change.rewrites:
            lossless = swapped or self._is_lossless(rewrite)
            if lossless and rewrite.evident:
                return "One exact transform restores the healthy values"
            if partner := self._partner(rewrite, [each.column for each in change.rewrites]):
                return f"It equalled {partner}"
            if lossless and (total := self._total(rewrite.table, rewrite.column)):
                return f"Its total agreed with another in {total}"
        return change.witness

    def _holds(self, sql: str) -> bool:
        with suppress(duckdb.Error):  # Types that cannot be compared do not agree.
            return bool(one(self._site.db, sql))
        return False

    def _is_lossless(self, rewrite: Rewrite) -> bool:
        if not rewrite.inverse:
            return False
        column = rewrite.column
        back = f"cast({rewrite.inverse.replace('{}', f'({rewrite.value})')} as {column.type})"
        same = f"{back} = {column.sql}"
        if column.type in ("DOUBLE", "FLOAT"):
            same = f"abs({back} - {column.sql}) <= 1e-9 * abs({column.sql})"
        return self._holds(f"select bool_and({same}) from {rewrite.table.sql} where {rewrite.rows}")

    def _partner(self, rewrite: Rewrite, changed: list[Column]) -> str:
        """A value of the same row or of a linked one, or a product of two, that gives the column back."""
        table, column = rewrite.table, rewrite.column
        if column.distinct < 2:
            return ""
        own = _values("t", table, column, without=changed)
        for join, theirs in (("", {}), *self._linked(table, column, changed)):
            values = dict(theirs or own)
            if column.is_measure:
                pairs = combinations((own | theirs).items(), 2)
                values |= {f"{a} times {b}": f"{x} * {y}" for (a, x), (b, y) in pairs if b in values}
            for name, value in values.items():
                agrees = f"avg(({value} is not distinct from t.{column.sql})::int) >= {AGREEING}"
                if all(
                    self._holds(f"select {agrees} from (from {table.sql} where {rows}) t {join}")
                    for rows in (rewrite.rows, "true")
                ):
                    return name
        return ""

    def _linked(
        self, table: Table, column: Column, changed: list[Column]
    ) -> Iterator[tuple[str, dict[str, str]]]:
        """Each join to a parent or a child that the fault leaves intact, and the values that it brings."""
        links: list[tuple[Column | None, Table, Column | None]]
        links = [(own, parent, parent.key) for own, parent in table.links]
        links += [(table.key, t, theirs) for t in self._site.tables for theirs, p in t.links if p is table]
        for own, other, theirs in links:
            if own and theirs and own not in changed:
                yield f"left join {other.sql} o on o.{theirs.sql} = t.{own.sql}", _values("o", other, column)

    def _total(self, table: Table, column: Column) -> str:
        """A model with two columns that both hold this one's sum for some key."""
        site = self._site
        below = site.project.downstream(table.id)
        models = [node for node in site.own("model") if node.id in below and node.materialized == "table"]
        for model in map(site.table, models if column.is_measure else ()):
            for key in (key for key in table.columns if key.is_key and model.key):
                assert model.key
                sums = f"select {key.sql} as k, sum({column.sql}) as total from {table.sql} group by 1"
                agreeing = sum(
                    self._holds(
                        f"select avg((abs(m.{each.sql} - s.total) <= {ROUNDING} * abs(s.total))::int) "
                        f">= {AGREEING} from {model.sql} m join ({sums}) s on s.k = m.{model.key.sql}"
                    )
                    for each in model.columns
                    if each.is_measure
                )
                if agreeing > 1:
                    return model.id
        return ""


def _values(alias: str, table: Table, like: Column, without: list[Column] | None = None) -> dict[str, str]:
    """By name, the table's columns and JSON values that are of the same sort as a column."""
    found, label = {}, table.id.rpartition(".")[2]
    for each in (each for each in table.columns if each not in (without or ())):
        name, sql = f"{label}.{each.name}", f"{alias}.{each.sql}"
        if each.is_measure if like.is_measure else each.family == like.family:
            found[name] = sql
        elif (each.family, like.family) == ("timestamp", "date"):
            found[name] = f"{sql}::date"
        for path in each.json_keys:
            found[name + path[1:]] = f"try_cast({sql} ->> {literal(path)} as {like.type})"
    return found
