"""The webhook, PagerDuty and Teams. None has a request that alerts nobody, so nothing is sent."""

from rootcase.cases.store.tables import notices
from rootcase.cases.wording import count, listed
from rootcase.config.alerts import CHANNELS, LOCAL_CONSOLE, Route
from rootcase.starter.doctor.parts import Health, Setup


def alerts(setup: Setup) -> Health:
    settings = setup.settings.alerts
    if not settings.targets:
        return Health("off", "No alert is sent.", f"Set any of {listed(list(CHANNELS))}.")
    for target in settings.targets.values():
        target.reveal()
    found = f"On, and not tried: {'; '.join(map(_described, settings.all_routes))}."
    for destination in settings.targets:
        owed = notices.owed(setup.store, destination) if setup.store else []
        if error := next((each.error for each in owed if each.error), None):
            return Health("warning", f"{found} Pending in {destination}: {count(len(owed), 'case')}.", error)
    channels = {target.channel for target in settings.targets.values()}
    if channels - {"webhook"} and settings.console_url == LOCAL_CONSOLE:
        fix = "Set ROOTCASE_CONSOLE_URL to where people reach `rootcase serve`."
        return Health("warning", f"{found} Their links open on this machine only.", fix)
    if "webhook" in channels:
        found += (
            f" The webhook is {'signed' if settings.secret else 'unsigned, with no ROOTCASE_ALERT_SECRET'}."
        )
    return Health("ok", found)


def _described(route: Route) -> str:
    owners = f" for {listed(route.owners)}" if route.owners else ""
    severity = f" from {route.min_severity} severity" if route.min_severity != "low" else ""
    return f"{route.destination}{owners}{severity}"
