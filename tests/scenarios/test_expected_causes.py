import shutil

import pytest

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.scenarios.catalog import get_scenario, load_scenarios
from rootcase.scenarios.compare import differences
from rootcase.warehouse.dbt.results import failing_checks, load_run
from rootcase.warehouse.session import open_session
from support.demo import copy_baseline, copy_scenario

pytestmark = pytest.mark.long
SCENARIOS = load_scenarios()
# A changed model shows only against its earlier SQL, and a copy of the demo has no git history.
WITHOUT_EDITS = [name for name, each in SCENARIOS.items() if not (each.fault and each.fault.edits)]
AIDS = [(name, aids) for name in SCENARIOS for aids in ("playbook and baseline", "baseline")]


@pytest.mark.parametrize(("name", "aids"), AIDS + [(name, "nothing") for name in WITHOUT_EDITS])
def test_the_engine_finds_the_expected_causes(name, aids, tmp_path):
    folder = copy_scenario(name, tmp_path)
    playbook = "playbook" in aids
    if "baseline" in aids:
        copy_baseline(folder)
    if not playbook:
        shutil.rmtree(folder / "playbooks")
    settings = load_settings(folder, env={})
    with open_session(settings, DbtOptions()) as session:
        declared = load_playbooks(session.project)
        checks = failing_checks(session.project, load_run(session.project), include_warnings=False)
        findings = verify(session, checks, declared, Baseline(Store(settings.home)))
    assert bool(declared) == playbook
    assert differences(get_scenario(name), findings) == []


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_playbook_holds_on_healthy_data(name, tmp_path):
    folder = copy_scenario("healthy", tmp_path)
    shutil.copyfile(get_scenario(name).playbook, folder / "playbooks" / "healthy.yml")
    with open_session(load_settings(folder, env={}), DbtOptions()) as session:
        declared = load_playbooks(session.project)
        broken = [rule.statement for rule in declared if session.warehouse.query(rule.sql, "playbook").rows]
    assert declared
    assert broken == []
