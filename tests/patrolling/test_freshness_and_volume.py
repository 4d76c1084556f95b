from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb
import pytest
from datahub.metadata.schema_classes import DatasetProfileClass, StatusClass

from rootcase.cases.models.alarm import Alarm, Unchecked
from rootcase.cases.store import Store
from rootcase.config.settings import WarehouseSettings, load_settings
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.errors import UserError
from rootcase.patrolling.detection import look
from rootcase.patrolling.detectors import freshness, volume
from rootcase.patrolling.grouping import as_incidents, find_breaks
from rootcase.patrolling.readers import warehouse
from rootcase.patrolling.series import Clock, Series, Sla
from rootcase.scenarios.evaluation.patrol_days import simulate
from rootcase.warehouse.connection import Warehouse
from rootcase.warehouse.dbt.nodes import Freshness
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.privacy.masking import Pii
from support.catalogs import opened
from support.nodes import lineage_of, project_of, source

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
MONDAY = datetime(2025, 9, 15, tzinfo=ZoneInfo("America/New_York"))
EMPTY = Series("urn", "t")


def feed(days, hours, weekdays=5):
    writes = (MONDAY + day * DAY + hour * HOUR for day in range(days) if day % 7 < weekdays for hour in hours)
    return replace(EMPTY, writes=tuple(each.astimezone(UTC) for each in writes))


def kinds(found):
    return [each.kind if isinstance(each, Alarm) else "unchecked" for each in found]


@pytest.mark.parametrize("hours", [[6], range(9, 18)])
def test_a_weekday_feed_is_never_late_at_night_at_weekends_or_when_the_clocks_change(hours):
    series = feed(63, hours)
    for hour in range(24, 61 * 24, 2):
        assert "stale_table" not in kinds(freshness.detect(series, MONDAY + hour * HOUR)), hour


def test_a_load_missed_on_friday_is_late_until_the_table_looks_retired():
    series, friday = feed(39, [6]), MONDAY + 39 * DAY
    found = [kinds(freshness.detect(series, friday + hour * HOUR)) for hour in (7, 18, 70, 24 * 20)]
    assert found == [[], ["stale_table"], ["stale_table"], ["unchecked"]]


def calendars(root, toml):
    (root / "rootcase.toml").write_text(f"[patrol]\n{toml}")
    return load_settings(root, {}).patrol.calendars_for("urn", [])


@pytest.mark.parametrize("hours", [[6], range(9, 18)])
def test_a_feed_may_rest_on_a_holiday_but_not_after_it(tmp_path, hours):
    thanksgiving = MONDAY + 73 * DAY
    series = feed(73, hours)
    assert kinds(freshness.detect(series, thanksgiving + 23 * HOUR)) == ["stale_table"]
    series = replace(series, calendars=calendars(tmp_path, 'holidays = "us"'))
    (rest,) = freshness.detect(series, thanksgiving + 23 * HOUR)
    assert "2025-11-27 is a holiday (Thanksgiving Day)" in rest.reason
    assert kinds(freshness.detect(series, thanksgiving + 4 * DAY + 20 * HOUR)) == ["stale_table"]


@pytest.mark.parametrize(
    ("toml", "rows", "expected"),
    [
        ('holidays = ["US"]', 100, "unchecked"),
        ('holidays = ["DE-BY", "XNYS"]', 100, "unchecked"),
        ('holidays = ["US"]', 5000, "volume_surge"),
        ('holidays = ["DE-BY"]', 100, "volume_drop"),
        ('holidays = ["US"]\nteams.eu = { assets = ["urn"], holidays = [] }', 100, "volume_drop"),
    ],
)
def test_a_holiday_excuses_a_dip_where_its_calendar_is_named(tmp_path, toml, rows, expected):
    daily = tuple(((MONDAY + day * DAY).date(), rows if day == 73 else 1000) for day in range(75))
    series = replace(
        EMPTY, daily=daily, clock=Clock("t", "at", "", True), calendars=calendars(tmp_path, toml)
    )
    assert kinds(volume.detect(series, MONDAY + 74 * DAY)) == [expected]


