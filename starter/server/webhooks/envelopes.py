"""Reads DataHub's two Actions envelopes into one small event, which holds no free text."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from rootcase.activities.messages import CatalogEvent, EventKind, Happened
from rootcase.cases.store.tables.arrivals import Arrival
from rootcase.cases.store.tables.reported_results import run_key
from rootcase.connectors.datahub.changes import at, is_own, millis
from rootcase.connectors.datahub.skipped_tests import was_skipped
from rootcase.connectors.datahub.urns import ACTOR
from rootcase.errors import UserError
from rootcase.starter.datahub_action.events import CHANGE_LOG, is_relevant

TEST_EVENT = "RootcaseTestEvent_v1"
MAX_DEPTH = 64
MAX_URN = 2048
_MAX_MILLIS = 32_503_680_000_000
_OWN_INCIDENT = "urn:li:incident:rootcase-"
_RESULTS: dict[str, Happened] = {"FAILURE": "failed", "ERROR": "failed", "SUCCESS": "passed"}
_RUNS: dict[str, EventKind] = {"assertion": "assertion", "dataProcessInstance": "run"}
_URN = re.compile(r"urn:li:(\w+):.+")
_NONCE = re.compile(r"[\w-]{1,64}")
_FIELD = re.compile(r"urn:li:schemaField:\((urn:li:dataset:\(.*\)),[^,]*\)")

Json = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """An aspect as an event tells it. It can quote data, so it goes to the catalog and never to Temporal."""

    urn: str
    name: str
    value: Json
    at_ms: int
    previous: Json | None = None
    partial: bool = False
    """Pieced together from an entity change event, so it must not replace the real one."""


@dataclass(frozen=True)
class Delivery:
    event: CatalogEvent | None = None
    changes: list[Change] = field(default_factory=list)
    arrival: Arrival | None = None


def read(body: bytes) -> Delivery:
    """Raises a `UserError` for what is malformed. An unrelated event is an empty delivery."""
    envelope = _object(body, "The body")
    event_type, event = envelope.get("event_type"), envelope.get("event")
    if not isinstance(event_type, str) or not isinstance(event, dict):
        raise UserError("The body is not an Actions envelope.", "It needs `event_type` and `event`.")
    if event_type == TEST_EVENT:
        if not _NONCE.fullmatch(nonce := _text(event, "nonce")):
            raise UserError("A test event needs a `nonce` of up to 64 letters and digits.")
        return Delivery(CatalogEvent("test", "passed", "", nonce, millis()))
    if not is_relevant(event_type, event) or is_own(envelope):
        return Delivery()
    urn = _urn(event, "entityUrn")
    if urn is None:
        raise UserError(f"The event needs an `entityUrn`: a URN of up to {MAX_URN:,} characters.")
    return _change_log(urn, event) if event_type == CHANGE_LOG else _entity_change(urn, event)


def _change_log(urn: str, event: Json) -> Delivery:
    if event.get("changeType") in ("DELETE", "RESTATE"):  # The second is a reindex, in which nothing is new.
        return Delivery()
    name, entity = event["aspectName"], _type(urn)
    value, previous = _aspect(event, "aspect"), _aspect(event, "previousAspectValue")
    logged = _millis(event, "created", "time") or _millis(event, "systemMetadata", "lastObserved") or millis()
    changes = [] if value is None else [Change(urn, name, value, logged, previous)]
    if name == "schemaMetadata":
        same = value is not None and previous is not None and value.get("fields") == previous.get("fields")
        return Delivery() if same or entity != "dataset" else Delivery(_schema(urn, logged), changes)
    if value is None:
        raise UserError(f"The change log of {name} has no `aspect`.")
    if name == "incidentInfo":
        return Delivery(_verdict(urn, value, previous or {}, logged))
    if name == "operation":
        if entity != "dataset" or _text(value, "operationType") == "DROP":
            return Delivery(None, changes)
        # Each ingestion may report a write again, with a new `timestampMillis`.
        wrote = _millis(value, "lastUpdatedTimestamp") or _millis(value, "timestampMillis") or logged
        return Delivery(None, changes, Arrival(urn, str(wrote)))
    if not name.endswith("RunEvent"):
        return Delivery(None, changes)
    happened = _RESULTS.get(_text(value, "result", "type"))
    if happened is None or entity not in _RUNS:
        return Delivery()
    if happened == "failed" and was_skipped(at(value, "result", "nativeResults")):
        # Kept, since the run's entity change event does not tell that it was skipped.
        return Delivery(None, changes)
    ran = _millis(value, "timestampMillis")
    run = _run(entity, value, ran or logged)
    found = CatalogEvent(_RUNS[entity], happened, urn, run, logged, ran, _urn(value, "asserteeUrn"))
    return Delivery(found, changes)


def _entity_change(urn: str, event: Json) -> Delivery:
    entity = _type(urn)
    logged = _millis(event, "auditStamp", "time") or millis()
    if event["category"] == "TECHNICAL_SCHEMA":
        dataset = match[1] if (match := _FIELD.fullmatch(urn)) else urn
        return Delivery(_schema(dataset, logged) if _type(dataset) == "dataset" else None)
    given = event.get("parameters") or event.get("__parameters_json")
    parameters = given if isinstance(given, dict) else {}
    # An assertion's `runResult` is always COMPLETE.
    result = _text(parameters, "assertionResult" if entity == "assertion" else "runResult")
    if result not in _RESULTS or entity not in _RUNS:
        return Delivery()
    assertee = _urn(parameters, "asserteeUrn")
    run = _run(entity, parameters, logged)
    found = CatalogEvent(_RUNS[entity], _RESULTS[result], urn, run, logged, None, assertee)
    value: Json = {"timestampMillis": logged, "status": "COMPLETE", "result": {"type": result}}
    aspects: dict[str, Json] = {}
    if entity == "assertion":
        value |= {"runId": _text(parameters, "runId"), "asserteeUrn": assertee, "assertionUrn": urn}
        aspects["assertionRunEvent"] = value
    else:
        value["result"]["nativeResultType"] = "unknown"
        aspects["dataProcessInstanceRunEvent"] = value
        if job := _urn(parameters, "dataJobUrn") or _urn(parameters, "dataFlowUrn"):
            aspects["dataProcessInstanceRelationships"] = {"parentTemplate": job, "upstreamInstances": []}
    return Delivery(found, [Change(urn, name, each, logged, partial=True) for name, each in aspects.items()])


def _run(entity: str, values: Json, at_ms: int) -> str:
    """A pipeline run has a URN of its own, so only its attempts need telling apart."""
    if entity == "assertion":
        return run_key(_text(values, "runId") or str(at_ms))
    return run_key(str(values.get("attempt")))


def _schema(dataset: str, logged: int) -> CatalogEvent:
    return CatalogEvent("schema", "changed", dataset, str(logged), logged)


def _verdict(urn: str, incident: Json, previous: Json, logged: int) -> CatalogEvent | None:
    state, stage = (_text(incident, "status", part) for part in ("state", "stage"))
    by = _urn(incident, "status", "lastUpdated", "actor")
    unchanged = (state, stage) == tuple(_text(previous, "status", part) for part in ("state", "stage"))
    # Editing an incident's other fields keeps the stamp on its status, so that alone proves nothing.
    if not urn.startswith(_OWN_INCIDENT) or unchanged or (by == ACTOR and not previous):
        return None
    happened: Happened
    if stage == "NO_ACTION_REQUIRED":
        happened = "dismissed"
    elif stage == "FIXED":
        happened = "fixed"
    elif state == "RESOLVED":
        happened = "resolved"
    elif stage == "WORK_IN_PROGRESS":
        happened = "acknowledged"
    else:
        return None
    return CatalogEvent("verdict", happened, urn, str(logged), logged, by=None if by == ACTOR else by)


def _object(text: bytes | str, what: str) -> Json:
    too_deep = UserError(f"{what} is nested more than {MAX_DEPTH} levels deep.")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise UserError(f"{what} is not valid JSON.") from None
    if not isinstance(value, dict):
        raise UserError(f"{what} is not a JSON object.")
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inside = (each for held in level for each in (held.values() if isinstance(held, dict) else held))
        level = [each for each in inside if isinstance(each, dict | list)]
    if level:
        raise too_deep
    return value


def _aspect(event: Json, name: str) -> Json | None:
    value = at(event, name, "value")
    if value is None or isinstance(value, dict):
        return value
    return _object(value if isinstance(value, str) else "", f"`{name}.value`")


def _text(value: Json, *path: str) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def _urn(value: Json, *path: str) -> str | None:
    text = _text(value, *path)
    return text if len(text) <= MAX_URN and text.isprintable() and _URN.fullmatch(text) else None


def _type(urn: str) -> str:
    return urn.split(":", 3)[2]


def _millis(value: Json, *path: str) -> int | None:
    found = at(value, *path)
    return found if type(found) is int and 0 < found < _MAX_MILLIS else None
