"""Strikes the processes and the warehouse, and starts again what was killed."""

import asyncio
import time
from collections import Counter
from contextlib import suppress

import aiohttp

from chaos import plan

LOCK_SECONDS = {plan.LOCK: 2, plan.LONG_LOCK: 11}
STORE_DOWN_SECONDS = 4


class Faults:
    """A fault is counted when it strikes, never when it is planned."""

    def __init__(self, estate, watch, server, postgres, chance):
        self.landed, self.relays, self.workers, self.over = Counter(), {}, [], False
        self._estate, self._watch, self._server, self._chance = estate, watch, server, chance
        self._postgres = postgres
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
            if fault == plan.KILL_STORE:
                await asyncio.to_thread(self._crash_store)
            else:
                victim = self._server if fault == plan.KILL_SERVER else self._chance.choice(self.workers)
                while not victim.kill():
                    await asyncio.sleep(0.2)
            self.landed[fault] += 1
            self._kills.task_done()

    def _crash_store(self):
        self._postgres.stop("immediate")
        time.sleep(STORE_DOWN_SECONDS)
        self._postgres.start()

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
