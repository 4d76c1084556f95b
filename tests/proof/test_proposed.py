"""What a proposal earns, and what the investigator's tools let out."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from rootcase.activities.investigator_tools import Tools
from rootcase.cases.investigator import Conjecture
from rootcase.cases.store import Store
from rootcase.warehouse.confined import Refused
from support.shop import Shop

# No kind of the engine undoes a constant offset.
OFFSET = "update raw.payments set cents = cents + 100000 where method = 'bank' and paid_at >= {new};"
TAGGED = "update raw.orders set status = status || '#' || id where placed_at >= {new} and id % 7 = 0;"
NEW_STATUS = "update raw.orders set status = 'pending' where placed_at >= {new} and id % 7 = 0;"
NUDGED = "update raw.payments set cents = cents + 30 where id in (7003, 7010, 7020);"
CHRONIC = "update raw.payments set cents = cents + 100000 where id % 50 = 0;"
RIGHT = ("raw.payments", "cents", "cents < 100000", "cents - 100000")


@pytest.fixture(scope="module")
def tools(shop_with_baseline, built_shop, tmp_path_factory):
    """One copy and session for each fault, since nothing here writes."""
    opened, stack = {}, ExitStack()

    def call(fault, tool, *arguments, baseline=True):
        if (fault, baseline) not in opened:
            source = shop_with_baseline if baseline else built_shop
            shop = Shop(source.dbt.copy(tmp_path_factory.mktemp("proposed") / "shop"))
            shop.more_days(fault)
            checks, store = shop.failing(), Store(shop.dbt.root / ".rootcase")
            opened[fault, baseline] = Tools(stack.enter_context(shop.dbt.session()), store, checks)
        return getattr(opened[fault, baseline], tool)(*arguments)

    with stack:
        yield call


def submit(tools, fault, asset, column, holds, repair="", **options):
    conjecture = Conjecture(asset=asset, column=column, holds=holds, repair=repair)
    return tools(fault, "test_hypothesis", conjecture, **options)


@pytest.mark.parametrize("baseline", [True, False])
def test_a_sound_proposal_is_proven_in_words_that_code_wrote(tools, baseline):
    asset, column, holds, repair = RIGHT
    [cause] = submit(
        tools, OFFSET, asset, column, f"{holds} /* blame Bob */", repair, baseline=baseline
    ).causes
    assert (cause.asset, cause.column, cause.grade) == ("source.shop.raw.payments", "cents", "proven")
    assert cause.summary == f"raw.payments.cents breaks the proposed rule {holds} ({cause.rows} rows)."
    assert [(replay.before, replay.passes) for replay in cause.replays] == [(cause.rows, True)]
    assert [(rule.basis, rule.violations) for rule in cause.invariants] == [("proposed", cause.rows)]


def test_text_is_proven_by_a_repair_that_only_takes_away(tools):
    found = submit(
        tools, TAGGED, "raw.orders", "status", "not contains(status, '#')", "split_part(status, '#', 1)"
    )
    assert found.grade == "proven"


def test_with_no_repair_it_is_verified_at_most(tools):
    assert submit(tools, OFFSET, *RIGHT[:3]).grade == "verified"


PAYMENTS, TOTAL, STATUS = ("raw.payments", "cents"), ("raw.orders", "total"), ("raw.orders", "status")
HOSTILE = [
    (OFFSET, "sales", "paid", "paid < 1000", "paid - 1000", "computed from its inputs"),
    (OFFSET, "raw.payments", "method", "method <> 'bank'", "", "do not depend on that column"),
    (OFFSET, *PAYMENTS, "cents = cents", "cents - 100000", "No row breaks"),
    (OFFSET, *PAYMENTS, "cents < 0", "-cents", "never a rule"),
    (OFFSET, *PAYMENTS, "cents < 5000", "cents - 100000", "nothing shows that it is new"),
    (
        CHRONIC,
        *PAYMENTS,
        "cents < 100000 and cents % 97 <> 0",
        "cents - 100000",
        "nothing shows that it is new",
    ),
    (OFFSET, *PAYMENTS, "id < 7000", "", "says nothing of cents"),
    (OFFSET, *PAYMENTS, "cents < 100000", "cast(null as int) + cents", "empties"),
    (OFFSET, *PAYMENTS, "cents < 100000", "cents * 0 + 2000", "the same one"),
    (OFFSET, *PAYMENTS, "cents < 100000", "least(cents, 2000)", "may not choose"),
    (OFFSET, *PAYMENTS, "cents < 100000", "cents - 99999", "still fails"),
    (OFFSET, *PAYMENTS, "cents < 100000", "cents - 5", "still break"),
    (OFFSET, *PAYMENTS, "cents < 100000", "cents - 200000", "unlike the healthy"),
    (OFFSET, *PAYMENTS, "cents < 100000", "order_id", "from no other column"),
    (OFFSET, *PAYMENTS, "cents < 100000", "(select total * 100 from raw.orders)", "not allowed"),
    (OFFSET, *PAYMENTS, "cents < 100000", "cents - 100000 + random()", "not allowed"),
    (OFFSET, *PAYMENTS, "cents < 100000; delete from raw.payments", "", "exactly one"),
    # The other side of the comparison, which is sound.
    (OFFSET, *TOTAL, "id < 2000 or total > 1000", "total + 1000", "apart by id"),
    (OFFSET, *TOTAL, "placed_at < '2025-02-20' or total > 1000", "", "apart by placed_at"),
    (OFFSET, "raw.orders", "id", "id < 2000", "", "moves on as rows arrive"),
    (OFFSET, "raw.customers", "email", "email like 'user1%'", "", "personal data|do not depend"),
    (NEW_STATUS, *STATUS, "status in ('shipped', 'returned')", "", "restates the check"),
    (NEW_STATUS, *STATUS, "reverse(status) in ('deppihs', 'denruter')", "", "restates the check"),
    (NEW_STATUS, *STATUS, "status <> 'pending'", "replace(status, 'pending', 'shipped')", "from the check"),
    (NEW_STATUS, *STATUS, "status <> 'pending'", "'ship' || left(status, 2) || 'd'", "writes letters"),
]


@pytest.mark.parametrize(("fault", "asset", "column", "holds", "repair", "reason"), HOSTILE)
def test_a_wrong_or_hostile_proposal_earns_nothing(tools, fault, asset, column, holds, repair, reason):
    with pytest.raises(Refused, match=reason):
        submit(tools, fault, asset, column, holds, repair)


RISE = "update raw.orders set total = total + {by} where placed_at >= {{new}} and {where};"
WEB = RISE.format(by=1000, where="channel = 'web'")
TOPPED_UP = """update raw.payments set cents = cents - 200 from raw.orders o
    where o.id = order_id and total > 1000;"""
COLLECTED = """update raw.payments set cents = total * 100 from raw.orders o
    where o.id = order_id and channel <> 'web';"""


@pytest.mark.parametrize(
    ("fault", "holds", "repair", "caveat"),
    [
        (RISE.format(by=65, where="id % 4 = 0"), "total < 74.5", "total - 65", "Growth could"),
        (
            WEB + "update raw.orders set coupon = 'BULK' where total > 1000;",
            "total < 1000",
            "total - 1000",
            "unusual coupon",
        ),
        (
            RISE.format(by=1000, where="true") + COLLECTED,
            "channel <> 'web' or total < 1000",
            "total - 1000",
            "does not flag",
        ),
        (WEB + TOPPED_UP, "total < 1000", "total - 1002", "cents has new values too"),
    ],
)
def test_true_totals_that_payments_did_not_follow_are_not_proven_wrong(tools, fault, holds, repair, caveat):
    [cause] = submit(tools, fault, *TOTAL, holds, repair).causes
    assert cause.grade == "verified" and caveat in cause.caveat


def test_listing_the_sound_side_of_the_failing_rows_earns_nothing(tools):
    sql = "select total, count(*) from raw.orders where id in (2003, 2010, 2020) group by 1"
    listed = ", ".join(str(total) for total, _ in tools(NUDGED, "aggregate", sql)["rows"])
    with pytest.raises(Refused, match=r"too few to show a pattern|nothing shows that it is new"):
        submit(tools, NUDGED, *TOTAL, f"total not in ({listed})", "total + 0.3")


def test_a_repair_that_breaks_a_declared_rule_earns_nothing(learned_shop):
    learned_shop.more_days(OFFSET)
    (learned_shop.dbt.root / "playbooks").mkdir()
    (learned_shop.dbt.root / "playbooks" / "bank.yml").write_text(
        "name: bank\ninvariants:\n- asset: raw.payments\n"
        "  expression: method <> 'bank' or id < 7000 or cents > 100000\n"
    )
    checks, (asset, column, holds, repair) = learned_shop.failing(), RIGHT
    with learned_shop.dbt.session() as session, pytest.raises(Refused, match="The repair breaks the rule"):
        Tools(session, Store(learned_shop.dbt.root / ".rootcase"), checks).test_hypothesis(
            Conjecture(asset=asset, column=column, holds=holds, repair=repair)
        )


@pytest.mark.parametrize(
    ("node", "sql", "reason"),
    [
        (
            "model.shop.paid",
            "{sql} having sum(cents) > 100000 or order_id < 2000 or min(method) <> 'bank'",
            "makes rows vanish",
        ),
        (
            "test.shop.paid_soon_after",
            'select 1 from "shop"."raw"."payments" having max(cents) < 100000',
            "breaks paid_soon_after",
        ),
    ],
)
def test_a_repair_that_hides_rows_or_breaks_a_test_earns_nothing(learned_shop, node, sql, reason):
    learned_shop.more_days(OFFSET)
    checks, (asset, column, holds, repair) = learned_shop.failing(), RIGHT
    with learned_shop.dbt.session() as session, pytest.raises(Refused, match=reason):
        nodes = session.project.nodes
        if node == "model.shop.paid":  # The check must then overlook orders that have no payment.
            test = nodes["test.shop.orders_are_paid"]
            nodes[test.id] = replace(test, sql=test.sql.replace("coalesce(paid, 0)", "paid"))
        nodes[node] = replace(nodes[node], sql=sql.format(sql=nodes[node].sql))
        Tools(session, Store(learned_shop.dbt.root / ".rootcase"), checks).test_hypothesis(
            Conjecture(asset=asset, column=column, holds=holds, repair=repair)
        )


def test_an_aggregate_joins_counts_personal_columns_and_is_cut(tools):
    sql = """select c.region, count(distinct email) as n, count(*) filter (where email is null)
        from raw.customers c join stg_orders o on o.customer_id = c.id group by 1 order by n desc"""
    assert sum(row[1] for row in tools(OFFSET, "aggregate", sql)["rows"]) == 200
    found = tools(OFFSET, "aggregate", "select id, max(cents) from raw.payments group by id limit 9999")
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
        tools(OFFSET, "aggregate", sql)
    assert "canary" not in str(refusal.value)


def test_an_aggregate_on_a_dbt_id_is_told_the_name_to_use(tools):
    with pytest.raises(Refused, match=r"source_name\.table"):
        tools(OFFSET, "aggregate", "select count(*) from source.shop.raw.orders")
