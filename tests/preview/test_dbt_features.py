"""`check` with unit tests, seeds, packages, hooks, and tables that lag."""

import shutil

import pytest

from support.edits_to_check import changed_lines, check, commit, edit, really_fails


@pytest.mark.parametrize(
    ("path", "old", "new", "failing"),
    [
        ("models/club.yml", "due: 8", "due: 9", "unit_test.shop.dues.doubles"),
        ("../shared code/macros/due.sql", "* 2", "* 3", "unit_test.shop.dues.doubles"),
        ("seeds/plans.csv", "fee\n0,10\n1,20", "fee,vip\n0,10,0\n1,20,1", "seed.shop.plans"),
        ("seeds/plans.csv", "1,20", "1,free", "seed.shop.plans"),
        ("models/raffle.sql", "id, day,", "id, day / 2 as day,", "model.shop.raffle"),
    ],
)
def test_unit_tests_seeds_types_and_local_packages_fail_as_in_dbt(club, path, old, new, failing):
    edit(club, path, old, new)
    assert set(check(club).would_fail) == really_fails(club) == {failing}


def test_the_line_that_fails_a_unit_test_is_named(club):
    edit(club, "models/dues.sql", "m.id,", "m.id + 1 as id,", "m.day,", "m.day + 0 as day,")
    (cause,) = check(club).causes
    assert (cause.name, changed_lines(cause)) == ("doubles", ["-m.id,", "+m.id + 1 as id,"])


def test_a_seed_takes_a_new_type_only_on_a_full_refresh(club):
    edit(club, "dbt_project.yml", "profile: shop", "profile: shop\nseeds: {+column_types: {fee: varchar}}")
    found = check(club)
    assert (found.would_fail, found.would_fail_on_full_refresh[0]) == ([], "model.shop.dues")


def test_a_test_under_its_error_threshold_would_warn(club):
    edit(club, "models/dues.sql", "m.day,", "m.day + 1 as day,")
    found = check(club)
    assert (found.status, found.would_warn) == (0, ["test.shop.few_late"])


def test_what_differs_on_every_run_is_not_laid_to_the_edit(club):
    edit(club, "models/raffle.sql", "id, day,", "id, day + 0 as day,")
    assert {(each.identical, *each.unsteady) for each in check(club).changed} == {(True, "ticket")}


def test_a_moved_table_is_no_edit_to_those_that_read_it(club):
    edit(club, "models/members.sql", "config(", "config(alias='people', ")
    found = check(club)
    assert (found.status, found.edited) == (0, ["model.shop.members"])


@pytest.mark.parametrize(
    ("merged", "read", "artifacts"),
    [("day, 1 as one", "m.one as day,", False), ("day - 5 as day", "m.day + 5 as day,", True)],
)
def test_a_table_that_lags_behind_the_base_is_replayed_too(club, merged, read, artifacts):
    edit(club, "models/members.sql", "plan, day", f"plan, {merged}")
    commit(club)
    if not artifacts:
        shutil.rmtree(club.root / "target")
    edit(club, "models/dues.sql", "m.day,", read)
    found = check(club)
    assert (found.status, found.would_warn) == (0, [])


def test_an_edit_below_a_model_that_does_not_run_is_no_pass(club):
    edit(club, "models/members.sql", "plan, day", "plan, day, nothing")
    commit(club)
    edit(club, "models/dues.sql", "m.day,", "m.day + 9 as day,")
    found = check(club)
    assert found.status == 2 and "model.shop.dues" in {each.id for each in found.not_replayed}


def test_an_edited_hook_is_no_pass(club):
    edit(club, "models/dues.sql", "config(", "config(post_hook='analyze nothing', ")
    edit(club, "dbt_project.yml", "profile: shop", "profile: shop\non-run-end: [select nothing]")
    club.write({"macros/unused.sql": "{% macro unused() %}{% endmacro %}"})
    found = check(club)
    assert {each.id for each in found.not_replayed} == {"model.shop.dues", "on-run-end"}
    assert found.edited == ["macro.shop.unused", "model.shop.dues"]
