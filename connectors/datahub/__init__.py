"""The catalog: context for a case, and where its incident and assertions are filed."""

from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.datahub.protocol import Catalog

__all__ = ["Catalog", "open_catalog"]


def open_catalog(settings: Settings, store: Store) -> Catalog:
    # DataHub's schema takes a third of a second to load, which only a caller should pay for.
    if url := settings.catalog.url:
        from rootcase.connectors.datahub.remote.catalog import RemoteCatalog
        from rootcase.connectors.datahub.remote.client import Client

        token = settings.catalog.token.get_secret_value() if settings.catalog.token else None
        return RemoteCatalog(Client(url, token, settings.catalog.timeout_seconds), settings.catalog.env)

    from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog

    return EmbeddedCatalog(store, settings.catalog.env)
