"""Who owns an asset, over all of its URNs. Those who have left, and so are soft-deleted, are not owners."""

from collections.abc import Collection, Mapping

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.presence import removed
from rootcase.connectors.datahub.protocol import Catalog


def owners_of(graph: Graph, assets: Collection[str]) -> dict[str, list[str]]:
    return owners_among(graph.catalog, {asset: graph.members(asset) for asset in assets})


def owners_among(catalog: Catalog, members: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """For each asset, the owners of these URNs of it, in the order in which they are named."""
    owned = catalog.read([urn for each in members.values() for urn in each], models.OwnershipClass)
    given = {urn: [each.owner for each in aspect.owners] for urn, aspect in owned.items()}
    left = removed(catalog, {owner for owners in given.values() for owner in owners})
    return {
        asset: list(dict.fromkeys(owner for urn in each for owner in given.get(urn, ()) if owner not in left))
        for asset, each in members.items()
    }
