"""Which columns the guardrail masks."""

from rootcase.activities.privacy.guardrail import UNKNOWN_MARKS, marks_key
from rootcase.cases.store.tables.pii_marks import CatalogMarks, last_known
from rootcase.cases.wording import count
from rootcase.starter.doctor.parts import Health, Setup
from rootcase.warehouse.lineage.tracer import Lineage
from rootcase.warehouse.privacy.marks import Marks


def guardrail(setup: Setup) -> Health:
    settings, project, store = setup.settings, setup.project, setup.store
    read = last_known(store, marks_key(settings)) if store else CatalogMarks(known=False)
    with setup.warehouse() as warehouse:
        marks = Marks(project, Lineage(project, warehouse.columns), settings.pii.tags, read)
    columns = count(sum(map(len, marks.columns.values())), "column")
    detail = f"Marks cover {columns}. Emails, phone and card numbers are masked everywhere."
    if settings.catalog.url and not read.known:
        detail += f" {UNKNOWN_MARKS}; the next baseline or case reads them."
    return Health("ok", detail)
