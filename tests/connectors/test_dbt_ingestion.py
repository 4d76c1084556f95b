"""DataHub's own dbt source, run on the demo's artifacts into the fake, before and after Rootcase writes."""

import json
import math
import os
import subprocess
import sys

import pytest
from datahub.metadata import schema_classes as models

from rootcase.activities.delivery.publishing import publish
from rootcase.activities.events.checks import INDEX_PATIENCE, PATIENCE, Describer
from rootcase.cases.models.case import Case, DbtOptions, now
from rootcase.cases.models.finding import Cause
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog, urns
from rootcase.connectors.datahub.facts import describe_dbt_test
from rootcase.connectors.datahub.facts.definitions import definition
from rootcase.connectors.datahub.incidents.writeback import Ledger, file_incident
from rootcase.connectors.datahub.remote import client
from rootcase.starter.server.webhooks import envelopes
from rootcase.starter.server.webhooks.recording import record
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.results import check_of
from support import dbt_ingestion
from support.demo import copy_scenario
from support.events import ASSERTION, assertion_run, change_log, run_completed
from support.fake_datahub import FakeDataHub

ORIGIN = "source.restaurant.pos.payments"
FAILING = "checks_are_paid_in_full"


class Demo:
    def __init__(self, root, hub):
        self.root, self.hub = root, hub
        self.settings = load_settings(root, hub.env)
        self.store = Store(self.settings.home)
        self.project = load_project(root, DbtOptions())

    def artifact(self, name):
        return json.loads((self.root / "target" / name).read_text())

    def ingest(self, manifest=None, results=None, **recipe):
        paths = {}
        for name, changed in (("manifest.json", manifest), ("run_results.json", results)):
            paths[name] = self.root / f"ingested-{name}"
            paths[name].write_text(json.dumps(changed or self.artifact(name)))
        recipe |= {"manifest_path": str(paths["manifest.json"]), "target_platform": "duckdb"}
        recipe |= {"run_results_paths": [str(paths["run_results.json"])]}
        # Its column lineage needs the sqlglot that it pins, and the fake cannot patch lineage.
        recipe |= dict.fromkeys(("infer_dbt_schemas", "include_column_lineage", "incremental_lineage"), False)
        command = [sys.executable, "-P", dbt_ingestion.__file__, json.dumps(recipe)]
        ran = subprocess.run(
            command, env=os.environ | self.hub.env, capture_output=True, text=True, check=False
        )
        assert ran.returncode == 0, ran.stderr[-2000:]

    def assertions(self):
        """What each live one is on."""
        catalog = open_catalog(self.settings, self.store)
        infos = catalog.read(list(catalog.urns("assertion")), models.AssertionInfoClass)
        return {urn: definition(info).entity for urn, info in infos.items()}

    def tests_behind(self, assertions):
        """As they are found with no catalog to ask."""
        env = self.settings.catalog.env
        checks = (describe_dbt_test(self.project, urn, on, env, now()) for urn, on in assertions.items())
        return {check and check.id for check in checks}

    def ingest_skipped_as_failed(self):
        """Returns the ids of the tests that really failed."""
        # Later releases leave a skipped test out. They report a status that they do not know as 1.6.0 did it.
        results = self.artifact("run_results.json")
        for each in results["results"]:
            if each["status"] == "skipped":
                each["status"] = "not run"
        self.ingest(results=results)
        return {each["unique_id"] for each in results["results"] if each["status"] == "fail"}

    def failures(self, index):
        """The events of the failed runs, from one of the envelopes."""
        events = (envelopes.read(json.dumps(both[index]).encode()).event for both in self.runs())
        return [event for event in events if event and event.happened == "failed"]

    def take(self, events, times=1):
        """The checks that would open a case, and the events that are left, as the inbox tries again."""
        failing = set()
        for _ in range(times):
            described, events = Describer(self.settings, self.store, self.project).describe(events)
            failing |= {check.id for each in described for check in each.failing}
        return failing, events

    def runs(self):
        """Each assertion's run as a change log, and as an entity change event."""
        for proposal in self.hub.storage.accepted:
            if proposal["aspectName"] == "assertionRunEvent":
                urn, run = proposal["entityUrn"], json.loads(proposal["aspect"]["value"])
                brief = {"runId": run["runId"], "assertionResult": run["result"]["type"]}
                brief["asserteeUrn"] = run["asserteeUrn"]
                yield (
                    change_log(urn, "assertionRunEvent", run),
                    run_completed(urn, brief, run["timestampMillis"]),
                )

    def marks(self):
        """The sources of Rootcase's tags, on each dataset that has any."""
        tags = {
            urn: (self.hub.aspect(urn, "globalTags") or {}).get("tags", [])
            for urn in self.hub.urns("dataset")
        }
        return {
            urn: tag.get("attribution", {}).get("source")
            for urn in tags
            for tag in tags[urn]
            if tag["tag"] in (urns.ORIGIN_TAG, urns.AFFECTED_TAG)
        }


