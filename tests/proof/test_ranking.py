"""The order of remedies: how it is trained, and what an installation adds to it."""

import json
import shutil

import numpy as np
import pytest
from temporalio.testing import ActivityEnvironment

from rootcase.activities.messages import Approval, Choice
from rootcase.activities.proposals_approval import ApprovalActivities
from rootcase.activities.remedies import remedy_proposal
from rootcase.cases.case import Case
from rootcase.cases.finding import Cause, Check, Replay
from rootcase.cases.policy import outcomes
from rootcase.cases.proposal import Decision
from rootcase.cases.remedy import Patch, Remedy
from rootcase.cases.runners import RemedySettings
from rootcase.cases.settings import load_settings
from rootcase.cases.store import Store
from rootcase.proof.remedies.bandit import Arm
from rootcase.proof.remedies.features import features_of
from rootcase.proof.remedies.ranking import rank_remedies
from rootcase.scenarios.injector.change import Origin, Truth
from rootcase.scenarios.injector.kinds import KINDS
from rootcase.scenarios.injector.staging import open_keep
from rootcase.scenarios.training.episodes import train
from rootcase.scenarios.training.report import report
from rootcase.scenarios.training.rewards import Measured, Trial, add_sound_rows, works
from rootcase.starter.cli import main

ORDERS = "source.shop.raw.orders"
CHECK = Check(id="test.shop.totals", kind="test", name="totals", assets=["model.shop.sales"])
TESTED = {
    "patch": Patch(diff="+", files=[]),
    "replays": [Replay(check=CHECK.id, before=3, after=0, passes=True)],
}


def case_of(fault="duplicates", kinds=("patch_model", "backfill", "add_test"), case_id="c1", tested=True):
    cause = Cause(asset=ORDERS, kind=fault, grade="proven", summary="Wrong.")
    remedies = [
        Remedy(id=k, kind=k, cause=cause.key, title=k, **(TESTED if tested and k == "patch_model" else {}))
        for k in kinds
    ]
    return Case(id=case_id, status="awaiting_verdict", checks=[CHECK], causes=[cause], remedies=remedies)


def incident(fault, working):
    return Measured(id=fault, trials=[Trial(case=case_of(fault, tested=False), working=working)])


def order(store, case):
    return [remedy.id for remedy in rank_remedies(store, case, case.remedies)]


@pytest.fixture
def steps(tmp_path):
    settings = load_settings(tmp_path, {})
    runners = {"backfill": {"command": ["true"]}, "patch_model": {"webhook": "http://127.0.0.1/unused"}}
    settings.remedies = RemedySettings(run=runners)
    store, case = Store(tmp_path / ".rootcase"), case_of()
    case.remedies = rank_remedies(store, case, case.remedies)
    case.proposals = [remedy_proposal(case, remedy) for remedy in case.remedies[:2]]
    store.add(case)
    return ApprovalActivities(settings, store)


def decide(steps, kind, decision):
    [proposal] = [each for each in steps.store.get("c1").proposals if each.value == kind]
    ActivityEnvironment().run(steps.decide, Choice("c1", Decision(proposal=proposal.id, decision=decision)))


def recheck(steps, kind, passes, status="applied"):
    with steps.store.edit("c1") as (case, _):
        [proposal] = [each for each in case.proposals if each.value == kind]
        proposal.status, proposal.recheck = status, ""
    steps._measure = lambda _: (passes, "Measured.")
    ActivityEnvironment().run(steps.recheck, Approval("c1", proposal.id))


def signals(steps, kind):
    return sorted(outcome.signal for outcome in outcomes(steps.store, kind))


def test_an_arm_is_a_weighted_ridge_regression():
    random, names = np.random.default_rng(1), np.array(list("abcd"))
    x, y, w = random.integers(0, 2, (30, 4)), random.random(30), random.random(30)
    arm = Arm(names, ridge=2.0)
    for row, reward, weight in zip(x, y, w, strict=True):
        arm.update(list(names[row == 1]), reward, weight)
    solved = np.linalg.solve(2 * np.eye(4) + (x.T * w) @ x, (x.T * w) @ y)
    assert list(arm.weights.values()) == pytest.approx(solved)


def test_training_learns_what_no_fixed_order_can():
    incidents = [incident("scale", ["patch_model"]), incident("nulls", ["backfill"])]
    prior = train(incidents, 100, seed=1)
    result = report(prior, [*incidents, incident("clock_shift", [])])
    assert (result.held_out, result.solvable) == (3, 2)
    assert (result.first_works["policy"], result.first_works["best_fixed"]) == (2, 1)
    assert prior == train(incidents, 100, seed=1)
    assert "shop" not in prior.model_dump_json()


def test_an_episode_learns_only_about_the_remedy_that_it_chose():
    assert len(train([incident("scale", ["patch_model", "backfill"])], 1, seed=1).weights) == 1


