"""One pass of the patrol's detectors. It needs no Temporal, and writes nothing."""

from datetime import datetime

from rootcase.cases.patrol import PatrolReport
from rootcase.cases.settings import Settings
from rootcase.cases.store import Store
from rootcase.connectors.catalog import Catalog
from rootcase.warehouse.dbt.nodes import Project


def look(
    settings: Settings, store: Store, catalog: Catalog, project: Project | None, *, at: datetime
) -> PatrolReport:
    raise NotImplementedError
