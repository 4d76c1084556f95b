import shutil

import pytest

from rootcase.cases.case import DbtOptions
from rootcase.cases.settings import load_settings
from rootcase.cases.store import Store
from rootcase.proof.baseline import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.playbooks import load_playbooks
from rootcase.scenarios.catalog import get_scenario, load_scenarios
from rootcase.scenarios.compare import differences
from rootcase.warehouse.dbt.results import failing_checks, load_run
from rootcase.warehouse.session import open_session
from support.demo import copy_scenario


@pytest.mark.parametrize("playbook", [True, False], ids=["playbook", "no playbook"])
@pytest.mark.parametrize("name", load_scenarios())
def test_the_engine_finds_the_expected_causes(name, playbook, tmp_path):
    folder = copy_scenario(name, tmp_path)
    if not playbook:
        shutil.rmtree(folder / "playbooks")
    settings = load_settings(folder, env={})
    with open_session(settings, DbtOptions()) as session:
        declared = load_playbooks(session.project)
        checks = failing_checks(session.project, load_run(session.project), include_warnings=False)
        findings = verify(session, checks, declared, Baseline(Store(settings.home)))
    assert bool(declared) == playbook
    assert differences(get_scenario(name), findings) == []


@pytest.mark.parametrize("name", load_scenarios())
def test_a_playbook_holds_on_healthy_data(name, tmp_path):
    folder = copy_scenario("healthy", tmp_path)
    shutil.copyfile(get_scenario(name).playbook, folder / "playbooks" / "healthy.yml")
    with open_session(load_settings(folder, env={}), DbtOptions()) as session:
        declared = load_playbooks(session.project)
        broken = [rule.statement for rule in declared if session.warehouse.query(rule.sql, "playbook").rows]
    assert declared
    assert broken == []
