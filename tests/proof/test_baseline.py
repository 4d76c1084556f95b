"""Which assets get a record, and what is learned of them."""

import os
from dataclasses import replace

import pytest

from rootcase.proof.baseline.recorder import MAX_DOUBTS, record_baseline
from rootcase.warehouse.dbt.nodes import Result
from rootcase.warehouse.dbt.results import load_run
from support import temporal
from support.homes import HEALTHY, HOMES, restore
from support.projects import make_project
from support.shop import Shop, named

ORDERS, PAYMENTS, PRODUCTS = (f"source.shop.raw.{name}" for name in ("orders", "payments", "products"))
DAILY = "test.shop.every_channel_sells_daily"


def record(shop, run_id=None, statuses=None, only=None, **options):
    with shop.dbt.session() as session:
        run = load_run(session.project)
        results = run.results | {node: Result(status) for node, status in (statuses or {}).items()}
        results = {node: result for node, result in results.items() if only is None or node in only}
        run = replace(run, id=run_id or run.id, results=results)
        return record_baseline(session, run, shop.baseline, **options)


def learned(shop, asset):
    return {rule.name: rule for rule in shop.baseline.get(asset).learned}


@pytest.fixture(scope="module")
def known_shop(built_shop, tmp_path_factory):
    shop = Shop(built_shop.dbt.copy(tmp_path_factory.mktemp("known")))
    record(shop)
    return shop


@pytest.fixture
def known(known_shop, tmp_path):
    return Shop(known_shop.dbt.copy(tmp_path / "shop"))


def test_a_record_holds_statistics_edges_schemas_and_code(known_shop):
    orders, model = known_shop.baseline.get(ORDERS), known_shop.baseline.get("model.shop.stg_orders")
    assert orders.profile.rows == 2000
    assert orders.unmatched[f"id>{PAYMENTS}:order_id"] == 0
    assert model.profile is None and model.columns["order_id"] == "INTEGER"
    assert "as order_id" in model.code.sql
    assert "count(distinct channel)" in known_shop.baseline.get(DAILY).code.sql


def test_the_laws_are_learned_and_the_accidents_are_not(known_shop):
    orders = learned(known_shop, ORDERS)
    assert {
        "key:id",
        "not_null:total",
        "values:status",
        "range:total",
        "volume:placed_at",
        "volume:placed_at,channel",
        f"references:id>{PAYMENTS}:order_id",
        "references:customer_id>source.shop.raw.customers:id",
        "sum:raw.orders.total is the sum of raw.payments.cents divided by 100 for each id",
    } <= orders.keys()
    assert not {"not_null:coupon", "range:id", "range:customer_id", "key:placed_at"} & orders.keys()
    assert not any(name.startswith("references") for name in learned(known_shop, "source.shop.raw.customers"))
    assert learned(known_shop, PRODUCTS).keys() == {"key:sku"}


def test_quantiles_fingerprints_and_small_tables_are_kept(known_shop):
    orders, products = (known_shop.baseline.get(asset) for asset in (ORDERS, PRODUCTS))
    assert orders.profile.fields["id"].quantiles == pytest.approx(range(100, 2000, 100), abs=1)
    assert {sum(part.rows for part in cut.parts.values()) for cut in orders.partitions} == {2000}
    assert (list(products.lookup), orders.lookup) == (["sku", "category"], {})
    customers = known_shop.baseline.get("source.shop.raw.customers")
    assert list(customers.lookup) == ["id", "region"]
    parts = [part for cut in customers.partitions for part in cut.parts.values()]
    assert not any("email" in part.sums or ("email" in part.hashes and part.rows < 5) for part in parts)


def test_no_value_of_a_pii_column_is_stored(known_shop):
    assert "not_null:email" in learned(known_shop, "source.shop.raw.customers")
    files = [path for path in (known_shop.dbt.root / ".rootcase").iterdir() if path.is_file()]
    assert files and not any(b"canary" in path.read_bytes() for path in files)


def test_running_totals_late_values_and_near_keys(shop):
    shop.dbt.sql("""
        create or replace table raw.orders as
        select *, sum(total) over (order by id) as to_date, round(total * (id % 10) / 10, 2) as refund,
               if(id > 1900, 'new', 'old') as till, placed_at + to_hours(1 + id % 30) as sent_at,
               'R-' || lpad(if(id = 7, 6, id)::varchar, 5, '0') as receipt_no
        from raw.orders;
        create or replace table raw.rates as
        from (from raw.rates limit 1), range(20) as a(plan_id), range(20) as b(zone_id)
    """)
    record(shop)
    orders = learned(shop, ORDERS)
    assert {"order:refund,total", "order:placed_at,sent_at", "format:receipt_no"} <= orders.keys()
    assert not {"range:to_date", "order:total,to_date", "values:till"} & orders.keys()
    assert orders["key:receipt_no"].invariant.tolerated == 2
    assert "key:plan_id,zone_id" in learned(shop, "source.shop.raw.rates")


