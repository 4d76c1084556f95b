"""Faults that look alike. Only a witness may give the repair, and a proven repair gives back the true
rows."""

import re

import duckdb
import pytest

from support.shop import NEW, named

LIMIT = {"tests/totals_are_plausible.sql": "select order_id from {{ ref('stg_orders') }} where total > 150"}
BOTH = """update raw.orders set total = total * 3 where placed_at >= {new};
    update raw.payments set cents = cents * 3, payload = json_object('fee', round(cents * 3 * 0.0002, 2))
    where paid_at >= {new};"""


def repaired_truly(shop, cause, truth):
    """Whether the repair gives just the rows that the table had before the fault."""
    ((asset, repair),) = cause.repair_sql.items()
    table = ".".join(asset.split(".")[-2:])
    with duckdb.connect(shop.dbt.database, read_only=True) as db:
        db.execute(f"attach '{truth}' as truth (read_only)")
        rows = [
            db.sql(f"select * from {each} order by id").fetchall()
            for each in (f"({repair})", f"truth.{table}")
        ]
    return rows[0] == rows[1]


@pytest.mark.parametrize(
    "table, change, where, kind, said",
    [
        ("orders", "total = total * 7.8", "placed_at >= {new}", "scale", "is 7.8 times too large"),
        ("orders", "total = total + 180", "placed_at >= {new}", "offset", "is 180 too high"),
        ("orders", "total = total * 0.37", "placed_at >= {new} and channel = 'app'", "scale", "0.37 times"),
        ("orders", "total = floor(total)", "placed_at >= {new}", "truncated", "rounded to multiples of 1"),
        (
            "payments",
            "cents = cents + 7",
            "id in (5100, 5900, 6500)",
            "wrong_values",
            "no longer agrees with",
        ),
        (
            "payments",
            "paid_at = paid_at + interval 95 minute",
            "id between 5400 and 5479",
            "clock_shift",
            "95 minutes too late",
        ),
    ],
)
def test_the_repair_is_the_true_one(learned_shop, tmp_path, table, change, where, kind, said):
    learned_shop.more_days()
    truth = tmp_path / "truth.duckdb"
    truth.write_bytes(learned_shop.dbt.database.read_bytes())
    changed = f"update raw.{table} set {change} where {where}".replace("{new}", NEW)
    learned_shop.dbt.sql(changed)
    (finding,), _ = learned_shop.investigate()
    (cause,) = finding.causes
    assert named([finding]) == [(table, change.split()[0], kind, "proven")]
    assert said in cause.summary and cause.witness
    assert repaired_truly(learned_shop, cause, truth)


def test_only_a_proof_calls_values_wrong(learned_shop):
    learned_shop.more_days(
        "update raw.orders set total = total * 7.8 where placed_at >= {new} and channel = 'app';"
        "delete from raw.payments where paid_at >= {new} + interval 4 day"
    )
    findings, _ = learned_shop.investigate()
    (scaled,) = (cause for finding in findings for cause in finding.causes if cause.kind == "scale")
    assert scaled.grade == "verified"
    assert scaled.summary.startswith("raw.orders.total is 7.8 times its expected value (")


def test_a_missing_key_is_not_told_as_a_count(learned_shop):
    learned_shop.more_days("delete from raw.customers where id = 2")
    (finding,), _ = learned_shop.investigate()
    assert "has no row for the value 2 of raw.orders.customer_id" in finding.causes[0].summary


def test_a_key_that_became_a_list_in_some_rows_is_not_gone(learned_shop):
    learned_shop.more_days(
        "update raw.payments set payload = json_object('fee', [payload -> 'fee']) where paid_at >= {new}"
    )
    (finding,), _ = learned_shop.investigate()
    (cause,) = finding.causes
    assert (cause.column, cause.rows) == ("payload", 200) and "is gone" not in cause.summary


@pytest.fixture
def limited(learned_shop):
    learned_shop.dbt.write(LIMIT)
    learned_shop.dbt.dbt("test", expect=0)
    return learned_shop


def test_an_exact_factor_that_the_partner_shares_is_no_fault(limited):
    limited.more_days(BOTH)
    (finding,), _ = limited.investigate()
    (cause,) = finding.causes
    assert named([finding]) == [("orders", "total", "moved", "verified")]
    assert (cause.rows, cause.invariants, cause.witness) == (200, [], "")
    assert "still agrees with" in cause.summary and "raw.payments.cents" in cause.summary
    assert cause.assumption == "The test totals_are_plausible assumes a limit of 150."


def test_the_rows_of_a_new_category_may_rightly_be_unlike_the_rest(learned_shop):
    learned_shop.more_days(
        "update raw.payments set method = 'yen', cents = cents * 160 where paid_at >= {new} and "
        "method = 'bank'"
    )
    (finding,), _ = learned_shop.investigate()
    (cause,) = finding.causes
    assert (cause.column, cause.grade) == ("cents", "verified")
    assert "'yen'" in cause.summary and not re.search("too (large|high)", cause.summary)


def test_a_new_value_is_never_read_as_an_old_one(learned_shop):
    learned_shop.more_days("update raw.orders set status = 'held' where id % 13 = 0 and placed_at >= {new}")
    (finding,), _ = learned_shop.investigate()
    (cause,) = finding.causes
    assert (cause.grade, cause.invariants) == ("verified", [])
    assert "the new value 'held'" in cause.summary and "'returned' and 'shipped'" in cause.assumption


def test_a_value_that_took_the_place_of_one_that_vanished_is_a_spelling(learned_shop):
    learned_shop.more_days(
        "update raw.orders set status = 'sent' where status = 'shipped' and placed_at >= {new}"
    )
    (finding,), _ = learned_shop.investigate()
    assert finding.grade == "proven" and "'sent' in place of 'shipped'" in finding.causes[0].summary


def test_every_table_above_the_check_gets_its_slice(learned_shop):
    learned_shop.more_days("update raw.payments set cents = cents + 7 where id in (5100, 5900, 6500)")
    (finding,), _ = learned_shop.investigate()
    slices = {each.asset.rpartition(".")[2]: (each.rows, each.whole) for each in finding.slices}
    assert slices["sales"] == slices["orders"] == slices["payments"] == slices["customers"] == (3, False)
