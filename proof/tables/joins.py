"""Two tables, and the columns by which the rows of one find partners in the other."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rootcase.proof.tables.fields import Field
from rootcase.warehouse.sql.tree import Expr, all_of, cast, lookup, tree

if TYPE_CHECKING:
    from rootcase.proof.tables.table import Table


@dataclass(frozen=True)
class Side:
    table: "Table"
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
    """False where only the columns' common name, or the baseline, links the tables."""

    @property
    def id(self) -> str:
        return f"{','.join(self.near.columns)}>{self.far.table.id}:{','.join(self.far.columns)}".lower()

    @property
    def reverse(self) -> "Edge":
        return Edge(self.far, self.near, self.in_sql)

    @property
    def points_to_parent(self) -> bool:
        if len(self.near.fields) > 1 and not (self.near.is_key or self.far.is_key):
            return self.far.table.usual.rows < self.near.table.usual.rows
        return self.far.is_key

    @property
    def pairs(self) -> list[tuple[Expr, Expr]]:
        """The keys of the two sides, in types that can be compared."""
        return [_comparable(*pair) for pair in zip(self.near.fields, self.far.fields, strict=True)]

    def lookup(self, value: Expr, aggregate: str = "min") -> Expr:
        """For each row of `near`, the aggregate of a value of its partners."""
        return lookup(self.far.table.source, self.pairs, tree(f"{aggregate}({{}})", value))

    @property
    def unmatched(self) -> Expr:
        """Flags the rows of `near` that have a key and no partner."""
        filled = (tree("{} IS NOT NULL", field.sql) for field in self.near.fields)
        return all_of([*filled, tree("{} IS NULL", self.lookup(tree("1")))])


def _comparable(left: Field, right: Field) -> tuple[Expr, Expr]:
    if "time" in (left.family, right.family):
        return cast(left.sql, "DATE", safe=True), cast(right.sql, "DATE", safe=True)
    return (left.sql, right.sql) if left.family == right.family == "number" else (left.text, right.text)
