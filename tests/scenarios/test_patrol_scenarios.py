from datahub.metadata import schema_classes as models

from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import AssetContext, Case, Context
from rootcase.cases.store import Store
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.incidents.metadata_gaps import suggest
from rootcase.scenarios.catalog import get_scenario
from rootcase.scenarios.compare import differences
from support.cli import rootcase

FRAUD, TRIPS = get_scenario("fraud_model"), get_scenario("stale_trips")


def test_the_fraud_demo_finds_four_faults_and_marks_only_the_fraud_model(tmp_path):
    assert len(rootcase("demo", FRAUD.name, "--json", cwd=tmp_path, expect=0).json["incidents"]) == 4
    catalog = EmbeddedCatalog(Store(tmp_path / "rootcase-demo" / ".rootcase"), "PROD")
    notes = catalog.read([*FRAUD.affected, *FRAUD.patrol.spared], models.InstitutionalMemoryClass)
    assert {model: len(found.elements) for model, found in notes.items()} == {FRAUD.affected[0]: 4}


def test_the_trips_demo_ends_in_a_proposal_that_approval_makes_an_assertion(tmp_path):
    rootcase("demo", TRIPS.name, cwd=tmp_path, expect=0)
    folder = tmp_path / "rootcase-demo"
    store = Store(folder / ".rootcase")
    catalog, [case] = EmbeddedCatalog(store, "PROD"), store.list()
    [proposal] = case.proposals
    assert list(catalog.urns("assertion")) == []

    rootcase("approve", proposal.id, cwd=folder, expect=0)
    [info] = catalog.read(list(catalog.urns("assertion")), models.AssertionInfoClass).values()
    every = info.freshnessAssertion.schedule.fixedInterval
    assert info.freshnessAssertion.entity == TRIPS.patrol.alarms[0].origin
    assert (every.multiple, every.unit) == (60, "MINUTE")
    assert suggest(catalog, None, store.get(case.id), case.context) == []


def test_a_wrong_origin_a_missing_proposal_or_a_touched_control_fails_the_demo():
    [control] = FRAUD.patrol.spared
    case = Case(
        id="c1",
        checks=[],
        alarms=[Alarm(detector="freshness", origin="elsewhere", summary="")],
        context=Context(blast_radius=[AssetContext(id=control, urn=control, name="", type="mlModel")]),
    )
    assert f"The blast radius holds {control}." in differences(FRAUD, [case])
    assert [problem.split()[0] for problem in differences(TRIPS, [case])] == ["Missed", "Raised", "No", "The"]
