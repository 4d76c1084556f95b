"""One scheduled pass of the patrol. The incidents that it raises have workflows of their own."""

from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy

with workflow.unsafe.imports_passed_through():
    from rootcase.activities.messages import Due, Order
    from rootcase.workflows import policies

MAX_BATCH = 100
"""Orders at a time, to keep the payload small."""


@workflow.defn(name="Patrol")
class PatrolWorkflow:
    @workflow.run
    async def run(self) -> Due:
        due: Due = await _step(policies.PATROL, None, Due)
        # Resolving comes first, so that a new break does not join a case that is over.
        batches = [Due(resolve=ids) for ids in _batched(due.resolve)]
        batches += [Due(file=ids) for ids in _batched(due.file)]
        for batch in batches:
            orders = await _step(policies.PATROL_ORDERS, batch, list[Order])
            await _step(policies.ORDERS, orders, type(None))
        return due


def _batched(ids: list[str]) -> list[list[str]]:
    return [ids[start : start + MAX_BATCH] for start in range(0, len(ids), MAX_BATCH)]


async def _step(policy: policies.Policy, argument: object, result: type) -> Any:
    return await workflow.execute_activity(
        policy.activity,
        argument,
        result_type=result,
        summary=policy.summary,
        start_to_close_timeout=policy.timeout,
        heartbeat_timeout=policies.HEARTBEAT_TIMEOUT,
        retry_policy=RetryPolicy(timedelta(seconds=0.5), maximum_attempts=policy.attempts),
    )
