"""Killed workers, locks and broken steps: one incident, and nothing lost."""

import asyncio
import signal
import subprocess

import pytest

from rootcase.cases.store import Store
from rootcase.errors import TransientError, UserError
from rootcase.runtime.client import Responder
from rootcase.runtime.connection.cluster import connect_cluster
from rootcase.worker import connect, task_queue
from support.fake_anthropic import FakeAnthropic
from support.temporal import (
    CANARY,
    DUPLICATE_ORDER,
    ORDERS,
    eventually,
    filed_incidents,
    handle_of,
    python_process,
    raw_bytes,
    retest,
    settings_for,
)

pytestmark = pytest.mark.anyio
STEPS = ["collect_evidence", "verify_invariants", "fetch_context", "diagnose", "propose", "write_back"]
HOLD_LOCK = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"


def raising(error):
    def fail(*_):
        raise error

    return fail


async def test_a_worker_killed_during_each_activity_still_files_one_incident(shop, server, settings):
    retest(shop, DUPLICATE_ORDER)
    store = Store(settings.ensure_home())
    workerless = Responder(await connect_cluster(settings), settings, store, task_queue(settings, store))
    investigation = asyncio.create_task(workerless.investigate())
    with FakeAnthropic() as api:
        env = {"TEMPORAL_ADDRESS": server.address, **api.env}
        for fatal in STEPS:
            with python_process("-m", "support.dying_worker", shop.root, fatal, env=env) as worker:
                assert await eventually(worker.poll) == -signal.SIGKILL
        async with connect(settings) as responder:
            [case] = await investigation
            history = await handle_of(responder, case).fetch_history()

    attempts = [event.activity_task_started_event_attributes.attempt for event in history.events]
    assert [attempt >= 2 for attempt in attempts if attempt] == [True] * len(STEPS)
    assert (case.status, case.grade, case.causes[0].asset) == ("awaiting_verdict", "proven", ORDERS)
    assert store.list() == [case] and filed_incidents(store) == {case.incident_urn}
    assert len(api.requests) == case.cost.llm_calls == 1 and case.context.degraded is None
    assert len(case.timeline) == len({event.stage for event in case.timeline})


async def test_a_warehouse_that_stays_locked_is_an_error_and_blocks_nothing(shop, server):
    retest(shop, DUPLICATE_ORDER)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    async with connect(settings_for(shop, server.address, ROOTCASE_LOCK_WAIT_SECONDS="0")) as responder:
        with python_process("-c", HOLD_LOCK, shop.database, **pipes) as holder:
            holder.stdout.readline()
            with pytest.raises(UserError, match=r"warehouse shop\.duckdb is still locked"):
                await responder.investigate()
        assert responder.store.list() == []
        [case] = await responder.investigate()
    assert case.grade == "proven"


async def test_a_crash_in_verification_files_an_unexplained_incident(shop, settings, monkeypatch, caplog):
    retest(shop, DUPLICATE_ORDER)
    async with connect(settings) as responder:
        with monkeypatch.context() as patch:
            patch.setattr("rootcase.activities.verification.verify", raising(KeyError(CANARY)))
            [case] = await responder.investigate()
        assert (case.status, case.grade, case.causes) == ("awaiting_verdict", "unexplained", [])
        assert "KeyError" in case.limits[0] and case.incident_urn and case.evidence
        history = raw_bytes(await handle_of(responder, case).fetch_history())
        assert b"KeyError" in history and b"step.py" not in history
        assert CANARY.encode() not in history + case.model_dump_json().encode() + caplog.text.encode()

        retest(shop)
        [explained] = await responder.investigate()
    assert (explained.id, explained.grade, explained.limits) == (case.id, "proven", [])


async def test_a_catalog_outage_degrades_the_context(shop, settings, monkeypatch):
    retest(shop, DUPLICATE_ORDER)
    monkeypatch.setattr("rootcase.activities.context.fetch_context", raising(TransientError("It is down.")))
    async with connect(settings) as responder:
        [case] = await responder.investigate()
    assert case.status == "awaiting_verdict" and "It is down." in case.context.degraded and case.diagnosis


async def test_the_next_command_finishes_a_case_that_was_not_written_back(shop, settings, monkeypatch):
    retest(shop, DUPLICATE_ORDER)
    async with connect(settings) as responder:
        with monkeypatch.context() as patch:
            patch.setattr(
                "rootcase.activities.delivery.catalog.file_incident", raising(UserError("No.", "Fix it."))
            )
            [unfinished] = await responder.investigate()
    assert unfinished.pending == {"catalog": "No. Fix it."}
    async with connect(settings) as responder:
        pass
    [case] = responder.store.list()
    assert (case.id, case.status) == (unfinished.id, "awaiting_verdict")
    assert filed_incidents(responder.store) == {case.incident_urn}
