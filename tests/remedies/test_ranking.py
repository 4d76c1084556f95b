"""The order of remedies: where it starts, and what an installation's outcomes make of it."""

import json

import pytest
from temporalio.testing import ActivityEnvironment

from rootcase.activities.approval import ApprovalActivities
from rootcase.activities.messages import Approval, Choice
from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Check, Replay
from rootcase.cases.models.proposal import Decision
from rootcase.cases.models.remedy import Patch, Remedy
from rootcase.cases.store import Store
from rootcase.cases.store.tables.remedy_outcomes import keep_outcome, outcomes
from rootcase.config.remedies import RemedySettings
from rootcase.config.settings import load_settings
from rootcase.remedies.ranking import rank_remedies
from rootcase.remedies.running import remedy_proposal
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
    return sorted(outcomes(steps.store, kind))


def test_a_patch_that_failed_its_replay_ranks_below_a_backfill(tmp_path):
    assert order(Store(tmp_path), case_of()) == ["patch_model", "backfill", "add_test"]
    assert order(Store(tmp_path), case_of(tested=False)) == ["backfill", "patch_model", "add_test"]


def test_a_rejection_counts_once_and_moves_the_remedy_down(steps):
    decide(steps, "patch_model", "reject")
    decide(steps, "patch_model", "reject")
    decide(steps, "patch_model", "approve")
    assert signals(steps, "patch_model") == ["rejected"]
    keep_outcome(steps.store, "earlier", "patch_model", "did_not_work")
    later = case_of(case_id="c2")
    first, second, _ = rank_remedies(steps.store, later, later.remedies)
    assert (first.id, second.id, second.rank) == ("backfill", "patch_model", 2)
    assert "1 rejection" in second.rank_reason
    assert [each.status for each in steps.store.get("c1").proposals] == ["rejected", "pending"]


def test_a_recheck_counts_once(steps):
    assert steps.store.get("c1").remedies[1].chance is None
    decide(steps, "backfill", "approve")
    recheck(steps, "backfill", False)
    recheck(steps, "backfill", False)
    assert signals(steps, "backfill") == ["approved", "did_not_work"]
    assert rank_remedies(steps.store, case_of(), case_of().remedies)[1].chance == 0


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
    assert "Rank 2. No replay can try it." in said


def test_an_outcome_of_schema_7_is_read(tmp_path):
    body = '{"signal": "worked", "features": ["any", "cause=nulls"], "expected": 0.9}'
    with (store := Store(tmp_path)).transaction() as db:
        db.execute("INSERT INTO remedy_outcomes VALUES ('p', 'result', 'backfill', 1, ?)", (body,))
    assert outcomes(store, "backfill") == ["worked"]


def test_the_ranking_beats_the_best_fixed_order_on_teams_that_differ(capfd):
    assert main(["train", "--teams", "20", "--json"]) == 0
    first_works = json.loads(capfd.readouterr().out)["first_works"]
    assert first_works["shown"] > 1.1 * first_works["best_fixed"] >= first_works["planner"]
