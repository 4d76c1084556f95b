"""dbt's tests as assertions, each with its dbt id."""

import hashlib
import json
from collections.abc import Mapping

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.connectors.datahub.publishing.assets import PUBLISHER
from rootcase.warehouse.dbt.nodes import Node, Project


def publish_tests(
    catalog: Catalog, project: Project, urn_of: Mapping[str, str], published: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    """Publish the tests that no other source has. Takes and returns the digest of each, by URN."""
    tests = [node for node in project.nodes.values() if node.kind == "test"]
    infos = {urn_for_test(test.id, catalog.env): info for test in tests if (info := _info(test, urn_of))}
    graph = Graph(catalog, project)
    datasets = graph.assets({info.customAssertion.entity for info in infos.values() if info.customAssertion})
    members = {member for urn in datasets for member in graph.members(urn)}
    attached = {edge.source for edge in catalog.edges(members, ["Asserts"], "incoming")}
    known = catalog.read({*attached, *infos, *published}, models.AssertionInfoClass)
    theirs = {
        urn: info for urn, info in known.items() if not PUBLISHER.items() <= info.customProperties.items()
    }
    covered = {info.customProperties.get(urns.DBT_ID_PROPERTY) for info in theirs.values()}

    digests, proposals = {}, []
    for urn, info in infos.items():
        if urn in theirs or info.customProperties[urns.DBT_ID_PROPERTY] in covered:
            continue
        digests[urn] = [hashlib.sha256(json.dumps(info.to_obj()).encode()).hexdigest()[:12]]
        if published.get(urn) != digests[urn]:
            if urn in known:
                info.note = known[urn].note
                info.customProperties = known[urn].customProperties | info.customProperties
            aspects = (info, models.DataPlatformInstanceClass(urns.DBT_PLATFORM), models.StatusClass(False))
            proposals += [upsert(urn, aspect) for aspect in aspects]
    gone = sorted((published.keys() & known.keys()) - digests.keys() - theirs.keys())
    catalog.emit(proposals + [upsert(urn, models.StatusClass(removed=True)) for urn in gone])
    return digests


def urn_for_test(test_id: str, env: str) -> str:
    """The URN that DataHub's dbt ingestion gives a test on one asset, so that its results land here."""
    key = {"platform": "dbt", "name": test_id} | ({} if env == "PROD" else {"env": env})
    text = json.dumps(key, separators=(",", ":"), sort_keys=True)
    return f"urn:li:assertion:{hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()}"


def _info(test: Node, urn_of: Mapping[str, str]) -> models.AssertionInfoClass | None:
    tested = [test.test.attached_to if test.test else None, *test.parents]
    dataset = next((urn_of[node_id] for node_id in tested if node_id and node_id in urn_of), None)
    if dataset is None:
        return None
    column = test.test.column if test.test else None
    return models.AssertionInfoClass(
        type=models.AssertionTypeClass.CUSTOM,
        description=test.description or test.name,
        customAssertion=models.CustomAssertionInfoClass(
            type="dbt",
            entity=dataset,
            field=urns.column_urn(dataset, column) if column else None,
            logic=test.sql,
        ),
        source=models.AssertionSourceClass("EXTERNAL"),
        customProperties={urns.DBT_ID_PROPERTY: test.id, **PUBLISHER},
    )
