"""What the catalog knows about a case: who owns its origins, and what lies downstream of them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from rootcase.cases.models.case import Case, Context
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.context.assets import describe
from rootcase.connectors.datahub.context.blast_radius import column_radius
from rootcase.connectors.datahub.context.lineage import column_edges, edges_among, feeding
from rootcase.connectors.datahub.graph.names import read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.incidents.origins import locate
from rootcase.connectors.datahub.owners import owners_of
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project

_WHOLE_ROWS = (
    *("duplicates", "missing_rows", "bad_reference", "key_format", "stale_table"),
    *("conflicting_rows", "history_rows", "fan_out", "tie", "coarse_grain"),
)
"""Kinds that add or lose rows, there or in a join. That affects every column, whichever one is named."""
_ML = ("mlFeature", "mlPrimaryKey", "mlModel", "mlModelGroup")


@dataclass(frozen=True)
class Reach:
    """Where a case lies in the catalog, as URNs."""

    origins: dict[str, str]
    """Each origin's id."""
    hops: dict[str, int]
    """The blast radius, nearest first."""
    owners: list[str]


def find_reach(catalog: Catalog, project: Project | None, case: Case) -> Reach:
    return _reach(Graph(catalog, project), case)


def fetch_context(catalog: Catalog, project: Project | None, case: Case) -> Context:
    graph = Graph(catalog, project)
    reach = _reach(graph, case)
    columns: dict[str, list[str]] = {}
    for cause in case.causes:
        for urn in _locate(graph, [cause.asset]):
            columns.setdefault(urn, []).extend([cause.column] if cause.column else [])
    faulty = {urn: names for urn, names in columns.items() if names}
    assets = describe(graph, dict.fromkeys(reach.origins, 0) | reach.hops, faulty)
    for urn, asset_id in reach.origins.items():
        # A source can share its URN with a seed or a model, and the case names one of them.
        if project and (node := project.nodes.get(asset_id)):
            assets[urn] = assets[urn].model_copy(
                update={"id": node.id, "name": node.label, "type": node.kind}
            )
    # A model's versions often have no owner but their group's.
    inherited = {each.model: each.owners for each in case.threatened if each.model in assets}
    names = read_names(catalog, {owner for owners in inherited.values() for owner in owners})
    for model, owners in inherited.items():
        assets[model].owners = assets[model].owners or [names[owner].text for owner in owners]

    unknown = [asset_id for urn, asset_id in reach.origins.items() if not graph.knows(urn)]
    unknown += [asset_id for asset_id in dict.fromkeys(case.places) if not _locate(graph, [asset_id])]
    upstream = {} if case.causes else feeding(graph, assets)
    ids = {urn: asset.id for urn, asset in (upstream | assets).items()}
    return Context(
        origins=[assets[urn] for urn in reach.origins],
        blast_radius=[assets[urn] for urn in reach.hops],
        owners=list(dict.fromkeys(name.text for name in read_names(catalog, reach.owners).values())),
        degraded=f"The catalog does not know {', '.join(unknown)}." if unknown else None,
        upstream=list(upstream.values()),
        edges=edges_among(graph, ids),
        column_edges=column_edges(graph, faulty, ids),
    )


def _reach(graph: Graph, case: Case) -> Reach:
    checked = _locate(graph, (asset for check in case.checks for asset in check.assets))
    origins = _locate(graph, (cause.asset for cause in case.causes)) or checked
    owners = [owner for urn in origins for owner in _nearest_owners(graph, urn) or _owners(graph, checked)]
    hops = _blast_radius(graph, case, origins, checked)
    if case.threatened:
        hops = _with_models(graph, case, origins, hops)
        owners = owners or [owner for each in case.threatened for owner in each.owners]
    return Reach(origins, hops, list(dict.fromkeys(owners)))


def _with_models(graph: Graph, case: Case, origins: Collection[str], hops: dict[str, int]) -> dict[str, int]:
    """The patrol knows which features read a column, where lineage knows only which read its table."""
    reaches = [each for alarm in case.alarms for each in alarm.models]
    traced: dict[str, int] = {}
    for each in reaches:
        last = max(len(each.path) - 1, 1)
        traced |= dict.fromkeys(each.features, max(last - 1, 1)) | {each.model: last}
    raised = {alarm.check for alarm in case.alarms}
    if all(check.kind == "patrol" or check.id in raised for check in case.checks):
        kept = {*traced, *graph.walk([each.model for each in reaches], "downstream")}
        hops = {urn: hop for urn, hop in hops.items() if urn in kept or urns.entity_type(urn) not in _ML}
    merged = {urn: hop for urn, hop in (traced | hops).items() if urn not in origins}
    return dict(sorted(merged.items(), key=lambda item: (item[1], item[0])))


def _locate(graph: Graph, ids: Iterable[str]) -> dict[str, str]:
    """The id of each asset, by the URN that stands for it."""
    located = locate(graph.project, ids, graph.catalog.env)
    found: dict[str, str] = {}
    for urn, asset in graph.assets(located).items():
        found.setdefault(asset, (graph.node_id(asset) or asset) if located[urn] == urn else located[urn])
    return found


def _blast_radius(
    graph: Graph, case: Case, origins: Collection[str], checked: Collection[str]
) -> dict[str, int]:
    everything = graph.walk(origins, "downstream")
    hops: dict[str, int] = {}
    for cause in case.causes:
        for origin in _locate(graph, [cause.asset]):
            if cause.column and cause.kind not in _WHOLE_ROWS:
                reached = column_radius(graph, origin, [cause.column])
            else:
                reached = graph.walk([origin], "downstream")
            hops |= {urn: min(hop, hops.get(urn, hop)) for urn, hop in reached.items() if urn not in origins}
    # Column lineage may omit joins and filters. A check that failed off the column's path shows that.
    missed = not {*origins, *hops}.intersection(checked) and everything.keys() & set(checked)
    if missed or not _locate(graph, (cause.asset for cause in case.causes)):
        return everything
    return dict(sorted(hops.items(), key=lambda item: (item[1], item[0])))


def _owners(graph: Graph, assets: Collection[str]) -> list[str]:
    return [owner for owners in owners_of(graph, assets).values() for owner in owners]


def _nearest_owners(graph: Graph, urn: str) -> list[str]:
    upstream = (_owners(graph, level) for level in graph.levels([urn], "upstream"))
    return _owners(graph, [urn]) or next(filter(None, upstream), [])
