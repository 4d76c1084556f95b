from dataclasses import replace

import pytest

from rootcase.errors import UserError
from rootcase.proof.invariants.playbooks import load_playbooks
from support.library import library as library

HEAD = "name: Loans\ninvariants:\n  - asset: {asset}\n    meaning: It matters.\n    "


@pytest.fixture(scope="module")
def project(library):
    return library("build").load()


@pytest.fixture
def load(project, tmp_path):
    def write_and_load(rule, asset="raw.loans", encoding="utf-8", columns=None):
        (tmp_path / "playbooks").mkdir(exist_ok=True)
        (tmp_path / "playbooks/loans.yml").write_text(HEAD.format(asset=asset) + rule, encoding=encoding)
        return load_playbooks(replace(project, root=tmp_path), lambda _: columns)

    return write_and_load


def test_playbooks_are_optional(project):
    assert load_playbooks(project) == []


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("unique: id", True),
        ("unique: [id, book_id]", False),
        ("not_null: status", False),
        ("accepted_values: {column: status, values: [out, NO, 7, it's]}", True),
        ("accepted_values: {column: status, values: [out, back]}", False),
        ("between: {column: book_id, max: 1}", True),
        ("between: {column: book_id, min: 0, max: 2}", False),
        ("references: {column: book_id, to: books, field: id}", False),
        ("references: {column: book_id, to: ref('shelf'), field: id}", True),
        ("expression: id = book_id -- one each", True),
        ("expression: id <= book_id and status != '{{'", False),
        ("sql: select * from {{ source('raw', 'loans') }} join {{ref(\"books\")}} using (id); -- all", True),
        ("sql: select * from {{ ref('loans') }} where id > 5", False),
    ],
)
def test_each_rule_selects_the_rows_that_break_it(library, load, rule, broken):
    [invariant] = load(rule, encoding="utf-16")

    assert (invariant.basis, invariant.meaning) == ("declared", "It matters.")
    assert bool(library("build").sql(f"select * from ({invariant.sql})")) is broken


@pytest.mark.parametrize(
    ("name", "asset"),
    [
        ("loans", "model.library.loans"),
        ("Raw.Loans", "source.library.raw.loans"),
        ("seed.library.books", "seed.library.books"),
        ("history", "snapshot.library.history"),
        ("titles", "model.library.titles.v2"),
        ("titles_v1", "model.library.titles.v1"),
        ("shelves.shelf", "model.shelves.shelf"),
    ],
)
def test_assets_go_by_the_names_that_dbt_uses(load, name, asset):
    assert load("unique: id", asset=name)[0].asset == asset


@pytest.mark.parametrize(
    ("asset", "rule", "message"),
    [
        (
            "lons",
            "unique: id",
            "line 3, `invariants[0].asset`: the project has no asset `lons`. Did you mean",
        ),
        ("kept", "unique: id", "line 3, `invariants[0].asset`: `kept` is ephemeral"),
        ("loans", "uniqe: id", "line 5, `invariants[0].uniqe`: no such field here. Did you mean `unique`?"),
        ("loans", "", "line 3, `invariants[0]`: needs exactly one rule"),
        ("loans", "unique: id\n    not_null: id", "has `unique` and `not_null`"),
        ("loans", "unique: []", "line 5, `invariants[0].unique`"),
        ("loans", "not_null: [a, b]", "line 5, `invariants[0].not_null`: should be a valid string"),
        ("loans", "between:\n      column: id\n      min: low", "line 7, `invariants[0].between.min`"),
        ("loans", "between: {column: id, min: 2, max: 1}", "`min` is above `max`"),
        ("loans", "between: {min: 2}", "line 5, `invariants[0].between.column`: this field is required"),
        ("loans", "accepted_values: {column: id, values: [[1]]}", "values[0]`: should be text"),
        ("loans", "references: {column: id, to: nothing, field: id}", "`invariants[0].references.to`"),
        ("loans", "sql: delete from loans", "line 5, `invariants[0].sql`: Exactly one SELECT"),
        ("loans", "sql: select 1; select 2", "has 2 statements"),
        ("loans", "sql: select from where", "syntax error"),
        ("loans", "sql: select {{ var('x') }}", "has Jinja that playbooks do not run"),
        ("loans", "sql: select * from {{ ref('gone') }}", "no asset `gone`"),
        ("loans", "expression: id > 0) or (true", "closes a bracket"),
        ("loans", "expression: status = 'out", "not closed"),
        ("loans", "unique: id\n    asset: books", "line 6: `asset` is given twice"),
        pytest.param("loans", "unique: id #" + "x" * 300_000, "over the limit of 256 KB", id="large"),
    ],
)
def test_a_mistake_is_shown_by_file_line_and_field(load, asset, rule, message):
    with pytest.raises(UserError, match=r"loans\.yml") as refused:
        load(rule, asset=asset)
    assert message in str(refused.value)


def test_columns_are_checked_against_the_warehouse(load):
    columns = {"Id": "VARCHAR", "loaded_at": "TIMESTAMP"}

    with pytest.raises(UserError, match=r"line 5, .*has no column `loded_at`. Did you mean `loaded_at`"):
        load("not_null: loded_at", columns=columns)
    with pytest.raises(UserError, match=r"between\.column.* is TIMESTAMP"):
        load("between: {column: loaded_at, min: 1}", columns=columns)
    assert load("accepted_values: {column: id, values: [1, 2]}", columns=columns)[0].values == ["1", "2"]


def test_a_column_that_the_project_reads_may_be_missing(load):
    assert load("not_null: status", columns={"id": "INTEGER"})[0].columns == ["status"]
