"""From DataHub's assertions to checks that the warehouse can run."""

from dataclasses import replace

import duckdb
import pytest
from datahub.emitter.mce_builder import datahub_guid
from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.facts import describe_assertion
from rootcase.connectors.datahub.urns import column_urn
from rootcase.warehouse.dbt.nodes import Relation
from support.catalog import RAW, SHOP, TEST, published, shop, urn
from support.metadata import NOW

PROJECT = shop(replace(SHOP.nodes[RAW], relation=Relation("Shop", "main", "orders", "shop.main.orders")))
ORDERS = urn(RAW)
ASSERTION = "urn:li:assertion:a"


@pytest.fixture
def describe(tmp_path):
    catalog = published(tmp_path, PROJECT)

    def described(assertion=ASSERTION, **info):
        if info:
            catalog.emit([upsert(assertion, models.AssertionInfoClass("CUSTOM", **info))])
        return describe_assertion(catalog, PROJECT, assertion, ORDERS, NOW)

    return described


def parameters(kind="NUMBER", **values):
    given = {name: models.AssertionStdParameterClass(value, kind) for name, value in values.items()}
    return models.AssertionStdParametersClass(**given)


def custom(**fields):
    return {"customAssertion": models.CustomAssertionInfoClass("x", ORDERS, **fields)}


def on_total(operator, given=None, aggregation="IDENTITY"):
    field = column_urn(ORDERS, "total")
    return custom(field=field, operator=operator, parameters=given, aggregation=aggregation)


def metric(statement, operator, value):
    given = parameters(value=value)
    return {"sqlAssertion": models.SqlAssertionInfoClass("METRIC", ORDERS, statement, operator, given)}


def test_a_dbt_test_is_found_by_its_id_or_by_its_urn_alone(describe):
    by_id = describe(customProperties={"dbt_unique_id": TEST}, **custom())
    assert (by_id.id, by_id.kind, by_id.urn, by_id.at) == (TEST, "test", ASSERTION, NOW)
    assert describe(f"urn:li:assertion:{datahub_guid({'platform': 'dbt', 'name': TEST})}").id == TEST


def test_an_unknown_assertion_is_a_bare_check(describe):
    check = describe()
    assert (check.id, check.kind, check.assets, check.invariant) == (ASSERTION, "assertion", [RAW], None)


@pytest.mark.parametrize(
    ("info", "failing"),
    [
        (on_total("NOT_NULL"), 1),
        (on_total("EQUAL_TO", parameters(value="1.0"), "UNIQUE_PROPOTION"), 1),
        (on_total("BETWEEN", parameters(minValue="0", maxValue="unknown")), 2),
        (on_total("IN", parameters("SET", value="[-1, 7]")), 1),
        (custom(logic="with o as (select * from orders) select * from o where total > 0; -- positive"), 2),
        (metric("select count(*) from main.orders where total < 0", "EQUAL_TO", "0"), 2),
        (metric("select sum(total) from orders", "GREATER_THAN", "100"), 1),
        (metric("select sum(total) from orders", "LESS_THAN", "100"), 0),
    ],
)
def test_a_rule_selects_its_failing_rows(describe, info, failing):
    with duckdb.connect() as db:
        db.execute("attach ':memory:' as shop")
        db.execute("create table shop.main.orders as select unnest([-1, -1, 7, 9, null]) as total")
        assert len(db.execute(describe(**info).invariant.sql).fetchall()) == failing


@pytest.mark.parametrize(
    "sql",
    [
        "select * from orders; select * from orders",
        "delete from orders",
        "select * into copied from orders",
        "select * from orders, read_csv('notes.csv')",
        "select * from orders, 'notes.csv'",
        'select * from orders where exists (from "notes.csv")',
        'select * from (with "a.csv" as (from orders) from "a.csv"), "a.csv"',
        "select * from orders, lateral read_text('notes.txt')",
        "select * from orders join information_schema.tables on true",
        "select getenv('HOME') from orders",
        "select main.some_macro(total) from orders",
        "select * from query('select 1')",
        "select * from (summarize orders)",
        "select * from {{ ref('orders') }}",
        "select 1",
        "select count(*) from orders",
        pytest.param(f"select {'(' * 5000}1{')' * 5000} from orders", id="nested"),
    ],
)
def test_other_sql_is_never_run(describe, sql):
    assert describe(**custom(logic=sql)).invariant is None
