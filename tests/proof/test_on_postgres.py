"""The engine on a project that real dbt-postgres built. Any step that is not translated fails a test."""

import json
import shutil

import pytest

from rootcase.cases.case import DbtOptions, Promotion, now
from rootcase.proof import profile, remeasure
from rootcase.proof.counting import count_violations
from rootcase.proof.evidence import collect
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.remedies.jinja import for_project
from rootcase.proof.remedies.selects import selects_for
from rootcase.starter.doctor.command import examine
from rootcase.starter.doctor.parts import Setup
from rootcase.warehouse import verbatim
from rootcase.warehouse.dbt.compile_copy import compile_copy
from rootcase.warehouse.dbt.results import load_run
from rootcase.warehouse.expectations import build_suite, run_suites
from rootcase.warehouse.postgres import functions
from support.postgres import postgres  # noqa: F401
from support.postgres_shop import DELAYS, PostgresShop
from support.postgres_shop import profile as dbt_profile
from support.shop import named

UPDATE = "update raw.{} set {} where {}"
FAULTS = {
    "orders customer_id nulls proven": UPDATE.format(
        "orders", "customer_id = null", "id > 2000 and id % 11 = 0"
    ),
    "payments None duplicates proven": "insert into raw.payments select * replace (id + 90000 as id) "
    "from raw.payments where paid_at >= {new} and id % 7 = 0",
    "customers None missing_rows verified": "delete from raw.customers where id in (20, 21, 77)",
    "payments None missing_rows verified": "delete from raw.payments where paid_at >= {new} + interval 2 day",
    "rates valid_to duplicates proven": UPDATE.format(
        "rates", "valid_to = '2025-02-10'", "region = 'west' and rate = 0.1"
    ),
    "payments cents scale proven": "update raw.payments set cents = cents * 10 where paid_at >= {new} + "
    "interval 5 hour and order_id in (select id from raw.orders where channel = 'web')",
    "orders total sign proven": UPDATE.format(
        "orders", "total = -total", "status = 'returned' and id >= 2000"
    ),
    "payments cents out_of_range verified": UPDATE.format(
        "payments", "cents = 0", "id >= 7000 and id % 5 = 0"
    ),
    "payments paid_at clock_shift proven": UPDATE.format(
        "payments", "paid_at = paid_at - interval 5 hour", "paid_at >= {new} and method = 'card'"
    ),
    "orders status category proven": UPDATE.format(
        "orders", "status = 'Shipped'", "status = 'shipped' and id >= 2000"
    ),
    "products sku key_format proven": "update raw.products set sku = replace(sku, '-00', '-')",
    "payments payload renamed proven": UPDATE.format(
        "payments", "payload = json_object('fees', payload -> 'fee')", "paid_at >= {new}"
    ),
    "customers email format proven": "update raw.customers set email = email || ' ' where id > 190",
    "orders channel dropped proven": "alter table raw.orders drop channel",
    "orders total retyped proven": "alter table raw.orders alter total type varchar using '$' || total",
}


@pytest.fixture(scope="module")
def pg_shop(postgres, tmp_path_factory):  # noqa: F811
    shop = PostgresShop.build(tmp_path_factory.mktemp("postgres-shop"), postgres)
    with shop.dbt.session() as session:
        assert record_baseline(session, load_run(session.project), shop.baseline).invariants > 20
        assert [query.error for query in session.warehouse.log if query.error] == []
    yield shop
    shutil.rmtree(shop.dbt.root)


@pytest.mark.parametrize("expected", FAULTS)
def test_each_kind_of_fault_earns_the_cause_that_it_does_on_duckdb(pg_shop, expected):
    pg_shop.more_days(FAULTS[expected])
    findings, _ = pg_shop.investigate()
    assert [limit for finding in findings for limit in finding.limits] == []
    assert [" ".join(map(str, cause)) for cause in named(findings)] == [expected]


def test_large_tables_are_measured_again(pg_shop, monkeypatch):
    for module in (profile, remeasure):
        monkeypatch.setattr(module, "MANY_ROWS", 1000)
    pg_shop.more_days(FAULTS["orders customer_id nulls proven"])
    findings, log = pg_shop.investigate()
    assert named(findings) == [("orders", "customer_id", "nulls", "proven")]
    assert [query.error for query in log if query.error] == []
    assert any("random()" in query.sql for query in log)


@pytest.mark.parametrize("table, replay", [("delays", "the seed's earlier rows"), ("settling", "rebuilt")])
def test_an_edited_seed_and_an_edited_table(pg_shop, table, replay):
    pg_shop.more_days()
    for each in {table, "settling"}:
        pg_shop.sql(f"insert into analytics.{each} values ('cheque', 6)")
    if table == "delays":
        pg_shop.dbt.write({"seeds/delays.csv": f"{DELAYS}cheque,6\n"})
    try:
        findings, log = pg_shop.investigate()
    finally:
        pg_shop.dbt.write({"seeds/delays.csv": DELAYS})
        for each in ("delays", "settling"):
            pg_shop.sql(f"delete from analytics.{each} where method = 'cheque'")
    assert [(each[0], each[3]) for each in named(findings)] == [(table, "proven")]
    assert next(query.rows for query in log if replay in query.purpose) == [[0, False]]
    assert findings[0].limits == []


def test_a_step_that_is_not_translated_is_a_limit_and_costs_the_proof(pg_shop, monkeypatch):
    pg_shop.more_days(FAULTS["orders customer_id nulls proven"])
    monkeypatch.delitem(functions.AGGREGATES, "any_value")
    findings, _ = pg_shop.investigate()
    assert "proven" not in {finding.grade for finding in findings}
    assert any("could not be translated" in limit for limit in findings[0].limits)


def test_evidence_patches_and_assertions(pg_shop):
    pg_shop.more_days(FAULTS["payments None duplicates proven"])
    (finding,), _ = pg_shop.investigate()
    (cause,) = finding.causes
    with pg_shop.dbt.session() as session:
        evidence = collect(session, pg_shop.failing()[0])
        assert evidence.failing_rows == cause.rows and {row[1] for row in evidence.sample} == {"[masked]"}
        relation = session.project.nodes[cause.asset].relation
        patch = selects_for(cause, relation.sql, session.warehouse.columns(relation))[0]
        assert len(pg_shop.sql(for_project(patch.sql, session))) == 55 * 40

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
