import json

import duckdb
import pytest

from rootcase.errors import UserError
from rootcase.scenarios import stage
from rootcase.scenarios.catalog import get_scenario, load_scenarios
from rootcase.scenarios.faults import remove_fault
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE, Build, name_of, run_dbt
from rootcase.warehouse.demo.generator import load_next
from support.demo import copy_healthy, copy_scenario


def statuses(folder):
    results = json.loads((folder / "target" / "run_results.json").read_text())["results"]
    return {name_of(result["unique_id"]): result["status"] for result in results}


@pytest.mark.parametrize("name", load_scenarios())
def test_each_fault_fails_its_check(name, tmp_path):
    found = statuses(copy_scenario(name, tmp_path))
    check = get_scenario(name).check
    assert "error" not in found.values()
    if check:
        assert found[check] == "fail"
    else:
        assert not {"fail", "skipped", "warn"} & set(found.values())


def test_the_tip_reconciliation_blocks_payroll(tmp_path):
    found = statuses(copy_scenario("tip_reconciliation", tmp_path))
    assert found["fct_payroll"] == found["rpt_payroll_export"] == "skipped"


def test_undone_and_a_month_on_the_build_is_green_whatever_the_users_dbt_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("DBT_TARGET", "production")
    monkeypatch.setenv("DBT_TARGET_PATH", "elsewhere")
    folder = copy_scenario("tip_reconciliation", tmp_path)
    remove_fault(folder)
    load_next(folder / WAREHOUSE_FILE, 30)
    build = stage.build_green(folder)
    assert {"tip_pool_matches_settlements", "rpt_payroll_export"} <= build.passed


def test_a_build_that_goes_the_wrong_way_is_an_error(tmp_path, monkeypatch):
    other = Build(frozenset({"other"}), frozenset(), frozenset({"stg_tips"}), "Failure in test other")
    monkeypatch.setattr(stage, "run_dbt", lambda *_: other)
    with pytest.raises(UserError, match=r"should build green(.|\n)*Failure in test other"):
        stage.play(copy_healthy(tmp_path), get_scenario("healthy"))
    with pytest.raises(UserError, match="should fail checks_are_paid_in_full"):
        stage.play(tmp_path, get_scenario("double_cash_up"))


def test_undo_takes_the_fault_out_before_it_builds(tmp_path, monkeypatch):
    def repeated_items(folder, _):
        with duckdb.connect(folder / WAREHOUSE_FILE, read_only=True) as db:
            return db.sql("select menu_item_id from pos.menu_items group by 1 having count(*) > 1").fetchall()

    folder = copy_scenario("menu_fanout", tmp_path)
    monkeypatch.setattr(stage, "build_green", repeated_items)
    assert len(repeated_items(folder, None)) == 1
    assert stage.undo(folder) == []


def test_the_hook_runs_between_the_healthy_build_and_the_new_days(tmp_path, monkeypatch):
    green = Build(frozenset(), frozenset(), frozenset({"stg_tips"}), "")
    monkeypatch.setattr(stage, "run_dbt", lambda *_: green)
    steps = []
    stage.stage(
        tmp_path, get_scenario("healthy"), playbook=False, on_step=steps.append, on_healthy=steps.append
    )
    assert "green" in steps[1]
    assert steps[2] == tmp_path
    assert "new days" in steps[3]
    assert not (tmp_path / "playbooks").exists()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="not an empty folder"):
        stage.prepare(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_dbt_that_cannot_start_is_quoted(tmp_path):
    with pytest.raises(UserError, match=r"could not run(.|\n)*dbt_project.yml"):
        run_dbt(tmp_path, "build")
