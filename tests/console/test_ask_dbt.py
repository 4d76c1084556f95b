"""Ask, on a project that real dbt built."""

import pytest

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Check
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.console.ask.models import Question
from rootcase.console.ask.service import Asker
from support.projects import make_project

ROWS = """
create schema raw;
create table raw.orders as select 1 as id, 7 as buyer, null::int as cents, 'a' as remark, 'b' as spare;
create table raw.buyers as select 7 as id, 'north' as region;
"""
FILES = {
    "models/sales.sql": """
        select o.id, o.cents / 100 as amount, b.region
        from {{ source('raw', 'orders') }} as o join {{ source('raw', 'buyers') }} as b on b.id = o.buyer
    """,
    "models/summary.sql": "select sum(amount) as amount from {{ ref('sales') }}",
    "models/regions.sql": "select region from {{ source('raw', 'buyers') }}",
    "models/shop.yml": """
        sources: [{name: raw, tables: [{name: orders}, {name: buyers}]}]
        models:
          - name: sales
            columns: [{name: id, data_tests: [unique]}, {name: amount, data_tests: [not_null]}]
          - name: summary
            columns: [{name: amount, data_tests: [not_null]}]
    """,
    "tests/has_remark.sql": "select * from {{ source('raw', 'orders') }} where remark = ''",
}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("asked") / "shop", FILES, sql=ROWS)
    project.dbt("run")
    project.dbt("build")
    settings = load_settings(project.root, {})
    store = Store(settings.home)
    check = Check(id="test.shop.x", kind="test", name="not_null_sales_amount", assets=["model.shop.sales"])
    cause = Cause(asset="source.shop.raw.orders", kind="nulls", grade="verified", summary="No cents came.")
    store.add(Case(id="c1", status="awaiting_verdict", checks=[check], causes=[cause]))
    asker = Asker(settings, store)
    return lambda text: asker.ask(Question(text=text)).answer


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("not_null_sales_amount", "No cents came."),
        ("sales", "No cents came."),
        ("unique_sales_id", "unique_sales_id passed in the last dbt run."),
        ("not_null_summary_amount", "not_null_summary_amount was skipped"),
        ("summary", "summary was skipped"),
        ("regions", "regions passed"),
    ],
)
def test_only_what_failed_has_a_cause(ask, name, said):
    answer = ask(f"Why did {name} fail?")
    assert said in answer and ("cents" in answer) == ("cents" in said)


def test_a_column_that_only_a_test_reads_is_not_free_to_drop(ask):
    assert ask("What breaks if I drop orders.remark?").splitlines()[1:] == ["Tests that read it: has_remark."]
    assert "Nothing in the catalog depends" in ask("What breaks if I drop orders.spare?")


def test_a_column_comes_from_what_feeds_it_and_not_from_the_join_keys(ask):
    assert ask("Where does summary.amount come from?").splitlines()[2:] == [
        "- sales: amount",
        "- raw.orders: cents",
    ]
