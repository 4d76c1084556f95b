"""The engine on a project that real dbt-postgres built. Any step that is not translated fails a test."""

import json
import re
import shutil

import pytest

from conformance.incidents import FAULTS
from rootcase.cases.models.case import Promotion, now
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.evidence import collect
from rootcase.proof.invariants.counting import count_violations
from rootcase.proof.tables import profile
from rootcase.remedies.editing.jinja import for_project
from rootcase.warehouse.adapters.postgres import ADAPTER
from rootcase.warehouse.assertions.suites import build_suite, run_suites
from rootcase.warehouse.dbt.compile.on_a_copy import compile_copy
from rootcase.warehouse.dbt.results import load_run
from rootcase.warehouse.sql import spelling, verbatim
from support.postgres import postgres  # noqa: F401
from support.postgres_shop import DELAYS, PostgresShop
from support.shop import named

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def pg_shop(postgres, tmp_path_factory):  # noqa: F811
    shop = PostgresShop.build(tmp_path_factory.mktemp("postgres-shop"), postgres)
    with shop.dbt.session() as session:
        assert record_baseline(session, load_run(session.project), shop.baseline).invariants > 20
        assert [query.error for query in session.warehouse.log if query.error] == []
    yield shop
    shutil.rmtree(shop.dbt.root)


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
    assert any("random()" in query.sql.lower() for query in log)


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
    monkeypatch.setitem(ADAPTER.spellings, "row_number()", None)
    monkeypatch.setattr(spelling, "_shapes", spelling._shapes.__wrapped__)
    findings, _ = pg_shop.investigate()
    assert "proven" not in {finding.grade for finding in findings}
    assert any("Translation Error" in limit for limit in findings[0].limits)


def test_evidence_patches_and_assertions(pg_shop):
    pg_shop.more_days(FAULTS["copies"])
    (finding,), _ = pg_shop.investigate()
    (cause,) = finding.causes
    with pg_shop.dbt.session() as session:
        evidence = collect(session, pg_shop.failing()[0])
        assert evidence.failing_rows == cause.rows and {row[1] for row in evidence.sample} == {"[masked]"}
        assert cause.contrast.faulty[0][1:] == cause.contrast.sound[0][1:]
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
