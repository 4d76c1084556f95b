"""One step of lineage between URNs, just as the catalog spells them."""

from collections.abc import Collection
from typing import Literal

from rootcase.cases.store.tables.aspects import Edge
from rootcase.connectors.datahub.protocol import Catalog

Way = Literal["upstream", "downstream"]
Link = Literal["upstream", "downstream", "sibling"]

_TO_INPUT = (
    "DownstreamOf",
    "Consumes",
    "Contains",
    "DashboardContainsDashboard",
    "DerivedFrom",
    "TrainedBy",
    "DataProcessInstanceConsumes",
)
_TO_OUTPUT = ("Produces", "UsedBy", "MemberOf", "DataProcessInstanceProduces")
_RELATIONSHIPS = (*_TO_INPUT, *_TO_OUTPUT, "SiblingOf")
_SEEN_FROM_SOURCE: dict[str, Link] = {
    **dict.fromkeys(_TO_INPUT, "upstream"),
    **dict.fromkeys(_TO_OUTPUT, "downstream"),
    "SiblingOf": "sibling",
}
_REVERSE: dict[Link, Link] = {"upstream": "downstream", "downstream": "upstream", "sibling": "sibling"}


class Links:
    """Asks the catalog once about each URN, in batches."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._links: dict[str, dict[Link, list[str]]] = {}

    def load(self, entities: Collection[str]) -> None:
        new: dict[str, dict[Link, list[str]]] = {urn: {} for urn in entities if urn not in self._links}
        if not new:
            return
        for edge in filter(_counts, self._catalog.edges(new, _RELATIONSHIPS, "outgoing")):
            new[edge.source].setdefault(_SEEN_FROM_SOURCE[edge.relationship], []).append(edge.target)
        for edge in filter(_counts, self._catalog.edges(new, _RELATIONSHIPS, "incoming")):
            link = _REVERSE[_SEEN_FROM_SOURCE[edge.relationship]]
            new[edge.target].setdefault(link, []).append(edge.source)
        self._links |= new

    def of(self, urn: str, link: Link) -> list[str]:
        return self._links[urn].get(link, [])

    def any(self, urn: str) -> bool:
        return bool(self._links[urn])


def _counts(edge: Edge) -> bool:
    """DataHub also uses these names for what is not lineage, such as each run of a job."""
    if edge.relationship == "DownstreamOf":
        return not edge.source.startswith("urn:li:schemaField:")
    if edge.relationship == "Contains":
        return edge.source.startswith("urn:li:dashboard:")
    if edge.relationship in ("Consumes", "Produces"):
        return not edge.source.startswith("urn:li:dataProcessInstance:")
    return True
