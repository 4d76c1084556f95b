"""The activity that sends what a destination is owed. It fails while anything is left, to be retried."""

import asyncio
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from rootcase.activities import threads
from rootcase.activities.delivery import catalog, notices, notifiers
from rootcase.activities.messages import TRANSIENT, Round
from rootcase.activities.step import HEARTBEAT_SECONDS, MAX_MESSAGE, Activities
from rootcase.cases.store.tables import outbox
from rootcase.cases.store.tables.notices import held_for
from rootcase.cases.wording import count
from rootcase.errors import quotable

SHORT_HOLD_SECONDS = 10.0
"""The longest pause that a service may ask for and still have a command wait."""


class DeliveryActivities(Activities):
    reminders = True
    """A command keeps them back until its end, since it may itself be bringing the verdict."""

    @activity.defn
    async def deliver(self, request: Round) -> None:
        # In a thread that can be left behind, so that a server which hangs cannot keep a command from ending.
        sending = asyncio.wrap_future(threads.start(lambda: self._send(request)))
        try:
            while not (await asyncio.wait([sending], timeout=HEARTBEAT_SECONDS))[0]:
                activity.heartbeat()
        finally:
            sending.cancel()
        if failure := sending.result():
            raise failure

    def _send(self, request: Round) -> ApplicationError | None:
        try:
            if request.destination == outbox.CATALOG:
                catalog.send_all(self.settings, self.store)
                # The step that made a write due has tried it already.
                return _left([each.error for each in outbox.entries(self.store)], request.until_sent)
            if request.destination in notifiers.active(self.settings):
                return self._notify(request.destination, request.until_sent)
            return None
        except Exception as error:
            return _left([quotable(error)], again=True)

    def _notify(self, destination: str, until_sent: bool) -> ApplicationError | None:
        store = self.store
        notices.send_all(self.settings, store, destination, reminders=self.reminders, stuck_too=until_sent)
        left = notices.sendable(store, destination, reminders=self.reminders)
        held = held_for(store, destination)
        soon = held <= SHORT_HOLD_SECONDS and any(each.tries < notices.PATIENCE for each in left)
        return _left([each.error for each in left], until_sent or soon, held if soon else 0)


def _left(errors: list[str | None], again: bool, after: float = 0) -> ApplicationError | None:
    if not errors:
        return None
    reason = next((error for error in errors if error), outbox.UNTRIED)
    return ApplicationError(
        f"{count(len(errors), 'write')} pending. {reason}"[:MAX_MESSAGE],
        type=TRANSIENT,
        non_retryable=not again,
        next_retry_delay=timedelta(seconds=after) if after else None,
        category=ApplicationErrorCategory.BENIGN,
    )
