"""From alarms to incidents on real Temporal. The detectors' report is scripted."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from temporalio.client import ScheduleOverlapPolicy
from temporalio.service import RPCError

from rootcase.activities.messages import CatalogEvent
from rootcase.cases.models.alarm import Alarm, PatrolReport, Reach, Unchecked
from rootcase.cases.models.case import OPEN, Case, DbtOptions, Verdict, now
from rootcase.cases.models.finding import Cause, Finding, Invariant
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub.urns import asset_urn
from rootcase.errors import TransientError
from rootcase.patrolling import detection, history
from rootcase.patrolling.activities import make_pass
from rootcase.proof.metadata.alarms import check_for, offer_rules
from rootcase.starter.server.patrol import patrolling
from rootcase.starter.server.patrol_schedule import schedule_of
from rootcase.warehouse.dbt.project import load_project
from rootcase.worker import connect
from support.metadata import ALARM, OTHER, RAW, REPORT, STAGED, Estate, ms
from support.temporal import DUPLICATE_ORDER, ORDERS, eventually, filed_incidents, retest

pytestmark = pytest.mark.anyio

FRAUD, CHURN = (
    Reach(model=f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,{n},PROD)") for n in ("fraud", "churn")
)


def alarm(detector="skew", origin=RAW, **more):
    return Alarm(detector=detector, origin=origin, summary=f"It has {detector}.", **more)


@pytest.fixture
def seen(monkeypatch):
    report = PatrolReport()
    monkeypatch.setattr(detection, "look", lambda *_, **__: report.model_copy(deep=True))
    return report


@pytest.fixture
def bare(tmp_path, server):
    """A responder for a catalog with no dbt project."""

    @asynccontextmanager
    async def connected(toml=""):
        (tmp_path / "rootcase.toml").write_text(toml)
        settings = load_settings(tmp_path, {"TEMPORAL_ADDRESS": server.address})
        estate = Estate(settings.home)
        async with connect(settings) as responder:
            responder.estate = estate
            yield responder

    return connected


async def patrol(responder):
    made = await asyncio.to_thread(make_pass, responder.settings, responder.store, DbtOptions(), "command")
    await responder.patrol(made, DbtOptions())
    return made


async def test_a_stalled_feed_is_one_incident_until_it_is_seen_to_be_over(bare, seen, monkeypatch):
    stale = [alarm("freshness", REPORT, models=[CHURN]), alarm("freshness", RAW), alarm("volume", STAGED)]
    async with bare() as responder:
        store = responder.store
        seen.alarms = stale
        await patrol(responder)
        (case,) = store.list()
        assert [(it.asset, it.kind, it.grade) for it in case.causes] == [(RAW, "stale_table", "verified")]
        assert (case.status, case.threatened) == ("awaiting_verdict", [CHURN])

        again = await patrol(responder)
        assert (again.opened, again.ongoing, store.progress(case.id).revision) == ([], [case.id], 1)
        stale[0].models.append(FRAUD)
        await patrol(responder)
        assert store.get(case.id).threatened == [CHURN, FRAUD]
        assert store.progress(case.id).filed == 2

        def down(*_, **__):
            raise TransientError("DataHub did not answer.")

        with monkeypatch.context() as patch:
            patch.setattr(detection, "look", down)
            assert (await patrol(responder)).error == "DataHub did not answer."
        seen.alarms, seen.unchecked = [], [Unchecked(origin=RAW, reason="No operations.")]
        assert (await patrol(responder)).ongoing == [case.id]
        assert store.get(case.id).status == "awaiting_verdict"

        seen.unchecked = []
        await patrol(responder)
        assert store.get(case.id).status == "resolved"
        assert len(filed_incidents(store)) == 1
        assert [len(made.resolved) for made in history.passes(store)] == [1, 0, 0, 0, 0, 0]

        seen.alarms = stale
        (recurrence,) = (await patrol(responder)).opened
        assert store.get(recurrence).recurrence_of == case.id


async def test_a_dismissed_finding_returns_only_when_it_grows(bare, seen):
    async with bare() as responder:
        seen.alarms = [alarm(column="total", figures={"psi": 0.4}, models=[FRAUD])]
        (case_id,) = (await patrol(responder)).opened
        await responder.give_verdict(case_id, Verdict(decision="dismiss", by="ana", reason="A sale."))
        for psi in (0.5, 0.59):  # Growth is measured from the dismissal, so it cannot creep.
            seen.alarms[0].figures["psi"] = psi
            made = await patrol(responder)
            assert not made.opened and "A sale." in made.silenced[0].reason
        seen.alarms[0].figures["psi"] = 0.7
        (grown,) = (await patrol(responder)).opened
        assert responder.store.get(grown).status == "awaiting_verdict"


async def test_a_mute_is_one_teams_and_ends(bare, seen):
    toml = f"""
        [patrol.teams.risk]
        assets = ["fraud"]
        severity.skew = "critical"
        mutes = [{{asset = "db.r*", until = {now().date() + timedelta(days=1)}, reason = "Backfill"}},
                 {{asset = "db.other", until = 2020-01-01, reason = "Migration"}}]
    """
    seen.alarms = [
        alarm(models=[FRAUD]),
        alarm(origin=REPORT, models=[FRAUD, CHURN]),
        alarm(origin=OTHER, models=[FRAUD]),
    ]
    async with bare(toml) as responder:
        made = make_pass(responder.settings, responder.store, DbtOptions(), "command")
        assert [(it.alarm.origin, it.reason) for it in made.silenced] == [(RAW, "Backfill")]
        opened = {case.alarms[0].origin: case.severity for case in responder.store.list()}
        assert opened == {REPORT: "critical", OTHER: "critical"}
        assert made.notes == ["The mute of db.other ended on 2020-01-01: Migration"]


@pytest.mark.parametrize("patrol_first", [True, False])
async def test_a_failing_assertion_is_one_case_whoever_sees_it_first(bare, seen, patrol_first):
    seen.alarms = [alarm("upstream_quality", REPORT, column="total", assertion=ALARM, models=[FRAUD])]
    async with bare("server.batch_seconds = 0.01") as responder:
        responder.estate.results(ALARM, REPORT, failed=[1])
        responder.estate.sla(RAW, 1, written=[10])
        if patrol_first:
            await patrol(responder)
        await responder.take(CatalogEvent("assertion", "failed", ALARM, "r1", ms(1), ms(1), REPORT))
        assert not (await patrol(responder)).opened
        (case,) = responder.store.list()
        assert [(cause.asset, cause.kind) for cause in case.causes] == [(RAW, "stale_table")]
        assert case.threatened == [FRAUD]


async def test_an_alarm_is_proved_in_the_warehouse_and_joined_by_dbt(shop, settings, seen):
    retest(shop, DUPLICATE_ORDER)
    orders = load_project(shop.root, DbtOptions()).nodes["model.shop.orders"]
    sql = f"select id from {orders.relation.sql} group by id having count(*) > 1"
    rule = Invariant(asset=orders.id, rule="sql", basis="declared", statement="Ids are unique.", sql=sql)
    seen.alarms = [alarm("volume", asset_urn(orders, "PROD"), node=orders.id, invariant=rule, models=[FRAUD])]
    async with connect(settings) as responder:
        await patrol(responder)
        (case,) = responder.store.list()
        assert [(it.asset, it.kind, it.grade) for it in case.causes] == [(ORDERS, "duplicates", "proven")]
        assert [it.id for it in await responder.investigate()] == [case.id]
        case, _ = await responder.give_verdict(case.id, Verdict(decision="acknowledge"))
        assert case.promoted

        seen.alarms = []
        await patrol(responder)
        assert responder.store.get(case.id).status == "acknowledged", "its dbt test still fails"
        retest(shop, "create or replace table raw.orders as select distinct * from raw.orders")
        await responder.investigate()
        assert responder.store.get(case.id).status == "resolved"


def test_a_cause_with_no_invariant_offers_the_alarms_rule():
    rule = Invariant(asset=ORDERS, rule="sql", basis="declared", statement="It is fresh.", sql="select 1")
    stale = alarm("freshness", invariant=rule)
    check = check_for(stale, now())
    case = Case(id="c", checks=[check], alarms=[stale.model_copy(update={"check": check.id})])
    cause = Cause(asset=ORDERS, kind="missing_rows", grade="verified", summary="Rows stopped.")
    finding = Finding(checks=[check.id], grade="verified", causes=[cause])
    offer_rules(case, finding)
    assert finding.causes[0].invariants == [rule]


async def test_the_schedule_files_and_resolves_and_follows_the_settings(bare, seen, tmp_path):
    seen.alarms = [alarm(models=[FRAUD])]
    async with bare("patrol.every_minutes = 0.02") as responder, patrolling(responder):
        store, schedule = responder.store, schedule_of(responder)
        await eventually(lambda: store.list(["awaiting_verdict"]))
        seen.alarms = []
        await eventually(lambda: not store.list(OPEN))
        assert len(store.list()) == 1
        assert {made.trigger for made in history.passes(store)} == {"schedule"}
        assert (await schedule.describe()).schedule.policy.overlap == ScheduleOverlapPolicy.SKIP

        async def has(minutes):
            try:
                every = (await schedule.describe()).schedule.spec.intervals[0].every
            except RPCError:
                every = timedelta()
            return every == timedelta(minutes=minutes)

        for minutes in (30, 0):
            (tmp_path / "rootcase.toml").write_text(f"patrol.every_minutes = {minutes}")
            await eventually(lambda minutes=minutes: has(minutes))
