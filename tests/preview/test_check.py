"""`rootcase check`, on a project that real dbt built."""

import asyncio
import os
import shutil

import pytest
from mcp import Client

from rootcase.cases.models.case import Case, DbtOptions, Promotion
from rootcase.cases.models.finding import Cause, Check, CodeChange
from rootcase.proof.invariants import rules
from rootcase.starter.actions import Actions
from rootcase.starter.mcp.server import build as mcp_server
from support.cli import refused, rootcase
from support.edits_to_check import (
    changed_lines,
    check,
    edit,
    git,
    names,
    really_fails,
)
from support.fake_github import FakeGitHub


def test_a_misspelt_materialization_would_not_run(shop):
    edit(shop, "models/orders.sql", "'table'", "'tabel'")
    assert set(check(shop).would_fail) == really_fails(shop) == {"model.shop.orders"}


def test_an_agent_checks_its_own_edit(shop):
    async def ask():
        async with Client(mcp_server(shop.root, DbtOptions(), allow_verdicts=False)) as client:
            return (await client.call_tool("check_edit", {})).structured_content

    edit(shop, "models/orders.sql", "c.fee", "nullif(c.fee, 1) as fee")
    found = asyncio.run(ask())
    assert (found["verdict"], names(found["would_fail"])) == ("would_fail", ["not_null_orders_fee"])


def test_a_refactor_gives_identical_rows_and_a_test_that_fails_already_is_not_blamed(shop):
    edit(shop, "models/orders.sql", "left join", "inner join", "o.day,", "o.day + 0 as day,")
    found = check(shop)
    assert (found.status, found.reached, names(found.already_failing)) == (0, [], ["only_web"])
    assert [(each.model, each.mode, each.identical) for each in found.changed] == [
        ("model.shop.orders", "next_run", True),
        ("model.shop.daily", "next_run", True),
        ("model.shop.daily", "full_refresh", True),
    ]


def test_the_one_harmful_line_is_named_with_the_rows_that_it_changes(shop):
    harmful = "if(o.id < 3, 50, o.amount - 1) as amount,"
    edit(
        shop,
        "models/orders.sql",
        "{{ net('o.amount') }} as amount,",
        harmful,
        "o.channel,",
        "'web' as channel,",
    )
    edit(shop, "models/stg_orders.sql", "'orders') }}", "'orders') }} where id <> 99")
    found = check(shop)
    assert (names(found.would_fail), names(found.would_pass)) == (["small"], ["only_web"])
    cause = found.causes[0]
    assert (cause.rows, cause.isolated) == (3, True)
    assert changed_lines(cause) == ["-{{ net('o.amount') }} as amount,", f"+{harmful}"]
    orders = next(each for each in found.changed if each.model == "model.shop.orders")
    assert (orders.added, orders.removed, orders.changed, orders.key) == (0, 1, 51, ["id"])
    amount, channel = orders.columns
    assert (amount.rows, amount.total_after - amount.total_before, channel.rows) == (3, 150 - 30 - 10, 49)
    assert {each.before["email"] for each in orders.examples} == {"[masked]"}
    assert [(each.name, each.owners) for each in found.reached] == [("revenue", ["finance"])]
    assert set(found.would_fail) == really_fails(shop)


def test_an_incremental_model_is_checked_as_its_next_run_and_as_a_full_refresh(shop):
    edit(shop, "models/daily.sql", "sum(amount)", "2 * sum(amount)")
    found = check(shop)
    assert (found.status, found.would_fail, names(found.would_fail_on_full_refresh)) == (
        1,
        [],
        ["early_days"],
    )
    assert [(each.mode, each.changed) for each in found.changed] == [("next_run", 1), ("full_refresh", 10)]
    assert not really_fails(shop)


@pytest.mark.parametrize(
    ("path", "old", "new", "failing"),
    [
        ("models/stg_orders.sql", "channel, day", "day", ["orders"]),
        ("models/orders.sql", "o.day,", "cast(o.channel as int) as day,", ["orders"]),
        ("models/daily.sql", "as amount", "as total", ["daily"]),
        ("models/daily.sql", ", unique_key='day'", "", ["unique_daily_day"]),
        ("macros/net.sql", "- 1", "+ 9", ["small"]),
        ("seeds/channels.csv", "shop,2\n", "", ["not_null_orders_fee"]),
        ("dbt_project.yml", "20", "12", ["small"]),
        ("models/shop.yml", "[not_null]", "[not_null, unique]", ["unique_orders_fee"]),
    ],
)
def test_what_would_fail_is_what_dbt_then_fails(shop, path, old, new, failing):
    edit(shop, path, old, new)
    found = check(shop)
    assert names(found.would_fail) == failing
    assert ([hunk.path for hunk in found.causes[0].hunks], found.causes[0].isolated) == ([path], True)
    assert set(found.would_fail) == really_fails(shop)


