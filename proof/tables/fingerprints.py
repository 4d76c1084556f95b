"""Fingerprints of a table's partitions, which tell whether its healthy rows are still as they were."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from sqlglot import exp

from rootcase.proof.baseline.records import Partition, Partitions
from rootcase.proof.tables.fields import Field, batches
from rootcase.proof.tables.regions import Region
from rootcase.warehouse.sql.tree import FALSE, TRUE, Expr, tree, unless
from rootcase.warehouse.turns import for_each

if TYPE_CHECKING:
    from rootcase.proof.tables.table import Table

PARTS = 32
MODULUS = 1_000_003
MIN_HIDDEN = 5
"""The sum of fewer hashes than this could confirm a guess at a private value."""


def record(table: "Table") -> list[Partitions]:
    """Along each order in which rows may arrive, since only a later build shows which is the true one."""
    values = {field: field.sql for field in table.fields if field.family != "other"}
    if table.healthy and table.growth and table.is_extended:
        return for_each(partial(_extended, table, values, table.growth.new), table.healthy.partitions)
    others = (field for field in table.times if field != table.clock and not table.stats(field).nulls)
    stamp = max(others, key=lambda field: field.type != "DATE", default=None)
    found = [
        Partitions(axis=field.key, low=int(stats.low), high=int(stats.high))
        for field in (table.counter or stamp, table.clock)
        if field and (stats := table.stats(field)).low is not None and stats.high is not None
    ] or [Partitions()]
    return for_each(partial(_measured, table, values), found)


def _measured(table: "Table", values: Mapping[Field, Expr], cut: Partitions) -> Partitions:
    cut.parts, cut.salt = _measure(table, cut, values, table.source)
    return cut


def _extended(table: "Table", values: Mapping[Field, Expr], new: Expr, cut: Partitions) -> Partitions:
    """Counts and sums add up, so the older rows are not read."""
    if new is FALSE:
        return cut
    stats = table.stats(axis) if (axis := _axis(table, cut)) else None
    low, high = (int(stats.low or 0), int(stats.high or 0)) if stats else (0, 0)
    if low < cut.low or high - low > 2 * PARTS * _width(cut):
        return _measured(table, values, Partitions(axis=cut.axis, low=low, high=high))
    longer = cut.model_copy(update={"high": high, "width": _width(cut), "parts": dict(cut.parts)})
    for index, added in _measure(table, longer, values, table.select([exp.Star()], new))[0].items():
        if old := cut.parts.get(index):
            added = Partition(
                rows=old.rows + added.rows,
                hashes={
                    key: old.hashes[key] + added.hashes[key] for key in old.hashes if key in added.hashes
                },
                sums={key: old.sums.get(key, 0) + added.sums.get(key, 0) for key in old.sums | added.sums},
            )
        longer.parts[index] = added
    return longer


def _axis(table: "Table", cut: Partitions) -> Field | None:
    return next((field for field in table.fields if field.key == cut.axis), None)


def _width(cut: Partitions) -> int:
    return cut.width or (cut.high - cut.low) // PARTS + 1


def _part(table: "Table", cut: Partitions) -> Expr:
    """Null for a row that lies outside the healthy build's."""
    if (field := _axis(table, cut)) is None:
        return tree("CAST(0 AS BIGINT)")
    return tree(
        "CASE WHEN {0} BETWEEN {1} AND {2} THEN (CAST({0} AS HUGEINT) - {1}) // {3} END",
        field.position,
        cut.low,
        cut.high,
        _width(cut),
    )


def rows_of(table: "Table") -> Expr:
    """The rows that are held against the fingerprints. New exact copies would hide every other change."""
    copied = table.then and table.now.copies and not table.then.copies
    return tree("SELECT DISTINCT * FROM {} AS t", table.source) if copied else table.source


