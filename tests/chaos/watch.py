"""Reads the case store as plain JSON, so that no code of the product vouches for itself."""

import asyncio
import json
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import psycopg

from rootcase.warehouse.sql.text import literals

POLL_SECONDS = 0.4
OUTAGE_SECONDS = 120


def reported_ms(case):
    return round(datetime.fromisoformat(case["checks"][0]["at"]).timestamp() * 1000)


def has_fix(case):
    patched = (each["replays"] for each in case["remedies"] if each["patch"])
    return any(replays and all(replay["passes"] for replay in replays) for replays in patched)


class Watch:
    def __init__(self, home, url=None):
        self._path, self._url, self._final = home / "cases.db", url, {}
        self.records = []
        """Each case, joined ones too, with its progress under `progress`."""

    def read(self, *, afresh=False):
        final = {} if afresh else dict(self._final)
        sql = "SELECT body, progress FROM cases"
        if final:
            sql += f" WHERE id NOT IN ({literals(final)})"
        found = [json.loads(body) | {"progress": json.loads(progress)} for body, progress in self._ask(sql)]
        for case in found:
            case["at"] = reported_ms(case)
            if case["status"] in ("resolved", "dismissed") or case["progress"]["joined"]:
                self._final[case["id"]] = case
        return [*final.values(), *found]

    async def follow(self):
        while True:
            self.records = await asyncio.to_thread(self.read)
            await asyncio.sleep(POLL_SECONDS)

    async def until(self, condition):
        while not (value := condition()):
            await asyncio.sleep(POLL_SECONDS / 2)
        return value

    def investigating(self, records=None):
        """Whether a case has its evidence, and has yet to get its causes or its remedies."""
        progress = (case["progress"] for case in records or self.records)
        return any(
            at["has_evidence"] and not at["joined"] and at["proposed"] < max(at["revision"], 1)
            for at in progress
        )

    def owed(self):
        return self._ask("SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM notices)")[0][0]

    def at_rest(self):
        return not self.owed()

    def _ask(self, sql):
        if not self._url:
            with closing(sqlite3.connect(self._path, timeout=60)) as connection:
                return connection.execute(sql).fetchall()
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                with psycopg.connect(self._url, options="-c search_path=rootcase") as connection:
                    return connection.execute(sql).fetchall()
            except psycopg.OperationalError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(POLL_SECONDS)
