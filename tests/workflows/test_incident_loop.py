"""From a failing check to promotion, resolution and recurrence, on a real server."""

import logging
import re
from pathlib import Path

import pytest
from temporalio.client import WorkflowExecutionStatus, WorkflowHistory
from temporalio.worker import Replayer

from rootcase.cases.models.case import Cost, DbtOptions, Verdict
from rootcase.console.view.build import load_view
from rootcase.errors import UserError
from rootcase.runtime.connection import codec
from rootcase.runtime.workers import WORKFLOWS
from rootcase.worker import connect
from rootcase.workflows import policies
from rootcase.workflows.delivery import DeliveryWorkflow
from rootcase.workflows.incident import display
from support.fake_anthropic import FakeAnthropic, lying
from support.temporal import (
    CANARY,
    DUPLICATE_EVENT,
    DUPLICATE_ORDER,
    EVENTS,
    HEALTHY,
    NULL_AMOUNT,
    ORDERS,
    activities_in,
    filed_incidents,
    handle_of,
    raw_bytes,
    retest,
    settings_for,
)

pytestmark = pytest.mark.anyio
ACKNOWLEDGE = Verdict(decision="acknowledge", by="data-platform")
STEPS = ["collect_evidence", "verify_invariants", "fetch_context", "diagnose", "propose", "write_back"]
HISTORIES = sorted(Path(__file__).with_name("histories").glob("*.json"))


async def test_a_fault_is_proven_promoted_resolved_and_caught_again_without_the_llm(shop, server):
    retest(shop, DUPLICATE_ORDER)
    with FakeAnthropic() as api:
        async with connect(settings_for(shop, server.address, **api.env)) as responder:
            stages = []
            [case] = await responder.investigate(on_event=lambda _, event: stages.append(event.stage))
            assert stages == ["intake", "evidence", "verification", "context", "diagnosis", "write-back"]
            assert (case.status, case.grade) == ("awaiting_verdict", "proven")
            assert [cause.asset for cause in case.causes] == [ORDERS]
            assert "model.shop.revenue" in [asset.id for asset in case.context.blast_radius]
            assert case.cost.llm_calls == 1 and case.diagnosis.author != "template"
            kept = {query.id for query in responder.store.queries(case.id)}
            assert kept >= {*case.evidence[0].queries, *case.causes[0].queries}
            assert case.cost.warehouse_queries >= len(kept) > 2
            view = load_view(responder.settings, responder.store, case.id)
            assert sum((stage.cost for stage in view.stages), Cost()) == view.cost == case.cost
            assert [stage.name for stage in view.stages if stage.cost.llm_calls] == ["diagnosis"]
            assert any(e.lit for e in view.track.edges) and not any(e.inferred for e in view.track.edges)
            assert view.track.column_edges and case.running is None

            case, won = await responder.give_verdict(case.id[:5], ACKNOWLEDGE)
            assert won and case.status == "acknowledged" and case.promoted

            results, [same] = await responder.validate()
            assert not any(result.passed for result in results)
            assert (same.id, same.status) == (case.id, "acknowledged")

            shop.sql(HEALTHY)
            results, cases = await responder.validate()
            assert [result.passed for result in results] == [True] * len(case.promoted) and cases == []
            assert (await handle_of(responder, case).result())["status"] == "resolved"

            shop.sql(DUPLICATE_ORDER)
            _, [again] = await responder.validate()
            assert again.id != case.id and again.recurrence_of == case.id
            assert (again.status, again.causes[0].key) == ("awaiting_verdict", case.causes[0].key)
            assert again.cost.llm_calls == 0 and len(api.requests) == 1
            assert filed_incidents(responder.store) == {case.incident_urn, again.incident_urn}

            for urn in case.promoted:
                await responder.retire(urn)
            assert await responder.validate() == ([], [])


async def test_a_recurrence_found_by_dbt_is_linked_and_needs_no_llm(shop, server):
    with FakeAnthropic() as api:
        async with connect(settings_for(shop, server.address, **api.env)) as responder:
            retest(shop, DUPLICATE_ORDER)
            [first] = await responder.investigate()
            await responder.give_verdict(first.id, ACKNOWLEDGE)
            retest(shop, HEALTHY)
            assert await responder.investigate() == []
            assert responder.store.get(first.id).status == "resolved"
            retest(shop, DUPLICATE_ORDER)
            [second] = await responder.investigate()
    assert second.recurrence_of == first.id and len(api.requests) == 1


