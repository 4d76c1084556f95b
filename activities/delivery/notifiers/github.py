"""An issue for each case, and a pull request for its patch."""

from rootcase.activities.delivery.notifiers import slack
from rootcase.cases.store import Store
from rootcase.cases.store.tables.notices import Kind, owe
from rootcase.config.settings import Settings
from rootcase.connectors.guard.gate import Cleared


def is_on(settings: Settings) -> bool:
    return bool(settings.github.repo)


def send(settings: Settings, store: Store, case: Cleared, kind: Kind) -> None:
    from rootcase.connectors.github import notify

    links = dict(case.links)
    try:
        notify.sync(settings, store, case)
    finally:
        # The card shows the issue and the pull request.
        with store.edit(case.id) as (stored, _):
            if stored.links != links and slack.is_on(settings):
                owe(store, stored, "slack", "sync")