@pytest.mark.parametrize(("last_full_day", "broken"), [("2025-12-25", False), ("2025-12-18", True)])
def test_the_rule_that_a_dip_offers_spares_later_holidays(tmp_path, last_full_day, broken):
    daily = tuple(((MONDAY + day * DAY).date(), 100 if day == 66 else 1000) for day in range(68))
    clock = Clock("t", "at", "SELECT t FROM feed", True)
    series = replace(EMPTY, daily=daily, clock=clock, calendars=calendars(tmp_path, 'holidays = "US"'))
    (alarm,) = volume.detect(series, MONDAY + 67 * DAY)
    with duckdb.connect() as db:
        db.execute(
            f"create table feed as select timestamp '{last_full_day} 12:00' - to_days(back::int) as t "
            "from range(-1, 35) as days(back), range(1000) where back <> 0"
        )
        assert bool(db.execute(alarm.invariant.sql).fetchall()) == broken


@pytest.mark.parametrize(("code", "example"), [("Germany!", "DE-BY"), ("DE-XX", "DE-BW")])
def test_an_unknown_calendar_is_refused(tmp_path, code, example):
    with pytest.raises(UserError, match=f"patrol.holidays.*{example}"):
        calendars(tmp_path, f'holidays = ["{code}"]')


@pytest.mark.parametrize(("dipping", "incidents"), [(4, 1), (2, 2)])
def test_a_dip_that_the_feeds_share_is_one_incident(tmp_path, dipping, incidents):
    settings = load_settings(tmp_path, {})
    store = Store(settings.home)
    with opened("embedded", tmp_path) as (catalog, _):
        for number in range(5):
            urn = f"urn:li:dataset:(urn:li:dataPlatform:hive,feed{number},PROD)"
            sizes = [1000 * day - 800 * (day == 35 and number < dipping) for day in range(1, 36)]
            profiles = (
                DatasetProfileClass(int(at.timestamp() * 1000), rowCount=n)
                for at, n in counted(sizes).row_counts
            )
            catalog.emit([upsert(urn, each) for each in (StatusClass(removed=False), *profiles)])
        report = look(settings, store, catalog, None, at=(at := MONDAY + 34 * DAY))
        breaks = find_breaks(store, Graph(catalog), report.alarms, at)
    assert (len(breaks), len(as_incidents(breaks))) == (dipping, incidents)
    assert ("4 of 5 feeds dipped that day" in report.alarms[0].summary) == (incidents == 1)


def test_an_sla_needs_no_history():
    series = replace(EMPTY, writes=(MONDAY,), sla=Sla(HOUR, "its assertion", "urn:li:assertion:a"))
    assert kinds(freshness.detect(series, MONDAY + HOUR)) == []
    (alarm,) = freshness.detect(series, MONDAY + 6 * HOUR)
    assert (alarm.figures["age_hours"], alarm.assertion) == (6, "urn:li:assertion:a")
    assert kinds(freshness.detect(replace(series, writes=()), MONDAY)) == ["unchecked"]


def counted(sizes):
    return replace(EMPTY, row_counts=tuple((MONDAY + day * DAY, rows) for day, rows in enumerate(sizes)))


def test_row_counts_stand_in_for_writes_while_the_profiler_runs():
    growing = [100 * day for day in range(30)]
    assert kinds(freshness.detect(counted(growing), MONDAY + 33 * DAY)) == []
    assert kinds(freshness.detect(counted(growing + growing[-1:] * 2), MONDAY + 33 * DAY)) == ["stale_table"]


