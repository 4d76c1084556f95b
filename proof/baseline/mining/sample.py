"""What the miners share: the earlier part of a table, and the support that a rule needs."""

from collections.abc import Sequence
from typing import Any

from rootcase.cases.models.finding import Invariant
from rootcase.proof.baseline.records import Learned, Shape
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.profile import LEVELS, row_hash
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql.text import DIALECT
from rootcase.warehouse.sql.tree import Expr, tree
from rootcase.warehouse.turns import once

MIN_ROWS = 100
"""A rule that fewer rows bear out is more likely an accident than a law."""
EARLIER_SHARE = 0.7
NEAR = 0.01
"""The share of its rows that may repeat in a near-key."""


class Sample:
    """A table, split into an earlier part to learn from and a later part to test on."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.edges = table.edges
        self.columns = table.columns
        self.ids = [field for field in self.columns if table.identifies(field) or self._is_serial(field)]
        """The columns that name something. New values of these are to be expected."""
        numbers = (field for field in self.columns if field.family == "number" and field not in self.ids)
        self.quantities = [field for field in numbers if self.filled(field) >= MIN_ROWS]

    def filled(self, field: Field) -> int:
        return self.table.now.rows - self.table.stats(field).nulls

    def _is_serial(self, field: Field) -> bool:
        """A code or a dense count that tells rows apart. Amounts and free text do so only by chance."""
        stats, filled = self.table.stats(field), self.filled(field)
        if field.private or filled < MIN_ROWS or self.table.now.repeats(field.key) > NEAR * filled:
            return False
        if field.integer:
            return (stats.high or 0) - (stats.low or 0) < 3 * filled
        spells = any(each.parsed and each.column == field.column for each in self.table.fields)
        formats = list(stats.formats or ())
        return not spells and len(formats) == 1 and "9" in formats[0]

    @once
    def position(self) -> Expr:
        """The order of arrival. A table that shows none is split at random."""
        axis = self.table.clock or self.table.counter
        return axis.position if axis else tree("{} % 100", row_hash(self.columns))

    @once
    def earlier(self) -> Expr:
        axis = self.table.clock or self.table.counter
        quantiles = self.table.stats(axis).quantiles if axis else []
        return tree(
            "{} <= {}",
            self.position,
            quantiles[LEVELS.index(EARLIER_SHARE) - 1] if quantiles else 100 * EARLIER_SHARE,
        )

    def measure(self, what: str, cells: Sequence[Expr]) -> list[Any]:
        return self.table.aggregate(cells, f"{what} of {self.table.label}")

    def seen_earlier(self, text: Expr, what: str) -> list[str]:
        select = "SELECT DISTINCT {0} FROM {1} AS t WHERE {2} AND {0} IS NOT NULL"
        found = self.table.ask(
            tree(select, text, self.table.source, self.earlier), f"{what} of {self.table.label}"
        )
        return sorted(value for (value,) in found.rows)

    def flagged(self, shape: Shape, fields: Sequence[Field], statement: str, flag: Expr) -> Learned:
        """A rule that the rows with this flag break."""
        columns = [field.column for field in fields]
        return learned(
            shape,
            ",".join(columns),
            rules.flagged(self.table.node, statement, flag, "learned", columns),
            flag,
        )


def learned(shape: Shape, subject: str, invariant: Invariant, flag: Expr) -> Learned:
    return Learned(shape=shape, subject=subject, invariant=invariant, flag=flag.sql(DIALECT))
