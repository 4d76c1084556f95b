"""Sets the stage, plays the stories while the faults strike, and returns what there is to audit."""

import asyncio
import logging
import random
import time
from contextlib import AsyncExitStack, suppress

import aiohttp

from chaos import plan
from chaos.audit import Aftermath
from chaos.estate import Estate
from chaos.faults import Faults
from chaos.people import People
from chaos.processes import Server, Worker, free_ports
from chaos.relay import Relay
from chaos.watch import Watch
from rootcase.activities.delivery.publishing import publish
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import open_store
from rootcase.config.settings import load_settings
from rootcase.errors import UserError
from rootcase.runtime.connection.cluster import reach_cluster
from rootcase.runtime.embedded.download import find_cli
from support.events import SECRET
from support.fake_anthropic import FakeAnthropic
from support.fake_datahub import FakeDataHub
from support.fake_github import FakeGitHub
from support.fake_slack import FakeSlack

SERVICES = {
    "catalog": ("DATAHUB_GMS_URL", lambda request, body: b"incidentInfo" in body and b"changeType" in body),
    "LLM": ("ANTHROPIC_BASE_URL", lambda request, body: True),
    "Slack": ("ROOTCASE_SLACK_API_URL", lambda request, body: request.path.endswith("chat.postMessage")),
    "GitHub": ("GITHUB_API_URL", lambda request, body: request.method == "POST"),
}
"""The variable with each one's address, and how to know a write that could be doubled."""

logger = logging.getLogger("chaos")


async def run(folder, seed, incidents, lanes, patience, enough=lambda: False, postgres=None):
    """Gives up once nothing has moved for `patience` seconds. No story begins after `enough` says so.

    With a `postgres` server, the store is there, and each worker has a home of its own.
    """
    stories = plan.plan(seed, incidents, lanes, postgres is not None)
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
        if postgres:
            # The tests' server would otherwise lose its last commits when it is killed.
            env["ROOTCASE_STORE_URL"] = postgres.url(name := postgres.create_database())
            with postgres.connect() as connection:
                connection.execute(f"ALTER DATABASE {name} SET synchronous_commit = on")
        settings = load_settings(estate.project.root, env)
        patient = settings.model_copy(deep=True)
        patient.catalog.timeout_seconds = patience
        publish(patient, open_store(settings), DbtOptions())

        watch = Watch(settings.home, env.get("ROOTCASE_STORE_URL"))
        faults = Faults(estate, watch, server, postgres, random.Random(seed))
        for name, (variable, is_write) in SERVICES.items():
            relay = Relay(name, env[variable], is_write, faults.landed, faults.kill_workers)
            faults.relays[name] = await stack.enter_async_context(relay.running())
            env[variable] = relay.url
        github.url = env["GITHUB_API_URL"]
        for number, port in enumerate(ports):
            own = env | {"ROOTCASE_HOME": str(folder / f"home-{number}")} if postgres else env
            faults.workers.append(Worker(estate.project.root, folder / f"worker-{number}.log", port, own))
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
