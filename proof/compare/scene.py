"""One failing check with its slices: what every measure is given."""

from dataclasses import dataclass, field
from functools import cached_property

from rootcase.cases.finding import Check
from rootcase.proof.change import Change, Repair
from rootcase.proof.compare.past import Past
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.replay.replayer import Subject
from rootcase.proof.tables.profile import row_hash
from rootcase.proof.tables.table import Table
from rootcase.proof.trace.slices import Trace
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.tree import FALSE, Expr, tree

MAX_LISTED = 200


@dataclass(eq=False)
class Scene:
    inquiry: Inquiry
    check: Check
    trace: Trace
    changes: list[Change] = field(default_factory=list)
    """Those measured so far."""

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
        for asset, table in self.inquiry.tables.items():
            size, read = self.trace.slices.get(asset), self.reads.get(asset, set())
            peers[asset] = Past(
                self.inquiry, table, read, size, self._slice(table) if size else None, failing, peers
            )
        return {
            asset: past for asset, past in peers.items() if asset in self.reads and asset != self.check.id
        }

    def _slice(self, table: Table) -> Expr | None:
        """A small slice is listed by its ids, so that later queries need not run the check again."""
        flag, key = self.trace.flag(table.id), table.own_id
        if flag is None or self.trace.slices[table.id].rows > MAX_LISTED:
            return flag
        named = (
            key.sql
            if key and key.integer and not key.private
            else row_hash([f for f in table.fields if not f.private])
        )
        if all(field.private for field in table.columns):
            return flag
        query = tree("SELECT DISTINCT {} FROM {} AS t WHERE {} ORDER BY 1", named, table.source, flag)
        ids = [each for (each,) in table.ask(query, f"the slice of {table.label}").rows]
        return flag if None in ids else tree("{} IN ({})", named, ids) if ids else FALSE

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
