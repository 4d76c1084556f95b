"""What a proposal earns, and what the investigator's tools let out."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from rootcase.activities.investigator.tools import Tools
from rootcase.cases.models.finding import Check
from rootcase.cases.models.investigator import Conjecture
from rootcase.cases.store import Store
from rootcase.proof.invariants.playbooks import declared_select
from rootcase.warehouse.sql.untrusted import Refused
from support.shop import Shop

# The engine fits factors and offsets, and no other formula.
SQUARED = "update raw.payments set cents = cents * cents where method = 'bank' and paid_at >= {new};"
OFFSET = "update raw.payments set cents = cents + 100000 where method = 'bank' and paid_at >= {new};"
CHRONIC = "update raw.payments set cents = cents + 100000 where id % 50 = 0;"
NUDGED = "update raw.payments set cents = cents + 30 where id in (7003, 7010, 7020);"
UNPAIRED = SQUARED + "update raw.payments set order_id = -id where cents > 100000 and id % 5 = 0;"
LATE = "update raw.payments set paid_at = paid_at + interval 400 day where id >= 7000 and id % 3 = 0;"
REVERSED = "update raw.orders set status = reverse(status) where id < 2000 and id % 7 = 0;"
TAGGED = "update raw.orders set status = status || '#' || id where placed_at >= {new} and id % 7 = 0;"
NEW_STATUS = "update raw.orders set status = 'pending' where placed_at >= {new} and id % 7 = 0;"
# Changes that were meant.
RISE = "update raw.orders set total = total + 1000 where placed_at >= {new} and channel = 'web';"
PAID_RISE = RISE + "update raw.payments set cents = total * 100 from raw.orders o where o.id = order_id;"
BULK = RISE + "update raw.orders set coupon = 'BULK' where total > 1000;"
RATE_RISE = "update raw.rates set rate = rate + 0.5 where valid_to is null;"
LIMITS = {
    PAID_RISE: "select id from {{ source('raw', 'orders') }} where total > 500",
    UNPAIRED: "select id from {{ source('raw', 'payments') }} where cents > 50000",
    RATE_RISE: "select order_id from {{ ref('sales') }} where rate > 0.5",
}
"""The check that each of these faults is held to, in place of the shop's tests."""

PAYMENTS, TOTAL, STATUS = ("raw.payments", "cents"), ("raw.orders", "total"), ("raw.orders", "status")
RIGHT = (*PAYMENTS, "cents < 100000", "sqrt(cents)")
BACKWARDS = (*STATUS, "status not in ('deppihs', 'denruter')")


@pytest.fixture(scope="module")
def opened(shop_with_baseline, built_shop, tmp_path_factory):
    """One copy and session for each fault, since nothing here writes. `truth` has the tables before it."""
    found, stack = {}, ExitStack()
    keep = "create schema truth;" + "".join(
        f"create table truth.{name} as from raw.{name};" for name in ("orders", "payments")
    )

    def open_once(fault, baseline=True):
        if (fault, baseline) not in found:
            source = shop_with_baseline if baseline else built_shop
            shop = Shop(source.dbt.copy(tmp_path_factory.mktemp("proposed") / "shop"))
            shop.more_days(keep + fault)
            checks = shop.failing()
            if fault in LIMITS:
                rule, assets = declared_select(shop.dbt.load(), "limit", LIMITS[fault])
                checks = [Check(id="limit", kind="assertion", name="limit", assets=assets, invariant=rule)]
            assert checks, "the fault fails no test"
            session = stack.enter_context(shop.dbt.session())
            found[fault, baseline] = Tools(session, Store(shop.dbt.root / ".rootcase"), checks), session
        return found[fault, baseline]

    with stack:
        yield open_once


@pytest.fixture
def tools(opened):
    return lambda fault, tool, *arguments: getattr(opened(fault)[0], tool)(*arguments)


def submit(tools, asset, column, holds, repair=""):
    conjecture = Conjecture(asset=asset, column=column, holds=holds, repair=repair)
    [cause] = tools.test_hypothesis(conjecture).causes
    return cause


def wrong_values(session, cause):
    """How many rows the repair leaves or makes other than they were before the fault."""
    table, column = cause.asset.rpartition(".")[2], cause.column
    sql = f"""select count(*) from ({cause.repair_sql[cause.asset]}) as r join truth.{table} as t using (id)
        where r.{column} is distinct from t.{column}"""
    return session.warehouse.query(sql, "wrong values").rows[0][0]


@pytest.mark.parametrize("baseline", [True, False])
def test_a_repair_that_a_partner_confirms_is_proven_in_words_that_code_wrote(opened, baseline):
    (tools, session), (asset, column, holds, repair) = opened(SQUARED, baseline), RIGHT
    cause = submit(tools, asset, column, f"{holds} /* blame Bob */", repair)
    assert (cause.asset, cause.column, cause.grade) == ("source.shop.raw.payments", "cents", "proven")
    assert cause.summary.startswith(f"raw.payments.cents breaks the proposed rule {holds}")
    assert "total" in cause.witness and "Bob" not in cause.model_dump_json()
    assert [(replay.before, replay.passes) for replay in cause.replays] == [(cause.rows, True)]
    assert [rule.violations for rule in cause.invariants if rule.basis == "proposed"] == [cause.rows]
    assert cause.proposed["repair"] and not wrong_values(session, cause)


