"""Follows the columns at fault through the project's SQL, which a catalog may not have traced."""

from collections.abc import Iterator

from rootcase.cases.models.case import Case, Context
from rootcase.cases.models.finding import Cause
from rootcase.cases.models.lineage import MAX_COLUMN_EDGES, MAX_NODES, ColumnEdge
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.lineage.tracer import Lineage

_HAVE_SQL = ("model", "snapshot", "test")


def trace_columns(project: Project, case: Case, context: Context) -> list[ColumnEdge]:
    """From the SQL alone, so the warehouse stays closed."""
    lineage = Lineage(project, lambda _: None)
    causes = [cause for cause in case.causes if cause.asset in project.nodes]
    reached = {ref for cause in causes for ref in _at_fault(project, lineage, cause)}
    shown = {asset.id for asset in context.blast_radius[:MAX_NODES]}.union(*(c.path for c in causes))
    edges: list[ColumnEdge] = []
    for asset in project.upstream(*sorted(shown & project.nodes.keys())):
        node = project.nodes[asset]
        inputs = {ref for ref in reached if ref.asset in node.parents}
        if not (inputs and asset in shown and node.kind in _HAVE_SQL):
            continue
        for source, column in _fed(lineage, asset, inputs):
            reached.add(ColumnRef(asset, column))
            edges.append(
                ColumnEdge(
                    source=source.asset, source_column=source.column, target=asset, target_column=column
                )
            )
        if len(edges) >= MAX_COLUMN_EDGES:
            break
    return edges[:MAX_COLUMN_EDGES]


def _at_fault(project: Project, lineage: Lineage, cause: Cause) -> set[ColumnRef]:
    """Where whole rows are at fault, the columns of theirs that the check depends on."""
    check = project.nodes.get(cause.path[-1]) if cause.path else None
    columns = {cause.column.lower()} if cause.column else set()
    if not columns and check and check.kind in _HAVE_SQL:
        columns = lineage.reads(lineage.of(check.id)).get(cause.asset, set())
    return {ColumnRef(cause.asset, column) for column in columns}


def _fed(lineage: Lineage, asset: str, inputs: set[ColumnRef]) -> Iterator[tuple[ColumnRef, str]]:
    traced = lineage.of(asset)
    if traced.problem:  # Every column would count as fed by every other, which shows nothing.
        return
    starred = {ref.column for ref in inputs if any(ref.asset in group for group in traced.stars)}
    for column in dict.fromkeys([*traced.columns, *sorted(starred)]):
        derivation = lineage.derivation(ColumnRef(asset, column))
        for source in sorted(inputs & (derivation.feeds | derivation.steers)):
            yield source, column
