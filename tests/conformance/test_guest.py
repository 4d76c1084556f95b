"""What Rootcase asks of a warehouse, and how it ends when it gets no answer."""

import json
import re
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

from conformance.incidents import FAULTS
from conformance.wire import Wire
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.compile.on_a_copy import CompileError, compile_copy
from rootcase.warehouse.lanes import Visit
from rootcase.warehouse.sql import verbatim
from support.cli import rootcase

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("own_connection")]
ORDERS = "source.shop.raw.orders"


def needs(site, name):
    return getattr(site.engine, name, None) or pytest.skip(f"{site.name} has no {name} to test with")


@contextmanager
def wired(site):
    wire = Wire(site.port)
    try:
        moved = json.loads(json.dumps(site.output).replace(str(site.port), str(wire.port)))
        site.sign_in(**moved)
        yield wire
    finally:
        wire.cut()
        site.sign_in()


@pytest.fixture(scope="module")
def failed(site):
    site.more_days(FAULTS["exact copies"])
    site.run_dbt("test", "--select", "orders_are_paid", expect=1)
    return site


def investigate(site, home, server, **settings):
    """The one incident that is filed, in a home of its own."""
    env = {"ROOTCASE_HOME": str(home), "TEMPORAL_ADDRESS": server.address}
    lines = (f"{table}.{key} = {value}" for table, own in settings.items() for key, value in own.items())
    site.dbt.write({"rootcase.toml": "\n".join(lines)})
    try:
        (case,) = rootcase("investigate", "--json", cwd=site.dbt.root, expect=1, env=env).json["incidents"]
    finally:
        (site.dbt.root / "rootcase.toml").unlink()
    shown = " ".join(rootcase("show", case["id"], cwd=site.dbt.root, expect=0, env=env).stdout.split())
    assert case["status"] == "awaiting_verdict" and case["grade"] != "proven"
    assert not case["ruled_out"] and "Ruled out" not in shown
    return shown


def test_nothing_but_one_select_runs(site):
    site.more_days()
    with site.dbt.session() as session:
        table = session.project.nodes[ORDERS].relation.sql
        for sql in (
            f"delete from {table}",
            f"select 1) as t; delete from {table} where (true",
            "select 1; select 2",
        ):
            for text in (sql, verbatim.query(sql, site.dialect)):
                with pytest.raises(QueryError, match=r"Exactly one SELECT|could not be written"):
                    session.warehouse.query(text, "a write")
        assert session.warehouse.query(f"select count(*) from {table}", "what is left").value == 2200


def test_a_macro_may_read_while_dbt_compiles_and_may_not_write(site):
    site.more_days()
    model = "select {{{{ run_query('{} from ' ~ source('raw', 'orders'))[0][0] | int if execute }}}} as n"
    with site.dbt.session() as session:
        node = session.project.nodes["model.shop.stg_orders"]
        with pytest.raises(CompileError):
            compile_copy(session, [node], {node.path: model.format("delete")}, {})
        compiled = compile_copy(session, [node], {node.path: model.format("select count(*)")}, {})
    assert compiled[node.id].sql == "select 2200 as n"


def test_each_query_carries_its_tag_its_timeout_and_its_cap(site):
    with wired(site) as wire, site.dbt.session() as session:
        session.warehouse.visit = Visit("rootcase-a1b2", 10**9)
        session.warehouse.query("select 7", "seven")
        for words in ("/* rootcase-a1b2 */", *site.engine.CONTROLS):
            assert re.search(re.escape(words).replace(r"\ ", r"\s*"), wire.sent), words


def test_a_query_is_cancelled_with_its_case(site):
    slow, running = needs(site, "SLOW"), needs(site, "running")
    with site.dbt.session() as session:
        seen = []
        session.warehouse.visit = replace(Visit(), cancelled=lambda: seen.append(running(site)) or any(seen))
        with pytest.raises(QueryError):
            session.warehouse.query(verbatim.query(slow, site.dialect), "slow")
    deadline = time.monotonic() + 30
    while running(site):
        assert time.monotonic() < deadline
    assert any(seen)


def test_a_timeout(site, failed, tmp_path, server):
    site.dbt.write(
        {"tests/slow.sql": f"-- {{{{ ref('sales') }}}}\nselect * from ({needs(site, 'SLOW')}) as slow"}
    )
    try:
        site.run_dbt("compile", "--select", "slow", expect=0)
        results = json.loads((path := site.dbt.root / "target/run_results.json").read_text())
        results["results"][0] |= {"status": "fail", "failures": 1}
        path.write_text(json.dumps(results | {"args": results["args"] | {"which": "test"}}))
        shown = investigate(
            site, tmp_path, server, warehouse={"query_timeout_seconds": 3}, search={"max_queries": 12}
        )
    finally:
        (site.dbt.root / "tests/slow.sql").unlink()
        site.run_dbt("test", "--select", "orders_are_paid", expect=1)
    assert "The query ran for over 3 s (`warehouse.query_timeout_seconds`)" in shown


def test_a_lost_connection(failed, tmp_path, server):
    with wired(failed) as wire:
        wire.cut()
        shown = investigate(failed, tmp_path, server)
    assert re.search("Cannot connect to|was lost|Cannot query", shown) and "nothing was ruled out" in shown


def test_a_missing_grant(site, failed, tmp_path, server):
    site.sign_in(**needs(site, "guest")(site))
    try:
        shown = investigate(site, tmp_path, server)
        doctor = rootcase("doctor", "warehouse", cwd=site.dbt.root, expect=0).stdout
    finally:
        site.sign_in()
    assert re.search(r"raw.payments could not be read: Permission Error: .*payments", shown)
    assert "raw.payments" in doctor and "GRANT SELECT ON" in doctor


def test_a_spent_budget(failed, tmp_path, server):
    budget = {"max_gigabytes": 0.0005} if hasattr(failed.engine, "BYTES") else {"max_queries": 9}
    shown = investigate(failed, tmp_path, server, search=budget)
    assert "The search stopped early" in shown and "Not examined in full: orders_are_paid, and " in shown
