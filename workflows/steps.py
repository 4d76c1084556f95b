"""What every workflow does alike: run an activity under its policy, and wait for signals to let up."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy

from rootcase.workflows.policies import HEARTBEAT_TIMEOUT, Policy

FIRST_PAUSE = timedelta(seconds=0.5)
MAX_RETRY_PAUSE = timedelta(seconds=30)
"""Between the attempts of a step that is never given up."""
QUIET_PERIODS = 10

Result = TypeVar("Result")


async def run_step(policy: Policy, argument: object, result: type[Result]) -> Result:
    returned: Result = await workflow.execute_activity(
        policy.activity,
        argument,
        result_type=result,
        summary=policy.summary,
        start_to_close_timeout=policy.timeout,
        schedule_to_close_timeout=policy.deadline,
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=RetryPolicy(
            FIRST_PAUSE,
            maximum_interval=None if policy.attempts else MAX_RETRY_PAUSE,
            maximum_attempts=policy.attempts,
        ),
    )
    return returned


async def until_quiet(seconds: float, count: Callable[[], int], enough: float = math.inf) -> None:
    """Until `count` stands still for `seconds` or reaches `enough`, and for `QUIET_PERIODS` at most.

    Zero seconds sets no timer, since Temporal's shortest takes about a second.
    """
    for _ in range(QUIET_PERIODS):
        before = count()
        if not seconds or before >= enough:
            return
        await workflow.sleep(seconds)
        if count() == before:
            return
