from datetime import UTC, datetime, timedelta

import pytest
from datahub.metadata import schema_classes as m

from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.patrolling.readers.profiles import profiled
from rootcase.patrolling.readers.series import read_series
from rootcase.patrolling.series import Distribution
from support.catalogs import opened

AT = datetime(2025, 3, 1, tzinfo=UTC)
MS = int(AT.timestamp() * 1000)
TRIPS, ZONES = (f"urn:li:dataset:(urn:li:dataPlatform:hive,{name},PROD)" for name in ("trips", "zones"))


def test_history_and_the_strictest_sla_are_read(tmp_path):
    hourly = m.FreshnessAssertionScheduleClass(
        "FIXED_INTERVAL", fixedInterval=m.FixedIntervalScheduleClass("HOUR", 1)
    )
    fresh = m.FreshnessAssertionInfoClass("DATASET_CHANGE", TRIPS, hourly)
    daily = m.StructuredPropertyValueAssignmentClass(
        "urn:li:structuredProperty:a.dataFreshnessSla", ["Daily"]
    )
    partition = m.PartitionSpecClass("day=1", type="PARTITION")
    with opened("embedded", tmp_path) as (catalog, _):
        catalog.emit(
            [
                upsert("urn:li:assertion:a", m.AssertionInfoClass("FRESHNESS", freshnessAssertion=fresh)),
                *(upsert(urn, m.StructuredPropertiesClass([daily])) for urn in (TRIPS, ZONES)),
                *(
                    upsert(TRIPS, m.OperationClass(MS + late, kind, MS + late))
                    for late, kind in ((0, "INSERT"), (-1, "ALTER"), (1, "INSERT"))
                ),
                upsert(TRIPS, m.DatasetProfileClass(MS, rowCount=500)),
                upsert(TRIPS, m.DatasetProfileClass(MS - 1, rowCount=5, partitionSpec=partition)),
            ]
        )
        found = read_series(Graph(catalog), [TRIPS, ZONES], AT)
    assert (found[TRIPS].writes, found[TRIPS].row_counts) == ((AT,), ((AT, 500),))
    assert (found[TRIPS].sla.within, found[TRIPS].sla.assertion) == (timedelta(hours=1), "urn:li:assertion:a")
    assert found[ZONES].sla.within == timedelta(hours=30)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"nullCount": 50}, Distribution(nulls=0.25)),
        (
            {"histogram": m.HistogramClass(["0", "1", "2"], [1, 2, 3, 4])},
            Distribution(boundaries=(0, 1, 2), heights=(3, 7)),
        ),
        ({"histogram": m.HistogramClass(["0", "nan"], [1])}, Distribution()),
        ({"histogram": m.HistogramClass([], [])}, Distribution()),
        ({"quantiles": [m.QuantileClass(f"0.{i}", "None") for i in range(5)]}, Distribution()),
        ({"distinctValueFrequencies": [m.ValueFrequencyClass("2025-01-01", 9)]}, Distribution()),
    ],
)
def test_a_sampled_profile_is_read_as_profilers_write_it(given, expected):
    sample = m.PartitionSpecClass("SAMPLE (sample rows 200)", type="QUERY")
    fields = [m.DatasetFieldProfileClass("Fare", **given)]
    found = profiled(m.DatasetProfileClass(MS, rowCount=10**6, partitionSpec=sample, fieldProfiles=fields))
    assert (found.rows, found.columns) == (200, {"fare": expected})
