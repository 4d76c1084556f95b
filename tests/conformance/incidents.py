"""What happens to the shop's raw tables, in DuckDB's SQL. `{new}` is when its last five days begin."""

from support.shop import DAYS

UPDATE = "update raw.{} set {} where {}"
FAULTS = {
    "nulls": UPDATE.format("orders", "customer_id = null", "id > 2000 and id % 11 = 0"),
    "exact copies": "insert into raw.payments select * from raw.payments "
    "where paid_at >= {new} and id % 9 = 0",
    "copies": "insert into raw.payments select * replace (id + 90000 as id) "
    "from raw.payments where paid_at >= {new} and id % 7 = 0",
    "lost parents": "delete from raw.customers where id in (20, 21, 77)",
    "stopped feed": "delete from raw.payments where paid_at >= {new} + interval 2 day",
    "quiet segment": "delete from raw.orders where channel = 'app' and placed_at >= {new} + interval 2 day",
    "overlap": UPDATE.format("rates", "valid_to = '2025-02-10'", "region = 'west' and rate = 0.1"),
    "factor": "update raw.payments set cents = cents * 10 where paid_at >= {new} + "
    "interval 5 hour and order_id in (select id from raw.orders where channel = 'web')",
    "sign": UPDATE.format("orders", "total = -total", "status = 'returned' and id >= 2000"),
    "zeros": UPDATE.format("payments", "cents = 0", "id >= 7000 and id % 5 = 0"),
    "rewritten past": UPDATE.format("payments", "cents = cents + 700", "id between 5400 and 5600"),
    "clock": UPDATE.format(
        "payments", "paid_at = paid_at - interval 5 hour", "paid_at >= {new} and method = 'card'"
    ),
    "spelling": UPDATE.format("orders", "status = 'Shipped'", "status = 'shipped' and id >= 2000"),
    "key format": "update raw.products set sku = replace(sku, '-00', '-')",
    "lookup value": UPDATE.format("products", "category = null", "sku = 'SKU-007'"),
    "json key": UPDATE.format(
        "payments", "payload = json_object('fees', payload -> 'fee')", "paid_at >= {new}"
    ),
    "renamed": "alter table raw.orders rename channel to sales_channel",
    "dropped": "alter table raw.orders drop channel",
    "retyped": "alter table raw.orders alter total type varchar using '$' || total",
}
VALID = {
    "a new status": UPDATE.format("orders", "status = 'lost'", "id % 13 = 0 and placed_at >= {new}"),
    "larger orders": UPDATE.format("orders", "total = total + 120", "id >= 2000 and channel = 'store';")
    + "update raw.payments set cents = o.total * 100, payload = json_object('fee', round(o.total * 0.02, 2)) "
    "from raw.orders as o where o.id = order_id",
    "growth": DAYS.format(first=55, last=60),
}
"""The data is right, and a test has to follow it."""
