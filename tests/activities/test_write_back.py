import math

import pytest

from rootcase.activities.delivery.publishing import publish
from rootcase.cases.models.case import DbtOptions, Verdict
from rootcase.cases.store import Store
from rootcase.cases.store.tables import outbox
from rootcase.worker import connect
from support.fake_datahub import FakeDataHub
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
