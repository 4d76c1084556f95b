"""What every adapter must do, as far as it shows without its warehouse. `tests/conformance` runs the SQL."""

import subprocess
import sys

import pytest
import sqlglot

from rootcase.config.settings import WarehouseSettings
from rootcase.errors import UnsupportedWarehouse
from rootcase.proof.invariants import rules
from rootcase.warehouse.connection import Warehouse
from rootcase.warehouse.dbt.nodes import Node, Project, Relation
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.drivers.adapter import Type
from rootcase.warehouse.drivers.protocol import Declined, Untranslated, adapter_of, supported
from rootcase.warehouse.drivers.through_dbt import CHILD
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.rendering import rendered
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import column, tree

SERVERS = [name for name in supported() if name != "duckdb"]
COLUMNS = {"ID": Type("BIGINT"), "Note": Type("VARCHAR")}


def written(name, sql):
    return rendered(sql, adapter_of(name), lambda _: COLUMNS)


@pytest.mark.parametrize("name", SERVERS)
def test_a_stored_rule_finds_its_table_and_columns_and_keeps_its_text(name, tmp_path):
    dialect, text = adapter_of(name).dialect, "it's \\ -- {0} // `x`"
    table = sqlglot.table("orders", "raw", "db", quoted=name != "snowflake").sql(dialect)
    node = Node("source.p.raw.orders", "source", "orders", relation=Relation("db", "raw", "orders", table))
    flag = tree("{} // 2 = 1 AND {} <> {}", column("id"), column("note"), text)
    template = Template.of(
        rules.flagged(node, "", flag, "learned", []).sql,
        None,
        Project("p", tmp_path, tmp_path, name, {node.id: node}),
    )

    found = sqlglot.parse_one(written(name, template.render({})), dialect)
    assert template.assets == {node.id}
    assert {each.name for each in found.find_all(sqlglot.exp.Column)} == {"ID", "Note"}
    assert text in {each.name for each in found.find_all(sqlglot.exp.Literal)}


@pytest.mark.parametrize("name", SERVERS)
@pytest.mark.parametrize(
    "sql", ["delete from orders", "select 1; drop table orders", "select 1) as t where (true"]
)
def test_nothing_but_one_select_is_written(name, sql):
    for text in (sql, verbatim.query(sql, adapter_of(name).dialect)):
        with pytest.raises((Declined, Untranslated)):
            written(name, text)


@pytest.mark.parametrize("name", SERVERS)
def test_a_function_that_nobody_spelled_is_refused(name):
    with pytest.raises(Untranslated, match="jaccard"):
        written(name, "select jaccard('a', 'b')")


@pytest.mark.parametrize(
    "name, message, kind",
    [
        ("snowflake", "ProgrammingError: 000630 (57014): Statement reached its statement timeout", "timeout"),
        (
            "snowflake",
            "ProgrammingError: 002003 (42S02): Object 'A.B' does not exist or not authorized.",
            "Permission",
        ),
        (
            "bigquery",
            "Forbidden: 403 Access Denied: Table p:d.t: User does not have permission",
            "Permission",
        ),
        ("bigquery", "InternalServerError: 500 Query exceeded limit for bytes billed: 1000.", "budget"),
        (
            "bigquery",
            "BadRequest: 400 Cannot query over table 'p.d.t' without a filter over column(s) "
            "'_PARTITIONDATE', '_PARTITIONTIME' that can be used for partition elimination",
            "partition",
        ),
        (
            "databricks",
            "ServerOperationError: [INSUFFICIENT_PERMISSIONS] User does not have SELECT",
            "Permission",
        ),
        ("redshift", "ProgrammingError: {'S': 'ERROR', 'C': '57014', 'M': 'Query cancelled'}", "timeout"),
    ],
)
def test_the_meaning_of_a_message_that_no_stand_in_gives(name, message, kind):
    assert adapter_of(name).meaning(message)[0] == kind


def test_dbts_python_needs_none_of_our_libraries():
    names = [name for name in SERVERS if adapter_of(name).through_dbt]
    script = (
        f"import runpy; own = runpy.run_path({str(CHILD)!r})['_own']; [own('adapters.' + n) for n in {names}]"
    )
    subprocess.run([sys.executable, "-I", "-S", "-B", "-c", script], check=True)


def test_a_dbt_without_the_adapter_is_named(tmp_path):
    (tmp_path / "profiles.yml").write_text("{}")
    target = Target("dev", "databricks", tmp_path, "db", "raw", tmp_path, profile={"profiles_dir": tmp_path})
    for each, where in ((None, "any dbt on PATH"), (sys.executable, sys.executable)):
        with pytest.raises(UnsupportedWarehouse, match=f"dbt-databricks is not installed for {where}"):
            Warehouse(target, WarehouseSettings(dbt_python=each)).__enter__()
