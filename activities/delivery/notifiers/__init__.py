"""One module for each place that shows people a case, with `is_on` and `send`, and `alerts` for events.

`send` raises `TransientError` to be tried again soon. It must be safe to repeat, and imports its SDK
itself, so that a notifier that is off costs nothing.
"""

from collections.abc import Callable
from functools import partial

from rootcase.activities.delivery.notifiers import alerts
from rootcase.cases.models.case import Case
from rootcase.cases.store import Store
from rootcase.cases.store.tables import notices
from rootcase.config.discovery import modules_with
from rootcase.config.settings import Settings
from rootcase.connectors.guard.gate import Cleared

Send = Callable[[Settings, Store, Cleared, notices.Kind], None]


def active(settings: Settings) -> dict[str, Send]:
    """By the destination that their notices name."""
    return _showing(settings) | {name: partial(alerts.send_to, name) for name in settings.alerts.targets}


def announce(settings: Settings, store: Store, case: Case) -> None:
    """Call it while editing a case that has changed."""
    if case.status != "investigating":
        alerts.route(settings, store, case)
        for destination in (*_showing(settings), *alerts.behind(store, case)):
            notices.owe(store, case, destination, "sync")


def _showing(settings: Settings) -> dict[str, Send]:
    return {name: each.send for name, each in modules_with(__name__, "send").items() if each.is_on(settings)}
