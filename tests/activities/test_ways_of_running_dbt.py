"""Microbatch, deferral, clones, unit tests, contracts, a .env file, and artifacts with no checkout."""

import shutil

import pytest

from rootcase.activities.learning import record
from rootcase.cases.models.case import DbtOptions
from rootcase.config.settings import load_settings
from rootcase.worker import connect
from support.orders import BLANK, FILES, SOURCE, origins
from support.temporal import retest

pytestmark = pytest.mark.anyio
COPIES = "insert into raw.orders from raw.orders where id >= 990"
CONTRACT = """
    models:
      - name: strict
        config: {materialized: table, contract: {enforced: true}}
        columns:
          - {name: id, data_type: bigint, constraints: [{type: primary_key}]}
          - {name: amount, data_type: integer, constraints: [{type: not_null}]}
"""


@pytest.fixture
def responder(responder_on_orders):
    return responder_on_orders


def learn(responder):
    record(responder.settings, responder.store, DbtOptions())


async def test_a_fault_above_a_microbatch_model_is_its_sources(responder, orders):
    config = "incremental_strategy='microbatch', event_time='created_at', batch_size='month'"
    model = f"{{{{ config(materialized='incremental', {config}, begin='2026-01-01') }}}}"
    orders.write({"models/orders.sql": model + " select * from {{ source('raw', 'orders') }}"})
    orders.sql(f"drop table orders; {COPIES}")
    orders.dbt("build", "--event-time-start", "2026-01-01", "--event-time-end", "2026-03-01", expect=1)
    (case,) = await responder.investigate()
    assert origins(case) == [(SOURCE, None, "proven")]


@pytest.mark.parametrize("way", ["defer", "favor-state", "clone"])
async def test_a_ci_schema_is_traced_through_productions_tables(responder, orders, way):
    test = """
        select * from {{ ref('takings') }} as t
        where total > (select sum(amount) from raw.sums as s where s.channel = t.channel)
    """
    orders.write({"tests/takings_add_up.sql": test})
    orders.sql(f"create table raw.sums as from raw.orders; {COPIES}")
    orders.dbt("run", expect=0)
    shutil.copytree(orders.root / "target", orders.root / "production")
    ci = ("--target", "ci", "--state", "production")
    if way == "clone":
        orders.dbt("clone", *ci, "--select", "orders", expect=0)
    elif way == "favor-state":
        orders.sql("create schema pr_7; create table pr_7.orders as from orders limit 5")
    flags = {"defer": ["--defer"], "favor-state": ["--defer", "--favor-state"], "clone": []}[way]
    orders.dbt("build", *ci, "--select", "takings", *flags, expect=1)
    (case,) = await responder.investigate()
    assert (origins(case), case.warehouse) == ([(SOURCE, None, "proven")], "shop.duckdb/pr_7")


async def test_a_failed_unit_test_is_traced_to_the_edit(responder, orders):
    unit_test = """
        unit_tests:
          - name: amounts_add_up
            model: takings
            given:
              - {input: ref('orders'), rows: [{channel: web, amount: 4}, {channel: web, amount: 6}]}
            expect: {rows: [{channel: web, total: 10}]}
    """
    learn(responder)
    edited = FILES["models/takings.sql"].replace("sum(", "max(")
    orders.write({"models/units.yml": unit_test, "models/takings.sql": edited})
    orders.dbt("build", expect=1)
    (case,) = await responder.investigate()
    assert [check.id for check in case.checks] == ["unit_test.shop.takings.amounts_add_up"]
    assert [(c.asset, c.kind, c.grade) for c in case.causes] == [
        ("model.shop.takings", "code_change", "proven")
    ]


@pytest.mark.parametrize(
    ("fault", "column", "kind"),
    [
        ("alter table raw.orders alter amount type varchar", "amount", "retyped"),
        (BLANK.format(991, 999), "amount", "nulls"),
        (COPIES, None, "duplicates"),
    ],
    ids=["type", "not_null", "primary_key"],
)
async def test_a_broken_contract_is_traced_to_the_source(responder, orders, fault, column, kind):
    learn(responder)
    model = "select id, amount from {{ source('raw', 'orders') }}"
    orders.write({"models/strict.sql": model, "models/strict.yml": CONTRACT})
    orders.sql(fault)
    orders.dbt("build", "--select", "strict", expect=1)
    (case,) = await responder.investigate()
    assert [(cause.asset, cause.column, cause.kind) for cause in case.causes] == [(SOURCE, column, kind)]


async def test_the_profile_takes_variables_from_the_projects_env_file(responder, orders):
    retest(orders, f"{COPIES}; create or replace table orders as from raw.orders")
    profiles = FILES["profiles.yml"].replace("path: shop.duckdb}", "path: \"{{ env_var('FILE') }}\"}")
    orders.write({"profiles.yml": profiles, ".env": "\ufeff# Local\r\nexport FILE='shop.duckdb'\r\n"})
    (case,) = await responder.investigate()
    assert origins(case) == [(SOURCE, None, "proven")]


async def test_artifacts_and_a_profile_are_enough(orders, server, tmp_path):
    retest(orders, f"{COPIES}; create or replace table orders as from raw.orders")
    (folder := tmp_path / "artifacts").mkdir()
    for name in ("manifest.json", "run_results.json"):
        shutil.copy(orders.root / "target" / name, folder)
    (folder / "profiles.yml").write_text(
        f"other: {{target: x, outputs: {{x: {{type: duckdb, path: {orders.database}}}}}}}"
    )
    async with connect(load_settings(folder, {"TEMPORAL_ADDRESS": server.address})) as responder:
        (case,) = await responder.investigate()
    assert origins(case) == [(SOURCE, None, "proven")]
