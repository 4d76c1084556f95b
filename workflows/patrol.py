"""One scheduled pass of the patrol. The incidents that it raises have workflows of their own."""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from rootcase.activities.messages import Due, Order
    from rootcase.workflows import policies
    from rootcase.workflows.steps import run_step

MAX_BATCH = 100
"""Orders at a time, to keep the payload small."""


@workflow.defn(name="Patrol")
class PatrolWorkflow:
    @workflow.run
    async def run(self) -> Due:
        due = await run_step(policies.PATROL, None, Due)
        # Resolving comes first, so that a new break does not join a case that is over.
        batches = [Due(resolve=ids) for ids in _batched(due.resolve)]
        batches += [Due(file=ids) for ids in _batched(due.file)]
        for batch in batches:
            orders = await run_step(policies.PATROL_ORDERS, batch, list[Order])
            await run_step(policies.ORDERS, orders, type(None))
        return due


def _batched(ids: list[str]) -> list[list[str]]:
    return [ids[start : start + MAX_BATCH] for start in range(0, len(ids), MAX_BATCH)]
