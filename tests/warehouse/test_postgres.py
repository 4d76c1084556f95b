"""The driver on a real server: what it refuses, what it lets dbt do, and that it answers as DuckDB does."""

from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest

from rootcase.config.settings import WarehouseSettings
from rootcase.errors import StillLocked, TransientError, UserError
from rootcase.patrolling.readers.warehouse import _by_hour
from rootcase.patrolling.series import Clock
from rootcase.proof.explain.conversions import conversions
from rootcase.proof.tables import profile
from rootcase.proof.tables.fields import Field, discover
from rootcase.proof.tables.profile import format_of
from rootcase.warehouse.connection import QueryError, Warehouse
from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.privacy.redaction import redact_error
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.text import literal
from rootcase.warehouse.sql.tree import column, lookup, relation, render, tree
from rootcase.warehouse.sql.untrusted import Readable, aggregate
from support.postgres import postgres  # noqa: F401

PEOPLE = '"public"."people"'
TABLES = """
drop schema public cascade; create schema public;
create type mood as enum ('calm', 'cross');
create table people (id int, "Name" varchar(20), mood mood, paid numeric, doc json, until timestamp);
insert into people values (1, 'Ann', 'calm', 1.2345, '{"a": {"b": 1}}', 'infinity'),
    (2, 'Bob', 'cross', 2, '{"a": {"b": 2.5}, "c": "x"}', '2025-01-01');
"""


@pytest.fixture(scope="module")
def database(postgres):  # noqa: F811
    return postgres.create_database()


@pytest.fixture
def writer(postgres, database):  # noqa: F811
    with postgres.connect(database) as connection:
        connection.execute(TABLES + "set lock_timeout = '2s'")
        yield connection


@pytest.fixture
def opened(postgres, database, writer):  # noqa: F811
    def open_(password=postgres.password, **settings):
        login = {
            "host": postgres.host,
            "port": str(postgres.port),
            "user": postgres.user,
            "password": password,
        }
        target = Target("dev", "postgres", Path(), database, "public", Path(), login=login)
        return Warehouse(target, WarehouseSettings(**settings))

    return open_


def own(sql):
    return verbatim.query(sql, "postgres")


def test_nothing_but_one_select_runs(opened, writer):
    writer.execute("create sequence numbers")
    with opened() as warehouse:
        for sql in (
            "delete from people",
            "select 1; select 2",
            own("select 1; commit; delete from people"),
            own("with gone as (delete from people returning id) select * from gone"),
            own("select * into copied from people"),
            own("select nextval('numbers')"),
        ):
            with pytest.raises(QueryError):
                warehouse.query(sql, "a write")
        assert warehouse.query("select count(*) from people", "what is left").value == 2


def test_a_slow_query_is_stopped_and_decides_nothing(opened):
    with (
        opened(query_timeout_seconds=0.5) as warehouse,
        pytest.raises(QueryError, match="ran for over") as error,
    ):
        warehouse.query(own("select pg_sleep(60)"), "slow")
    assert error.value.undecided


def test_one_snapshot_outlasts_a_load_and_a_failure(opened, writer):
    with opened() as warehouse:
        writer.execute("insert into people (id) values (3); analyze people")
        with pytest.raises(QueryError, match="does not exist") as error:
            warehouse.query(f"select lost from {PEOPLE}", "fails")
        assert warehouse.query(f"select count(*) from {PEOPLE}", "rows").value == 2
        assert not error.value.undecided and not warehouse.unanswered


@pytest.mark.parametrize(
    "rebuild",
    [
        "create table fresh as table people; drop table people; alter table fresh rename to people",
        "truncate people; insert into people (id) values (9)",
        "alter table people rename id to key",
        "drop table people",
    ],
)
def test_dbt_is_not_locked_out_and_what_it_replaced_is_never_read(opened, writer, rebuild):
    with opened() as warehouse:
        warehouse.query(f"select count(*) from {PEOPLE}", "before")
        writer.execute(rebuild)
        with pytest.raises(TransientError, match="rebuilt"):
            warehouse.query(f"select count(id) from {PEOPLE}", "after")


def test_a_lock_is_an_outage_and_no_failing_query(opened, writer):
    with opened(lock_wait_seconds=0) as warehouse, writer.transaction():
        writer.execute("lock people")
        with pytest.raises(StillLocked):
            warehouse.query(f"select count(*) from {PEOPLE}", "rows")


