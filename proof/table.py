"""A table that a fault can start in, as it is now and as it was when healthy."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from rootcase.proof.baseline import Healthy
from rootcase.proof.dimensions import DAY, Axis, Region, Segment
from rootcase.proof.fields import Ask, Field
from rootcase.proof.hypothesis import Rewrite
from rootcase.proof.profile import FieldProfile, Profile
from rootcase.proof.rules import relation_sql
from rootcase.proof.together import OneRow
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql import ident

MAX_SEGMENT_VALUES = 50
MAX_SEGMENTS = 6
_NOT_AN_EVENT = re.compile(r"birth|dob|due|expir|until|(^|_)(to|end|ends|ended)(_|$)|plann|schedul", re.I)


@dataclass(eq=False)
class Table:
    node: Node
    ask: Ask
    fields: list[Field]
    now: Profile
    healthy: Healthy | None
    read: set[str]
    """The lower-case columns that the failing checks depend on."""
    parents: list["Relative"] = field(default_factory=list)
    children: list["Relative"] = field(default_factory=list)
    baseline_only: bool = False
    """Only faults that the healthy build shows to be new are wanted, so a kind may skip the rest."""

    @property
    def id(self) -> str:
        return self.node.id

    @property
    def label(self) -> str:
        return self.node.label

    @property
    def source(self) -> str:
        return relation_sql(self.node)

    @property
    def then(self) -> Profile | None:
        return self.healthy.profile if self.healthy else None

    @property
    def on_path(self) -> list[Field]:
        return [field for field in self.fields if field.column.lower() in self.read]

    def column(self, name: str) -> Field | None:
        return next((f for f in self.fields if f.plain and f.column.lower() == name.lower()), None)

    def stats(self, field: Field) -> FieldProfile:
        return self.now.fields[field.key]

    def before(self, field: Field) -> FieldProfile | None:
        return self.then.fields.get(field.key) if self.then else None

    def name(self, field: Field) -> str:
        return f"{self.label}.{field.label}"

    def is_key(self, field: Field) -> bool:
        """Whether it tells rows apart, give or take a few repeats."""
        profile = self.then if self.then and self.then.rows and self.before(field) else self.now
        return profile.fields[field.key].distinct >= max(1.0, 0.8 * (profile.rows - profile.copies))

    def changing(self, values: Mapping[Field, str], where: str = "TRUE") -> Rewrite:
        """Sets fields to new values in some rows. Each field must be in a column of its own."""
        cells = ", ".join(
            f"CASE WHEN {where} THEN {f.holding(value)} ELSE t.{ident(f.column)} END AS {ident(f.column)}"
            for f, value in values.items()
        )
        return lambda rows: f"SELECT * REPLACE ({cells}) FROM {rows} AS t"

    def without(self, where: str) -> Rewrite:
        return lambda rows: f"SELECT * FROM {rows} AS t WHERE ({where}) IS NOT TRUE"

    def typical(self, field: Field, unless: str = "FALSE") -> str:
        """SQL for an ordinary value of the field, which never leaves the warehouse."""
        middle = field.family in ("number", "time") and not field.identifies
        order = f"quantile_disc({field.sql}, 0.5)" if middle else f"mode({field.sql} ORDER BY {field.sql})"
        return f"(SELECT {order} FROM {self.source} AS t WHERE ({unless}) IS NOT TRUE)"

    @cached_property
    def clock(self) -> Field | None:
        """The field that says when a row happened."""
        times = [
            field
            for field in self.fields
            if field.family == "time"
            and self.stats(field).bulk
            and not _NOT_AN_EVENT.search(field.label)
            and self.stats(field).nulls <= 0.2 * self.now.rows
            and self.stats(field).distinct >= 3
        ]
        # What is dated after its row was loaded is a plan, and says nothing of when the row arrived.
        ends = {field: bulk[1] for field in times if (bulk := self.stats(field).bulk)}
        loaded = max((ends[field] for field in times if field.from_loader), default=math.inf)
        times = [field for field in times if ends[field] <= loaded + 3 * DAY]
        return min(times, key=lambda field: (field.from_loader, not field.plain), default=None)

    @cached_property
    def counter(self) -> Field | None:
        """The integer id that counts up as rows arrive."""
        ids = [f for f in self.fields if f.plain and f.integer and self.stats(f).bulk]
        own = [f for f in ids if f.key in self.now.own_ids]
        leading = [f for f in ids[:1] if f.identifies and self.stats(f).distinct >= 0.1 * self.now.rows]
        return next(iter(own + leading), None)

    def axis(self, field: Field) -> Axis:
        before, timed = self.before(field), field.family == "time"
        watermark = int(before.high) if before and before.high is not None else None
        sql = f"CAST({field.sql} AS TIMESTAMP)" if timed else field.sql
        return Axis(field.label, sql, timed, self.stats(field).bulk or (0, 0), watermark)

    @cached_property
    def axes(self) -> list[Axis]:
        """Its parent's time if its own is unknown or lies ahead, then its own, then its counter."""
        found = [self.axis(self.clock)] if self.clock else []
        for parent in self.parents:
            if parent.table.clock and parent.arrives_together:
                own = parent.table.axis(parent.table.clock)
                if not found or found[0].bulk[1] > own.bulk[1] + 3 * DAY:
                    label = f"{parent.table.label}.{own.label}"
                    lookup, joined = parent.lookup(own.sql), parent.joined(own.sql)
                    found.insert(0, Axis(label, lookup, True, own.bulk, own.watermark, joined))
                break
        return found + ([self.axis(self.counter)] if self.counter else [])

    @cached_property
    def ids_follow_time(self) -> bool:
        """Whether rows were numbered in the order in which they happened."""
        if len(self.axes) != 2 or self.axes[1].timed:
            return False
        time, counter = (axis.position for axis in self.axes)
        sql = f"SELECT corr({time}, {counter}) FROM {self.joined()}"
        return bool((self.ask(sql, f"whether the ids of {self.label} follow its time").value or 0) > 0.95)

    @cached_property
    def arrivals(self) -> dict[Region, int]:
        """The rows past the healthy build along each axis, less those axes that miss most of the growth."""
        loaded = [
            self.axis(f) for f in self.fields if f.from_loader and f.family == "time" and f != self.clock
        ]
        regions = [region for axis in (*reversed(self.axes), *loaded[:1]) if (region := axis.new_rows)]
        if not regions or not self.then:
            return {}
        counts = ", ".join(f"count(*) FILTER ({region.sql})" for region in regions)
        found = self.ask(OneRow(f"SELECT {counts} FROM {self.source} AS t"), f"new rows in {self.label}").one
        growth = self.now.rows - self.then.rows
        nearest = sorted(zip(regions, found, strict=True), key=lambda counted: abs(counted[1] - growth))
        return {region: rows for region, rows in nearest if rows >= growth / 2}

    @property
    def new_rows(self) -> list[Region]:
        """Ways to tell the rows that came after the healthy build."""
        return list(self.arrivals)

    @cached_property
    def own_segments(self) -> list[Segment]:
        found = [
            Segment(field.label, field.text, len(values), field.text)
            for field in self.fields
            if not field.parsed
            and (values := self.stats(field).values)
            and 2 <= len(values) <= min(MAX_SEGMENT_VALUES, self.now.rows / 4)
            and (not field.integer or field.identifies or len(values) <= 8)
        ]
        return sorted(found, key=lambda segment: segment.size)[:MAX_SEGMENTS]

    @cached_property
    def segments(self) -> list[Segment]:
        own = {segment.label for segment in self.own_segments}
        borrowed = [
            Segment(
                f"{parent.table.label}.{segment.label}",
                parent.lookup(segment.sql),
                segment.size,
                parent.joined(segment.sql),
            )
            for parent in self.parents
            for segment in parent.table.own_segments
            if segment.label not in own
        ]
        return self.own_segments + borrowed[: MAX_SEGMENTS - 1]

    def joined(self, source: str | None = None) -> str:
        """A FROM clause with the table as `t` and each parent joined once, which is quicker than lookups."""
        _ = self.axes, self.segments  # These tell each parent which of its values are wanted.
        return " ".join(
            [f"{source or self.source} AS t", *(p.join for p in (*self.parents, *self.children) if p.wanted)]
        )


