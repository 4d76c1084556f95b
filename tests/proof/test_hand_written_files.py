"""Settings, playbooks, profiles, catalog indexes and seeds, as people type them."""

import json
from dataclasses import replace

import duckdb
import pytest

from rootcase.cases.models.case import DbtOptions
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub.importing.files import read_records
from rootcase.errors import UserError
from rootcase.proof.code.seeds import Sheet, as_select
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.warehouse.dbt.profile import load_target
from support.nodes import model, project_of, source
from support.projects import make_project


def accepted(root, values, folder="playbooks"):
    rule = f"{{asset: raw.orders, accepted_values: {{column: code, values: [{values}]}}}}"
    make_project(root, {f"{folder}/Orders.YML": f"name: Orders\ninvariants: [{rule}]"})
    project = replace(project_of(source("orders", "code")), root=root)
    (invariant,) = load_playbooks(project, lambda _: {"code": "VARCHAR"})
    return invariant.sql.partition(" IN ")[2]


def test_names_are_found_in_any_letter_case(tmp_path):
    (tmp_path / "Rootcase.TOML").write_text('[pii]\ntags = ["secret"]')
    assert load_settings(tmp_path, {}).pii.tags == ["secret"]
    assert accepted(tmp_path, "a", folder="Playbooks") == "('a')"


def test_the_accepted_values_of_a_text_column_keep_their_spelling(tmp_path):
    assert accepted(tmp_path, "1.10, TRUE, 7, 'it''s'") == "('1.10', 'TRUE', '7', 'it''s')"


def test_curly_quotes_are_not_taken_for_part_of_a_value(tmp_path):
    with pytest.raises(UserError, match=r"line 2.*“paid” is between curly quotes"):
        accepted(tmp_path, "“paid”")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (r'home = "C:\Users\me"', "path on line 1 with forward slashes"),
        (r'home = "state\new"', "`home` has a control character.*forward slashes"),
        (r'home = "a\u0000"', "`home` has a control character"),
        (f'home = "{"x" * 300}"', "over 255 bytes"),
        ("home = “state”", "curly quotes on line 1"),
    ],
    ids=["drive", "escape", "nul", "long", "curly"],
)
def test_a_mistyped_path_is_refused_with_its_fix(tmp_path, line, message):
    (tmp_path / "rootcase.toml").write_text(line, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        load_settings(tmp_path, {})


def test_a_tilde_that_names_no_user_is_part_of_the_name(tmp_path):
    profile = "shop: {target: dev, outputs: {dev: {type: duckdb, path: ~scratch.duckdb}}}"
    make_project(tmp_path, {"profiles.yml": profile, "rootcase.toml": 'home = "~state"'})
    project = replace(project_of(), root=tmp_path)
    assert load_target(project, DbtOptions(), {}).path == tmp_path / "~scratch.duckdb"
    assert load_settings(tmp_path, {}).home == tmp_path / "~state"


def test_an_index_may_have_backslashes_but_not_lead_out_of_its_folder(tmp_path):
    make_project(tmp_path, {"data/a.json": "[1]", "index.json": json.dumps({"files": ["data\\a.json"]})})
    assert [record for _, record in read_records([tmp_path / "index.json"])] == [1]
    (tmp_path / "index.json").write_text(json.dumps({"files": ["..\\a.json"]}))
    with pytest.raises(UserError, match="own folder"):
        list(read_records([tmp_path / "index.json"]))


def test_a_seed_is_replayed_under_the_names_that_dbt_gave_its_columns():
    before, after = (Sheet.of(f"id, name,id,\n1,{name},2,\n", model("s", None)) for name in "ab")
    stored = {"id": "INTEGER", " name": "VARCHAR", "id_2": "INTEGER", "d": "INTEGER"}
    with duckdb.connect() as db:
        result = db.sql(as_select(before, after, stored))
        assert (result.columns, result.fetchall()) == (list(stored), [(1, "a", 2, None)])
