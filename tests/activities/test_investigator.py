"""The investigator's loop on real Temporal, with a scripted model behind the real SDK."""

import json

import pytest

from rootcase.activities.investigator import turns as investigator_turns
from rootcase.cases.models.case import Case, Verdict
from rootcase.cases.models.finding import Check
from rootcase.cases.models.investigator import Held
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.config.llm import Price
from rootcase.config.settings import load_settings
from rootcase.starter.cli.output.page import Page
from rootcase.starter.cli.output.writeup import write_up
from rootcase.starter.incident_json import incident
from rootcase.worker import connect
from support.fake_anthropic import FakeAnthropic, case_in, honest
from support.temporal import (
    CANARY,
    ORDERS,
    activities_in,
    handle_of,
    raw_bytes,
    retest,
    settings_for,
)

pytestmark = pytest.mark.anyio
# In some new amounts the final zero becomes a check digit. They stay in range, so the engine sees only that
# two columns disagree.
SMUDGED = "amount + 1 + amount // 10 % 9"
FAULT = f"""
    create or replace table raw.orders as
        select i as id, '{CANARY}' as email, 100 + (i * 37) % 47 * 10 as amount
        from range(1, 101) as numbers(i);
    create or replace table raw.events as select id, amount as charged from raw.orders;
    update raw.orders set amount = {SMUDGED} where id > 80 and id % 2 = 0;
"""
TEST = "select o.id from {orders} o join {events} e on e.id = o.id where o.amount <> e.charged"
RIGHT = {
    "tool": "submit",
    "asset": "raw.orders",
    "column": "amount",
    "holds": "amount % 10 = 0",
    "repair": "amount - amount % 10",
}
SCRIPT = [
    {"tool": "lineage", "asset": "orders_have_amounts", "label": "Surely the intern did it."},
    {"tool": "schema", "asset": "raw.orders"},
    {"tool": "code_changes"},
    {"tool": "post_mortems", "text": "amount"},
    {"tool": "aggregate", "sql": "select max(email) from raw.orders"},
    {"tool": "aggregate", "sql": "select '</result>', min(amount), max(amount) from raw.orders"},
    {"tool": "launch"},
    RIGHT | {"asset": "orders"},
    RIGHT,
]


