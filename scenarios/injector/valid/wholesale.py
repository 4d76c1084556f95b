"""Valid changes of the TPC-H project's business. Each keeps orders, lines and prices in agreement."""

from rootcase.scenarios.injector.change import Change
from rootcase.scenarios.injector.site import Form, Site
from rootcase.scenarios.injector.valid.general import business_change, some, source

FILES = {
    "models/sales/latest_orders.sql": """with exports as (
    select order_key, max(exported_at) as exported_at from {{ ref('base_lines') }} group by 1
)

select o.customer_key, o.order_key, o.order_total
from {{ ref('base_orders') }} o
inner join exports e on e.order_key = o.order_key
qualify rank() over (partition by o.customer_key order by e.exported_at desc) = 1
""",
    "models/sales/_sales.yml": """version: 2
models:
  - {name: latest_orders, columns: [{name: customer_key, data_tests: [unique]}]}
""",
    "tests/each_supplier_has_one_scorecard.sql": """select supplier_key, count(*) as scorecards
from {{ ref('supplier_scorecard') }}
group by 1
having count(*) > 1
""",
}

_ORDERS, _LINES = (
    "o_orderkey in (select o_orderkey from picked)",
    "l_orderkey in (select o_orderkey from picked)",
)
_FRESH = 180_000
"""Above every order's key."""
_TOTAL = f"""
update erp.orders set o_totalprice = total from (
    select l_orderkey, sum(trunc(trunc(l_extendedprice * (1 - l_discount), 2) * (1 + l_tax), 2)) as total
    from erp.lineitem where {_LINES} group by 1
) where l_orderkey = o_orderkey"""


def _pick(site: Site, where: str) -> str:
    """Notes some new orders."""
    rows = f"{source(site, 'orders').new} and {where}"
    return f"create or replace temp table picked as select o_orderkey from erp.orders where {rows}"


def _some_orders(site: Site) -> str:
    return site.pick((some(site, "o_orderkey"), some(site, "o_custkey"), "o_orderpriority = '1-URGENT'"))


def _more(times: str, lines: str) -> str:
    weight = f"json_object('weight_kg', (l_parcel ->> '$.weight_kg')::double * {times})"
    return (
        f"update erp.lineitem set l_quantity = l_quantity * {times}, "
        f"l_extendedprice = l_extendedprice * {times}, "
        f"l_parcel = json_merge_patch(l_parcel, {weight}) where {lines}"
    )


def new_priority(site: Site) -> Change:
    priority = site.pick(("0-CRITICAL", "6-DEFERRED", "1-URGENT PLUS", "7-STANDING"))
    statements = (
        _pick(site, some(site, "o_orderkey")),
        f"update erp.orders set o_orderpriority = '{priority}' where {_ORDERS}",
    )
    return business_change(
        site,
        "Some new orders have a new priority",
        statements,
        changed=["orders:o_orderpriority"],
        trips=["accepted_values_orders_priority"],
        counted=True,
    )


def new_ship_mode(site: Site) -> Change:
    mode = site.pick(("DRONE", "COURIER", "BARGE", "AIR CARGO"))
    statements = (
        _pick(site, some(site, "o_orderkey")),
        f"update erp.lineitem set l_shipmode = '{mode}' where {_LINES}",
    )
    return business_change(
        site,
        "Some new orders go by a new mode, which the seed has no rate for",
        statements,
        changed=["lineitem:l_shipmode"],
        assumed=["ship_modes", "lines_costed"],
        trips=["not_null_order_lines_freight_amount"],
        counted=True,
    )


def bulk_orders(site: Site) -> Change:
    times = site.random.randint(2, 12)
    more = site.pick((str(times), f"({times} + hash(l_orderkey, l_linenumber) % 3)::int"))
    return business_change(
        site,
        f"Customers bought about {times} times as much, and were billed for it",
        (_pick(site, site.pick(("true", _some_orders(site)))), _more(more, _LINES), _TOTAL),
        changed=[
            "lineitem:l_quantity",
            "lineitem:l_parcel",
            "lineitem:l_extendedprice",
            "orders:o_totalprice",
        ],
        trips=["within_order_lines_freight_amount"],
    )


