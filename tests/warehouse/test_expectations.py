import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from rootcase.cases.models.case import Promotion
from rootcase.cases.models.finding import Invariant
from rootcase.config.settings import Settings, WarehouseSettings
from rootcase.errors import TransientError
from rootcase.proof.invariants import rules
from rootcase.proof.invariants.assertions import run_assertions
from rootcase.warehouse.assertions.suites import build_suite, run_suites
from rootcase.warehouse.dbt.profile import Target
from support.nodes import project_of, source

ODD = 'Odd "name" :x {y} %(z)s'
SPACED = "Größe (m) a.b/c-$1 #"
ORDERS = source("Orders", "", pii=["email"])
CUSTOMERS = source("customers", "")
EMPTY = source("empty", "")
MANY = source("many", "")
DROPPED = source("dropped", "")
PROJECT = project_of(ORDERS, CUSTOMERS, EMPTY, MANY, DROPPED)
TABLE = ORDERS.relation.sql
DATA = """
CREATE SCHEMA raw;
CREATE TABLE raw."Orders" (
    "OrderId" INT, "order" INT, condition TEXT, rate REAL, day DATE, email TEXT,
    "Odd ""name"" :x {y} %(z)s" INT);
INSERT INTO raw."Orders" VALUES
    (1, 1, 'new', 0.1, '2024-01-01', 'ada@example.com', 1),
    (1, 1, 'new', 0.1, '2024-01-01', 'bob@example.com', 1),
    (1, 2, 'a :b', 0.5, '2024-01-02', NULL, NULL),
    (NULL, 3, NULL, NULL, NULL, NULL, 2),
    (NULL, 3, 'used', -1, '2024-01-01', NULL, 3);
ALTER TABLE raw."Orders" ADD "Größe (m) a.b/c-$1 #" INT;
UPDATE raw."Orders" SET "Größe (m) a.b/c-$1 #" = "Odd ""name"" :x {y} %(z)s";
CREATE TABLE raw.customers AS SELECT 1 AS id;
CREATE TABLE raw.empty (id INT, other INT);
CREATE TABLE raw.many AS SELECT range // 2 AS id FROM range(1000);
"""


@pytest.fixture
def target(tmp_path):
    with duckdb.connect(tmp_path / "db.duckdb") as connection:
        connection.execute(DATA)
    return Target("dev", "duckdb", tmp_path / "db.duckdb", "db", "main", tmp_path)


def run(target, *invariants, warehouse=None, by=run_suites, **options):
    settings = Settings(
        project_dir=target.project_dir, home=target.project_dir, warehouse=warehouse or WarehouseSettings()
    )
    promotions = [
        Promotion(urn=f"urn:li:assertion:{n}", case_id="c", invariant=rule, suite=build_suite(rule, PROJECT))
        for n, rule in enumerate(invariants)
    ]
    return by(settings, PROJECT, target, promotions, **options)


def custom(sql):
    return Invariant(asset=ORDERS.id, rule="sql", basis="declared", statement="It holds.", sql=sql)


def unique(node, *columns):
    return rules.unique(node, list(columns), "declared")


NATIVE = [
    (unique(ORDERS, "OrderId"), 3),
    (unique(ORDERS, "orderid"), 3),
    (unique(ORDERS, SPACED), 2),
    (unique(ORDERS, "condition"), 2),
    (unique(ORDERS, "OrderId", "order"), 2),
    (unique(ORDERS, "ORDERID", "email"), 0),
    (unique(ORDERS, "condition", SPACED), 2),
    (unique(MANY, "id"), 1000),
    (unique(EMPTY, "id"), 0),
    (unique(EMPTY, "id", "other"), 0),
    (rules.not_null(ORDERS, "OrderId", "declared"), 2),
    (rules.not_null(ORDERS, SPACED, "declared"), 1),
    (rules.not_null(ORDERS, "order", "declared"), 0),
    (rules.not_null(EMPTY, "id", "declared"), 0),
    (rules.accepted_values(ORDERS, "condition", ["new", "a :b"], "declared"), 1),
    (rules.accepted_values(ORDERS, "order", [1, 2], "declared"), 2),
    (rules.accepted_values(ORDERS, "day", ["2024-01-01"], "declared"), 1),
    (rules.between(ORDERS, "rate", 0, 0.1, "declared"), 2),
    (rules.between(ORDERS, "rate", -1e300, 1e300, "declared"), 0),
    (rules.between(ORDERS, "order", None, 2, "declared"), 2),
    (rules.between(EMPTY, "id", 0, None, "declared"), 0),
]
BY_SQL = [
    (rules.not_null(ORDERS, ODD, "declared"), 1),
    (unique(ORDERS, "condition", ODD), 2),
    (unique(ORDERS, ODD), 2),
    (rules.references(ORDERS, ["order"], CUSTOMERS, ["id"], "declared"), 3),
    (custom(f"SELECT * FROM {MANY.relation.sql}"), 1000),
    (custom(f"SELECT {{'a':\"order\"}}, '{{batch}}' FROM {TABLE} WHERE email ~ '[a-z]{{3}}@.*'"), 2),
    (
        custom(
            f"SELECT 1::INT FROM {TABLE} WHERE condition = 'a :b' AND '%(x)s ? \\:' LIKE '\\%%' ESCAPE '\\'"
        ),
        1,
    ),
    (custom(f"WITH o AS (FROM {TABLE}) SELECT * FROM o a JOIN o b ON a.email = b.email; -- done"), 2),
    (custom(f"SELECT * FROM {TABLE} WHERE condition = ';'\n-- nothing"), 0),
]


