"""Slack as a destination: its outbox, and the timers that remind and escalate."""

import pytest

from rootcase.cases.models.case import Verdict
from rootcase.cases.store.tables import notices
from rootcase.worker import connect
from support.fake_slack import FakeSlack
from support.temporal import DUPLICATE_ORDER, activities_in, eventually, handle_of, retest, settings_for

pytestmark = pytest.mark.anyio


@pytest.fixture
def slack():
    with FakeSlack() as running:
        yield running


@pytest.fixture
def settings(shop, server, slack):
    retest(shop, DUPLICATE_ORDER)
    return settings_for(shop, server.address, **slack.env)


async def test_timers_outlive_a_worker_and_stop_at_the_verdict(settings, slack):
    settings.slack.remind_after_seconds = 2
    slack.fail("chat.postMessage", 500)
    async with connect(settings) as responder:
        [case] = await responder.investigate()
    [card] = slack.cards
    async with connect(settings, long_running=True) as responder:
        await eventually(lambda: any(each.action == "remind" for each in responder.store.get(case.id).audit))
        case, _ = await responder.give_verdict(case.id, Verdict(decision="acknowledge", invariants=[]))
        history = await handle_of(responder, case).fetch_history()
    assert len(slack.thread(card)) == activities_in(history).count("nudge") == 1 and case.pending == {}
    timers = [e for e in history.events if e.HasField("timer_started_event_attributes")]
    ends = ("timer_fired_event_attributes", "timer_canceled_event_attributes")
    assert len(timers) == sum(e.HasField(end) for e in history.events for end in ends) == 2


async def test_a_rate_limit_holds_up_nothing_and_is_made_good(settings, slack):
    async with connect(settings, long_running=True) as responder:
        store = responder.store
        notices.hold(store, "slack", 3600)
        [case] = await responder.investigate()
        case, won = await responder.give_verdict(case.id, Verdict(decision="dismiss"))
        assert won and "slack" in case.pending and slack.cards == []
        assert len(notices.owed(store, "slack")) == 1
        notices.hold(store, "slack", 0)
        await eventually(lambda: not store.get(case.id).pending)
    assert len(slack.cards) == 1


async def test_temporal_shows_what_is_pending_and_the_next_command_sends_it(settings, slack):
    slack.fail("chat.postMessage", *[500] * 50)
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        delivery = responder.client.get_workflow_handle(f"delivery-slack-{responder.store.installation}")

        async def failures():
            pending = (await delivery.describe()).raw_description.pending_activities
            return [each.last_failure.message for each in pending if each.last_failure.message]

        assert await eventually(failures) == [f"1 write pending. {case.pending['slack']}"]
    assert slack.cards == []

    slack.recover()
    async with connect(settings) as responder:
        pass
    assert len(slack.cards) == 1 and responder.store.get(case.id).pending == {}


async def test_a_server_sends_what_a_command_with_no_temporal_made_due(settings, slack):
    async with connect(settings, long_running=True) as responder:
        store = responder.store
        [case] = await responder.investigate()
        with store.edit(case.id) as (stored, _):
            notices.owe(store, stored, "slack", "remind")
        await eventually(lambda: not store.get(case.id).pending)
    assert len(slack.thread(slack.cards[0])) == 1
