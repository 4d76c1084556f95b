"""One module for each place where people are told of a case, with `is_on` and `send`.

`send` raises `TransientError` to be tried again soon. It must be safe to repeat, and imports its SDK
itself, so that a notifier that is off costs nothing.
"""

from types import ModuleType

from rootcase.cases.models.case import Case
from rootcase.cases.store import Store
from rootcase.cases.store.tables import notices
from rootcase.config.discovery import modules_with
from rootcase.config.settings import Settings


def active(settings: Settings) -> dict[str, ModuleType]:
    """By the destination that their notices name."""
    return {name: each for name, each in modules_with(__name__, "send").items() if each.is_on(settings)}


def announce(settings: Settings, store: Store, case: Case) -> None:
    """Call it while editing a case that has changed."""
    if case.status != "investigating":
        for destination in active(settings):
            notices.owe(store, case, destination, "sync")
