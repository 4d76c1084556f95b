"""From DataHub's events, over HTTP and through Temporal, to cases."""

import asyncio
import json
import time

import pytest
from datahub.emitter.mce_builder import datahub_guid
from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.changes import upsert
from rootcase.proof.baseline.records import Baseline
from support.events import ASSERTION, EARLIER, TABLE, assertion_run, change_log, run_completed, served
from support.temporal import (
    CANARY,
    DUPLICATE_EVENT,
    DUPLICATE_ORDER,
    EVENTS,
    NULL_AMOUNT,
    ORDERS,
    filed_incidents,
    handle_of,
    raw_bytes,
    retest,
)

pytestmark = pytest.mark.anyio
MINUTE = 60_000


def dbt_run(shop):
    """The last run's test results, as DataHub's dbt source reports them."""
    run = json.loads((shop.root / "target" / "run_results.json").read_text())
    return [
        assertion_run(
            "SUCCESS" if result["status"] == "pass" else "FAILURE",
            run["metadata"]["invocation_id"],
            int(time.time() * 1000),
            f"urn:li:assertion:{datahub_guid({'platform': 'dbt', 'name': result['unique_id']})}",
        )[0]
        for result in run["results"]
        if result["unique_id"].startswith("test.")
    ]


def schema(*columns):
    kind = {"type": {"com.linkedin.schema.StringType": {}}}
    return {
        **{"schemaName": "orders", "platform": "urn:li:dataPlatform:snowflake", "version": 0, "hash": ""},
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [{"fieldPath": name, "nativeDataType": "text", "type": kind} for name in columns],
    }


def status_change(case, state, stage):
    stamp = {"time": EARLIER, "actor": "urn:li:corpuser:finance"}
    status = {"state": state, "stage": stage, "message": CANARY, "lastUpdated": stamp}
    before = {"status": {"state": "ACTIVE", "stage": "TRIAGE"}}
    return change_log(case.incident_urn, "incidentInfo", {"status": status}, previous=before)


async def test_one_failure_sent_fifty_times_is_one_incident_until_a_newer_pass(tmp_path, server):
    failure = assertion_run("FAILURE", f"run {CANARY}")
    async with served(tmp_path, server) as hook:
        assert set(await asyncio.gather(*map(hook.post, failure * 25))) == {202}
        [case] = await hook.drained()
        assert (case.status, case.grade) == ("awaiting_verdict", "unexplained")
        assert [check.id for check in case.checks] == [ASSERTION]
        for handle in (hook.inbox, handle_of(hook.responder, case)):
            assert CANARY.encode() not in raw_bytes(await handle.fetch_history())
        catalog = open_catalog(hook.responder.settings, hook.store)
        [kept] = catalog.timeseries(ASSERTION, models.AssertionRunEventClass, 10)
        assert kept.timestampMillis == EARLIER

        await hook.send(*assertion_run("SUCCESS", "older", EARLIER - MINUTE))
        history = await hook.inbox.fetch_history()
        assert b"send_orders" not in raw_bytes(history)

        await hook.send(*assertion_run("SUCCESS", "newer", EARLIER + 2 * MINUTE))
        await hook.reaches(case, "resolved")
        [same] = await hook.send(*failure, *assertion_run("FAILURE", "late", EARLIER + MINUTE))
        assert same.status == "resolved" and filed_incidents(hook.store) == {case.incident_urn}

        again, _ = await hook.send(assertion_run("ERROR", "next", EARLIER + 3 * MINUTE)[1])
        assert (again.status, again.recurrence_of) == ("awaiting_verdict", case.id)


async def test_a_failure_that_has_since_passed_is_filed_and_resolved(tmp_path, server):
    async with served(tmp_path, server) as hook:
        passed, failed = assertion_run("SUCCESS", "b", EARLIER + MINUTE), assertion_run("FAILURE", "a")
        [case] = await hook.send(*passed, *failed)
        assert (await hook.reaches(case, "resolved")).incident_urn in filed_incidents(hook.store)


