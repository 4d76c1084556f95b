"""Each demo scenario's patch, applied with git and built by real dbt."""

import json
import subprocess

import duckdb
import pytest

from rootcase.cases.models.case import Case
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.remedies.plan import plan_remedies
from rootcase.scenarios.catalog import get_scenario
from rootcase.warehouse.dbt.results import failing_checks, load_run
from support.demo import copy_baseline, copy_scenario
from support.projects import DbtProject

pytestmark = pytest.mark.long
SOURCES = {
    "double_cash_up": "pos.payments",
    "menu_fanout": "pos.menu_items",
    "reopened_check": "pos.check_items",
    "tip_reconciliation": "pos.tips",
}


def planned(name, folder):
    project = DbtProject(copy_baseline(copy_scenario(name, folder)), "restaurant")
    baseline = Baseline(Store(load_settings(folder, env={}).home))
    with project.session() as session:
        checks = failing_checks(session.project, load_run(session.project), include_warnings=False)
        (finding,) = verify(session, checks, load_playbooks(session.project), baseline)
        case = Case(id=name, checks=checks, causes=finding.causes)
        return plan_remedies(session, case, baseline), session.target.path


def patch_for(name, folder):
    (first, *_), warehouse = planned(name, folder)
    assert first.is_fix and first.effects, (name, first.detail)
    return first.patch.diff, warehouse


def test_null_keys_get_no_patch(tmp_path):
    remedies, _ = planned("badgeless_shifts", tmp_path / "badgeless_shifts")
    assert remedies[0].kind == "backfill" and not any(remedy.is_fix for remedy in remedies)


def test_the_patches_turn_the_checks_green(tmp_path):
    """To run dbt only once, one project gets every scenario's faulty table and every patch."""
    patches = {name: patch_for(name, tmp_path / name) for name in ("silent_filter", *SOURCES)}
    project = DbtProject(tmp_path / "silent_filter", "restaurant")
    with duckdb.connect(patches["silent_filter"][1]) as connection:
        for name, table in SOURCES.items():
            connection.execute(
                f"attach '{patches[name][1]}' as faulty (read_only); "
                f"create or replace table {table} as from faulty.{table}; detach faulty"
            )
    for diff, _ in patches.values():
        subprocess.run(["git", "apply", "-C1"], input=diff.encode(), cwd=project.root, check=True)

    checks = {get_scenario(name).check for name in patches}
    selected = [f"+{check}" for check in sorted(checks)]
    project.dbt("build", "--full-refresh", "--indirect-selection", "empty", "-s", *selected, expect=0)
    results = json.loads((project.root / "target/run_results.json").read_text())["results"]
    assert {each["unique_id"].split(".")[2] for each in results if each["status"] == "pass"} >= checks
