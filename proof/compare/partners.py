"""What a field used to equal, add up to or follow closely, and the rows that no longer do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.statistics import places
from rootcase.proof.tables.table import Table
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql.tree import Expr, lookup, tree

if TYPE_CHECKING:
    from rootcase.proof.compare.past import Past


@dataclass(frozen=True, eq=False)
class Link:
    """How a row finds its partners in a relation: its own keys, each with theirs."""

    source: Expr
    pairs: Sequence[tuple[Expr, Expr]]


@dataclass(frozen=True, eq=False)
class Term:
    value: Expr
    """An aggregate over the partners, where there is a link."""
    link: Link | None
    label: str
    origins: frozenset[ColumnRef]
    shared_by: tuple[Field, ...] = ()
    """The key of this table's rows that all have the same value of it, where several do."""
    from_model: bool = False
    single: bool = False
    """It is one value of one row, and no sum, which would change with lost rows too."""

    @cached_property
    def sql(self) -> Expr:
        return lookup(self.link.source, self.link.pairs, self.value) if self.link else self.value


@dataclass(frozen=True, eq=False)
class Partner:
    table: Table
    field: Field
    term: Term
    band: tuple[float, float]
    """What the field's position minus the term was, in healthy rows."""
    summed: bool = False
    """The term is what the field adds up to over the rows that share it."""
    weight: Field | None = None
    loose: bool = False
    """It agrees only to a few steps of rounding, so it shows the wrong rows but not their values."""

    @property
    def label(self) -> str:
        if not self.summed:
            return self.term.label
        times = f", times {self.weight.label}," if self.weight else ""
        return f"{self.term.label}, which it{times} adds up to"

    def gap(self, value: Expr | None = None) -> Expr:
        """By how much the row, with this value in the field, exceeds the partner. Null where it has none."""
        own = self.field.position_of(self.field.sql if value is None else value)
        if not self.summed:
            return tree("{} - {}", own, self.term.sql)
        total = tree("{} - {}", _siblings(self.table, self.term.shared_by, own, self.weight), self.term.sql)
        return tree("{} / nullif({}, 0)", total, self.weight.position) if self.weight else total

    @property
    def expected(self) -> Expr:
        """The position that would agree, if the other rows are right."""
        if not self.summed:
            return self.term.sql
        own = tree("coalesce({}, 0)", self.field.position)
        return tree("{} - {}", own, self.gap(own))

    @property
    def totals(self) -> list[Expr]:
        """Where it is summed: what the rows add up to, what they should, and how many they are."""
        key, own = self.term.shared_by, self.field.position
        return (
            [
                _siblings(self.table, key, own, self.weight),
                self.term.sql,
                _siblings(self.table, key, tree("1"), self.weight),
            ]
            if self.summed
            else []
        )

    def rounded(self, past: "Past") -> Expr:
        """The value that would agree, to the field's usual places."""
        digits = places(past.usual(self.field))
        return self.expected if digits is None else tree("round({}, {})", self.expected, digits)

    def disagrees(self, value: Expr | None = None) -> Expr:
        return tree("coalesce({} NOT BETWEEN {} AND {}, FALSE)", self.gap(value), *self.band)

    def takes(self, value: Expr) -> Expr:
        """Whether the row would agree with this value in it, and the other rows as they are."""
        return tree("{} - {} BETWEEN {} AND {}", self.field.position_of(value), self.expected, *self.band)


def weighted(value: Expr, weight: Field | None) -> Expr:
    return tree("sum(CAST({} AS DOUBLE) * {})", value, weight.position) if weight else tree("sum({})", value)


def _siblings(table: Table, key: Sequence[Field], value: Expr, weight: Field | None) -> Expr:
    return lookup(table.source, [(each.sql, each.sql) for each in key], weighted(value, weight))
