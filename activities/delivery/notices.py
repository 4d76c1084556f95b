"""Sends each notifier its notices. No step of an incident waits for them."""

import logging

from rootcase.activities.delivery import notifiers
from rootcase.cases.store import Store
from rootcase.cases.store.tables import notices
from rootcase.cases.store.tables.notices import Notice
from rootcase.config.settings import Settings
from rootcase.connectors.guard import gate
from rootcase.errors import TransientError, quotable

MAX_HOLD_SECONDS = 3600.0
PATIENCE = 3
"""The tries after which a notice is left to the slow retries. A refusal uses them all."""

logger = logging.getLogger(__name__)


def sendable(store: Store, destination: str, *, reminders: bool) -> list[Notice]:
    return [each for each in notices.owed(store, destination) if reminders or each.kind == "sync"]


def send_all(settings: Settings, store: Store, destination: str, *, reminders: bool, stuck_too: bool) -> None:
    """Try each notice once. Senders take turns, so that a case is never sent twice at once."""
    with store.turn(f"notices-{destination}") as confirm:
        for notice in sendable(store, destination, reminders=reminders):
            if notices.held_for(store, destination):
                return
            if stuck_too or notice.tries < PATIENCE:
                confirm()
                try:
                    sent = _send(settings, store, notice)
                except Exception as error:
                    _fail(store, notice, error)
                else:
                    notices.settle(store, notice, sent)


def _fail(store: Store, notice: Notice, error: Exception) -> None:
    if (reason := quotable(error)) != notice.error:
        logger.warning("Case %s is pending in %s: %s", notice.case_id, notice.destination, reason)
    if isinstance(error, TransientError) and error.retry_after:
        notices.hold(store, notice.destination, min(error.retry_after, MAX_HOLD_SECONDS))
    notices.fail(store, notice, reason, notice.tries + 1 if isinstance(error, TransientError) else PATIENCE)


def _send(settings: Settings, store: Store, notice: Notice) -> bool:
    """False for a reminder that a verdict has overtaken."""
    case = store.load(notice.case_id)[0]
    if notice.kind != "sync" and case.status != "awaiting_verdict":
        return False
    send = notifiers.active(settings)[notice.destination]
    send(settings, store, gate.outbound(case, notice.destination), notice.kind)
    return True
