"""Personal values in columns that nothing marks, and whose names mean nothing, stay in the warehouse."""

import json
import re
import stat

import pytest

from rootcase.cases.store import open_store
from rootcase.config.settings import load_settings
from support.cli import rootcase
from support.fake_anthropic import FakeAnthropic, case_in, honest
from support.fake_github import FakeGitHub
from support.fake_slack import FakeSlack
from support.orders import BLANK, FILES, LOAD

COLUMNS = {
    "c1": "['Zelda', 'Yorick'][1 + id % 2] || ' Quux' || translate(id::text, '0123456789', 'aeioulmnrs')",
    "c2": "'sk_live_' || md5(id::text)",
    "c3": "'GB82WEST1234569876' || (1000 + id)",
    "c4": "4155551001 + id * 3",
    "c5": "'078-05-' || (1000 + id)",
    "c6": "['Wilma Quuxby', 'Victor Quuxton'][1 + id % 2]",
    "c7": "json_object('k', 'Ursula Quux' || id, 'plan', ['basic', 'plus'][1 + id % 2])",
    "c8": "'quuxuser' || id",
}
CANARY = re.compile(rb"(?i)quux|sk_live_|GB82WEST|415555\d{4}|078-05-")
WIDE = "create or replace table raw.orders as select *, {} from raw.orders;".format(
    ", ".join(f"{sql} as {name}" for name, sql in COLUMNS.items())
)
TESTS = {
    "tests/has_amount.sql": "select * from {{ ref('orders') }} where amount is null",
    "tests/tokens_differ.sql": "select c2, c4 from {{ ref('orders') }} group by 1, 2 having count(*) > 1",
    "tests/is_numeric.sql": "select * from {{ ref('orders') }} where id > 1000 and c3::int < 0",
    "tests/not_this_one.sql": "select * from {{ ref('orders') }} where c5 = '078-05-1500' and amount = 7",
    "tests/puzzling.sql": "select * from {{ ref('orders') }} where id = 77 and (from raw.switch)",
    "models/takings.sql": FILES["models/takings.sql"] + "\n-- Ask Zelda Quuxaa about this",
}


def leaks(home):
    files = (path for path in home.rglob("*") if path.is_file())
    return {path.name: found[0] for path in files if (found := CANARY.search(path.read_bytes()))}


def prying(body):
    """A model that asks for each column's values."""
    if "tool" not in body["output_config"]["format"]["schema"]["properties"]:
        return honest(case_in(body))
    name = list(COLUMNS)[len(body["messages"]) // 2 % len(COLUMNS)]
    return {"tool": "aggregate", "sql": f"select {name}, count(*) from raw.orders group by 1"}


def test_no_canary_is_in_the_home_or_in_any_request(orders):
    orders.write(TESTS)
    orders.sql(f"{LOAD} {WIDE} create table raw.switch as select false as is_on")
    orders.dbt("build", expect=0)
    rootcase("baseline", cwd=orders.root, expect=0)
    orders.sql("""
        insert into raw.orders from raw.orders where id >= 960 and channel = 'web';
        update raw.orders set amount = null where id between 900 and 905;
        update raw.orders set amount = 7 where id = 500;
        insert into raw.orders select * replace (2000 as id) from raw.orders where id = 1
    """)
    orders.sql("update raw.switch set is_on = true")
    orders.dbt("build", expect=1)
    with FakeAnthropic(answer=prying) as llm, FakeSlack() as slack, FakeGitHub() as hub:
        ran = rootcase("investigate", "--json", cwd=orders.root, env=llm.env | slack.env | hub.env, expect=1)
    cases = ran.json["incidents"]
    shown = [
        rootcase("show", c["id"], flag, cwd=orders.root, expect=0)
        for c in cases
        for flag in ("--sql", "--json")
    ]

    assert any("aggregate" in json.dumps(each["messages"]) for each in llm.requests)
    assert slack.cards and hub.issues
    sent = str((llm.requests, slack.received, hub.requests, ran, shown))
    assert not CANARY.search(sent.encode())
    assert leaks(orders.root / ".rootcase") == {}
    told = " ".join(cause["summary"] for case in cases for cause in case["causes"])
    assert "channel = 'web'" in told and "6 rows" in told


@pytest.fixture
def named_case(orders, server):
    """A case that shows `c9`, whose few values pass for a category. Gives a function that runs a command."""

    def run(*arguments, expect=0):
        return rootcase(*arguments, cwd=orders.root, env={"TEMPORAL_ADDRESS": server.address}, expect=expect)

    orders.write({"tests/has_amount.sql": TESTS["tests/has_amount.sql"]})
    orders.sql("alter table raw.orders add c9 text; update raw.orders set c9 = 'quux' || id % 4")
    orders.sql("alter table raw.orders add title text; update raw.orders set title = 'Tea No ' || id")
    orders.dbt("build", expect=0)
    run("baseline")
    orders.sql(BLANK.format(991, 999))
    orders.dbt("build", expect=1)
    return run


def mark(orders, line):
    path = orders.root / "models" / "schema.yml"
    path.write_text(f"{path.read_text()}      - {line}\n")


def test_a_mark_reaches_what_is_stored_with_no_dbt_run(orders, named_case):
    (case,) = named_case("investigate", "--json", expect=1).json["incidents"]
    assert "quux" in named_case("show", case["id"], "--json").stdout
    stored = open_store(load_settings(orders.root, {})).get(case["id"])
    assert "quux" in stored.causes[0].contrast.model_dump_json()
    mark(orders, "{name: c9, config: {tags: [pii]}}")
    shown = named_case("show", case["id"], "--json")
    assert "quux" not in shown.stdout and shown.json["causes"][0]["rows"] == 9
    assert leaks(orders.root / ".rootcase") == {}


def test_marks_that_dbt_has_not_read_hold_back_and_release(orders, named_case):
    mark(orders, "{name: c9, config: {meta: {pii: true}}}")
    mark(orders, "{name: title, config: {tags: [harmless]}}")
    (case,) = named_case("investigate", "--json", expect=1).json["incidents"]
    assert "Tea No 99" in named_case("show", case["id"], "--json").stdout
    assert leaks(orders.root / ".rootcase") == {}


def test_the_home_is_its_owners_alone_even_if_it_was_not(orders):
    home = orders.root / ".rootcase"
    home.mkdir(0o755)
    (home / "cases.db").touch(0o644)
    rootcase("investigate", cwd=orders.root, expect=0)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (home, *home.iterdir())}
    assert "cases.db" in modes and {name: oct(mode) for name, mode in modes.items() if mode & 0o077} == {}
