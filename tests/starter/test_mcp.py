"""The SDK's own client against the server: over stdio on the demo, and in process for the rest."""

import asyncio
import json
import os
import re
from pathlib import Path

import duckdb
import pytest
import yaml
from filelock import FileLock
from mcp import Client, StdioServerParameters

from rootcase.cases.models.case import Case, DbtOptions
from rootcase.cases.models.finding import Check, RuledOut
from rootcase.cases.store import Store
from rootcase.proof.invariants.playbooks import declared_select
from rootcase.runtime.embedded.server import LOCK
from rootcase.starter.cli import main
from rootcase.starter.mcp import case_tools, limits
from rootcase.starter.mcp.server import build
from support.cli import ROOTCASE
from support.demo import copy_scenario
from support.sample_case import sample_cause

ROOT = Path(__file__).parents[2]
TIPS = "source.restaurant.pos.tips"


async def answer(client, tool, /, progress=None, **arguments):
    result = await client.call_tool(tool, arguments, progress_callback=progress)
    assert not result.is_error, result.content[0].text
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def call(root, how, tool, /, allow_verdicts=False, **arguments):
    async def once():
        async with Client(build(root, DbtOptions(), allow_verdicts=allow_verdicts)) as client:
            return await how(client, tool, **arguments)

    return asyncio.run(once())


def test_a_client_investigates_the_demo_over_stdio(tmp_path):
    root = copy_scenario("tip_reconciliation", tmp_path / "demo")
    arguments = ["mcp", "--project", str(root), "--allow-verdicts"]
    server = StdioServerParameters(command=ROOTCASE, args=arguments, env=dict(os.environ), cwd=tmp_path)
    progress, stray = [], []

    async def on_progress(_done, _total, message):
        progress.append(message)

    async def on_message(message):
        if isinstance(message, Exception):  # A line of standard output that is not the protocol.
            stray.append(message)

    def nothing_is_held():
        duckdb.connect(root / "restaurant.duckdb").close()
        with FileLock(root / ".rootcase" / LOCK, blocking=False):
            pass

    async def triage():
        async with Client(server, message_handler=on_message, mode="legacy") as client:
            (found,) = (await answer(client, "investigate", on_progress))["cases"]
            nothing_is_held()
            case = await answer(client, "get_case", case_id=found["id"][:5])
            (cause,) = case["causes"]
            assert (cause["asset"], cause["kind"], cause["grade"]) == (TIPS, "duplicates", "proven")
            assert all(replay["before"] > 0 and replay["after"] == 0 for replay in cause["replays"])
            assert any(remedy["is_fix"] and "@@" in remedy["diff"] for remedy in case["remedies"])

            below = await answer(client, "walk_lineage", asset="pos.tips", direction="downstream")
            assert set(case["blast_radius"]) <= {asset["id"] for asset in below["assets"]}
            (past,) = (await answer(client, "search_postmortems", asset="pos.tips"))["postmortems"]
            assert past["case_id"] == case["id"] and past["next_time"]
            assert (await answer(client, "search_postmortems", asset="hr.shifts"))["postmortems"] == []

            sql = "select count(*) - count(distinct payment_id) from pos.tips"
            assert (await answer(client, "aggregate", sql=sql))["rows"] == [[cause["rows"]]]
            nothing_is_held()

            verdict = {"case_id": case["id"], "by": "payroll"}
            closed = await answer(client, "give_verdict", decision="dismiss", reason="Known", **verdict)
            assert (closed["status"], closed["verdict"]["by"]) == ("dismissed", "payroll via MCP")
            late = await refusal(client, "give_verdict", decision="acknowledge", **verdict)
            assert "The first verdict stands" in late
            nothing_is_held()

    asyncio.run(triage())
    assert any(message.startswith("verification: Proven") for message in progress)
    assert stray == []


def test_the_engine_grades_a_hypothesis_and_the_case_stays_as_it_was(shop):
    shop.sql("""
        create or replace table raw.customers as select distinct * from raw.customers;
        create or replace table raw.orders as
            select i as order_id, i % 20 as customer_id, 10 + i * 7 % 23 as total, total as charged,
                   timestamp '2025-01-01' + to_hours(i * 2) as loaded_at
            from range(400) t(i);
        update raw.orders set total = total * total where order_id >= 380;
    """)
    sql = "select sum(total) from {{ ref('order_lines') }} having sum(total) > 9000"
    rule, assets = declared_select(shop.load(), "capped", sql)
    case = Case(id="abc", checks=[Check(id="c", kind="assertion", name="c", assets=assets, invariant=rule)])
    store = Store(shop.root / ".rootcase")
    store.add(case)
    idea = {"case_id": "abc", "asset": "raw.orders", "column": "total", "holds": "total < 100"}

    right = call(shop.root, answer, "test_hypothesis", **idea, repair="sqrt(total)")
    assert (right["grade"], right["checks"], right["reason"]) == ("proven", ["c"], "")
    assert right["causes"][0]["rows"] == 20
    wrong = call(shop.root, answer, "test_hypothesis", **idea, repair="total * 0")
    assert wrong["grade"] == "verified" and "no witness" in wrong["causes"][0]["caveat"]
    idle = call(shop.root, answer, "test_hypothesis", **idea | {"holds": "total > 0"})
    assert (idle["grade"], idle["causes"]) == ("unexplained", []) and idle["reason"]
    assert "no asset" in call(shop.root, refusal, "test_hypothesis", **idea | {"asset": "raw.order"})
    assert store.get("abc") == case


