"""The `verdict` signal, from the client and as Temporal's UI sends it."""

import asyncio
import json

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from rootcase.activities.intake import opening
from rootcase.activities.messages import Brief
from rootcase.cases.models.case import DbtOptions, Verdict
from rootcase.errors import UserError
from rootcase.worker import connect
from support.temporal import DUPLICATE_ORDER, activities_in, eventually, handle_of, retest

pytestmark = pytest.mark.anyio
ACKNOWLEDGE = Verdict(decision="acknowledge", by="finance")
DISMISS = Verdict(decision="dismiss", by="operations")


def typed_into_the_ui(text):
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=text.encode()))


@pytest.fixture
async def responder(shop, settings):
    retest(shop, DUPLICATE_ORDER)
    async with connect(settings) as connected:
        yield connected


async def test_malformed_signals_are_ignored_and_a_raw_json_one_decides(responder):
    [case] = await responder.investigate()
    handle = handle_of(responder, case)
    malformed = [
        *("not json", "null", "[]", '"acknowledge"', "{}", '{"decision": "maybe"}'),
        '{"decision": "dismiss", "invariant": []}',
        '{"decision": "dismiss", "by": "\\ud800"}',
        json.dumps({"decision": "dismiss", "reason": "x" * 20_000}),
    ]
    for text in malformed:
        await handle.signal("verdict", typed_into_the_ui(text))
    await handle.signal("verdict")
    await handle.signal("verdict", args=[1, 2])
    await handle.signal("refresh", 99)
    await handle.signal("verdict", typed_into_the_ui('{"decision": "acknowledge", "invariants": ["nope"]}'))
    await handle.signal("verdict", typed_into_the_ui('{"decision": "acknowledge", "by": "finance"}'))
    await handle.signal("verdict", typed_into_the_ui('{"decision": "dismiss"}'))

    async def told():
        return "later verdict" in (await handle.query("__temporal_workflow_metadata")).current_details

    await eventually(told)
    case = responder.store.get(case.id)
    assert (case.status, case.verdict.by) == ("acknowledged", "finance") and case.promoted


async def test_the_first_of_two_verdicts_wins(responder):
    [case] = await responder.investigate()
    sent = await asyncio.gather(*(responder.give_verdict(case.id, each) for each in (ACKNOWLEDGE, DISMISS)))
    [winner] = [each for each, (_, won) in zip((ACKNOWLEDGE, DISMISS), sent, strict=True) if won]
    assert {decided.verdict.by for decided, _ in sent} == {winner.by}
    assert (await responder.give_verdict(case.id, winner))[1] is False


async def test_only_the_chosen_invariants_are_promoted(responder):
    [case] = await responder.investigate()
    with pytest.raises(UserError, match=f"no invariant 'nope'.*{case.promotable[0].id}"):
        await responder.give_verdict(case.id, Verdict(decision="acknowledge", invariants=["nope"]))
    case, won = await responder.give_verdict(case.id, Verdict(decision="acknowledge", invariants=[]))
    assert won and case.status == "acknowledged" and responder.store.promotions() == case.promoted == []


async def test_a_verdict_that_arrives_early_is_held(responder):
    [case] = opening.from_dbt_run(responder.settings, responder.store, DbtOptions()).cases
    opening.open_case(responder.store, case)
    brief = Brief.of(*responder.store.load(case.id))
    handle = await responder.client.start_workflow(
        "Incident",
        brief,
        id=brief.workflow_id,
        task_queue=responder.task_queue,
        start_signal="verdict",
        start_signal_args=[DISMISS],
    )
    assert (await handle.result())["status"] == "dismissed"
    assert responder.store.get(case.id).diagnosis


async def test_a_verdict_that_cannot_be_applied_leaves_the_case_waiting(responder, shop):
    [case] = await responder.investigate()
    (shop.root / "target").rename(shop.root / "away")
    with pytest.raises(UserError, match=r"not applied.*no dbt artifacts"):
        await responder.give_verdict(case.id, ACKNOWLEDGE)
    (shop.root / "away").rename(shop.root / "target")
    assert (await responder.give_verdict(case.id, ACKNOWLEDGE))[1]


async def test_a_verdict_replaces_a_workflow_that_is_gone(responder):
    [case] = await responder.investigate()
    await handle_of(responder, case).terminate()
    case, won = await responder.give_verdict(case.id, ACKNOWLEDGE)
    assert won and case.promoted
    assert activities_in(await handle_of(responder, case).fetch_history()) == ["apply_verdict"]
