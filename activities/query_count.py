"""Keeps a stored case's count of queries current while a long step runs."""

import time
from collections.abc import Callable, Sized
from contextlib import suppress

from rootcase.cases.models.case import Running
from rootcase.cases.store import Store
from rootcase.errors import TransientError, UserError

TICK_SECONDS = 0.25


def ticker(
    store: Store, case_id: str, stage: str, log: Sized, clock: Callable[[], float] = time.monotonic
) -> Callable[[], None]:
    """To be called before each query. The step's `charge` replaces the count with the final one."""
    last = clock()

    def tick() -> None:
        nonlocal last
        if clock() - last >= TICK_SECONDS:
            # A counter is not worth a failed investigation.
            with suppress(TransientError, UserError), store.edit(case_id) as (case, _):
                case.running = Running(stage=stage, queries=len(log))
            last = clock()

    return tick
