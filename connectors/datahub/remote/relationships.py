"""One hop in the server's graph index, paged to the end."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from rootcase.cases.store.tables.aspects import Direction, Edge
from rootcase.connectors.datahub.remote.client import Client
from rootcase.errors import UserError

PAGE = 1000
WINDOW = 10_000
"""How far the search index lets an offset go."""


def scroll(
    client: Client, urns: Sequence[str], relationships: Sequence[str], direction: Direction
) -> Iterator[Edge]:
    """Many URNs in one request, with no cache and no limit. DataHub has this from 1.6."""
    end = "sourceFilter" if direction == "outgoing" else "destinationFilter"
    body = {end: {"and": [{"criteria": [{"field": "urn", "values": urns, "condition": "EQUAL"}]}]}}
    params = {
        "relationshipTypes": relationships,
        "direction": "OUTGOING",  # INCOMING would swap the meaning of the two filters.
        "includeSoftDelete": "true",
        "count": PAGE,
    }
    while True:
        page = client.request("/openapi/v3/relationship/scroll", params, body)
        for found in page.get("results") or ():
            yield Edge(found["source"]["urn"], found["relationshipType"], found["destination"]["urn"])
        if not page.get("scrollId"):
            return
        params["scrollId"] = page["scrollId"]


def by_offset(client: Client, urn: str, relationships: Sequence[str], direction: Direction) -> Iterator[Edge]:
    """What an older server offers. It leaves out soft-deleted entities."""
    # This endpoint decodes the URN twice, which would turn `+` into a space and `%28` into a bracket.
    params = {"urn": quote(urn, safe=""), "relationshipTypes": relationships, "direction": direction.upper()}
    start = 0
    while start < WINDOW:
        count = min(PAGE, WINDOW - start)
        page = client.request("/openapi/relationships/v1/", {**params, "start": start, "count": count})
        found = page.get("entities") or ()
        for other in found:
            source, target = (urn, other["urn"]) if direction == "outgoing" else (other["urn"], urn)
            yield Edge(source, other["relationshipType"], target)
        start += len(found)
        if not found or page["total"] <= start < WINDOW:
            return
    raise UserError(
        f"{urn} has {WINDOW:,} relationships or more, and this DataHub cannot list past that.",
        "Upgrade to DataHub 1.6 or later.",
    )
