"""Keeps an event's aspects in the embedded catalog, since no server has."""

import logging
from collections.abc import Sequence

from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata import schema_classes as models

from rootcase.cases.store import Store
from rootcase.cases.store.tables import trigger_heartbeat
from rootcase.connectors.datahub import Catalog
from rootcase.connectors.datahub.changes import upsert
from rootcase.starter.server.webhooks.envelopes import Change, Json

RECENT_RUNS = 100
_CLASSES = {aspect.ASPECT_NAME: aspect for aspect in models.ASPECT_CLASSES}

logger = logging.getLogger(__name__)


def record(store: Store, catalog: Catalog, changes: Sequence[Change]) -> None:
    """Repeats and late arrivals change nothing."""
    with catalog.atomic():
        for change in changes:
            if (aspect := _decode(change, change.value)) is None:
                continue
            if aspect.ASPECT_TYPE == "timeseries":
                _add_run(catalog, change, aspect)
            elif change.partial or trigger_heartbeat.advance(store, change.urn, change.name, change.at_ms):
                _add_version(catalog, change, aspect)


def _add_run(catalog: Catalog, change: Change, aspect: models._Aspect) -> None:
    def identity(run: models._Aspect) -> object:
        values = run.to_obj()
        if change.name == "operation":
            return values.get("lastUpdatedTimestamp"), values.get("operationType")
        return values.get("runId"), (values.get("result") or {}).get("type")

    known = catalog.timeseries(change.urn, type(aspect), RECENT_RUNS)
    if change.partial and identity(aspect) in map(identity, known):
        return
    # An event with the same id is replaced, which lets the change log replace one that was pieced together.
    aspect.messageId = repr(identity(aspect))  # type: ignore[attr-defined]
    catalog.emit([upsert(change.urn, aspect)])


def _add_version(catalog: Catalog, change: Change, aspect: models._Aspect) -> None:
    current = catalog.read([change.urn], type(aspect)).get(change.urn)
    if current == aspect or (current is not None and change.partial):
        return
    previous = _decode(change, change.previous) if change.previous else None
    for version, at_ms in ((previous, change.at_ms - 1), (aspect, change.at_ms)):
        if version is not None:
            proposal = upsert(change.urn, version)
            proposal.systemMetadata = models.SystemMetadataClass(lastObserved=at_ms)
            catalog.emit([proposal])


def _decode(change: Change, value: Json) -> models._Aspect | None:
    try:
        aspect = _CLASSES[change.name].from_obj(post_json_transform(value))
        aspect.to_obj()
    except Exception:  # The SDK raises all sorts for a value that does not fit its schema.
        logger.warning(
            "The %s of %s does not fit DataHub's schema, and was not kept.", change.name, change.urn
        )
        return None
    return aspect
