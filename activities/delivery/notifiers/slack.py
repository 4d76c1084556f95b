"""A card for each case, and reminders in its thread."""

from rootcase.cases.store import Store
from rootcase.cases.store.tables.notices import Kind
from rootcase.config.settings import Settings
from rootcase.connectors.guard.gate import Cleared


def is_on(settings: Settings) -> bool:
    return bool(settings.slack.channel)


def send(settings: Settings, store: Store, case: Cleared, kind: Kind) -> None:
    from rootcase.connectors.slack import notify

    if kind == "sync":
        notify.sync(settings, store, case)
    else:
        notify.nudge(settings, store, case, kind)
