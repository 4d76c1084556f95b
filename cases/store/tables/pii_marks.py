"""Where PII marks are found without dbt: in the project's YAML, and as the catalog last gave them."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rootcase.cases.models.finding import Record
from rootcase.cases.store import Store

HARMLESS = "harmless"
"""The tag that releases a column."""
_DESCRIBES = re.compile(rb"(?m)^\W{0,3}(sources|models|seeds|snapshots)\W?:")
_NOT_THE_PROJECT = ("target", "logs", "node_modules", "dbt_packages")


def files_with_marks(root: Path, words: Iterable[str]) -> Iterator[Path]:
    """The project's YAML files in which one of the words stands."""
    wanted = [word.lower().encode() for word in (*words, HARMLESS)]
    for folder, inner, names in os.walk(root) if (root / "dbt_project.yml").is_file() else ():
        foreign = "pyvenv.cfg" in names or ("dbt_project.yml" in names and Path(folder) != root)
        inner[:] = [] if foreign else sorted(n for n in inner if n[0] != "." and n not in _NOT_THE_PROJECT)
        for path in (Path(folder, name) for name in sorted(names) if name.endswith((".yml", ".yaml"))):
            with suppress(OSError):
                text = b"" if foreign else path.read_bytes().replace(b"\0", b"").lower().replace(b"-", b"_")
                ours = path.name == "dbt_project.yml" or _DESCRIBES.search(text)
                if ours and any(word in text.replace(b" ", b"_") for word in wanted):
                    yield path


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
