"""The engine's expressions give what they give on DuckDB."""

import json
from datetime import datetime

import duckdb
import pytest

from rootcase.proof.explain.conversions import conversions
from rootcase.proof.replay.replayer import steady
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.profile import format_of
from rootcase.warehouse.sql.tree import cast, column, named, numbered, render, stacked, tree

pytestmark = pytest.mark.long
V = column("v")
TEXTS = ("12", "-3.50", "$1,234.50", "1.234,50", "1740000000", "", "x' y\\", "Müller ", "007", "a_b-c")
TIMES = ("2024-02-29", "2025-02-29", "2025-01-31 23:59:58.5", "13/01/2025 13:05:00", "Feb 3, 2025", "x")
DOCUMENTS = ('{"a": {"b": 2.5}, "c d": "x"}', '{"a": {"e": 1}}')
MOMENT = cast(V, "TIMESTAMP")
READINGS = {
    "formats": ((*TEXTS[1:4], *TEXTS[5:8], TEXTS[-1]), [format_of(V)]),
    "numbers": (TEXTS, list(conversions(V, "DOUBLE").values())),
    "times": (TIMES, [tree("epoch_us({})", each) for each in conversions(V, "TIMESTAMP").values()]),
    "clocks": (
        ("2025-03-09 02:30:00.123456", "1969-12-31 23:00:00"),
        [
            tree("epoch_us({})", MOMENT),
            tree("epoch_us({}) > epoch_us({})", MOMENT, datetime(2025, 3, 9, 2, 30, 0, 123455)),
            tree("epoch_us({} - to_microseconds(7200000000)) // 1000000", MOMENT),
            tree("epoch_us(make_timestamp(epoch_us({}) // 1000 * 1000))", MOMENT),
        ],
    ),
    "matches": (
        TEXTS,
        [
            tree(f"CASE WHEN {test}({{}}, {{}}) THEN 1 ELSE 0 END", V, text)
            for test, text in (("starts_with", "1"), ("ends_with", "ller "), ("regexp_full_match", "12|0"))
        ],
    ),
    "division": (("7", "-7"), [tree(f"CAST({{}} AS BIGINT) {each} 2", V) for each in ("/", "//", "%")]),
    "keys": (
        DOCUMENTS,
        [Field("v", "VARCHAR", "DOUBLE", ("a", "b")).sql, Field("v", "", "VARCHAR", ("c d",)).sql],
    ),
}


def over(texts, cells):
    rows = stacked([tree("SELECT {}, {}", named(i, "i"), named(text, "v")) for i, text in enumerate(texts)])
    return tree("SELECT {} FROM {} AS t ORDER BY t.i", numbered(cells), rows)


@pytest.fixture(scope="module")
def ask(site):
    def rows(texts, cells):
        with site.dbt.session() as session:
            print(session.warehouse.written(over(texts, cells)))
            return session.warehouse.query(over(texts, cells), "an expression").rows

    return rows


@pytest.mark.parametrize("what", READINGS)
def test_values_are_read_alike(ask, what):
    assert ask(*READINGS[what]) == duckdb.sql(render(over(*READINGS[what]))).fetchall()


def test_hashes_tell_rows_apart_and_are_never_negative(ask):
    found = [
        each for row in ask("abcdefgh", [tree("hash({}, 1)", V), tree("hash(1, {})", V)]) for each in row
    ]
    assert len(set(found)) == 16 and min(found) >= 0


def test_floats_are_compared_but_for_their_last_digits(ask):
    (one,), (same,), (other,) = ask(
        ("1234.5", "1234.50000000001", "1234.51"), [steady(cast(V, "DOUBLE"), "DOUBLE")]
    )
    assert one == same != other


def test_a_key_is_set_and_the_rest_of_its_document_kept(ask):
    repaired = Field("v", "VARCHAR", "BIGINT", ("a", "b")).holding(tree("7"))
    assert [json.loads(text) for (text,) in ask(DOCUMENTS, [repaired])] == [
        {"a": {"b": 7}, "c d": "x"},
        {"a": {"b": 7, "e": 1}},
    ]
