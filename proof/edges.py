"""Pairs of tables whose rows should find each other, as the SQL and the column names imply."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from rootcase.proof.fields import Field
from rootcase.proof.table import Relative, Table, comparable
from rootcase.warehouse.lineage.graph import ColumnRef, Join
from rootcase.warehouse.lineage.tracer import Lineage

MAX_PARENTS = 3


@dataclass(frozen=True)
class Side:
    table: Table
    fields: tuple[Field, ...]

    @property
    def columns(self) -> list[str]:
        return [field.column for field in self.fields]

    @property
    def label(self) -> str:
        return f"{self.table.label}.{', '.join(self.columns)}"

    @property
    def is_key(self) -> bool:
        return any(self.table.is_key(field) for field in self.fields)


@dataclass(frozen=True)
class Edge:
    """The rows of `near` look for partners in `far`. Each join gives an edge in both directions."""

    near: Side
    far: Side
    in_sql: bool = True

    @property
    def id(self) -> str:
        return f"{','.join(self.near.columns)}>{self.far.table.id}:{','.join(self.far.columns)}".lower()

    @property
    def reverse(self) -> "Edge":
        return Edge(self.far, self.near, self.in_sql)

    @property
    def points_to_parent(self) -> bool:
        if len(self.near.fields) > 1 and not (self.near.is_key or self.far.is_key):
            return self.far.table.now.rows < self.near.table.now.rows
        return self.far.is_key

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [comparable(*pair) for pair in zip(self.near.fields, self.far.fields, strict=True)]

    @property
    def unmatched(self) -> str:
        """SQL that flags the rows of `near` that have a key and no partner."""
        keys = ", ".join(f"{far} AS k{index}" for index, (_, far) in enumerate(self.pairs))
        match = " AND ".join(f"partner.k{index} = {near}" for index, (near, _) in enumerate(self.pairs))
        filled = " AND ".join(f"{field.sql} IS NOT NULL" for field in self.near.fields)
        # A join on a value that many partners share would otherwise visit each of them for every row.
        keys = keys if self.far.is_key else f"DISTINCT {keys}"
        partners = f"(SELECT {keys} FROM {self.far.table.source} AS t) AS partner"
        return f"({filled} AND NOT EXISTS (SELECT 1 FROM {partners} WHERE {match}))"

    @property
    def before(self) -> int | None:
        """How many rows were unmatched in the healthy build."""
        healthy = self.near.table.healthy
        return healthy.unmatched.get(self.id) if healthy else None


def sides(lineage: Lineage, tables: Mapping[str, Table], refs: Sequence[ColumnRef]) -> Iterator[Side]:
    """The tables that these columns are all copied from."""
    for origins in product(*(sorted(lineage.origins(ref)) for ref in refs)):
        assets = {origin.asset for origin in origins}
        if len(assets) == 1 and (table := tables.get(assets.pop())):
            fields = [table.column(origin.column) for origin in origins]
            if all(fields):
                yield Side(table, tuple(field for field in fields if field))


def find_edges(lineage: Lineage, tables: Mapping[str, Table], joins: Iterable[Join]) -> list[Edge]:
    found: dict[frozenset[Side], Edge] = {}
    for join in joins:
        for near, far in product(sides(lineage, tables, join.left), sides(lineage, tables, join.right)):
            if near != far:
                found.setdefault(frozenset((near, far)), Edge(near, far))
    for edge in _named_alike(list(tables.values())):
        found.setdefault(frozenset((edge.near, edge.far)), edge)
    return [each for edge in found.values() for each in (edge, edge.reverse)]


def relate(edges: Iterable[Edge]) -> None:
    """Tells each table its parents and children."""
    for edge in sorted(edges, key=lambda edge: -edge.far.table.now.rows):
        child, parent = edge.near.table, edge.far.table
        simple = len(edge.near.fields) == 1 and edge.near.fields[0].family != "time"
        if simple and edge.far.is_key and child is not parent and len(child.parents) < MAX_PARENTS:
            together = parent.now.rows * 12 >= child.now.rows
            key, pointer = edge.far.fields[0], edge.near.fields[0]
            child.parents.append(Relative(parent, key, pointer, together, f"parent{len(child.parents)}"))
            parent.children.append(Relative(child, pointer, key, together, f"child{len(parent.children)}"))


def _named_alike(tables: list[Table]) -> Iterator[Edge]:
    """`order_id` points to the own id of `orders`, be that `id` or `order_id`."""
    for parent in tables:
        for key in (field for field in parent.fields if field.key in parent.now.own_ids):
            noun = re.sub(r"ies$", "y", parent.node.name.lower().removeprefix("raw_")).removesuffix("s")
            name = f"{noun}_id" if key.column.lower() == "id" else key.column
            for child in tables:
                pointer = child.column(name)
                if child is not parent and pointer and pointer.identifies and not child.is_key(pointer):
                    yield Edge(Side(child, (pointer,)), Side(parent, (key,)), in_sql=False)
