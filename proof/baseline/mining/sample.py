"""What the miners share: the earlier part of a table, and the support that a rule needs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from rootcase.proof import rules
from rootcase.proof.baseline.records import Learned, Shape
from rootcase.proof.tables.edges import Edge
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.profile import MANY_ROWS
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql import literal

MIN_ROWS = 100
"""A rule that fewer rows bear out is more likely an accident than a law."""
EARLIER_SHARE = 0.7
EARLIER = "rootcase_earlier"


class Sample:
    """A table, split into an earlier part to learn from and a later part to test on."""

    def __init__(self, table: Table, edges: Sequence[Edge]) -> None:
        self.table = table
        self.edges = [edge for edge in edges if edge.near.table is table]
        self.columns = [field for field in table.fields if field.plain]

    def filled(self, field: Field) -> int:
        return self.table.now.rows - self.table.stats(field).nulls

    @cached_property
    def ids(self) -> list[Field]:
        """The columns that name something. New values of these are to be expected."""
        joined = {field for edge in self.edges for field in edge.near.fields if field.family != "time"}
        own = self.table.now.own_ids
        return [field for field in self.columns if field.identifies or field in joined or field.key in own]

    @cached_property
    def quantities(self) -> list[Field]:
        return [
            field
            for field in self.columns
            if field.family == "number"
            and field not in self.ids
            and not field.from_loader
            and self.filled(field) >= MIN_ROWS
        ]

    @cached_property
    def position(self) -> str:
        """The order of arrival. A table that shows none is split at random."""
        axis = self.table.clock or self.table.counter
        return axis.position if axis else f"hash({', '.join(field.sql for field in self.columns)})"

    @cached_property
    def earlier(self) -> str:
        """A predicate over `t`."""
        table = self.table
        cut = f"SELECT quantile_disc({self.position}, {EARLIER_SHARE}) FROM {table.source} AS t"
        # Several miners use it, and in a large table it costs as much as their own scans.
        if table.now.rows > MANY_ROWS and (table.clock or table.counter):
            cut = literal(table.ask(cut, f"where the earlier part of {table.label} ends").value)
        return f"({self.position} <= ({cut}))"

    def measure(self, what: str, values: Sequence[str]) -> tuple[Any, ...]:
        """One scan, in which `EARLIER` marks the earlier part."""
        if not values:
            return ()
        rows = f"(SELECT *, {self.earlier} AS {EARLIER} FROM {self.table.source} AS t)"
        sql = f"SELECT count(*), {', '.join(values)} FROM {rows} AS t"
        return self.table.ask(sql, f"{what} of {self.table.label}").one[1:]

    def flagged(self, shape: Shape, fields: Sequence[Field], statement: str, flag: str) -> Learned:
        """A rule that the rows with this flag break."""
        columns = [field.column for field in fields]
        sql = f"SELECT * FROM {self.table.source} AS t WHERE {flag}"
        invariant = rules.custom(self.table.node, statement, sql, "learned", columns)
        return Learned(shape=shape, subject=",".join(columns), invariant=invariant, flag=flag)
