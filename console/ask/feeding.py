"""The columns whose values end up in a column. Joins and filters only decide which rows it has."""

from collections.abc import Collection, Iterator
from itertools import product

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.graph.columns import Column
from rootcase.connectors.datahub.graph.walk import Graph


def feeding(graph: Graph, start: Collection[Column]) -> Iterator[list[Column]]:
    """Those one hop away, then two, and so on."""
    walk = graph.column_walk("upstream")
    seen, level = set(start), set(start)
    assets = {urn for each in (start, *walk.levels(start)) for urn, _ in each}
    datasets = [urn for asset in assets for urn in graph.members(asset) if urns.entity_type(urn) == "dataset"]
    steps: dict[bool, set[tuple[Column, ...]]] = {True: set(), False: set()}
    for lineage in graph.catalog.read(datasets, models.UpstreamLineageClass).values():
        for mapping in lineage.fineGrainedLineages or ():
            ends = (_columns(graph, each or ()) for each in (mapping.downstreams, mapping.upstreams))
            steps[mapping.transformOperation == "FILTER"].update(product(*ends))
    steering = steps[True] - steps[False]
    while level := {far for near in level for far in walk.steps[near] if (near, far) not in steering} - seen:
        seen |= level
        yield sorted(level)


def _columns(graph: Graph, fields: Collection[str]) -> list[Column]:
    return [
        (graph.asset(urn), urns.column_name(path))
        for urn, path in filter(None, map(urns.split_column, fields))
    ]
