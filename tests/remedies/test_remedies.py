"""Patches for faults in tables, applied as a user applies them."""

import subprocess

import pytest

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause
from rootcase.cases.store import Store
from rootcase.connectors.guard.gate import outbound
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.engine import verify
from rootcase.remedies import effects
from rootcase.remedies.editing.files import is_current, patch_of
from rootcase.remedies.plan import plan_remedies
from rootcase.remedies.ranking import rank_remedies
from rootcase.starter.cli import main
from rootcase.warehouse.dbt.results import load_run
from support.projects import make_project
from support.shop import Shop

PATCHED = {
    "insert into raw.payments select * replace (id + 90000 as id) from raw.payments "
    "where paid_at >= {new} and id % 7 = 0": "partition by order_id, method",
    "update raw.orders set status = 'Shipped' where status = 'shipped' and placed_at >= {new}": (
        "when 'Shipped' then 'shipped'"
    ),
    "update raw.payments set cents = cents * 100 where method = 'bank' and paid_at >= {new}": "cents / 100",
    "alter table raw.payments rename cents to amount_cents": "(amount_cents as int) as cents",
    "update raw.orders set total = -total where status = 'returned' and placed_at >= {new}": "else total",
    "alter table raw.orders alter total type varchar using '$' || total": "as decimal(12, 2))",
}
COPIED = "insert into raw.orders select * from raw.orders where id = 17"
LISTED_TWICE = "insert into raw.products select * from raw.products where sku = 'SKU-004'"
NEW_STATUS = "update raw.orders set status = 'lost' where id % 13 = 0 and placed_at >= {new}"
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
CLUB = """
create schema raw;
create table raw.members as
    select i::int as member, ['gold', 'silver'][1 + i % 2] as tier, true as is_current
    from range(1, 201) as r(i);
create table raw.visits as
    select i::int as id, (1 + i % 200)::int as member, i::int as minute,
           ['gym', 'pool'][1 + i % 2] as room, ['card', 'cash'][1 + i // 2 % 2] as paid_by
    from range(1, 801) as r(i);
create table raw.shares as
    select i::int as id, (i // 3)::int as court, [0.5, 0.125, 0.375][1 + i % 3]::double as share
    from range(300) as r(i);
"""
CLUB_FILES = {
    "models/schema.yml": """
        sources:
          - name: raw
            tables: [{name: members}, {name: visits}, {name: shares}]
        models:
          - name: roster
            columns: [{name: member, data_tests: [unique]}]
          - name: latest
            columns: [{name: member, data_tests: [unique]}]
          - name: tiers
            columns:
              - name: tier
                data_tests: [{accepted_values: {name: known_tiers, arguments: {values: [GOLD, SILVER]}}}]
    """,
    "models/tiers.sql": "select upper(tier) as tier from {{ source('raw', 'members') }}",
    "models/roster.sql": "select member, tier from {{ source('raw', 'members') }}",
    "models/latest.sql": """
        select member, id from {{ source('raw', 'visits') }}
        qualify rank() over (partition by member order by minute desc) = 1
    """,
    "models/billed.sql": "select id from {{ source('raw', 'visits') }} where room in ('gym', 'pool')",
    "models/owned.sql": "select court, sum(share) as whole from {{ source('raw', 'shares') }} group by 1",
    "tests/all_billed.sql": """
        select id from {{ source('raw', 'visits') }}
        where room not in ('lobby') and id not in (select id from {{ ref('billed') }})
    """,
    "tests/known_payments.sql": """
        select id from {{ source('raw', 'visits') }} where paid_by not in ('card', 'cash')
    """,
    "tests/fully_owned.sql": """
        -- It fails if whole != 1.
        select * from {{ ref('owned') }} where whole != 1
    """,
}
VISITS = "insert into raw.visits select 800 + i, i, 800 + i, '{}', '{}' from range(1, 21) as r(i)"
FOLLOWED = {
    "insert into raw.members select member, tier, false from raw.members where member <= 5": (
        "Read only the current rows of raw.members",
        "where is_current = true",
    ),
    "insert into raw.visits values (801, 1, 800, 'pool', 'cash')": ("Break the tie in latest", ""),
    "insert into raw.members select 200 + i, 'bronze', true from range(1, 9) as r(i)": (
        "Widen the test known_tiers",
        "[GOLD, SILVER, BRONZE]",
    ),
    VISITS.format("sauna", "card"): ("Handle the new value in billed", ""),
    VISITS.format("gym", "voucher"): ("Widen the test known_payments", "('card', 'cash', 'voucher')"),
    "insert into raw.shares values (300, 100, 0.35), (301, 100, 0.3), (302, 100, 0.35)": (
        "Allow for rounding in the test fully_owned",
        "where abs(whole - 1) > 1e-9 * greatest(abs(whole), 1)",
    ),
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
    assert first.contains_only
    assert first.effects[0].startswith("In ")


@pytest.mark.parametrize(
    "fault",
    [
        "update raw.products set category = null where sku = 'SKU-009'",
        "update raw.orders set id = null where id % 13 = 0 and placed_at >= {new}",
        "insert into raw.products values ('SKU-004', 'gifts')",
    ],
)
def test_no_patch_invents_a_value_or_picks_a_row(learned_shop, fault):
    kinds = {remedy.kind for remedy in plan(learned_shop, case_for(learned_shop, fault))}
    assert kinds - {"add_test"} == {"backfill"}


def test_a_new_value_changes_the_test_and_nothing_else(learned_shop):
    case = case_for(learned_shop, NEW_STATUS)
    (only,) = plan(learned_shop, case)
    assert (only.kind, only.is_fix, only.effects) == ("update_test", True, ["No model's rows."])
    assert "returned, lost]" in only.patch.diff
    (advice,) = plan_remedies(None, case, None)
    assert (advice.kind, advice.patch) == ("update_test", None)
    assert case.causes[0].assumption in advice.detail


def test_a_repair_is_a_patch_only_if_it_is_proven_and_stands_alone(learned_shop):
    case = case_for(learned_shop, COPIED)
    (cause,) = case.causes

    def refusals(**changes):
        case.causes = [cause.model_copy(update=changes)]
        patches = [remedy for remedy in plan(learned_shop, case) if remedy.kind == "patch_model"]
        assert not any(remedy.patch for remedy in patches)
        return " ".join(remedy.detail for remedy in patches)

    def repaired(rest):
        select = f"SELECT * FROM raw.orders AS t {rest}"
        return refusals(repair_sql={cause.asset: select}, facts={"patch": "Mend"})

    assert not refusals(grade="verified")
    assert not refusals(facts={"copy": "row_number() OVER () > 1", "alike": "", "where": "TRUE"})
    assert "another table" in repaired("WHERE id IN (SELECT order_id FROM raw.payments)")
    assert "no short rule" in repaired(f"WHERE id NOT IN ({', '.join(map(str, range(900)))})")
    assert "which of them to keep" in repaired("QUALIFY row_number() OVER (ORDER BY hash(id)) = 1")


def test_effects_count_the_rows_of_each_model_up_to_a_bound(learned_shop, monkeypatch):
    case = case_for(learned_shop, COPIED)
    staged, sales, *_ = plan(learned_shop, case)[0].effects
    assert staged == "In stg_orders, it removes 1 of 2,201 rows."
    assert sales.startswith("In sales, it removes 1 of")
    monkeypatch.setattr(effects, "MAX_MEASURED", 1)
    first, rest = plan(learned_shop, case)[0].effects
    assert first == staged and rest.startswith("Not measured in sales")


@pytest.fixture(scope="module")
def built_club(tmp_path_factory):
    club = Shop(make_project(tmp_path_factory.mktemp("club"), CLUB_FILES, sql=CLUB))
    club.dbt.dbt("build", expect=0)
    with club.dbt.session() as session:
        record_baseline(session, load_run(session.project), club.baseline)
    return club


@pytest.mark.parametrize(("change", "expected"), FOLLOWED.items(), ids=[e[0] for e in FOLLOWED.values()])
def test_the_code_follows_valid_data(built_club, tmp_path, change, expected):
    club, (title, written) = Shop(built_club.dbt.copy(tmp_path / "club")), expected
    club.dbt.sql(change)
    (finding,), _ = club.investigate()
    case = Case(id="c1", checks=club.failing(), causes=finding.causes)
    (only,) = rank_remedies(Store(tmp_path), case, plan(club, case))
    assert (only.title, only.is_fix, only.contains_only) == (title, bool(written), False), only.detail
    assert written in only.patch.diff if written else finding.causes[0].next_step in only.detail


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
    assert b"is a workaround" in b" ".join(said.split())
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
