"""A table as the warehouse still remembers it, beside its present rows."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from rootcase.proof.tables.fields import Field, batches
from rootcase.proof.tables.table import Table
from rootcase.warehouse.connection import Warehouse
from rootcase.warehouse.relations import Write
from rootcase.warehouse.sql.tree import Expr, all_of, column, count_if, lookup, named, relation, tree

WINDOW = timedelta(hours=23)
"""How far back to look where no healthy build is known. Snowflake keeps a day."""
_KEEPING = ("append", "replace", "copy into")
"""Writes that leave every row as it was. Iceberg's `replace` only compacts files."""


class Moved(NamedTuple):
    rows: int
    keys: Expr
    """Holds for those rows and for few others, so that the warehouse can skip files."""


@dataclass(eq=False)
class Version:
    table: Table
    key: Field
    source: Expr
    fields: list[Field]
    """The columns that it shares with the present table."""
    at: datetime
    healthy: bool
    """A build is known to have passed on it."""
    before: Expr | None
    """A still earlier version."""

    @property
    def words(self) -> str:
        when = f"{self.at:%Y-%m-%d %H:%M:%S} UTC"
        return f"the last healthy build ({when})" if self.healthy else when

    @property
    def witness(self) -> str:
        return f"the table as of {self.words}, which the warehouse still keeps"

    @cached_property
    def moved(self) -> dict[Field | None, Moved]:
        """The rows in which each column was altered, and under None those that are gone."""
        return self._compare(self.source, self.table.source, self.fields)

    def is_routine(self, field: Field) -> bool:
        """Whether the column was altered in place before then, too."""
        return self.before is not None and field in self._compare(self.before, self.source, [field])

    def _compare(self, old: Expr, new: Expr, fields: list[Field]) -> dict[Field | None, Moved]:
        key, found = self.key, dict[Field | None, Moved]()
        then, bounded = column(key.column, "o"), key.integer and not key.private
        kept, select = tree("{} IS NOT NULL", key.sql), "SELECT {} FROM {} AS o LEFT JOIN {} AS t ON {} = {}"
        tests: dict[Field | None, Expr] = {None: tree("NOT {} AND {} IS NOT NULL", kept, then)}
        tests |= {
            f: tree("{} AND {} IS DISTINCT FROM {}", kept, f.sql, column(f.column, "o")) for f in fields
        }
        for batch in batches(list(tests)):
            ends = [tree("CASE WHEN {} THEN {} END", tests[each], then if bounded else 0) for each in batch]
            cells = [tree(f"{each}({{}})", end) for end in ends for each in ("count", "min", "max")]
            query = tree(select, cells, old, new, key.sql, then)
            row = self.table.ask(query, f"rows of {self.table.label} that differ from an earlier version").one
            for field, rows, low, high in zip(batch, row[::3], row[1::3], row[2::3], strict=True):
                if rows:
                    keys = tree("{} BETWEEN {} AND {}", key.sql, low, high) if bounded else kept
                    found[field] = Moved(rows, keys)
        return found

    def rows(self, source: Expr, field: Field | None) -> Expr:
        return tree("SELECT * FROM {} AS t WHERE {}", source, self.moved[field].keys)

    def earlier(self, field: Field, aggregate: Expr | None = None) -> Expr:
        """The value that each altered row had."""
        pairs = [(self.key.sql, self.key.sql)]
        value = (
            tree("min({})", field.sql) if field.family != "flag" else field.typed(tree("min({})", field.text))
        )
        return lookup(self.rows(self.source, field), pairs, aggregate or value)

    def altered(self, field: Field) -> Expr:
        once = tree("{} = 1", self.earlier(field, tree("count(*)")))
        return all_of([once, tree("{} IS DISTINCT FROM {}", field.sql, self.earlier(field))])

    @cached_property
    def gone(self) -> Expr:
        present = tree(
            "SELECT {} FROM {} AS t WHERE {}", self.key.sql, self.table.source, self.moved[None].keys
        )
        cells = [
            named(each.sql if each in self.fields else each.typed(None), each.column)
            for each in self.table.columns
        ]
        select = "SELECT {} FROM {} AS t WHERE {} NOT IN ({})"
        return tree(select, cells, self.rows(self.source, None), self.key.sql, present)

    def rekeyed(self) -> bool:
        """Whether rows that are gone have come back under other keys, or under none."""
        rows = self.table.ask(
            tree("SELECT count(*) FROM {} AS t", self.source), "the earlier count of rows"
        ).value
        if self.table.now.rows == rows - self.moved[None].rows:  # No row is new.
            return False
        content = [each.sql for each in self.fields if each != self.key] or [tree("1")]
        known = tree("SELECT {} FROM {} AS t WHERE {} IS NOT NULL", self.key.sql, self.source, self.key.sql)
        twins = tree("hash({0}) IN (SELECT hash({0}) FROM {1} AS t)", content, self.gone)
        new = tree("{0} IS NULL OR {0} NOT IN ({1})", self.key.sql, known)
        alike, blank = count_if(all_of([twins, new])), count_if(tree("{} IS NULL", self.key.sql))
        return any(
            self.table.aggregate([alike, blank], f"whether the lost rows of {self.table.label} are back")
        )


def version_of(warehouse: Warehouse, table: Table, healthy_at: datetime | None) -> Version | None:
    """None where there is no time travel, no key, or no write since then that could have changed a row."""
    stored, key = table.node.relation, table.own_id
    if not (warehouse.adapter.as_of and stored and key) or table.node.kind == "snapshot":
        return None
    at = healthy_at or datetime.now(UTC) - WINDOW
    writes = warehouse.relations.writes(stored) if "{version}" in warehouse.adapter.as_of else []
    versions: list[Write | None] = [None, None]
    if writes:
        changes = [index for index, write in enumerate(writes[:-1]) if write.operation not in _KEEPING]
        if not (since := [index for index in changes if writes[index].at > at]):
            return None
        start = next((i for i, write in enumerate(writes) if write.at <= at), 0) if healthy_at else 0
        then = start or since[-1] + 1
        versions = [writes[then], next((writes[index + 1] for index in changes if index >= then), None)]
        at, healthy_at = (at, healthy_at) if start else (writes[then].at, None)
    old, older = (
        warehouse.relations.as_of(stored, moment, write and write.version)
        for moment, write in zip((at, at - WINDOW), versions, strict=True)
    )
    # Replacing a table can lose its history, and so can time.
    if old is None or not (columns := warehouse.columns(old)) or columns.get(key.column) != key.type:
        return None
    shared = [each for each in table.columns if columns.get(each.column) == each.type]
    before = relation(older.sql) if older and warehouse.columns(older) else None
    return Version(table, key, relation(old.sql), shared, at, healthy_at is not None, before)
