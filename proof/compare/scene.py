"""One failing check with its slices: what every measure is given."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from rootcase.cases.models.finding import Check
from rootcase.proof.change import Change, Repair
from rootcase.proof.compare.past import Past
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.replay.replayer import Subject
from rootcase.proof.tables.profile import row_hash
from rootcase.proof.tables.table import Table
from rootcase.proof.trace.slices import Trace
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.tree import FALSE, TRUE, Expr, all_of, tree
from rootcase.warehouse.turns import for_each

MAX_LISTED = 2500


@dataclass(eq=False)
class Scene:
    inquiry: Inquiry
    check: Check
    trace: Trace
    changes: list[Change] = field(default_factory=list)
    """Those measured so far."""
    put_off: list[Callable[[], Change]] = field(default_factory=list)
    """Those that are described only if nothing else explains the failure."""

    @property
    def reads(self) -> dict[str, set[str]]:
        return self.inquiry.reads[self.check.id]

    @cached_property
    def subject(self) -> Subject:
        return self.inquiry.replayer.subject(self.check)

    @property
    def test(self) -> Node | None:
        return self.inquiry.project.nodes[self.check.id] if self.check.kind == "test" else None

    @cached_property
    def pasts(self) -> dict[str, Past]:
        failing = self.inquiry.replayer.run(self.subject).rows or 1
        peers: dict[str, Past] = {}
        tables, sizes = self.inquiry.tables, self.trace.slices
        flags = for_each(lambda asset: self._slice(tables[asset]) if asset in sizes else None, tables)
        for (asset, table), flag in zip(tables.items(), flags, strict=True):
            read = self.reads.get(asset, set())
            peers[asset] = Past(self.inquiry, table, read, sizes.get(asset), flag, failing, peers)
        return {
            asset: past for asset, past in peers.items() if asset in self.reads and asset != self.check.id
        }

    def _slice(self, table: Table) -> Expr | None:
        """Most of a large table singles out nothing. A small slice is listed by its rows' ids or hashes, so
        that later queries need not run the check again."""
        flag, size, key = self.trace.flag(table.id), self.trace.slices[table.id], table.own_id
        harmless = [field for field in table.columns if not field.private]
        if flag is None or (size.rows > MAX_LISTED and 2 * size.rows > size.of):
            return None
        if size.rows in (0, size.of):
            return TRUE if size.rows else FALSE
        with suppress(QueryError):
            if size.rows > MAX_LISTED or not harmless:
                return _bounded(table, flag)
            named = (
                key.sql
                if key and key.integer and key in harmless
                else tree("{} % {}", row_hash(harmless), 2**40)
            )
            query = tree("SELECT DISTINCT {} FROM {} AS t WHERE {} ORDER BY 1", named, table.source, flag)
            ids = [each for (each,) in table.ask(query, f"the slice of {table.label}").rows]
            return _bounded(table, flag if None in ids or not ids else tree("{} IN ({})", named, ids))
        return None

    @cached_property
    def older_rows(self) -> Repair:
        """A probe that takes the tables back in time."""
        return Repair(
            "with only the older rows",
            {
                a: past.table.without(past.new_rows.sql)
                for a, past in self.pasts.items()
                if past.new_rows and (past.recorded or past.table.axes[0].timed)
            },
        )


def span_of(table: Table, flag: Expr) -> tuple[int, int] | None:
    """In a large table: the first time of the flagged rows, and one just after their last."""
    clock = table.clock
    if not table.is_large or clock is None or not clock.plain or table.stats(clock).nulls:
        return None
    ends = [clock.position_of(tree(f"{each}({{}})", clock.sql)) for each in ("min", "max")]
    first, last = table.aggregate(ends, f"when the slice of {table.label} is from", flag)
    return None if first is None else (first, last + 1)


def _bounded(table: Table, flag: Expr) -> Expr:
    """With the span of its times, so that the warehouse can skip the other partitions."""
    span = span_of(table, flag)
    return all_of([table.axis(table.clock).within(*span).sql, flag]) if span and table.clock else flag
