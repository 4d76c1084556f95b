"""A whole patrol pass: 200 production models over an embedded catalog of 10,000 datasets."""

import gc
import json
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from datahub.metadata import schema_classes as classes

from rootcase.cases.models.case import now
from rootcase.cases.store import Store
from rootcase.cases.store.tables.aspects import Direction, Edge
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.protocol import A
from rootcase.patrolling.detection import look
from rootcase.scenarios.benchmark import Measurement
from rootcase.scenarios.benchmark.column_lineage import COLUMNS, LAYERS, Warehouse, design, proposals

FEATURES = 20
FEATURE_TABLES = 5
"""For each model."""
DAYS = 14
PROFILED = 0.1
"""The share of tables with a daily write and a daily row count."""

T = TypeVar("T")
Proposal = classes.MetadataChangeProposalClass
Uses = dict[str, list[tuple[str, str]]]
Answer = dict[tuple[str, str, str | None], set[str]]
"""The models of each alarm, by its kind, origin and column."""


class Counting(EmbeddedCatalog):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "PROD")
        self.reads: Counter[tuple[str, str]] = Counter()

    def read(self, urns: Collection[str], aspect: type[A]) -> dict[str, A]:
        self.reads.update((urn, aspect.ASPECT_NAME) for urn in urns)
        return super().read(urns, aspect)

    def history(self, urn: str, aspect: type[A], limit: int) -> list[tuple[int, A]]:
        self.reads[urn, f"versions of {aspect.ASPECT_NAME}"] += 1
        return super().history(urn, aspect, limit)

    def timeseries(self, urn: str, aspect: type[A], limit: int) -> list[A]:
        self.reads[urn, aspect.ASPECT_NAME] += 1
        return super().timeseries(urn, aspect, limit)

    def edges(
        self, urns: Collection[str], relationships: Collection[str], direction: Direction
    ) -> list[Edge]:
        asked = [f"{direction} {name}" for name in relationships]
        self.reads.update((urn, each) for urn in urns if urn.startswith("urn:li:dataset:") for each in asked)
        return super().edges(urns, relationships, direction)


def run(
    folder: Path, layers: tuple[int, ...] = LAYERS, models: int = 200, breaks: int = 10, passes: int = 3
) -> Measurement:
    settings, at = load_settings(folder, {}), now()
    store = Store(settings.home)
    expected, users = _build(
        EmbeddedCatalog(store, "PROD"), layers, models, breaks, int(at.timestamp() * 1000)
    )
    shared = {table for table, count in users.items() if count > 1}
    runs, processor = [], []
    for _ in range(passes):
        gc.collect()
        catalog = Counting(store)
        started, used = time.perf_counter(), time.process_time()
        report = look(settings, store, catalog, None, at=at)
        runs.append(time.perf_counter() - started)
        processor.append(time.process_time() - used)
        found = {(a.kind, a.origin, a.column): {reach.model for reach in a.models} for a in report.alarms}
        if found != expected or len(report.alarms) != len(expected):
            raise RuntimeError(
                "The patrol did not find exactly the breaks that were made, with their models."
            )
    figures = {
        "models": report.models,
        "datasets": report.datasets,
        "upstream_datasets": len(users),
        "shared_upstreams": len(shared),
        "most_models_on_one_upstream": max(users.values()),
        "most_reads_of_one_aspect": max(count for (urn, _), count in catalog.reads.items() if urn in shared),
        "alarms": len(report.alarms),
        "processor_seconds": round(median(processor), 1),
    }
    return Measurement("One patrol pass over the embedded catalog", runs, 30.0, figures)


