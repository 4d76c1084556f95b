"""Alerts through real Temporal: an outage of one channel loses nothing, and holds up no other."""

from contextlib import ExitStack

import pytest

from rootcase.cases.models.case import Verdict
from rootcase.cases.store.tables import arrivals
from rootcase.runtime import deliveries
from rootcase.starter.server.dbt_watch import watching
from rootcase.worker import connect
from support.fake_alerts import KEY, SECRET, TOKEN, FakePagerDuty, FakeTeams, FakeWebhook
from support.fake_slack import FakeSlack, texts
from support.temporal import (
    CANARY,
    DUPLICATE_EVENT,
    DUPLICATE_ORDER,
    HEALTHY,
    eventually,
    raw_bytes,
    retest,
    settings_for,
)

pytestmark = pytest.mark.anyio

FAKES = {"webhook": FakeWebhook, "pagerduty": FakePagerDuty, "teams": FakeTeams, "slack": FakeSlack}
LIFE = {
    "webhook": ["opened", "acknowledged", "resolved"],
    "pagerduty": ["trigger", "acknowledge", "resolve"],
    "teams": ["opened", "acknowledged", "resolved"],
}
ACKNOWLEDGE = Verdict(decision="acknowledge", invariants=[])


@pytest.fixture
def fakes():
    with ExitStack() as stack:
        yield {name: stack.enter_context(fake()) for name, fake in FAKES.items()}


@pytest.fixture
def settings(shop, server, fakes):
    retest(shop, DUPLICATE_ORDER)
    env = {name: value for fake in fakes.values() for name, value in fake.env.items()}
    return settings_for(shop, server.address, **env)


async def live(responder, shop):
    """A case opens, fails again, is acknowledged and resolves."""
    [case] = await responder.investigate()
    retest(shop)
    await responder.investigate()
    await responder.give_verdict(case.id, ACKNOWLEDGE)
    retest(shop, HEALTHY)
    await responder.investigate()
    return case


def told(fakes, name):
    if name == "slack":
        return ["Resolved" in texts(card) for card in fakes[name].cards] == [True]
    return fakes[name].events == LIFE[name]


@pytest.mark.parametrize("down", FAKES)
async def test_an_outage_loses_no_alert_and_the_other_channels_go_on(settings, shop, fakes, down):
    if down == "slack":
        fakes[down].fail("chat.postMessage", *[500] * 500)
    else:
        fakes[down].down = 503
    async with connect(settings) as responder:
        case = await live(responder, shop)
    assert [name for name in FAKES if not told(fakes, name)] == [down]
    assert list(responder.store.get(case.id).pending) == [down]

    fakes[down].recover()
    async with connect(settings) as responder:
        await eventually(lambda: not responder.store.get(case.id).pending)
        delivery = responder.client.get_workflow_handle(f"delivery-{down}-{responder.store.installation}")
        history = raw_bytes(await delivery.fetch_history())
    assert told(fakes, down)
    assert [alert["state"] for alert in fakes["pagerduty"].alerts] == ["resolved"]
    assert b"write pending" in history
    assert not any(secret.encode() in history for secret in (TOKEN, KEY, SECRET, CANARY))
    assert not any(CANARY.encode() in raw for name in LIFE for _, raw in fakes[name].requests)


@pytest.mark.parametrize("hung", LIFE)
async def test_a_channel_that_hangs_delays_no_other(settings, shop, fakes, hung, monkeypatch):
    monkeypatch.setattr(deliveries, "WAIT_SECONDS", 0.5)
    monkeypatch.setattr(deliveries, "DOWN_WAIT_SECONDS", 0.5)
    settings.alerts.timeout_seconds = 60
    fakes[hung].hang()
    async with connect(settings, long_running=True) as responder:
        case = await live(responder, shop)
        await eventually(lambda: all(told(fakes, name) for name in FAKES if name != hung))
        assert len(fakes[hung].requests) == 1  # Its very first request is still waiting.
        fakes[hung].recover()
        await eventually(lambda: not responder.store.get(case.id).pending)
    assert told(fakes, hung)


async def test_a_failure_that_stays_dismissed_alerts_nobody_again(settings, shop, fakes):
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        await responder.give_verdict(case.id, Verdict(decision="dismiss"))
        retest(shop)
        await responder.investigate()
    assert fakes["webhook"].events == fakes["teams"].events == ["opened", "dismissed"]
    assert fakes["pagerduty"].events == ["trigger", "resolve"]


async def test_a_server_takes_in_the_next_run_while_a_channel_hangs(settings, shop, fakes, monkeypatch):
    monkeypatch.setattr(deliveries, "WAIT_SECONDS", 300)
    settings.alerts.timeout_seconds, settings.ingest.quiet_seconds = 60, 0
    fakes["webhook"].hang()
    async with connect(settings, long_running=True) as responder, watching(responder):
        retest(shop)
        await eventually(lambda: fakes["pagerduty"].alerts)
        await eventually(lambda: not arrivals.pending(responder.store), 20)
        retest(shop, DUPLICATE_EVENT)
        await eventually(lambda: len(fakes["pagerduty"].alerts) == 2, 30)
        assert len(fakes["webhook"].requests) == 1
        fakes["webhook"].recover()
        await eventually(lambda: fakes["webhook"].events == ["opened"] * 2)
