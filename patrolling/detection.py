"""One pass of the patrol's detectors. It needs no Temporal, and writes nothing."""

import time
from datetime import datetime

from rootcase.cases.models.alarm import SEVERITIES, Alarm, PatrolReport, Unchecked
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store
from rootcase.config.discovery import modules_with
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import Catalog
from rootcase.patrolling import detectors
from rootcase.patrolling.detectors import schema_drift
from rootcase.warehouse.dbt.nodes import Project


def look(
    settings: Settings,
    store: Store,
    catalog: Catalog,
    project: Project | None,
    *,
    at: datetime,
    options: DbtOptions | None = None,
) -> PatrolReport:
    """`options` say where the project's warehouse is."""
    from rootcase.connectors.datahub.graph.walk import Graph
    from rootcase.patrolling.readers.cache import ReadOnce
    from rootcase.patrolling.readers.health import live_owners_of
    from rootcase.patrolling.readers.models import read_estate
    from rootcase.patrolling.signals import signals

    started = time.perf_counter()
    graph = Graph(ReadOnce(catalog), project)
    # The embedded catalog then answers every read on one connection. That takes no lock.
    with store.read():
        estate = read_estate(graph)
        datasets = sorted(set(graph.assets(list(graph.catalog.urns("dataset"))).values()))
        owners = live_owners_of(graph, datasets)
        judges = modules_with(detectors.__name__, "of_models").values()
        found = [each for judge in judges for each in judge.of_models(estate)]
    found += signals(settings, store, graph, estate, owners, options or DbtOptions(), at)

    alarms, repeats = _without_repeats([each for each in found if isinstance(each, Alarm)])
    for alarm in alarms:
        alarm.node, alarm.owners = graph.node_id(alarm.origin), owners.get(alarm.origin, [])
        if project and alarm.node and alarm.detector == "schema_drift":
            alarm.invariant = schema_drift.invariant(alarm, project.nodes[alarm.node])
    alarms.sort(key=lambda alarm: (-SEVERITIES.index(alarm.severity), -len(alarm.models), alarm.key))
    return PatrolReport(
        alarms=alarms,
        unchecked=[*estate.unchecked, *(each for each in found if isinstance(each, Unchecked)), *repeats],
        notes=estate.notes,
        models=len(estate.models),
        datasets=len(datasets),
        seconds=round(time.perf_counter() - started, 3),
    )


def _without_repeats(alarms: list[Alarm]) -> tuple[list[Alarm], list[Unchecked]]:
    """An assertion that fails because its table is stale or its column is gone is the same break."""
    told = {alarm.key for alarm in alarms}
    kept, repeats = [], []
    for alarm in alarms:
        stale = alarm.kind == "stale_table"
        plainer = alarm.model_copy(update={"detector": "freshness" if stale else "schema_drift"})
        if alarm.detector == "upstream_quality" and plainer.key in told:
            reason = f"{alarm.summary} That is reported as {plainer.detector.replace('_', ' ')}."
            repeats.append(
                Unchecked(
                    detector=alarm.detector, origin=alarm.origin, column=alarm.column or "", reason=reason
                )
            )
        else:
            kept.append(alarm)
    return kept, repeats
