"""Gathers what the catalog knows of everything upstream of a check, within fixed bounds."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import now
from rootcase.cases.models.catalog_facts import Assertion, Facts, LostColumn
from rootcase.cases.models.finding import Check
from rootcase.cases.wording import label
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.facts import series
from rootcase.connectors.datahub.facts.definitions import assertion_name, definition
from rootcase.connectors.datahub.facts.schemas import lost_columns, readers, retyped_columns, versions
from rootcase.connectors.datahub.graph.names import read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.incidents.origins import locate
from rootcase.connectors.datahub.presence import removed

MAX_ASSETS = 300
MAX_ASSERTIONS = 500
MAX_LOST = 200


def gather(graph: Graph, check: Check) -> Facts:
    """One graph can serve many checks, and then reads their lineage once."""
    catalog, project = graph.catalog, graph.project
    given = locate(project, check.assets, catalog.env) if project else filter(urns.is_urn, check.assets)
    facts = Facts(list(dict.fromkeys(graph.assets(list(given)).values())))
    _add_lineage(graph, facts)
    _add_column_path(graph, facts, check.column)
    _add_schemas(graph, facts)
    # Nothing but another schema can be the origin of a schema change.
    if check.kind != "schema":
        _add_assertions(graph, facts, check)
        jobs = [asset for asset in facts.parents if asset.startswith(("urn:li:dataJob:", "urn:li:dataFlow:"))]
        facts.runs = series.job_runs(catalog, jobs, check.at or now())
        timed = {assertion.asset for assertion in facts.assertions if assertion.sla}
        facts.activity = {asset: series.activity(catalog, graph.members(asset)) for asset in sorted(timed)}
    if check.kind == "run":
        facts.results = facts.runs.get(check.id, ())
    elif check.urn and check.kind != "schema":
        facts.results = series.assertion_results(catalog, check.urn)

    facts.ids = {asset: node_id for asset in facts.parents if (node_id := graph.node_id(asset))}
    _add_names(graph, facts)
    if not facts.checked:
        facts.limits.append("The alarm names no asset, so there is no lineage to follow.")
    elif not any(facts.parents.values()):
        names = ", ".join(map(facts.name, facts.checked))
        facts.limits.append(f"The catalog shows nothing upstream of {names}.")
    return facts


def _add_names(graph: Graph, facts: Facts) -> None:
    named = {*facts.parents, *(asset for lost in facts.lost for asset in lost.readers)}
    for urn, name in read_names(graph.catalog, named).items():
        facts.names[urn] = label(facts.ids[urn]) if urn in facts.ids else name.text
    # A table keeps its name as it is copied from one platform to the next.
    uses = Counter(name.lower() for name in facts.names.values())
    for urn, text in facts.names.items():
        if uses[text.lower()] > 1 and (dataset := urns.split_dataset(graph.members(urn)[-1])):
            facts.names[urn] = f"{urns.decode(dataset.name)} on {dataset.platform}"


def _add_lineage(graph: Graph, facts: Facts) -> None:
    level = facts.checked
    while level and len(facts.parents) < MAX_ASSETS:
        room = MAX_ASSETS - len(facts.parents)
        near = graph.neighbours(level[:room], "upstream")
        facts.parents |= {asset: sorted(parents) for asset, parents in near.items()}
        level = sorted(set(level).union(*near.values()) - facts.parents.keys())
    if level:
        facts.limits.append(f"Only the nearest {MAX_ASSETS} assets upstream were examined.")
        facts.parents = {a: [p for p in ps if p in facts.parents] for a, ps in facts.parents.items()}


def _add_column_path(graph: Graph, facts: Facts, column: str | None) -> None:
    """Where column lineage gives out, the path goes on by table."""
    if column is None or not facts.checked:
        facts.column_path = dict.fromkeys(facts.parents)
        return
    start = (facts.checked[0], urns.column_name(column))
    traced: dict[str, set[str]] = {}
    for asset, name in (start, *graph.walk_columns([start], "upstream")):
        if asset in facts.parents:
            traced.setdefault(asset, set()).add(name)
    pending = facts.checked[1:]
    for asset in traced:
        parents = facts.parents[asset]
        if parents and not _has_column_lineage(graph, asset, traced[asset]):
            pending += parents
    loose: set[str] = set()
    while pending:
        if (asset := pending.pop()) not in loose:
            loose.add(asset)
            pending += facts.parents[asset]
    # A job has no columns. It is on the path if it writes an asset that is, or such a job waits for it.
    pending = list(traced)
    while pending:
        jobs = {p for p in facts.parents[pending.pop()] if p.startswith("urn:li:dataJob:")} - loose
        loose |= jobs
        pending += jobs
    facts.column_path = {**traced, **dict.fromkeys(loose - {start[0]})}


def _has_column_lineage(graph: Graph, asset: str, columns: Collection[str]) -> bool:
    if graph.walk_columns([(asset, column) for column in columns], "upstream", 1):
        return True
    schemas = graph.catalog.read(_datasets(graph, asset), models.SchemaMetadataClass).values()
    every = [(asset, field.fieldPath) for schema in schemas for field in schema.fields]
    return bool(graph.walk_columns(every, "upstream", 1))


def _add_schemas(graph: Graph, facts: Facts) -> None:
    for asset in facts.parents:
        lost: dict[tuple[str, bool], LostColumn] = {}
        ever: set[str] = set()
        for urn in _datasets(graph, asset):
            known = versions(graph, urn)
            ever.update(*(version.columns for version in known))
            for found in lost_columns(graph, urn, known) + retyped_columns(graph, urn, known):
                # Siblings are ingested at different times, and the first to lose a column dates the loss.
                key = found.column.lower(), bool(found.retyped)
                lost[key] = min(lost.get(key, found), found, key=lambda it: (bool(it.restored_at), it.at))
        facts.lost += lost.values()
        if ever:
            facts.never_there += [
                (asset, name) for name in sorted((facts.column_path.get(asset) or set()) - ever)
            ]
    if len(facts.lost) > MAX_LOST:
        facts.limits.append(
            f"Only the last {MAX_LOST} columns that were lost or retyped upstream were examined."
        )
    facts.lost = [
        replace(lost, readers=tuple(dict.fromkeys(asset for asset, _ in readers(graph, lost))))
        for lost in sorted(facts.lost, key=lambda lost: lost.at)[-MAX_LOST:]
    ]


def _add_assertions(graph: Graph, facts: Facts, check: Check) -> None:
    catalog = graph.catalog
    asset_of = {member: asset for asset in facts.parents for member in _datasets(graph, asset)}
    asserted = {
        edge.source: asset_of[edge.target] for edge in catalog.edges(asset_of, ["Asserts"], "incoming")
    }
    order = {asset: (asset not in facts.column_path, rank) for rank, asset in enumerate(facts.parents)}
    live = sorted(asserted.keys() - removed(catalog, asserted), key=lambda urn: (order[asserted[urn]], urn))
    if len(live) > MAX_ASSERTIONS:
        facts.limits.append(f"Only {MAX_ASSERTIONS} of the {len(live):,} assertions upstream were examined.")
    for urn, info in sorted(catalog.read(live[:MAX_ASSERTIONS], models.AssertionInfoClass).items()):
        found = definition(info)
        # A dbt test of several tables is an assertion on each of them.
        itself = check.id in (urn, info.customProperties.get(urns.DBT_ID_PROPERTY)) or urn == check.urn
        results = () if itself else series.assertion_results(catalog, urn)
        name, fresh = assertion_name(urn, info), found.kind == "freshness"
        facts.assertions.append(Assertion(urn, asserted[urn], name, found.columns, results, fresh, found.sla))


def _datasets(graph: Graph, asset: str) -> list[str]:
    return [urn for urn in graph.members(asset) if urn.startswith("urn:li:dataset:")]
