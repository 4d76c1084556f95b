"""Patches for faults in tables, applied as a user applies them."""

import subprocess

import pytest

from rootcase.cases.case import Case
from rootcase.cases.finding import Cause
from rootcase.cases.store import Store
from rootcase.connectors.guard.gate import outbound
from rootcase.proof.engine import verify
from rootcase.proof.remedies.files import is_current, patch_of
from rootcase.proof.remedies.plan import plan_remedies
from rootcase.starter.cli import main
from support.shop import Shop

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
    "update raw.orders set total = -total where status = 'returned' and placed_at >= {new}": "cast(-total",
    "alter table raw.orders alter total type varchar using '$' || total": "as decimal(12, 2))",
}
COPIED = "insert into raw.orders select * from raw.orders where id = 17"
LISTED_TWICE = "insert into raw.products values ('SKU-004', 'gifts')"
MORE_FILES = {
    "tests/few_orders.sql": """
        -- 2100 is what the packers can handle.
        select 1 from {{ ref('sales') }} having count(*) > 2100
    """,
    "tests/generic/at_most.sql": """
        {% test at_most(model, rows) %}select 1 from {{ model }} having count(*) > {{ rows }}{% endtest %}
    """,
    "tests/one_row_a_product.sql": """
        select sku from {{ source('raw', 'products') }} group by 1 having count(*) > 1
    """,
    "models/asking.sql": """
        {% set top = run_query('select 500').rows[0][0] if execute else 0 %}
        select id, region from {{ source('raw', 'customers') }} where id < {{ top }}
    """,
    "models/ledger.sql": """
        {{ config(materialized='incremental') }}
        select order_id, placed_at from {{ ref('stg_orders') }}
        {% if is_incremental() %}where placed_at > (select max(placed_at) from {{ this }}){% endif %}
    """,
    "tests/ledger_is_whole.sql": """
        select order_id from {{ ref('stg_orders') }} except select order_id from {{ ref('ledger') }}
    """,
    "models/more.yml": """
        models:
          - name: stg_orders
            data_tests: [{at_most: {arguments: {rows: 2100}}}]
          - name: asking
            columns: [{name: id, data_tests: [unique]}]
    """,
}


@pytest.fixture(scope="module")
def built_larger_shop(built_shop, tmp_path_factory):
    project = built_shop.dbt.copy(tmp_path_factory.mktemp("larger"))
    project.write(MORE_FILES)
    project.dbt("build", expect=0)
    return project


@pytest.fixture
def larger_shop(built_larger_shop, tmp_path):
    return Shop(built_larger_shop.copy(tmp_path / "shop"))


def case_about(shop, *names):
    """The case for only those failing checks whose names start so."""
    checks = [check for check in shop.failing() if check.name.startswith(names)]
    with shop.dbt.session() as session:
        causes = [cause for finding in verify(session, checks, [], shop.baseline) for cause in finding.causes]
    return Case(id="c1", checks=checks, causes=causes)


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


def test_patches_for_two_causes_are_tested_as_one(learned_shop):
    case = case_for(learned_shop, f"{COPIED}; {LISTED_TWICE}")
    assert len(case.causes) == 2
    (fix,) = (remedy for remedy in plan(learned_shop, case) if remedy.is_fix)
    assert [edit.path for edit in fix.patch.files] == ["models/sales.sql", "models/stg_orders.sql"]
    assert any("unique_sales_order_id" in replay.check for replay in fix.replays)
    subprocess.run(["git", "apply"], input=fix.patch.diff.encode(), cwd=learned_shop.dbt.root, check=True)


@pytest.mark.parametrize(("name", "written"), [("few_orders", "count(*) > "), ("at_most", "{rows: ")])
def test_an_outgrown_limit_is_widened(larger_shop, name, written):
    larger_shop.more_days()
    case = case_about(larger_shop, name)
    first, *_ = plan(larger_shop, case)
    assert (first.kind, first.is_fix) == ("update_test", True), first.detail
    (edit,) = first.patch.files
    before = (larger_shop.dbt.root / edit.path).read_text()
    assert edit.text == before.replace(f"{written}2100", written + case.causes[0].facts["wider"])


def test_a_drifted_model_gets_a_full_refresh(larger_shop):
    larger_shop.dbt.sql("delete from ledger where order_id % 50 = 3")
    first, *_ = plan(larger_shop, case_about(larger_shop, "ledger_is_whole"))
    assert (first.kind, first.command) == ("full_refresh", "dbt build --full-refresh -s ledger+")


def test_no_patch_claims_a_check_on_the_source_itself(larger_shop):
    larger_shop.dbt.sql(LISTED_TWICE)
    alone, *_ = plan(larger_shop, case_about(larger_shop, "one_row_a_product"))
    assert alone.patch is None
    assert "reads the faulty table itself" in alone.detail
    fix, *_ = plan(larger_shop, case_about(larger_shop, "one_row_a_product", "unique_sales"))
    assert fix.is_fix, fix.detail
    assert "No edit to a model can clear one_row_a_product" in fix.detail
    assert not any("one_row_a_product" in replay.check for replay in fix.replays)


def test_fix_starts_dbt_for_a_model_that_only_dbt_can_compile(larger_shop, capfdbinary):
    larger_shop.dbt.sql("insert into raw.customers select * from raw.customers where id = 7")
    root, case = larger_shop.dbt.root, case_about(larger_shop, "unique_asking")
    case.remedies = plan(larger_shop, case)
    assert case.remedies[0].patch is None
    assert "`rootcase fix` runs" in case.remedies[0].detail
    Store(root / ".rootcase").add(case)
    status = main(["fix", "c1", "--project", str(root)])
    diff, said = capfdbinary.readouterr()
    assert status == 0, said
    assert b"+++ b/models/asking.sql" in diff


@pytest.mark.parametrize(
    ("comment", "lines_away", "offered"),
    [
        ("-- The email is the buyer's.", 0, True),
        ("-- Ask user7@canary.example", 0, False),
        ("-- Ask user7@canary.example", 5, False),
    ],
)
def test_pii_in_the_file_withholds_a_patch_and_a_plain_comment_does_not(
    learned_shop, comment, lines_away, offered
):
    case, model = case_for(learned_shop, LISTED_TWICE), learned_shop.dbt.root / "models/sales.sql"
    text, line = model.read_text(), "left join {{ source('raw', 'products') }}"
    model.write_text(text.replace(line, comment + "\n" * (lines_away + 1) + line))
    case.remedies = plan(learned_shop, case)
    assert case.remedies[0].is_fix == offered, case.remedies[0].detail
    assert offered or "would show PII" in case.remedies[0].detail
    sent = outbound(case, "github")
    assert "canary" not in sent.model_dump_json()
    assert "canary" in comment or sent.remedies[0].patch == case.remedies[0].patch