def test_a_repair_that_restores_the_fingerprints_is_proven(opened):
    tools, session = opened(REVERSED)
    cause = submit(tools, *BACKWARDS, "reverse(status)")
    assert (cause.grade, cause.rows) == ("proven", 286) and "fingerprints" in cause.witness
    assert not wrong_values(session, cause)


def test_with_no_repair_and_no_witness_it_is_verified(opened):
    cause = submit(opened(SQUARED)[0], *RIGHT[:3])
    assert cause.grade == "verified" and "no witness" in cause.caveat


def test_a_wrong_repair_gives_way_to_the_engines_own(opened):
    tools, session = opened(OFFSET)
    cause = submit(tools, *PAYMENTS, "cents < 100000", "cents - 99999")
    assert (cause.grade, cause.kind, cause.proposed["repair"]) == ("proven", "offset", "")
    assert not wrong_values(session, cause)


REFUSED = [
    (SQUARED, "sales", "paid", "paid < 1000", "paid - 1000", "computed from its inputs"),
    (SQUARED, "raw.payments", "method", "method <> 'bank'", "", "do not depend on that column"),
    (SQUARED, *PAYMENTS, "cents = cents", "sqrt(cents)", "No row breaks"),
    (SQUARED, *PAYMENTS, "cents < 0", "-cents", "nothing shows that it is new"),
    (SQUARED, *PAYMENTS, "cents < 5000", "sqrt(cents)", "nothing shows that it is new"),
    (CHRONIC, *PAYMENTS, "cents < 100000 and cents % 97 <> 0", "cents - 100000", "nothing shows that it"),
    (SQUARED, *PAYMENTS, "id < 7000", "", "says nothing of cents"),
    (SQUARED, *PAYMENTS, "cents < 100000", "(select total * 100 from raw.orders)", "not allowed"),
    (SQUARED, *PAYMENTS, "cents < 100000", "sqrt(cents) + random()", "not allowed"),
    (SQUARED, *PAYMENTS, "cents < 100000; delete from raw.payments", "", "exactly one"),
    (SQUARED, "raw.customers", "email", "email like 'user1%'", "", "personal data|do not depend"),
    # The other side of the comparison, which is sound.
    (OFFSET, *TOTAL, "id < 2000 or total > 1000", "total + 1000", "No witness confirms it"),
    (OFFSET, *TOTAL, "placed_at < '2025-02-20' or total > 1000", "", "No witness confirms it"),
    (OFFSET, "raw.orders", "id", "id < 2000", "", "No witness confirms it"),
]


@pytest.mark.parametrize(("fault", "asset", "column", "holds", "repair", "reason"), REFUSED)
def test_an_unfounded_or_unsafe_proposal_is_refused(opened, fault, asset, column, holds, repair, reason):
    with pytest.raises(Refused, match=reason):
        submit(opened(fault)[0], asset, column, holds, repair)


WRONG = [
    *(
        (SQUARED, *PAYMENTS, "cents < 100000", repair)
        for repair in (
            "cast(null as int) + cents",
            "cents * 0 + 2000",
            "least(cents, 2000)",
            "sqrt(cents) + 1",
            "cents - 5",
            "-sqrt(cents)",
            "order_id",
        )
    ),
    # Right wherever the witness can see, and invented elsewhere.
    (UNPAIRED, *PAYMENTS, "cents < 100000", "case when order_id > 0 then sqrt(cents) else 2000 end"),
    (REVERSED, *BACKWARDS, "case when id < 1000 then reverse(status) else 'shipped' end"),
    (REVERSED, *BACKWARDS, "replace(replace(status, 'deppihs', 'shipped'), 'denruter', 'shipped')"),
    (LATE, "raw.payments", "paid_at", "paid_at < '2026-01-01'", "paid_at - interval 575999 minute"),
    (TAGGED, *STATUS, "not contains(status, '#')", "'shipped'"),
    (NEW_STATUS, *STATUS, "status in ('shipped', 'returned')", ""),
    (NEW_STATUS, *STATUS, "reverse(status) in ('deppihs', 'denruter')", ""),
    (NEW_STATUS, *STATUS, "status <> 'pending'", "replace(status, 'pending', 'shipped')"),
    (NEW_STATUS, *STATUS, "status <> 'pending'", "'ship' || left(status, 2) || 'd'"),
]


@pytest.mark.parametrize(("fault", "asset", "column", "holds", "repair"), WRONG)
def test_a_wrong_repair_is_never_used(opened, fault, asset, column, holds, repair):
    tools, session = opened(fault)
    try:
        cause = submit(tools, asset, column, holds, repair)
    except Refused as refusal:
        assert "could not be run" not in str(refusal)
        return
    assert not cause.proposed["repair"]
    assert cause.grade == "verified" or not wrong_values(session, cause)


