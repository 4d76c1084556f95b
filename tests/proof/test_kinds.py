"""Each kind of fault, beside the cause that it should earn."""

import pytest

from support.shop import named

FAULTS = {
    "exact copies": (
        "insert into raw.payments select * from raw.payments where paid_at >= {new} and id % 9 = 0",
        ("payments", None, "duplicates", "proven"),
    ),
    "one old row copied": (
        "insert into raw.orders select * from raw.orders where id = 17",
        ("orders", None, "duplicates", "proven"),
    ),
    "copies under new ids": (
        "insert into raw.payments select * replace (id + 90000 as id) from raw.payments "
        "where paid_at >= {new} and id % 7 = 0",
        ("payments", None, "duplicates", "proven"),
    ),
    "a lookup key with two rows": (
        "insert into raw.products values ('SKU-004', 'gifts')",
        ("products", None, "conflicting_rows", "verified"),
    ),
    "null keys": (
        "update raw.orders set customer_id = null where placed_at >= {new} and id % 11 = 0",
        ("orders", "customer_id", "nulls", "verified"),
    ),
    "null values": (
        "update raw.products set category = null where sku = 'SKU-009'",
        ("products", "category", "nulls", "proven"),
    ),
    "null amounts, which their orders know": (
        "update raw.payments set cents = null where paid_at >= {new} and method = 'bank'",
        ("payments", "cents", "nulls", "proven"),
    ),
    "null keys that leave their partners alone": (
        "update raw.payments set order_id = null where paid_at >= {new} and id % 8 = 0",
        ("payments", "order_id", "nulls", "verified"),
    ),
    "a gap in a lookup": (
        "delete from raw.customers where id in (20, 21, 77)",
        ("customers", None, "missing_rows", "verified"),
    ),
    "a feed that stopped": (
        "delete from raw.payments where paid_at >= {new} + interval 2 day",
        ("payments", None, "missing_rows", "verified"),
    ),
    "keys that point nowhere": (
        "update raw.orders set customer_id = 999999 where placed_at >= {new} and id % 10 = 0",
        ("orders", "customer_id", "bad_reference", "verified"),
    ),
    "overlapping validity": (
        "update raw.rates set valid_to = '2025-02-10' where region = 'west' and rate = 0.1",
        ("rates", "valid_to", "duplicates", "proven"),
    ),
    "a segment that went quiet": (
        "delete from raw.payments where order_id in "
        "(select id from raw.orders where channel = 'app' and placed_at >= {new} + interval 2 day);"
        "delete from raw.orders where channel = 'app' and placed_at >= {new} + interval 2 day",
        ("orders", None, "missing_rows", "verified"),
    ),
    "a new unit in one segment": (
        "update raw.payments set cents = cents * 100 where method = 'bank' and paid_at >= {new}",
        ("payments", "cents", "scale", "proven"),
    ),
    "a new unit in a segment of the parent": (
        "update raw.payments set cents = cents * 10 where paid_at >= {new} + interval 5 hour "
        "and order_id in (select id from raw.orders where channel = 'web')",
        ("payments", "cents", "scale", "proven"),
    ),
    "pounds for kilograms": (
        "update raw.orders set total = total * 2.20462 where placed_at >= {new}",
        ("orders", "total", "scale", "proven"),
    ),
    "a new unit in scattered rows": (
        "update raw.orders set total = total * 10 where id % 37 = 0",
        ("orders", "total", "scale", "proven"),
    ),
    "a flipped sign": (
        "update raw.orders set total = -total where status = 'returned' and placed_at >= {new}",
        ("orders", "total", "sign", "proven"),
    ),
    "a sentinel amount": (
        "update raw.payments set cents = 0 where paid_at >= {new} and id % 5 = 0",
        ("payments", "cents", "out_of_range", "proven"),
    ),
    "a child's clock": (
        "update raw.payments set paid_at = paid_at - interval 5 hour where "
        "paid_at >= {new} and method = 'card'",
        ("payments", "paid_at", "clock_shift", "proven"),
    ),
    "a parent's clock": (
        "update raw.orders set placed_at = placed_at + interval 2 hour where placed_at >= {new}",
        ("orders", "placed_at", "clock_shift", "proven"),
    ),
    "a respelled category": (
        "update raw.orders set status = 'Shipped' where status = 'shipped' and placed_at >= {new}",
        ("orders", "status", "category", "proven"),
    ),
    "a new category": (
        "update raw.orders set status = 'lost' where id % 13 = 0 and placed_at >= {new}",
        ("orders", "status", "category", "verified"),
    ),
    "a key in another case": (
        "update raw.orders set sku = lower(sku) where channel = 'app' and placed_at >= {new}",
        ("orders", "sku", "category", "proven"),
    ),
    "a lookup's key that lost its padding": (
        "update raw.products set sku = replace(sku, '-00', '-')",
        ("products", "sku", "key_format", "proven"),
    ),
    "a JSON key renamed part-way": (
        "update raw.payments set payload = json_object('fees', payload -> 'fee') where paid_at >= {new}",
        ("payments", "payload", "renamed", "proven"),
    ),
    "a JSON value wrapped in an object part-way": (
        "update raw.payments set payload = json_object('fee', json_object('net', payload -> 'fee')) "
        "where paid_at >= {new}",
        ("payments", "payload", "renamed", "proven"),
    ),
    "a column renamed part-way": (
        "alter table raw.payments add column amount_cents int;"
        "update raw.payments set amount_cents = cents, cents = null where paid_at >= {new}",
        ("payments", "cents", "renamed", "proven"),
    ),
}

