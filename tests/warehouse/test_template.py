import duckdb
import pytest

from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.sql.template import Template
from support.nodes import model, project_of, source

ORDERS = source("orders", "id")
FILE = source("file", "id", relation=Relation("db", "raw", "file", "'data/visits.csv'"))
CALL = source("call", "id", relation=Relation("db", "raw", "call", "read_csv('a.csv', header=true)"))
EPHEMERAL = model("eph", "select 1", relation=None)
PROJECT = project_of(ORDERS, FILE, CALL, EPHEMERAL, model("other", "select 1"))
NAMES = {ORDERS.id: "O", FILE.id: "F", CALL.id: "C", EPHEMERAL.id: "E"}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('select orders.id from "db"."raw"."orders"', 'select orders.id from O AS "orders"'),
        ("from RAW . Orders where 1", 'from O AS "Orders" where 1'),
        (
            "from raw.orders o, raw.orders as p join raw.orders source on 1",
            "from O o, O as p join O source on 1",
        ),
        ("from raw.orders values, raw.orders o", "from O values, O o"),
        ("\ufefffrom raw\u200b.orders o where '\ufeff' -- \u200b", " from O o where '\ufeff'"),
        ("select to_json(db.raw.orders) from db.raw.orders", 'select to_json("orders") from O AS "orders"'),
        ("select raw.orders from raw.orders", 'select "orders" from O AS "orders"'),
        ("select raw.orders from raw.orders raw", "select raw.orders from O raw"),
        ("from o: raw.orders", "from o: O"),
        (
            "from (raw.orders left join main.other using (id))",
            'from (O AS "orders" left join main.other using (id))',
        ),
        (
            "from a join b on a.x = b.x, raw.orders\ngroup by 1",
            'from a join b on a.x = b.x, O AS "orders"\ngroup by 1',
        ),
        ("pivot raw.orders on id", 'pivot O AS "orders" on id'),
        ("select db.raw.orders.id from db.raw.orders", 'select "orders".id from O AS "orders"'),
        ("from 'data/visits.csv'", 'from F AS "visits"'),
        ("from read_csv( 'a.csv', header=true ) c", "from C c"),
        ("select ?? !! from raw.orders o", "select ?? !! from O o"),
        ("select 'é😀' -- why\r\nfrom raw.orders o;; -- done", "select 'é😀' -- why\r\nfrom O o"),
        (
            "with __dbt__cte__eph as (select (1) from raw.orders) select * from __dbt__cte__eph e",
            " select * from E e",
        ),
        (
            "with recursive __dbt__cte__a as (from t), __dbt__cte__eph as (select ')'), x as (from t) from x",
            "with recursive  x as (from t) from x",
        ),
    ],
)
def test_render(sql, expected):
    assert Template.of(sql, None, PROJECT).render(NAMES) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "select 'from raw.orders' /* from raw.orders */ from t",
        "select a, raw.orders from t raw order by a, raw.orders",
        "select extract(year from raw.orders), a is distinct from raw.orders from t raw",
        "select 1 from t raw join u on f(1, raw.orders) and [1, raw.orders] = x",
        "select * from elsewhere.raw.orders, orders",
        "select 'never closed from raw.orders",
    ],
)
def test_what_only_looks_like_a_reference_is_left_alone(sql):
    template = Template.of(sql, None, PROJECT)
    assert (template.assets, template.render(NAMES)) == (set(), sql)


def test_assets_leave_out_what_an_inlined_ephemeral_model_reads():
    sql = "with __dbt__cte__eph as (from raw.orders) from __dbt__cte__eph, main.inc"
    node = model("inc", sql, parents=(EPHEMERAL.id,))
    assert Template.of(sql, node, project_of(ORDERS, EPHEMERAL, node)).assets == {EPHEMERAL.id, node.id}


def test_the_rendered_sql_runs_as_a_subquery():
    sql = "select orders.id + raw.orders.id from raw.orders; -- doubled"
    body = Template.of(sql, None, PROJECT).render({ORDERS.id: "repair"})
    with duckdb.connect() as connection:
        assert connection.execute(f"with repair as (select 21 as id) from ({body})").fetchall() == [(42,)]