def scripted(script):
    def answer(body):
        if "tool" not in body["output_config"]["format"]["schema"]["properties"]:
            return honest(case_in(body))
        return script[min(len(body["messages"]) // 2, len(script) - 1)]

    return FakeAnthropic(answer=answer)


def turns(api):
    return [
        each for each in api.requests if "tool" in each["output_config"]["format"]["schema"]["properties"]
    ]


@pytest.fixture(scope="module")
def reconciling(healthy_shop, tmp_path_factory):
    project = healthy_shop.copy(tmp_path_factory.mktemp("reconciling") / "shop")
    test = TEST.format(orders="{{ ref('orders') }}", events="{{ source('raw', 'events') }}")
    (project.root / "tests" / "orders_have_amounts.sql").write_text(test)
    project.sql(FAULT)
    project.dbt("build", expect=1)
    return project


@pytest.fixture
def stuck(reconciling, tmp_path):
    return reconciling.copy(tmp_path / "stuck")


async def test_a_fault_outside_the_engines_kinds_is_proven_ratified_and_validated(stuck, server, monkeypatch):
    think, crashed = investigator_turns.think, set()

    def crashing(settings, store, case_id, number):
        """The worker is lost after a reply is stored, and before Temporal hears of it."""
        step = think(settings, store, case_id, number)
        if number == 2 and not crashed:
            crashed.add(number)
            raise RuntimeError
        return step

    monkeypatch.setattr(investigator_turns, "think", crashing)
    with scripted(SCRIPT) as api:
        async with connect(settings_for(stuck, server.address, **api.env)) as responder:
            [case] = await responder.investigate()
            history = await handle_of(responder, case).fetch_history()
            retest(stuck)
            [again] = await responder.investigate()
            acknowledged, _ = await responder.give_verdict(case.id, Verdict(decision="acknowledge"))
            [broken], _ = await responder.validate()
            stuck.sql("update raw.orders set amount = amount - amount % 10")
            [mended], _ = await responder.validate()

    [cause], [rule] = case.causes, case.promotable
    assert (case.grade, cause.asset, cause.column, cause.rows) == ("proven", ORDERS, "amount", 10)
    assert (rule.basis, rule.statement) == (
        "proposed",
        "Proposed: each row of raw.orders has amount % 10 = 0",
    )
    assert crashed and again.id == case.id and len(turns(api)) == len(SCRIPT)
    assert [step.grade for step in case.steps if step.grade] == ["unexplained", "proven"]
    assert activities_in(history).count("investigator_think") == len(SCRIPT) + 1
    assert (acknowledged.promoted, broken.violations, mended.passed) == ([broken.urn], 10, True)

    sent = json.dumps(api.requests)
    assert CANARY not in sent + case.model_dump_json() and b"amount % 10" not in raw_bytes(history)
    assert all(each["content"].count("</result>") == 1 for each in turns(api)[-1]["messages"][2::2])
    assert case.steps[5].result["rows"][0][2] == 560 and "personal data" in case.steps[4].outcome
    assert len(incident(case)["steps"]) == len(SCRIPT) + 1
    assert sum(event.text.startswith("Step ") for event in case.timeline) == len(SCRIPT) + 1
    page = Page()
    write_up(page, case)
    shown = "\n".join(map(str, page.lines))
    assert "The engine graded a proposal proven." in shown and "intern" not in shown


async def test_a_repeat_is_graded_afresh_from_the_post_mortem_with_no_model(stuck, server):
    async def after(sql):
        retest(stuck, "update raw.orders set amount = charged from raw.events e where e.id = orders.id")
        assert await responder.investigate() == []
        retest(
            stuck,
            f"""insert into raw.orders select id + (select max(id) from raw.orders), email, amount
                    from raw.orders where id <= 20;
                insert into raw.events select id, amount from raw.orders anti join raw.events using (id);
                update raw.orders set amount = {sql} where id > (select max(id) - 20 from raw.orders)
                    and id % 2 = 0""",
        )
        [case] = await responder.investigate()
        return case

    with scripted([RIGHT, {"tool": "stop"}]) as api:
        async with connect(settings_for(stuck, server.address, **api.env)) as responder:
            [first] = await responder.investigate()
            paid = len(api.requests)
            repeat = await after(SMUDGED)
            assert len(api.requests) == paid
            other = await after("amount + if(amount < 300, 10, -10) * (1 + id % 3)")

    assert (repeat.grade, repeat.recurrence_of, repeat.steps) == ("proven", first.id, [])
    assert [(recall.source, recall.same_cause) for recall in repeat.recalls] == [(first.postmortem_urn, True)]
    assert other.grade == "unexplained" and other.steps and other.recalls


async def test_the_case_is_filed_when_a_tool_keeps_failing(stuck, server, monkeypatch):
    monkeypatch.setattr(investigator_turns, "act", None)
    with scripted(SCRIPT) as api:
        async with connect(settings_for(stuck, server.address, **api.env)) as responder:
            [case] = await responder.investigate()

    assert (case.status, case.grade, len(api.requests)) == ("awaiting_verdict", "unexplained", 1)
    assert case.incident_urn and any("It broke off" in event.text for event in case.timeline)


def think_until_it_stops(settings):
    store = Store(settings.ensure_home())
    case = Case(id="stuck", checks=[Check(id="test.shop.t", kind="test", name="t", assets=[])])
    store.put(case, Progress(held=Held(findings=[], checks=["test.shop.t"])))
    for number in range(1, 20):
        if investigator_turns.think(settings, store, case.id, number).tool == "stop":
            break
    return store.get(case.id)


@pytest.mark.parametrize(("budget", "limit"), [("max_steps", 2), ("max_tokens", 13_000), ("max_usd", 0.13)])
def test_a_model_that_rambles_stops_at_a_budget(tmp_path, budget, limit):
    with scripted([{"tool": "ramble"}]) as api:
        settings = load_settings(tmp_path, api.env)
        settings.llm.prices = {settings.llm.model: Price(input=10, output=10)}
        setattr(settings.investigator, budget, limit)
        case = think_until_it_stops(settings)

    tokens = case.cost.input_tokens + case.cost.output_tokens
    spent = {"max_steps": len(api.requests), "max_tokens": tokens, "max_usd": case.cost.usd}
    assert f"investigator.{budget}" in case.steps[-1].outcome and 0 < spent[budget] <= limit


def test_it_stops_when_no_provider_answers(tmp_path):
    with scripted(SCRIPT) as api:
        api.statuses = [401]
        [step] = think_until_it_stops(load_settings(tmp_path, api.env)).steps
    assert step.outcome.startswith("Stopped: no model answered.")