def test_the_context_does_not_show_whether_a_patch_passed():
    passed, failed = case_of(), case_of(tested=False)
    assert features_of(passed, passed.remedies[0]) == features_of(failed, failed.remedies[0])


def test_a_patch_that_failed_its_replay_ranks_below_a_backfill(tmp_path):
    assert order(Store(tmp_path), case_of()) == ["patch_model", "backfill", "add_test"]
    assert order(Store(tmp_path), case_of(tested=False)) == ["backfill", "patch_model", "add_test"]


def test_a_rejection_counts_once_and_reorders_the_next_case(steps):
    decide(steps, "patch_model", "reject")
    decide(steps, "patch_model", "reject")
    decide(steps, "patch_model", "approve")
    assert signals(steps, "patch_model") == ["rejected"]
    later = case_of(case_id="c2")
    first, second, _ = rank_remedies(steps.store, later, later.remedies)
    assert (first.id, second.id, second.rank) == ("backfill", "patch_model", 2)
    assert "1 rejection" in second.rank_reason
    assert [each.status for each in steps.store.get("c1").proposals] == ["rejected", "pending"]


def test_a_recheck_counts_once(steps):
    before = steps.store.get("c1").remedies[1].chance
    decide(steps, "backfill", "approve")
    recheck(steps, "backfill", False)
    recheck(steps, "backfill", False)
    assert signals(steps, "backfill") == ["approved", "did_not_work"]
    assert rank_remedies(steps.store, case_of(), case_of().remedies)[1].chance < before - 0.2


def test_a_recheck_that_says_nothing_of_the_remedy_is_not_learned(steps):
    recheck(steps, "backfill", None)
    recheck(steps, "backfill", False, status="failed")
    recheck(steps, "patch_model", False)  # Its webhook may only have queued the job.
    assert signals(steps, "backfill") == signals(steps, "patch_model") == []
    recheck(steps, "backfill", True)
    recheck(steps, "patch_model", True)  # The backfill had already cleared the check.
    assert (signals(steps, "backfill"), signals(steps, "patch_model")) == (["worked"], [])


@pytest.mark.parametrize("command", ["show", "proposals", "fix"])
def test_the_rank_and_its_reason_are_shown(steps, tmp_path, capfd, command):
    assert main([command, "c1", "--project", str(tmp_path)]) == 0
    said = " ".join("".join(capfd.readouterr()).split())
    assert "Rank 1. Its patch cleared every failing check" in said
    assert "Rank 2. Injected faults like this one put its chance of clearing the checks at" in said


def test_only_reloading_the_faulty_table_or_following_valid_data_is_rewarded(shop, tmp_path):
    shop.more_days()
    sound = shutil.copy(shop.dbt.database, tmp_path / "sound.duckdb")
    shop.dbt.sql("delete from raw.payments where id % 7 = 0")
    case, payments = Case(id="c1", checks=shop.failing()), "source.shop.raw.payments"
    add_sound_rows(shop.dbt.load(), {payments, ORDERS}, sound)
    truth = Truth.model_construct(origins=[Origin(asset=payments)])
    cleared = [Replay(check=check.id, before=1, after=0, passes=True) for check in case.checks]

    def rewarded(kind, asset, **more):
        return works(
            session, case, Remedy(id=kind, kind=kind, cause="", title="", assets=[asset], **more), truth
        )

    with shop.dbt.session() as session:
        assert rewarded("backfill", payments)
        assert not rewarded("backfill", ORDERS)
        assert not rewarded("full_refresh", "model.shop.sales")
        assert not rewarded("update_test", case.checks[0].id, patch=TESTED["patch"], replays=cleared)
        truth.valid = True
        assert not rewarded("backfill", payments)
        assert not rewarded("patch_model", payments, patch=TESTED["patch"], replays=cleared)
        assert rewarded("update_test", case.checks[0].id, patch=TESTED["patch"], replays=cleared)


def test_train_holds_out_every_other_round(tmp_path, capfd):
    keep, written = open_keep(tmp_path / "keep"), tmp_path / "prior.json"
    (keep / "rewards").mkdir()
    for name in (f"{p}-2-{kind}-{n}" for p in ("demo", "tpch") for kind in KINDS for n in (1, 2)):
        (keep / name).mkdir()
        kept = incident("scale" if name.endswith("1") else "nulls", ["backfill"])
        (keep / "rewards" / f"{name}.json").write_text(kept.model_copy(update={"id": name}).model_dump_json())
    arguments = ["train", "--keep", str(keep), "--rounds", "2", "--episodes", "50", "--json", "--write"]
    assert main([*arguments, str(written)]) == 0
    result = json.loads(capfd.readouterr().out)
    assert result["trained_on"] == result["solvable"] == result["first_works"]["policy"] == 2 * len(KINDS)
    assert "cause=scale" in written.read_text() and "cause=nulls" not in written.read_text()
    assert main([*arguments, str(tmp_path / "missing" / "prior.json")]) == 2