def deeper_discounts(site: Site) -> Change:
    deeper = site.pick(
        (f"l_discount + {site.random.randint(3, 25) / 100}", "l_discount * 2", "l_discount * 3")
    )
    return business_change(
        site,
        "A sale gave deeper discounts, and the orders' totals show them",
        (
            _pick(site, _some_orders(site)),
            f"update erp.lineitem set l_discount = {deeper} where {_LINES}",
            _TOTAL,
        ),
        changed=["lineitem:l_discount", "orders:o_totalprice"],
        trips=["within_order_lines_discount_rate"],
    )


def _reorder(order: str = "", lines: str = "true") -> tuple[str, ...]:
    """Places the picked orders again, each `later` by its own number of days."""
    dates = ("l_shipdate", "l_commitdate", "l_receiptdate", "l_exported_at")
    moved = ", ".join(f"{name} + to_days(later) as {name}" for name in dates)
    return (
        f"insert into erp.orders select o.* replace (o.o_orderkey + {_FRESH} as o_orderkey, "
        f"o_orderdate + later as o_orderdate{order}) "
        "from erp.orders o join picked p on p.o_orderkey = o.o_orderkey",
        f"insert into erp.lineitem select l.* replace (l_orderkey + {_FRESH} as l_orderkey, {moved}) "
        f"from erp.lineitem l join picked on o_orderkey = l_orderkey where {lines}",
        f"update picked set o_orderkey = o_orderkey + {_FRESH}",
    )


def more_orders(site: Site) -> Change:
    """The added orders are old ones, placed in the new period by other customers."""
    last = "(select max(o_orderdate) from erp.orders)"
    picked = (
        f"create or replace temp table picked as select o_orderkey, "
        f"({last} - o_orderdate - (hash(o_orderkey) % 80)::int)::int as later from erp.orders "
        f"where not ({source(site, 'orders').new}) and {some(site, 'o_orderkey', [3, 4, 6, 9])}"
    )
    return business_change(
        site,
        "A good quarter brought many more orders, each with its lines",
        (picked, *_reorder(", 1 + (o_custkey + 299) % 1500 as o_custkey")),
        changed=["orders", "lineitem"],
        trips=["order_history_fits_the_crm_plan"],
    )


def ordered_together(site: Site) -> Change:
    picked = (
        "create or replace temp table picked as select o_orderkey, 0 as later from erp.orders "
        f"where {source(site, 'orders').new} and {some(site, 'o_orderkey')}"
    )
    statements = (
        picked,
        *_reorder(lines="l_linenumber = 1"),
        _more("(1 + l_quantity % 7) / l_quantity", _LINES),
        _TOTAL,
    )
    return business_change(
        site,
        "Some customers placed a second, smaller order that went out in the same export",
        statements,
        changed=["orders", "lineitem"],
        assumed=["latest_orders"],
    )


def second_desk(site: Site) -> Change:
    statement = (
        "insert into erp.clerk select * replace (if(k_desk = 'Export', 'Key accounts', 'Export') as k_desk) "
        f"from erp.clerk where {some(site, 'k_clerk', [1, 3, 10])}"
    )
    story = "Some clerks now work at two desks"
    return business_change(
        site, story, [statement], changed=["clerk"], assumed=["orders_sequenced"], counted=True
    )


def second_offer(site: Site) -> Change:
    statement = (
        f"insert into erp.partsupp select * replace (ps_supplycost * {site.random.randint(80, 97) / 100} "
        "as ps_supplycost, 1 + hash(ps_partcode) % 9999 as ps_availqty) "
        f"from erp.partsupp where {some(site, 'ps_partcode, ps_suppkey', [1, 3, 10])}"
    )
    story = "Some suppliers offer a second lot of a part, at another cost"
    return business_change(
        site, story, [statement], changed=["partsupp"], assumed=["lines_costed"], counted=True
    )


def no_clerk(site: Site) -> Change:
    statements = (
        _pick(site, f"o_origin.channel = 'edi' and {some(site, 'o_custkey', [20, 50, 100])}"),
        f"update erp.orders set o_clerk = null where {_ORDERS}",
    )
    return business_change(
        site,
        "Orders that come by EDI no longer need a clerk",
        statements,
        changed=["orders:o_clerk"],
        assumed=["orders_sequenced"],
        trips=["not_null_orders_sales_desk"],
        counted=True,
    )


FORMS: dict[str, tuple[Form, ...]] = {
    "new_value": (new_priority, new_ship_mode),
    "real_rise": (bulk_orders, deeper_discounts),
    "growth": (more_orders,),
    "second_row": (second_desk, second_offer),
    "tie": (ordered_together,),
    "optional_value": (no_clerk,),
}
