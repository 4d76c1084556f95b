import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from rootcase.errors import UserError
from rootcase.warehouse.dbt.results import failing_checks, load_run
from support.library import library as library

LOANS = "model.library.loans"


def failing(built, include_warnings=False):
    project = built.load()
    checks = failing_checks(project, load_run(project), include_warnings)
    return [(check.kind, check.name) for check in checks]


def change(built, artifact, edit):
    path = built.root / "target" / artifact
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))


def keep_only_models(run):
    run["args"]["which"] = "run"
    run["results"] = [result for result in run["results"] if result["unique_id"].startswith("model.")]


@pytest.mark.parametrize("stage", ["build", "test"])
def test_failures_count_and_warnings_only_on_request(library, stage):
    assert failing(library(stage)) == [("test", "unique_loans_id")]
    assert failing(library(stage), True) == [("test", "no_fines"), ("test", "unique_loans_id")]


def test_a_later_freshness_check_adds_its_failure(library):
    assert failing(library("freshness")) == [("freshness", "raw.loans"), ("test", "unique_loans_id")]


def test_a_freshness_failure_is_enough_by_itself(library, tmp_path):
    copy = library("freshness").copy(tmp_path)
    (tmp_path / "target/run_results.json").unlink()

    assert failing(copy) == [("freshness", "raw.loans")]


def test_an_old_freshness_failure_is_ignored(library, tmp_path):
    copy = library("freshness").copy(tmp_path)
    then = (datetime.now(UTC) - timedelta(days=2)).isoformat()
    change(copy, "sources.json", lambda sources: sources["metadata"].update(generated_at=then))

    assert failing(copy) == [("test", "unique_loans_id")]


def test_compiling_a_test_is_not_running_it(library):
    project = library("compile").load()

    with pytest.raises(UserError, match=r"`dbt compile`\) ran no tests"):
        load_run(project)
    assert load_run(project, require_tests=False).results == {}


def test_a_run_without_tests_is_usable_only_if_a_model_errored(library, tmp_path):
    copy = library("build").copy(tmp_path)
    change(copy, "run_results.json", keep_only_models)
    with pytest.raises(UserError, match=r"`dbt run`\) ran no tests"):
        failing(copy)

    change(copy, "run_results.json", lambda run: run["results"][0].update(status="Error", message="Ann"))
    project = copy.load()
    [check] = failing_checks(project, load_run(project))
    assert (check.kind, check.assets, check.message) == ("model", [check.id], "")


def test_no_results_is_an_error_unless_none_are_needed(library, tmp_path):
    copy = library("build").copy(tmp_path)
    (tmp_path / "target/run_results.json").unlink()

    with pytest.raises(UserError, match="no run results"):
        failing(copy)
    assert load_run(copy.load(), require_tests=False).results == {}


@pytest.mark.parametrize("stage", ["build", "test"])
@pytest.mark.parametrize("file", ["models/loans.sql", "models/kept.sql", "tests/no_fines.sql"])
def test_an_edit_after_the_run_makes_it_stale(library, tmp_path, stage, file):
    copy = library(stage).copy(tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text() + " limit 1")

    with pytest.raises(UserError, match=f"stale: {file} was edited.*dbt build"):
        failing(copy)
    assert load_run(copy.load(), require_tests=False).results == {}


def test_removing_a_model_makes_the_run_stale(library, tmp_path):
    copy = library("build").copy(tmp_path)
    (tmp_path / "models/fines.sql").unlink()
    with pytest.raises(UserError, match=r"models/fines\.sql was removed"):
        failing(copy)

    change(copy, "manifest.json", lambda manifest: manifest["nodes"].pop("model.library.fines"))
    with pytest.raises(UserError, match=r"model\.library\.fines, which the project no longer has"):
        failing(copy)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("id > 0", "id > 1"),
        (" where id > 0", ""),
        ("select id,", "select distinct id,"),
        ("with base", "with b"),
    ],
)
def test_an_edit_that_a_later_command_parsed_is_still_stale(library, tmp_path, old, new):
    copy = library("freshness").copy(tmp_path)
    code = (tmp_path / "models/loans.sql").read_text().replace(old, new)
    copy.write({"models/loans.sql": code})
    change(copy, "manifest.json", lambda manifest: manifest["nodes"][LOANS].update(raw_code=code))

    with pytest.raises(UserError, match=r"models/loans\.sql was edited"):
        failing(copy)


def test_saving_a_file_again_is_not_an_edit(library, tmp_path):
    copy = library("build").copy(tmp_path)
    path = tmp_path / "models/loans.sql"
    path.write_bytes(("\ufeff\n" + path.read_text() + "\n\n").replace("\n", "\r\n").encode())
    os.utime(path, (2**32, 2**32))

    assert failing(copy) == [("test", "unique_loans_id")]
