"""The relationships that an aspect implies, under the names that DataHub's schema gives them."""

from collections.abc import Callable, Iterator
from typing import Any

from rootcase.cases.aspects import Edge

Json = dict[str, Any]


def _upstreams(urn: str, aspect: Json) -> Iterator[Edge]:
    for upstream in aspect["upstreams"]:
        yield Edge(urn, "DownstreamOf", upstream["dataset"])
    for mapping in aspect.get("fineGrainedLineages", ()):
        for column in mapping.get("downstreams", ()):
            for source in mapping.get("upstreams", ()):
                yield Edge(column, "DownstreamOf", source)


def _dashboard_inputs(urn: str, aspect: Json) -> Iterator[Edge]:
    for dataset in aspect.get("datasets", ()):
        yield Edge(urn, "Consumes", dataset)
    for edge in aspect.get("datasetEdges", ()):
        yield Edge(urn, "Consumes", edge["destinationUrn"])


def _incident_assets(urn: str, aspect: Json) -> Iterator[Edge]:
    for asset in aspect["entities"]:
        yield Edge(urn, "IncidentOn", asset)


def _assertee(urn: str, aspect: Json) -> Iterator[Edge]:
    if custom := aspect.get("customAssertion"):
        yield Edge(urn, "Asserts", custom["entity"])


def _tags(urn: str, aspect: Json) -> Iterator[Edge]:
    for association in aspect["tags"]:
        yield Edge(urn, "TaggedWith", association["tag"])


_BY_ASPECT: dict[str, Callable[[str, Json], Iterator[Edge]]] = {
    "upstreamLineage": _upstreams,
    "dashboardInfo": _dashboard_inputs,
    "incidentInfo": _incident_assets,
    "assertionInfo": _assertee,
    "globalTags": _tags,
}


def edges_of(urn: str, name: str, aspect: Json) -> list[Edge]:
    return list(_BY_ASPECT[name](urn, aspect)) if name in _BY_ASPECT else []
