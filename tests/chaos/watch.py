"""Reads the case store's file as plain JSON, so that no code of the product vouches for itself."""

import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import datetime

POLL_SECONDS = 0.4


def reported_ms(case):
    return round(datetime.fromisoformat(case["checks"][0]["at"]).timestamp() * 1000)


class Watch:
    def __init__(self, home):
        self._path, self._final = home / "cases.db", {}
        self.records = []
        """Each case, joined ones too, with its progress under `progress`."""

    def read(self, *, afresh=False):
        final = {} if afresh else dict(self._final)
        sql = f"SELECT body, progress FROM cases WHERE id NOT IN ({', '.join('?' * len(final))})"
        found = [
            json.loads(body) | {"progress": json.loads(progress)} for body, progress in self._ask(sql, *final)
        ]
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

    def _ask(self, sql, *parameters):
        with closing(sqlite3.connect(self._path, timeout=60)) as connection:
            return connection.execute(sql, parameters).fetchall()
