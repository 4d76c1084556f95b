"""Either catalog, for tests that must hold on both."""

from contextlib import contextmanager, nullcontext

from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from support.fake_datahub import FakeDataHub

KINDS = ("embedded", "server")


@contextmanager
def opened(kind, folder):
    """The catalog, and the fake behind it if there is one."""
    with FakeDataHub() if kind == "server" else nullcontext() as hub:
        settings = load_settings(folder, hub.env if hub else {})
        yield open_catalog(settings, Store(settings.home)), hub