def test_a_wrong_password_is_not_repeated(opened):
    with pytest.raises(UserError, match="password authentication failed") as error, opened("canary-word"):
        pass
    assert "canary" not in str(error.value)


def test_an_error_can_be_rid_of_its_value(opened):
    with opened() as warehouse, pytest.raises(QueryError) as error:
        warehouse.query(own('select "Name"::int from people'), "a cast")
    masked = 'Conversion Error: invalid input syntax for type integer: "[masked]"'
    assert redact_error(error.value.message) == masked


def test_what_cannot_be_translated_is_told_from_the_users_mistake(opened):
    with opened() as warehouse:
        for sql in ("select no_such('a', 'b')", "select lower(2.5)", own("select lower(1)")):
            with pytest.raises(QueryError):
                warehouse.query(sql, sql)
        purposes = {each.id: each.purpose for each in warehouse.log}
        assert [purposes[each.query_id] for each in warehouse.unanswered] == [
            "select no_such('a', 'b')",
            "select lower(2.5)",
        ]


def test_a_mark_in_a_value_is_only_text(opened):
    with opened() as warehouse:
        assert warehouse.query(f"select '{verbatim.QUERY}', 7 / 2", "text").one == (verbatim.QUERY, 3.5)
        assert warehouse.query(f"from ({own('select 7 / 2')})", "their division").value == 3


def test_types_have_the_engines_names_and_a_repair_keeps_them(opened, database):
    with opened() as warehouse:
        kinds = warehouse.columns(Relation(database, "public", "people", PEOPLE))
        assert list(kinds.values()) == ["INTEGER", "VARCHAR", "VARCHAR", "DECIMAL", "JSON", "TIMESTAMP"]
        described = f"select column_name, column_type from (describe select * from {PEOPLE})"
        assert dict(warehouse.query(described, "columns").rows) == kinds
        changes = {
            Field("mood", "VARCHAR", "VARCHAR"): "'calm'",
            Field("doc", "JSON", "DOUBLE", ("a", "b")): "7",
            Field("paid", "DECIMAL", "DECIMAL"): "t.paid / 16",
        }
        cells = ", ".join(
            f"case when id = 2 then {render(f.holding(tree(value)))} else t.{f.column} end as {f.column}"
            for f, value in changes.items()
        )
        theirs = own("select mood > 'calm', json_extract_path_text(doc, 'a', 'b'), paid::text, until from r")
        sql = f"with r as (select * replace ({cells}) from {PEOPLE} as t) select * from ({theirs})"
        rows = warehouse.query(sql, "a repair").rows
        assert [row[:3] for row in rows] == [(False, "1", "1.2345"), (False, "7", "0.125")]
        assert rows[0][3] == "infinity"


def test_distinct_rows_keep_their_types(opened, writer):
    writer.execute("insert into people select * from people")
    theirs = own("select pg_typeof(mood)::text, pg_typeof(doc)::text from r")
    with opened() as warehouse:
        sql = f"with r as (select distinct * from {PEOPLE} as t) select * from ({theirs})"
        assert warehouse.query(sql, "without the copies").rows == [("mood", "json")] * 2


def test_the_investigators_sql_runs(opened):
    table = Readable(PEOPLE, dict.fromkeys(("id", "Name", "mood", "paid", "doc", "until"), False))
    asked = (
        "select mood, count_if(id > 1), median(id), max(doc ->> '$.a.b'), max(length(trim(name))) "
        "from people where name ilike '%o%' and year(until) = 2025 group by 1 order by 1"
    )
    with opened() as warehouse:
        assert warehouse.query(aggregate(asked, lambda _: table), "asked").rows == [("cross", 1, 2, "2.5", 3)]


TEXTS = (
    *(
        "12",
        " -3.50 ",
        "1e3",
        "$1,234.50",
        "1.234,50",
        "99999999999",
        "1740000000",
        "",
        "x' y",
        "Müller ",
        "yes",
    ),
    *("2024-02-29", "2025-02-29", "2025-01-31 23:59:58.5", "2025/1/5", "13/01/2025 1:05 PM", "Feb 3, 2025"),
    *("ann@canary.example", "4111 1111 1111 1111", "+1 415 555 0123"),
)


