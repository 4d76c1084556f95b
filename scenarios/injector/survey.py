"""What the injector learns about a project's tables from their rows: keys, links, segments and time."""

import re
from dataclasses import dataclass, field
from typing import Any

from duckdb import DuckDBPyConnection

from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import ident, literal

MAX_SEGMENTS = 30
FEED_SEED_ROWS = 200
"""A seed with more rows than this is data, not configuration."""
_KEY_NAME = re.compile(r"(^|_)(id|code|sku|uuid)$|key$", re.IGNORECASE)
_FAMILIES = {
    "integer": r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?",
    "number": r"DECIMAL\(.*\)|DOUBLE|FLOAT",
    "text": "VARCHAR",
    "date": "DATE",
    "timestamp": r"TIMESTAMP[ A-Z_]*",
    "boolean": "BOOLEAN",
    "json": "JSON",
}


@dataclass
class Column:
    name: str
    type: str
    family: str
    filled: int = 0
    distinct: int = 0
    low: Any = None
    high: Any = None
    values: list[Any] = field(default_factory=list)
    """All of them, if they are few."""
    json_keys: list[str] = field(default_factory=list)
    is_key: bool = False
    """Whether it identifies rows, here or in another table."""

    @property
    def sql(self) -> str:
        return ident(self.name)

    @property
    def is_time(self) -> bool:
        return self.family in ("date", "timestamp")

    @property
    def is_measure(self) -> bool:
        return self.family in ("integer", "number") and not self.is_key


@dataclass(eq=False)
class Table:
    id: str
    sql: str
    rows: int
    columns: list[Column]
    file: str | None = None
    """The CSV file of a seed."""
    links: list[tuple[Column, "Table"]] = field(default_factory=list, repr=False)
    """Each column that holds another table's key."""
    new: str | None = None
    """A predicate for the rows that arrived after the healthy build."""

    @property
    def key(self) -> Column | None:
        return next((c for c in self.columns if c.is_key and c.distinct == self.rows), None)

    @property
    def clock(self) -> Column | None:
        return next((c for c in self.columns if c.is_time and c.filled == self.rows), None)


def one(db: DuckDBPyConnection, sql: str) -> Any:
    return db.execute(sql).fetchall()[0][0]


def measure(db: DuckDBPyConnection, node: Node) -> Table:
    assert node.relation
    name = node.relation.sql
    columns = [
        Column(column, type_, next((f for f, types in _FAMILIES.items() if re.fullmatch(types, type_)), ""))
        for column, type_, *_ in db.execute(f"describe {name}").fetchall()
    ]
    known = [column for column in columns if column.family]
    parts = [
        f"(count({c}), count(distinct {c}), min({c}), max({c}), min(distinct {c}, {MAX_SEGMENTS}))"
        for c in (column.sql for column in known)
    ]
    [(rows, *found)] = db.execute(f"select {', '.join(['count(*)', *parts])} from {name}").fetchall()
    for column, (filled, distinct, low, high, values) in zip(known, found, strict=True):
        column.filled, column.distinct, column.low, column.high = filled, distinct, low, high
        if column.family == "text" and str(low).startswith("{") and str(high).startswith("{"):
            column.family = "json"
        if column.family == "json":
            paths = f"select distinct fullkey from (from {name} where json_valid({column.sql}) limit 500) t, "
            paths += f"json_tree(t.{column.sql}) j where j.atom is not null order by 1"
            column.json_keys = [p for (p,) in db.execute(paths).fetchall() if re.fullmatch(r"\$[.\w]+", p)]
        elif distinct <= MAX_SEGMENTS:
            column.values = values or []
        column.is_key = column.family in ("integer", "text") and bool(
            _KEY_NAME.search(column.name) or (column is columns[0] and distinct == rows)
        )
    return Table(node.id, name, rows, columns)


