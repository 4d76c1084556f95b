"""Presses on a card, from Slack's signed request to the workflow's effect."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest

from rootcase.cases.models.proposal import Proposal
from rootcase.cases.store import Store
from rootcase.connectors.guard import gate
from rootcase.connectors.slack import notify
from rootcase.runtime.client import Responder
from rootcase.runtime.connection.cluster import connect_cluster
from rootcase.starter.server.app import create_app
from rootcase.starter.server.slack.route import MAX_BODY_BYTES, ROUTE, receiving
from rootcase.worker import connect, task_queue
from support.fake_slack import APP_TOKEN, FakeSlack, buttons, signed, texts
from support.sample_case import sample_case
from support.temporal import DUPLICATE_ORDER, eventually, retest, settings_for

pytestmark = pytest.mark.anyio
ONCALL = "oncall (Slack U0ONCALL)"


@pytest.fixture
def slack():
    with FakeSlack() as fake:
        yield fake


@pytest.fixture
def settings(shop, server, slack):
    retest(shop, DUPLICATE_ORDER)
    return settings_for(shop, server.address, **slack.env)


@asynccontextmanager
async def served(responder):
    """Yields a function that posts to the route, and gives the status."""
    async with receiving(responder) as receiver:
        transport = httpx.ASGITransport(create_app(responder, receiver=receiver))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            yield lambda request: http.post(ROUTE, **request)


async def without_worker(settings):
    store = Store(settings.ensure_home())
    return Responder(await connect_cluster(settings), settings, store, task_queue(settings, store))


async def filed(responder, slack):
    [case] = await responder.investigate()
    [card] = await eventually(lambda: slack.cards)
    return case, card


async def decided(responder, case):
    await eventually(lambda: responder.store.get(case.id).verdict)
    return responder.store.get(case.id)


def refused(responder, case):
    return [entry.by for entry in responder.store.get(case.id).audit if entry.outcome == "refused"]


async def test_a_signed_press_with_no_worker_ends_in_a_promoted_assertion(settings, slack):
    async with connect(settings) as responder:
        case, card = await filed(responder, slack)
    press = signed(slack.press(card, "acknowledge"))
    async with served(await without_worker(settings)) as post:
        assert (await post(press)).status_code == 200
    assert responder.store.get(case.id).verdict is None

    async with connect(settings) as responder, served(responder) as post:
        case = await decided(responder, case)
        [promotion] = responder.store.promotions()
        assert case.promoted == [promotion.urn] and case.verdict.by == ONCALL
        await eventually(lambda: f"Acknowledged by {ONCALL}" in texts(card))
        assert (await post(press)).status_code == 200
        assert refused(responder, case) == [] and slack.messages == [card]
    assert "auth.test" not in dict(slack.calls)


async def test_two_people_pressing_at_once_give_one_verdict(settings, slack):
    async with connect(settings) as responder:
        case, card = await filed(responder, slack)
    presses = {user: signed(slack.press(card, "acknowledge", user)) for user in ("U0ONE", "U0TWO", "U0LATE")}
    async with served(await without_worker(settings)) as post:
        answers = await asyncio.gather(post(presses["U0ONE"]), post(presses["U0TWO"]))
        assert [each.status_code for each in answers] == [200, 200]
        async with connect(settings) as responder:
            case = await decided(responder, case)
            [told] = await eventually(lambda: [e for e in slack.ephemerals if "already" in e["text"]])
            assert case.verdict.by in told["text"] and told["user"] not in case.verdict.by
            await post(presses["U0LATE"])
            await eventually(lambda: slack.ephemerals[-1]["user"] == "U0LATE")
            await eventually(lambda: len(set(refused(responder, case))) == 2)
    assert len(refused(responder, case)) == 2 and len(responder.store.promotions()) == 1


async def test_a_listed_member_dismisses_with_a_reason_over_socket_mode(shop, server, slack):
    retest(shop, DUPLICATE_ORDER)
    (shop.root / "rootcase.toml").write_text('[slack]\nallowed = ["U0ONCALL"]')
    settings = settings_for(shop, server.address, **slack.env, SLACK_APP_TOKEN=APP_TOKEN)
    async with connect(settings) as responder, receiving(responder):
        case, card = await filed(responder, slack)
        await eventually(lambda: slack.sockets)
        sent = [slack.push(slack.press(card, "dismiss", "U0GUEST"))]
        [told] = await eventually(lambda: slack.ephemerals)
        assert told["user"] == "U0GUEST" and "not on the list" in told["text"] and slack.views == []
        assert refused(responder, case) == ["guest (Slack U0GUEST)"]

        sent.append(slack.push(slack.press(card, "dismiss")))
        [view] = await eventually(lambda: slack.views)
        sent.append(slack.push(slack.submit(view, "A planned reload.")))
        case = await decided(responder, case)
        assert (case.status, case.verdict.by, case.verdict.reason) == (
            "dismissed",
            ONCALL,
            "A planned reload.",
        )
        await eventually(lambda: buttons(card) == [] and set(slack.acks) == set(sent))


async def test_proposals_and_a_dismissal_go_through_while_the_form_hangs(settings, slack):
    async with connect(settings) as responder, served(responder) as post:
        case, card = await filed(responder, slack)
        with responder.store.edit(case.id) as (case, _):
            case.proposals = [Proposal(id="p1", kind="owner", summary="Make finance an owner")]
        await eventually(lambda: "slack" not in responder.store.get(case.id).pending)
        notify.sync(settings, responder.store, gate.outbound(case, "slack"))
        await post(signed(slack.press(card, "reject")))
        await eventually(lambda: f"Rejected, decided by {ONCALL}" in texts(card))

        slack.fail("views.open", "hang")
        assert (await post(signed(slack.press(card, "dismiss")))).status_code == 200
        assert responder.store.get(case.id).verdict is None
        case = await decided(responder, case)
        assert case.status == "dismissed" and "did not open the form" in case.verdict.reason


async def test_only_slacks_own_fresh_requests_are_heard(settings, slack):
    responder = await without_worker(settings)
    case = sample_case()
    responder.store.add(case)
    notify.sync(settings, responder.store, gate.outbound(case, "slack"))
    press = slack.press(slack.cards[0], "dismiss")
    good = signed(press)

    def with_header(name, value):
        return good | {"headers": good["headers"] | {name: value}}

    answers = [
        (401, signed(press, secret="another")),
        (401, signed(press, age=400)),
        (401, signed(press, age=-400)),
        (401, {"content": good["content"]}),
        (401, {"content": b"ssl_check=1"}),
        (401, good | {"content": good["content"] + b"x"}),
        (401, good | {"content": b"\xff"}),
        (401, with_header("X-Slack-Signature", b"v0=\xe9")),
        (401, with_header("X-Slack-Request-Timestamp", "9" * 400)),
        (413, signed(b" " * (MAX_BODY_BYTES + 1))),
        (400, signed(b"{")),
        (400, signed(b"[" * 200_000)),
    ]
    async with served(responder) as post:
        assert [(await post(each)).status_code for _, each in answers] == [status for status, _ in answers]
        answer = await post(signed(b'{"type": "url_verification", "challenge": "abc"}'))
        assert answer.json() == {"challenge": "abc"}
    settings.slack.signing_secret = None
    async with served(responder) as post:
        assert (await post(good)).status_code == 403
    assert slack.views == []
