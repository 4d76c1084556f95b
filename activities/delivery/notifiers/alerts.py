"""The webhook, PagerDuty and Teams, which are told of events where Slack and GitHub are shown a state.

A case's notices coalesce, so what is due is all that has happened to it, less what a destination has taken.
"""

from importlib import import_module
from typing import get_args

from rootcase.cases.models.alarm import SEVERITIES
from rootcase.cases.models.case import Case
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.cases.store.tables.notices import Kind
from rootcase.cases.store.tables.summaries import severity_of
from rootcase.config.alerts import Channel, Route
from rootcase.config.settings import Settings
from rootcase.connectors.alerts.alert import Alert, Event, events
from rootcase.connectors.guard.gate import Cleared
from rootcase.connectors.owners import lookup, owners_of


def route(settings: Settings, store: Store, case: Case) -> None:
    """Give a case one destination on each channel, for good, so that its end goes where its opening went.

    Call it while editing the case. Nobody is paged for one that has its verdict.
    """
    if case.status != "awaiting_verdict":
        return
    for each in settings.alerts.all_routes:
        if each.channel not in _routed(case).values() and _fits(each, case):
            case.links[each.destination] = f"rootcase-{store.installation}-{case.id}"


def behind(store: Store, case: Case) -> list[str]:
    """The case's destinations that lack an event, even those whose address this process does not have."""
    if not (routed := _routed(case)):
        return []
    progress = store.load(case.id)[1]
    return [destination for destination in routed if _due(case, progress, destination)]


def send_to(destination: str, settings: Settings, store: Store, case: Cleared, _: Kind) -> None:
    """In order, and no further than the first that fails."""
    target = settings.alerts.targets[destination]
    channel = import_module(f"rootcase.connectors.alerts.{target.channel}")
    url = f"{settings.alerts.console_url}/#/case/{case.id}"
    for event in _due(case, store.load(case.id)[1], destination):
        alert = Alert(event, case, case.links[destination], severity_of(case), url)
        channel.send(settings.alerts, target, alert)
        with store.edit(case.id) as (_case, progress):
            progress.alerted.setdefault(destination, []).append(event)


def _routed(case: Case) -> dict[str, str]:
    """The channel of each destination that the case was given."""
    channels = {name: name.partition("-")[0] for name in case.links}
    return {name: channel for name, channel in channels.items() if channel in get_args(Channel)}


def _fits(route: Route, case: Case) -> bool:
    owned = not route.owners or lookup(dict.fromkeys(route.owners, route.to), owners_of(case))
    return bool(owned) and SEVERITIES.index(severity_of(case)) >= SEVERITIES.index(route.min_severity)


def _due(case: Case, progress: Progress, destination: str) -> list[Event]:
    taken = progress.alerted.get(destination, [])
    return [event for event in events(case) if event not in taken]