def test_a_fresh_checkout_needs_no_artifacts_and_a_new_model_is_replayed(shop):
    shutil.rmtree(shop.root / "target")
    git(shop.root, "switch", "-c", "work")
    shop.write(
        {
            "models/fees.sql": "select channel, fee from {{ ref('orders') }}",
            "tests/no_fees.sql": "select * from {{ ref('fees') }} where fee = 2",
        }
    )
    git(shop.root, "add", "models")
    git(shop.root, "commit", "-m", "Add fees")
    found = check(shop)
    assert (found.would_fail, found.causes[0].rows) == (["test.shop.no_fees"], 50)
    assert [(each.model, each.added) for each in found.changed] == [("model.shop.fees", 100)]
    assert not (shop.root / "target").exists()


def test_what_cannot_be_replayed_is_no_pass(shop):
    edit(shop, "models/visits.sql", "id, pages", "id, pages + 0 as pages")
    assert check(shop).status == 0
    edit(shop, "models/visits.sql", "+ 0", "+ 1")
    found = check(shop)
    assert (found.status, [(e.id, e.reason) for e in found.not_replayed]) == (
        2,
        [("snapshot.shop.seen", "seen is a snapshot.")],
    )


def test_a_spent_budget_is_no_pass(shop):
    edit(shop, "models/orders.sql", "left join", "join")
    shop.write({"rootcase.toml": "[search]\nmax_queries = 2\n"})
    found = check(shop)
    assert found.status == 2
    assert "search.max_queries" in {each.id: each.reason for each in found.not_replayed}["test.shop.small"]


def test_a_promoted_assertion_and_an_earlier_incident_are_named(shop):
    store, project = Actions(shop.root).store(), shop.load()
    rule = rules.between(project.nodes["model.shop.orders"], "day", 0, 9, "learned")
    store.put_promotion(Promotion(urn="urn:li:assertion:day", case_id="one", invariant=rule, suite="{}"))
    diff = "--- a\n+++ b\n@@ -1 +1 @@\n-    o.day,\n+    o.day + 1 as day,"
    change = CodeChange(path="models/orders.sql", diff=diff, compared_with="git")
    for id_, extra, edited in (
        ("one", ["urn:li:assertion:day"], None),
        ("two", [], change),
        ("other", [], None),
    ):
        cause = Cause(
            asset="model.shop.orders", kind="code_change", grade="proven", summary="It moved.", change=edited
        )
        checks = [Check(id="test.shop.small", kind="test", name="small", assets=[])]
        store.add(Case(id=id_, status="resolved", checks=checks, causes=[cause], promoted=extra))
    edit(shop, "models/orders.sql", "o.day,", "o.day + 1 as day,")
    found = check(shop)
    assert (found.status, found.assertions_would_fail) == (1, ["urn:li:assertion:day"])
    assert sorted(each.case for each in found.recurrences) == ["one", "two"]


def test_the_command_keeps_one_comment_and_opens_no_case(shop):
    with FakeGitHub() as hub:
        hub.items.append({"number": 1, "state": "open", "pull_request": {}})
        env = hub.env | {"GITHUB_REF": "refs/pull/1/merge"}
        edit(shop, "models/orders.sql", "c.fee\n", "nullif(c.fee, 2) as fee -- @everyone\n")
        ran = rootcase("check", "--comment", cwd=shop.root, expect=1, env=env)
        assert "not_null_orders_fee would fail on 50 rows" in ran.stdout
        assert "fee 2 -> null" in ran.stdout
        (comment,) = hub.comments
        assert "not_null_orders_fee" in comment["body"] and "-> null" not in comment["body"]
        edit(shop, "models/orders.sql", "nullif(c.fee, 2)", "c.fee + 0")
        answer = rootcase("check", "--comment", "--json", cwd=shop.root, expect=0, env=env).json
        assert (answer["would_fail"], answer["causes"], answer["changed"][0]["identical"]) == ([], [], True)
        assert "Nothing would start to fail" in comment["body"]
        refused("check", "--comment", "--base", "nowhere", cwd=shop.root, env=env)
        assert hub.comments == [comment] and "could not check" in comment["body"]
    assert not Actions(shop.root).cases() and not list(shop.root.glob(".rootcase/temporal*"))


def test_bad_input_is_named(shop, tmp_path):
    assert "git knows no commit '--all'" in refused("check", "--base=--all", cwd=shop.root)
    assert "git is not installed" in refused("check", cwd=shop.root, env={"PATH": os.devnull})
    assert "--comment needs" in refused("check", "--comment", cwd=shop.root)
    edit(shop, "models/orders.sql", "ref('stg_orders')", "ref('nothing')")
    said = refused("check", cwd=shop.root)
    assert "The working tree does not compile" in said and "nothing" in said
    shutil.rmtree(shop.root / ".git")
    assert "not in a git repository" in refused(
        "check", cwd=shop.root, env={"GIT_CEILING_DIRECTORIES": str(tmp_path)}
    )
