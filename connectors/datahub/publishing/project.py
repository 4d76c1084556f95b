"""Publishes a dbt project to the catalog. What another source has published is left as it is."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.graph.project import match_project
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.connectors.datahub.publishing import aspects
from rootcase.connectors.datahub.publishing.assets import PUBLISHER, Asset, describe_project
from rootcase.connectors.datahub.publishing.dbt_tests import publish_tests
from rootcase.connectors.datahub.publishing.schemas import Columns
from rootcase.warehouse.dbt.nodes import Project

_PUBLISHED = "rootcase_published"
"""A property of the project's entity. For each URN, digests of what was last published there: the asset,
and where columns were published too, its SQL and its columns."""
_TESTS = "rootcase_tests"


@dataclass(frozen=True)
class Published:
    assets: int
    written: int = 0
    left_alone: int = 0
    """Assets that another source, such as DataHub's dbt ingestion, has published."""
    removed: int = 0
    tests: int = 0
    column_edges: int = 0


def publish_project(
    catalog: Catalog, project: Project, columns: Mapping[str, Columns] | None = None
) -> Published:
    """Write the assets that changed since the last call, and remove those that are gone.

    With `columns`, by node id, it also publishes real schemas, column lineage and the tests.
    Without, an asset whose SQL has changed loses its column lineage, which may now be wrong.
    """
    source = urns.project_urn(project, catalog.env)
    assets = describe_project(project, catalog.env)
    digests = {urn: _digests(project, asset, columns) for urn, asset in assets.items()}

    def stale(published: dict[str, list[str]]) -> list[str]:
        return [
            urn for urn in assets if not _is_current(published.get(urn), digests[urn], columns is not None)
        ]

    published = _recorded(_record(catalog, project), _PUBLISHED)
    if columns is None and not stale(published) and published.keys() == assets.keys():
        return Published(len(assets))
    with catalog.atomic():
        record = _record(catalog, project)
        published = _recorded(record, _PUBLISHED)
        described = aspects.read_described(catalog, sorted({*assets, *published}))
        theirs = {
            urn for urn, found in described.items() if not PUBLISHER.items() <= found.customProperties.items()
        }
        place = _places(catalog, project, assets, theirs)
        theirs.update(urn for urn in assets if place[urn] != urn)
        urn_of = {
            n.id: place[urns.asset_urn(n, catalog.env)] for n in project.nodes.values() if n.kind != "test"
        }
        changed = {urn: assets[urn] for urn in stale(published) if urn not in theirs}
        gone = sorted(published.keys() - assets.keys() - theirs)

        catalog.emit(list(aspects.definitions(changed)))
        proposals = list(aspects.shared_marks(catalog, changed, described, source))
        known = catalog.read(
            [u for u in changed if changed[u].kind != "exposure"], models.UpstreamLineageClass
        )
        for urn, asset in changed.items():
            upstreams = [place[each] for each in asset.upstreams]
            proposals.append(upsert(urn, aspects.description(asset, described.get(urn), upstreams)))
            if urn not in published:
                proposals.append(upsert(urn, models.StatusClass(removed=False)))
            if asset.kind != "exposure":
                own = (columns or {}).get(asset.id)
                proposals += aspects.dataset_writes(urn, asset, known.get(urn), upstreams, own, urn_of)
        catalog.emit([*proposals, *_removals(catalog, gone)])

        tests = _recorded(record, _TESTS)
        if columns is not None:
            tests = publish_tests(catalog, project, urn_of, tests)
        written = {urn: digests[urn] if columns is not None else digests[urn][:1] for urn in stale(published)}
        kept = {urn: written.get(urn) or published[urn] for urn in assets}
        properties = record.customProperties | {_PUBLISHED: json.dumps(kept), _TESTS: json.dumps(tests)}
        if properties != record.customProperties:
            # Last, so that an interrupted publication is done again.
            record.customProperties = properties
            catalog.emit([upsert(source, record)])
    ours = [(columns or {}).get(asset.id) for urn, asset in assets.items() if urn not in theirs]
    edges = sum(len(m.columns) * len(m.sources) for each in ours if each for m in each.lineage)
    return Published(len(assets), len(changed), len(theirs & assets.keys()), len(gone), len(tests), edges)


def _digests(project: Project, asset: Asset, columns: Mapping[str, Columns] | None) -> list[str]:
    parts = (asset, project.nodes[asset.id].source_code, (columns or {}).get(asset.id))
    return [hashlib.sha256(repr(part).encode()).hexdigest()[:12] for part in parts]


def _is_current(published: list[str] | None, digests: list[str], with_columns: bool) -> bool:
    if published is None or with_columns:
        return published == digests
    return published[:2] == digests[: min(2, len(published))]


def _record(catalog: Catalog, project: Project) -> models.DataFlowInfoClass:
    urn = urns.project_urn(project, catalog.env)
    return catalog.read([urn], models.DataFlowInfoClass).get(urn) or models.DataFlowInfoClass(
        name=project.name
    )


def _recorded(record: models.DataFlowInfoClass, name: str) -> dict[str, list[str]]:
    digests: dict[str, list[str]] = json.loads(record.customProperties.get(name, "{}"))
    return digests


def _places(catalog: Catalog, project: Project, assets: dict[str, Asset], theirs: set[str]) -> dict[str, str]:
    """Where each asset is: at its own URN, or at the one that a dbt ingestion with other settings gave it."""
    elsewhere: dict[str, str] = {}
    for urn, node_ids in sorted(match_project(catalog, project, catalog.urns("dataset")).items()):
        if urn not in assets and urns.is_in_dbt(urn):
            elsewhere.update(dict.fromkeys(node_ids, urn))
    # One of Rootcase's own, from before a table was renamed, also has the node's id.
    for urn, found in catalog.read(set(elsewhere.values()), models.DatasetPropertiesClass).items():
        if PUBLISHER.items() <= found.customProperties.items():
            elsewhere = {node_id: other for node_id, other in elsewhere.items() if other != urn}
    exposures = {asset.id for urn, asset in assets.items() if asset.kind == "exposure"}
    alike = (
        [urn for urn in catalog.urns("dashboard") if urn.startswith("urn:li:dashboard:(dbt,")]
        if exposures
        else []
    )
    for urn, dashboard in catalog.read(set(alike) - assets.keys(), models.DashboardInfoClass).items():
        if (node_id := dashboard.customProperties.get(urns.DBT_ID_PROPERTY, "")) in exposures:
            elsewhere[node_id] = urn
    return {urn: urn if urn in theirs else elsewhere.get(asset.id, urn) for urn, asset in assets.items()}


def _removals(catalog: Catalog, gone: list[str]) -> Iterator[Proposal]:
    """A soft delete, as in DataHub: past incidents keep the asset they were filed on."""
    described = aspects.read_described(catalog, gone)
    known = catalog.read([u for u in gone if urns.entity_type(u) == "dataset"], models.UpstreamLineageClass)
    for urn, found in described.items():
        yield upsert(urn, models.StatusClass(removed=True))
        if isinstance(found, models.DashboardInfoClass):
            aspects.relink(found, [])
            yield upsert(urn, found)
        else:
            yield upsert(urn, aspects.lineage(known.get(urn), [], []))
