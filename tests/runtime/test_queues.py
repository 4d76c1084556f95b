import asyncio
import threading
import uuid

import pytest
from temporalio import activity

from rootcase.activities.messages import Due
from rootcase.config.settings import load_settings
from rootcase.config.worker import WorkerSettings
from rootcase.errors import UserError
from rootcase.runtime.connection.cluster import connect_local
from rootcase.worker import connect, run_worker
from rootcase.workflows.patrol import PatrolWorkflow
from support.temporal import eventually

pytestmark = pytest.mark.anyio


class Passes:
    """Patrol passes, which are warehouse work, that last until they are let go."""

    def __init__(self, client):
        self.client, self.queue = client, uuid.uuid4().hex
        self.begun, self.go = [], threading.Event()

    @activity.defn
    def patrol(self, _: None) -> Due:
        self.begun.append(activity.info().task_queue)
        while not self.go.wait(0.02):
            activity.heartbeat()
        return Due()

    def worker(self, routed=True, **settings):
        share = WorkerSettings(**{"shutdown_seconds": 0} | settings)
        return run_worker(self.client, self.queue, [self.patrol], (), share, routed=routed)

    async def start(self):
        handle = await self.client.start_workflow(
            PatrolWorkflow.run, id=uuid.uuid4().hex, task_queue=self.queue
        )

        async def scheduled():
            return (await handle.describe()).raw_description.pending_activities

        await eventually(scheduled)
        return handle


@pytest.fixture
async def passes(server):
    return Passes(await connect_local(server))


async def test_a_worker_takes_only_its_queues_and_no_more_than_their_limits(passes):
    async with passes.worker(queues="main, LLM"):
        handles = [await passes.start() for _ in range(3)]
        assert passes.begun == []
        async with passes.worker(queues="warehouse", warehouse_limit=2):
            await eventually(lambda: len(passes.begun) >= 2)
            handles.append(await passes.start())  # The main queue goes on meanwhile.
            assert passes.begun == [f"{passes.queue}-warehouse"] * 2
            passes.go.set()
            await asyncio.gather(*(handle.result() for handle in handles))


async def test_an_activity_from_before_the_queues_is_retried_where_it_was(passes):
    async with passes.worker(routed=False):
        handle = await passes.start()
        await eventually(lambda: passes.begun)
    passes.go.set()
    async with passes.worker():
        await handle.result()
    assert passes.begun == [passes.queue] * 2


async def test_a_stopping_worker_finishes_what_it_has_begun(passes):
    async with passes.worker(queues="main"):
        async with passes.worker(queues="warehouse", shutdown_seconds=60):
            handle = await passes.start()
            await eventually(lambda: passes.begun)
            asyncio.get_running_loop().call_later(0.3, passes.go.set)
        assert passes.go.is_set()
        await asyncio.wait_for(handle.result(), 30)
    assert len(passes.begun) == 1


async def test_queues_that_cannot_work_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"ROOTCASE_WORKER_QUEUES.*main, warehouse, llm, outbound"):
        load_settings(tmp_path, {"ROOTCASE_WORKER_QUEUES": "main,slack"})
    with pytest.raises(UserError, match="Set TEMPORAL_ADDRESS"):
        async with connect(load_settings(tmp_path, {"ROOTCASE_WORKER_QUEUES": "llm"}), long_running=True):
            pass
