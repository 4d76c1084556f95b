"""The blast radius of a column: narrow where the catalog has column lineage, and whole where it has none."""

from collections import defaultdict
from collections.abc import Collection

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.graph.walk import Graph


def column_radius(graph: Graph, origin: str, columns: Collection[str]) -> dict[str, int]:
    """The hops to each asset that these columns may reach, counted as in table lineage."""
    followed: dict[str, int] = {}
    for (urn, _), hop in graph.walk_columns([(origin, name) for name in columns], "downstream").items():
        followed.setdefault(urn, hop)
    carriers = {origin, *followed}
    consumers = graph.neighbours(carriers, "downstream")
    every_consumer = set().union(*consumers.values())
    mapped = _mapped_inputs(graph, every_consumer)
    whole = {consumer for urn in carriers for consumer in consumers[urn] if urn not in mapped[consumer]}
    jobs = [urn for urn in every_consumer if urns.entity_type(urn) == "dataJob"]
    passing = {job for job, outputs in graph.neighbours(jobs, "downstream").items() if outputs & carriers}
    affected = carriers | passing | whole | graph.walk(whole, "downstream").keys()

    hops: dict[str, int] = {}
    level, hop = {origin}, 0
    while level := (set().union(*graph.neighbours(level, "downstream").values()) & affected) - hops.keys():
        hop += 1
        hops |= dict.fromkeys(level, hop)
    # Column lineage may join two assets that table lineage does not.
    hops = dict.fromkeys(affected, max([hop, *followed.values()]) + 1) | followed | hops
    return {urn: hop for urn, hop in hops.items() if urn != origin}


def _mapped_inputs(graph: Graph, consumers: Collection[str]) -> dict[str, set[str]]:
    """For each consumer, the assets from which it has column lineage."""
    asset_of = {member: urn for urn in consumers for member in graph.members(urn)}

    def of_type(*types: str) -> list[str]:
        return [urn for urn in asset_of if urns.entity_type(urn) in types]

    read = graph.catalog.read
    fields: dict[str, list[str]] = defaultdict(list)
    lineages: dict[str, models.UpstreamLineageClass | models.DataJobInputOutputClass] = {
        **read(of_type("dataset"), models.UpstreamLineageClass),
        **read(of_type("dataJob"), models.DataJobInputOutputClass),
    }
    for urn, lineage in lineages.items():
        fields[urn] += (field for each in lineage.fineGrainedLineages or () for field in each.upstreams or ())
    for urn, inputs in read(of_type("chart", "dashboard"), models.InputFieldsClass).items():
        fields[urn] += (field.schemaFieldUrn for field in inputs.fields)

    mapped: dict[str, set[str]] = defaultdict(set)
    for urn, named in fields.items():
        parents = {parts[0] for parts in map(urns.split_column, named) if parts}
        mapped[asset_of[urn]].update(graph.assets(parents).values())
    return mapped
