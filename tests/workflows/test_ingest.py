"""From new data, told by DataHub or by dbt's results, to the assertions that it concerns."""

import json
import os
import subprocess
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from datahub.metadata import schema_classes as models
from temporalio.client import WorkflowExecutionStatus

from rootcase.activities.intake.new_data import tables_of_run, with_views
from rootcase.cases.models.case import Verdict
from rootcase.cases.store.tables import arrivals
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.changes import upsert
from rootcase.starter.datahub_action.events import is_relevant
from rootcase.starter.server.dbt_watch import watching
from support.cli import refused, rootcase
from support.events import EARLIER, TABLE, change_log, served
from support.temporal import (
    DUPLICATE_EVENT,
    DUPLICATE_ORDER,
    EVENTS,
    HEALTHY,
    ORDERS,
    eventually,
    python_process,
    retest,
)

pytestmark = pytest.mark.anyio
RAW_ORDERS = "urn:li:dataset:(urn:li:dataPlatform:dbt,shop.raw.orders,PROD)"
RAW_EVENTS = "urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.raw.events,PROD)"
HOLD = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"


def operation(urn, wrote, kind="INSERT", reported=EARLIER):
    value = {"timestampMillis": reported, "lastUpdatedTimestamp": wrote, "operationType": kind}
    return change_log(urn, "operation", value)


@asynccontextmanager
async def serving(shop, server, **env):
    async with served(shop.root, server, **{"ROOTCASE_QUIET_SECONDS": "0"} | env) as hook:
        hook.ingest = hook.responder.client.get_workflow_handle(f"ingest-{hook.store.installation}")
        hook.catalog = open_catalog(hook.responder.settings, hook.store)
        yield hook


async def taken(hook):
    async def done():
        return (await hook.ingest.describe()).status == WorkflowExecutionStatus.COMPLETED

    await eventually(done, 60)


async def taken_from(hook, shop):
    run = json.loads((shop.root / "target" / "run_results.json").read_text())["metadata"]["invocation_id"]
    await eventually(lambda: arrivals.is_done(hook.store, arrivals.Arrival(arrivals.DBT, run)), 60)
    await taken(hook)


def runs(hook):
    """How often the assertions on each table have run."""
    return {
        each.invariant.asset: len(hook.catalog.timeseries(each.urn, models.AssertionRunEventClass, 50))
        for each in hook.store.promotions()
    }


async def test_an_arrival_runs_its_tables_assertions_once(shop, server, caplog):
    retest(shop, f"{DUPLICATE_ORDER}; {DUPLICATE_EVENT}")
    async with serving(shop, server, ROOTCASE_LOCK_WAIT_SECONDS="0") as hook:
        assert await hook.post(operation(RAW_ORDERS, 1)) == 200  # Nothing is promoted yet.
        first = {case.causes[0].asset: case for case in await hook.responder.investigate()}
        for case in first.values():
            await hook.responder.give_verdict(case.id, Verdict(decision="acknowledge", by="finance"))
        hook.catalog.emit([upsert(RAW_ORDERS, models.SiblingsClass([TABLE], primary=True))])
        shop.sql(HEALTHY)

        # Told under a sibling's name, many times, while a loader still holds the warehouse.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with python_process("-c", HOLD, shop.database, **pipes) as loader:
            loader.stdout.readline()
            for wrote in (2, 2, 3):
                assert is_relevant(**{k: v for k, v in operation(TABLE, wrote).items() if k != "meta"})
                assert await hook.post(operation(TABLE, wrote)) == 202
            await eventually(lambda: "still locked" in caplog.text)
        await taken(hook)
        assert runs(hook) == {ORDERS: 1, EVENTS: 0}
        assert [hook.store.get(first[it].id).status for it in (ORDERS, EVENTS)] == [
            "resolved",
            "acknowledged",
        ]

        assert await hook.post(operation(TABLE, 3, reported=EARLIER + 1)) == 200
        assert await hook.post(operation(TABLE, 4, "DROP")) == 200
        assert await hook.post(operation(RAW_ORDERS, 3)) == 202
        assert await hook.post(operation(RAW_EVENTS, 5)) == 202
        await taken(hook)
        assert runs(hook) == {ORDERS: 1, EVENTS: 1}

        shop.sql(DUPLICATE_ORDER)
        assert await hook.post(operation(RAW_ORDERS, 6)) == 202
        await taken(hook)
        again = hook.store.list()[0]
        assert (again.status, again.grade) == ("awaiting_verdict", "proven")
        assert again.recurrence_of == first[ORDERS].id

        # A green dbt run reads both sources.
        async with watching(hook.responder):
            retest(shop, HEALTHY)
            await taken_from(hook, shop)
        assert runs(hook) == {ORDERS: 3, EVENTS: 2}
        assert {case.status for case in hook.store.list()} == {"resolved"}


