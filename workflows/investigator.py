"""The investigator's loop: think, act, observe. The transcript is in the store, and never in history."""

from dataclasses import replace
from itertools import count
from typing import Protocol, TypeVar

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from rootcase.activities.messages import Move, Turn
    from rootcase.workflows import policies

Result = TypeVar("Result")


class RunStep(Protocol):
    async def __call__(self, policy: policies.Policy, argument: object, result: type[Result]) -> Result: ...


async def investigate(case_id: str, run: RunStep) -> None:
    """Until the checks are explained, the model gives up or a budget is reached. Each is a `stop`."""
    for number in count(1):
        turn = Turn(case_id, number)
        move = await run(replace(policies.THINK, summary=f"Investigator, step {number}: think"), turn, Move)
        if move.tool == "stop":
            return
        if not move.done:
            acting = replace(policies.ACT, summary=f"Investigator, step {number}: {move.tool}")
            await run(acting, turn, type(None))
