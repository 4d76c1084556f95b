"""An inquiry into a whole project, so that a baseline is measured exactly as an incident will be."""

from collections.abc import Collection
from functools import cached_property

from rootcase.proof.baseline.mining.sample import Sample
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.session import Session
from rootcase.warehouse.turns import once


class Survey(Inquiry):
    def __init__(self, session: Session, baseline: Baseline, assets: Collection[str]) -> None:
        super().__init__(session, [], load_playbooks(session.project, session.warehouse.columns), baseline)
        self.assets = set(assets)
        self.budgeted = False

    @cached_property
    def path(self) -> list[Node]:
        return [self.project.nodes[asset] for asset in self.project.upstream(*sorted(self.project.nodes))]

    def holds_data(self, node: Node) -> bool:
        return node.id in self.assets and super().holds_data(node)

    @once
    def samples(self) -> dict[str, Sample]:
        return {asset: Sample(table) for asset, table in self.tables.items()}
