"""The catalog: context for a case, and where its incident and assertions are filed."""

from rootcase.cases.settings import Settings
from rootcase.cases.store import Store
from rootcase.connectors.catalog.protocol import Catalog

__all__ = ["Catalog", "open_catalog"]


def open_catalog(settings: Settings, store: Store) -> Catalog:
    # DataHub's schema takes a third of a second to load, which only a caller should pay for.
    from rootcase.connectors.catalog.embedded import EmbeddedCatalog

    return EmbeddedCatalog(store, settings.catalog.env)
