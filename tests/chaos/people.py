"""DataHub and the people on call. Each sends again until it is told yes, and never after that."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta

import aiohttp
from temporalio.service import RPCError

from chaos.watch import has_fix
from support.events import ROUTE, SECRET, assertion_run, change_log
from support.fake_slack import buttons, signed

SLOT_MS = 10_000
"""Each story's events are dated within a slot of their own, which tells whose a case is."""
AGAIN_MS, PASS_MS = 3000, 6000
STAGES = {"acknowledge": ("ACTIVE", "WORK_IN_PROGRESS"), "dismiss": ("RESOLVED", "NO_ACTION_REQUIRED")}


class People:
    def __init__(self, estate, watch, faults, http, temporal, hub, slack, chance):
        self._estate, self._watch, self._faults, self._chance = estate, watch, faults, chance
        self._http, self._temporal, self._hub, self._slack = http, temporal, hub, slack
        self.epoch_ms = (int(time.time()) - 3 * 3600) * 1000
        self.failures, self.verdicts, self.passes = [], [], []
        """What was accepted, by the number of its story."""
        self.deliveries = self.ended = 0

    async def play(self, story):
        start = self.epoch_ms + story.number * SLOT_MS

        def records():
            return [case for case in self._watch.records if start <= case["at"] < start + SLOT_MS]

        def case_when(condition):
            own = lambda: (case for case in records() if not case["progress"]["joined"])  # noqa: E731
            return self._watch.until(lambda: next(filter(condition, own()), None))

        def run(result, after_ms):
            name, urn = f"run-{story.number}-{after_ms}", self._estate.assertion(story.lane)
            return assertion_run(result, name, start + after_ms, urn)

        for fault in story.faults:
            self._faults.arm(fault)
        await self._deliver(run("FAILURE", 0) * story.deliveries, self.failures, story)
        case = await case_when(bool)
        if story.fails_again:
            await case_when(_filed)
            await self._deliver(run("FAILURE", AGAIN_MS), self.failures, story)
            await self._watch.until(lambda: sum(bool(it["progress"]["outcome"]) for it in records()) > 1)
        give = {"Slack": self._press, "DataHub": self._set_stage, "signal": self._signal}[story.route]
        await give(story, case)
        self.verdicts.append(story.number)
        await case_when(lambda case: case["verdict"])
        if story.decision == "acknowledge":
            # A case that closes before GitHub hears of it is owed no pull request.
            await case_when(lambda case: _filed(case) and not self._watch.investigating([case]))
            await case_when(lambda case: "github_pull" in case["links"] or not has_fix(case))
        await self._deliver(run("SUCCESS", PASS_MS), self.passes, story)
        await case_when(lambda case: case["status"] in ("resolved", "dismissed"))
        # As after a consumer's offset was reset.
        await self._deliver(run("FAILURE", 0)[:1], [], story)
        self.ended += 1

    async def _press(self, story, case):
        def card():
            cards = list(self._slack.cards)
            mine = (it for it in cards if it["metadata"]["event_payload"]["case"] == case["id"])
            return next((it for it in mine if buttons(it)), None)

        payload = self._slack.press(await self._watch.until(card), "acknowledge", story.member)
        await self._post("/slack/events", lambda: _for_aiohttp(**signed(payload)), 200)

    async def _set_stage(self, story, case):
        """As soon as DataHub shows the incident, whether or not Rootcase has heard that it does."""
        urn = f"urn:li:incident:rootcase-shop-{case['id']}"
        await self._watch.until(lambda: self._hub.aspect(urn, "incidentInfo"))
        state, stage = STAGES[story.decision]
        at = int(time.time() * 1000)
        stamp = {"time": at, "actor": f"urn:li:corpuser:{story.member}"}
        status = {"status": {"state": state, "stage": stage, "lastUpdated": stamp}}
        event = change_log(
            urn, "incidentInfo", status, at, {"status": {"state": "ACTIVE", "stage": "TRIAGE"}}
        )
        await self._deliver([event] * story.deliveries, [], story)

    async def _signal(self, story, case):
        """As from Temporal's UI, while the case is still being investigated."""
        handle = self._temporal.get_workflow_handle(case["progress"]["workflow_id"])
        verdict = {"decision": story.decision, "by": story.member, "request_id": story.member}
        while True:
            with suppress(RPCError):
                return await handle.signal("verdict", verdict, rpc_timeout=timedelta(seconds=10))
            await asyncio.sleep(1)

    async def _deliver(self, envelopes, accepted, story):
        for index, envelope in enumerate(envelopes):
            request = {"json": envelope, "headers": {"Authorization": f"Bearer {SECRET}"}}
            await self._post(ROUTE, request.copy, 202)
            self.deliveries += 1
            if index == 0:
                accepted.append(story.number)

    async def _post(self, route, request, yes):
        while True:
            url = self._chance.choice(self._faults.workers).url + route
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._http.post(url, **request()) as answer:
                    if answer.status == yes:
                        return
                    assert answer.status >= 500, f"{route} answered {answer.status}: {await answer.text()}"
            await asyncio.sleep(0.5)


def _filed(case):
    return case["progress"]["filed"]


def _for_aiohttp(content, headers):
    return {"data": content, "headers": headers}
