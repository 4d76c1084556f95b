"""The rules that the patrol offers for promotion judge the data as they do on DuckDB."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from rootcase.cases.models.alarm import Alarm
from rootcase.patrolling.detectors import freshness, schema_drift, volume
from rootcase.patrolling.readers.warehouse import measure
from rootcase.patrolling.series import Series
from support import shop

pytestmark = pytest.mark.long
ORDERS = "source.shop.raw.orders"
LAST_FULL_DAY, AT = date(2025, 2, 18), datetime(2025, 2, 19, 23, tzinfo=UTC)
DIP = f"delete from raw.orders where placed_at::date = '{LAST_FULL_DAY}' and id % 8 > 0"


def measured(session):
    return measure(session.warehouse, session.pii, session.project.nodes[ORDERS], Series("urn", "orders"), AT)


def is_broken(site, rule):
    with site.dbt.session() as session:
        return bool(session.warehouse.query(rule.sql, rule.statement).rows)


def test_a_dip_breaks_the_volume_rule_except_on_a_holiday(site):
    site.holds(shop.DAYS.format(first=0, last=50) + DIP)
    with site.dbt.session() as session:
        series = measured(session)
    (alarm,) = volume.detect(series, AT)
    assert is_broken(site, alarm.invariant)

    day_before = replace(series, daily=tuple((day - timedelta(days=1), n) for day, n in series.daily))
    (resting,) = volume.detect(replace(day_before, calendars=({LAST_FULL_DAY: "A feast"},)), AT)
    assert not is_broken(site, resting.invariant)

    site.holds(shop.DAYS.format(first=0, last=50))
    assert not is_broken(site, alarm.invariant)


def test_old_rows_break_the_freshness_rule(site):
    with site.dbt.session() as session:
        (alarm,) = freshness.detect(measured(session), AT + timedelta(days=9))
    assert is_broken(site, alarm.invariant)


@pytest.mark.parametrize(
    ("column", "family", "broken"),
    [
        ("total", "fraction", False),
        ("id", "integer", False),
        ("total", "integer", True),
        ("gone", "text", True),
    ],
)
def test_the_schema_rule_asks_for_a_column_of_a_kind(site, column, family, broken):
    alarm = Alarm(
        detector="schema_drift",
        kind="retyped_column",
        origin="urn",
        column=column,
        summary="",
        next_step="",
        figures={"family": family, "was": family},
    )
    assert is_broken(site, schema_drift.invariant(alarm, site.dbt.load().nodes[ORDERS])) == broken