@dataclass(eq=False)
class Relative:
    """A table that each row points to, or is pointed to by, whose values describe the row as well."""

    table: Table
    key: Field
    pointer: Field
    arrives_together: bool
    """True for an order and its lines. False for a lookup, whose dates say nothing of the row."""
    alias: str
    wanted: list[str] = field(default_factory=list)

    def joined(self, value: str) -> str:
        """Like `lookup`, for a scan that has `join` in it."""
        if value not in self.wanted:
            self.wanted.append(value)
        return f"{self.alias}.v{self.wanted.index(value)}"

    @property
    def join(self) -> str:
        key, pointer = comparable(self.key, self.pointer)
        # Only an integer's distinct values are always counted exactly.
        unique = self.key.integer and self.pointer.integer and not self.table.now.repeats(self.key.key)
        one, grouping = ("", "") if unique else ("min", " GROUP BY 1")
        values = ", ".join(f"{one}({value}) AS v{index}" for index, value in enumerate(self.wanted))
        rows = f"(SELECT {key} AS key, {values} FROM {self.table.source} AS t{grouping})"
        return f"LEFT JOIN {rows} AS {self.alias} ON {self.alias}.key = {pointer}"

    def lookup(self, value: str) -> str:
        """SQL for a value of the parent row, given as SQL over the parent."""
        key, pointer = comparable(self.key, self.pointer)
        inner = f"SELECT {key} AS key, {value} AS value FROM {self.table.source} AS t"
        return f"(SELECT min(parent.value) FROM ({inner}) AS parent WHERE parent.key = {pointer})"


def comparable(left: Field, right: Field) -> tuple[str, str]:
    """The two fields as SQL that can be compared, whatever their types."""
    if "time" in (left.family, right.family):
        return f"TRY_CAST({left.sql} AS DATE)", f"TRY_CAST({right.sql} AS DATE)"
    if left.family == right.family == "number":
        return left.sql, right.sql
    return left.text, right.text
