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
        ("products", None, "duplicates", "proven"),
    ),
    "null keys": (
        "update raw.orders set customer_id = null where placed_at >= {new} and id % 11 = 0",
        ("orders", "customer_id", "nulls", "proven"),
    ),
    "null values": (
        "update raw.products set category = null where sku = 'SKU-009'",
        ("products", "category", "nulls", "proven"),
    ),
    "null amounts, which no stand-in reconciles": (
        "update raw.payments set cents = null where paid_at >= {new} and method = 'bank'",
        ("payments", "cents", "nulls", "verified"),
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
}


@pytest.mark.parametrize("name", FAULTS)
def test_with_no_baseline(shop, name):
    fault, cause = FAULTS[name]
    shop.more_days(fault)
    findings, _ = shop.investigate()
    assert named(findings) == [cause]
    assert [(finding.grade, finding.limits) for finding in findings] == [(cause[3], [])]
