"""Changed code and drifted tables, on one project that real dbt built before and after."""

import pytest

from rootcase.cases.models.case import Case
from rootcase.cases.store import Store
from rootcase.cases.wording import label
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.code.earlier import code_is_known
from rootcase.proof.inquiry import Inquiry
from rootcase.remedies.plan import plan_remedies
from rootcase.starter.cli import main
from rootcase.warehouse.dbt.compile import on_a_copy
from rootcase.warehouse.dbt.results import check_of
from support.edited import Edited, commit
from support.projects import DbtProject

CHANGES = {
    "edited_is": ("edited", "dollars", "code_change", "+    cents / 10 as dollars"),
    "by_macro_is": ("macro.shop.dollars", None, "code_change", "+{% macro dollars(c) %}{{ c }} / 10{%"),
    "by_var_is": ("by_var", "dollars", "code_change", "+  per_dollar: 10"),
    "asking_edited_is": ("asking_edited", "dollars", "code_change", "-    cents / 100 as dollars"),
    "private_is": ("private", "dollars", "code_change", " where email <> '[masked]'"),
    "swapped_is": ("swapped", None, "code_change", "-select * from {{ ref('old_parent') }}"),
    "erroring": ("erroring", "dollars", "code_change", "+    pence / 100"),
    "uncompiled": ("uncompiled", None, "code_change", "-    cents / 100"),
    "seeded_is": ("rates", "rate", "seed_change", "+b,0.1"),
    "tightened": ("tightened", None, "check_change", "max(dollars) > 9"),
    "accepted_values": (
        "accepted_values_coded_code__a__b",
        None,
        "check_change",
        "-    values: ['a', 'b', 'c']",
    ),
    "not_null": ("not_null_coded_dollars", None, "check_change", "+    error_if: '> 5'"),
}


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    return Edited.build(tmp_path_factory.mktemp("edited"))


@pytest.fixture
def no_dbt(monkeypatch):
    monkeypatch.setattr(on_a_copy, "find_dbt", lambda root: None)


@pytest.fixture
def own(edited, tmp_path):
    """A copy to change, with no cache of compiled SQL."""
    DbtProject(edited.folder).copy(tmp_path)
    for cached in tmp_path.glob("repo/shop/.rootcase/cases.db*"):
        cached.unlink()
    return Edited(DbtProject(tmp_path / "repo" / "shop"), edited.commit)


def named(finding):
    return [(label(cause.asset), cause.column, cause.kind, cause.grade) for cause in finding.causes]


@pytest.mark.parametrize("history", ["baseline", "state", "git"])
@pytest.mark.parametrize("check", CHANGES)
def test_a_change_is_proven_with_no_dbt_run(edited, no_dbt, check, history):
    *cause, line = CHANGES[check]
    finding, log = edited.investigate(check, history)
    assert named(finding) == [(*cause, "proven")], finding.causes[0].caveat
    change = finding.causes[0].change
    assert line in change.diff
    assert (change.commit, change.author) == (edited.commit, "Data team")
    assert "canary" not in finding.model_dump_json() + "".join(query.model_dump_json() for query in log)


def test_the_baseline_is_enough_with_no_git(edited, no_dbt, monkeypatch):
    monkeypatch.setenv("PATH", "")
    finding, _ = edited.investigate("private_is", "baseline")
    assert named(finding) == [("private", "dollars", "code_change", "proven")]
    assert finding.causes[0].change.commit is None
    assert "No commit is known" in finding.causes[0].history


def test_code_is_known_from_any_of_the_three_sources(edited, monkeypatch):
    def known(home, **options):
        with edited.dbt.session(**options) as session:
            check = check_of(session.project.nodes["test.shop.edited_is_cheap"])
            return code_is_known(Inquiry(session, [check], [], Baseline(Store(edited.folder / home))))

    assert known("empty")
    monkeypatch.setenv("PATH", "")
    assert known("baseline") and known("empty", state=str(edited.folder / "state" / "manifest.json"))
    assert not known("empty") and not known("empty", state="target")


def test_an_edit_to_comments_is_ruled_out_with_no_query(edited, no_dbt):
    finding, _ = edited.investigate("tightened", "git")
    (cosmetic,) = (each for each in finding.ruled_out if each.asset == "model.shop.plain")
    assert "comments and white space" in cosmetic.reason and not cosmetic.queries


def test_an_older_commit_is_reverted_alone_and_named(own, no_dbt):
    file = own.dbt.root / "models/edited.sql"
    text = file.read_text()
    file.write_text(text.replace("    code", "    lower(code) as code"))
    commit(own.dbt.root)
    file.write_text(text.replace("    code", "    code -- as it is"))
    commit(own.dbt.root)
    file.write_text(text)
    for history in ("git", "baseline"):
        (cause,) = own.investigate("edited_is", history)[0].causes
        assert (cause.column, cause.grade, cause.change.commit) == ("dollars", "proven", own.commit)


