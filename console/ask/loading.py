"""Builds the index, after bringing the embedded catalog up to date with the dbt project."""

from contextlib import suppress

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.publishing.assets import describe_project
from rootcase.connectors.datahub.publishing.project import publish_project
from rootcase.connectors.datahub.publishing.schemas import read_columns
from rootcase.console.ask.index import Column, Index
from rootcase.errors import TransientError, UserError
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.results import load_run
from rootcase.warehouse.lineage.tracer import Lineage
from rootcase.warehouse.privacy.marks import Marks
from rootcase.warehouse.session import open_session

LOCK_SECONDS = 1.0


def load_index(settings: Settings, store: Store, options: DbtOptions) -> tuple[Index, list[str]]:
    """The index, and what it lacks. A DataHub server is only read."""
    catalog, words = open_catalog(settings, store), settings.pii.tags
    if not settings.has_project:
        return Index(catalog, None, words), []
    try:
        project = load_project(settings.project_dir, options)
    except UserError as error:
        return Index(catalog, None, words), [f"The dbt project is left out. {error}"]

    warnings: list[str] = []
    # Someone is waiting for the answer, so a running dbt is not waited for.
    hasty = settings.warehouse.model_copy(update={"lock_wait_seconds": LOCK_SECONDS})
    try:
        with open_session(settings.model_copy(update={"warehouse": hasty}), options) as session:
            assets = describe_project(project, catalog.env).values()
            lineage = session.lineage
            columns = read_columns(project, assets, session.warehouse.columns, lineage.of)
            marks = Marks(project, lineage, words)
    except (UserError, TransientError) as error:
        warnings.append(f"The warehouse's columns were not read. {error}")
        columns, lineage = None, Lineage(project, lambda _: None)
        marks = Marks(project, lineage, words)
    if settings.catalog.url is None:
        publish_project(catalog, project, columns)
    index = Index(catalog, project, words)
    index.lineage = lineage
    with suppress(UserError):
        index.results = load_run(project, require_tests=False).results
    for node_id, names in marks.columns.items():
        if asset := index.get(node_id):
            asset.pii = asset.pii or not names
            for name in names:
                asset.columns.setdefault(name, Column()).pii = True
    return index, warnings
