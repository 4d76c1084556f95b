import math

import pytest

from rootcase.activities.delivery.catalog import send_all
from rootcase.activities.delivery.publishing import publish
from rootcase.cases.models.case import DbtOptions, Promotion, Verdict, now
from rootcase.cases.models.finding import Invariant
from rootcase.cases.store import Store
from rootcase.cases.store.tables import outbox
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub.remote import client
from rootcase.worker import connect
from support.fake_datahub import FakeDataHub
from support.fake_datahub.policies import ADMIN
from support.temporal import DUPLICATE_ORDER, eventually, retest, settings_for

pytestmark = pytest.mark.anyio


@pytest.fixture
def hub():
    with FakeDataHub() as running:
        yield running


@pytest.fixture
def settings(shop, server, hub):
    return settings_for(shop, server.address, **hub.env)


@pytest.mark.parametrize("failure", [503, "hang", 401])
async def test_an_outage_holds_up_no_verdict_and_is_made_good(shop, settings, hub, failure):
    store = Store(settings.home)
    publish(settings, store, DbtOptions())
    retest(shop, DUPLICATE_ORDER)
    settings.catalog.wait_seconds, settings.catalog.timeout_seconds = 0.5, 2
    hub.fail(failure, math.inf)
    async with connect(settings, long_running=True) as responder:
        [case] = await responder.investigate()
        assert case.status == "awaiting_verdict" and case.context.degraded and case.diagnosis
        assert "DataHub" in case.pending["catalog"] and case.incident_urn is None

        case, won = await responder.give_verdict(case.id, Verdict(decision="acknowledge"))
        assert won and case.promoted == [promotion.urn for promotion in store.promotions()] != []
        assert hub.urns("incident") == []

        hub.recover()
        await eventually(lambda: not outbox.entries(store))

    case = store.get(case.id)
    assert (case.pending, hub.urns("incident")) == ({}, [case.incident_urn])
    assert hub.aspect(case.incident_urn, "incidentInfo")["status"]["stage"] == "WORK_IN_PROGRESS"
    assert hub.aspect(case.promoted[0], "assertionInfo")


async def test_an_investigation_publishes_nothing_to_a_server(shop, settings, hub):
    retest(shop, DUPLICATE_ORDER)
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        assert "does not know" in case.context.degraded
        case, _ = await responder.give_verdict(case.id, Verdict(decision="acknowledge"))
    assert (hub.urns("dataset"), hub.urns("incident")) == ([], [case.incident_urn])
    assert "catalog publish" in outbox.entries(responder.store)[0].error

    publish(settings, responder.store, DbtOptions())
    assert hub.aspect(case.promoted[0], "assertionInfo") and not outbox.entries(responder.store)
    assert "raw.orders" in hub.aspect(case.incident_urn, "incidentInfo")["entities"][0]


async def test_refused_counts_hold_up_neither_the_incident_nor_its_post_mortem(shop, settings, hub):
    publish(settings, Store(settings.home), DbtOptions())
    retest(shop, DUPLICATE_ORDER)
    hub.rights = ADMIN._replace(manage_structured_properties=False)
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        case, _ = await responder.give_verdict(case.id, Verdict(decision="acknowledge"))
    assert "structuredProperty" in case.pending["catalog"]
    assert (hub.urns("incident"), hub.urns("document")) == ([case.incident_urn], [case.postmortem_urn])


@pytest.fixture
def owed(tmp_path, hub, monkeypatch):
    """Settings and a store that owes the retirement of three assertions."""
    monkeypatch.setattr(client, "PAUSES", ())
    settings = load_settings(tmp_path, hub.env)
    store = Store(settings.home)
    rule = Invariant(
        asset="orders", rule="not_null", basis="declared", statement="It is set.", sql="SELECT 1"
    )
    for urn in (f"urn:li:assertion:{name}" for name in "abc"):
        hub.plant(urn, "assertionInfo", {"type": "CUSTOM"})
        store.put_promotion(Promotion(urn=urn, case_id="c1", invariant=rule, suite="{}", retired_at=now()))
        outbox.owe(store, outbox.Write(kind="assertion", subject=urn))
    return settings, store


@pytest.mark.parametrize("failure", [500, "drop"])
def test_a_write_that_the_server_fails_on_holds_up_no_other(hub, owed, failure):
    hub.fail(failure, path="ingestProposal")
    send_all(*owed)
    assert [entry.write.subject for entry in outbox.entries(owed[1])] == ["urn:li:assertion:a"]
    assert hub.aspect("urn:li:assertion:c", "status") == {"removed": True}


@pytest.mark.parametrize(("status", "retry_after", "requests"), [(500, None, 2), (429, 60, 1)])
def test_a_server_that_is_down_or_busy_is_not_sent_every_write(hub, owed, status, retry_after, requests):
    hub.fail(status, math.inf, retry_after=retry_after)
    send_all(*owed)
    assert [str(status) in entry.error for entry in outbox.entries(owed[1])] == [True] * 3
    assert len(hub.requests) == requests
