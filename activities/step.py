"""What every activity shares: its clients, heartbeats, and failures that are safe to keep in history."""

import contextvars
import functools
import logging
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory, CancelledError

from rootcase.activities.intake.dbt_options import restored
from rootcase.activities.messages import KEEP, STALE, TRANSIENT, UNEXPECTED, USER_ERROR
from rootcase.cases.models.case import OPEN, Case, Cost, DbtOptions, Event, Spending
from rootcase.cases.models.finding import Query
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.errors import (
    StillLocked,
    StoreUnavailable,
    TransientError,
    Unreachable,
    UserError,
    WarehouseChanged,
)
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.project import load_project

HEARTBEAT_SECONDS = 1.0
OUTAGE_SECONDS, OUTAGE_PAUSE_SECONDS = 900.0, 1.0
MAX_MESSAGE = 4000
MAX_SPENDINGS = 30
MAX_RETRY_AFTER_SECONDS = 60.0

logger = logging.getLogger(__name__)


class StaleResults(UserError):
    """The checks no longer fail in the warehouse."""


class Activities:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store

    def project(self, case: Case | None = None) -> Project | None:
        """None where there is no dbt project. Only an open case that dbt raised needs it to be readable."""
        if not (self.settings.has_project or (case and case.dbt.target_path)):
            return None
        root = self.settings.project_dir
        try:
            return load_project(root, restored(case.dbt if case else DbtOptions(), root))
        except UserError as error:
            if case and case.status in OPEN and not any(check.at for check in case.checks):
                raise
            logger.warning("Going on without the dbt project. %s", error)
            return None


def note(case: Case, stage: str, text: str) -> None:
    """Add a line to the timeline, unless a retry is repeating the last one."""
    if not case.timeline or (case.timeline[-1].stage, case.timeline[-1].text) != (stage, text):
        case.timeline.append(Event(stage=stage, text=text))


def charge(
    case: Case, cost: Cost, since: float | None = None, *, stage: str = "", queries: Sequence[Query] = ()
) -> None:
    """Add to a case's cost and to its stage's, with the time since a reading of `time.monotonic()`."""
    cost = cost.model_copy(update={"warehouse_bytes": sum(query.bytes for query in queries)})
    if since is not None:
        cost = cost.model_copy(update={"seconds": round(time.monotonic() - since, 3)})
    case.cost += cost
    if case.running and case.running.stage == stage:
        case.running = None
    spent = Spending(stage=stage, cost=cost, queries=[query.id for query in queries])
    earlier = [index for index, each in enumerate(case.spending) if each.stage == stage]
    # A check that fails on every run is charged on every run, for as long as its case is open.
    if len(earlier) >= MAX_SPENDINGS:
        last = case.spending.pop(earlier[-1])
        spent.cost += last.cost
        spent.queries = list(dict.fromkeys(last.queries + spent.queries))
    case.spending = [*case.spending, spent]


Owner = TypeVar("Owner", bound=Activities)
Argument = TypeVar("Argument")
Result = TypeVar("Result")


def step(method: Callable[[Owner, Argument], Result]) -> Callable[[Owner, Argument], Result]:
    """Define an activity that heartbeats while it runs, and whose failures quote no data."""

    @functools.wraps(method)
    def run(self: Owner, argument: Argument) -> Result:
        try:
            with _heartbeating():
                return _through_outages(lambda: method(self, argument))
        except CancelledError:
            raise
        except Exception as error:
            failure = _failure(error, self.settings.project_dir)
        # Raised outside the handler, so that the original is not even its context.
        raise failure

    return activity.defn(run)


def _through_outages(work: Callable[[], Result]) -> Result:
    """Wait for the store, or for dbt, within one attempt. A step has few, and these would use them up."""
    deadline = None
    while True:
        try:
            return work()
        except WarehouseChanged:
            if activity.is_worker_shutdown() or activity.is_cancelled():
                raise
            logger.info("%s gave way to a writer, and starts again.", activity.info().activity_type)
        except StoreUnavailable as error:
            if deadline is None:
                deadline = time.monotonic() + OUTAGE_SECONDS
                logger.warning("%s is waiting. %s", activity.info().activity_type, error)
            if time.monotonic() > deadline or activity.is_worker_shutdown() or activity.is_cancelled():
                raise
        time.sleep(OUTAGE_PAUSE_SECONDS)


def _failure(error: Exception, project_dir: Path) -> ApplicationError:
    if isinstance(error, UserError | TransientError):
        user = isinstance(error, UserError)
        kind = STALE if isinstance(error, StaleResults) else USER_ERROR if user else TRANSIENT
        message = str(error).replace(f"{project_dir}{os.sep}", "")[:MAX_MESSAGE]
    else:
        # Nothing has masked this exception's text, so only its type and place are kept.
        frames = traceback.extract_tb(error.__traceback__)
        kind = UNEXPECTED
        message = f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"
        logger.warning("%s failed with %s.", activity.info().activity_type, message)
        logger.debug("Its stack:\n%s", "".join(frames.format()))
    asked = error.retry_after if isinstance(error, TransientError) else None
    # The SDK logs a traceback for any failure that is not marked benign.
    return ApplicationError(
        message,
        *([KEEP] if isinstance(error, Unreachable) else []),
        type=kind,
        non_retryable=isinstance(error, UserError | StillLocked),
        next_retry_delay=timedelta(seconds=min(asked, MAX_RETRY_AFTER_SECONDS)) if asked else None,
        category=ApplicationErrorCategory.BENIGN,
    )


@contextmanager
def _heartbeating() -> Iterator[None]:
    """Beat from another thread, since one query or LLM call can outlast the heartbeat timeout."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            activity.heartbeat()

    threading.Thread(target=contextvars.copy_context().run, args=(beat,), daemon=True).start()
    try:
        yield
    finally:
        done.set()