@pytest.mark.parametrize("status", ["fail", "error", "skipped"])
def test_what_lies_above_a_failure_keeps_its_record(known, status):
    known.more_days("delete from raw.orders where id = 3")
    recorded = record(known, statuses={DAILY: status}, skip={PRODUCTS})
    assert recorded.left_out.keys() == {ORDERS, "model.shop.stg_orders", DAILY, PRODUCTS}
    assert "every_channel_sells_daily" in recorded.left_out[ORDERS]
    assert known.baseline.get(ORDERS).profile.rows == 2000
    payments = known.baseline.get(PAYMENTS)
    assert payments.profile.rows == 2200
    assert payments.unmatched[f"order_id>{ORDERS}:id"] == 0
    assert not recorded.dropped and f"references:order_id>{ORDERS}:id" in learned(known, PAYMENTS)


def test_a_partial_run_makes_a_first_record_and_no_later_one(shop):
    assert ORDERS in record(shop, "first", only={DAILY}, trusted=False).assets
    second = record(shop, "second", only={DAILY}, trusted=False)
    assert second.assets == [DAILY]
    assert "not part of the run" in second.left_out[ORDERS]


def test_a_run_is_learned_from_once(known):
    known.more_days()
    assert ORDERS in record(known, "next", trusted=False).assets
    assert learned(known, ORDERS)["key:id"].builds == 2
    assert not record(known, "next", trusted=False).assets


def test_a_fault_loaded_after_the_run_is_not_learned(shop):
    shop.more_days("update raw.payments set cents = cents * 100 where paid_at >= {new}")
    later = shop.dbt.database.stat().st_mtime + 60
    os.utime(shop.dbt.database, (later, later))
    assert "orders_are_paid would fail" in record(shop, trusted=False).left_out[PAYMENTS]
    assert shop.baseline.get(PAYMENTS) is None


def test_a_breach_that_trips_no_check_is_doubted_and_then_accepted(known):
    known.more_days("update raw.payments set method = 'coin' where paid_at >= {new}")
    for attempt in range(MAX_DOUBTS):
        assert "method is one of" in record(known, f"run{attempt}", trusted=False).left_out[PAYMENTS]
        assert known.baseline.get(PAYMENTS).profile.rows == 2000
    assert PAYMENTS in record(known, "last", trusted=False).assets


def test_a_rule_that_a_healthy_build_broke_is_dropped_until_it_holds_again(known):
    known.dbt.sql("update raw.orders set status = null where id = 5")
    assert record(known).dropped == ["raw.orders.status is never null"]
    assert "not_null:status" not in learned(known, ORDERS)
    known.dbt.sql("update raw.orders set status = 'shipped' where id = 5")
    record(known)
    assert "not_null:status" in learned(known, ORDERS)


def test_a_broken_sum_names_the_side_that_moved(known):
    known.more_days("update raw.orders set total = 0 where id % 9 = 0 and placed_at >= {new}")
    findings, _ = known.investigate()
    assert [cause[:2] for cause in named(findings)] == [("orders", "total")]


def test_a_broken_sum_with_no_side_that_moved_proves_nothing_of_the_sound_side(known):
    known.more_days("update raw.payments set cents = cents + 3 where id % 50 = 0 and paid_at >= {new}")
    findings, _ = known.investigate()
    assert not [cause for cause in named(findings) if (cause[0], cause[3]) == ("orders", "proven")]


def test_a_baseline_that_an_earlier_release_stored_is_used_and_then_renewed(tmp_path):
    shop = Shop(make_project(tmp_path, temporal.FILES, HEALTHY))
    shop.dbt.dbt("build", expect=0)
    restore(HOMES / "schema-7.sql", tmp_path / ".rootcase")
    stored = learned(shop, ORDERS)
    assert stored and not shop.baseline.get(ORDERS).partitions

    shop.dbt.sql(temporal.DUPLICATE_ORDER)
    (finding,), log = shop.investigate()
    assert named([finding]) == [("orders", None, "duplicates", "proven")]
    assert "last healthy build" in finding.causes[0].model_dump_json()
    assert [query.error for query in log if query.error] == finding.limits == []

    shop.dbt.sql(HEALTHY)
    assert not record(shop).dropped and shop.baseline.get(ORDERS).partitions
    assert {learned(shop, ORDERS)[name].builds for name in stored} == {2}
