"""What the grades promise, whatever the kind of fault."""

import duckdb

from rootcase.proof.evidence import collect
from rootcase.proof.grouping import connected
from support.shop import named

COPIES = "insert into raw.payments select * from raw.payments where paid_at >= {new} and method = 'bank';"
NO_SKU = "update raw.orders set sku = null where id in (2100, 2150);"


def test_a_proof_shows_the_check_failing_without_the_repair_and_passing_with_it(shop):
    shop.more_days(COPIES)
    (finding,), log = shop.investigate()
    (cause,) = finding.causes
    (replay,) = cause.replays
    ((copies,),) = shop.dbt.sql("select count(*) - count(distinct id) from raw.payments")
    assert (cause.rows, replay.before, replay.after) == (copies, copies, 0)
    assert cause.where == "method = 'bank' and paid_at >= '2025-02-20'"
    assert cause.path[0] == "source.shop.raw.payments" and cause.path[-1] == "test.shop.orders_are_paid"
    assert [(rule.columns, rule.violations) for rule in cause.invariants] == [(["id"], 2 * copies)]
    stored = {query.id: query.sql for query in log}
    assert [shop.dbt.sql(stored[query])[0][0] for query in replay.queries] == [copies, 0]


def test_checks_with_different_causes_are_different_findings(shop):
    shop.more_days(COPIES + NO_SKU)
    findings, _ = shop.investigate()
    assert sorted(named([finding]) for finding in findings) == [
        [("orders", "sku", "nulls", "verified")],
        [("payments", None, "duplicates", "proven")],
    ]


def test_two_faults_behind_one_check_are_proven_together(shop):
    shop.more_days(
        "insert into raw.orders select * from raw.orders where id in (2101, 2102);"
        "insert into raw.products select * from raw.products where sku = 'SKU-007';"
    )
    (finding,), _ = shop.investigate()
    assert named([finding]) == [
        ("orders", None, "duplicates", "proven"),
        ("products", None, "duplicates", "proven"),
    ]


def test_an_oddity_that_does_not_move_the_check_is_ruled_out(shop):
    shop.more_days(
        "insert into raw.products select 'SKU-900', 'tea' from range(2);"
        "insert into raw.orders select * from raw.orders where id = 2101;"
    )
    (finding,), _ = shop.investigate()
    assert named([finding]) == [("orders", None, "duplicates", "proven")]
    assert "source.shop.raw.products" in {each.asset for each in finding.ruled_out}


def test_a_fault_of_no_known_kind_names_no_cause(shop):
    shop.more_days("update raw.payments set cents = cents + 7 where id in (5100, 5900, 6500);")
    (finding,), _ = shop.investigate()
    assert (finding.grade, finding.causes) == ("unexplained", [])
    assert finding.ruled_out


def test_a_repair_that_breaks_another_check_is_no_proof(shop):
    shop.dbt.write(
        {"tests/enough_payments.sql": "select 1 from {{ source('raw', 'payments') }} having count(*) < 2210"}
    )
    shop.more_days(COPIES)
    shop.dbt.dbt("test")
    (finding,), _ = shop.investigate()
    assert finding.grade == "verified"
    assert "enough_payments" in finding.causes[0].caveat


def test_a_playbook_lends_its_meaning_and_finds_what_no_kind_does(shop):
    shop.dbt.write(
        {
            "playbooks/payments.yml": """
                name: Payments
                invariants:
                  - asset: raw.payments
                    meaning: The fee is two per cent.
                    expression: abs((payload ->> 'fee')::double - cents * 0.0002) < 0.011
            """
        }
    )
    shop.more_days(
        "update raw.payments set payload = '{\"fee\": 1.5}', "
        "paid_at = placed_at - interval 1 minute from raw.orders as o where o.id = 100 and order_id = 100;"
    )
    (finding,), _ = shop.investigate()
    assert finding.grade == "verified"
    assert [rule.meaning for rule in finding.causes[0].invariants] == ["The fee is two per cent."]


def test_a_spent_budget_is_reported_and_names_no_cause(shop):
    shop.dbt.write({"rootcase.toml": "[search]\nmax_queries = 3\n"})
    shop.more_days(COPIES)
    (finding,), _ = shop.investigate()
    assert finding.grade == "unexplained"
    assert "3 queries" in finding.limits[0]


def test_a_budget_that_ends_before_the_replays_tells_what_was_found(learned_shop):
    learned_shop.more_days(COPIES)
    _, log = learned_shop.investigate()
    found = next(n for n, query in enumerate(log) if "exact copies" in query.purpose)
    first_replay = next(n for n, query in enumerate(log) if n > found and query.purpose.startswith("test."))
    learned_shop.dbt.write({"rootcase.toml": f"[search]\nmax_queries = {first_replay - 1}\n"})
    (finding,), _ = learned_shop.investigate()
    assert finding.grade == "unexplained"
    fates = {change.summary: change.reason for change in finding.changes}
    assert (
        fates["raw.payments holds exact copies of rows."]
        == "It could not be tested: the search stopped first."
    )


def test_no_private_value_is_in_evidence_findings_or_queries(shop):
    shop.more_days(COPIES + "insert into raw.customers select * from raw.customers where id = 3;")
    findings, log = shop.investigate()
    checks = shop.failing()
    with shop.dbt.session() as session:
        evidence = [collect(session, check) for check in checks]
        log = log + session.warehouse.log
    assert any("email" in each.columns and each.sample for each in evidence)
    assert "canary" not in "".join(each.model_dump_json() for each in (*findings, *evidence, *log))


def test_the_warehouse_is_left_as_it_was(shop):
    shop.more_days(COPIES)
    checks, before = shop.failing(), shop.dbt.database.read_bytes()
    with shop.dbt.session() as session:
        assert collect(session, checks[0]).failing_rows
    shop.investigate()
    assert shop.dbt.database.read_bytes() == before
    duckdb.connect(shop.dbt.database).close()


def test_items_that_share_a_mark_through_others_are_grouped():
    assert connected(["ab", "x", "cd", "bc"], set) == [["ab", "cd", "bc"], ["x"]]
