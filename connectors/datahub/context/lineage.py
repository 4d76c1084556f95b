"""The lineage that a case keeps, so that it can be drawn after the catalog has changed."""

from collections.abc import Collection, Mapping
from itertools import islice

from rootcase.cases.models.case import AssetContext
from rootcase.cases.models.lineage import MAX_COLUMN_EDGES, MAX_NODES, ColumnEdge
from rootcase.connectors.datahub.context.assets import identify
from rootcase.connectors.datahub.graph.walk import Graph

MAX_UPSTREAM = 60
MAX_UPSTREAM_HOPS = 6


def feeding(graph: Graph, assets: Mapping[str, AssetContext]) -> dict[str, AssetContext]:
    """The nearest assets upstream of the origins."""
    origins = [urn for urn, asset in assets.items() if not asset.hops]
    levels = enumerate(islice(graph.levels(origins, "upstream"), MAX_UPSTREAM_HOPS), 1)
    found = ((urn, hops) for hops, level in levels for urn in level if urn not in assets)
    return identify(graph, dict(islice(found, MAX_UPSTREAM)))


def edges_among(graph: Graph, ids: Mapping[str, str]) -> list[tuple[str, str]]:
    """`ids` has each asset's id by its URN, the nearest first."""
    kept = dict(islice(ids.items(), MAX_NODES + MAX_UPSTREAM))
    below = graph.neighbours(kept, "downstream")
    return [(kept[urn], kept[child]) for urn in kept for child in sorted(below[urn]) if child in kept]


def column_edges(
    graph: Graph, faulty: Mapping[str, Collection[str]], ids: Mapping[str, str]
) -> list[ColumnEdge]:
    if not faulty:
        return []
    walk = graph.column_walk("downstream")
    for _ in walk.levels([(urn, name) for urn, names in faulty.items() for name in names]):
        if len(walk.steps) >= MAX_COLUMN_EDGES:
            break
    return [
        ColumnEdge(source=ids[source], source_column=column, target=ids[target], target_column=fed)
        for (source, column), ends in walk.steps.items()
        for target, fed in sorted(ends)
        if source in ids and target in ids and source != target
    ][:MAX_COLUMN_EDGES]
