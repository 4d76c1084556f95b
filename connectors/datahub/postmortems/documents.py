"""Post-mortems as DataHub Documents: filing one, and reading those that are there."""

import heapq
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import DocumentInfoClass as Document

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import stamp, upsert
from rootcase.connectors.datahub.incidents.origins import locate
from rootcase.connectors.datahub.postmortems import text as prose
from rootcase.connectors.datahub.postmortems.record import PREFIX, PostMortem, line, postmortem_of
from rootcase.connectors.datahub.presence import present, removed
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.connectors.guard.gate import Cleared
from rootcase.warehouse.dbt.nodes import Project

__all__ = ["PostMortem", "Shelf", "file_postmortem", "linked", "read", "recent", "search"]

RECORD, DIGEST, INCIDENT, VERSION = (f"rootcase.{key}" for key in ("record", "digest", "incident", "version"))
MAX_DOCUMENTS = 300
MAX_CHARACTERS = 250_000
_RELATABLE = ("dataset", "dataJob", "dataFlow", "dashboard", "chart", "mlModel", "mlFeature")


@dataclass
class Shelf:
    found: list[PostMortem] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why, by URN."""


class _Unusable(Exception):
    """Its text completes "it ...", and quotes nothing from the document."""


def file_postmortem(catalog: Catalog, project: Project | None, case: Cleared, key: str | None = None) -> str:
    """Write the next version, unless it would say the same. Returns the URN."""
    new = postmortem_of(case, project, catalog.env)
    with catalog.atomic():
        assets = present(
            catalog, locate(project, [*(c.asset for c in case.causes), *new.assets], catalog.env)
        )
        filed = catalog.read([new.urn], Document).get(new.urn)
        related = [each.asset for each in filed.relatedAssets or ()] if filed else []
        unlinked = sorted(urn for urn in assets - set(related) if urns.entity_type(urn) in _RELATABLE)
        notes = ""
        if filed:
            old = _record(filed)
            new.version = min(old.version, 2**31) if old else 1
            if old == new.signed(key) and _intact(filed) and not unlinked:
                return new.urn
            new.version += 1
            notes = _notes(filed, old)
        record, own = new.signed(key).model_dump_json(), prose.render(new)
        ours = {RECORD: record, DIGEST: prose.digest(record, own), INCIDENT: new.incident}
        document = Document(
            # A person who unpublished or moved it has the last word.
            status=filed.status if filed else models.DocumentStatusClass("PUBLISHED"),
            parentDocument=filed.parentDocument if filed else None,
            relatedDocuments=filed.relatedDocuments if filed else None,
            title=f"Post-mortem: {new.title}",
            contents=models.DocumentContentsClass(f"{own}\n\n{prose.NOTES}\n\n{notes}"),
            source=models.DocumentSourceClass("NATIVE"),
            customProperties=(filed.customProperties if filed else {}) | ours | {VERSION: str(new.version)},
            relatedAssets=[models.RelatedAssetClass(urn) for urn in related + unlinked],
            created=stamp(case.opened_at),
            lastModified=stamp(),
        )
        typed = [] if filed else [upsert(new.urn, models.SubTypesClass(["Post-mortem"]))]
        catalog.emit([*typed, upsert(new.urn, document)])
    return new.urn


def search(
    catalog: Catalog, *, assets: Collection[str] = (), text: str = "", limit: int = 10
) -> list[PostMortem]:
    """The newest first. `assets` are dbt ids or URNs, of which one must match; of `text`, every word."""
    on_them = linked(catalog, [asset for asset in assets if urns.is_urn(asset)])
    wanted = text.casefold().split()

    def matches(each: PostMortem) -> bool:
        named = {*each.assets, *(cause.asset for cause in each.causes)}
        if assets and each.urn not in on_them and named.isdisjoint(assets):
            return False
        said = each.model_dump(mode="json", exclude={"signature"}).values()
        content = " ".join(map(str, said)).casefold()
        return all(word in content for word in wanted)

    return list(filter(matches, read(catalog, {*on_them, *recent(catalog)}).found))[: max(limit, 0)]


def linked(catalog: Catalog, assets: Collection[str]) -> list[str]:
    """The newest post-mortems that are related to these URNs."""
    return _newest(edge.source for edge in catalog.edges(assets, ["RelatedAsset"], "incoming"))


def recent(catalog: Catalog) -> list[str]:
    return _newest(catalog.urns("document"))


def read(catalog: Catalog, documents: Collection[str]) -> Shelf:
    """The newest first. Deleted and unpublished ones were put away on purpose, and get no note."""
    shelf = Shelf()
    for urn, document in catalog.read(set(documents) - removed(catalog, documents), Document).items():
        if document.status and document.status.state == "PUBLISHED":
            try:
                shelf.found.append(_parse(urn, document))
            except _Unusable as reason:
                shelf.skipped[line(urn)] = str(reason)
    shelf.found.sort(key=lambda each: each.opened_at, reverse=True)
    return shelf


def _newest(documents: Iterable[str]) -> list[str]:
    return heapq.nlargest(MAX_DOCUMENTS, {urn for urn in documents if urn.startswith(PREFIX)})


def _parse(urn: str, document: Document) -> PostMortem:
    if max(len(_text(document)), len(_property(document, RECORD))) > MAX_CHARACTERS:
        raise _Unusable(f"is longer than {MAX_CHARACTERS:,} characters")
    found = _record(document)
    if found is None:
        raise _Unusable("has no record that this version can read")
    if found.urn != urn:
        raise _Unusable("is a copy of another")
    if not _intact(document):
        raise _Unusable("was edited outside its Notes")
    return found


def _record(document: Document) -> PostMortem | None:
    body = _property(document, RECORD)
    try:
        return PostMortem.model_validate_json(body, strict=True) if len(body) <= MAX_CHARACTERS else None
    except ValueError:
        return None


def _intact(document: Document) -> bool:
    own, _ = prose.split(_text(document))
    return _property(document, DIGEST) == prose.digest(_property(document, RECORD), own)


def _notes(document: Document, old: PostMortem | None) -> str:
    """What people wrote. Lines that they changed in Rootcase's part move down, so that none is lost."""
    own, notes = prose.split(_text(document))
    if _intact(document):
        return notes
    written = {"", *map(prose.words, prose.render(old).splitlines() if old else ())}
    theirs = [each for each in own.splitlines() if prose.words(each) not in written]
    return "\n\n".join([notes, *theirs]).strip()


def _text(document: Document) -> str:
    return (document.contents.text if document.contents else None) or ""


def _property(document: Document, name: str) -> str:
    value = (document.customProperties or {}).get(name)
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
