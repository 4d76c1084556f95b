"""Finds the assets that stand for a cause in the catalog, which holds no tests and no macros."""

from collections import defaultdict
from collections.abc import Iterable

from rootcase.connectors.datahub import urns
from rootcase.warehouse.dbt.nodes import Project


def locate(project: Project | None, ids: Iterable[str], env: str) -> dict[str, str]:
    """The id of each asset, by its URN. An id that the project no longer has gives nothing."""
    found: dict[str, str] = {}
    for given in ids:
        if given.startswith("urn:li:"):
            found.setdefault(given, given)
        elif project:
            for node_id in _assets(project, given):
                found.setdefault(urns.asset_urn(project.nodes[node_id], env), node_id)
    return found


def _assets(project: Project, given: str) -> list[str]:
    if given in project.macros:
        callers = _callers(project, given)
        built = [caller for caller in callers if project.nodes[caller].kind != "test"]
        return built or [asset for test in callers for asset in _assets(project, test)]
    node = project.nodes.get(given)
    if node is None:
        return []
    if node.kind != "test":
        return [given]
    tested = [node.test.attached_to] if node.test and node.test.attached_to else node.parents
    return [asset for asset in tested if asset in project.nodes]


def _callers(project: Project, macro_id: str) -> list[str]:
    """The nodes that call a macro, directly or through other macros."""
    called_by: dict[str, list[str]] = defaultdict(list)
    for macro in project.macros.values():
        for callee in macro.macros:
            called_by[callee].append(macro.id)
    reached, pending = {macro_id}, [macro_id]
    while pending:
        new = set(called_by[pending.pop()]) - reached
        reached |= new
        pending += new
    return sorted(node.id for node in project.nodes.values() if reached.intersection(node.macros))
