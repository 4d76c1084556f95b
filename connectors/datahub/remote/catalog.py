"""The catalog protocol over DataHub's Rest.li and OpenAPI endpoints."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from typing import Any, TypeVar

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal

from rootcase.cases.store.tables.aspects import Direction, Edge
from rootcase.connectors.datahub.protocol import A
from rootcase.connectors.datahub.remote import relationships as graph
from rootcase.connectors.datahub.remote.client import Client, NoSuchEndpoint
from rootcase.connectors.datahub.remote.decoding import decode

T = TypeVar("T")
R = TypeVar("R")

BATCH = 100
THREADS = 8
_URN = re.compile(r"urn:li:(\w+):(\(.+\)|[^(].*)", re.DOTALL)


class RemoteCatalog:
    def __init__(self, client: Client, env: str) -> None:
        self._client = client
        self._can_scroll = True
        self.env = env

    def emit(self, proposals: Sequence[Proposal]) -> None:
        """After a failure, the earlier ones may have been applied."""
        for batch in _write_batches(proposals):
            self._client.emit(batch)

    def read(self, urns: Collection[str], aspect: type[A]) -> dict[str, A]:
        name = aspect.ASPECT_NAME
        wanted = sorted(urn for urn in set(urns) if _may_carry(urn, name))
        batches = [batch for _, same in groupby(wanted, _entity_type) for batch in _batches(list(same))]
        found = _gather(lambda batch: self._get(batch, name).items(), batches)
        return {urn: decode(stored["value"], aspect) for urn, stored in found}

    def urns(self, entity_type: str) -> Iterator[str]:
        key = models.KEY_ASPECTS.get(entity_type)
        if key is None:
            return
        # The answer leaves out an entity that has none of the aspects asked for. All have their key.
        params = {"aspects": key.ASPECT_NAME, "count": graph.PAGE, "skipCache": "true"}
        while True:
            page = self._client.request(f"/openapi/v3/entity/{entity_type}", params)
            yield from (entity["urn"] for entity in page.get("entities") or ())
            if not page.get("scrollId"):
                return
            params["scrollId"] = page["scrollId"]

    def history(self, urn: str, aspect: type[A], limit: int) -> list[tuple[int, A]]:
        name = aspect.ASPECT_NAME
        found = list(self._get([urn], name, version=0).values()) if _may_carry(urn, name) else []
        if not found:
            return []
        # The latest is version 0, and knows its own number. The earlier ones count from 1.
        latest = int(found[0].get("systemMetadata", {}).get("version") or 1)
        for numbers in _batches(range(latest - 1, max(latest - limit, 0), -1), THREADS):
            earlier = _gather(lambda number: self._get([urn], name, number).values(), numbers)
            found += earlier
            if len(earlier) < len(numbers):  # Retention has deleted the rest.
                break
        return [(stored["auditStamp"]["time"], decode(stored["value"], aspect)) for stored in found[:limit]]

    def timeseries(self, urn: str, aspect: type[A], limit: int) -> list[A]:
        if limit < 1 or not _may_carry(urn, aspect.ASPECT_NAME):
            return []
        body = {
            "urn": urn,
            "entity": _entity_type(urn),
            "aspect": aspect.ASPECT_NAME,
            "limit": min(limit, graph.WINDOW),
        }
        answer = self._client.request("/aspects", {"action": "getTimeseriesAspectValues"}, body)
        return [decode(_unpack(event["aspect"]["value"]), aspect) for event in answer["value"]["values"]]

    def edges(
        self, urns: Collection[str], relationships: Collection[str], direction: Direction
    ) -> list[Edge]:
        if not relationships:  # To the server, none means all.
            return []
        wanted = sorted(urn for urn in set(urns) if _entity_type(urn))
        found = self._hop(wanted, sorted(relationships), direction)
        return sorted({edge for edge in found if not _is_table_to_column(edge)})

    def atomic(self) -> AbstractContextManager[object]:
        """DataHub has no transactions."""
        return nullcontext()

    def _hop(self, urns: list[str], names: list[str], direction: Direction) -> list[Edge]:
        if self._can_scroll:
            try:
                return _gather(
                    lambda some: graph.scroll(self._client, some, names, direction), _batches(urns)
                )
            except NoSuchEndpoint:
                self._can_scroll = False
        return _gather(lambda urn: graph.by_offset(self._client, urn, names, direction), urns)

    def _get(self, urns: Sequence[str], name: str, version: int | None = None) -> dict[str, Any]:
        """From the server's database, so with no lag. The URNs are of one type."""
        which = {"headers": {"If-Version-Match": str(version)}} if version else {}
        entities = self._client.request(
            f"/openapi/v3/entity/{_entity_type(urns[0])}/batchGet",
            {"systemMetadata": "false" if version is None else "true"},
            [{"urn": urn, name: which} for urn in urns],
        )
        return {entity["urn"]: entity[name] for entity in entities if entity.get(name)}


def _write_batches(proposals: Iterable[Proposal]) -> Iterator[list[Proposal]]:
    """The server judges a batch by what it held before, so a write that depends on another waits."""
    batch: list[Proposal] = []
    entities: set[str | None] = set()
    aspects: set[tuple[str | None, str | None]] = set()
    for proposal in proposals:
        urn, name = proposal.entityUrn, proposal.aspectName
        if (
            len(batch) == BATCH
            or (proposal.changeType == "CREATE_ENTITY" and urn in entities)
            or ((urn, name) in aspects and models.ASPECT_NAME_MAP[str(name)].ASPECT_TYPE != "timeseries")
            or (name == "structuredProperties" and any(n == "propertyDefinition" for _, n in aspects))
        ):
            yield batch
            batch, entities, aspects = [], set(), set()
        batch.append(proposal)
        entities.add(urn)
        aspects.add((urn, name))
    if batch:
        yield batch


def _entity_type(urn: str) -> str:
    """Empty for text that is no URN, over which the server would refuse a whole batch."""
    match = _URN.fullmatch(urn)
    return match[1] if match else ""


def _may_carry(urn: str, name: str) -> bool:
    """Asked for an aspect that an entity cannot have, the server sends all that it has."""
    entity_type = _entity_type(urn)
    if key := models.KEY_ASPECTS.get(entity_type):
        return name == key.ASPECT_NAME or name in key.ASPECT_INFO["entityAspects"]
    return bool(entity_type)


def _is_table_to_column(edge: Edge) -> bool:
    """The server also hangs each upstream column on the dataset, which would mix the two lineages."""
    ends = (_entity_type(edge.source), _entity_type(edge.target))
    return edge.relationship == "DownstreamOf" and ends == ("dataset", "schemaField")


def _unpack(text: str) -> Any:
    """Rest.li sends bytes as one character each, and these bytes are JSON in UTF-8."""
    try:
        return json.loads(text.encode("latin-1"))
    except UnicodeError:
        return json.loads(text)


def _batches(items: Sequence[T], size: int = BATCH) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _gather(fetch: Callable[[T], Iterable[R]], items: Sequence[T]) -> list[R]:
    """In the order of the items. The first failure cancels those that have not started."""
    if len(items) < 2:
        return [result for item in items for result in fetch(item)]
    with ThreadPoolExecutor(THREADS) as pool:
        return [result for results in pool.map(lambda item: list(fetch(item)), items) for result in results]
