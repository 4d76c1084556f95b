"""`rootcase check` says on this warehouse what it says on DuckDB."""

import shutil
import subprocess

import pytest

from support import shop
from support.cli import rootcase

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("own_connection")]


def checked(root, home):
    who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    model = root / "models/stg_orders.sql"
    written = model.read_text()
    try:
        for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
            subprocess.run(["git", *who, *command], cwd=root, check=True, capture_output=True)
        edited = written.replace(" total,", " case when id < 7 then total + 1 else total end as total,")
        model.write_text(edited + "where id <> 11\n")
        (root / "models/sales.sql").touch()  # So that dbt itself compiles it.
        found = rootcase("check", "--json", cwd=root, expect=1, env={"ROOTCASE_HOME": str(home)}).json
    finally:
        model.write_text(written)
        shutil.rmtree(root / ".git")
    assert not found["not_replayed"] and "canary" not in str(found)
    rows = [(c["model"], c["summary"], len(c["examples"])) for c in found["changed"]]
    return found["would_fail"], [(c["rows"], c["hunks"], c["isolated"]) for c in found["causes"]], rows


def test_an_edit_is_replayed(site, reference, tmp_path):
    site.holds(shop.DAYS.format(first=0, last=50))
    site.run_dbt("build", expect=0)
    expected = checked(reference.dbt.root, tmp_path / "one")
    assert expected[0] == ["test.shop.orders_are_paid"]
    assert checked(site.dbt.root, tmp_path / "other") == expected
