"""The catalog: context for a case, and where its incident and assertions are filed."""

from rootcase.cases.settings import Settings
from rootcase.cases.store import Store
from rootcase.connectors.catalog.protocol import Catalog

__all__ = ["Catalog", "open_catalog"]


def open_catalog(settings: Settings, store: Store) -> Catalog:
    # DataHub's schema takes a third of a second to load, which only a caller should pay for.
    if url := settings.catalog.url:
        from rootcase.connectors.catalog.remote.catalog import RemoteCatalog
        from rootcase.connectors.catalog.remote.client import Client

        token = settings.catalog.token.get_secret_value() if settings.catalog.token else None
        return RemoteCatalog(Client(url, token, settings.catalog.timeout_seconds), settings.catalog.env)

    from rootcase.connectors.catalog.embedded import EmbeddedCatalog

    return EmbeddedCatalog(store, settings.catalog.env)
