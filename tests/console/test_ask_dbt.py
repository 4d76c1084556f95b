"""Ask, on a project that real dbt built."""

import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import Case, DbtOptions, Promotion, now
from rootcase.cases.models.finding import Cause, Check
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog, urns
from rootcase.connectors.datahub.incidents.assertions import register
from rootcase.console.ask.models import Question
from rootcase.console.ask.service import Asker
from rootcase.proof.invariants import rules
from rootcase.warehouse.dbt.project import load_project
from support.estate import REMOVED, fill, schema
from support.projects import make_project

ROWS = """
create schema raw;
create table raw.orders as select 1 as id, 7 as buyer, null::int as cents, 'a' as remark, 'b' as spare;
create table raw.buyers as select 7 as id, 'north' as region;
create table raw.rates as select 1 as a, 1 as b, 1 as c, 1 as d, 1 as e, 1 as f, 1 as g, 1 as i, 1 as j;
"""
FILES = {
    "models/sales.sql": """
        select o.id, o.cents / 100 as amount, b.region
        from {{ source('raw', 'orders') }} as o join {{ source('raw', 'buyers') }} as b on b.id = o.buyer
    """,
    "models/summary.sql": "select sum(amount) as amount from {{ ref('sales') }}",
    "models/regions.sql": "select region from {{ source('raw', 'buyers') }}",
    "models/latest.sql": "select j as rate from {{ source('raw', 'rates') }}",
    "models/shop.yml": """
        sources: [{name: raw, tables: [{name: orders}, {name: buyers}, {name: rates}]}]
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
    asker.ask(Question(text="Describe rates"))  # This publishes the project.
    assert_on_rates(open_catalog(settings, store), store, load_project(project.root, DbtOptions()))
    return lambda text: asker.ask(Question(text=text)).answer


def assert_on_rates(catalog, store, project):
    rates, buyers, latest = (
        project.nodes[each]
        for each in ("source.shop.raw.rates", "source.shop.raw.buyers", "model.shop.latest")
    )
    promoted = (
        rules.not_null(rates, "a", "learned"),
        rules.references(buyers, ["id"], rates, ["b"], "learned"),
        rules.custom(buyers, "no rate is negative", "select * from raw.rates where c < 0", "declared"),
        retired := rules.not_null(rates, "i", "learned"),
    )
    for rule in promoted:
        urn, at = register(catalog, project, rule, "c1"), now() if rule is retired else None
        store.put_promotion(Promotion(urn=urn, case_id="c1", invariant=rule, suite="{}", retired_at=at))

    table, below = (urns.asset_urn(each, "PROD") for each in (rates, latest))

    def custom(name, entity, column=None):
        rule = models.CustomAssertionInfoClass("x", entity, column and urns.column_urn(entity, column))
        rule.nativeType = name
        return models.AssertionInfoClass("CUSTOM", customAssertion=rule)

    zero = models.AssertionStdParametersClass(models.AssertionStdParameterClass("0", "NUMBER"))
    sql = models.SqlAssertionInfoClass(
        "METRIC", table, "select max(e) from rates where 'i' != ''", "EQUAL_TO", zero
    )
    only = models.DatasetFilterClass("SQL", "f > 0")
    volume = models.VolumeAssertionInfoClass("ROW_COUNT_TOTAL", table, filter=only)
    shape = models.SchemaAssertionInfoClass(table, schema(table, "G")[1])
    infos = {
        "column": custom("d_is_set", table, "D"),
        "sql": models.AssertionInfoClass("SQL", sqlAssertion=sql),
        "volume": models.AssertionInfoClass("VOLUME", volumeAssertion=volume),
        "schema": models.AssertionInfoClass("DATA_SCHEMA", schemaAssertion=shape),
        "below": custom("rate_is_set", below, "rate"),
        "removed": custom("i_is_set", table, "i"),
        "silent": custom("vendor_rule", urns.asset_urn(buyers, "PROD")),
    }
    fill(catalog, *((f"urn:li:assertion:{name}", info) for name, info in infos.items()))
    fill(catalog, ("urn:li:assertion:removed", REMOVED))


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


@pytest.mark.parametrize(
    ("column", "said"),
    [
        ("rates.a", "Assertions that read it: raw.rates.a is never null."),
        ("rates.b", "Assertions that read it: every raw.buyers.id is in raw.rates.b."),
        ("rates.c", "Assertions that read it: no rate is negative."),
        ("rates.d", "Assertions that read it: d_is_set (raw.rates)."),
        ("rates.e", "Assertions that read it: sql assertion (raw.rates)."),
        ("rates.f", "Assertions that read it: volume assertion (raw.rates)."),
        ("rates.g", "Assertions that read it: data_schema assertion (raw.rates)."),
        ("rates.i", "Nothing in the catalog depends on column i of raw.rates."),
        ("rates.j", "Assertions that read it: rate_is_set (latest)."),
        ("latest", "Assertions that read it: rate_is_set (latest)."),
        (
            "buyers.region",
            "Assertions that may read it, as they do not name their columns: vendor_rule (raw.buyers).",
        ),
    ],
)
def test_a_column_that_an_assertion_reads_is_not_free_to_drop(ask, column, said):
    answer = ask(f"What breaks if I drop {column}?")
    assert answer.splitlines()[-1] == said
    assert ("Nothing" in answer) == ("Nothing" in said)


def test_a_column_comes_from_what_feeds_it_and_not_from_the_join_keys(ask):
    assert ask("Where does summary.amount come from?").splitlines()[2:] == [
        "- sales: amount",
        "- raw.orders: cents",
    ]
