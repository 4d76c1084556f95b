"""What DataHub reports, as checks."""

from datetime import datetime, timedelta
from itertools import product

from datahub.metadata import schema_classes as models

from rootcase.cases.models.finding import Check
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.facts.definitions import assertion_name, definition
from rootcase.connectors.datahub.facts.rules import invariant_of
from rootcase.connectors.datahub.facts.schemas import lost_columns, readers, versions
from rootcase.connectors.datahub.graph.names import key_name, read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.dbt.results import check_of

MAX_CONSUMERS = 200
SAME_CHANGE = timedelta(minutes=5)


def describe_assertion(
    catalog: Catalog, project: Project | None, urn: str, assertee: str | None, at: datetime
) -> Check:
    """The dbt test behind an assertion, or else a check with its SQL, or else a bare one."""
    info = catalog.read([urn], models.AssertionInfoClass).get(urn)
    found = definition(info) if info else None
    assertee = assertee or (found.entity if found else None)
    column = found.columns[0] if found and len(found.columns) == 1 else None
    if project and (
        node := _dbt_check(project, info) if info else _by_guid(project, urn, assertee, catalog.env)
    ):
        return _reported(node, urn, at)

    name, assets = assertion_name(urn, info), [assertee] if assertee else []
    check = Check(id=urn, kind="assertion", name=name, assets=assets, at=at, column=column, urn=urn)
    if project and assertee and (node_id := Graph(catalog, project).node_id(assertee)):
        check.assets = [node_id]
        if found and (runnable := invariant_of(found, project.nodes[node_id], project, name)):
            check.invariant, check.assets = runnable
    return check


def describe_dbt_test(
    project: Project, urn: str, assertee: str | None, env: str, at: datetime
) -> Check | None:
    """The dbt test that an event's URNs stand for, which needs no catalog."""
    node = _by_guid(project, urn, assertee, env)
    return _reported(node, urn, at) if node else None


def describe_run(catalog: Catalog, run_urn: str, at: datetime) -> Check:
    """The check is the job, so that its next failure is the same alarm. A run with no job stands alone."""
    links = catalog.read([run_urn], models.DataProcessInstanceRelationshipsClass).get(run_urn)
    job = (links.parentTemplate if links else None) or run_urn
    name = read_names(catalog, [job])[job].text
    return Check(id=job, kind="run", name=f"run of {name}", assets=[job], at=at, urn=run_urn)


def broken_consumers(catalog: Catalog, dataset_urn: str, at: datetime) -> list[Check]:
    """A check for each column that reads one which the dataset lost in its last change, or since `at`."""
    graph = Graph(catalog)
    known = versions(graph, dataset_urn)
    earlier = [version for version in known[:-1] if version.written < at - SAME_CHANGE]
    since = known[max(len(earlier) - 1, 0) :]
    broken = {
        reader: lost
        for lost in lost_columns(graph, dataset_urn, since)
        if lost.restored_at is None
        for reader in readers(graph, lost)
    }
    names = read_names(catalog, {asset for asset, _ in broken})
    return [
        Check(
            id=urns.column_urn(asset, column),
            kind="schema",
            name=f"input of {names[asset].text}.{column}",
            assets=[asset],
            message=f"It reads {lost.column}, which {key_name(dataset_urn)} no longer has.",
            at=lost.at,
            column=column,
            urn=dataset_urn,
        )
        for (asset, column), lost in sorted(broken.items(), key=lambda item: item[0])[:MAX_CONSUMERS]
    ]


def _reported(node: Node, urn: str, at: datetime) -> Check:
    tested = node.test.column.strip('"') if node.test and node.test.column else None
    return check_of(node).model_copy(update={"urn": urn, "at": at, "column": tested})


def _dbt_check(project: Project, info: models.AssertionInfoClass) -> Node | None:
    node = project.nodes.get(info.customProperties.get(urns.DBT_ID_PROPERTY, ""))
    if node is None:
        return None
    fresh = node.kind == "source" and node.freshness and definition(info).kind == "freshness"
    return node if node.kind == "test" or fresh else None


def _by_guid(project: Project, urn: str, assertee: str | None, env: str) -> Node | None:
    """DataHub's dbt source derives an assertion's URN from its test's id, so no definition is needed."""
    tests = [node for node in project.nodes.values() if node.kind == "test"]
    for instance, node in product((None, *_instances(assertee)), tests):
        variants = product({"PROD", env}, (None, *node.parents), [instance])
        if any(urn == urns.urn_for_test(node.id, *variant) for variant in variants):
            return node
    return None


def _instances(assertee: str | None) -> list[str]:
    """What may be a platform instance: the start of a dataset's name, before a table's three parts or two."""
    dataset = urns.split_dataset(assertee or "")
    parts = urns.decode(dataset.name).split(".") if dataset else []
    return [".".join(parts[:-own]) for own in (3, 2) if len(parts) > own]
