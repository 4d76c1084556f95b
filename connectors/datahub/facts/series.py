"""The catalog's timeseries as facts: assertion results, job runs and table writes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from datahub.metadata import schema_classes as models

from rootcase.cases.models.catalog_facts import Activity, Result
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.connectors.datahub.skipped_tests import was_skipped

MAX_EVENTS = 100
MAX_RUNS = 20
MAX_RUN_EVENTS = 10

_LATEST_MS = 32_503_680_000_000  # The year 3000.
WRITES = ("INSERT", "UPDATE", "DELETE", "CREATE", "CUSTOM", "UNKNOWN")


def moment(millis: int) -> datetime:
    return datetime.fromtimestamp(min(max(millis, 0), _LATEST_MS) / 1000, UTC)


def assertion_results(catalog: Catalog, urn: str) -> tuple[Result, ...]:
    return results_among(catalog.timeseries(urn, models.AssertionRunEventClass, MAX_EVENTS))


def results_among(events: Iterable[models.AssertionRunEventClass]) -> tuple[Result, ...]:
    """The oldest first. A run that errored or was skipped measured nothing, and is left out."""
    return _in_order(
        Result(moment(event.timestampMillis), event.result.type == "SUCCESS", event.runId)
        for event in events
        if event.result and event.result.type in ("SUCCESS", "FAILURE") and not _is_skip(event.result)
    )


def recent_runs(catalog: Catalog, urn: str) -> dict[str, bool]:
    """By the id of each of an assertion's recent runs, whether dbt skipped its test."""
    events = catalog.timeseries(urn, models.AssertionRunEventClass, MAX_EVENTS)
    return {event.runId: _is_skip(event.result) for event in reversed(events) if event.result}


def _is_skip(result: models.AssertionResultClass) -> bool:
    return result.type != "SUCCESS" and was_skipped(result.nativeResults)


def job_runs(catalog: Catalog, jobs: Collection[str], until: datetime) -> dict[str, tuple[Result, ...]]:
    """The last runs of each job that started by then. Each run is an entity with events of its own."""
    instances = defaultdict(list)
    for edge in catalog.edges(jobs, ["InstanceOf"], "incoming"):
        instances[edge.target].append(edge.source)
    every = [run for runs in instances.values() for run in runs]
    properties = catalog.read(every, models.DataProcessInstancePropertiesClass)
    started = dict.fromkeys(every, until) | {run: moment(it.created.time) for run, it in properties.items()}
    found = {}
    for job, runs in instances.items():
        latest = sorted(runs, key=lambda run: (started[run] <= until, started[run]))[-MAX_RUNS:]
        found[job] = _in_order(
            Result(moment(event.timestampMillis), event.result.type == "SUCCESS", run)
            for run in latest
            for event in catalog.timeseries(run, models.DataProcessInstanceRunEventClass, MAX_RUN_EVENTS)
            if event.result and event.result.type in ("SUCCESS", "FAILURE")
        )
    return found


def activity(catalog: Catalog, members: Collection[str]) -> Activity:
    writes = {
        moment(operation.lastUpdatedTimestamp or operation.timestampMillis)
        for urn in members
        for operation in catalog.timeseries(urn, models.OperationClass, MAX_EVENTS)
        if operation.operationType in WRITES
    }
    counts = {
        (moment(profile.timestampMillis), profile.rowCount)
        for urn in members
        for profile in catalog.timeseries(urn, models.DatasetProfileClass, MAX_EVENTS)
        if profile.rowCount is not None
        and (profile.partitionSpec is None or profile.partitionSpec.type == "FULL_TABLE")
    }
    return Activity(tuple(sorted(writes)), tuple(sorted(counts)))


def _in_order(results: Iterable[Result]) -> tuple[Result, ...]:
    return tuple(sorted(results, key=lambda result: result.at))
