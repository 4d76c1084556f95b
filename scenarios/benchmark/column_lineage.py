"""Five hops of column lineage in an embedded catalog of 10,000 datasets."""

import gc
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from typing import Any

from datahub.metadata import schema_classes as models

from rootcase.cases.store import Store
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.graph.columns import Column
from rootcase.connectors.datahub.graph.links import Way
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.scenarios.benchmark import Measurement

LAYERS = (1500, 1500, 1600, 1600, 1500, 1300, 1000)
COLUMNS = 12
HOPS = 5
WALKS = 20
"""In each direction."""

Feeds = dict[Column, list[Column]]


@dataclass(frozen=True)
class Warehouse:
    layers: list[list[str]]
    sources: Feeds
    """The columns that each column is made from."""


def run(folder: Path, layers: tuple[int, ...] = LAYERS) -> Measurement:
    chance = random.Random(1)
    warehouse = design(layers, chance)
    catalog = EmbeddedCatalog(Store(folder), "PROD")
    with catalog.atomic():
        for layer in warehouse.layers:
            catalog.emit([proposal for urn in layer for proposal in proposals(urn, warehouse.sources)])
    edges = sum(map(len, warehouse.sources.values()))
    walks = _choose_walks(warehouse, chance)
    # A command that walks lineage does not hold the whole design for the collector to scan.
    del warehouse
    gc.collect()

    runs, processor = [], []
    for way, start, expected in walks:
        started, used = time.perf_counter(), time.process_time()
        reached = Graph(catalog).walk_columns([start], way, HOPS)
        runs.append(time.perf_counter() - started)
        processor.append(time.process_time() - used)
        if reached != expected:
            raise RuntimeError(f"The walk {way} from {start} did not reach the columns that it should.")
    sizes = [len(expected) for _, _, expected in walks]
    widest = sizes.index(max(sizes))
    figures = {
        "datasets": sum(layers),
        "column_edges": edges,
        "columns_reached": round(median(sizes)),
        "widest_walk_columns": sizes[widest],
        "widest_walk_seconds": round(runs[widest], 3),
        "processor_seconds": round(median(processor), 3),
        "worst_processor_seconds": round(max(processor), 3),
    }
    return Measurement("Five hops of column lineage in the embedded catalog", runs, 0.2, figures)


def design(sizes: tuple[int, ...], chance: random.Random) -> Warehouse:
    """Each table reads one to five of the layer before, where a few popular ones are read by dozens."""
    layers = [
        [urns.Dataset("snowflake", f"shop.layer_{depth}.table_{n}", "PROD").urn for n in range(size)]
        for depth, size in enumerate(sizes)
    ]
    sources: Feeds = {}
    for earlier, layer in pairwise(layers):
        popularity = [rank**-0.5 for rank in range(1, len(earlier) + 1)]
        for urn in layer:
            parents = chance.choices(earlier, popularity, k=chance.choice((1, 1, 2, 2, 3, 3, 4, 5)))
            for n in range(COLUMNS):
                inputs = range(chance.choice((1, 1, 1, 1, 2, 2, 3)))
                picked = {(chance.choice(parents), f"column_{chance.randrange(COLUMNS)}") for _ in inputs}
                sources[urn, f"column_{n}"] = sorted(picked)
    return Warehouse(layers, sources)


def _choose_walks(warehouse: Warehouse, chance: random.Random) -> list[tuple[Way, Column, dict[Column, int]]]:
    """Random columns whose lineage runs five hops, and the one that feeds most. Each has its answer."""
    uses: Feeds = defaultdict(list)
    for column, inputs in warehouse.sources.items():
        for source in inputs:
            uses[source].append(column)
    ways: tuple[tuple[Way, Feeds, int], ...] = (("downstream", uses, 0), ("upstream", warehouse.sources, -1))
    walks: list[tuple[Way, Column, dict[Column, int]]] = []
    for way, feeds, layer in ways:
        starts = [(urn, f"column_{n}") for urn in warehouse.layers[layer] for n in range(COLUMNS)]
        chance.shuffle(starts)
        answers = ((way, start, _reach(feeds, start)) for start in starts)
        walks += islice((walk for walk in answers if HOPS in walk[2].values()), WALKS)
    loaded = [(urn, f"column_{n}") for urn in warehouse.layers[0] for n in range(COLUMNS)]
    widest = max(loaded, key=lambda column: len(_reach(uses, column)))
    return [*walks, ("downstream", widest, _reach(uses, widest))]


def _reach(feeds: Feeds, start: Column) -> dict[Column, int]:
    reached: dict[Column, int] = {}
    level = {start}
    for hop in range(1, HOPS + 1):
        level = {other for column in level for other in feeds.get(column, ())}
        reached |= dict.fromkeys(level, hop)
    return reached


def proposals(urn: str, sources: Feeds) -> Iterator[models.MetadataChangeProposalClass]:
    """Written as JSON, because building 10,000 schemas from the SDK's classes takes far longer."""
    names = [f"column_{n}" for n in range(COLUMNS)]
    text: dict[str, Any] = {
        "type": {"type": {"com.linkedin.schema.StringType": {}}},
        "nativeDataType": "VARCHAR",
    }
    aspects: dict[str, dict[str, Any]] = {
        "status": {"removed": False},
        "schemaMetadata": {
            "schemaName": urn,
            "platform": "urn:li:dataPlatform:snowflake",
            "version": 0,
            "hash": "",
            "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
            "fields": [{"fieldPath": name, **text} for name in names],
        },
    }
    if (urn, names[0]) in sources:
        parents = sorted({parent for name in names for parent, _ in sources[urn, name]})
        aspects["upstreamLineage"] = {
            "upstreams": [{"dataset": parent, "type": "TRANSFORMED"} for parent in parents],
            "fineGrainedLineages": [
                {
                    "upstreamType": "FIELD_SET",
                    "upstreams": [urns.column_urn(*source) for source in sources[urn, name]],
                    "downstreamType": "FIELD",
                    "downstreams": [urns.column_urn(urn, name)],
                }
                for name in names
            ],
        }
    for name, body in aspects.items():
        aspect = models.GenericAspectClass(json.dumps(body).encode(), "application/json")
        yield models.MetadataChangeProposalClass(
            "dataset", "UPSERT", entityUrn=urn, aspectName=name, aspect=aspect
        )
