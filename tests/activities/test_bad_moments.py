"""The moments that a chaos run meets by chance, each brought about on purpose."""

import pytest

from rootcase.activities import diagnosis, verification
from rootcase.activities.events.orders import verdict_orders
from rootcase.activities.messages import CatalogEvent
from rootcase.activities.verdict import VerdictActivities
from rootcase.cases.models.case import Verdict
from rootcase.cases.models.progress import Filing, Progress
from rootcase.cases.store import Store
from rootcase.connectors.guard import gate
from rootcase.connectors.slack import notify
from rootcase.errors import TransientError, WarehouseChanged
from rootcase.runtime.client import Responder
from rootcase.starter.server.slack.app import Receiver
from rootcase.worker import connect
from rootcase.workflows import policies
from support.fake_slack import FakeSlack, signed
from support.sample_case import sample_case
from support.temporal import DUPLICATE_EVENT, DUPLICATE_ORDER, eventually, retest, settings_for

pytestmark = pytest.mark.anyio
ANOTHER_DUPLICATE = DUPLICATE_ORDER.replace("id = 3", "id = 4")


def after(action, function):
    def wrapped(*arguments):
        action()
        return function(*arguments)

    return wrapped


@pytest.mark.parametrize(("before_remedies", "patches"), [(DUPLICATE_EVENT, [2]), (None, [])])
async def test_a_case_shows_one_state_of_a_warehouse_that_changes(
    shop, settings, monkeypatch, before_remedies, patches
):
    retest(shop, DUPLICATE_ORDER)
    later = before_remedies or DUPLICATE_ORDER.replace("id = 3", "id = 5")
    for module, name, sql in ((verification, "consult", ANOTHER_DUPLICATE), (diagnosis, "diagnose", later)):
        monkeypatch.setattr(module, name, after(lambda sql=sql: shop.sql(sql), getattr(module, name)))
    async with connect(settings) as responder:
        [case] = await responder.investigate()
    assert (case.grade, case.evidence[0].failing_rows, case.causes[0].replays[0].before) == ("proven", 2, 2)
    assert [replay.before for remedy in case.remedies for replay in remedy.replays] == patches
    assert any(entry.action == "test patches" for entry in case.audit) == (not patches)


def test_a_file_that_is_moved_into_place_is_read_while_the_old_one_is_open(shop, tmp_path):
    rebuilt, sql = shop.copy(tmp_path / "next"), "SELECT count(*) FROM raw.orders"
    rebuilt.sql(DUPLICATE_ORDER)
    with shop.session() as old:
        rebuilt.database.replace(shop.database)
        with shop.session() as new:
            assert new.warehouse.query(sql, "Count").value == 41
            with pytest.raises(WarehouseChanged):
                old.warehouse.query(sql, "Count")
            assert old.stamp and new.stamp and old.stamp != new.stamp


def test_a_verdict_in_datahub_counts_before_write_back_is_confirmed(tmp_path):
    store, urn = Store(tmp_path), "urn:li:incident:landed-but-unanswered"
    case = sample_case().model_copy(update={"incident_urn": None, "verdict": None})
    store.add(case, Progress(filing=Filing(urn=urn)))
    [order] = verdict_orders(store, [CatalogEvent("verdict", "acknowledged", urn, "run", 1)])
    assert (order.brief.case_id, order.verdict.decision) == (case.id, "acknowledge")


async def test_slack_is_not_told_yes_for_a_press_that_temporal_did_not_take(shop, monkeypatch):
    async def down(*_):
        raise TransientError("Temporal did not take the verdict.")

    monkeypatch.setattr(Responder, "send_verdict", down)
    with FakeSlack() as slack:
        settings = settings_for(shop, **slack.env)
        store, case = Store(settings.ensure_home()), sample_case()
        store.add(case)
        notify.sync(settings, store, gate.outbound(case, "slack"))
        press = signed(slack.press(slack.cards[0], "acknowledge"))
        receiver = Receiver(Responder(None, settings, store, "queue"))
        async with receiver.running():
            assert (await receiver.answer(press["content"], press["headers"]["Content-Type"])).status == 503
            await eventually(lambda: "Press again" in str(slack.ephemerals))


async def test_a_verdict_outlasts_an_outage_that_uses_up_its_attempts(shop, settings, monkeypatch):
    retest(shop, DUPLICATE_ORDER)
    outages = [TransientError("The store is away.")] * policies.VERDICT.attempts

    def fail():
        if outages:
            raise outages.pop()

    monkeypatch.setattr(VerdictActivities, "_decide", after(fail, VerdictActivities._decide))
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        case, won = await responder.give_verdict(case.id, Verdict(decision="dismiss"))
    assert won and case.status == "dismissed" and not outages
