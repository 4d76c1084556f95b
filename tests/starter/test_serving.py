"""DataHub's events, posted to a real `rootcase serve`."""

import json
import math
import time
from pathlib import Path

import pytest

from rootcase.cases.store import Store
from support.cli import rootcase, serving
from support.events import ROUTE, SECRET, assertion_run, change_log
from support.fake_datahub import FakeDataHub
from support.temporal import eventually

pytestmark = pytest.mark.anyio
SAMPLES = Path(__file__).parents[3] / "shared" / "datahub" / "events"


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def written(root, status):
    """The one case, once it has this status and the catalog has been told."""
    store = Store(root / ".rootcase")
    [case] = await eventually(lambda: [c for c in store.list([status]) if not c.pending], 60)
    return case


async def test_a_published_test_fails_and_its_incident_follows_datahub(shop):
    with FakeDataHub() as hub:
        rootcase("catalog", "publish", cwd=shop.root, env=hub.env, expect=0)
        [test] = hub.urns("assertion")

        def result(outcome):
            return assertion_run(outcome, outcome, int(time.time() * 1000), test)[0]

        with serving(shop.root, SECRET, hub.env) as http:
            assert http.post(ROUTE, json=result("FAILURE")).status_code == 202
            case = await written(shop.root, "awaiting_verdict")
            assert (case.grade, case.causes[0].asset) == ("proven", "source.shop.raw.customers")
            assert hub.urns("incident") == [case.incident_urn]
            filed = hub.aspect(case.incident_urn, "incidentInfo")
            [origin] = filed["entities"]
            assert "raw.customers" in origin and hub.aspect(origin, "globalTags")["tags"]

            stamp = {"time": int(time.time() * 1000), "actor": "urn:li:corpuser:finance"}
            taken = filed | {"status": {"state": "ACTIVE", "stage": "WORK_IN_PROGRESS", "lastUpdated": stamp}}
            hub.plant(case.incident_urn, "incidentInfo", taken)
            http.post(ROUTE, json=change_log(case.incident_urn, "incidentInfo", taken, previous=filed))
            case = await written(shop.root, "acknowledged")
            assert case.verdict.by == "finance" and case.promoted
            assert set(hub.urns("assertion")) == {test, *case.promoted}

            http.post(ROUTE, json=result("SUCCESS"))
            await written(shop.root, "resolved")
            assert hub.aspect(case.incident_urn, "incidentInfo")["status"]["state"] == "RESOLVED"
            assert hub.aspect(origin, "globalTags")["tags"] == []

            hub.fail(503, math.inf)
            assert http.post(ROUTE, json=result("ERROR")).status_code == 202
            [again] = await eventually(lambda: Store(shop.root / ".rootcase").list(["awaiting_verdict"]), 60)
            assert (again.grade, again.recurrence_of) == ("proven", case.id)
            hub.recover()
            assert (await written(shop.root, "awaiting_verdict")).incident_urn in hub.urns("incident")


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="DataHub's sample data is absent")
async def test_datahubs_sample_events_make_one_case_and_resolve_it(tmp_path):
    with serving(tmp_path, SECRET) as http:

        def post(*names):
            bodies = ((SAMPLES / f"{name}.json").read_bytes() for name in names)
            return [http.post(ROUTE, content=body).status_code for body in bodies]

        assert post("mcl_global_tags", "ece_assertion_failure", "mcl_assertion_failure") == [200, 202, 202]
        case = await written(tmp_path, "awaiting_verdict")
        failure = json.loads((SAMPLES / "ece_assertion_failure.json").read_text())["event"]
        assert [check.id for check in case.checks] == [failure["entityUrn"]]

        assert post("ece_assertion_success", "mcl_assertion_success") == [202, 202]
        await written(tmp_path, "resolved")
        assert [each["id"] for each in http.get("/api/cases").json()["incidents"]] == [case.id]
