"""Each fixture holds a query and its lineage. DuckDB then checks that the lineage is true."""

from pathlib import Path

import duckdb
import pytest

from support.nodes import lineage_of, project_of, source

# For each column, its value in row i, and a different value.
TABLES = {
    "orders": {
        "id": ("i", "i + 2"),
        "customer_id": ("[3, 1, 7][i % 3 + 1]", "1"),
        "amount": ("i * 10", "100 - i"),
        "status": ("['paid', 'void'][i % 2 + 1]", "NULL::TEXT"),
        "placed_at": ("DATE '2026-01-01' + to_days(i::INT)", "DATE '2020-01-01' - to_days(i::INT)"),
    },
    "customers": {"id": ("i", "i + 3"), "email": ("i || '@example.com'", "'other'")},
    "payments": {"id": ("i", "9 - i"), "order_id": ("i // 2", "i + 3"), "paid": ("i * 5", "NULL::BIGINT")},
    "events": {
        "id": ("i", "i + 9"),
        "payload": ("to_json({'kind': i, 'a': {'b': i}})", "'{}'::JSON"),
        "place": ("{'city': 'c' || i}", "{'city': 'other'}"),
        "items": ("[i, i + 1]", "[0]"),
    },
    "rates": {
        "Rate Code": ("['paid', 'void'][i % 2 + 1]", "'other'"),
        "Rate": ("i", "-i"),
        "valid_from": ("DATE '2025-12-30' + to_days(i::INT)", "TIMESTAMP '2030-01-01'"),
        "valid_to": ("DATE '2026-01-02' + to_days(i::INT)", "TIMESTAMP '2000-01-01'"),
    },
}


def cases(*, runnable=False):
    for path in sorted(Path(__file__).with_name("fixtures").joinpath("lineage").glob("*.sql")):
        if runnable and path.stem == "missing":
            continue
        for block in path.read_text(encoding="utf-8").split("-- case: ")[1:]:
            title, rest = block.split("\n", 1)
            sql, expected = rest.split(";\n", 1)
            lines = [line.removeprefix("-- ") for line in expected.strip().splitlines()]
            yield pytest.param(sql, lines, id=f"{path.stem}: {title}")


@pytest.fixture(scope="module")
def lineage():
    return lineage_of(project_of(*(source(name, ",".join(columns)) for name, columns in TABLES.items())))


def names(refs):
    return ", ".join(f"{ref.asset.rsplit('.', 1)[1]}.{ref.column}" for ref in refs)


def describe(traced):
    for name, d in traced.columns.items():
        assert d.copies <= d.feeds
        parts = {"copies": d.copies, "feeds": d.feeds - d.copies, "steers": d.steers}
        text = "; ".join(f"{word} {names(sorted(refs))}" for word, refs in parts.items() if refs)
        yield f"{name}: {text}".strip()
    if traced.steers:
        yield f"rows: {names(sorted(traced.steers))}"
    for join in traced.joins:
        between = f" between {names(join.between)}" if join.between else ""
        grouped = "" if join.right_raw else " (not raw)"
        yield f"join {names(join.left)} -> {names(join.right)}{between}{grouped}"
    for ref, constants in sorted(traced.literals.items()):
        yield f"literal {names([ref])}: {', '.join(sorted(constants))}"
    if traced.missing:
        yield f"missing: {names(sorted(traced.missing))}"
    if traced.problem:
        yield f"problem: {traced.problem}"


@pytest.mark.parametrize(("sql", "expected"), list(cases()))
def test_lineage(lineage, sql, expected):
    assert list(describe(lineage.of_sql(sql))) == expected


@pytest.fixture(scope="module")
def run():
    """Runs SQL on the tables, with other values in every column for which `keep` is false."""
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("ATTACH ':memory:' AS db; USE db; CREATE SCHEMA raw")

        def run(sql, keep):
            for table, columns in TABLES.items():
                select = ", ".join(f'{v[not keep(table, c.lower())]} AS "{c}"' for c, v in columns.items())
                connection.execute(
                    f"CREATE OR REPLACE TABLE raw.{table} AS SELECT {select} FROM range(1, 7) t(i)"
                )
            result = connection.execute(f"FROM ({sql})")
            return [column[0].lower() for column in result.description], sorted(map(repr, result.fetchall()))

        yield run


@pytest.mark.parametrize(("sql", "expected"), list(cases(runnable=True)))
def test_columns_that_are_not_read_cannot_change_the_result(lineage, run, sql, expected):
    traced = lineage.of_sql(sql)
    reads = lineage.reads(traced)
    columns, rows = run(sql, keep=lambda table, column: True)
    assert columns == list(traced.columns)
    assert rows
    assert run(sql, keep=lambda table, column: column in reads.get(f"source.p.raw.{table}", ()))[1] == rows