async def test_the_same_run_gives_the_same_incident_with_no_new_work(shop, settings):
    retest(shop, DUPLICATE_ORDER)
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        assert await responder.investigate() == [case]
        assert activities_in(await handle_of(responder, case).fetch_history()) == STEPS
        dismissed, _ = await responder.give_verdict(
            case.id, Verdict(decision="dismiss", reason="A test row.")
        )
        assert await responder.investigate() == [dismissed]
        assert (dismissed.status, responder.store.promotions()) == ("dismissed", [])
        assert (await handle_of(responder, case).describe()).status == WorkflowExecutionStatus.COMPLETED


async def test_a_later_run_joins_the_open_case_and_updates_it_only_if_it_changed(shop, settings):
    retest(shop, DUPLICATE_ORDER)
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        retest(shop)
        opened = []
        [same] = await responder.investigate(on_event=lambda case_id, _: opened.append(case_id))
        assert opened[0] != case.id == same.id == responder.store.get(opened[0]).id
        assert activities_in(await handle_of(responder, case).fetch_history()) == STEPS

        retest(shop, "insert into raw.orders select * from raw.orders where id = 9")
        [worse] = await responder.investigate()
        assert (worse.id, worse.evidence[0].failing_rows) == (case.id, 2)
        assert worse.diagnosis != case.diagnosis
        assert responder.store.list() == [worse]
        assert filed_incidents(responder.store) == {case.incident_urn}


async def test_a_case_follows_runs_that_each_have_their_own_target_path(shop, settings):
    async def run(number, sql):
        retest(shop, sql)
        moved = (shop.root / "target").rename(shop.root / f"run-{number}")
        cases = await responder.investigate(DbtOptions(target_path=moved.name))
        moved.rename(shop.root / "target")
        return cases

    async with connect(settings) as responder:
        [case] = await run(1, DUPLICATE_ORDER)
        [joined] = await run(2, DUPLICATE_ORDER)
        assert joined.id == case.id and joined.context.degraded is None
        assert await run(3, HEALTHY) == []
    assert responder.store.get(case.id).status == "resolved"


async def test_each_cause_gets_its_own_case_and_workflow(shop, settings):
    retest(shop, f"{DUPLICATE_ORDER}; {NULL_AMOUNT}; {DUPLICATE_EVENT}")
    async with connect(settings) as responder:
        cases = await responder.investigate()
        found = sorted(cause.asset for case in cases for cause in case.causes)
        assert found == [EVENTS, ORDERS, ORDERS]
        assert [(case.status, len(case.checks)) for case in cases] == [("awaiting_verdict", 1)] * 3
        parents = {(await handle_of(responder, case).describe()).parent_id: case for case in cases}
        [(parent, child)] = [(parent, case) for parent, case in parents.items() if parent]
        assert activities_in(await handle_of(responder, child).fetch_history()) == STEPS[2:]

        await responder.give_verdict(parent.rpartition("-")[2], Verdict(decision="dismiss"))
        assert (await handle_of(responder, child).describe()).status == WorkflowExecutionStatus.RUNNING


async def test_a_lying_llm_changes_no_cause(shop, server):
    retest(shop, DUPLICATE_ORDER)
    with FakeAnthropic(lying) as api:
        async with connect(settings_for(shop, server.address, **api.env)) as responder:
            [case] = await responder.investigate()
    assert api.requests and [(cause.asset, cause.grade) for cause in case.causes] == [(ORDERS, "proven")]
    assert case.diagnosis.author == "template" and case.diagnosis.fallback_reason
    assert "invented_rates" not in case.diagnosis.text


