"""Sends notices to Slack and GitHub, each from its own thread. No activity ever waits for them."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from rootcase.activities import threads
from rootcase.cases.store import Store
from rootcase.cases.store.tables import notices
from rootcase.cases.store.tables.notices import Destination, Notice
from rootcase.config.settings import Settings
from rootcase.errors import TransientError, UserError

POLL_SECONDS = 0.1
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 60.0
MAX_HOLD_SECONDS = 3600.0
WAIT_SECONDS, DOWN_WAIT_SECONDS = 12.0, 4.0
"""How long a command waits, and how long if the destination failed the last time."""
PATIENCE = 3
"""The tries that a command waits for."""

logger = logging.getLogger(__name__)


@contextmanager
def sending(settings: Settings, store: Store, *, long_running: bool) -> Iterator[None]:
    """A command keeps reminders until its end, since it may itself be bringing the verdict."""
    stop, nudging = threading.Event(), threading.Event()
    if long_running:
        nudging.set()

    def run(destination: Destination) -> None:
        pause = POLL_SECONDS
        while not stop.wait(pause):
            try:
                _send_next(settings, store, destination, nudging.is_set())
                pause = POLL_SECONDS
            except (TransientError, UserError, OSError) as error:
                logger.warning("Notices to %s could not be read: %s", destination, error)
                pause = min(max(2 * pause, FIRST_RETRY_SECONDS), LAST_RETRY_SECONDS)

    for destination in notices.destinations(settings):
        notices.revive(store, destination)
        threads.start(partial(run, destination))
    try:
        yield
        if not long_running:
            nudging.set()
            wait_for_notices(settings, store, nudges=True)
    finally:
        stop.set()


def wait_for_notices(settings: Settings, store: Store, *, nudges: bool = False) -> None:
    """Give whichever process is sending a few seconds. What is left stays pending."""

    def awaited() -> list[Notice]:
        owed = [each for to in notices.destinations(settings) for each in notices.owed(store, to)]
        return [each for each in owed if each.tries < PATIENCE and (nudges or each.kind == "sync")]

    seconds = DOWN_WAIT_SECONDS if all(each.error for each in awaited()) else WAIT_SECONDS
    deadline = time.time() + seconds
    while left := [each for each in awaited() if each.due < deadline]:
        if time.time() >= deadline:
            for each in left:
                notices.postpone(store, each, each.error or f"No answer within {seconds:g} s.", PATIENCE, 0)
            return
        time.sleep(POLL_SECONDS / 2)


def _send_next(settings: Settings, store: Store, destination: Destination, nudges: bool) -> None:
    def first() -> Notice | None:
        due = (each for each in notices.owed(store, destination) if each.due <= time.time())
        return next((each for each in due if nudges or each.kind == "sync"), None)

    if first() is None:
        return
    # Processes take turns, so that a case is never sent twice at once.
    with store.turn(f"notices-{destination}"):
        if (notice := first()) is None:
            return
        try:
            sent = _send(settings, store, notice)
        except Exception as error:
            _postpone(store, notice, error)
        else:
            notices.settle(store, notice, sent)


def _postpone(store: Store, notice: Notice, error: Exception) -> None:
    # Only our own errors are known to quote no data.
    ours = isinstance(error, UserError | TransientError)
    reason = str(error) if ours else f"{type(error).__name__} was raised."
    if reason != notice.error:
        logger.warning("Case %s is pending in %s: %s", notice.case_id, notice.destination, reason)
    if not isinstance(error, TransientError):
        notices.postpone(store, notice, reason, PATIENCE, LAST_RETRY_SECONDS)
        return
    if error.retry_after:
        notices.hold(store, notice.destination, min(error.retry_after, MAX_HOLD_SECONDS))
    pause = min(FIRST_RETRY_SECONDS * 2 ** min(notice.tries, 10), LAST_RETRY_SECONDS)
    notices.postpone(store, notice, reason, notice.tries + 1, pause)


def _send(settings: Settings, store: Store, notice: Notice) -> bool:
    """False for a reminder that a verdict has overtaken."""
    from rootcase.connectors.guard import gate

    case = store.load(notice.case_id)[0]
    if notice.kind != "sync" and case.status != "awaiting_verdict":
        return False
    case = gate.outbound(case, notice.destination)
    if notice.destination == "github":
        from rootcase.connectors.github import notify as github

        links = dict(case.links)
        try:
            github.sync(settings, store, case)
        finally:
            # The card shows the issue and the pull request.
            with store.edit(notice.case_id) as (stored, _):
                if stored.links != links and "slack" in notices.destinations(settings):
                    notices.owe(store, stored, "slack", "sync")
        return True

    from rootcase.connectors.slack import notify as slack

    if notice.kind == "sync":
        slack.sync(settings, store, case)
    else:
        slack.nudge(settings, store, case, notice.kind)
    return True
