"""The server's database, which a write changes at once, and its indexes, which follow."""

import json
import time
from collections import defaultdict, deque
from typing import NamedTuple

from support.fake_datahub import model
from support.fake_datahub.hooks import HOOKS
from support.fake_datahub.model import Refusal
from support.fake_datahub.patching import patched

KEPT_VERSIONS = 20


class Version(NamedTuple):
    number: int
    at_ms: int
    value: dict


class Storage:
    def __init__(self):
        self.entities = defaultdict(dict)  # urn > aspect > versions, the oldest first
        self.accepted = []
        self.pending = deque()
        self.listed = {}  # urn > whether it is soft-deleted
        self.edges = {}  # (urn, aspect) > (source, relationship, destination)
        self.events = defaultdict(dict)

    def latest(self, urn, name):
        versions = self.entities.get(urn, {}).get(name)
        return versions[-1].value if versions else None

    def ingest(self, proposals, version):
        """One transaction. As on the server, its preconditions see only what was there before it."""
        staged, writes = {}, []
        for proposal in proposals:
            urn, name, change = proposal.get("entityUrn"), proposal.get("aspectName"), proposal["changeType"]
            kind = model.check_urn(urn)
            if kind.lower() != proposal["entityType"].lower():
                raise Refusal(422, f"URN entity type does not match MCP entity type for {urn}")
            if not model.carries(kind, name):
                raise Refusal(422, f"Unknown aspect {name} for entity {kind}")
            if change != "UPSERT" and model.is_timeseries(name):
                raise Refusal(422, f"ChangeType not supported: {change} for aspect {name}")
            expected = "application/json-patch+json" if change == "PATCH" else "application/json"
            if proposal["aspect"]["contentType"] != expected:
                raise Refusal(400, f"{proposal['aspect']['contentType']} content type is not supported")
            value = json.loads(proposal["aspect"]["value"].encode("latin-1"))
            if change == "PATCH":
                value = patched(name, staged.get((urn, name), self.latest(urn, name)), value, version)
            elif change not in ("UPSERT", "CREATE", "CREATE_ENTITY"):
                raise Refusal(422, f"ChangeType not supported: {change}")
            links = model.validate(name, value) if name != model.key_aspect(kind).ASPECT_NAME else []
            if name == "structuredProperties":
                self._check_properties(value)
            exists = {"CREATE_ENTITY": urn in self.entities, "CREATE": self.latest(urn, name) is not None}
            if exists.get(change):
                if proposal.get("headers", {}).get("If-None-Match") == "*":
                    continue
                raise Refusal(422, f"Cannot perform {change} since {urn} already exists.")
            staged[urn, name] = value
            writes.append((proposal, value, links))
        for proposal, value, links in writes:
            self.accepted.append(proposal)
            self.put(proposal["entityUrn"], proposal["aspectName"], value, links)

    def put(self, urn, name, value, links):
        now = time.time_ns() // 1_000_000
        key = model.key_aspect(model.type_of(urn)).ASPECT_NAME
        self.entities[urn].setdefault(key, [Version(1, now, {})])
        if not model.is_timeseries(name):
            versions = self.entities[urn].setdefault(name, [])
            if versions and versions[-1].value == value and name != key:
                return
            versions.append(Version(versions[-1].number + 1 if versions else 1, now, value))
            del versions[:-KEPT_VERSIONS]
        self.pending.append((time.monotonic(), urn, name, value, links))

    def index(self, lag):
        """Take in the changes that are at least `lag` seconds old."""
        while self.pending and time.monotonic() - self.pending[0][0] >= lag:
            _, urn, name, value, links = self.pending.popleft()
            self.listed.setdefault(urn, False)
            if name == "status":
                self.listed[urn] = value.get("removed", False)
            if model.is_timeseries(name):
                parts = ("timestampMillis", "eventGranularity", "partitionSpec", "messageId")
                self.events[urn, name][json.dumps([value.get(part) for part in parts])] = value
                continue
            self.edges[urn, name] = {(urn, *link) for link in links} | {*model.column_edges(urn, name, value)}
            for hook in HOOKS:
                for entity, aspect, made in list(hook(self.latest, urn, name)):
                    self.put(entity, aspect, made, model.validate(aspect, made))

    def _check_properties(self, aspect):
        urns = [assignment["propertyUrn"] for assignment in aspect["properties"]]
        if len(set(urns)) < len(urns):
            raise Refusal(422, f"Structured Properties has multiple entries for one of {urns}")
        for urn, assignment in zip(urns, aspect["properties"], strict=True):
            definition, values = self.latest(urn, "propertyDefinition"), assignment["values"]
            if definition is None:
                raise Refusal(422, f"Unexpected null value found for {urn} Structured Property Definition.")
            if len(values) > 1 and definition.get("cardinality", "SINGLE") == "SINGLE":
                raise Refusal(422, f"Property: {urn} has cardinality 1, but multiple values were assigned")
            kind = definition["valueType"].rpartition(":")[2].removeprefix("datahub.")
            allowed = [entry["value"] for entry in definition.get("allowedValues", [])]
            for value in values:
                if not _is_of_type(value, kind) or (allowed and value not in allowed):
                    raise Refusal(422, f"Property: {urn}, value: {value} is not an allowed {kind}")


def _is_of_type(value, kind):
    if kind == "number":
        return "double" in value
    if kind == "date":
        try:
            time.strptime(value.get("string", ""), "%Y-%m-%d")
        except ValueError:
            return False
    return "string" in value and (kind != "urn" or value["string"].startswith("urn:li:"))
