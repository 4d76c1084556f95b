from dataclasses import replace

import pytest

from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.lineage.tracer import Lineage
from support.nodes import lineage_of, model, project_of, source

ORDERS = source("orders", "id, customer_id, amount, status, updated_at")
CUSTOMERS = source("customers", "id, email")


def trace(*nodes):
    return lineage_of(project_of(ORDERS, CUSTOMERS, *nodes))


def reads(lineage, node, **options):
    found = lineage.reads(lineage.of(node), **options)
    return {asset.rsplit(".", 1)[1]: columns for asset, columns in found.items()}


def test_reads_narrows_a_star_and_keeps_what_steers_each_layer():
    lineage = trace(
        model("stg", "select * from raw.orders where status <> 'void'"),
        model(
            "mart",
            "select customer_id, sum(amount) as total, max(updated_at) as seen from main.stg group by 1",
        ),
        model("check", "select total from main.mart where total < 0", kind="test"),
    )
    assert reads(lineage, "test.p.check") == {
        "mart": {"total"},
        "stg": {"amount", "customer_id"},
        "orders": {"amount", "customer_id", "status"},
    }


def test_reads_can_leave_out_the_outputs():
    lineage = trace(model("check", "select * from raw.customers where email is null", kind="test"))
    assert reads(lineage, "test.p.check") == {"customers": {"id", "email"}}
    assert reads(lineage, "test.p.check", outputs=False) == {"customers": {"email"}}


def test_counted_rows_matter_with_no_column_and_an_unused_cte_does_not():
    lineage = trace(
        model("n", "with c as (select * from raw.customers) select count(*) as n from raw.orders")
    )
    assert reads(lineage, "model.p.n") == {"orders": set()}


def test_a_missing_column_is_followed_through_a_star_model_to_its_source():
    lineage = trace(model("stg", "select * from raw.orders"), model("mart", "select total from main.stg"))
    assert lineage.of("model.p.mart").missing == {("model.p.stg", "total")}
    assert reads(lineage, "model.p.mart") == {"stg": {"total"}, "orders": {"total"}}
    assert lineage.origins(ColumnRef("model.p.mart", "total")) == {(ORDERS.id, "total")}


def test_a_missing_column_goes_to_the_parent_that_documents_it():
    people = source("people", "id", pii=["amount_due"])
    lineage = trace(people, model("m", "select amount_due from raw.orders, raw.people"))
    assert lineage.of("model.p.m").missing == {(people.id, "amount_due")}


def test_a_parent_is_known_by_its_sql_not_its_stale_table():
    lineage = trace(model("stg", "select id as new from raw.orders", has="old"), model("m", "from main.stg"))
    assert list(lineage.of("model.p.m").columns) == ["new"]


def test_a_table_that_does_not_exist_has_no_missing_columns():
    lineage = trace(source("late", None), model("stg", "from raw.late"), model("m", "select x from main.stg"))
    assert not lineage.of("model.p.m").missing
    assert reads(lineage, "model.p.m") == {"stg": {"x"}, "late": {"x"}}


def test_an_ephemeral_model_is_a_node_of_its_own():
    body = "select id, amount * 2 as twice from raw.orders"
    sql = f"with __dbt__cte__eph as ({body}) select twice from __dbt__cte__eph"
    lineage = trace(model("eph", body, relation=None), model("m", sql, parents=("model.p.eph",)))
    assert reads(lineage, "model.p.m") == {"eph": {"twice"}, "orders": {"amount"}}


@pytest.mark.parametrize("stored", ["id, updated_at", None])
def test_an_incremental_model_does_not_depend_on_itself(stored):
    sql = "select id, updated_at from raw.orders where updated_at > (select max(updated_at) from main.inc)"
    lineage = trace(model("inc", sql, has=stored, materialized="incremental", config={"unique_key": ["ID"]}))
    traced = lineage.of("model.p.inc")
    assert (traced.inputs, traced.missing, traced.problem) == ({ORDERS.id}, set(), None)
    assert traced.steers == {(ORDERS.id, "updated_at"), (ORDERS.id, "id")}