def raw_tables(db: DuckDBPyConnection, project: Project) -> list[Table]:
    """The sources and seeds that are tables in the warehouse, hold rows, and that something reads."""
    listed = "select lower(database_name), lower(schema_name), lower(table_name) from duckdb_tables()"
    stored = set(db.execute(listed).fetchall())
    places = {
        node.id: (node.relation.database.lower(), node.relation.schema.lower(), node.relation.name.lower())
        for _, node in sorted(project.nodes.items())
        if node.relation and node.kind in ("source", "seed")
    }
    seeds = {places[n.id]: n for n in project.nodes.values() if n.kind == "seed"}
    tables = []
    for node_id, place in places.items():
        seed = seeds.get(place)
        if place in stored and project.children[node_id] and not (seed and seed.package != project.name):
            table = measure(db, project.nodes[node_id])
            table.file = seed.path if seed else None
            if table.rows:
                tables.append(table)
    for table in tables:
        for column in table.columns:
            if column is not table.key and (parent := _parent(db, table, column, tables)):
                table.links.append((column, parent))
                column.is_key = True
    return tables


def feeds(tables: list[Table]) -> list[Table]:
    """The tables in which data arrives."""
    found = [table for table in tables if table.id.startswith("source.") or table.rows > FEED_SEED_ROWS]
    return found if any(table.id.startswith("source.") for table in found) else tables


def _parent(db: DuckDBPyConnection, table: Table, column: Column, tables: list[Table]) -> Table | None:
    """The table whose key holds every value: the one named alike, else the one that is used most fully."""
    stem = re.sub(r"^[a-z]{1,2}_|_?(id|key)$", "", column.name.lower())
    ranked = []
    for other in tables:
        key = other.key
        if other is table or not key or key.family != column.family or not column.filled:
            continue
        named = bool(stem) and (stem in key.name.lower() or stem in other.id.rpartition(".")[2].lower())
        used = column.distinct / other.rows
        within = key.low <= column.low and column.high <= key.high and used <= 1
        if within and (
            (named and (column.is_key or column.family == "text")) or (column.is_key and used > 0.2)
        ):
            ranked.append((named, used, other, key))
    for _, _, other, key in sorted(ranked, key=lambda each: each[:2], reverse=True):
        unmatched = f"{column.sql} not in (select {key.sql} from {other.sql})"
        if not one(db, f"select count(*) from {table.sql} where {unmatched}"):
            return other
    return None


def through(column: Column, parent: Table, predicate: str) -> str:
    """The rows whose parent meets a predicate."""
    assert parent.key
    return f"{column.sql} in (select {parent.key.sql} from {parent.sql} where {predicate})"


def family(root: Table, predicate: str, tables: list[Table]) -> dict[Table, str]:
    """Some rows of a table, and all the rows that hang from them. Parents come first."""
    found = {root: predicate}
    for _ in tables:
        for table in tables:
            if table not in found and (links := [(c, p) for c, p in table.links if p in found]):
                found[table] = " or ".join(through(column, parent, found[parent]) for column, parent in links)
    return found


def mark_new_rows(db: DuckDBPyConnection, tables: list[Table], healthy: list[Table]) -> None:
    """Give each table that grew the predicate that covers most of its new rows, and no more than those."""
    before = {table.id: table for table in healthy}
    covered = dict.fromkeys(tables, 0)
    for through_parents in (False, True):
        for table in (table for table in tables if table.id in before):
            was = before[table.id]
            if through_parents:
                options = [
                    through(column, parent, parent.new) for column, parent in table.links if parent.new
                ]
            else:
                ordered = [c for c in was.columns if c.filled and (c.is_time or c.is_key)]
                options = [f"{column.sql} > {literal(column.high)}" for column in ordered]
            for option in options:
                rows = one(db, f"select count(*) from {table.sql} where {option}")
                if covered[table] < rows <= table.rows - was.rows:
                    covered[table], table.new = rows, option