async def test_pii_and_paths_stay_out_of_history_case_prompt_and_logs(shop, server, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    retest(shop, NULL_AMOUNT)
    with FakeAnthropic() as api:
        async with connect(settings_for(shop, server.address, **api.env)) as responder:
            [case] = await responder.investigate(DbtOptions(profiles_dir=str(shop.root)))
            await responder.give_verdict(case.id, ACKNOWLEDGE)
            history = raw_bytes(await handle_of(responder, case).fetch_history())
    assert "email" in case.evidence[0].columns and case.evidence[0].sample and api.requests
    assert case.id.encode() in history and str(shop.root).encode() not in history
    assert case.dbt.profiles_dir == "."
    stored = b"".join(path.read_bytes() for path in responder.settings.home.iterdir())
    for place in (history, stored, f"{api.requests} {caplog.text} {capfd.readouterr()}".encode()):
        assert CANARY.encode() not in place


async def test_a_run_reads_by_itself_in_temporals_ui(shop, settings):
    retest(shop, DUPLICATE_ORDER)
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        handle = handle_of(responder, case)
        described = await handle.describe()
        details = (await handle.query("__temporal_workflow_metadata")).current_details
        history = await handle.fetch_history()
    assert handle.id == f"incident-unique-orders-id-{case.id}"
    assert "unique_orders_id" in await described.static_summary()
    found = described.typed_search_attributes
    assert [found[key] for key in (display.ASSET, display.GRADE, display.STATUS)] == [
        [ORDERS],
        "proven",
        "awaiting_verdict",
    ]
    assert all(text in details for text in (ORDERS, "signal `verdict`", case.promotable[0].id))
    assert b"Collect the failing rows" in raw_bytes(history)


async def test_results_that_the_warehouse_no_longer_bears_out_are_refused(shop, settings):
    retest(shop, f"{DUPLICATE_ORDER}; {DUPLICATE_EVENT}")
    shop.sql(HEALTHY)
    async with connect(settings) as responder:
        with pytest.raises(UserError, match=r"stale.*dbt build"):
            await responder.investigate()
        assert responder.store.list() == []
        shop.sql(DUPLICATE_EVENT)
        [case] = await responder.investigate()
    assert case.causes[0].asset == EVENTS


async def test_an_assertion_that_errors_neither_opens_nor_resolves_a_case(shop, settings):
    retest(shop, DUPLICATE_EVENT)
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        await responder.give_verdict(case.id, ACKNOWLEDGE)
        shop.sql("drop table raw.events")
        results, cases = await responder.validate()
    assert results and all(result.error for result in results) and cases == []
    assert [(each.id, each.status) for each in responder.store.list()] == [(case.id, "acknowledged")]


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: path.stem)
async def test_saved_histories_replay(path):
    replayer = Replayer(
        workflows=[*WORKFLOWS, DeliveryWorkflow],
        data_converter=codec.PLAIN,
    )
    result = await replayer.replay_workflow(WorkflowHistory.from_json(path.stem, path.read_text()))
    assert result.replay_failure is None and activities_in(result.history)


def test_the_saved_histories_cover_every_workflow():
    sources = Path(policies.__file__).parent.rglob("*.py")
    defined = {
        name for path in sources for name in re.findall(r'workflow.defn\(name="(\w+)"', path.read_text())
    }
    saved = [WorkflowHistory.from_json(path.stem, path.read_text()).events[0] for path in HISTORIES]
    assert {
        first.workflow_execution_started_event_attributes.workflow_type.name for first in saved
    } == defined


def test_the_saved_histories_cover_every_patch():
    sources = Path(policies.__file__).parent.rglob("*.py")
    defined = {name for path in sources for name in re.findall(r'patch(?:ed)?\("([^"]+)"', path.read_text())}
    events = [
        each for path in HISTORIES for each in WorkflowHistory.from_json(path.stem, path.read_text()).events
    ]
    markers = b"".join(each.marker_recorded_event_attributes.SerializeToString() for each in events)
    assert {name for name in defined if name.encode() not in markers} == set()


def test_the_saved_histories_cover_every_activity():
    saved = [WorkflowHistory.from_json(path.stem, path.read_text()) for path in HISTORIES]
    defined = {each.activity for each in vars(policies).values() if isinstance(each, policies.Policy)}
    assert {name for history in saved for name in activities_in(history)} == defined
