"""The endpoints, with the parameters, defaults and answers of DataHub 1.6's controllers."""

import json
import re
from urllib.parse import unquote, unquote_plus

from datahub.metadata.schema_classes import ASPECT_NAME_MAP

from support.fake_datahub import model
from support.fake_datahub.model import Refusal
from support.fake_datahub.policies import authorize, authorize_assertions

WINDOW = 10_000


def answer(hub, method, path, query, body):
    action = query.get("action", [""])[0]
    for pattern, endpoint in ROUTES.items():
        if match := re.fullmatch(pattern, f"{method} {path}?{action}"):
            return endpoint(hub, query, body, *match.groups())
    raise Refusal(404, f"No endpoint {method} {path}.")


def _one(query, name, default=None):
    return query.get(name, [default])[0]


def _config(hub, query, body):
    version = "v{}.{}.0".format(*hub.version)
    return {"noCode": "true", "patchCapable": True, "versions": {"acryldata/datahub": {"version": version}}}


def _ingest(hub, query, body):
    proposals = body["proposals"] if "proposals" in body else [body["proposal"]]
    authorize(hub.rights, proposals)
    authorize_assertions(hub.rights, proposals, hub.storage.latest)
    hub.storage.ingest(proposals, hub.version)
    return {"value": "success"}


def _get_aspect(hub, query, body, urn):
    name = _one(query, "aspect")
    value = hub.storage.latest(unquote(urn), name)
    if value is None:
        raise Refusal(404, f"No {name} for {urn}.")
    record = ASPECT_NAME_MAP[name].RECORD_SCHEMA.fullname.replace(".pegasus2avro", "")
    return {"version": 0, "aspect": {record: value}}


def _entity(hub, urn, wanted, with_metadata):
    """`wanted` maps aspects to versions. With none that the entity could carry, it gets them all."""
    stored = hub.storage.entities.get(urn, {})
    wanted = {name: number for name, number in wanted.items() if model.carries(model.type_of(urn), name)}
    found = {}
    for name, number in (wanted or dict.fromkeys(stored, 0)).items():
        versions = [version for version in stored.get(name, []) if number in (0, version.number)]
        if versions:
            found[name] = {"value": versions[-1].value}
            if with_metadata:
                found[name]["systemMetadata"] = {"version": str(versions[-1].number)}
                found[name]["auditStamp"] = {"time": versions[-1].at_ms, "actor": "urn:li:corpuser:datahub"}
    return [{"urn": urn, **found}] if found else []


def _batch_get(hub, query, body):
    found = []
    for request in body:
        urn = request.pop("urn")
        model.key_aspect(model.urn_parts(urn)[0])
        wanted = {
            name: int(how.get("headers", {}).get("If-Version-Match", 0)) for name, how in request.items()
        }
        found += _entity(hub, urn, wanted, _one(query, "systemMetadata") == "true")
    return found


def _scroll(hub, query, items):
    """A full page gets a scroll id, even when nothing follows it."""
    count = min(int(_one(query, "count", 10)), hub.max_page)
    after = _one(query, "scrollId")
    after = tuple(json.loads(bytes.fromhex(after))) if after else ()
    page = sorted(item for item in items if item > after)[:count]
    return page, json.dumps(page[-1]).encode().hex() if len(page) == count else None


def _list_entities(hub, query, body, kind):
    model.key_aspect(kind)
    deleted_too = _one(query, "includeSoftDelete") == "true"
    listed = hub.storage.listed.items()
    urns = [(urn,) for urn, removed in listed if model.type_of(urn) == kind and (deleted_too or not removed)]
    page, scroll_id = _scroll(hub, query, urns)
    wanted = dict.fromkeys(query.get("aspects", []), 0)
    entities = [entity for (urn,) in page for entity in _entity(hub, urn, wanted, False)]
    return {"scrollId": scroll_id, "entities": entities, "totalCount": len(urns)}


def _edges(hub, query):
    names = query.get("relationshipTypes")
    deleted_too = _one(query, "includeSoftDelete") == "true"
    removed = set() if deleted_too else {urn for urn, gone in hub.storage.listed.items() if gone}
    edges = {edge for edges in hub.storage.edges.values() for edge in edges if not names or edge[1] in names}
    return [edge for edge in edges if edge[0] not in removed and edge[2] not in removed]


def _scroll_relationships(hub, query, body):
    if hub.version < (1, 6):
        raise Refusal(405, "Request method 'POST' is not supported")
    edges = _edges(hub, query)
    ends = (0, 2) if _one(query, "direction", "OUTGOING") == "OUTGOING" else (2, 0)
    for end, name in zip(ends, ("sourceFilter", "destinationFilter"), strict=True):
        if name in body:
            (alternative,) = body[name]["and"]
            for criterion in alternative["criteria"]:
                if criterion.get("condition", "EQUAL") != "EQUAL":
                    raise Refusal(500, "Currently Elastic query filter only supports EQUAL condition")
                urns = set(criterion["values"]) if criterion["field"] == "urn" else set()
                edges = [edge for edge in edges if edge[end] in urns]
    page, scroll_id = _scroll(hub, query, edges)

    def node(urn):
        return {"urn": urn, "entityType": model.type_of(urn)}

    results = [{"source": node(a), "relationshipType": name, "destination": node(b)} for a, name, b in page]
    return {"scrollId": scroll_id, "results": results}


def _relationships_v1(hub, query, body):
    urn = unquote_plus(query["urn"][0])  # The controller decodes it a second time.
    model.urn_parts(urn)
    start, count = int(_one(query, "start", 0)), min(int(_one(query, "count", 200)), hub.max_page)
    if start + count > WINDOW:
        raise Refusal(500, f"Result window is too large, from + size must be at most {WINDOW}")
    near, far = {"OUTGOING": (0, 2), "INCOMING": (2, 0)}[query["direction"][0]]
    edges = sorted(edge for edge in _edges(hub, query) if edge[near] == urn)
    page = [{"relationshipType": edge[1], "urn": edge[far]} for edge in edges[start : start + count]]
    return {"start": start, "count": len(page), "total": min(len(edges), WINDOW), "entities": page}


def _timeseries(hub, query, body):
    if not (model.carries(body["entity"], body["aspect"]) and model.is_timeseries(body["aspect"])):
        raise Refusal(500, f"No index for {body['aspect']} of {body['entity']}")
    if body.get("limit", 0) > WINDOW:
        raise Refusal(500, "Result window is too large")
    events = hub.storage.events[body["urn"], body["aspect"]].values()
    newest = sorted(events, key=lambda event: -event["timestampMillis"])[: body.get("limit", WINDOW)]
    texts = [json.dumps(event, ensure_ascii=False).encode().decode("latin-1") for event in newest]
    return {"value": {"values": [{"aspect": {"value": t, "contentType": "application/json"}} for t in texts]}}


ROUTES = {
    r"GET /config\?": _config,
    r"POST /aspects\?ingestProposal(?:Batch)?": _ingest,
    r"GET /aspects/(.+)\?": _get_aspect,
    r"POST /aspects\?getTimeseriesAspectValues": _timeseries,
    r"POST /openapi/v3/entity/\w+/batchGet\?": _batch_get,
    r"GET /openapi/v3/entity/(\w+)\?": _list_entities,
    r"POST /openapi/v3/relationship/scroll\?": _scroll_relationships,
    r"GET /openapi/relationships/v1/?\?": _relationships_v1,
}
