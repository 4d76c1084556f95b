"""Failures that DataHub reports, through the whole loop: by the engine where it can, else by metadata."""

import pytest
from datahub.metadata import schema_classes as models

from rootcase.activities.messages import CatalogEvent
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.changes import upsert
from rootcase.worker import connect
from support.metadata import ALARM, RAW, REPORT, Estate, ms
from support.temporal import CANARY, NULL_AMOUNT, ORDERS, settings_for

pytestmark = pytest.mark.anyio
TEST = "test.shop.orders_have_amounts"


def failure(assertion, assertee, hours_ago=0):
    return CatalogEvent("assertion", "failed", assertion, "run", ms(0), ms(hours_ago), assertee)


async def report(shop, server, hours_ago=0, logic=None, **properties):
    """One failure of an assertion on the model `orders`."""
    settings = settings_for(shop, server.address)
    database = next(shop.root.glob("*.duckdb"), shop.root / "warehouse").stem
    orders = f"urn:li:dataset:(urn:li:dataPlatform:dbt,{database}.main.orders,PROD)"
    custom = models.CustomAssertionInfoClass("dbt", orders, logic=logic)
    async with connect(settings) as responder:
        info = models.AssertionInfoClass("CUSTOM", properties, customAssertion=custom)
        open_catalog(settings, responder.store).emit([upsert(ALARM, info)])
        [case] = await responder.take(failure(ALARM, orders, hours_ago))
        assert case.status == "awaiting_verdict"
        return case, responder.store.queries(case.id)


async def test_the_sql_of_an_assertion_is_proven_and_keeps_pii_in_the_warehouse(shop, server):
    shop.sql(NULL_AMOUNT)
    case, queries = await report(shop, server, logic="select * from main.orders where amount is null")
    assert case.evidence[0].failing_rows == 1
    assert [(cause.asset, cause.column) for cause in case.causes] == [(ORDERS, "amount")]
    assert CANARY not in case.model_dump_json() + "".join(query.model_dump_json() for query in queries)


async def test_an_old_failure_that_passes_now_gets_a_case_that_says_so(shop, server):
    case, _ = await report(shop, server, hours_ago=240, dbt_unique_id=TEST)
    assert (case.grade, case.checks[0].id, case.evidence[0].passes) == ("unexplained", TEST, True)
    assert "no longer fails in the warehouse" in case.limits[0]
    assert "10 days ago" in case.limits[-1]


async def test_a_missing_warehouse_is_a_limit(shop, server):
    for warehouse in shop.root.glob("*.duckdb"):
        warehouse.unlink()
    case, queries = await report(shop, server, dbt_unique_id=TEST)
    assert case.limits[0].startswith("Only the catalog's metadata was searched.")
    assert ".duckdb" in case.limits[0]
    assert queries == []


async def test_with_no_project_a_failure_and_the_one_upstream_are_one_incident(tmp_path, server):
    settings = load_settings(tmp_path, {"TEMPORAL_ADDRESS": server.address})
    estate = Estate(tmp_path, open_catalog(settings, Store(settings.ensure_home())))
    upstream = "urn:li:assertion:up"
    estate.assertion(upstream, RAW, "total", failed=[1])
    async with connect(settings) as responder:
        await responder.take(failure(upstream, RAW, 1))
        [case] = await responder.take(failure(ALARM, REPORT))
    assert [(cause.asset, cause.kind, cause.grade) for cause in case.causes] == [
        (RAW, "failed_assertion", "verified")
    ]
    assert {check.id for check in case.checks} == {upstream, ALARM}
    assert "no dbt project" in case.limits[0]
