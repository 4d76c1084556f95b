"""Homes that earlier releases wrote still open whole. `support/homes.py` writes one."""

import json

import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import Verdict
from rootcase.cases.store import Store
from rootcase.connectors.datahub import open_catalog
from rootcase.proof.baseline.records import Baseline
from rootcase.starter.cli import main
from rootcase.worker import connect
from support.console_api import client_for, reading_app
from support.homes import FAULTS, HEALTHY, HOMES, restore
from support.temporal import DUPLICATE_ORDER, EVENTS, ORDERS, retest

CAUSES = {"awaiting_verdict": ORDERS, "acknowledged": EVENTS, "dismissed": ORDERS}


@pytest.fixture(params=sorted(HOMES.glob("*.sql")), ids=lambda path: path.stem)
def home(request, shop):
    restore(request.param, shop.root / ".rootcase")
    return shop.root / ".rootcase"


def test_commands_and_the_console_read_every_case(home, shop, capsys):
    def run(*arguments):
        assert main([*arguments, "--project", str(shop.root)]) == 0
        return capsys.readouterr().out

    cases = json.loads(run("cases", "--json"))["incidents"]
    assert {case["status"]: case["causes"][0]["asset"] for case in cases} == CAUSES
    api = client_for(reading_app(shop.root)[0])
    assert {row["id"] for row in api.get("/api/inbox").json()["cases"]} == {case["id"] for case in cases}
    for case in cases:
        assert "PROVEN" in run("show", case["id"])
        assert "select" in run("show", case["id"], "--sql").lower()
        view = api.get(f"/api/cases/{case['id']}").json()
        assert (view["status"], view["grade"]) == (case["status"], "proven")
        assert view["queries"] and view["track"]["nodes"]
        recording = api.get(f"/api/cases/{case['id']}/recording").json()
        assert recording["case"]["id"] == case["id"]
    (promoted,) = (urn for case in cases for urn in case["promoted"])
    assert promoted in run("assertions")
    assert len(json.loads(run("lineage", "raw.orders", "--downstream", "--json"))["assets"]) >= 2
    assert Baseline(Store(home)).get(ORDERS).learned


@pytest.mark.anyio
async def test_the_promotion_runs_and_the_waiting_case_takes_a_verdict(home, shop, settings):
    retest(shop, HEALTHY + FAULTS)
    async with connect(settings) as responder:
        store = responder.store
        (waiting,), (acknowledged,) = store.list(["awaiting_verdict"]), store.list(["acknowledged"])
        case, applied = await responder.give_verdict(waiting.id, Verdict(decision="acknowledge", by="a"))
        assert (applied, case.status) == (True, "acknowledged") and case.promoted
        filed = open_catalog(settings, store).read([waiting.incident_urn], models.IncidentInfoClass)
        assert filed[waiting.incident_urn].status.stage == "WORK_IN_PROGRESS"

        retest(shop, HEALTHY + DUPLICATE_ORDER)
        await responder.investigate()
        assert store.get(acknowledged.id).status == "resolved"
        assert len(store.list()) == 3
        results, _ = await responder.validate()
    assert [result.passed for result in results if result.urn in acknowledged.promoted] == [True]
