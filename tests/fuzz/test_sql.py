"""Mutated SQL. DuckDB is the judge of what it means."""

import re
from pathlib import Path

import duckdb
import pytest

from rootcase.warehouse.sql import untrusted
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.text import ident, literal
from support.fuzzing import PIECES, Unjudged, fuzz, reworded, text
from support.nodes import lineage_of, project_of, source

# For each column, its value in row i, and a different value.
TABLES = {
    "orders": {
        "id": ("i", "i + 2"),
        "customer_id": ("[3, 1, 7][i % 3 + 1]", "1::INT"),
        "amount": ("i * 10", "100 - i"),
        "status": ("['paid', 'void'][i % 2 + 1]", "'other'"),
        "placed_at": ("DATE '2026-01-01' + i::INT", "DATE '2020-01-01' - i::INT"),
    },
    "customers": {"id": ("i", "i + 3"), "email": ("i || '@example.com'", "'other' || (9 - i)")},
    "payments": {"id": ("i", "9 - i"), "order_id": ("i // 2", "i + 3"), "paid": ("i * 5", "NULL::BIGINT")},
}
PROJECT = project_of(*(source(name, ",".join(columns)) for name, columns in TABLES.items()))
QUERIES = [
    sql
    for path in sorted(Path(__file__).parents[1].glob("warehouse/fixtures/lineage/*.sql"))
    for sql in re.findall(r"(?s)-- case: .*?\n(.*?);\n", path.read_text(encoding="utf-8"))
    if path.stem != "missing" and not re.search("events|rates|rowid", sql)
]
WORDS = (
    *(
        f" {word} "
        for word in [
            "id",
            "amount",
            "status",
            "email",
            "paid",
            "o",
            "c",
            "orders",
            "*",
            ",",
            "distinct",
            "not",
            "as",
            "all",
            "lateral",
        ]
    ),
    *(" raw.orders ", ' "db"."raw"."customers" ', ", raw.payments", " natural join raw.payments "),
    *(" /* from raw.orders */ ", " -- from raw.orders\r\n", " 'from raw.orders' ", " $$ raw.orders $$ "),
    *(" /* /* ' */ */ ", " -- é😀\r", " e'\\'' ", "\xa0", "\u3000", "\ufeff", "\f", "\r\n", ";", " 订单 "),
    *(
        " where amount > 20 ",
        " group by all ",
        " order by all limit 2 ",
        " qualify rank() over (order by id) = 1 ",
    ),
    *(" + (select max(paid) from raw.payments) ", " union all by name from raw.payments ", ".id", " + id "),
    *(" exclude (id) ", " columns('id') ", " #2 ", " semi join raw.payments using (id) ", " t(a, b) "),
    *(" left ", " at ", " window ", " values ", " filter (where id > 2) ", " is distinct from id "),
)


def table(name, keep=lambda column: True):
    columns = ", ".join(f"{values[not keep(column)]} AS {column}" for column, values in TABLES[name].items())
    return f"SELECT {columns} FROM range(1, 7) t(i)"


@pytest.fixture(scope="module")
def connect():
    """`connect(schema)` has the tables in that schema alone."""
    opened = []

    def connect(schema):
        opened.append(db := duckdb.connect(config={"threads": 1, "memory_limit": "200MB"}))
        db.execute(
            f"ATTACH ':memory:' AS db; USE db; CREATE SCHEMA {schema}; SET enable_external_access = false"
        )
        for name in TABLES:
            db.execute(f"CREATE TABLE {schema}.{name} AS {table(name)}")
        return db

    yield connect
    for db in opened:
        db.close()


def rows(db, sql):
    return sorted(map(repr, db.execute(sql).fetchall()))


def rows_if_valid(db, sql):
    try:
        sql.encode()
        kinds = [statement.type for statement in db.extract_statements(sql)]
        return rows(db, sql) if kinds == [duckdb.StatementType.SELECT] else None
    except (duckdb.Error, UnicodeError):
        return None


def query(rng):
    return reworded(rng, rng.choice(QUERIES), WORDS if rng.random() < 0.85 else PIECES)


def test_a_template_swaps_every_reference_and_nothing_else(connect):
    real, moved = connect("raw"), connect("moved")
    names = {f"source.p.raw.{name}": f"(FROM moved.{name})" for name in TABLES}

    def check(sql):
        swapped = Template.of(sql, None, PROJECT).render(names)
        if (expected := rows_if_valid(real, sql)) is None:
            raise Unjudged
        assert rows(moved, swapped) == expected

    fuzz(query, check, 200)


def test_columns_that_lineage_calls_unread_cannot_change_the_result(connect):
    real, changed, lineage = connect("raw"), connect("raw"), lineage_of(PROJECT)

    def check(sql):
        traced = lineage.of_sql(sql)
        reads = lineage.reads(traced)
        if (expected := rows_if_valid(real, sql)) is None:
            raise Unjudged
        for name in TABLES:
            read = reads.get(f"source.p.raw.{name}", ())
            changed.execute(f"CREATE OR REPLACE TABLE raw.{name} AS {table(name, read.__contains__)}")
        assert rows(changed, sql) == expected

    fuzz(query, check, 150)


def readable(name):
    if name not in TABLES:
        raise untrusted.Refused("No such table.")
    return untrusted.Readable(f"raw.{name}", {column: column == "email" for column in TABLES[name]})


def test_confined_sql_is_one_select_that_cannot_tell_private_values_apart(connect):
    real, other = connect("raw"), connect("raw")
    other.execute(f"CREATE OR REPLACE TABLE raw.customers AS {table('customers', lambda c: c != 'email')}")
    given = (
        "select count(distinct email) as low from customers c where email is not null order by low limit 9",
        "select status, sum(amount) as email from orders o join customers c on c.id = o.id group by 1",
        "select a.id, count(*) from customers a join customers b on a.email = b.email group by a.id",
        "select id as c, count(email) filter (where id > 2) from customers c group by id having max(id) < 5",
        "case when id between 1 and 3 then round(id / 2, 1) else cast(replace('1', 'a', 'b') as int) end",
        "coalesce(customers.id, 0) in (1, 2) and date_trunc('day', date '2026-01-01') is null",
    )
    words = (
        *PIECES,
        *(
            f" {w} "
            for w in [
                "email",
                "c",
                "customers",
                "_t0",
                "_r0",
                "t",
                "#2",
                "*",
                "all",
                "1",
                "2",
                "max(email)",
                "0x1",
                "1_0",
            ]
        ),
    )

    def check(sql):
        if sql.lower().startswith("select"):
            made = untrusted.aggregate(sql, readable)
        else:
            made = f"SELECT {untrusted.row_expression(sql, readable('customers')).sql} FROM raw.customers t"
        made.encode()
        found = rows_if_valid(real, made)
        assert found == rows_if_valid(other, made)
        if found is None:
            raise Unjudged

    fuzz(lambda rng: reworded(rng, rng.choice(given), words), check, 200, untrusted.Refused)


def test_a_name_or_value_comes_back_as_it_was_given(connect):
    db = connect("raw")

    def check(given):
        result = db.execute(f"SELECT {literal(given)} AS {ident(given)}")
        assert (result.description[0][0], result.fetchall()) == (given, [(given,)])

    fuzz(lambda rng: text(rng, storable=True), check, 200)