def test_values_are_read_as_duckdb_reads_them(opened):
    kinds = ("INTEGER", "DECIMAL(8,2)", "DOUBLE", "DATE", "TIMESTAMP", "BOOLEAN")
    cells = [sql for kind in kinds for sql in conversions(column("v"), kind).values()]
    cells += [format_of(column("v"))]
    rows = ", ".join(f"({index}, {literal(text)})" for index, text in enumerate(TEXTS))
    sql = (
        f"select v, {', '.join(map(render, cells))} from (values {rows}) as t(i, v) group by i, v order by i"
    )
    with opened() as warehouse, duckdb.connect() as reference:
        for found, expected in zip(warehouse.query(sql, "").rows, reference.sql(sql).fetchall(), strict=True):
            assert [(found[0], a, b) for a, b in zip(found, expected, strict=True) if a != b] == []


def test_the_patrols_reading_of_a_clock(opened):
    until, known = (verbatim.value(sql, "postgres") for sql in ("until", "\"Name\" ~* '^b'"))
    rows = f"SELECT make_timestamp(epoch_us({until})) AS t FROM {PEOPLE} WHERE {known} OR id = 1"
    with opened() as warehouse:
        found = warehouse.query(_by_hour(Clock("people", "until", rows, False), datetime.now(UTC)), "hours")
    assert found.rows == [(datetime(2025, 1, 1), 1)]


MIXED = """create table mixed as select i as id, i % 7 as size, i % 2 = 0 as even, (i - 20) / 4.0 as price,
    case when i % 5 > 0 then 'Kind-' || i % 3 end as kind, (i % 9)::text as spelled, null::text as unused,
    timestamp '2024-01-01' + i * interval '37 minutes' as sold_at,
    case i when 400 then '{"n": 1, "N": 8, "in": {"rare": true}}' when 401 then '[1]'
        when 402 then '{"n": 1, "N": 2.5, "in": {"s": "x"}}'
        else jsonb_build_object('n', i % 4, 'N', -i, 'in', jsonb_build_object('s', md5(i::text))) end as doc
from generate_series(0, 499) as i"""


def measured(warehouse, table):
    shape = warehouse.query(f"FROM {table} LIMIT 0", "columns")
    columns = dict(zip(shape.columns, shape.types, strict=True))
    fields = discover(warehouse.query, relation(table), columns, lambda _: False)
    return profile.measure(warehouse.query, relation(table), "t", fields)


def test_the_scans_for_a_large_table_give_the_same_profile(opened, writer, monkeypatch):
    writer.execute(MIXED)
    with opened() as warehouse:
        small = measured(warehouse, "public.mixed")
        monkeypatch.setattr(profile, "MANY_ROWS", 100)
        large = measured(warehouse, "public.mixed")
        assert any("random()" in query.sql.lower() for query in warehouse.log)
    sampled = {"fields": {"__all__": {"bulk", "quantiles"}}}
    assert large.model_dump(exclude=sampled) == small.model_dump(exclude=sampled)
    assert large.fields["id"].bulk == pytest.approx((5, 495), abs=150)
    assert large.fields["kind"].values == {"Kind-0": 133, "Kind-1": 134, "Kind-2": 133}
    inner = {
        key: (each.type, each.low, each.high)
        for key, each in large.fields.items()
        if each.type != each.column_type
    }
    assert inner == {
        "spelled::number": ("BIGINT", 0, 8),
        "doc.n": ("BIGINT", 0, 3),
        "doc.N": ("DOUBLE", -499, 8),
        "doc.in.rare": ("BOOLEAN", None, None),
        "doc.in.s": ("VARCHAR", None, None),
    }


def test_a_table_with_more_statistics_than_a_select_has_results(opened, writer):
    sizes = range(1, 301)
    cells = ", ".join(
        f"i % {size} as c{size}" if size % 2 else f"'v' || i % {size} as c{size}" for size in sizes
    )
    writer.execute(
        f"create table wide as select {cells} from (select n % 300 as i from generate_series(0, 302) n) r"
    )
    with opened() as warehouse:
        found = measured(warehouse, "public.wide")
    assert (found.rows, found.copies) == (303, 3)
    assert [found.fields[f"c{size}"].distinct for size in sizes] == list(sizes)


def test_a_lookup_is_a_join_and_not_a_scan_for_each_row(opened):
    paid = lookup(relation(PEOPLE), [(tree("t.id + 1"), column("id"))], tree("sum(t.paid)"))
    with opened() as warehouse:
        query = tree("SELECT id, {} FROM {} AS t ORDER BY 1", paid, relation(PEOPLE))
        assert warehouse.query(query, "the next one's").rows == [(1, 2), (2, None)]
        assert "LEFT JOIN" in warehouse.log[-1].sql


