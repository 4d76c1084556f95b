"""Reads the history of datasets: their writes, row counts, profiles and SLAs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from datahub.metadata import schema_classes as models

from rootcase.cases.wording import label
from rootcase.connectors.datahub.facts.definitions import definition
from rootcase.connectors.datahub.facts.series import WRITES, moment
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.presence import removed
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.patrolling.readers.profiles import profiled, table_rows
from rootcase.patrolling.series import Series, Sla

MAX_OPERATIONS = 2000
MAX_PROFILES = 1000
CADENCE_SLACK = 1.25
"""`Daily` says how often, and two daily loads are a little over a day apart half of the time."""

_HOURS = {"minute": 1 / 60, "min": 1 / 60, "hour": 1, "h": 1, "day": 24, "d": 24, "week": 168}
_CADENCES = {"hourly": 1, "daily": 24, "weekly": 168, "monthly": 744}
_PROPERTY = re.compile(r"freshness[._-]?sla$", re.I)
_LENGTH = re.compile(rf"(\d{{1,4}}(?:\.\d+)?) ?({'|'.join(_HOURS)})s?")


def read_series(graph: Graph, datasets: Collection[str], at: datetime) -> dict[str, Series]:
    """A series for each of these, as it stood at that time, with what its siblings hold."""
    graph.assets(datasets)
    members = {urn: graph.members(urn) for urn in datasets}
    slas = defaultdict(list)
    for member, sla in _slas(graph.catalog, {each for found in members.values() for each in found}):
        slas[member].append(sla)
    series = {}
    for urn, found in members.items():
        declared = [sla for member in found for sla in slas[member]]
        name = label(urn)
        if graph.project and (node_id := graph.node_id(urn)):
            node = graph.project.nodes[node_id]
            name = node.label
            if node.freshness and (seconds := node.freshness.error_after_seconds):
                declared.append(Sla(timedelta(seconds=seconds), "its dbt source freshness"))
        strictest = min(declared, key=lambda sla: (sla.within, sla.assertion or "~"), default=None)
        series[urn] = _series(graph.catalog, urn, name, found, strictest, at)
    return series


def _series(
    catalog: Catalog, urn: str, name: str, members: list[str], sla: Sla | None, at: datetime
) -> Series:
    reported: dict[datetime, datetime] = {}
    profiles: list[models.DatasetProfileClass] = []
    for member in members:
        for operation in catalog.timeseries(member, models.OperationClass, MAX_OPERATIONS):
            written = moment(operation.lastUpdatedTimestamp or operation.timestampMillis)
            if operation.operationType in WRITES and written <= at:
                reported[written] = moment(operation.timestampMillis)  # The first report comes last.
        profiles += catalog.timeseries(member, models.DatasetProfileClass, MAX_PROFILES)
    profiles = sorted(
        (p for p in profiles if moment(p.timestampMillis) <= at), key=lambda p: p.timestampMillis
    )
    counts = {moment(p.timestampMillis): rows for p in profiles if (rows := table_rows(p)) is not None}
    # Ingestion reports writes in batches. The first batch reaches far back, so a day is the most allowed.
    lags = sorted(seen - written for written, seen in reported.items())
    lag = min(max(lags[len(lags) * 9 // 10], timedelta()), timedelta(days=1)) if lags else timedelta()
    return Series(
        urn=urn,
        name=name,
        writes=tuple(sorted(reported)),
        row_counts=tuple(counts.items()),
        profiles=tuple(profiled(each) for each in profiles if each.fieldProfiles),
        lag=lag,
        sla=sla,
    )


def _slas(catalog: Catalog, datasets: Collection[str]) -> Iterator[tuple[str, Sla]]:
    asserted = {edge.source: edge.target for edge in catalog.edges(datasets, ["Asserts"], "incoming")}
    infos = catalog.read(asserted, models.AssertionInfoClass)
    timed = {urn: within for urn, info in infos.items() if (within := definition(info).sla)}
    for urn in timed.keys() - removed(catalog, timed):
        yield asserted[urn], Sla(timed[urn], "its freshness assertion", urn)
    for urn, given in catalog.read(datasets, models.StructuredPropertiesClass).items():
        for each in given.properties:
            if _PROPERTY.search(each.propertyUrn) and each.values and (hours := _hours(str(each.values[0]))):
                yield urn, Sla(timedelta(hours=hours), "its freshness SLA property")


def _hours(text: str) -> float | None:
    text = text.strip().lower()
    if text in _CADENCES:
        return _CADENCES[text] * CADENCE_SLACK
    return float(found[1]) * _HOURS[found[2]] if (found := _LENGTH.fullmatch(text)) else None
