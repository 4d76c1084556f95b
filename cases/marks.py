"""The catalog's PII marks as they were last read, so that an outage unmasks nothing."""

from rootcase.cases.finding import Record
from rootcase.cases.store import Store


class CatalogMarks(Record):
    """By dbt unique id."""

    assets: list[str] = []
    """Those that are marked as a whole."""
    columns: dict[str, list[str]] = {}
    known: bool = True
    """False when the catalog has never answered, so that any column may be marked."""


def last_known(store: Store, catalog: str) -> CatalogMarks:
    with store.read() as db:
        row = db.execute("SELECT body FROM catalog_marks WHERE catalog = ?", (catalog,)).fetchone()
    return CatalogMarks.model_validate_json(row[0]) if row else CatalogMarks(known=False)


def remember(store: Store, catalog: str, marks: CatalogMarks) -> None:
    with store.transaction() as db:
        db.execute(
            "INSERT INTO catalog_marks VALUES (?, ?)"
            " ON CONFLICT (catalog) DO UPDATE SET body = excluded.body",
            (catalog, marks.model_dump_json()),
        )


def embedded_may_mark(store: Store) -> bool:
    """False when the embedded catalog has no tag or term but dbt's tags and Rootcase's own."""
    others = "replace(replace(body, 'urn:li:tag:dbt:', ''), 'urn:li:tag:rootcase:', '')"
    with store.read() as db:
        found = db.execute(
            "SELECT 1 FROM aspects"
            " WHERE name IN ('globalTags', 'glossaryTerms', 'schemaMetadata', 'editableSchemaMetadata')"
            f" AND ({others} LIKE '%urn:li:tag:%' OR body LIKE '%urn:li:glossaryTerm:%'"
            " OR name = 'editableSchemaMetadata' OR urn LIKE 'urn:li:schemaField:%') LIMIT 1"
        )
        return found.fetchone() is not None
