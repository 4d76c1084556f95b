"""Workers that share PostgreSQL, Temporal and the project, and no home."""

import asyncio

import pytest

from rootcase.cases.store.tables import notices
from rootcase.worker import connect
from support.fake_slack import FakeSlack
from support.stores import shared_env
from support.temporal import DUPLICATE_ORDER, ORDERS, eventually, filed_incidents, retest, settings_for

pytestmark = pytest.mark.anyio


async def test_two_workers_make_one_incident_and_one_card(shop, server, postgres, tmp_path):
    retest(shop, DUPLICATE_ORDER)
    with FakeSlack() as slack:
        env = shared_env(postgres) | slack.env
        here, there = (
            settings_for(shop, server.address, ROOTCASE_HOME=str(tmp_path / home), **env) for home in "ab"
        )
        async with connect(there, long_running=True) as second:
            async with connect(here, long_running=True) as first:
                [[case], [same]] = await asyncio.gather(first.investigate(), second.investigate())
                await eventually(lambda: not notices.owed(first.store, "slack"))
            retest(shop)
            [again] = await second.investigate()

    assert case.id == same.id == again.id and first.task_queue == second.task_queue
    assert (case.grade, case.causes[0].asset) == ("proven", ORDERS)
    assert len(first.store.list()) == 1 and filed_incidents(second.store) == {case.incident_urn}
    assert len(slack.cards) == 1
    assert {path.name for home in "ab" for path in (tmp_path / home).iterdir()} == {".gitignore"}
