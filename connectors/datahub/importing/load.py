"""Loads DataHub metadata files into the catalog. Every record is checked before the first is written."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from datahub.emitter.serialization_helper import pre_json_transform
from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal
from datahub.metadata.schema_classes import _Aspect

from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.importing.files import read_records
from rootcase.connectors.datahub.importing.patches import patched
from rootcase.connectors.datahub.importing.records import Change, changes_of
from rootcase.connectors.datahub.presence import carries
from rootcase.connectors.datahub.protocol import Catalog

_Key = tuple[str, type[_Aspect]]


@dataclass(frozen=True)
class Imported:
    records: int
    entities: int
    aspects: int
    """The known aspects in the files, whether or not the catalog had them already."""
    unchanged: int
    skipped: dict[str, int]
    """How many were left out, by the aspect's name."""


@dataclass(frozen=True)
class _Write:
    change: Change
    key: _Key
    aspect: _Aspect | None
    """None for a patch, whose result depends on the catalog."""


def import_files(catalog: Catalog, paths: Sequence[Path], *, to_server: bool = False) -> Imported:
    """A server is sent patches, whose results could undo someone's edit, and nothing that it must refuse."""
    writes: list[_Write] = []
    skipped: Counter[str] = Counter()
    records = 0
    for place, record in read_records(paths):
        records += 1
        for change in changes_of(place, record):
            if change.action == "DELETE":
                skipped[f"DELETE {change.aspect}"] += 1
            elif (kind := change.kind) is None or (to_server and not carries(change.urn, kind)):
                skipped[change.aspect] += 1
            else:
                aspect = None if change.action == "PATCH" else change.decode(kind, change.body)
                writes.append(_Write(change, (change.urn, kind), aspect))
    with catalog.atomic():
        proposals = _proposals(writes, _stored(catalog, writes), to_server)
        catalog.emit(proposals)
    entities = {write.change.urn for write in writes}
    unchanged = len(writes) - len(proposals)
    return Imported(records, len(entities), len(writes), unchanged, dict(skipped.most_common()))


def _stored(catalog: Catalog, writes: list[_Write]) -> dict[_Key, _Aspect]:
    wanted = defaultdict(set)
    for urn, kind in (write.key for write in writes):
        if kind.ASPECT_TYPE != "timeseries":
            wanted[kind].add(urn)
    return {
        (urn, kind): aspect
        for kind, entities in wanted.items()
        for urn, aspect in catalog.read(entities, kind).items()
    }


def _proposals(writes: list[_Write], stored: dict[_Key, _Aspect], to_server: bool) -> list[Proposal]:
    latest = dict(stored)
    planned = []
    for write in writes:
        change = write.change
        if change.action in ("CREATE", "CREATE_ENTITY") and write.key in latest:
            continue
        aspect = _patch(write, latest.get(write.key)) if write.aspect is None else write.aspect
        if aspect.ASPECT_TYPE != "timeseries":
            latest[write.key] = aspect
        planned.append((write, aspect))
    # Files that end where the catalog already is would only add their earlier versions to its history.
    settled = {key for key, aspect in stored.items() if aspect.to_obj() == latest[key].to_obj()}
    return [
        _proposal(write.change, aspect, to_server) for write, aspect in planned if write.key not in settled
    ]


def _patch(write: _Write, current: _Aspect | None) -> _Aspect:
    change = write.change
    try:
        before = None if current is None else pre_json_transform(current.to_obj())
        body = patched(change.aspect, before, change.body)
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise change.place.error(
            f"has a patch that cannot be applied to `{change.aspect}`",
            "Each operation needs an `op` of add, replace or remove, a `path` and, to add, a `value`.",
        ) from None
    return change.decode(write.key[1], body)


def _proposal(change: Change, aspect: _Aspect, to_server: bool) -> Proposal:
    proposal = upsert(change.urn, aspect)
    if to_server and change.action == "PATCH":
        proposal.changeType = "PATCH"
        proposal.aspect = models.GenericAspectClass(
            json.dumps(change.body).encode(), "application/json-patch+json"
        )
    if change.observed_ms:
        proposal.systemMetadata = proposal.systemMetadata or models.SystemMetadataClass()
        proposal.systemMetadata.lastObserved = change.observed_ms
    return proposal