def _measure(
    table: "Table", cut: Partitions, values: Mapping[Field, Expr], source: Expr
) -> tuple[dict[int, Partition], int]:
    parts: dict[int, Partition] = defaultdict(Partition)
    salt = 0
    for batch in batches(list(values)) if values else [[]]:
        summed = [f for f in batch if f.family in ("number", "time") and not f.private]
        cells = [
            *(
                tree("CASE WHEN count(*) >= {} THEN sum(hash({}) % {}) END", MIN_HIDDEN, values[f], MODULUS)
                if f.private
                else tree("sum(hash({}) % {})", values[f], MODULUS)
                for f in batch
            ),
            *(tree("sum(CAST({} AS DOUBLE))", f.position_of(values[f])) for f in summed),
        ]
        select = "SELECT {}, count(*), min(hash('salt') % {}), {} FROM {} AS t GROUP BY 1"
        query = tree(select, _part(table, cut), MODULUS, cells, source)
        for index, rows, salt, *found in table.ask(query, (f"fingerprints of {table.label}")).rows:  # noqa: B007
            if index is not None:
                part = parts[int(index)]
                part.rows = rows
                part.hashes |= {
                    f.key: int(each) for f, each in zip(batch, found, strict=False) if each is not None
                }
                totals = zip(summed, found[len(batch) :], strict=True)
                part.sums |= {f.key: each for f, each in totals if each is not None and abs(each) < 1e300}
    return dict(parts), int(salt)


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """The recorded partitions beside the present ones."""

    table: "Table"
    cut: Partitions
    now: dict[int, Partition]

    @classmethod
    def of(cls, table: "Table") -> "Fingerprints | None":
        """Along the axis on which most partitions kept their size. None where they cannot be compared."""
        if table.growth and table.growth.cut.parts and table.is_recorded:
            return cls(table, table.growth.cut, table.growth.cut.parts)
        values = {f: f.sql for f in table.fields if f.family != "other"}
        found = []
        for cut in table.healthy.partitions if table.healthy else ():
            if cut.parts and (cut.axis is None or ((axis := _axis(table, cut)) and table.before(axis))):
                now, salt = _measure(table, cut, values, rows_of(table))
                if salt == cut.salt or not now:  # Another version of the warehouse may hash in another way.
                    found.append(cls(table, cut, now))
                    if len(found[-1].kept) == len(cut.parts):
                        break
        return max(found, key=lambda each: len(each.kept), default=None)

    @cached_property
    def kept(self) -> list[int]:
        """The partitions that have as many rows as they had."""
        return [i for i, part in self.cut.parts.items() if i in self.now and self.now[i].rows == part.rows]

    @property
    def lost(self) -> dict[int, int]:
        fewer = {i: part.rows - self.now.get(i, Partition()).rows for i, part in self.cut.parts.items()}
        return {index: rows for index, rows in fewer.items() if rows > 0}

    def knows(self, field: Field) -> bool:
        before = self.table.before(field)
        same = before is not None and before.type == field.type
        return same and self.has(field)

    def has(self, field: Field) -> bool:
        return any(field.key in self.cut.parts[index].hashes for index in self.kept)

    def altered(self, field: Field, value: Expr | None = None) -> list[int]:
        """The kept partitions in which the field differs, or would with this value, from the recorded one."""
        now = (
            self.now
            if value is None
            else _measure(self.table, self.cut, {field: value}, rows_of(self.table))[0]
        )
        pairs = (
            (i, now[i].hashes.get(field.key), self.cut.parts[i].hashes.get(field.key)) for i in self.kept
        )
        return [index for index, ours, theirs in pairs if None not in (ours, theirs) and ours != theirs]

    def excess(self, field: Field) -> float:
        """By how much the field's sum over the kept partitions has risen."""
        return sum(
            self.now[i].sums.get(field.key, 0) - self.cut.parts[i].sums.get(field.key, 0) for i in self.kept
        )

    def rows(self, parts: list[int]) -> int:
        return sum(self.cut.parts[index].rows for index in parts)

    def flag(self, parts: list[int]) -> Expr:
        if not parts or self.cut.axis is None:
            return TRUE if parts else FALSE
        growth = self.table.growth
        if growth and growth.rows and growth.cut is self.cut and len(parts) == len(self.cut.parts):
            return unless(growth.new)
        return tree("coalesce({} IN ({}), FALSE)", _part(self.table, self.cut), sorted(parts))

    def span(self, parts: list[int]) -> Region:
        """The stretch of the axis that holds these partitions."""
        if (field := _axis(self.table, self.cut)) is None:
            return Region()
        start, end = (self.cut.low + index * _width(self.cut) for index in (min(parts), max(parts) + 1))
        return self.table.axis(field).within(start, min(end, self.cut.high + 1))