def _build(
    catalog: EmbeddedCatalog, layers: tuple[int, ...], models: int, breaks: int, at_ms: int
) -> tuple[Answer, Counter[str]]:
    """Returns the right answer, and how many models each table feeds."""
    chance = random.Random(1)
    warehouse = design(layers, chance)
    uses: Uses = {}
    for number in range(models):
        tables = chance.sample(warehouse.layers[-1], FEATURE_TABLES)
        every = [(table, f"column_{n}") for table in tables for n in range(COLUMNS)]
        uses[f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,model_{number},PROD)"] = chance.sample(
            every, FEATURES
        )
    parents: dict[str, set[str]] = defaultdict(set)
    for (table, _), inputs in warehouse.sources.items():
        parents[table].update(parent for parent, _ in inputs)
    by_column = _users(uses, lambda used: used, lambda column: warehouse.sources.get(column, ()))
    by_table = _users(uses, lambda used: [table for table, _ in used], parents.__getitem__)

    with catalog.atomic():
        catalog.emit(list(_healthy(warehouse, uses, chance, at_ms)))
        raw = set(warehouse.layers[0])
        expected: Answer = {}
        read = dict(sorted(column for column in by_column if column[0] in raw))
        for table, column in chance.sample(sorted(read.items()), breaks):
            schema = catalog.read([table], classes.SchemaMetadataClass)[table]
            schema.fields[int(column.removeprefix("column_"))].fieldPath = f"{column}_v2"
            catalog.emit([upsert(table, schema)])
            expected["renamed_column", table, column] = by_column[table, column]
        for kind in ("no_owner", "lost_certification", "failed_assertion"):
            for table in chance.sample(sorted(by_table), breaks):
                catalog.emit(list(_broken(kind, table, at_ms)))
                expected[kind, table, None] = by_table[table]
    return expected, Counter({table: len(found) for table, found in by_table.items()})


def _users(
    uses: Uses, start: Callable[[list[tuple[str, str]]], list[T]], inputs: Callable[[T], Iterable[T]]
) -> dict[T, set[str]]:
    """Worked out model by model, with none of the patrol's code."""
    users: dict[T, set[str]] = defaultdict(set)
    for model, used in uses.items():
        pending = list(start(used))
        while pending:
            if model not in users[here := pending.pop()]:
                users[here].add(model)
                pending += inputs(here)
    return dict(users)


def _healthy(warehouse: Warehouse, uses: Uses, chance: random.Random, at_ms: int) -> Iterator[Proposal]:
    owners = {"owners": [{"owner": "urn:li:corpGroup:data", "type": "DATAOWNER"}]}
    for table in (table for layer in warehouse.layers for table in layer):
        yield from proposals(table, warehouse.sources)
        yield _proposal(table, "ownership", owners)
        yield _proposal(table, "globalTags", {"tags": [{"tag": "urn:li:tag:warehouse"}]})
        yield from _assertion(table, "SUCCESS", at_ms - 1000)
        for day in range(DAYS if chance.random() < PROFILED else 0):
            when = {"timestampMillis": at_ms - day * 86_400_000}
            write = {"operationType": "INSERT", "lastUpdatedTimestamp": when["timestampMillis"]}
            yield _proposal(table, "operation", when | write)
            yield _proposal(table, "datasetProfile", when | {"rowCount": 100_000 - 1000 * day})
    for model, used in uses.items():
        features = {f"urn:li:mlFeature:({table.split(',')[1]},{name})": table for table, name in used}
        for feature, table in features.items():
            yield _proposal(feature, "mlFeatureProperties", {"sources": [table]})
        job = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,training,prod),{model.split(',')[1]})"
        yield _proposal(job, "dataJobInputOutput", {"inputDatasets": [used[0][0]], "outputDatasets": []})
        yield _proposal(model, "mlModelProperties", {"mlFeatures": list(features), "trainingJobs": [job]})
        yield _proposal(model, "globalTags", {"tags": [{"tag": "urn:li:tag:mlflow_production"}]})


def _broken(kind: str, table: str, at_ms: int) -> Iterator[Proposal]:
    if kind == "no_owner":
        yield _proposal(table, "ownership", {"owners": []})
    elif kind == "lost_certification":
        yield _proposal(table, "globalTags", {"tags": [{"tag": "urn:li:tag:certified"}]})
        yield _proposal(table, "globalTags", {"tags": []})
    else:
        yield from _assertion(table, "FAILURE", at_ms)


def _assertion(table: str, verdict: str, at_ms: int) -> Iterator[Proposal]:
    urn = f"urn:li:assertion:{table.split(',')[1]}"
    yield _proposal(
        urn, "assertionInfo", {"type": "CUSTOM", "customAssertion": {"type": "x", "entity": table}}
    )
    event = {"timestampMillis": at_ms, "runId": str(at_ms), "asserteeUrn": table, "assertionUrn": urn}
    yield _proposal(urn, "assertionRunEvent", event | {"status": "COMPLETE", "result": {"type": verdict}})


def _proposal(urn: str, name: str, body: dict[str, Any]) -> Proposal:
    aspect = classes.GenericAspectClass(json.dumps(body).encode(), "application/json")
    return Proposal(urn.split(":")[2], "UPSERT", entityUrn=urn, aspectName=name, aspect=aspect)