async def test_the_watch_investigates_new_results_and_resolves(shop, server, caplog):
    caplog.set_level("INFO", "rootcase.starter.server.dbt_watch")
    retest(shop, DUPLICATE_ORDER)
    path = shop.root / "target" / "run_results.json"
    async with serving(shop, server) as hook:
        async with watching(hook.responder):
            assert arrivals.pending(hook.store) == []  # These results were there before.
            retest(shop)
            whole = path.read_text()
            path.write_text(whole[:200])
            await eventually(lambda: "The watch is waiting" in caplog.text)
            path.write_text(whole)
            await taken_from(hook, shop)
        [case] = hook.store.list()
        assert (case.status, case.grade) == ("awaiting_verdict", "proven")
        assert [each.id for each in await hook.responder.investigate()] == [case.id]

        # Results that come while nothing watches, and that `investigate` has taken in.
        retest(shop)
        await hook.responder.investigate()
        async with watching(hook.responder):
            await taken_from(hook, shop)
            assert [each.id for each in hook.store.list()] == [case.id]
            retest(shop, HEALTHY)
            await taken_from(hook, shop)
        assert [each.status for each in hook.store.list()] == ["resolved"]

        hook.responder.settings.ingest.watch = False
        async with watching(hook.responder) as watched:
            assert not watched


async def test_nothing_is_opened_while_dbt_is_writing(shop, server):
    files = [shop.root / "logs" / "dbt.log", *(shop.root / "target").glob("*.json")]
    async with serving(shop, server, ROOTCASE_QUIET_SECONDS="600") as hook, watching(hook.responder):
        retest(shop, DUPLICATE_ORDER)
        for file in files[1:]:
            os.utime(file, (1, 1))
        files[0].touch()

        async def held_back():
            waiting = (await hook.ingest.describe()).raw_description.pending_activities
            return waiting and waiting[0].HasField("last_heartbeat_time")

        await eventually(lambda: arrivals.pending(hook.store))
        await hook.responder.announce_arrival()
        await eventually(held_back, 30)
        assert hook.store.list() == []
        os.utime(files[0], (1, 1))
        await taken(hook)
        assert len(hook.store.list()) == 1


def test_the_tables_that_an_arrival_concerns(healthy_shop):
    project, orders, revenue = healthy_shop.load(), "model.shop.orders", "model.shop.revenue"
    assert with_views(project, [ORDERS]) == {ORDERS, orders, revenue}
    assert tables_of_run(project, [revenue, "model.shop.gone"]) == {ORDERS, orders, revenue}
    assert tables_of_run(project, ["test.shop.orders_have_amounts"]) == {ORDERS, orders}

    project.nodes[orders] = replace(project.nodes[orders], materialized="table")
    assert with_views(project, [ORDERS]) == {ORDERS}
    assert tables_of_run(project, [revenue]) == {revenue}
    assert tables_of_run(project, [orders]) == {ORDERS, orders, revenue}


def test_the_command_fails_a_job_until_the_run_is_green(shop, server):
    options = {"cwd": shop.root, "env": {"TEMPORAL_ADDRESS": server.address}}
    retest(shop, DUPLICATE_ORDER)
    [case] = rootcase("ingest", "--json", expect=1, **options).json["incidents"]
    retest(shop, HEALTHY)
    assert rootcase("ingest", "--json", expect=0, **options).json["resolved"] == [case["id"]]
    (shop.root / "target" / "run_results.json").unlink()
    assert "no results of a dbt run" in refused("ingest", cwd=shop.root)