@pytest.mark.parametrize(
    ("sql", "source_code"),
    [
        ("select * from raw.orders", ""),
        (None, ""),
        (
            None,
            "{% snapshot s %}{{ config(unique_key='id') }}\nselect * from {{ source('raw', 'orders') }}\n",
        ),
    ],
)
def test_a_snapshot_copies_its_parent_and_is_an_origin(sql, source_code):
    config = {
        "unique_key": "id",
        "updated_at": "updated_at",
        "snapshot_meta_column_names": {"dbt_valid_to": "Till"},
    }
    snapshot = model("s", sql, kind="snapshot", parents=(ORDERS.id,), config=config, source_code=source_code)
    lineage = trace(snapshot, model("m", "select amount from main.s", parents=(snapshot.id,)))
    columns = lineage.of(snapshot.id).columns
    assert columns["amount"].copies == {(ORDERS.id, "amount")}
    assert (columns["till"].feeds, columns["till"].steers) == (
        set(),
        {(ORDERS.id, "id"), (ORDERS.id, "updated_at")},
    )
    assert lineage.origins(ColumnRef("model.p.m", "amount")) == {(snapshot.id, "amount")}


def test_origins_follow_copies_only():
    sql = "select id, id + 1 as next from (select id from raw.orders union all select id from raw.customers)"
    lineage = trace(model("m", sql))
    assert lineage.origins(ColumnRef("model.p.m", "id")) == {(ORDERS.id, "id"), (CUSTOMERS.id, "id")}
    assert lineage.origins(ColumnRef("model.p.m", "next")) == set()
    assert lineage.origins(ColumnRef(ORDERS.id, "id")) == {(ORDERS.id, "id")}


@pytest.mark.parametrize(
    "sql",
    [
        None,
        "select )( 'secret' from raw.customers",
        "select 'secret",
        "",
        "select " + "(" * 3000 + "1" + ")" * 3000,
    ],
    ids=["python", "syntax", "open string", "empty", "deep"],
)
def test_an_untraceable_model_is_fed_by_every_parent_column(sql):
    lineage = trace(
        model("odd", sql, has="a, b", parents=(CUSTOMERS.id,)), model("m", "select a from main.odd")
    )
    traced = lineage.of("model.p.odd")
    assert traced.problem
    assert "secret" not in traced.problem
    assert list(traced.columns) == ["a", "b"]
    assert reads(lineage, "model.p.m") == {"odd": {"a"}, "customers": {"id", "email"}}


def test_a_pivot_takes_its_column_names_from_the_warehouse():
    sql = "pivot raw.orders on status using sum(amount) group by customer_id"
    columns = trace(model("wide", sql, has="customer_id, paid, void")).of("model.p.wide").columns
    assert list(columns) == ["customer_id", "paid", "void"]
    assert columns["void"].feeds == {(ORDERS.id, "amount")}


def test_a_table_outside_the_project_is_not_blamed_on_a_parent():
    traced = trace(model("m", "select amount, rate from raw.orders, other.rates")).of("model.p.m")
    assert (traced.missing, traced.columns["rate"].feeds) == (set(), set())


def test_models_that_name_each_other_without_ref_do_not_loop():
    lineage = trace(
        model("a", "select id from raw.orders, main.b", parents=(ORDERS.id,)), model("b", "from main.a")
    )
    assert reads(lineage, "model.p.b") == {"a": {"id"}, "orders": {"id"}}


def test_only_ancestors_are_traced():
    asked = []
    project = project_of(ORDERS, CUSTOMERS, model("a", "from raw.orders"), model("b", "from raw.customers"))
    Lineage(project, lambda relation: asked.append(relation.name) or {"id": "INT"}).of("model.p.a")
    assert asked == ["orders"]


def test_a_warehouse_failure_is_not_taken_for_untraceable_sql():
    def columns_of(relation):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        Lineage(project_of(ORDERS), columns_of).of_sql("select id from raw.orders")


def test_long_chains_of_models_branches_and_operators():
    chain = [model(f"m{i}", f"select id from main.m{i - 1}") for i in range(1, 1200)]
    branches = " union all ".join(["select id from raw.orders"] * 1200)
    first = model("m0", f"{branches} where {' or '.join(['amount > 0'] * 1200)}")
    assert reads(trace(first, *chain), "model.p.m1199")["orders"] == {"id", "amount"}


def test_a_source_and_a_seed_on_one_table_are_told_apart_by_the_parents():
    seed = replace(ORDERS, id="seed.p.orders", kind="seed")
    lineage = trace(seed, model("m", "select id from raw.orders", parents=(seed.id,)))
    assert lineage.of("model.p.m").inputs == {seed.id}
