"""The temporary marks of an open incident. Each incident adds and removes only its own."""

from collections.abc import Collection, Mapping

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal

from rootcase.cases.wording import clip
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import (
    LINKS,
    TAGS,
    attribution,
    create_once,
    patch,
    set_entries,
    stamp,
)
from rootcase.connectors.datahub.presence import carries
from rootcase.connectors.datahub.protocol import Catalog

MAX_NOTE = 700
_TAG_MEANINGS = {
    urns.ORIGIN_TAG: "An open Rootcase incident is filed on this asset.",
    urns.AFFECTED_TAG: "This asset is downstream of an open Rootcase incident.",
}


def retag(
    catalog: Catalog, incident: str, assets: Collection[str], tags: Mapping[str, str]
) -> list[Proposal]:
    """Among these assets, leave the incident with `tags` and no others. Its URN is each tag's source."""
    taggable = [asset for asset in assets if carries(asset, TAGS.aspect)]
    current = catalog.read(taggable, models.GlobalTagsClass)
    by = attribution(incident)
    patches = []
    for asset in taggable:
        wanted = [models.TagAssociationClass(tags[asset], attribution=by)] if asset in tags else []
        patches += set_entries(asset, TAGS, current.get(asset), incident, wanted)
    definitions = [
        create_once(tag, models.TagPropertiesClass(name=urns.name_of(tag), description=meaning))
        for tag, meaning in _TAG_MEANINGS.items()
    ]
    return definitions + patches if tags and patches else patches


def renote(
    catalog: Catalog,
    incident: str,
    assets: Collection[str],
    affected: Collection[str],
    title: str,
    link: str,
    evidence: Mapping[str, str],
) -> list[Proposal]:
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
    return patches