# Only the baseline knows what a lookup held.
WITH_NO_BASELINE = {
    "overlapping validity": ("rates", "valid_to", "duplicates", "verified"),
    "null values": ("products", "category", "nulls", "verified"),
    "a lookup's key that lost its padding": ("products", None, "missing_rows", "verified"),
}

# Without a baseline, nothing shows which side changed.
FAULTS_IN_EVERY_ROW = {
    "a new unit": ("update raw.orders set total = total * 100", ("orders", "total", "scale", "proven")),
    "a renamed column": (
        "alter table raw.payments rename cents to amount",
        ("payments", "cents", "renamed", "proven"),
    ),
    "a dropped column": ("alter table raw.orders drop channel", ("orders", "channel", "dropped", "verified")),
    "a renamed JSON key": (
        "update raw.payments set payload = json_object('fees', payload -> 'fee')",
        ("payments", "payload", "renamed", "proven"),
    ),
    "a number that became text": (
        "alter table raw.orders alter total type varchar using '$' || total",
        ("orders", "total", "retyped", "proven"),
    ),
    "a time that became an epoch": (
        "alter table raw.payments alter paid_at type bigint using epoch_ms(paid_at)",
        ("payments", "paid_at", "retyped", "proven"),
    ),
    "a key in another case": (
        "update raw.orders set sku = lower(sku)",
        ("orders", "sku", "category", "proven"),
    ),
    "a shifted clock": (
        "update raw.payments set paid_at = paid_at + interval 8 hour",
        ("payments", "paid_at", "clock_shift", "proven"),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_with_no_baseline(shop, name):
    fault, cause = FAULTS[name]
    cause = WITH_NO_BASELINE.get(name, cause)
    shop.more_days(fault)
    findings, _ = shop.investigate()
    assert named(findings) == [cause]
    assert [(finding.grade, finding.limits) for finding in findings] == [(cause[3], [])]


@pytest.mark.parametrize(
    "fault, cause", [*FAULTS.values(), *FAULTS_IN_EVERY_ROW.values()], ids=[*FAULTS, *FAULTS_IN_EVERY_ROW]
)
def test_with_a_baseline(learned_shop, fault, cause):
    learned_shop.more_days(fault)
    findings, _ = learned_shop.investigate()
    assert named(findings) == [cause]
    assert [(finding.grade, finding.limits) for finding in findings] == [(cause[3], [])]


@pytest.mark.parametrize("name", FAULTS_IN_EVERY_ROW)
def test_with_no_history_the_other_side_is_never_proven(shop, name):
    fault, cause = FAULTS_IN_EVERY_ROW[name]
    shop.more_days(fault)
    findings, _ = shop.investigate()
    assert {each[:2] for each in named(findings) if each[3] == "proven"} <= {cause[:2]}


def test_a_limit_that_healthy_growth_passes_is_the_cause(shop):
    shop.dbt.write({"tests/few_orders.sql": "select 1 from {{ ref('sales') }} having count(*) > 2100"})
    shop.more_days()
    shop.dbt.dbt("test")
    findings, _ = shop.investigate()
    assert named(findings) == [("few_orders", None, "outgrown_check", "verified")]


def test_a_new_test_that_the_healthy_data_would_have_failed_is_the_cause(learned_shop):
    learned_shop.dbt.write({"tests/has_coupon.sql": "select 1 from {{ ref('sales') }} where coupon is null"})
    learned_shop.more_days()
    learned_shop.dbt.dbt("test")
    findings, _ = learned_shop.investigate()
    assert named(findings) == [("has_coupon", None, "check_change", "verified")]
