"""The statistical half of a pass: each dataset's history is read once, for freshness, volume and skew."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from rootcase.activities.intake.reported_checks import problem_of
from rootcase.activities.privacy.guardrail import open_guarded
from rootcase.cases.models.alarm import Alarm, Unchecked
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store
from rootcase.config.discovery import modules_with
from rootcase.config.settings import Settings
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.errors import TransientError, UserError
from rootcase.patrolling import detectors
from rootcase.patrolling.detectors import volume
from rootcase.patrolling.detectors.skew.models import Skewed
from rootcase.patrolling.facts import Estate
from rootcase.patrolling.readers import warehouse
from rootcase.patrolling.readers.series import read_series
from rootcase.patrolling.series import Series
from rootcase.proof.tables.disclosure import withholds
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.lineage.graph import ColumnRef

AT_ONCE = 500
"""Datasets whose history is held in memory together."""
SHARED = 0.75
"""A dip in this share of the feeds is one observation."""


@dataclass
class Measured:
    """What the project's warehouse adds to the catalog."""

    series: dict[str, Series] = field(default_factory=dict)
    public: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The profiled columns that are known to hold no PII."""
    unchecked: list[Unchecked] = field(default_factory=list)


def signals(
    settings: Settings,
    store: Store,
    graph: Graph,
    estate: Estate,
    owners: Mapping[str, list[str]],
    options: DbtOptions,
    at: datetime,
) -> Iterator[Alarm | Unchecked]:
    """`owners` has every dataset that is to be looked at."""
    project, datasets = graph.project, list(owners)
    nodes = {urn: project.nodes[id_] for urn in datasets if project and (id_ := graph.node_id(urn))}
    measured = _measure(settings, store, graph, nodes, options, at)
    yield from measured.unchecked
    skewed = Skewed(estate, settings.patrol)
    judges = modules_with(detectors.__name__, "of_table").values()
    found: list[Alarm | Unchecked] = []
    fed: set[str] = set()
    for start in range(0, len(datasets), AT_ONCE):
        some = datasets[start : start + AT_ONCE]
        with store.read():
            read = read_series(graph, [urn for urn in some if urn not in nodes], at)
        for urn in some:
            calendars = settings.patrol.calendars_for(urn, owners[urn])
            series = replace(read.get(urn) or measured.series[urn], calendars=calendars)
            limits = settings.patrol.thresholds_for(urn, owners[urn])
            found += (each for judge in judges for each in judge.of_table(series, at, limits))
            if volume.is_fed(series, at):
                fed.add(urn)
            skewed.add(series, measured.public[urn], nodes.get(urn))
    alarms = [each for each in found if isinstance(each, Alarm)]
    for alarm in alarms:
        alarm.models = estate.reach(alarm.origin)
    with store.read():
        _mark_shared_dip(graph, alarms, fed)
    yield from found
    yield from skewed.found()


def _mark_shared_dip(graph: Graph, alarms: list[Alarm], fed: set[str]) -> None:
    """A feed is a table that gets rows and has nothing above it."""
    dips = [alarm for alarm in alarms if alarm.kind == "volume_drop" and alarm.origin in fed]
    if len(dips) < 2:
        return
    feeds = {urn for urn, above in graph.neighbours(fed, "upstream").items() if not above}
    for day in {alarm.since for alarm in dips}:
        shared = [alarm for alarm in dips if alarm.since == day and alarm.origin in feeds]
        for alarm in shared if len(shared) >= max(2, SHARED * len(feeds)) else ():
            alarm.figures["feeds_that_dipped"] = len(shared)
            alarm.summary += f" {len(shared)} of {len(feeds)} feeds dipped that day."
            alarm.next_step = (
                "Look for what these feeds share, such as a loader. If the day was a holiday, "
                "name its calendar in `patrol.holidays`."
            )


def _measure(
    settings: Settings,
    store: Store,
    graph: Graph,
    nodes: Mapping[str, Node],
    options: DbtOptions,
    at: datetime,
) -> Measured:
    """The catalog is read first, since an open warehouse keeps dbt from running."""
    with store.read():
        measured = Measured(read_series(graph, nodes, at))
    wanted = {urn: it for urn, it in measured.series.items() if it.profiles or nodes[urn].kind == "source"}
    if not wanted:
        return measured
    try:
        with open_guarded(settings, store, options, refresh=True) as session:
            for urn, series in wanted.items():
                node, pii = nodes[urn], session.pii
                profiled = {name for profile in series.profiles for name in profile.columns}
                measured.public[urn] = {
                    name
                    for name in profiled
                    if pii.known
                    and not withholds(session, ColumnRef(node.id, name.partition(".")[0].lower()))
                }
                found = warehouse.measure(session.warehouse, pii, node, series, at)
                if isinstance(found, Series):
                    measured.series[urn] = found
                else:
                    measured.unchecked += _unmeasured(urn, found.reason)
    except (UserError, TransientError) as error:
        for urn in (urn for urn in wanted if nodes[urn].kind == "source"):
            reason = f"{wanted[urn].name} was not measured in the warehouse. {problem_of(error, settings)}"
            measured.unchecked += _unmeasured(urn, reason)
    return measured


def _unmeasured(urn: str, reason: str) -> list[Unchecked]:
    return [
        Unchecked(detector="freshness", origin=urn, reason=reason),
        Unchecked(detector="volume", origin=urn, reason=reason),
    ]
