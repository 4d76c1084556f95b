"""Where a node's earlier code comes from: the baseline, else `--state`, else git."""

from functools import cached_property
from typing import NamedTuple

from rootcase.errors import UserError
from rootcase.proof.baseline.records import Code
from rootcase.proof.code.git import Repository
from rootcase.proof.code.record import describe, generic_tests, subject_of
from rootcase.proof.inquiry import Inquiry
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.dbt.project import load_state


class Known(NamedTuple):
    code: Code
    origin: str
    """What it is compared with, in words."""


class Earlier:
    """The code of a build that is taken to have been healthy."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry

    def of(self, node: Node) -> Known | None:
        if known := self.by_id(node.id):
            return known
        # Editing a generic test's arguments gives it a new id.
        parent = self.by_id(node.test.attached_to) if node.test and node.test.attached_to else None
        if parent is None:
            return None
        if node.id in parent.code.tests:
            return Known(parent.code.tests[node.id], parent.origin)
        gone = [
            code
            for test, code in parent.code.tests.items()
            if code.subject == subject_of(node.test) and test not in self._inquiry.project.nodes
        ]
        return Known(gone[0], parent.origin) if len(gone) == 1 else None

    def by_id(self, asset: str) -> Known | None:
        if (healthy := self._inquiry.baseline.get(asset)) and healthy.code:
            return Known(healthy.code, f"the baseline of {healthy.recorded_at:%Y-%m-%d %H:%M} UTC")
        state = self._state
        # A manifest does not hold a seed's rows.
        if state is None or asset not in state.nodes or state.nodes[asset].kind == "seed":
            return None
        node = state.nodes[asset]
        code = describe(state, node, None)
        code.tests = {test.id: describe(state, test, None) for test in generic_tests(state, node)}
        return Known(code, "the manifest given by --state")

    @cached_property
    def _state(self) -> Project | None:
        given = self._inquiry.session.state
        try:
            return load_state(self._inquiry.project, given) if given else None
        except UserError as error:
            self._inquiry.limit(f"--state was not used. {error}")
            return None


def code_is_known(inquiry: Inquiry) -> bool:
    """Whether every model on the path has earlier code to be compared with."""
    earlier, project = Earlier(inquiry), inquiry.project
    unknown = [node for node in inquiry.path if node.kind == "model" and earlier.of(node) is None]
    if not unknown:
        return True
    tracked = Repository(project.root).tracked([node.path for node in unknown])
    return all(node.package == project.name and node.path in tracked for node in unknown)
