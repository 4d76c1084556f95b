"""Which tables an arrival concerns, which promoted assertions those have, and what in a run is news."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from rootcase.activities.intake import opening
from rootcase.activities.intake.warehouses import promotions_on
from rootcase.cases.models.case import Case, DbtOptions
from rootcase.cases.store import Store
from rootcase.cases.store.tables import arrivals, reported_results
from rootcase.cases.store.tables.arrivals import Arrival
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import open_catalog
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.dbt.profile import warehouse_of


def tables_of_run(project: Project, ran: Iterable[str]) -> set[str]:
    """What dbt built, or else tested, with the sources that it read and the views over it."""
    nodes = [project.nodes[id_] for id_ in ran if id_ in project.nodes]
    built = {node.id for node in nodes if node.kind != "test"}
    named = built or {parent for node in nodes for parent in node.parents}
    # Data lands in a source without dbt, so a run that reads it is the only sign.
    read = _through_views(project, named, lambda id_: project.nodes[id_].parents, sources=True)
    return read | with_views(project, built)


def with_views(project: Project, written: Collection[str]) -> set[str]:
    """A view has the new rows at once. A table has them only when it is built."""
    return _through_views(project, written, project.children.__getitem__, sources=False)


def _through_views(
    project: Project, start: Collection[str], near: Callable[[str], Iterable[str]], *, sources: bool
) -> set[str]:
    seen, stack = set(start), list(start)
    while stack:
        for node in (project.nodes[id_] for id_ in near(stack.pop()) if id_ not in seen):
            if _is_view(node) or (sources and node.kind == "source"):
                seen.add(node.id)
                stack.append(node.id)
    return seen


def _is_view(node: Node) -> bool:
    return node.kind == "model" and node.materialized in ("view", "ephemeral")


def written_nodes(settings: Settings, store: Store, project: Project, writes: list[Arrival]) -> list[Arrival]:
    """Operations as arrivals on the project's nodes, less those that a sibling has already told of."""
    from rootcase.connectors.datahub.graph.project import match_project
    from rootcase.connectors.datahub.graph.walk import Graph

    catalog = open_catalog(settings, store)
    graph = Graph(catalog, project)
    members = {urn: graph.members(urn) for urn in graph.assets({write.subject for write in writes})}
    nodes = match_project(catalog, project, {urn for each in members.values() for urn in each})
    found = {
        Arrival(node_id, write.run)
        for write in writes
        for urn in members[write.subject]
        for node_id in nodes.get(urn, ())
    }
    return [arrival for arrival in found if not arrivals.is_done(store, arrival)]


def concerned(store: Store, project: Project, tables: Collection[str], options: DbtOptions) -> set[str]:
    """The URNs of the promoted assertions that read one of these tables, on this target."""
    # A source may name the table of a model or a seed.
    by_table = defaultdict(set)
    for node in project.nodes.values():
        if table := node.relation:
            by_table[f"{table.database}.{table.schema}.{table.name}".lower()].add(node.id)
    names = set(tables).union(*(ids for ids in by_table.values() if not ids.isdisjoint(tables)))

    ours = promotions_on(store, project, warehouse_of(project, options))
    return {each.urn for each in ours if names & {each.invariant.asset, each.invariant.other_asset}}


def news_of_run(settings: Settings, store: Store, options: DbtOptions) -> tuple[opening.Alarms, set[str]]:
    """The run's alarms, less the failures that have their case already; and the ids of those cases."""
    alarms = opening.from_dbt_run(settings, store, options)
    run = reported_results.run_key(alarms.run.id if alarms.run else "")

    def homes(case: Case) -> list[list[str]]:
        return [
            [
                home
                for known in reported_results.of(store, check.id)
                if known.failed and known.run == run and known.case_id
                if (progress := store.progress(known.case_id))
                for home in progress.outcome or ()
            ]
            for check in case.checks
        ]

    placed = [(case, homes(case)) for case in alarms.cases]
    earlier = {home for _, found in placed for each in found for home in each}
    return replace(alarms, cases=[case for case, found in placed if not all(found)]), earlier
