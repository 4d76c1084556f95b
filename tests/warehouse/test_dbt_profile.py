import json
from dataclasses import replace

import pytest

from rootcase.cases.models.case import DbtOptions
from rootcase.errors import UserError
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import Attachment, load_target
from support.library import library as library
from support.projects import make_project

TARGETS = """
    shop:
      target: "{{ env_var('STAGE', 'dev') }}"
      outputs:
        dev: {type: duckdb, path: dev.duckdb, threads: "{{ env_var('UNSET') | as_number }}"}
        ci: {type: duckdb, path: ci.duckdb}
        prod: {type: duckdb, path: "{{ env_var('PROD_PATH') }}"}
    other:
      target: only
      outputs: {only: {type: duckdb, path: other.duckdb}}
"""


def bare(root, profiles):
    make_project(root, {"profiles.yml": profiles})
    return Project("shop", root, root / "target", "duckdb", {})


def one_target(root, fields):
    return bare(
        root, json.dumps({"shop": {"target": "dev", "outputs": {"dev": {"type": "duckdb"} | fields}}})
    )


@pytest.mark.parametrize(
    ("options", "env", "file"),
    [
        ({}, {}, "dev.duckdb"),
        ({}, {"STAGE": "ci"}, "ci.duckdb"),
        ({}, {"DBT_TARGET": "prod", "PROD_PATH": "data/live.db"}, "data/live.db"),
        ({}, {"DBT_ENGINE_TARGET": "ci", "DBT_TARGET": "prod"}, "ci.duckdb"),
        ({"target": "ci"}, {"DBT_TARGET": "prod"}, "ci.duckdb"),
        ({"profile": "other"}, {}, "other.duckdb"),
        ({}, {"DBT_PROFILE": "other"}, "other.duckdb"),
    ],
)
def test_the_target_follows_dbts_precedence(tmp_path, options, env, file):
    assert load_target(bare(tmp_path, TARGETS), DbtOptions(**options), env).path == tmp_path / file


def test_profiles_are_found_by_flag_then_project_then_home(tmp_path):
    project = one_target(tmp_path / "shop", {"path": "project.db"})
    one_target(tmp_path / ".dbt", {"path": "home.db"})
    one_target(tmp_path / "given", {"path": "given.db"})
    env = {"HOME": str(tmp_path)}

    def database(**more):
        return load_target(project, DbtOptions(), env | more).database

    assert database(DBT_PROFILES_DIR=str(tmp_path / "given")) == "given"
    assert database() == "project"
    (project.root / "profiles.yml").unlink()
    assert database() == "home"
    with pytest.raises(UserError, match=r"no profiles\.yml in .*nowhere"):
        database(DBT_PROFILES_DIR="nowhere")


def test_a_moved_project_uses_the_target_of_its_last_run(library, tmp_path):
    project = library("build").copy(tmp_path).load()

    assert load_target(project, DbtOptions()).path == tmp_path / "library.duckdb"
    with pytest.raises(UserError, match="is the database `dev`, but dbt last ran against `library`"):
        load_target(project, DbtOptions(target="dev"))


def test_reads_attachments_aliases_and_settings(tmp_path):
    fields = {
        "path": "main.duckdb",
        "database": "{{ env_var('DB', 'lake') | as_text }}",
        "attach": [{"path": "data/raw.duckdb"}, {"path": "x.duckdb", "alias": "lake"}],
        "settings": {"TimeZone": "{{ env_var('TZ', 'UTC') }}"},
    }
    project = one_target(tmp_path, fields)

    target = load_target(project, DbtOptions(), {})

    assert (target.database, target.settings) == ("main", {"TimeZone": "UTC"})
    assert target.attach == (
        Attachment(str(tmp_path / "data/raw.duckdb"), "raw"),
        Attachment(str(tmp_path / "x.duckdb"), "lake"),
    )
    assert load_target(project, DbtOptions(), {"DB": "renamed"}).database == "renamed"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "in-memory"),
        ({"path": ":memory:"}, "in-memory"),
        ({"path": "md:shop?motherduck_token=hunter2"}, r"remote database \(`md:`\)"),
        ({"type": "exasol"}, "`exasol` is not supported yet.*duckdb"),
        ({"path": "{{ env_var('DB_PATH') }}"}, "environment variable DB_PATH"),
        ({"path": "{{ env_var('A' }}"}, "cannot render `path`"),
        ({"path": "{{ ''.__class__.__mro__ }}"}, "cannot render `path`"),
        ({"path": ["a"]}, "`path` should be text"),
        ({"path": "a.db", "attach": ["b.db"]}, "needs a `path`"),
    ],
)
def test_a_target_that_cannot_be_used_says_why(tmp_path, fields, message):
    with pytest.raises(UserError, match=message) as refused:
        load_target(one_target(tmp_path, fields), DbtOptions(), {})
    assert "hunter2" not in str(refused.value)


def test_unknown_names_list_the_known_ones(tmp_path):
    project = bare(tmp_path, TARGETS)

    with pytest.raises(UserError, match=r"no target `qa`.*dev, ci, prod"):
        load_target(project, DbtOptions(target="qa"), {})
    with pytest.raises(UserError, match=r"no profile `x`.*shop, other"):
        load_target(project, DbtOptions(profile="x"), {})
    with pytest.raises(UserError, match="`oracle` is not supported"):
        load_target(replace(project, adapter="oracle"), DbtOptions(), {})
