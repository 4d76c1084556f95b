"""A warehouse with no adapter still gets its case."""

import json

from support.cli import refused, rootcase


def test_a_failure_there_is_filed_from_the_metadata_alone(shop):
    path = shop.root / "target/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["metadata"]["adapter_type"] = "exasol"
    path.write_text(json.dumps(manifest))
    shop.database.unlink()

    ran = rootcase("investigate", "--json", cwd=shop.root, expect=1)
    incidents = json.loads(ran.stdout)["incidents"]
    assert {(each["status"], each["grade"], each["cost"]["warehouse_queries"]) for each in incidents} == {
        ("awaiting_verdict", "unexplained", 0)
    }
    shown = " ".join(rootcase("show", incidents[0]["id"], cwd=shop.root, expect=0).stdout.split())
    assert "Only the catalog's metadata was searched. The warehouse type `exasol` is not supported" in shown
    assert "`exasol` is not supported" in refused("baseline", cwd=shop.root)
