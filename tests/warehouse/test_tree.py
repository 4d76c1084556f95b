import duckdb
import pytest

from rootcase.warehouse.sql.tree import all_of, column, named, relation, render, text_key, tree, unless


def run(query):
    return duckdb.sql(render(query)).fetchall()


@pytest.mark.parametrize("text", ["it's", '"; select 1; --', "{0} {}", "__slot_0", "a\\'b\n"])
def test_a_text_stays_text_as_a_value_and_as_a_name(text):
    rows = tree("SELECT {}", named(text, text))
    assert run(tree("SELECT {} FROM {} AS t", column(text), rows)) == [(text,)]


def test_a_part_keeps_its_meaning_inside_a_tighter_operator():
    either = tree("TRUE OR FALSE")
    cells = [tree("{} * {}", tree("1 + 2"), -3), all_of([either, tree("FALSE")]), unless(tree("NULL"))]
    assert run(tree("SELECT {}", cells)) == [(-9, False, True)]


def test_a_slot_takes_a_list_a_query_or_a_relation():
    numbers = tree("SELECT * FROM {} AS t(range)", relation("range(4)"))
    select = "SELECT count(*) FROM {0} AS t WHERE range IN ({1}) AND range IN ({0})"
    assert run(tree(select, numbers, [1, 3, 9])) == [(2,)]


def test_a_key_tells_null_from_an_empty_text_and_matches_itself():
    keys = [text_key([tree("NULL"), tree("1")]), text_key([tree("''"), tree("1")])]
    assert run(tree("SELECT {0} = {0}, {0} = {1}", *keys)) == [(True, False)]