@pytest.fixture
def demo(tmp_path):
    with FakeDataHub() as hub:
        yield Demo(copy_scenario("double_cash_up", tmp_path), hub)


@pytest.mark.parametrize("env", ["PROD", "DEV"])
def test_ingestion_lands_on_the_assertions_that_were_published(demo, env):
    demo.settings.catalog.env = env
    publish(demo.settings, demo.store, DbtOptions())
    published = demo.assertions()
    tests = [node for node in demo.project.nodes.values() if node.kind == "test"]
    assert any(len(test.parents) > 1 for test in tests)

    demo.ingest(env=env)
    ingested = demo.assertions()
    assert ingested == published
    assert demo.tests_behind(ingested) == {test.id for test in tests}

    publish(demo.settings, demo.store, DbtOptions())
    assert demo.assertions() == published


def test_a_platform_instance_is_part_of_an_assertions_urn(demo):
    recipe = {"platform_instance": "Finance.EU"}
    demo.ingest(**recipe, entities_enabled={"test_definitions": "NO", "test_results": "NO"})
    publish(demo.settings, demo.store, DbtOptions())
    published = demo.assertions()

    demo.ingest(**recipe)
    assert demo.assertions() == published
    tests = {node.id for node in demo.project.nodes.values() if node.kind == "test"}
    assert demo.tests_behind(published) == tests


def test_ingestion_after_a_write_back_leaves_no_tag_behind(demo):
    manifest = demo.artifact("manifest.json")
    for node in (*manifest["nodes"].values(), *manifest["sources"].values()):
        node["tags"] = ["nightly"]  # Ingestion writes the tags of a node only if it has some in dbt.
    demo.ingest(manifest)
    catalog, ledger = open_catalog(demo.settings, demo.store), Ledger()
    cause = Cause(asset=ORIGIN, kind="duplicates", grade="proven", summary="Payments came twice.")
    case = Case(id="c1", status="awaiting_verdict", checks=[check_named(demo, FAILING)], causes=[cause])
    incident = file_incident(catalog, demo.project, case, None, ledger)
    marked = demo.marks()
    assert set(marked.values()) == {incident}

    demo.ingest(manifest)
    assert demo.marks().keys() == marked.keys() and None in demo.marks().values()

    case.status = "resolved"
    file_incident(catalog, demo.project, case, None, ledger)
    assert demo.marks() == {}
    [origin] = demo.hub.aspect(incident, "incidentInfo")["entities"]
    assert demo.hub.aspect(origin, "globalTags")["tags"] == [{"tag": "urn:li:tag:dbt:nightly"}]
    assert demo.hub.aspect(origin, "structuredProperties")["properties"]


def check_named(demo, name):
    return check_of(next(node for node in demo.project.nodes.values() if node.name == name))


@pytest.mark.parametrize("embedded", [False, True])
def test_a_skipped_test_that_is_reported_as_a_failure_is_no_alarm(demo, embedded):
    failed = demo.ingest_skipped_as_failed()
    runs = list(demo.runs())
    reported = [change for _, change in runs if change["event"]["parameters"]["assertionResult"] == "FAILURE"]
    assert len({each["event"]["entityUrn"] for each in reported}) > 2 * len(failed)

    settings = load_settings(demo.root, {}) if embedded else demo.settings
    for index in (0, 1):
        deliveries = [envelopes.read(json.dumps(both[index]).encode()) for both in runs]
        if embedded:
            record(demo.store, open_catalog(settings, demo.store), [c for d in deliveries for c in d.changes])
        events = [each.event for each in deliveries if each.event and each.event.happened == "failed"]
        described, deferred = Describer(settings, demo.store, demo.project).describe(events)
        assert ({check.id for each in described for check in each.failing}, deferred) == (failed, [])


def test_a_failure_that_may_be_a_skipped_test_waits_for_the_catalog_and_its_index(demo, monkeypatch):
    monkeypatch.setattr(client, "PAUSES", ())
    with demo.hub.lagging():
        failed = demo.ingest_skipped_as_failed()
        unsure = demo.failures(1)

        demo.hub.fail(503, math.inf)
        failing, waiting = demo.take(unsure, 2 * INDEX_PATIENCE)
        assert (failing, len(waiting)) == (set(), len(unsure))
        # A change log tells by itself, and only dbt skips.
        assert demo.take(demo.failures(0), PATIENCE + 1) == (failed, [])
        other = envelopes.read(json.dumps(assertion_run("FAILURE", "r1")[1]).encode()).event
        assert demo.take([other], PATIENCE + 1) == ({ASSERTION}, [])

        demo.hub.recover()
        failing, waiting = demo.take(waiting)
        assert (failing, len(waiting)) == (set(), len(unsure))
        # A run that never shows is taken as it was reported.
        failing, left = demo.take(waiting[:1], INDEX_PATIENCE)
        assert (len(failing), left) == (1, [])
    assert demo.take(waiting) == (failed, [])
