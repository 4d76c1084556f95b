"""The engine on a project that real dbt-postgres built. Any step that is not translated fails a test."""

import json
import re
import shutil

import pytest

from rootcase.cases.models.case import DbtOptions, Promotion, now
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.evidence import collect
from rootcase.proof.invariants.counting import count_violations
from rootcase.proof.tables import profile
from rootcase.remedies.editing.jinja import for_project
from rootcase.starter.doctor.examination import examine
from rootcase.starter.doctor.parts import Setup
from rootcase.warehouse.adapters.postgres import functions
from rootcase.warehouse.assertions.suites import build_suite, run_suites
from rootcase.warehouse.dbt.compile.on_a_copy import compile_copy
from rootcase.warehouse.dbt.results import load_run
from rootcase.warehouse.sql import verbatim
from support.postgres import postgres  # noqa: F401
from support.postgres_shop import DELAYS, PostgresShop
from support.postgres_shop import profile as dbt_profile
from support.shop import named

pytestmark = pytest.mark.long
UPDATE = "update raw.{} set {} where {}"
FAULTS = {
    "nulls": UPDATE.format("orders", "customer_id = null", "id > 2000 and id % 11 = 0"),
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
    "renamed": 'alter table raw.orders rename channel to "Sales Channel"',
    "dropped": "alter table raw.orders drop channel",
    "retyped": "alter table raw.orders alter total type varchar using '$' || total",
}


@pytest.fixture(scope="module")
def pg_shop(postgres, tmp_path_factory):  # noqa: F811
    shop = PostgresShop.build(tmp_path_factory.mktemp("postgres-shop"), postgres)
    with shop.dbt.session() as session:
        assert record_baseline(session, load_run(session.project), shop.baseline).invariants > 20
        assert [query.error for query in session.warehouse.log if query.error] == []
    yield shop
    shutil.rmtree(shop.dbt.root)


@pytest.mark.parametrize("fault", FAULTS)
def test_each_kind_of_fault_earns_the_cause_that_it_does_on_duckdb(pg_shop, learned_shop, fault):
    for shop in (pg_shop, learned_shop):
        shop.more_days(FAULTS[fault])
    (findings, _), (expected, _) = pg_shop.investigate(), learned_shop.investigate()
    assert [limit for finding in findings for limit in finding.limits if "translated" in limit] == []
    assert named(findings) == named(expected)
    assert {cause[0] for cause in named(findings)} == {re.search(r"raw\.(\w+)", FAULTS[fault])[1]}


AWKWARD = "create type raw.mood as enum ('calm', 'cross');" + "".join(
    f"""alter table raw.{table} add "Mood" raw.mood default 'calm', add note json default '{{"a": 1}}',
    add address inet default '10.0.0.1', add tags text[] default '{{a}}', add "Batch No" char(4) default 'b',
    add tenant uuid default md5('t')::uuid, add seen timestamptz default '2024-01-01', add lasts interval;"""
    for table in ("customers", "products", "orders", "payments")
)


@pytest.mark.parametrize("fault", ["copies", "lost parents", "quiet segment", "spelling"])
def test_columns_of_types_that_duckdb_lacks_fail_no_step(pg_shop, fault):
    pg_shop.more_days(FAULTS[fault], then=AWKWARD)
    findings, log = pg_shop.investigate()
    assert [(query.purpose, query.error) for query in log if query.error] == []
    assert {cause[0] for cause in named(findings)} == {re.search(r"raw\.(\w+)", FAULTS[fault])[1]}


def test_padding_in_a_private_column(pg_shop):
    pg_shop.more_days("update raw.customers set email = email || ' ' where id > 190")
    findings, log = pg_shop.investigate()
    assert [cause[:2] for cause in named(findings)] == [("customers", "email")]
    assert [query.error for query in log if query.error] == []


def test_the_quantiles_of_a_large_table_come_from_a_sample(pg_shop, monkeypatch):
    monkeypatch.setattr(profile, "MANY_ROWS", 1000)
    pg_shop.more_days(FAULTS["nulls"])
    findings, log = pg_shop.investigate()
    assert [cause[:3] for cause in named(findings)] == [("orders", "customer_id", "nulls")]
    assert [query.error for query in log if query.error] == []
    assert any("random()" in query.sql for query in log)


