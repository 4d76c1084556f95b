"""Patches for faults in tables, applied as a user applies them."""

import subprocess

import pytest

from rootcase.cases.case import Case
from rootcase.cases.finding import Cause
from rootcase.cases.store import Store
from rootcase.proof.remedies.files import is_current, patch_of
from rootcase.proof.remedies.plan import plan_remedies
from rootcase.starter.cli import main

PATCHED = {
    "insert into raw.payments select * replace (id + 90000 as id) from raw.payments "
    "where paid_at >= {new} and id % 7 = 0": "qualify row_number()",
    "insert into raw.products values ('SKU-004', 'gifts')": "partition by sku",
    "update raw.orders set status = 'Shipped' where status = 'shipped' and placed_at >= {new}": (
        "when 'Shipped' then 'shipped'"
    ),
    "update raw.payments set cents = cents * 100 where method = 'bank' and paid_at >= {new}": "cents / 100",
    "alter table raw.payments rename cents to amount_cents": "amount_cents as cents",
    "update raw.orders set status = 'lost' where id % 13 = 0 and placed_at >= {new}": "returned, lost]",
}
COPIED = "insert into raw.orders select * from raw.orders where id = 17"


def case_for(shop, fault):
    shop.more_days(fault)
    causes = [cause for finding in shop.investigate()[0] for cause in finding.causes]
    return Case(id="c1", checks=shop.failing(), causes=causes)


def plan(shop, case):
    with shop.dbt.session() as session:
        return plan_remedies(session, case, shop.baseline)


@pytest.mark.parametrize(("fault", "written"), PATCHED.items(), ids=PATCHED.values())
def test_a_fault_gets_a_tested_patch(learned_shop, fault, written):
    first, *_ = plan(learned_shop, case_for(learned_shop, fault))
    assert first.is_fix, first.detail
    assert written in first.patch.diff
    assert first.contains_only == (first.kind == "patch_model")


def test_no_patch_invents_values(learned_shop):
    case = case_for(learned_shop, "update raw.products set category = null where sku = 'SKU-009'")
    assert [remedy.kind for remedy in plan(learned_shop, case)] == ["backfill", "add_test"]


def test_fix_prints_a_diff_that_keeps_the_files_style(learned_shop, capfdbinary):
    root, case = learned_shop.dbt.root, case_for(learned_shop, COPIED)
    case.remedies = plan(learned_shop, case)
    Store(root / ".rootcase").add(case)
    model = root / "models/stg_orders.sql"
    comment = "\ufeff-- Not from {{ source('raw', 'orders') }}, café\n"
    saved = (comment + model.read_text().strip()).replace("\n", "\r\n").encode()
    model.write_bytes(saved)
    assert not is_current(root, case.remedies[0].patch)

    assert main(["fix", "c1", "--project", str(root)]) == 0
    diff, said = capfdbinary.readouterr()
    assert model.read_bytes() == saved
    assert b"contains the fault" in b" ".join(said.split())
    subprocess.run(["git", "apply"], input=diff, cwd=root, check=True)
    patched = model.read_bytes()
    assert patched.startswith(saved[: saved.rindex(b"{{")])
    assert patched.endswith(b"select distinct * from {{ source('raw', 'orders') }}\r\n) as orders")
    assert patched.count(b"\n") == patched.count(b"\r\n")

    assert main(["fix", "c1", "--project", str(root)]) == 1
    diff, said = capfdbinary.readouterr()
    assert diff == b""
    assert b"passes without it now" in b" ".join(said.split())
    assert main(["fix", "c1", "--remedy", "other", "--project", str(root)]) == 2


def test_a_patch_that_does_not_clear_the_check_is_not_offered(learned_shop):
    case = case_for(learned_shop, COPIED)
    learned_shop.dbt.sql("insert into raw.orders select * replace (1 as total) from raw.orders where id = 18")
    first, *_ = plan(learned_shop, case)
    assert first.patch is None
    assert "still fails" in first.detail


def test_a_new_file_has_a_patch(tmp_path):
    patch = patch_of(tmp_path, {"my tests/new.sql": "select 1\n"})
    subprocess.run(["git", "apply"], input=patch.diff.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "my tests/new.sql").read_text() == "select 1\n"
    assert not is_current(tmp_path, patch)


def test_metadata_alone_gives_things_to_run():
    kinds = {"failed_job": "restart_job", "dropped_column": "rollback_schema", "stale_table": "backfill"}
    causes = [Cause(asset="urn:li:x", kind=kind, grade="verified", summary="") for kind in kinds]
    remedies = plan_remedies(None, Case(id="c1", checks=[], causes=causes), None)
    assert [remedy.id for remedy in remedies] == list(kinds.values())
