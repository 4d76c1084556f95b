import json
import shutil

import pytest

from rootcase.cases.models.case import DbtOptions
from rootcase.errors import UserError
from rootcase.warehouse.dbt.nodes import Freshness
from rootcase.warehouse.dbt.project import load_project
from support.library import library as library


def named(project, prefix):
    [node] = [node for node in project.nodes.values() if node.name.startswith(prefix)]
    return node


def test_reads_assets_and_leaves_out_the_rest(library):
    project = library("build").load()

    assert {node.label for node in project.nodes.values() if node.kind != "test"} == {
        *("raw.loans", "files.fines", "books", "history", "report", "shelf"),
        *("kept", "tidy", "loans", "fines", "titles_v1", "titles_v2"),
    }
    assert project.upstream("exposure.library.report") == [
        "source.library.raw.loans",
        *(f"model.library.{name}" for name in ("kept", "tidy", "loans")),
        "exposure.library.report",
    ]
    assert project.nodes["model.library.loans"].relation.sql == '"library"."main"."all_loans"'
    assert project.nodes["model.library.kept"].relation is None
    assert project.nodes["source.library.files.fines"].relation.sql == "'data/fines.csv'"
    assert project.nodes["seed.library.books"].source_code == "id,title\n1,Emma\n2,Dune\n"


def test_reads_owners_tags_and_freshness(library):
    nodes = library("build").load().nodes
    source, model = nodes["source.library.raw.loans"], nodes["model.library.loans"]

    assert source.owners == ("Ingest", "data@example.com")
    assert source.tags == ("landed",)
    assert source.freshness == Freshness("loaded_at", 7200)
    assert model.owners == ("Front desk",)
    assert nodes["exposure.library.report"].owners == ("bi@example.com",)
    status = model.columns["loan status"]
    assert (status.name, status.tags, status.meta) == ("Loan Status", ("pii",), {"kind": "state"})


def test_reads_how_each_test_decides(library):
    project = library("build").load()

    quoted = named(project, "not_null").test
    assert (quoted.generic, quoted.column, quoted.where) == ("not_null", "Loan Status", "id > 0")
    assert named(project, "source_relationships").test.attached_to == "source.library.raw.loans"
    singular = named(project, "no_fines").test
    assert (singular.generic, singular.severity) == (None, "warn")


@pytest.mark.parametrize("stage", ["test", "freshness"])
def test_compiled_sql_survives_commands_that_drop_it(library, stage):
    built, later = library("build").load(), library(stage).load()

    for node in built.nodes.values():
        if node.kind in ("model", "test"):
            assert later.nodes[node.id].sql.split() == node.sql.split(), node.id


def test_generic_tests_are_found_in_the_compiled_folder(library, tmp_path):
    copy = library("freshness").copy(tmp_path)
    (tmp_path / "target/run_results.json").unlink()

    assert "having count(*) > 1" in named(copy.load(), "unique_loans").sql


def test_ephemeral_sql_is_recovered_from_a_consumer(library, tmp_path):
    copy = library("freshness").copy(tmp_path)
    for name in ("kept", "tidy"):
        (tmp_path / f"target/compiled/library/models/{name}.sql").unlink()

    nodes = copy.load().nodes

    assert nodes["model.library.kept"].sql == """select * from "library"."raw"."loans" where status != ')'"""
    assert len(copy.sql(nodes["model.library.tidy"].sql)) == 2


def test_plain_models_need_no_compiled_file(library, tmp_path):
    copy = library("test").copy(tmp_path)
    shutil.rmtree(tmp_path / "target/compiled")

    nodes = copy.load().nodes

    assert nodes["model.library.titles.v1"].sql == 'select title from "library"."main"."books"'
    assert nodes["model.library.fines"].sql.strip() == "select * from 'data/fines.csv'"
    assert nodes["model.library.loans"].sql is None


def test_paths_written_on_windows_are_understood(library, tmp_path):
    copy = library("test").copy(tmp_path)
    path = tmp_path / "target/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["nodes"]["model.library.loans"]["original_file_path"] = "models\\loans.sql"
    path.write_text(json.dumps(manifest))

    node = copy.load().nodes["model.library.loans"]

    assert node.path == "models/loans.sql"
    assert "2 as n2" in node.sql


@pytest.mark.parametrize(
    ("option", "env", "line"),
    [
        ("out", {"DBT_TARGET_PATH": "no"}, "target-path: nor"),
        (None, {"DBT_TARGET_PATH": "out"}, "target-path: nor"),
        (None, {"DBT_ENGINE_TARGET_PATH": "out"}, ""),
        (None, {"OUT": "out"}, "target-path: \"{{ env_var('OUT') }}\""),
    ],
)
def test_target_path_follows_dbts_precedence(library, tmp_path, option, env, line):
    library("build").copy(tmp_path).write({"dbt_project.yml": f"name: library\n{line}\n"})
    (tmp_path / "target").rename(tmp_path / "out")

    assert load_project(tmp_path, DbtOptions(target_path=option), env).target_dir == tmp_path / "out"


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("dbt_project.yml", "name: other", "from the project `library`, not `other`"),
        ("target/manifest.json", None, "no dbt artifacts.*dbt build"),
        ("target/manifest.json", '{"metadata": {"dbt', "manifest.json is cut off"),
        ("target/manifest.json", "[]", "not as dbt writes it"),
        ("target/manifest.json", '{"metadata": {}, "nodes": {"a": {}}}', "lacks 'resource_type'"),
        ("target/run_results.json", "", "run_results.json is cut off"),
        ("target/run_results.json", '{"metadata": {}, "results": [1]}', "not as dbt writes it"),
    ],
)
def test_bad_input_names_the_cause(library, tmp_path, file, text, message):
    copy = library("build").copy(tmp_path)
    if text is None:
        (tmp_path / file).unlink()
    else:
        copy.write({file: text})

    with pytest.raises(UserError, match=message):
        copy.load()
