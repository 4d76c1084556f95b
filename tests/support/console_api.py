"""The console over a real store, with no Temporal behind it: enough for all but verdicts."""

from fastapi.testclient import TestClient

from rootcase.cases.store import open_store
from rootcase.config.settings import load_settings
from rootcase.runtime.client import Responder
from rootcase.starter.server.app import create_app

TOKEN = "the-token-of-the-tests"
SIGNED_IN = {"Authorization": f"Bearer {TOKEN}"}


def reading_app(folder, on_loopback=True, **env):
    settings = load_settings(folder, ({"ROOTCASE_API_TOKEN": TOKEN} if on_loopback else {}) | env)
    store = open_store(settings)
    return create_app(Responder(None, settings, store, ""), on_loopback=on_loopback), store


def client_for(app, url="http://localhost:8000", headers=SIGNED_IN):
    """In process: nothing is sent to that address."""
    return TestClient(app, base_url=url, headers=headers)
