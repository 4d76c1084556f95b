"""The inbox under traffic that never lets up."""

import pytest
from temporalio import activity
from temporalio.worker import Worker

from rootcase.activities.messages import Backlog, CatalogEvent, Taken
from rootcase.workflows import policies
from rootcase.workflows.cluster import reach_cluster
from rootcase.workflows.inbox import MAX_HISTORY, InboxWorkflow

pytestmark = pytest.mark.anyio
BATCHES, EACH = 5, MAX_HISTORY // 3


async def test_it_rolls_over_while_events_wait_and_loses_none(settings):
    client, taken, runs = await reach_cluster(settings), [], set()
    handle = client.get_workflow_handle("busy-inbox")

    @activity.defn(name=policies.EVENTS.activity)
    async def take(batch: list[CatalogEvent]) -> Taken:
        taken.extend(event.logged_ms for event in batch)
        runs.add(activity.info().workflow_run_id)
        for number in range(len(taken), min(len(taken) + EACH, BATCHES * EACH)):
            await handle.signal(
                "event", CatalogEvent("assertion", "failed", "urn:li:assertion:a", "", number)
            )
        return Taken([], [], unfinished=False, learn=False)

    async with Worker(client, task_queue=handle.id, workflows=[InboxWorkflow], activities=[take]):
        await client.execute_workflow(InboxWorkflow.run, Backlog(0.001), id=handle.id, task_queue=handle.id)

    assert taken == list(range(BATCHES * EACH))
    assert len(runs) > 1