@pytest.mark.parametrize("table, replay", [("delays", "the seed's earlier rows"), ("settling", "rebuilt")])
def test_an_edited_seed_and_an_edited_table(pg_shop, table, replay):
    pg_shop.more_days()
    for each in {table, "settling"}:
        pg_shop.sql(f"update analytics.{each} set days = 6 where method = 'cash'")
    if table == "delays":
        pg_shop.dbt.write({"seeds/delays.csv": DELAYS.replace("cash,1", "cash,6")})
    try:
        findings, log = pg_shop.investigate()
    finally:
        pg_shop.dbt.write({"seeds/delays.csv": DELAYS})
        for each in ("delays", "settling"):
            pg_shop.sql(f"update analytics.{each} set days = 1 where method = 'cash'")
    assert [(each[0], each[3]) for each in named(findings)] == [(table, "proven")]
    assert next(query.rows for query in log if replay in query.purpose) == [[0, False]]
    assert findings[0].limits == []


def test_a_step_that_is_not_translated_is_a_limit_and_costs_the_proof(pg_shop, monkeypatch):
    pg_shop.more_days(FAULTS["copies"])
    monkeypatch.setattr(functions, "SAME_AGGREGATES", functions.SAME_AGGREGATES - {"row_number"})
    findings, _ = pg_shop.investigate()
    assert "proven" not in {finding.grade for finding in findings}
    assert any("could not be translated" in limit for limit in findings[0].limits)


def test_evidence_patches_and_assertions(pg_shop):
    pg_shop.more_days(FAULTS["copies"])
    (finding,), _ = pg_shop.investigate()
    (cause,) = finding.causes
    with pg_shop.dbt.session() as session:
        evidence = collect(session, pg_shop.failing()[0])
        assert evidence.failing_rows == cause.rows and {row[1] for row in evidence.sample} == {"[masked]"}
        assert len(pg_shop.sql(for_project(cause.repair_sql[cause.asset], session))) == 55 * 40

        orders = "source.shop.raw.orders"
        learned = [rule.invariant for rule in pg_shop.baseline.get(orders).learned]
        rules = [*cause.invariants, *{rule.rule: rule for rule in learned}.values()]
        theirs = verbatim.query(
            "select 1 from raw.orders where sku like '%' and id::text ~ '^1:?$'", "postgres"
        )
        rules.append(rules[0].model_copy(update={"rule": "sql", "sql": theirs}))
        counts = [session.warehouse.query(f"select count(*) from ({r.sql})", "rows").value for r in rules]
        fused = count_violations(session.warehouse.query, session.project.nodes, rules)
    assert "references" in {rule.rule for rule in rules if rule.sql in fused}
    assert [fused.get(rule.sql, count) for rule, count in zip(rules, counts, strict=True)] == counts
    promotions = [
        Promotion.model_construct(
            urn="urn", invariant=rule, suite=build_suite(rule, session.project), at=now()
        )
        for rule in rules
    ]
    results = run_suites(session.settings, session.project, session.target, promotions)
    assert [(result.violations, result.error) for result in results] == [(count, None) for count in counts]
    assert counts[0] > 0 and counts[-1] == 1


def test_dbt_compiles_read_only_and_the_password_is_stored_nowhere(pg_shop):
    pg_shop.more_days()
    asks = "select '{{ run_query('show transaction_read_only')[0][0] if execute }}' as answer"
    with pg_shop.dbt.session() as session:
        node = session.project.nodes["model.shop.stg_orders"]
        assert compile_copy(session, [node], {node.path: asks}, {})[node.id].sql == "select 'on' as answer"
        assert session.lineage.of(node.id).problem is None
    kept = b"".join(file.read_bytes() for file in session.settings.home.rglob("*") if file.is_file())
    assert pg_shop.server.password.encode() not in kept + json.dumps(repr(session.target)).encode()


def test_doctor_names_a_table_that_the_user_may_not_read(pg_shop, tmp_path):
    pg_shop.more_days()
    pg_shop.sql(
        "create role guest login password 'guest'; grant usage on schema raw, analytics to guest;"
        "grant select on all tables in schema raw, analytics to guest;"
        "revoke select on raw.payments from guest"
    )
    login = {"user": "guest", "pass": "guest"}
    (tmp_path / "profiles.yml").write_text(dbt_profile(pg_shop.server, pg_shop.database, **login))
    own, guest = (
        dict(examine(Setup(pg_shop.dbt.root, options), ["warehouse"]))["warehouse"]
        for options in (DbtOptions(), DbtOptions(profiles_dir=str(tmp_path)))
    )
    assert (own.status, guest.status) == ("ok", "warning")
    assert guest.detail.endswith("refuses a SELECT from raw.payments.")
