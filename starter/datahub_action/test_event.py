"""Sends a test event along each path to the worker, and says where it stopped."""

import secrets
import time
from collections.abc import Callable
from urllib.parse import urlsplit

import requests
from datahub.metadata import schema_classes as models

from rootcase.cases.store import Store
from rootcase.cases.store.tables import reported_results, trigger_heartbeat
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import Catalog
from rootcase.connectors.datahub.changes import millis, upsert
from rootcase.errors import UserError
from rootcase.starter.datahub_action.events import ROUTE, SECRET_VARIABLE
from rootcase.starter.doctor.datahub import NEW_SECRET
from rootcase.starter.doctor.parts import Health
from rootcase.starter.server.webhooks.datahub import test_envelope

POLL_SECONDS = 0.1
REQUEST_SECONDS = 45.0
TEST_ASSERTION = "urn:li:assertion:rootcase-test-event"
# A run must name a dataset. Naming one does not create it.
_NO_DATASET = "urn:li:dataset:(urn:li:dataPlatform:rootcase,test-event,PROD)"


def through_webhook(settings: Settings, store: Store, url: str, seconds: float) -> Health:
    secret = settings.server.webhook_secret
    if secret is None:
        return Health("failed", f"{SECRET_VARIABLE} is not set, so the webhook is closed.", NEW_SECRET)
    nonce = secrets.token_hex(12)
    _post(url, secret.get_secret_value(), nonce)
    if _within(seconds, lambda: trigger_heartbeat.saw_test_event(store, nonce)):
        return Health("ok", f"A test event went through {url} and Temporal to a worker.")
    return Health(
        "failed",
        f"{url} took a test event, but no worker recorded it in {store.database.name} within {seconds:g} s.",
        "Check that the server runs on this project, with this ROOTCASE_HOME or store, and read its log.",
    )


def _post(url: str, secret: str, nonce: str) -> None:
    start = f"Start `rootcase serve --port {urlsplit(url).port or 8000}`, or name the server with --url."
    try:
        # The secret goes only to something that answers as the server does.
        health = requests.get(f"{url}/healthz", timeout=REQUEST_SECONDS, allow_redirects=False)
        if health.status_code != 200 or "status" not in health.text:
            raise UserError(f"{url} does not answer as Rootcase does (status {health.status_code}).", start)
        status = requests.post(
            url + ROUTE,
            json=test_envelope(nonce),
            headers={"Authorization": f"Bearer {secret}".encode()},
            timeout=REQUEST_SECONDS,
            allow_redirects=False,
        ).status_code
    except requests.exceptions.InvalidHeader:
        raise UserError(f"{SECRET_VARIABLE} holds a line break.", NEW_SECRET) from None
    except requests.RequestException:
        raise UserError(f"Nothing answers at {url}.", start) from None
    if status in (401, 403):
        raise UserError(
            f"The server at {url} has {'another' if status == 401 else 'no'} webhook secret.",
            f"Restart it with {SECRET_VARIABLE} as it is set here.",
        )
    if status == 503:
        raise UserError(f"The server at {url} cannot hand events to Temporal.", "Run `rootcase doctor`.")
    if not 200 <= status < 300:
        raise UserError(f"{url}{ROUTE} answered {status}.", "Check --url, and any proxy before the server.")


def through_datahub(catalog: Catalog, store: Store, start_action: str, seconds: float) -> Health:
    """A passing run of an assertion that is hidden first. It takes the whole path that failures take."""
    nonce = secrets.token_hex(12)
    run = models.AssertionRunEventClass(
        timestampMillis=millis(),
        runId=nonce,
        assertionUrn=TEST_ASSERTION,
        asserteeUrn=_NO_DATASET,
        status="COMPLETE",
        result=models.AssertionResultClass(type="SUCCESS"),
    )
    catalog.emit([upsert(TEST_ASSERTION, models.StatusClass(removed=True))])
    proposal = upsert(TEST_ASSERTION, run)
    proposal.systemMetadata = None  # The webhook would drop what is marked as Rootcase's own write.
    catalog.emit([proposal])
    key = reported_results.run_key(nonce)
    if _within(seconds, lambda: any(each.run == key for each in reported_results.of(store, TEST_ASSERTION))):
        return Health("ok", "A test event went through DataHub, Kafka and the action.")
    return Health(
        "failed",
        f"DataHub took a test event, but the action did not deliver it within {seconds:g} s.",
        f"Start the action, with the same {SECRET_VARIABLE}: {start_action}. If it is running, read its log, "
        "and check its `url`, its Kafka address and that it reads the `mcl_timeseries` topic.",
    )


def _within(seconds: float, arrived: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not arrived():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True
