"""Sets the stage, plays the stories while the faults strike, and returns what there is to audit."""

import asyncio
import logging
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress

import aiohttp

from chaos import plan
from chaos.audit import Aftermath
from chaos.estate import Estate
from chaos.people import People
from chaos.processes import Server, Worker, free_ports
from chaos.relay import Relay
from chaos.watch import Watch
from rootcase.activities.publishing import publish
from rootcase.cases.case import DbtOptions
from rootcase.cases.errors import UserError
from rootcase.cases.settings import load_settings
from rootcase.cases.store import Store
from rootcase.workflows.binary import find_cli
from rootcase.workflows.cluster import reach_cluster
from support.events import SECRET
from support.fake_anthropic import FakeAnthropic
from support.fake_datahub import FakeDataHub
from support.fake_github import FakeGitHub
from support.fake_slack import FakeSlack

LOCK_SECONDS = {plan.LOCK: 2, plan.LONG_LOCK: 11}
SERVICES = {
    "catalog": ("DATAHUB_GMS_URL", lambda request, body: b"incidentInfo" in body and b"changeType" in body),
    "LLM": ("ANTHROPIC_BASE_URL", lambda request, body: True),
    "Slack": ("ROOTCASE_SLACK_API_URL", lambda request, body: request.path.endswith("chat.postMessage")),
    "GitHub": ("GITHUB_API_URL", lambda request, body: request.method == "POST"),
}
"""The variable with each one's address, and how to know a write that could be doubled."""

logger = logging.getLogger("chaos")


async def run(folder, seed, incidents, lanes, patience, enough=lambda: False):
    """Gives up once nothing has moved for `patience` seconds. No story begins after `enough` says so."""
    stories = plan.plan(seed, incidents, lanes)
    stories_left = set()
    estate = Estate(folder / "project", lanes)
    async with AsyncExitStack() as stack:
        files = {path: text.encode() for path, text in estate.files.items()}
        fakes = [FakeDataHub(), FakeSlack(), FakeGitHub(files), FakeAnthropic()]
        hub, slack, github, _ = map(stack.enter_context, fakes)
        server_port, *ports = free_ports(3)
        server = Server(await find_cli(), folder, server_port)
        stack.callback(server.kill)
        server.start()
        env = {name: value for fake in fakes for name, value in fake.env.items()}
        env |= {"TEMPORAL_ADDRESS": server.address, "ROOTCASE_WEBHOOK_SECRET": SECRET}
        settings = load_settings(estate.project.root, env)
        patient = settings.model_copy(deep=True)
        patient.catalog.timeout_seconds = patience
        publish(patient, Store(settings.ensure_home()), DbtOptions())

        watch = Watch(settings.home)
        faults = Faults(estate, watch, server, random.Random(seed))
        for name, (variable, is_write) in SERVICES.items():
            relay = Relay(name, env[variable], is_write, faults.landed, faults.kill_workers)
            faults.relays[name] = await stack.enter_async_context(relay.running())
            env[variable] = relay.url
        github.url = env["GITHUB_API_URL"]
        for number, port in enumerate(ports):
            faults.workers.append(Worker(estate.project.root, folder / f"worker-{number}.log", port, env))
            stack.callback(faults.workers[-1].kill)
            # The first start waits for the imports, which must not use up the patience.
            await asyncio.to_thread(faults.workers[-1].start)
        http = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(20)))
        temporal = await _reach(settings, patience)
        people = People(estate, watch, faults, http, temporal, hub, slack, random.Random(seed))

        async def live_through(lane):
            for story in stories[lane::lanes]:
                if enough():
                    stories_left.add(story.number)
                else:
                    await people.play(story)

        async def play():
            await faults.serving(http)
            await asyncio.gather(*map(live_through, range(lanes)))
            await faults.calm()
            await watch.until(watch.at_rest)

        playing = asyncio.create_task(play())
        tasks = [playing, *map(asyncio.create_task, (watch.follow(), *faults.loops(http)))]
        try:
            await _while_moving(tasks, lambda: (people.ended, watch.owed()), patience)
        finally:
            faults.over = True
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
    told = [story for story in stories if story.number not in stories_left]
    return Aftermath.of(told, people, watch, hub, slack, github, faults.landed)


async def _reach(settings, seconds):
    async with asyncio.timeout(seconds):
        while True:
            with suppress(UserError):
                return await reach_cluster(settings)
            await asyncio.sleep(0.2)


async def _while_moving(tasks, progress, patience):
    last, since = None, time.monotonic()
    while time.monotonic() - since < patience:
        done, _ = await asyncio.wait(tasks, timeout=5, return_when=asyncio.FIRST_COMPLETED)
        if done:
            done.pop().result()
            return
        if (latest := await asyncio.to_thread(progress)) != last:
            last, since = latest, time.monotonic()
            logger.info("%d incidents have ended, and %d writes are owed.", *latest)


class Faults:
    """A fault is counted when it strikes, never when it is planned."""

    def __init__(self, estate, watch, server, chance):
        self.landed, self.relays, self.workers, self.over = Counter(), {}, [], False
        self._estate, self._watch, self._server, self._chance = estate, watch, server, chance
        self._kills, self._writes = asyncio.Queue(), asyncio.Queue()

    def arm(self, fault):
        service, _, kind = fault.partition(" ")
        if service in self.relays:
            self.relays[service].armed.append(kind)
        else:
            (self._writes if service == "warehouse" else self._kills).put_nowait(fault)

    def kill_workers(self):
        for worker in self.workers:
            worker.kill()

    async def calm(self):
        await self._kills.join()
        for relay in self.relays.values():
            relay.armed.clear()

    def loops(self, http):
        return self._restart(), self._kill(http), self._write()

    async def serving(self, http):
        for worker in self.workers:
            while True:
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with http.get(f"{worker.url}/healthz"):
                        break
                await asyncio.sleep(0.2)

    async def _restart(self):
        """As a supervisor would. A worker also exits by itself if it starts while Temporal is down."""
        while True:
            for process in (self._server, *self.workers):
                if not process.alive:
                    await asyncio.to_thread(process.start)
            await asyncio.sleep(1)

    async def _kill(self, http):
        while True:
            fault = await self._kills.get()
            await asyncio.sleep(self._chance.uniform(0.5, 4))
            await self.serving(http)
            victim = self._server if fault == plan.KILL_SERVER else self._chance.choice(self.workers)
            while not victim.kill():
                await asyncio.sleep(0.2)
            self.landed[fault] += 1
            self._kills.task_done()

    async def _write(self):
        while True:
            fault = await self._writes.get()
            await self._watch.until(self._watch.investigating)
            await asyncio.to_thread(self._strike_warehouse, fault)

    def _strike_warehouse(self, fault):
        if fault == plan.SWAP:
            self._estate.swap()
            amid = self._watch.investigating(self._watch.read())
        else:
            with self._estate.locked(give_up=lambda: self.over) as connection:
                if connection is None:
                    return
                if fault == plan.REBUILD:
                    self._estate.rebuild(connection)
                time.sleep(LOCK_SECONDS.get(fault, 0))
                amid = self._watch.investigating(self._watch.read())
        self.landed[fault if amid else f"{fault}, between investigations"] += 1