async def test_a_dbt_run_is_grouped_proven_resolved_and_learned_from(shop, server):
    retest(shop, f"{DUPLICATE_ORDER}; {DUPLICATE_EVENT}")
    async with served(shop.root, server, ROOTCASE_BATCH_SECONDS="0.5") as hook:
        cases = await hook.send(*dbt_run(shop))
        assert {(case.grade, case.causes[0].asset) for case in cases} == {
            ("proven", ORDERS),
            ("proven", EVENTS),
        }
        assert {case.id for case in await hook.responder.investigate()} == {case.id for case in cases}

        assert Baseline(hook.store).get(EVENTS) is None
        retest(shop, "create or replace table raw.events as select distinct * from raw.events")
        await hook.send(*dbt_run(shop))
        mended, broken = sorted(cases, key=lambda case: case.causes[0].asset)
        await hook.reaches(mended, "resolved")
        assert hook.store.get(broken.id).status == "awaiting_verdict" and len(hook.store.list()) == 2
        assert Baseline(hook.store).get(EVENTS) and Baseline(hook.store).get(ORDERS) is None


async def test_a_case_from_investigate_is_not_opened_twice_and_a_pass_resolves_it(shop, server):
    retest(shop, NULL_AMOUNT)
    async with served(shop.root, server) as hook:
        [case] = await hook.responder.investigate()
        assert [each.id for each in await hook.send(*dbt_run(shop))] == [case.id]
        retest(shop, "update raw.orders set amount = 50 where id = 5")
        await hook.send(*dbt_run(shop))
        await hook.reaches(case, "resolved")


async def test_a_failed_job_is_resolved_by_its_next_run(tmp_path, server):
    job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)"

    def run(name, result, at):
        return run_completed(
            f"urn:li:dataProcessInstance:{name}", {"runResult": result, "dataJobUrn": job}, at
        )

    async with served(tmp_path, server) as hook:
        assert await hook.post(run("a", "UP_FOR_RETRY", EARLIER)) == 200
        [case] = await hook.send(run("a", "FAILURE", EARLIER))
        assert [(check.kind, check.id) for check in case.checks] == [("run", job)]
        await hook.send(run("b", "SUCCESS", EARLIER + MINUTE))
        await hook.reaches(case, "resolved")


async def test_a_dropped_column_is_a_case_only_while_something_reads_it(tmp_path, server):
    report = TABLE.replace("orders", "report")
    up, down = ([f"urn:li:schemaField:({table},total)"] for table in (TABLE, report))
    lineage = models.UpstreamLineageClass(
        [models.UpstreamClass(TABLE, "TRANSFORMED")],
        [models.FineGrainedLineageClass("FIELD_SET", "FIELD", upstreams=up, downstreams=down)],
    )
    versions = [schema("id", "total", "memo"), schema("id", "total"), schema("id"), schema("id", "total")]
    harmless, dropped, restored = (
        change_log(TABLE, "schemaMetadata", versions[n], EARLIER + 60 * n * MINUTE, versions[n - 1])
        for n in (1, 2, 3)
    )
    async with served(tmp_path, server) as hook:
        open_catalog(hook.responder.settings, hook.store).emit([upsert(report, lineage)])
        assert await hook.send(harmless) == []
        [case] = await hook.send(dropped, dropped)
        assert [(cause.asset, cause.column, cause.grade) for cause in case.causes] == [
            (TABLE, "total", "verified")
        ]
        await hook.send(restored)
        await hook.reaches(case, "resolved")
        assert [each.status for each in await hook.send(dropped)] == ["resolved"]


@pytest.mark.parametrize(
    ("state", "stage", "status", "decision"),
    [
        ("ACTIVE", "WORK_IN_PROGRESS", "acknowledged", "acknowledge"),
        ("RESOLVED", "NO_ACTION_REQUIRED", "dismissed", "dismiss"),
        ("RESOLVED", "FIXED", "resolved", "acknowledge"),
    ],
)
async def test_a_verdict_given_in_datahub_reaches_the_workflow(
    tmp_path, server, state, stage, status, decision
):
    async with served(tmp_path, server) as hook:
        [case] = await hook.send(assertion_run("FAILURE", "a")[0])
        assert await hook.post(status_change(case, "ACTIVE", "INVESTIGATION")) == 200
        await hook.send(status_change(case, state, stage))
        verdict = (await hook.reaches(case, status)).verdict
        assert (verdict.decision, verdict.by) == (decision, "finance")
        assert CANARY.encode() not in raw_bytes(await hook.inbox.fetch_history())
