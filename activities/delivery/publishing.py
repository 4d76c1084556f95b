"""Publishing the dbt project in full. It needs no workflow, so it runs in the caller's process."""

from rootcase.activities.delivery.catalog import send_all
from rootcase.activities.intake.dbt_options import portable, restored
from rootcase.cases.models.case import OPEN, DbtOptions
from rootcase.cases.store import Store
from rootcase.cases.store.tables import outbox
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.publishing.assets import describe_project
from rootcase.connectors.datahub.publishing.project import Published, publish_project
from rootcase.connectors.datahub.publishing.schemas import read_columns
from rootcase.warehouse.session import open_session


def publish(settings: Settings, store: Store, options: DbtOptions) -> Published:
    """Publish assets, schemas, column lineage and tests, then send any write-back that is pending."""
    options = restored(portable(options, settings.project_dir), settings.project_dir)
    # The warehouse is closed before the catalog is called, so that a slow server cannot block dbt.
    with open_session(settings, options) as session:
        project = session.project
        assets = describe_project(project, settings.catalog.env).values()
        columns = read_columns(project, assets, session.warehouse.columns, session.lineage.of)
    published = publish_project(open_catalog(settings, store), project, columns)
    # An open case may have been filed before the catalog had its assets.
    for case in store.list(OPEN):
        if case.incident_urn:
            with store.edit(case.id) as (latest, _):
                outbox.owe_incident(store, latest)
    send_all(settings, store)
    return published
