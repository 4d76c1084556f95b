"""`rootcase check`, on a project that real dbt built."""

import asyncio
import json
import os
import shutil
import subprocess

import pytest
from mcp import Client

from rootcase.cases.models.case import Case, DbtOptions, Promotion
from rootcase.cases.models.finding import Cause, Check, CodeChange
from rootcase.proof.invariants import rules
from rootcase.starter.actions import Actions
from rootcase.starter.mcp.server import build as mcp_server
from support.cli import refused, rootcase
from support.fake_github import FakeGitHub
from support.once import built_once
from support.projects import DbtProject, make_project

ROWS = """
create schema raw;
create table raw.orders as
    select i as id, 10 + i % 7 as amount, ['web', 'shop'][1 + i % 2] as channel, i // 10 as day,
        'user' || i || '@canary.example' as email
    from range(100) as r(i);
create table raw.visits as select 1 as id, 5 as pages;
"""
ORDERS = """select
    o.id,
    {{ net('o.amount') }} as amount,
    o.channel,
    o.day,
    o.email,
    c.fee
from {{ ref('stg_orders') }} as o
left join {{ ref('channels') }} as c on c.channel = o.channel
"""
FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {most: 20}\n",
    ".gitignore": "*.duckdb\n",
    "macros/net.sql": "{% macro net(amount) %}{{ amount }} - 1{% endmacro %}",
    "seeds/channels.csv": "channel,fee\nweb,1\nshop,2\n",
    "models/stg_orders.sql": "select id, amount, channel, day, email from {{ source('raw', 'orders') }}",
    "models/orders.sql": "{{ config(materialized='table') }}\n" + ORDERS,
    "models/daily.sql": """
        {{ config(materialized='incremental', unique_key='day') }}
        select day, sum(amount) as amount from {{ ref('orders') }}
        {% if is_incremental() %} where day >= (select max(day) from {{ this }}) {% endif %}
        group by day
    """,
    "models/visits.sql": "select id, pages from {{ source('raw', 'visits') }}",
    "snapshots/seen.sql": """
        {% snapshot seen %}
        {{ config(target_schema='main', unique_key='id', strategy='check', check_cols='all') }}
        select * from {{ ref('visits') }}
        {% endsnapshot %}
    """,
    "models/shop.yml": """
        sources: [{name: raw, tables: [{name: orders}, {name: visits}]}]
        models:
          - name: orders
            columns:
              - {name: id, data_tests: [unique]}
              - {name: fee, data_tests: [not_null]}
          - name: daily
            columns: [{name: day, data_tests: [unique]}]
        exposures:
          - {name: revenue, type: dashboard, depends_on: ["ref('daily')"], owner: {name: finance}}
    """,
    "tests/small.sql": "select * from {{ ref('orders') }} where amount > {{ var('most') }}",
    "tests/early_days.sql": "select * from {{ ref('daily') }} where day < 5 and amount > 200",
    "tests/only_web.sql": "select * from {{ ref('orders') }} where channel <> 'web'",
}


CLUB = {
    ".gitignore": "*.duckdb\ndbt_packages/\n",
    "packages.yml": "packages: [{local: ../shared code}]",
    "../shared code/dbt_project.yml": "name: shared",
    "../shared code/macros/due.sql": "{% macro due(fee) %}{{ fee }} * 2{% endmacro %}",
    "seeds/plans.csv": "plan,fee\n0,10\n1,20\n",
    "models/members.sql": """
        {{ config(materialized='table') }}
        select id, id % 2 as plan, day from {{ source('raw', 'orders') }}
    """,
    "models/dues.sql": """
        {{ config(materialized='table') }}
        select
            m.id,
            m.day,
            {{ shared.due('p.fee') }} as due
        from {{ ref('members') }} as m
        join {{ ref('plans') }} as p on p.plan = m.plan
    """,
    "models/raffle.sql": """
        {{ config(materialized='incremental', unique_key='id', on_schema_change='fail') }}
        select id, day, random() as ticket, '{{ run_started_at }} {{ invocation_id }}' as run
        from {{ ref('members') }}
    """,
    "models/club.yml": """
        sources: [{name: raw, tables: [{name: orders}]}]
        models: [{name: raffle, columns: [{name: id, data_tests: [unique]}]}]
        unit_tests:
          - name: doubles
            model: dues
            given:
              - {input: "ref('members')", rows: [{id: 1, plan: 7}]}
              - {input: "ref('plans')", format: csv, rows: "plan,fee\\n7,4"}
            expect: {rows: [{id: 1, due: 8}]}
    """,
    "tests/few_late.sql": "{{ config(error_if='>20') }} select * from {{ ref('dues') }} where day > 9",
}


def git(root, *arguments):
    who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    subprocess.run(["git", *who, *arguments], cwd=root, check=True, capture_output=True)


def build(root):
    project = make_project(root, FILES, sql=ROWS)
    git(root, "init", "-b", "main")
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    for command in ("seed", "run", "snapshot", "test"):
        project.dbt(command)


@pytest.fixture
def shop(tmp_path_factory, tmp_path):
    return DbtProject(built_once(tmp_path_factory, "checked", build)).copy(tmp_path / "shop")


def build_club(root):
    project = make_project(root / "the club", CLUB, sql=ROWS)
    git(root, "init", "-b", "main")
    project.dbt("deps", expect=0)
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    project.dbt("build", expect=0)


