"""Proposals: each applies once, and only after approval."""

import asyncio
import json
import sys

import pytest
from datahub.metadata import schema_classes as models
from temporalio.testing import ActivityEnvironment

from rootcase.activities.approval import ApprovalActivities
from rootcase.activities.messages import Approval
from rootcase.cases.models.case import Verdict
from rootcase.cases.models.proposal import Decision
from rootcase.config.remedies import RemedySettings
from rootcase.connectors.datahub import open_catalog
from rootcase.worker import connect
from support.cli import refused, rootcase
from support.temporal import CANARY, DUPLICATE_ORDER, ORDERS, eventually, handle_of, retest

pytestmark = pytest.mark.anyio
BACKFILL = f"""
import duckdb, os, pathlib, time
with open("runs", "a") as runs:
    print(os.environ["ROOTCASE_ASSET"], os.environ["ROOTCASE_APPROVED_BY"], file=runs)
while pathlib.Path("hold").exists():
    time.sleep(0.05)
db = duckdb.connect("shop.duckdb")
db.execute("create or replace table raw.orders as from raw.orders union from raw.orders")
print("Reloaded the orders of {CANARY}")
"""


@pytest.fixture
def settings(settings, shop):
    retest(shop, DUPLICATE_ORDER)
    settings.remedies = RemedySettings(run={"backfill": {"command": [sys.executable, "-c", BACKFILL]}})
    return settings


def approval(proposal, by="finance"):
    return Decision(proposal=proposal.id, decision="approve", by=by)


def logged(case):
    return [(each.action.split()[0], each.outcome) for each in case.audit]


async def test_two_approvers_run_a_remedy_once_and_no_verdict_waits_for_it(shop, settings):
    runs, hold = shop.root / "runs", shop.root / "hold"
    hold.touch()
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        [proposal] = case.proposals
        assert proposal.status == "pending" and not runs.exists()
        await handle_of(responder, case).signal("decision", {"decision": "maybe"})
        both = asyncio.gather(*(responder.give_decision(case.id, approval(proposal, by)) for by in "ab"))
        await eventually(runs.exists)
        await responder.send_verdict(case.id, Verdict(decision="dismiss"))
        await eventually(lambda: responder.store.get(case.id).status == "dismissed")
        hold.unlink()
        [done] = [found for found, won in await both if won]
        assert not (await responder.give_verdict(case.id, Verdict(decision="acknowledge")))[1]

    assert runs.read_text() == f"{ORDERS} {done.decided_by}\n"
    assert (done.status, done.passes) == ("applied", True) and "Reloaded" in done.output
    case = responder.store.get(case.id)
    assert CANARY not in done.output
    assert logged(case).count(("approve", "done")) == logged(case).count(("approve", "refused")) == 1
    assert logged(case)[-3:] == [("apply", "done"), ("recheck", "done"), ("acknowledge", "refused")]


async def test_a_policy_runs_a_remedy_once_and_an_interrupted_one_is_unknown(shop, settings):
    settings.remedies.pre_approved = ["backfill"]
    settings.remedies.run["backfill"].command[-1] = "open('runs', 'a').write('x')"
    async with connect(settings) as responder:
        [case] = await responder.investigate()
        [done] = case.proposals
        assert (done.status, done.decided_by, done.passes) == ("applied", "policy", False)
        retest(shop, "insert into raw.orders select * from raw.orders where id = 9")
        await responder.investigate()

    # This is what a worker that dies in mid-run leaves for the activity's next attempt.
    with responder.store.edit(case.id) as (case, _):
        case.proposals[0].status = "running"
    retried = ApprovalActivities(settings, responder.store).carry_out
    ActivityEnvironment().run(retried, Approval(case.id, done.id))
    assert responder.store.get(case.id).proposals[0].status == "unknown"
    assert (shop.root / "runs").read_text() == "x"


async def test_an_owner_and_a_term_are_decided_from_the_command_line(shop, settings, server):
    path = shop.root / "target" / "manifest.json"
    manifest = json.loads(path.read_text())
    model = manifest["nodes"]["model.shop.orders"]
    model["meta"] = model["config"]["meta"] = {"owner": "finance", "terms": ["Order"]}
    path.write_text(json.dumps(manifest))
    settings.temporal.ui_url = "https://temporal.example"
    async with connect(settings, long_running=True) as responder:
        [case] = await responder.investigate()
        term, owner, remedy = case.proposals
        assert (term.kind, owner.kind) == ("glossary_term", "owner")
        assert responder.store.progress(case.id).run_url.startswith("https://temporal.example/namespaces/")
        await responder.give_decision(case.id, Decision(proposal=remedy.id, decision="reject"))
        late, won = await responder.give_decision(case.id, approval(remedy))
        assert (late.status, won) == ("rejected", False) and not (shop.root / "runs").exists()
        await responder.give_decision(case.id, approval(term))

    here = {"cwd": shop.root, "env": {"TEMPORAL_ADDRESS": server.address}}
    assert [each["id"] for each in rootcase("proposals", "--json", expect=0, **here).json["proposals"]] == [
        owner.id
    ]
    assert "no proposal" in refused("approve", "nope", **here)
    assert (
        rootcase("approve", owner.id[:6], "--by", "ops", "--json", expect=0, **here).json["status"]
        == "applied"
    )
    assert f"approve {owner.id} by ops: done" in rootcase("show", case.id, expect=0, **here).stdout

    catalog, origin = open_catalog(settings, responder.store), owner.subject
    assert [each.owner for each in catalog.read([origin], models.OwnershipClass)[origin].owners] == [
        owner.value
    ]
    assert [each.urn for each in catalog.read([origin], models.GlossaryTermsClass)[origin].terms] == [
        term.value
    ]
