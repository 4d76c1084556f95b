"""The text work behind a revert, which needs no dbt."""

import duckdb
import pytest

from rootcase.proof.code.git import Edit, Repository, undone
from rootcase.proof.code.seeds import Sheet, as_select, changed_cells, changed_rows
from rootcase.proof.code.text import carry_over, changed_column, diff, same_sql
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.template import Template
from support.edited import commit, git


@pytest.mark.parametrize(
    ("before", "after", "column"),
    [
        ("select a, b as Net from t", "select a, -b as Net from t", "Net"),
        ("select a, b from t", "select a + 1 as a, b + 1 as b from t", None),
        ("select a, b from t", "select a, b + 1 as b from t where a", None),
        ("select a, b from t", "select a, b + 1 as b, c from t", "b"),
        (
            "with c as (select 1 as x) select x as y from c",
            "with c as (select 2 as x) select x as y from c",
            "y",
        ),
        ("with c as (select 1 as x) select * from c", "with c as (select 2 as x) select * from c", "x"),
        ("select a from t", "select a from (", None),
    ],
)
def test_the_changed_column(before, after, column):
    assert changed_column(before, after) == column


def test_only_comments_space_and_keyword_case_are_the_same():
    sql = Template(("select 'a b' as x from t",))
    assert same_sql(sql, Template(("-- why\nSELECT  'a b' as x /* what */ FROM t",)))
    assert not same_sql(sql, Template(("select 'a  b' as x from t",)))
    assert not same_sql(sql, Template(("select 'A b' as x from t",)))


def test_an_edit_is_carried_over_only_where_that_is_certain():
    source, sql = "select {{ f() }} / 10 from {{ g() }}", "select a / 10 from t"
    assert carry_over(source, sql, source.replace("10", "100")) == "select a / 100 from t"
    assert carry_over(source, sql, source.replace("f()", "h()")) is None
    looped = "select {% for c in f() %}x, {% endfor %} 1"
    assert carry_over(looped, "select x,  1", looped.replace("x,", "y,")) is None


def test_one_edit_is_undone_beside_a_later_one_but_not_under_it():
    edit = Edit("m.sql", "a\nb\nc", "a\nB\nc")
    assert undone(edit, "a\nB\nC") == "a\nb\nC"
    assert undone(edit, "a\nX\nc") is None


def test_git_lists_edits_but_not_the_creation(tmp_path):
    assert Repository(tmp_path).edits({"m é.sql": "1"}) == []
    git(tmp_path, "init")
    for text in "123":
        (tmp_path / "m é.sql").write_bytes(f"{text}\r\n".encode())
        commit(tmp_path)
    edits = Repository(tmp_path).edits({"m é.sql": "4"})
    found = [(edit.before, edit.after, edit.latest, edit.commit is None) for edit in edits]
    assert found == [("3", "4", True, True), ("2", "3", True, False), ("1", "2", False, False)]


def test_a_seeds_earlier_rows_survive_an_edit_that_changed_the_type():
    seed = Node("seed.shop.rates", "seed", "rates")
    before, after = Sheet.of("code,rate\nit's,0.15\nb,", seed), Sheet.of("code,rate\nit's,15\nb,", seed)
    assert changed_cells(before, after) == "rate"
    select = as_select(before, after, {"code": "VARCHAR", "rate": "INTEGER"})
    assert duckdb.connect().execute(select).fetchall() == [("it's", 0.15), ("b", None)]


@pytest.mark.parametrize("types, changed", [({}, 0), ({"rate": "varchar"}, 2)])
def test_trailing_zeros_change_a_seed_only_where_they_are_text(types, changed):
    seed = Node("seed.shop.rates", "seed", "rates", config={"column_types": types})
    before, after = (Sheet.of(text, seed) for text in ("rate\n2.40\n1.00\n10", "rate\n2.4\n1.0\n10"))
    assert changed_rows(before, after) == changed


def test_a_new_files_diff_removes_nothing():
    assert diff("a.sql", "", "select 1").splitlines()[2:] == ["@@ -0,0 +1 @@", "+select 1"]