@pytest.fixture
def club(tmp_path_factory, tmp_path):
    """In a folder of its repository, beside a local package."""
    shutil.copytree(built_once(tmp_path_factory, "checked_club", build_club), tmp_path / "repo")
    root = tmp_path / "repo/the club"
    shutil.rmtree(root / "dbt_packages/shared")
    (root / "dbt_packages/shared").symlink_to(root.parent / "shared code")
    return DbtProject(root)


def edit(shop, path, *pairs):
    text = (shop.root / path).read_text()
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (shop.root / path).write_text(text)


def check(shop):
    before = shop.database.read_bytes()
    found = Actions(shop.root).check(DbtOptions())
    assert shop.database.read_bytes() == before
    assert "canary" not in found.model_dump_json()
    return found


def names(ids):
    return sorted(each.split(".")[2] for each in ids)


def changed_lines(failure):
    lines = (line for hunk in failure.hunks for line in hunk.diff.splitlines()[2:])
    return [line[0] + line[1:].strip() for line in lines if line[0] in "+-"]


def really_fails(shop):
    failed = set()
    for command in ("seed", "run", "test"):
        shop.dbt(command)
        results = json.loads((shop.root / "target/run_results.json").read_text())["results"]
        failed |= {each["unique_id"] for each in results if each["status"] in ("fail", "error")}
    return failed - {"test.shop.only_web"}


def commit(project):
    git(project.root, "commit", "-am", "More")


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


@pytest.mark.parametrize(
    ("path", "old", "new", "failing"),
    [
        ("models/club.yml", "due: 8", "due: 9", "unit_test.shop.dues.doubles"),
        ("../shared code/macros/due.sql", "* 2", "* 3", "unit_test.shop.dues.doubles"),
        ("seeds/plans.csv", "fee\n0,10\n1,20", "fee,vip\n0,10,0\n1,20,1", "seed.shop.plans"),
        ("seeds/plans.csv", "1,20", "1,free", "seed.shop.plans"),
        ("models/raffle.sql", "id, day,", "id, day / 2 as day,", "model.shop.raffle"),
    ],
)
def test_unit_tests_seeds_types_and_local_packages_fail_as_in_dbt(club, path, old, new, failing):
    edit(club, path, old, new)
    assert set(check(club).would_fail) == really_fails(club) == {failing}


def test_the_line_that_fails_a_unit_test_is_named(club):
    edit(club, "models/dues.sql", "m.id,", "m.id + 1 as id,", "m.day,", "m.day + 0 as day,")
    (cause,) = check(club).causes
    assert (cause.name, changed_lines(cause)) == ("doubles", ["-m.id,", "+m.id + 1 as id,"])


def test_a_seed_takes_a_new_type_only_on_a_full_refresh(club):
    edit(club, "dbt_project.yml", "profile: shop", "profile: shop\nseeds: {+column_types: {fee: varchar}}")
    found = check(club)
    assert (found.would_fail, found.would_fail_on_full_refresh[0]) == ([], "model.shop.dues")


def test_a_test_under_its_error_threshold_would_warn(club):
    edit(club, "models/dues.sql", "m.day,", "m.day + 1 as day,")
    found = check(club)
    assert (found.status, found.would_warn) == (0, ["test.shop.few_late"])


def test_what_differs_on_every_run_is_not_laid_to_the_edit(club):
    edit(club, "models/raffle.sql", "id, day,", "id, day + 0 as day,")
    assert {(each.identical, *each.unsteady) for each in check(club).changed} == {(True, "ticket")}


def test_a_moved_table_is_no_edit_to_those_that_read_it(club):
    edit(club, "models/members.sql", "config(", "config(alias='people', ")
    found = check(club)
    assert (found.status, found.edited) == (0, ["model.shop.members"])


@pytest.mark.parametrize(
    ("merged", "read", "artifacts"),
    [("day, 1 as one", "m.one as day,", False), ("day - 5 as day", "m.day + 5 as day,", True)],
)
def test_a_table_that_lags_behind_the_base_is_replayed_too(club, merged, read, artifacts):
    edit(club, "models/members.sql", "plan, day", f"plan, {merged}")
    commit(club)
    if not artifacts:
        shutil.rmtree(club.root / "target")
    edit(club, "models/dues.sql", "m.day,", read)
    found = check(club)
    assert (found.status, found.would_warn) == (0, [])


def test_an_edit_below_a_model_that_does_not_run_is_no_pass(club):
    edit(club, "models/members.sql", "plan, day", "plan, day, nothing")
    commit(club)
    edit(club, "models/dues.sql", "m.day,", "m.day + 9 as day,")
    found = check(club)
    assert found.status == 2 and "model.shop.dues" in {each.id for each in found.not_replayed}


def test_an_edited_hook_is_no_pass(club):
    edit(club, "models/dues.sql", "config(", "config(post_hook='analyze nothing', ")
    edit(club, "dbt_project.yml", "profile: shop", "profile: shop\non-run-end: [select nothing]")
    club.write({"macros/unused.sql": "{% macro unused() %}{% endmacro %}"})
    found = check(club)
    assert {each.id for each in found.not_replayed} == {"model.shop.dues", "on-run-end"}
    assert found.edited == ["macro.shop.unused", "model.shop.dues"]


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
