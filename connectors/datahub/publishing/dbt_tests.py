"""dbt's tests as assertions, each with its dbt id."""

import hashlib
import json
from collections.abc import Collection, Mapping
from statistics import mode

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.facts.definitions import definition
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.connectors.datahub.publishing.assets import PUBLISHER
from rootcase.connectors.datahub.urns import urn_for_test
from rootcase.warehouse.dbt.nodes import Node, Project


def publish_tests(
    catalog: Catalog, project: Project, urn_of: Mapping[str, str], published: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    """Publish the tests that no other source has. Takes and returns the digest of each, by URN."""
    infos, elsewhere = _assertions(catalog, project, urn_of)
    graph = Graph(catalog, project)
    datasets = graph.assets({info.customAssertion.entity for info in infos.values() if info.customAssertion})
    members = {member for urn in datasets for member in graph.members(urn)}
    attached = {edge.source for edge in catalog.edges(members, ["Asserts"], "incoming")}
    known = catalog.read({*attached, *infos, *published} - elsewhere, models.AssertionInfoClass)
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


def _assertions(
    catalog: Catalog, project: Project, urn_of: Mapping[str, str]
) -> tuple[dict[str, models.AssertionInfoClass], set[str]]:
    """The project's assertions by URN, and the URNs that they leave to another environment's."""
    infos = {
        (test.id, parent if len(set(test.parents)) > 1 else None): _info(test, parent, urn_of[parent])
        for test in project.nodes.values()
        for parent in test.parents
        if test.kind == "test" and parent in urn_of
    }
    instance = _instance(catalog, urn_of.values())
    usual = {(test, upstream): urn_for_test(test, "PROD", upstream, instance) for test, upstream in infos}
    taken = catalog.read(usual.values(), models.AssertionInfoClass) if catalog.env != "PROD" else {}
    elsewhere = {
        urn for urn, info in taken.items() if not (definition(info).entity or "").endswith(f",{catalog.env})")
    }
    by_urn = {
        urn_for_test(test, catalog.env, upstream, instance) if urn in elsewhere else urn: infos[
            test, upstream
        ]
        for (test, upstream), urn in usual.items()
    }
    return by_urn, elsewhere


def _instance(catalog: Catalog, assets: Collection[str]) -> str | None:
    """The `platform_instance` of the ingestion that published the project. A source may be another's."""
    found = catalog.read(assets, models.DataPlatformInstanceClass).values()
    usual = mode(each.instance for each in found) if found else None
    return urns.name_of(usual).partition(",")[2].removesuffix(")") if usual else None


def _info(test: Node, parent: str, dataset: str) -> models.AssertionInfoClass:
    column = test.test.column if test.test and test.test.attached_to in (parent, None) else None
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
