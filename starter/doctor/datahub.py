"""The catalog, and the path by which DataHub's events arrive."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice

from rootcase.cases.models.case import now
from rootcase.cases.store.tables import trigger_heartbeat
from rootcase.cases.wording import listed
from rootcase.connectors.datahub import Catalog, open_catalog
from rootcase.errors import TransientError
from rootcase.starter.datahub_action.events import SECRET_VARIABLE
from rootcase.starter.doctor.parts import Health, Setup, ago

OLDEST_VERSION = (1, 6)
MIN_SECRET_LENGTH = 16
MAX_ASSERTIONS = 500
"""How many are asked for their last runs, at one request each."""
RUNS_EACH = 5
THREADS = 8
DELIVERY_TIME = timedelta(minutes=5)
"""Allowed for an event to arrive, and for two machines' clocks to differ."""
NEW_SECRET = f"Set {SECRET_VARIABLE} to a new secret, as from `openssl rand -hex 24`, for server and action."
_REVIVE = "Check that `rootcase serve` and the DataHub action are running. `rootcase connect` tests each hop."


def catalog(setup: Setup) -> Health:
    settings = setup.settings.catalog
    if not settings.url:
        return Health("ok", "The embedded catalog. DATAHUB_GMS_URL is not set.")

    from datahub.metadata.schema_classes import StatusClass

    from rootcase.connectors.datahub.remote.catalog import RemoteCatalog
    from rootcase.connectors.datahub.remote.client import GRANT_WRITES, Client
    from rootcase.connectors.datahub.remote.rights import unwritable_types
    from rootcase.connectors.datahub.urns import ACTOR

    token = settings.token.get_secret_value() if settings.token else None
    client = Client(settings.url, token, settings.timeout_seconds)
    try:
        config = client.request("/config", {})
        RemoteCatalog(client, settings.env).read([ACTOR], StatusClass)  # /config asks for no token.
        refused = unwritable_types(client)
    except TransientError as error:
        return Health("failed", str(error), "Check that DataHub is up, and DATAHUB_GMS_URL.")
    if refused:
        # A policy may name the real assets, and so refuse only the test's. None can name a future incident.
        return Health(
            "failed" if "incident" in refused else "warning",
            f"DataHub at {settings.url} does not let the token write {listed(refused, len(refused))}.",
            GRANT_WRITES,
        )
    try:
        named = str(config["versions"]["acryldata/datahub"]["version"])
    except (KeyError, TypeError):
        named = ""
    access = "accepts the token" if token else "needs no token"
    if not (version := re.match(r"v?(\d{1,4})\.(\d{1,4})[\w.-]{0,20}", named)):
        return Health("ok", f"DataHub at {settings.url} {access}. It names no version.")
    detail = f"DataHub {version[0]} at {settings.url} {access}."
    if (int(version[1]), int(version[2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        return Health(
            "warning", detail, f"Upgrade to {oldest} or later. An older one may refuse some writes."
        )
    return Health("ok", detail)


def webhook(setup: Setup) -> Health:
    secret = setup.settings.server.webhook_secret
    if secret is None:
        return Health("off", "The route is closed.", f"Set {SECRET_VARIABLE} to take DataHub's events.")
    if len(secret.get_secret_value()) < MIN_SECRET_LENGTH:
        return Health("warning", f"The secret has fewer than {MIN_SECRET_LENGTH} characters.", NEW_SECRET)
    return Health("ok", "A secret is set.")


def trigger(setup: Setup) -> Health:
    settings, store = setup.settings, setup.store
    last = trigger_heartbeat.last_event(store) if store else None
    if store is None or last is None:
        if settings.server.webhook_secret is None:
            return Health("off", "DataHub sends no events here.", "`rootcase connect` sets that up.")
        return Health("warning", "No event has arrived yet.", _REVIVE)
    arrived = f"The last event arrived {ago(last)}"
    if settings.catalog.url and (missed := _missed_run(open_catalog(settings, store), last)):
        ran, urn = missed
        return Health("failed", f"{arrived}, but DataHub has a run of {urn} from {ago(ran)}.", _REVIVE)
    if now() - last > timedelta(hours=settings.doctor.silent_hours):
        return Health("warning", f"{arrived}.", f"{_REVIVE} If this is usual, raise `doctor.silent_hours`.")
    return Health("ok", f"{arrived}.")


def _missed_run(hub: Catalog, last: datetime) -> tuple[datetime, str] | None:
    """The newest assertion run that should have arrived since the last event did."""
    from datahub.metadata.schema_classes import AssertionRunEventClass

    after, before = ((at.timestamp() * 1000) for at in (last + DELIVERY_TIME, now() - DELIVERY_TIME))
    if after >= before:
        return None

    def missed(urn: str) -> list[tuple[datetime, str]]:
        times = (run.timestampMillis for run in hub.timeseries(urn, AssertionRunEventClass, RUNS_EACH))
        return [(datetime.fromtimestamp(at / 1000, UTC), urn) for at in times if after < at < before]

    with ThreadPoolExecutor(THREADS) as pool:
        found = pool.map(missed, islice(hub.urns("assertion"), MAX_ASSERTIONS))
        return max((run for runs in found for run in runs), default=None)
