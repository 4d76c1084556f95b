"""DataHub's showcase-ecommerce catalog, read in place from beside the repository."""

from pathlib import Path

import pytest

from rootcase.cases.models.case import now
from rootcase.cases.models.finding import Check
from rootcase.cases.store import Store
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.facts import broken_consumers, gather
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.proof.metadata.causes import explain
from rootcase.scenarios.catalog import get_scenario
from rootcase.scenarios.catalog_fault import pack_index, stage_catalog
from support.cli import refused, rootcase

DATA = Path(__file__).parents[3] / "shared" / "datahub"
SCENARIO = get_scenario("dropped_column")
FAULT = SCENARIO.catalog
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="DataHub's sample data is absent")


@needs_data
def test_the_demo_names_the_column_and_the_dashboards(tmp_path):
    ran = rootcase("demo", SCENARIO.name, "--data", DATA, "--json", cwd=tmp_path, expect=0)
    [incident] = ran.json["incidents"]
    causes = [(cause["asset"], cause["column"], cause["grade"]) for cause in incident["causes"]]
    assert causes == [(FAULT.dataset, FAULT.drop_column, "verified")]
    assert set(SCENARIO.affected) <= set(incident["blast_radius"])
    assert "It reaches the dashboards" in incident["diagnosis"]


@needs_data
def test_no_failure_anywhere_is_blamed_on_an_edge_that_was_dangling(tmp_path):
    catalog = EmbeddedCatalog(Store(tmp_path), "PROD")
    stage_catalog(catalog, FAULT, pack_index(FAULT, DATA), lambda _: None)
    graph, datasets = Graph(catalog), list(catalog.urns("dataset"))
    assert [urn for urn in datasets if broken_consumers(catalog, urn, now())] == [FAULT.dataset]

    def causes(asset, column=None):
        check = Check(id="alarm", kind="assertion", name="alarm", assets=[asset], column=column, at=now())
        [finding] = explain([(check, gather(graph, check))])
        return {(cause.asset, cause.column) for cause in finding.causes}

    dropped = {(FAULT.dataset, FAULT.drop_column)}
    below = graph.walk_columns(dropped, "downstream")
    assert below
    assert all(causes(asset, column) == dropped for asset, column in below)
    assert all(causes(asset) <= dropped for asset in datasets)
    assert causes(next(iter(below))[0], "order_total") == set()


def test_the_demo_asks_for_its_data(tmp_path):
    assert "Give --data" in refused("demo", SCENARIO.name, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
