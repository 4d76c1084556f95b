"""The inbox's timing: under traffic that never lets up, and with no wait for more events."""

import pytest
from temporalio import activity
from temporalio.worker import Worker

from rootcase.activities.messages import Backlog, CatalogEvent, Taken
from rootcase.runtime.connection.cluster import reach_cluster
from rootcase.workflows import policies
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


@pytest.mark.parametrize(("seconds", "timers"), [(0, 0), (0.001, 1)])
async def test_it_sets_a_timer_only_if_it_is_to_wait_for_more_events(settings, seconds, timers):
    client, taken, name = await reach_cluster(settings), [], f"inbox-of-{seconds}-seconds"
    sent = CatalogEvent("assertion", "failed", "urn:li:assertion:a", "", 1)

    @activity.defn(name=policies.EVENTS.activity)
    async def take(batch: list[CatalogEvent]) -> Taken:
        taken.extend(batch)
        return Taken([], [], unfinished=False, learn=False)

    handle = await client.start_workflow(
        InboxWorkflow.run,
        Backlog(seconds),
        id=name,
        task_queue=name,
        start_signal="event",
        start_signal_args=[sent],
    )
    async with Worker(client, task_queue=name, workflows=[InboxWorkflow], activities=[take]):
        await handle.result()

    events = (await handle.fetch_history()).events
    assert taken == [sent]
    assert sum(each.HasField("timer_started_event_attributes") for each in events) == timers