@pytest.mark.parametrize("appends", [True, False])
@pytest.mark.parametrize(
    ("days", "factor", "expected"),
    [
        (41, 1, []),
        (43, 1, []),
        (43, 0.5, ["volume_drop"]),
        (41, 0.5, ["volume_drop"]),
        (43, 2, ["volume_surge"]),
    ],
)
def test_a_day_is_held_against_its_weekday_and_the_growth(appends, days, factor, expected):
    rows = [int(1000 * 1.02**day * (0.3 if day % 7 > 4 else 1)) for day in range(days)]
    rows[-1] = int(rows[-1] * factor)
    sizes = [10**6 + sum(rows[: day + 1]) for day in range(days)] if appends else rows
    assert kinds(volume.detect(counted(sizes), MONDAY + days * DAY)) == expected


def test_a_backlog_is_no_surge_and_a_truncated_table_is_a_drop():
    sizes, at = [1000 * day for day in range(40)], MONDAY + 42 * DAY
    assert kinds(volume.detect(counted([*sizes, 39_000]), at)) == ["unchecked"]
    assert kinds(volume.detect(counted([*sizes, 39_000, 41_000]), at)) == []
    assert kinds(volume.detect(counted([*sizes, 0]), at)) == ["volume_drop"]


def test_a_short_simulation_is_quiet_and_catches_faults():
    tally = simulate(20, seed=7, tables=10)
    caught, injected = tally.of("")
    assert tally.alarmed <= 2 and injected == 90 and caught >= 0.85 * injected


def patrol(folder, node, keep="true", column="_loaded_at"):
    """Ten rows an hour for six weeks up to now. Gives what was found, and the queries that it took."""
    at = datetime.now(UTC)
    with duckdb.connect(folder / "db.duckdb") as db:
        db.execute(
            f"create schema raw; create table raw.t as select i, t as {column} from (select i, timestamp "
            f"'{at:%F %T}' - to_minutes(6 * i) as t from range(10080) r(i)) where {keep}"
        )
    project = project_of(node)
    with Warehouse(
        Target("dev", "duckdb", folder / "db.duckdb", "db", "main", folder), WarehouseSettings()
    ) as it:
        series = warehouse.measure(it, Pii(project, lineage_of(project), ["pii"]), node, EMPTY, at)
        if isinstance(series, Unchecked):
            return [series], len(it.log)
        found, queries = [*freshness.detect(series, at), *volume.detect(series, at)], len(it.log)
        for alarm in found:
            assert len(it.query(alarm.invariant.sql, "the invariant").rows) == 1
    return found, queries


YESTERDAY = "t::date = make_timestamp(epoch_us(now()))::date - 1"


@pytest.mark.parametrize(
    ("column", "keep", "expected"),
    [
        ("_loaded_at", "true", []),
        ("_loaded_at", "i > 90", ["stale_table"]),
        ("_loaded_at", f"not ({YESTERDAY}) or i % 4 = 0", ["volume_drop"]),
        ("placed_at", "i > 200", []),
        ("placed_at", "i > 600", ["stale_table"]),
    ],
)
def test_a_source_is_measured_in_the_warehouse_with_one_query(tmp_path, column, keep, expected):
    found, queries = patrol(tmp_path, source("t", f"i, {column}"), keep, column)
    assert (kinds(found), queries) == (expected, 2)  # The other lists the columns of every table.


def test_dbt_source_freshness_is_the_sla(tmp_path):
    node = source("t", "i, seen", freshness=Freshness("seen", 3600, "i > 19"))
    (alarm,), _ = patrol(tmp_path, node, column="seen")
    assert "dbt source freshness allows 1 h" in alarm.summary and alarm.invariant.basis == "declared"


def test_a_pii_time_is_not_read(tmp_path):
    node = source("t", "i, seen", pii=["seen"], freshness=Freshness("seen", None))
    assert patrol(tmp_path, node, "i > 600", "seen") == ([], 1)


def test_a_time_that_cannot_be_read_is_unchecked(tmp_path):
    (found,), _ = patrol(tmp_path, source("t", "i", freshness=Freshness("gone", 3600)))
    assert "could not be read" in found.reason