def test_dbt_separates_two_changes_once_and_touches_nothing(own, monkeypatch):
    files = {path: path.read_bytes() for path in own.dbt.root.rglob("*") if path.is_file()}
    finding, _ = own.investigate("asking_is", "baseline")
    assert named(finding) == [("macro.shop.asked_dollars", None, "code_change", "proven")], finding.limits
    assert all(path.read_bytes() == content for path, content in files.items())
    monkeypatch.setattr(on_a_copy, "find_dbt", lambda root: None)
    assert named(own.investigate("asking_is", "baseline")[0]) == named(finding)


def test_with_no_dbt_the_case_says_what_was_not_tested(own, no_dbt):
    finding, _ = own.investigate("asking_is", "git")
    assert finding.grade != "proven"
    assert any("macro asked_dollars" in limit and "it takes dbt" in limit for limit in finding.limits)
    finding, _ = own.investigate("windowed_is", "git")
    assert any("full refresh: it takes dbt" in limit for limit in finding.limits)


@pytest.mark.parametrize("history", ["baseline", "git"])
def test_a_seed_with_pii_is_never_kept_or_shown(edited, no_dbt, history):
    finding, log = edited.investigate("staffed_is", history)
    assert named(finding) == [("staff", None, "seed_change", "verified")]
    assert "+[line 3, withheld]" in finding.causes[0].change.diff
    assert "canary" not in finding.model_dump_json() + "".join(query.model_dump_json() for query in log)
    assert not any(b"canary" in file.read_bytes() for file in (edited.folder / "baseline").iterdir())


@pytest.mark.parametrize("history", ["baseline", "git"])
def test_late_rows_are_drift_and_the_harmless_edit_is_not_blamed(edited, no_dbt, history):
    finding, _ = edited.investigate("late_is", history)
    assert named(finding) == [("late", None, "incremental_drift", "proven")]
    assert finding.causes[0].rows == 5
    assert "dbt build --full-refresh -s late" in finding.causes[0].next_step


def test_a_lost_unique_key_is_drift_with_its_diff(edited, no_dbt):
    finding, _ = edited.investigate("unique_rekeyed", "baseline")
    assert named(finding) == [("rekeyed", None, "incremental_drift", "proven")]
    assert finding.causes[0].rows == 20 and "unique_key" in finding.causes[0].change.diff


def test_a_source_fault_above_an_incremental_model_is_the_sources(edited, no_dbt):
    finding, _ = edited.investigate("unique_copied", "baseline")
    assert named(finding) == [("raw.copied", None, "duplicates", "proven")]


def test_a_branch_that_never_reads_the_model_is_still_incremental(edited, no_dbt):
    finding, _ = edited.investigate("recent_is", "git")
    assert named(finding) == [("recent", None, "incremental_drift", "proven")]


def test_a_state_with_no_manifest_is_refused(edited, capsys):
    assert main(["investigate", "--project", str(edited.dbt.root), "--state", "nowhere"]) == 2
    assert "There is no manifest" in capsys.readouterr().err


def test_dbt_gives_the_full_refresh_that_nothing_else_can(edited):
    finding, _ = edited.investigate("windowed_is", "baseline")
    assert named(finding) == [("windowed", None, "incremental_drift", "proven")], finding.limits


def test_a_table_that_was_edited_by_hand(edited, no_dbt):
    finding, _ = edited.investigate("by_hand_is", "baseline")
    assert named(finding) == [("by_hand", None, "stale_table", "proven")]
    assert finding.causes[0].rows == 2


REVERTED = {
    "by_macro_is": "+{% macro dollars(c) %}{{ c }} / 100",
    "by_var_is": "+  per_dollar: 100",
    "seeded_is": "+b,0.01",
    "accepted_values": "values: [a, b, c]",
    "private_is": None,
}


@pytest.mark.parametrize(("name", "written"), REVERTED.items())
def test_a_change_is_reverted_by_a_tested_patch_unless_it_holds_pii(edited, name, written):
    finding, _ = edited.investigate(name, "baseline")
    with edited.dbt.session() as session:
        checks = [check_of(session.project.nodes[check]) for check in finding.checks]
        case = Case(id="c1", checks=checks, causes=finding.causes)
        first, *_ = plan_remedies(session, case, Baseline(Store(edited.folder / "baseline")))
    assert (first.kind, first.is_fix) == ("revert", bool(written)), first.detail
    assert written in first.patch.diff if written else "PII" in first.detail
    assert "canary" not in first.model_dump_json()
