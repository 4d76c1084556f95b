"""The temporary marks of an open incident. Each incident adds and removes only its own."""

from collections.abc import Collection, Mapping
from itertools import pairwise

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal

from rootcase.cases.wording import clip
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import (
    LINKS,
    TAGS,
    attribution,
    patch,
    set_entries,
    stamp,
)
from rootcase.connectors.datahub.incidents.independence import define
from rootcase.connectors.datahub.presence import carries
from rootcase.connectors.datahub.protocol import Catalog

MAX_NOTE = 700
MAX_VERSIONS = 20
_TAG_MEANINGS = {
    urns.ORIGIN_TAG: "An open Rootcase incident is filed on this asset.",
    urns.AFFECTED_TAG: "This asset is downstream of an open Rootcase incident.",
}


def define_tags(catalog: Catalog, tags: Collection[str]) -> None:
    meanings = {tag: meaning for tag, meaning in _TAG_MEANINGS.items() if tag in tags}
    define(
        catalog, {tag: models.TagPropertiesClass(urns.name_of(tag), text) for tag, text in meanings.items()}
    )


def retag(catalog: Catalog, incident: str, assets: Collection[str], tags: Mapping[str, str]) -> None:
    """Among these assets, leave the incident with `tags` and no others. Its URN is each tag's source."""
    taggable = [asset for asset in assets if carries(asset, TAGS.aspect)]
    current = catalog.read(taggable, models.GlobalTagsClass)
    by = attribution(incident)
    patches = [each for asset in current for each in _reattribute(catalog, asset, current[asset], incident)]
    for asset in taggable:
        wanted = [models.TagAssociationClass(tags[asset], attribution=by)] if asset in tags else []
        patches += set_entries(asset, TAGS, current.get(asset), incident, wanted)
    catalog.emit(patches)


def _reattribute(catalog: Catalog, asset: str, now: models.GlobalTagsClass, incident: str) -> list[Proposal]:
    """Give the tags that lost their source back to the other incidents. This one sets its own afterwards.

    dbt ingestion writes an asset's tags anew, one of each and with no attribution. Only the earlier
    versions tell such a tag from one that a person set.
    """
    bare = [entry for entry in now.tags if entry.tag in _TAG_MEANINGS and not _source(entry)]
    if not bare:
        return []
    versions = [version for _, version in catalog.history(asset, models.GlobalTagsClass, MAX_VERSIONS)]
    replaced = {entry.tag: _replaced_by_bare(entry.tag, versions) for entry in bare}
    others = [entry for entries in replaced.values() for entry in entries if _source(entry) != incident]
    return patch(asset, TAGS, remove=[entry for entry in bare if replaced[entry.tag]], add=others)


def _replaced_by_bare(tag: str, versions: list[models.GlobalTagsClass]) -> list[models.TagAssociationClass]:
    """The attributed entries that vanished in the very write that brought the bare one. Newest first."""
    entries = [[entry for entry in version.tags if entry.tag == tag] for version in versions]
    for after, before in pairwise(entries):
        if all(map(_source, before)):
            return [] if any(map(_source, after)) else before
    return []


def _source(entry: models.TagAssociationClass) -> str | None:
    return entry.attribution.source if entry.attribution else None


def renote(
    catalog: Catalog,
    incident: str,
    assets: Collection[str],
    affected: Collection[str],
    title: str,
    link: str,
    evidence: Mapping[str, str],
) -> None:
    """Among these assets, leave the incident's known-issue note on the affected dashboards and models only.

    The note is one of the asset's links, so no description is ever touched. It is also what ties
    a model to its incident, which DataHub up to 1.6 cannot put on a model.
    """
    anchor = f"#{urns.name_of(incident)}"
    noted = [asset for asset in assets if urns.entity_type(asset) in ("dashboard", "mlModel")]
    current = catalog.read(noted, models.InstitutionalMemoryClass)
    patches = []
    for asset in noted:
        text = clip(f"Known issue: {title} {evidence.get(asset, '')}", MAX_NOTE)
        note = models.InstitutionalMemoryMetadataClass(link + anchor, text, stamp())
        links = current[asset].elements if asset in current else []
        notes = [each for each in links if each.url.endswith(anchor)]
        untouched = [each for each in notes if (each.updateStamp or each.createStamp).actor == urns.ACTOR]
        wanted = asset in affected and untouched == notes
        same = [each for each in untouched if (each.url, each.description) == (note.url, note.description)]
        stale = [each for each in untouched if not (wanted and each in same)]
        patches += patch(asset, LINKS, remove=stale, add=[note] if wanted and not same else [])
    catalog.emit(patches)