def test_equal_numbers_hash_alike_whatever_their_trailing_zeros(opened):
    paid = Field("paid", "DECIMAL", "DECIMAL")
    mended = tree("CASE WHEN id > 0 THEN {} ELSE {} END", paid.typed(tree("round(paid, 6)")), paid.sql)
    with opened() as warehouse:
        query = tree("SELECT hash({}) = hash({}) FROM {} AS t", paid.sql, mended, relation(PEOPLE))
        assert warehouse.query(query, "hashes").rows == [(True,), (True,)]


VISITS = """create table visits as select i as id, i % 9 as room,
    case when i = 7 then ' x-7' else 'X-' || i % 30 end as code,
    timestamp '2025-01-01' + i * interval '9 hours' as began,
    timestamp '2025-01-05' + i * interval '9 hours' as ended
from generate_series(0, 39) as r(i) where i not between 20 and 25"""
DAY = "date_trunc('day', CAST(t.\"began\" AS TIMESTAMP))"
STORED = (
    'SELECT * FROM visits AS t WHERE t."code" IS NOT NULL '
    'QUALIFY count(*) OVER (PARTITION BY lower(trim(t."code"))) > 1',
    'SELECT * FROM visits AS t WHERE (t."room" IS NOT NULL AND NOT EXISTS (SELECT 1 FROM '
    '(SELECT DISTINCT t."id" * 2 AS k0 FROM visits AS t) AS partner WHERE partner.k0 = t."room"))',
    'SELECT * FROM visits AS t WHERE (SELECT min(v) FROM (SELECT t."id" * 2 AS essence, min(t."code") AS v '
    'FROM visits AS t GROUP BY 1) AS theirs WHERE theirs.essence = t."room") IS NOT NULL',
    'SELECT * FROM visits AS t WHERE t."id" IN (SELECT c.key FROM visits AS t JOIN (SELECT t."room" AS key, '
    'sum(CAST(t."id" AS DOUBLE)) / 100 AS total FROM visits AS t GROUP BY 1) AS c ON c.key = t."id" '
    'WHERE abs(CAST(t."room" AS DOUBLE) - c.total) > 0.51)',
    'SELECT * EXCLUDE (rootcase_row, rootcase_next) FROM (SELECT *, lead(epoch_us(CAST(t."began" AS '
    'TIMESTAMP))) OVER (PARTITION BY t."room" ORDER BY t."began", rootcase_row) AS rootcase_next FROM '
    "(SELECT *, row_number() OVER () AS rootcase_row FROM visits) AS t) AS t "
    'WHERE coalesce(epoch_us(CAST(t."ended" AS TIMESTAMP)), 9e18::BIGINT) > rootcase_next - 0',
    "SELECT * FROM visits AS t WHERE array_to_string(list_sort(list_distinct("
    r"""regexp_extract_all(t."code", '[^\pL\pN\pZ]'))), '') || CASE WHEN regexp_matches(t."code", """
    r"""'^[\s\pZ]|[\s\pZ]$') THEN 'P' ELSE '' END NOT IN ('-')""",
    f"SELECT period, value FROM (SELECT unnest(range(min({DAY}) + INTERVAL 1 day, max({DAY}), "
    "INTERVAL 1 day)) AS period FROM visits AS t) AS p CROSS JOIN (SELECT unnest(['1', '2']) AS value) AS v "
    f'EXCEPT SELECT period, value FROM (SELECT {DAY} AS period, CAST(t."room" AS VARCHAR) AS value, '
    "count(*) AS n FROM visits AS t GROUP BY 1, 2) AS c",
    "SELECT 1 AS missing WHERE NOT EXISTS (SELECT 1 FROM (DESCRIBE SELECT * FROM visits) "
    "WHERE lower(column_name) = 'code' AND column_type = 'INTEGER')",
)
"""Invariants as earlier releases wrote them, in baselines and in promoted suites."""


@pytest.mark.parametrize("sql", STORED, ids=range(len(STORED)))
def test_a_stored_invariant_still_counts_what_it_does_on_duckdb(opened, writer, sql):
    writer.execute(VISITS)
    with opened() as warehouse, duckdb.connect() as reference:
        expected = len(reference.execute(VISITS).execute(sql).fetchall())
        assert len(warehouse.query(sql, "stored").rows) == expected > 0
