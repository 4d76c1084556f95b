"""From the console's routes to the workflow's effect."""

import pytest

from rootcase.cases.models.proposal import Proposal
from support.events import served
from support.temporal import DUPLICATE_ORDER, retest

pytestmark = pytest.mark.anyio


async def test_a_decision_and_a_verdict_take_effect_and_the_first_stands(shop, server):
    retest(shop, DUPLICATE_ORDER)
    async with served(shop.root, server) as console:
        [case] = await console.responder.investigate()
        with console.store.edit(case.id) as (case, _):
            case.proposals.append(Proposal(id="p1", kind="owner", summary="Name an owner."))

        async def post(path, **body):
            response = await console.http.post(f"/api/cases/{case.id}/{path}", json=body)
            return response.status_code, response.json()

        status, answer = await post("proposals/p1", decision="reject", by="oncall")
        assert (status, answer["won"], answer["proposal"]["decided_by"]) == (200, True, "oncall")
        status, answer = await post("proposals/p1", decision="approve")
        assert status == 409 and "already rejected by oncall" in answer["detail"]

        assert (await post("verdict", decision="acknowledge", invariants=["nope"]))[0] == 400
        for request_id, won in (("one", True), ("one", True), ("two", False)):
            status, answer = await post("verdict", decision="acknowledge", request_id=request_id)
            assert (status, answer["won"], answer["case"]["status"]) == (200, won, "acknowledged")
        assert answer["promoted"] == [promotion.urn for promotion in console.store.promotions()] != []
        status, answer = await post("verdict", decision="dismiss")
        assert status == 409 and "already acknowledged by console" in answer["detail"]

        figures = (await console.http.get("/api/analytics")).json()
        assert 0 < figures["diagnose"]["median"] < figures["acknowledge"]["median"]