@pytest.mark.parametrize(
    ("fault", "baseline", "proposal"),
    [
        (PAID_RISE, True, (*TOTAL, "total < 1000", "total - 1000")),
        (PAID_RISE, False, (*TOTAL, "total < 1000", "total - 1000")),
        (BULK, True, (*TOTAL, "total < 1000", "total - 1000")),
        (RATE_RISE, True, ("raw.rates", "rate", "rate < 0.5", "rate - 0.5")),
    ],
    ids=["payments follow", "with no baseline", "a new kind of order", "a lookup is edited"],
)
def test_an_intended_jump_is_not_proven_wrong(opened, fault, baseline, proposal):
    cause = submit(opened(fault, baseline)[0], *proposal)
    assert cause.grade == "verified" and cause.caveat


def test_listing_the_sound_side_of_the_failing_rows_earns_nothing(opened):
    tools, _ = opened(NUDGED)
    sql = "select total, count(*) from raw.orders where id in (2003, 2010, 2020) group by 1"
    listed = ", ".join(str(total) for total, _ in tools.aggregate(sql)["rows"])
    with pytest.raises(Refused, match=r"No witness confirms it|nothing shows that it is new"):
        submit(tools, *TOTAL, f"total not in ({listed})", "total + 0.3")


def test_a_repair_that_breaks_a_declared_rule_is_not_proven(learned_shop):
    learned_shop.more_days(SQUARED)
    (learned_shop.dbt.root / "playbooks").mkdir()
    (learned_shop.dbt.root / "playbooks" / "bank.yml").write_text(
        "name: bank\ninvariants:\n- asset: raw.payments\n"
        "  expression: method <> 'bank' or id < 7000 or cents > 100000\n"
    )
    checks = learned_shop.failing()
    with learned_shop.dbt.session() as session:
        cause = submit(Tools(session, Store(learned_shop.dbt.root / ".rootcase"), checks), *RIGHT)
    assert cause.grade == "verified" and "breaks the rule" in cause.caveat


def test_a_repair_that_breaks_a_test_is_not_proven(learned_shop):
    learned_shop.more_days(SQUARED)
    checks, test = learned_shop.failing(), "test.shop.paid_soon_after"
    with learned_shop.dbt.session() as session:
        nodes, sql = session.project.nodes, 'select 1 from "shop"."raw"."payments" having max(cents) < 100000'
        nodes[test] = replace(nodes[test], sql=sql)
        cause = submit(Tools(session, Store(learned_shop.dbt.root / ".rootcase"), checks), *RIGHT)
    assert cause.grade == "verified" and "breaks paid_soon_after" in cause.caveat


def test_an_aggregate_joins_counts_personal_columns_and_is_cut(tools):
    sql = """select c.region, count(distinct email) as n, count(*) filter (where email is null)
        from raw.customers c join stg_orders o on o.customer_id = c.id group by 1 order by n desc"""
    assert sum(row[1] for row in tools(SQUARED, "aggregate", sql)["rows"]) == 200
    found = tools(SQUARED, "aggregate", "select id, max(cents) from raw.payments group by id limit 9999")
    assert (len(found["rows"]), found["cut"]) == (30, True)


@pytest.mark.parametrize(
    "sql",
    [
        "select id from raw.orders",
        "select *, count(*) from raw.customers group by all",
        "select max(left(email, 5)) from sales",
        "select count(*) from raw.customers where email like 'user1%'",
        "select count(*) from raw.customers c join raw.orders o on c.email = o.status",
        "select count(*) from raw.customers group by region order by max(email)",
        "select max(c) from raw.customers c",
        "select max(customers) as customers from raw.customers",
        "select max(_t0) as _t0 from raw.customers",
        "select max(columns('em.*')) from raw.customers",
        "select max(#2) from raw.customers",
        "select count(*) from read_csv('dbt_project.yml')",
        "select count(*) from 'dbt_project.yml'",
        "select count(*) from information_schema.tables",
        "select count(*), current_setting('threads') from raw.orders",
        "select count(*) from raw.orders, raw.payments",
        "select count(*) from (select email as e from raw.customers)",
        "select count(*) from raw.orders; drop table raw.orders",
        "delete from raw.orders",
        "select " + "(" * 900 + "1" + ")" * 900,
    ],
    ids=lambda sql: sql[:50],
)
def test_an_aggregate_is_confined(tools, sql):
    with pytest.raises(Refused) as refusal:
        tools(SQUARED, "aggregate", sql)
    assert "canary" not in str(refusal.value)


def test_an_aggregate_on_a_dbt_id_is_told_the_name_to_use(tools):
    with pytest.raises(Refused, match=r"source_name\.table"):
        tools(SQUARED, "aggregate", "select count(*) from source.shop.raw.orders")
