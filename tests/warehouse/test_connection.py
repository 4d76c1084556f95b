import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal

import duckdb
import pytest

from rootcase.config.settings import WarehouseSettings
from rootcase.errors import TransientError, UserError, WarehouseChanged
from rootcase.warehouse.connection import QueryError, Warehouse
from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.dbt.profile import Attachment, Target
from support.library import library as library

SETTINGS = WarehouseSettings()
WRITER = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print('open', flush=True); sys.stdin.read()"


def execute(path, sql):
    with duckdb.connect(path) as connection:
        connection.execute(sql)


@pytest.fixture
def target(tmp_path):
    path = tmp_path / "shop.duckdb"
    execute(path, "create table Orders as select range as Id, 'ann' as name from range(60)")
    return Target("dev", "duckdb", path, "shop", "main", tmp_path)


@contextmanager
def writer(path):
    """Another process that opens the file as dbt does, and holds it until its input closes."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", WRITER, path], text=True, **pipes) as process:
        process.opened = process.stdout.readline() == "open\n"
        yield process


def relation(name):
    return Relation("shop", "main", name, f"shop.main.{name}")


def test_a_query_is_run_and_logged_once(target):
    calls = []
    sql = "select Id, 1.50 as price, repeat('x', 500) as long, 'nan'::double as odd from orders order by 1"
    with Warehouse(target, SETTINGS, lambda: calls.append(1)) as warehouse:
        rows = warehouse.query(sql, "Read")
        assert warehouse.query(sql, "Again") is rows

    assert (rows.value, rows.one[1], rows.types[:2]) == (0, Decimal("1.50"), ["BIGINT", "DECIMAL(3,2)"])
    [logged] = warehouse.log
    assert (logged.id, logged.row_count, len(logged.rows), calls) == (rows.id, 60, 50, [1])
    assert logged.rows[0] == [0, 1.5, "x" * 199 + "…", "nan"]


@pytest.mark.parametrize(
    "sql",
    [
        "delete from orders",
        "select 1; select 2",
        "create temp table orders as select 1",
        "copy orders to '{folder}/out.csv'",
        "attach '{folder}/new.duckdb'",
        "set threads = 1",
        "with gone as (delete from orders returning *) select * from gone",
        "-- nothing",
    ],
)
def test_only_one_select_is_run(target, tmp_path, sql):
    before = target.path.read_bytes()
    with Warehouse(target, SETTINGS) as warehouse:
        with pytest.raises(QueryError):
            warehouse.query(sql.format(folder=tmp_path), "Write")
        assert warehouse.query("select count(*) from orders", "Count").value == 60

    assert list(tmp_path.iterdir()) == [target.path]
    assert target.path.read_bytes() == before


def test_sql_and_errors_are_masked(target):
    class HideAnn:
        known = True

        def mask_sql(self, text):
            return text.replace("ann", "[masked]")

        mask_error = mask_sql

    with Warehouse(target, SETTINGS) as warehouse, pytest.raises(QueryError) as failed:
        warehouse.mask = HideAnn()
        warehouse.query("select name::int from orders where name = 'ann'", "Cast")

    assert "'[masked]'" in failed.value.message
    assert failed.value.__context__ is None
    assert failed.value.query_id == warehouse.log[0].id
    assert "ann" not in warehouse.log[0].model_dump_json()


def test_slow_and_large_queries_are_stopped(target):
    with Warehouse(target, WarehouseSettings(query_timeout_seconds=0.2)) as warehouse:
        for endless in (
            "sum(hash(range)) from range(1e13::bigint)",
            "* from range(1e13::bigint) where hash(range) = 7",
        ):
            with pytest.raises(QueryError, match=r"over 0\.2 s"):
                warehouse.query(f"select {endless}", "Spin")
    with Warehouse(target, SETTINGS) as warehouse:
        with pytest.raises(QueryError, match="more than 100,000 rows"):
            warehouse.query("select * from range(1e13::bigint)", "Flood")
        assert len(warehouse.query("select * from range(100000)", "Fill").rows) == 100_000


def test_columns_come_from_one_query(target):
    with Warehouse(target, SETTINGS) as warehouse:
        assert list(warehouse.columns(relation("ORDERS")).items()) == [("Id", "BIGINT"), ("name", "VARCHAR")]
        assert warehouse.columns(relation("missing")) is None
        assert len(warehouse.log) == 1


def test_a_view_has_the_columns_that_it_returns_now(target):
    execute(
        target.path,
        "create view recent as select * from orders; create view names as select name from orders",
    )
    execute(target.path, "alter table orders rename name to buyer")

    with Warehouse(target, SETTINGS) as warehouse:
        assert list(warehouse.columns(relation("recent"))) == ["Id", "buyer"]
        assert list(warehouse.columns(relation("names"))) == ["name"]


def test_attachments_and_settings_apply(target, tmp_path):
    execute(tmp_path / "it's raw.duckdb", "create table events as select 7 as id")
    attach = (Attachment(str(tmp_path / "it's raw.duckdb"), "raw"),)

    with Warehouse(
        replace(target, attach=attach, settings={"TimeZone": "Asia/Tokyo"}), SETTINGS
    ) as warehouse:
        sql = "select id, hour(timestamptz '2024-01-01 00:00:00+00') from raw.main.events"
        assert warehouse.query(sql, "Read").one == (7, 9)


def test_a_session_reads_files_relative_to_a_moved_project(library, tmp_path):
    with library("build").copy(tmp_path).session() as session:
        source = session.project.nodes["source.library.files.fines"]
        assert session.warehouse.columns(source.relation) == {"loan_id": "BIGINT", "fine": "DOUBLE"}
        assert session.warehouse.query("select fine from fines", "Read").value == 2.5
        assert session.pii.covers("model.library.loans", "loan status")


def test_a_lock_is_waited_for(target, caplog):
    with writer(target.path) as dbt:
        with pytest.raises(TransientError, match="still locked"):
            Warehouse(target, WarehouseSettings(lock_wait_seconds=0)).__enter__()
        with Warehouse(target, SETTINGS, on_query=dbt.stdin.close) as warehouse:
            assert warehouse.query("select count(*) from orders", "Count").value == 60

    assert caplog.text.count("Waiting for") == 1


def test_a_reader_gives_way_to_a_writer_and_trusts_no_later_answer(target):
    with Warehouse(target, SETTINGS) as warehouse:
        assert warehouse.query("select count(*) from orders", "Count").value == 60
        script = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute('delete from orders where id < 9')"
        with ThreadPoolExecutor() as pool:
            endless = pool.submit(warehouse.query, "select max(range % 7) from range(1e15::bigint)", "Wait")
            subprocess.run([sys.executable, "-c", script, target.path], check=True)
            with pytest.raises(WarehouseChanged, match="gave way"):
                endless.result()
    with Warehouse(target, SETTINGS) as warehouse:
        assert warehouse.query("select count(*) from orders", "Count").value == 51


def test_threads_open_and_close_at_once(target):
    def count(_):
        with Warehouse(target, SETTINGS) as warehouse:
            return warehouse.query("select count(*) from orders", "Count").value

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(count, range(60))) == [60] * 60


def test_a_warehouse_that_cannot_be_opened_says_why(target):
    with pytest.raises(UserError, match="setting `no_such`"):
        Warehouse(replace(target, settings={"no_such": 1}), SETTINGS).__enter__()
    target.path.write_text("not a database" * 1000)
    with pytest.raises(UserError, match="Cannot open the database `shop`"):
        Warehouse(target, SETTINGS).__enter__()
    target.path.unlink()
    with pytest.raises(UserError, match="does not exist"):
        Warehouse(target, SETTINGS).__enter__()
