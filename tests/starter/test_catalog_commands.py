from pathlib import Path

import pytest

from rootcase.scenarios.benchmark import column_lineage
from support.cli import refused, rootcase
from support.estate import table
from support.fake_datahub import FakeDataHub

SHARED = Path(__file__).parents[2].parent / "shared" / "datahub"
needs_samples = pytest.mark.skipif(not SHARED.is_dir(), reason="DataHub's sample files are absent.")


def walk(folder, *arguments, env=None):
    return rootcase("lineage", *arguments, "--json", cwd=folder, expect=0, env=env).json["assets"]


@needs_samples
def test_the_showcase_is_imported_and_walked_without_a_dbt_project(tmp_path):
    files = sorted((SHARED / "showcase-ecommerce").glob("*.json"))
    imported = rootcase("catalog", "import", *files, "--json", cwd=tmp_path, expect=0).json
    assert sum(imported["skipped"].values()) == 188

    orders = table("b2fd91.order_entry_db.order_entry.orders", "postgres")
    boards = [
        asset["hops"] for asset in walk(tmp_path, orders, "--downstream") if asset["type"] == "dashboard"
    ]
    assert boards == [7, 9, 9]
    shown = walk(tmp_path, orders, "--downstream", "--column", "order_mode")
    assert sum(asset["name"] == "Order Entry Dashboard" for asset in shown) == 2
    assert "could mean 3 assets" in refused("lineage", "orders", "--upstream", cwd=tmp_path)
    assert "order_mode" in refused("lineage", orders, "--downstream", "--column", "order_mod", cwd=tmp_path)


@needs_samples
def test_snapshots_go_to_the_configured_server(tmp_path):
    with FakeDataHub() as hub:
        env = {"DATAHUB_GMS_URL": hub.url, "DATAHUB_GMS_TOKEN": hub.token}
        rootcase("catalog", "import", *(SHARED / "feast").glob("*.json"), cwd=tmp_path, expect=0, env=env)
        (source,) = walk(tmp_path, "conv_rate", "--upstream", env=env)

    assert (source["urn"], source["hops"]) == (table("data.driver_stats_with_string.parquet", "file"), 1)
    assert "catalog is empty" in refused("lineage", "conv_rate", "--upstream", cwd=tmp_path)


def test_mistakes_are_explained(tmp_path):
    assert "--downstream or --upstream" in refused("lineage", "orders", cwd=tmp_path)
    assert "gone.json" in refused("catalog", "import", "gone.json", cwd=tmp_path)
    assert "column_lineage" in refused("bench", "--only", "nothing", cwd=tmp_path)


def test_the_benchmark_walks_five_hops_of_a_small_catalog(tmp_path):
    measured = column_lineage.run(tmp_path, (10,) * 7)

    assert len(measured.runs) == 2 * column_lineage.WALKS + 1
    assert measured.figures["columns_reached"] >= column_lineage.HOPS


def test_lineage_publishes_the_dbt_project_first(shop):
    assets = walk(shop.root, "raw.orders", "--downstream")

    assert [(asset["name"], asset["hops"]) for asset in assets] == [("order_lines", 1), ("weekly_report", 2)]
    assert len(walk(shop.root, assets[1]["id"], "--upstream", "--depth", 1)) == 1
