"""A table that a fault can start in, as it is now and as it was when healthy.

A column's role comes from its values and from how the project's SQL uses it, never from its name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from rootcase.proof.baseline.records import Healthy
from rootcase.proof.change import Rewrite
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.tables.fields import Ask, Field, batches
from rootcase.proof.tables.fingerprints import Fingerprints
from rootcase.proof.tables.growth import Contents, Growth, contents
from rootcase.proof.tables.joins import Edge
from rootcase.proof.tables.profile import LARGE, FieldProfile, Profile, extended, measure, row_hash
from rootcase.proof.tables.regions import Axis, Region, Segment
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.narrowing import bound_of, looked_up_for, narrowed
from rootcase.warehouse.sql.tree import (
    TRUE,
    Expr,
    all_of,
    cast,
    column,
    count_if,
    named,
    numbered,
    tree,
    unless,
)
from rootcase.warehouse.turns import for_each, once

MAX_SEGMENT_VALUES = 50
MAX_SEGMENTS = 8
SAMPLE_ROWS = 1000
SCRAMBLE = 1_000_003
MAX_GROWTH = 1.5
"""A table is measured whole again once it is this many times as large, so that no estimate drifts far."""


@dataclass(eq=False)
class Table:
    node: Node
    ask: Ask
    fields: list[Field]
    healthy: Healthy | None
    edges: list[Edge] = field(default_factory=list)
    """Those that start here."""
    joined: set[str] = field(default_factory=set)
    """The lower-case columns on which some SQL matches rows."""

    @property
    def id(self) -> str:
        return self.node.id

    @property
    def label(self) -> str:
        return self.node.label

    @once
    def source(self) -> Expr:
        return source_of(self.node)

    @once
    def now(self) -> Profile:
        if self.then and self.growth and self.is_extended:
            if not self.growth.rows:
                return self.then
            return extended(self.ask, self.source, self.label, self.fields, self.then, self.growth.new)
        return measure(self.ask, self.source, self.label, self.fields)

    @once
    def contents(self) -> Contents:
        columns = {field.column: field.type for field in self.columns}
        return contents(self.ask, self.source, self.label, columns, self.healthy)

    @property
    def growth(self) -> Growth | None:
        """None unless it still has every row of its healthy build, unchanged, and all others came later."""
        return self.contents.growth if self.healthy and self.healthy.seal else None

    def grew_with(self, other: "Table") -> bool:
        """Whether both have only gained rows, since one and the same healthy build."""
        runs = {each.healthy.run_id if each.healthy and each.growth else None for each in (self, other)}
        return len(runs) == 1 and None not in runs

    @property
    def is_recorded(self) -> bool:
        """Whether the baseline describes its older rows just as measuring them would."""
        seal, then = self.healthy.seal if self.healthy else None, self.then
        return bool(
            (seal and then and self.growth)
            and then.rows + self.growth.rows <= MAX_GROWTH * seal.measured_rows
            and [(key, each.type) for key, each in then.fields.items()]
            == [(f.key, f.type) for f in self.fields]
            and seal.private == [field.key for field in self.fields if field.private]
        )

    @property
    def is_extended(self) -> bool:
        """Whether only its new rows are measured. A small table is as soon measured whole."""
        return bool(self.growth and self.is_recorded and (self.is_large or not self.growth.rows))

    @property
    def is_large(self) -> bool:
        return self.usual.rows > LARGE

    @property
    def then(self) -> Profile | None:
        return self.healthy.profile if self.healthy else None

    @once
    def fingerprints(self) -> Fingerprints | None:
        return Fingerprints.of(self)

    @property
    def usual(self) -> Profile:
        """The statistics that roles are read from. A fault may have spoiled the present ones."""
        return self.then if self.then and self.then.rows else self.now

    @property
    def columns(self) -> list[Field]:
        return [field for field in self.fields if field.plain]

    def column(self, name: str) -> Field | None:
        return next((field for field in self.columns if field.column.lower() == name.lower()), None)

    def stats(self, field: Field) -> FieldProfile:
        return self.now.fields[field.key]

    def before(self, field: Field) -> FieldProfile | None:
        """None too for a field that has since changed its type, or been marked as private."""
        found = self.then.fields.get(field.key) if self.then else None
        if found is None or found.field().family != field.family:
            return None
        hidden: dict[str, object] = {"low": None, "high": None, "bulk": None, "quantiles": [], "values": None}
        return found.model_copy(update=hidden) if field.private else found

    def name(self, field: Field) -> str:
        return f"{self.label}.{field.label}"

    def is_key(self, field: Field) -> bool:
        """Whether it tells rows apart, give or take a few repeats."""
        profile = self.usual if field.key in self.usual.fields else self.now
        return profile.fields[field.key].distinct >= max(1.0, 0.8 * (profile.rows - profile.copies))

    @once
    def own_id(self) -> Field | None:
        if self.node.kind == "snapshot":
            return self.snapshot_column("dbt_scd_id")
        return next((field for field in self.columns if field.key in self.usual.own_ids), None)

    def snapshot_column(self, name: str) -> Field | None:
        renamed = self.node.config.get("snapshot_meta_column_names") or {}
        return self.column(renamed.get(name) or name) if self.node.kind == "snapshot" else None

    def identifies(self, field: Field) -> bool:
        """Whether it names something, so that its size means nothing."""
        own = self.own_id is not None and field.column == self.own_id.column
        return field.family != "time" and not field.path and (own or field.column.lower() in self.joined)

    @once
    def quantities(self) -> list[Field]:
        return [f for f in self.fields if f.family == "number" and not f.private and not self.identifies(f)]

    @once
    def times(self) -> list[Field]:
        return [field for field in self.fields if field.family == "time" and not field.private]

    @once
    def clock(self) -> Field | None:
        """The time that says when a row happened: the first that is mostly filled, and moves on with the
        table's id if any does."""
        times = [
            field
            for field in self.times
            if (stats := self.stats(field)).bulk
            and stats.nulls <= 0.2 * self.now.rows
            and stats.distinct >= 3
        ]
        if len(times) > 1 and self.counter:
            cells = [tree("corr({}, {})", field.position, self.counter.sql) for field in times]
            follows = self.aggregate(cells, f"which times of {self.label} follow its id")
            times = [field for field, how in zip(times, follows, strict=True) if (how or 0) > 0.5] or times
        return next(iter(times), None)

    @once
    def counter(self) -> Field | None:
        own = self.own_id
        return own if own and own.integer and self.stats(own).bulk else None

    def axis(self, field: Field) -> Axis:
        before = self.before(field)
        watermark = int(before.high) if before and before.high is not None else None
        return Axis.along(field, watermark, self.stats(field).bulk)

    @once
    def parents(self) -> list[Edge]:
        """The edges by which a row has one other row that describes it too, the largest table first."""
        found = [
            edge
            for edge in self.edges
            if edge.far.is_key and edge.far.table is not self and edge.near.fields[0].family != "time"
        ]
        found = [
            edge
            for edge in found
            if edge.near.fields != (self.own_id,)
            or (edge.in_sql and edge.far.fields == (edge.far.table.own_id,))
        ]
        return sorted(found, key=lambda edge: -edge.far.table.usual.rows)[:3]

    @once
    def axes(self) -> list[Axis]:
        """Its own time, or else that of a parent that it arrives with, and then its counter."""
        found = [self.axis(self.clock)] if self.clock else []
        for edge in self.parents[: 0 if found else 1]:
            parent = edge.far.table
            if parent.clock and parent.usual.rows * 12 >= self.usual.rows:
                own = parent.axis(parent.clock)
                found.append(
                    Axis(parent.name(parent.clock), edge.lookup(own.sql), True, own.bulk, own.watermark)
                )
        return found + ([self.axis(self.counter)] if self.counter else [])

    @once
    def arrivals(self) -> tuple[Region, int] | None:
        """The rows that came after the healthy build, along the axis that best accounts for the growth."""
        axes = [*self.axes, *(self.axis(field) for field in self.times if field != self.clock)]
        regions = [region for axis in sorted(axes, key=lambda axis: axis.timed) if (region := axis.new_rows)]
        if not regions or not self.then:
            return None
        counts = self.count([region.sql for region in regions], f"new rows in {self.label}")
        growth = self.now.rows - self.then.rows
        # More than the growth can be new, where rows were lost. Fewer cannot.
        best = min(
            zip(regions, counts, strict=True), key=lambda each: max(each[1] - growth, 2 * (growth - each[1]))
        )
        # Where most of the old rows would be gone as well, they were only stamped anew by a reload.
        return best if growth / 2 <= best[1] <= max(growth, 0) + self.then.rows / 2 else None

    def is_shared(self, field: Field) -> bool:
        """Whether several rows have had the same value of it as a matter of course."""
        profile = self.usual if field.key in self.usual.fields else self.now
        return profile.repeats(field.key) - profile.copies > 0.02 * profile.rows

    @once
    def own_segments(self) -> list[Segment]:
        found = [
            Segment(field.label, field.text, len(values), field.integer)
            for field in self.fields
            if not field.parsed
            and (values := self.stats(field).values)
            and 2 <= len(values) <= min(MAX_SEGMENT_VALUES, self.now.rows / 4)
        ]
        return sorted(found, key=lambda segment: segment.size)[:MAX_SEGMENTS]

    @once
    def segments(self) -> list[Segment]:
        own = {segment.label for segment in self.own_segments}
        borrowed = [
            Segment(f"{edge.far.table.label}.{each.label}", edge.lookup(each.sql), each.size, each.numeric)
            for edge in self.parents
            for each in edge.far.table.own_segments
            if each.label not in own
        ]
        return self.own_segments + borrowed[:MAX_SEGMENTS]

    def select(self, cells: Sequence[Expr], where: Expr = TRUE, among: Sequence[Expr] = ()) -> Expr:
        """A SELECT over `t`. It may leave out rows that have none of the flags `among`."""
        source = self.source
        if self.is_large and (bound := bound_of(among or [where])):
            source, (where, *cells) = narrowed(source, [where, *cells], bound)
        return tree("SELECT {} FROM {} AS t" + " WHERE {}" * (where != TRUE), cells, source, where)

    def aggregate(self, cells: Sequence[Expr], purpose: str, where: Expr = TRUE) -> list[Any]:
        rows = for_each(lambda some: self.ask(self.select(some, where), purpose).one, batches(cells))
        return [cell for row in rows for cell in row]

    def count(self, flags: Sequence[Expr], purpose: str) -> list[int]:
        """How many rows each flag marks. A flag may hold a window."""

        def counted(some: Sequence[Expr]) -> tuple[int, ...]:
            counts = [count_if(column(f"c{index}")) for index in range(len(some))]
            return self.ask(
                tree("SELECT {} FROM {} AS t", counts, self.select(numbered(some), among=some)), purpose
            ).one

        return [rows for row in for_each(counted, batches(flags)) for rows in row]

    def sample(
        self, numbers: Sequence[Expr], where: Expr, purpose: str, rows: int = SAMPLE_ROWS
    ) -> list[tuple[Any, ...]]:
        """The same rows each time, spread over all that the predicate covers. Never of a private field."""
        cells = numbered(cast(number, "DOUBLE") for number in numbers)

        def of(flag: Expr) -> list[tuple[Any, ...]]:
            some = self.some(flag, rows)
            own = [looked_up_for(cell, some) for cell in cells] if self.is_large else cells
            return self.ask(tree("SELECT {} FROM {} AS t ORDER BY {}", own, some, self._order), purpose).rows

        if self._scrambled and not bound_of([where]):
            # The first rows of that order are nearly always among its first few in a hundred.
            head = tree("{} < {}", self._scrambled, 10 * rows * SCRAMBLE // self.usual.rows)
            if len(found := of(all_of([head, where]))) == rows:
                return found
        return of(where)

    def some(self, where: Expr, rows: int) -> Expr:
        """The first rows in an order that has nothing to do with their values."""
        first = tree("SELECT t.* FROM t ORDER BY {} LIMIT {}", self._order, rows)
        return exp.Select(
            **self.select(first.expressions, where).args
            | {part: first.args[part] for part in ("order", "limit")}
        )

    @property
    def _order(self) -> list[Expr]:
        return (
            [self._scrambled, self.own_id.sql] if self._scrambled and self.own_id else [row_hash(self.fields)]
        )

    @once
    def _scrambled(self) -> Expr | None:
        """An order of a large table that is cheaper than that of its rows' hashes."""
        own = self.own_id if self.is_large else None
        return (
            tree("CAST({0} % {1} AS BIGINT) * 618034 % {1}", own.sql, SCRAMBLE)
            if own and own.integer
            else None
        )

    def changing(self, values: Mapping[Field, Expr], where: Expr = TRUE) -> Rewrite:
        """Sets fields to new values in some rows. Each field must be in a column of its own."""
        cells = [
            named(
                field.holding(value)
                if where is TRUE
                else tree(
                    "CASE WHEN {} THEN {} ELSE {} END", where, field.holding(value), column(field.column)
                ),
                field.column,
            )
            for field, value in values.items()
        ]
        return lambda rows: tree("SELECT {} FROM {} AS t", exp.Star(replace=cells), rows)

    def without(self, flag: Expr) -> Rewrite:
        windowed = any(isinstance(n, exp.Window) for n in flag.walk(prune=lambda n: isinstance(n, exp.Query)))
        select = f"SELECT * FROM {{}} AS t {'QUALIFY' if windowed else 'WHERE'} {{}}"
        return lambda rows: tree(select, rows, unless(flag))
