"""A team's whole loop from the command line, with dbt in a venv of its own."""

import subprocess

import pytest

from conformance.incidents import FAULTS
from support import shop
from support.cli import rootcase

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("own_connection")]


def test_from_baseline_to_patrol(site, tmp_path, server):
    def run(*arguments, expect):
        env = {"ROOTCASE_HOME": str(tmp_path), "TEMPORAL_ADDRESS": server.address}
        return rootcase(*arguments, cwd=site.dbt.root, expect=expect, env=env)

    site.holds(shop.DAYS.format(first=0, last=50))
    site.run_dbt("build", expect=0)
    assert "GRANT" in run("doctor", "warehouse", expect=0).stdout.upper()
    run("baseline", expect=0)

    site.more_days(FAULTS["exact copies"])
    site.run_dbt("build", expect=1)
    (case,) = run("investigate", "--json", expect=1).json["incidents"]
    assert [(cause["asset"], cause["kind"], cause["grade"]) for cause in case["causes"]] == [
        ("source.shop.raw.payments", "duplicates", "proven")
    ]
    assert (case["cost"]["warehouse_bytes"] > 0) == hasattr(site.engine, "BYTES")

    model = site.dbt.root / "models/paid.sql"
    written, patch = model.read_text(), run("fix", case["id"], expect=0).stdout
    try:
        subprocess.run(["git", "apply"], input=patch, text=True, cwd=site.dbt.root, check=True)
        site.run_dbt("build", expect=0)
    finally:
        model.write_text(written)
    site.run_dbt("build", expect=1)

    run("ack", case["id"], "--by", "tester", expect=0)
    results = run("validate", "--json", expect=1).json["assertions"]
    assert results and all(each["violations"] and not each["error"] for each in results)

    # The shop's last rows are from long ago.
    alarms = run("patrol", "--json", expect=1).stdout
    assert "freshness" in alarms and "could not be read" not in alarms