def test_personal_values_stay_in_the_warehouse(shop):
    described = call(shop.root, answer, "describe_asset", asset="order_lines")
    assert [column["name"] for column in described["columns"] if column["personal"]] == ["email"]
    assert "personal data" in call(shop.root, refusal, "aggregate", sql="select max(email) from order_lines")
    assert "not allowed" in call(shop.root, refusal, "aggregate", sql="delete from raw.orders")
    counted = call(shop.root, answer, "aggregate", sql="select count(distinct email) from order_lines")
    assert counted["rows"] == [[20]]


def test_lineage_follows_a_column_and_pages(shop):
    walk = {"asset": "order_lines", "direction": "upstream"}
    origins = call(shop.root, answer, "walk_lineage", **walk, column="total")["assets"]
    assert {origin["name"]: origin["columns"] for origin in origins} == {
        "raw.customers": ["customer_id"],
        "raw.orders": ["customer_id", "total"],
    }
    page = call(shop.root, answer, "walk_lineage", **walk, limit=1)
    assert (page["total"], len(page["assets"])) == (2, 1)


def test_a_case_passes_the_gate_and_keeps_the_ids_that_a_verdict_needs(filed):
    cause = sample_cause(summary="It holds ann@example.com twice.")
    cause.invariants[0].rule, cause.invariants[0].sql = "sql", "select 'ann@example.com'"
    root = filed(causes=[cause])
    case = call(root, answer, "get_case", case_id="c0ff")
    said = json.dumps([case, call(root, answer, "list_cases")])
    assert "It holds [masked] twice." in said and "ann@" not in said and "order-in-sample" not in said
    assert [rule["id"] for rule in case["promotable"]] == [cause.invariants[0].id]


def test_a_huge_case_is_cut_and_says_where(filed):
    suspects = [RuledOut(asset=f"a{n}", suspicion="s" * 900, reason="r") for n in range(400)]
    root = filed(ruled_out=suspects, causes=[sample_cause(repair_sql={"a": "select " + "1," * 9000})])
    case = call(root, answer, "get_case", case_id="c0ffee12")
    assert len(json.dumps(case, separators=",:")) <= limits.MAX_CHARACTERS
    assert f"ruled_out: the first {len(case['ruled_out'])} of 400 are shown." in case["left_out"]
    assert case["causes"][0]["repair_sql"] == {"a": limits.TOO_LONG}


@pytest.mark.parametrize(
    ("arguments", "total", "shown"),
    [({"status": "open"}, 1, 1), ({"status": "resolved"}, 0, 0), ({"offset": 1}, 1, 0)],
)
def test_cases_are_filtered_and_paged(filed, arguments, total, shown):
    found = call(filed(), answer, "list_cases", **arguments)
    assert (found["total"], len(found["cases"])) == (total, shown)


def test_a_verdict_is_refused_unless_enabled(filed):
    root = filed()
    said = call(root, refusal, "give_verdict", case_id="c0ffee12", decision="dismiss", by="me")
    assert "--allow-verdicts" in said
    assert Store(root / ".rootcase").get("c0ffee12").verdict is None


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("get_case", {"case_id": "nope"}, "no case 'nope'"),
        ("get_case", {}, "`case_id`: Field required"),
        ("list_cases", {"limit": 5000}, "less than or equal to 50"),
        ("give_verdict", {"invariant": []}, "no argument 'invariant'"),
        ("explain", {}, "Choose among list_cases"),
    ],
)
def test_a_mistake_is_named(filed, tool, arguments, message):
    said = call(filed(), refusal, tool, allow_verdicts=True, **arguments)
    assert message in said and "unexpectedly" not in said


@pytest.mark.parametrize("tool", ["list_cases", "search_postmortems", "investigate"])
def test_the_wrong_folder_is_an_error_and_is_left_clean(tmp_path, tool):
    assert "--project DIR" in call(tmp_path, refusal, tool)
    assert list(tmp_path.iterdir()) == []


def test_a_crash_quotes_no_data(filed, monkeypatch):
    monkeypatch.setattr(case_tools, "detail", lambda case: int("a-private-value"))
    said = call(filed(), refusal, "get_case", case_id="c0ffee12")
    assert "ValueError at" in said and "a-private-value" not in said


def test_the_skill_installs_and_an_edited_copy_is_never_lost(tmp_path, capsys):
    path = tmp_path / "skills" / "incident-triage" / "SKILL.md"
    install = ["skill", str(tmp_path / "skills")]
    assert main(install) == main(install) == 0
    text = path.read_text()
    head = yaml.safe_load(text.split("---\n")[1])
    assert head["name"] == path.parent.name
    assert 0 < len(head["description"]) <= 1024 and len(head["compatibility"]) <= 500

    path.write_text("mine")
    assert main(install) == 2 and "--force" in capsys.readouterr().err
    assert main([*install, "--force"]) == 0
    assert sorted(each.read_text() for each in path.parent.iterdir()) == [text, "mine"]


def test_the_skill_and_the_manual_name_every_tool(tmp_path):
    async def offered():
        async with Client(build(tmp_path, DbtOptions(), allow_verdicts=True)) as client:
            prompt = await client.get_prompt("incident-triage")
            return (await client.list_tools()).tools, prompt.messages[0].content.text

    tools, skill = asyncio.run(offered())
    assert all(tool.description and tool.output_schema for tool in tools)
    for text in (skill, (ROOT / "docs" / "integrations.md").read_text()):
        assert {tool.name for tool in tools} <= set(re.findall(r"`(\w+)`", text))