@pytest.mark.parametrize(("invariant", "violations"), NATIVE + BY_SQL)
def test_gx_counts_the_rows_that_the_invariant_selects(target, invariant, violations):
    (result,) = run(target, invariant)

    assert (result.error, result.violations, result.passed) == (None, violations, violations == 0)
    with duckdb.connect(target.path) as connection:
        assert len(connection.execute(invariant.sql).fetchall()) == violations


def test_simple_rules_become_native_expectations():
    def kinds(cases):
        return {json.loads(build_suite(rule, PROJECT))["expectations"][0]["type"] for rule, _ in cases}

    assert kinds(BY_SQL) == {"unexpected_rows_expectation"}
    assert kinds(NATIVE) == {
        "expect_column_values_to_be_unique",
        "expect_compound_columns_to_be_unique",
        "expect_column_values_to_not_be_null",
        "expect_column_values_to_be_in_set",
        "expect_column_values_to_be_between",
    }


def test_only_more_than_the_tolerated_rows_is_a_failure(target):
    three = unique(ORDERS, "OrderId")
    results = run(target, *(three.model_copy(update={"tolerated": n}) for n in (2, 3)))

    assert [(result.passed, result.violations) for result in results] == [(False, 3), (True, 3)]


@pytest.mark.parametrize(
    ("invariant", "words"),
    [
        (unique(ORDERS, "renamed"), "renamed"),
        (unique(DROPPED, "id"), "dropped"),
        (unique(source("deleted", ""), "id"), "Retire the assertion"),
        (custom("SELECT 'unclosed"), "Parser Error"),
        (custom(f"DELETE FROM {TABLE}"), "Parser Error"),
    ],
)
def test_an_error_is_neither_a_pass_nor_a_violation_and_the_rest_still_run(target, invariant, words):
    broken, after = run(target, invariant.model_copy(update={"tolerated": 99}), unique(ORDERS, "OrderId"))

    assert (broken.passed, broken.violations) == (False, None)
    assert words in broken.error
    assert after.violations == 3


def test_a_second_statement_in_an_invariant_never_runs(target, tmp_path):
    copy = f"COPY (SELECT 1) TO '{tmp_path / 'copy.csv'}'"
    (result,) = run(target, custom(f"SELECT 1) a; {copy}; SELECT 1 FROM (SELECT 1"))

    assert result.error
    assert not (tmp_path / "copy.csv").exists()


def test_a_slow_suite_times_out(target):
    slow = custom("SELECT * FROM range(100000000000) WHERE hash(range) = 1")
    (result,) = run(target, slow, warehouse=WarehouseSettings(query_timeout_seconds=0.2))

    assert result.violations is None
    assert "query_timeout_seconds" in result.error


def test_values_stay_out_of_errors_logs_and_the_terminal(target, capfd, caplog):
    failing_cast = custom(f"SELECT * FROM {TABLE} WHERE email::INT > 0")
    with caplog.at_level(logging.DEBUG):
        results = run(target, failing_cast, rules.between(ORDERS, "email", 0, 1, "declared"), BY_SQL[0][0])

    assert "Conversion Error" in results[0].error
    assert "example.com" not in repr(results) + caplog.text
    assert capfd.readouterr() == ("", "")


def test_a_lock_is_waited_for_and_none_is_left(target):
    hold = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, str(target.path)]
    rule = unique(ORDERS, "OrderId")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(TransientError, match="still locked"):
            run(target, rule, warehouse=WarehouseSettings(lock_wait_seconds=0))
        (result,) = run(target, rule, on_progress=writer.stdin.close)

    assert result.violations == 3
    subprocess.run(command, input=b"", capture_output=True, check=True)


def test_threads_get_their_own_results(target):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda case: run(target, case[0])[0], NATIVE[:8]))

    assert [result.violations for result in results] == [violations for _, violations in NATIVE[:8]]


def test_a_table_with_more_rows_than_a_result_may_have_is_judged(target):
    with duckdb.connect(target.path) as connection:
        connection.execute("INSERT INTO raw.many SELECT 1000 + range FROM range(150000)")
    [result] = run(target, unique(MANY, "id"))
    assert (result.violations, result.error) == (1000, None)


def test_counting_first_changes_no_result(target):
    tolerant = unique(MANY, "id").model_copy(update={"tolerated": 1000})
    invariants = [rule for rule, _ in NATIVE] + [tolerant, unique(DROPPED, "id"), custom("SELECT 1")]
    assert run(target, *invariants, by=run_assertions) == run(target, *invariants)
