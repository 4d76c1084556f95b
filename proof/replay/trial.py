"""Replays one check with repairs or probes, always beside a control that must reproduce the failure."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rootcase.cases.models.finding import Check
from rootcase.proof.change import Repair
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.replay.replayer import Outcome, Replayer
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.turns import together

AS_STORED = Repair("", keeps_increments=True)


class Replayed(NamedTuple):
    repairs: tuple[Repair, ...]
    before: Outcome
    after: Outcome

    @property
    def reproduces(self) -> bool:
        return not (self.before.passes or self.before.undecided)

    @property
    def clears(self) -> bool:
        return self.after.passes and self.reproduces


class Trial:
    def __init__(self, inquiry: Inquiry, check: Check, replayer: Replayer | None = None) -> None:
        self.inquiry = inquiry
        self.check = check
        self.replayer = replayer or inquiry.replayer
        self.subject = self.replayer.subject(check)

    def between(self, *assets: str) -> list[str]:
        """The assets below these, down to the check."""
        nodes = [asset for asset in assets if asset in self.inquiry.project.nodes]
        below = self.inquiry.project.downstream(*nodes) - set(assets)
        return [asset for asset in self.inquiry.reads.get(self.check.id, ()) if asset in below]

    def barriers(self, *assets: str) -> list[str]:
        """Those of them that no replay can pass through: snapshots and Python models."""
        return [
            asset
            for asset in self.between(*assets)
            if self.inquiry.holds_data(self.inquiry.project.nodes[asset])
        ]

    def run(self, repairs: Sequence[Repair], *, as_stored: bool = False) -> Replayed:
        """Incremental models are computed afresh, unless that alone would lose the failure."""
        listed = (*repairs, *([AS_STORED] if as_stored else []))
        before, after = together(
            partial(self.replayer.run, self.subject, listed, control=True),
            partial(self.replayer.run, self.subject, listed),
        )
        if before.passes and not as_stored:
            below = self.between(*(asset for repair in repairs for asset in repair.assets))
            if any(self.inquiry.project.nodes[asset].materialized == "incremental" for asset in below):
                return self.run(repairs, as_stored=True)
        return Replayed(listed, before, after)

    def still_fails(self, replayed: Replayed) -> bool:
        """Where each query sees its own state, someone else's fix could pass for the repair's."""
        warehouse = self.inquiry.session.warehouse
        if warehouse.driver.one_state:
            return True
        control = self.replayer.verdict(self.subject, replayed.repairs, control=True)
        try:
            return bool(warehouse.query(control, f"{self.check.id}, once more", afresh=True).one[1]) or bool(
                self.subject.contract
            )
        except QueryError as error:
            return not error.undecided


def merged(first: Repair, *others: Repair) -> Repair:
    every = (first, *others)
    return replace(
        first,
        undoes=" and ".join(each.undoes for each in every),
        rows={asset: rows for each in every for asset, rows in each.rows.items()},
        code={asset: code for each in every for asset, code in each.code.items()},
        specs={asset: spec for each in every for asset, spec in each.specs.items()},
    )
