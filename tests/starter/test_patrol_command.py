"""`rootcase patrol` on an imported catalog, with the real detectors and the embedded Temporal."""

import rootcase as api
from rootcase.cases.models.case import now
from rootcase.cases.store import Store
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.scenarios.catalog import get_scenario
from rootcase.scenarios.estate import stage_estate
from support.cli import refused, rootcase
from support.temporal import filed_incidents

FRAUD = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,fraud_detector_7,PROD)"


def test_four_faults_are_filed_once_and_the_control_model_is_spared(tmp_path):
    scenario = get_scenario("fraud_model")
    stage_estate(EmbeddedCatalog(Store(tmp_path / "scratch"), "PROD"), scenario, tmp_path, now())
    rootcase("catalog", "import", "metadata.json", cwd=tmp_path, expect=0)

    first = rootcase("patrol", "--json", cwd=tmp_path, expect=1).json["incidents"]
    found = [(cause["asset"], cause["column"]) for incident in first for cause in incident["causes"]]
    assert len(first) == len(found) == 4
    assert set(found) == {(alarm.origin, alarm.column) for alarm in scenario.patrol.alarms}
    assert [first[0]["severity"], first[-1]["severity"]] == ["critical", "low"]
    for incident in first:
        assert (incident["status"], incident["grade"]) == ("awaiting_verdict", "verified")
        assert incident["models"] == [FRAUD] and FRAUD in incident["blast_radius"]
        assert not set(scenario.patrol.spared) & set(incident["blast_radius"])

    assert "4 open incidents" in rootcase("patrol", cwd=tmp_path, expect=1).stdout
    made, cases = api.patrol(tmp_path)
    assert made.opened == [] and [case.id for case in cases] == [incident["id"] for incident in first]
    assert filed_incidents(Store(tmp_path / ".rootcase")) == {incident["incident_urn"] for incident in first}
    history = rootcase("patrol", "--history", "--json", cwd=tmp_path, expect=0).json["passes"]
    assert [len(made["opened"]) for made in history] == [0, 0, 4]


def test_a_folder_with_nothing_to_patrol_is_refused_and_left_clean(tmp_path):
    assert "catalog import" in refused("patrol", cwd=tmp_path)
    assert not list(tmp_path.iterdir())
