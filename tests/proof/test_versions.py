"""Earlier versions of a table as a witness. Copies stand for them here, and `--on trino` has real ones."""

from datetime import UTC, datetime, timedelta

import pytest

from rootcase.warehouse.adapters.duckdb import ADAPTER
from support.shop import named

SCRAMBLED = "update raw.payments set cents = 1000 + id * 37 % 5000 where id between 5400 and 5429"


@pytest.fixture
def write(shop, monkeypatch):
    monkeypatch.setattr(ADAPTER, "as_of", "kept.v{version}")
    monkeypatch.setattr(
        ADAPTER, "writes", "select * exclude (name) from kept.log where name = {table} order by 1 desc"
    )
    shop.more_days(
        "create schema kept; create table kept.log (written bigint, v int, op text, who text, name text)"
    )

    def written(table, sql, hours_ago=0.0, operation="overwrite"):
        ((version,),) = shop.dbt.sql("select count(*) from kept.log")
        at = round((datetime.now(UTC) - timedelta(hours=hours_ago)).timestamp() * 1e6)
        shop.dbt.sql(
            f"{sql}; create table kept.v{version} as from raw.{table};"
            f"insert into kept.log values ({at}, {version}, '{operation}', 'job 7', '{table}')"
        )

    for table in ("payments", "orders", "customers"):
        written(table, "select 1", hours_ago=100, operation="append")
    return written


def test_deleted_rows_are_put_back(shop, write):
    write("payments", "delete from raw.payments where id between 5400 and 5429")
    (finding,), _ = shop.investigate()
    (cause,) = finding.causes
    assert (named([finding]), cause.rows) == ([("payments", None, "missing_rows", "proven")], 30)
    assert cause.history.endswith("(overwrite), by job 7.")


def test_altered_values_are_put_back(shop, write):
    write("payments", SCRAMBLED)
    assert named(shop.investigate()[0]) == [("payments", "cents", "wrong_values", "proven")]


def test_a_column_that_is_altered_every_day_is_no_witness(shop, write):
    write("payments", "update raw.payments set cents = cents + 1 where id = 5001", hours_ago=60)
    write("payments", "update raw.payments set cents = cents - 1 where id = 5001", hours_ago=40)
    write("payments", SCRAMBLED)
    assert named(shop.investigate()[0]) == [("payments", "cents", "wrong_values", "verified")]


@pytest.mark.parametrize(
    "table, sql, hours_ago",
    [
        ("customers", "update raw.customers set id = id + 9000 where id in (20, 21, 77)", 0),
        ("customers", "delete from raw.customers where id in (20, 21, 77)", 50),
        ("orders", "update raw.orders set status = 'lost' where id % 97 = 0", 0),
    ],
    ids=["back under other keys", "too long ago", "a status that moved on"],
)
def test_what_an_earlier_version_does_not_prove(shop, write, table, sql, hours_ago):
    write(table, sql, hours_ago)
    assert {finding.grade for finding in shop.investigate()[0]} == {"verified"}


def test_a_version_that_is_gone_is_no_witness(shop, write):
    write("customers", "delete from raw.customers where id in (20, 21, 77); drop table kept.v2")
    assert named(shop.investigate()[0]) == [("customers", None, "missing_rows", "verified")]
