"""What a case shows to be missing from the catalog, and the writes that add it once approved."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta

from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import AssetContext, Case, Context
from rootcase.cases.models.proposal import Kind, Proposal, proposal_id
from rootcase.cases.wording import count
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import OWNERS, TERMS, attribution, patch, stamp, upsert
from rootcase.connectors.datahub.context.gather import find_reach
from rootcase.connectors.datahub.facts.definitions import definition
from rootcase.connectors.datahub.graph.names import read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.presence import present
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.errors import UserError
from rootcase.warehouse.dbt.nodes import Project

LATE = ("missing_rows", "stale_table")
MAX_TERMS = 3
MIN_SLA_MINUTES = 15


def suggest(catalog: Catalog, project: Project | None, case: Case, context: Context) -> list[Proposal]:
    graph = Graph(catalog, project)
    found = []
    for origin in context.origins if case.causes else ():
        if not present(catalog, [origin.urn]):
            continue
        for kind, value, summary in (
            *_sla(graph, case, origin),
            *_terms(graph, case, context, origin),
            *_owner(graph, case, origin),
        ):
            id_ = proposal_id(case.id, kind, origin.urn, value)
            found.append(Proposal(id=id_, kind=kind, summary=summary, subject=origin.urn, value=value))
    return found


def apply(catalog: Catalog, proposal: Proposal) -> None:
    """Safe to repeat. An entry has Rootcase as its source, so that publishing the project leaves it."""
    asset, by = proposal.subject, attribution(urns.ACTOR)
    if not present(catalog, [asset]):
        raise UserError(f"The catalog no longer has {asset}.", "Run `rootcase catalog publish`.")
    if proposal.kind == "owner":
        owner = models.OwnerClass(proposal.value, "DATAOWNER", attribution=by)
        catalog.emit(patch(asset, OWNERS, remove=(), add=[owner]))
    elif proposal.kind == "glossary_term":
        term = models.GlossaryTermAssociationClass(proposal.value, attribution=by)
        catalog.emit(patch(asset, TERMS, remove=(), add=[term]))
    else:
        _assert_freshness(catalog, asset, int(proposal.value))


def _assert_freshness(catalog: Catalog, asset: str, minutes: int) -> None:
    urn = urns.assertion_urn(f"freshness-{hashlib.sha256(asset.encode()).hexdigest()[:10]}", catalog.env)
    every = models.FixedIntervalScheduleClass(unit="MINUTE", multiple=minutes)
    info = models.AssertionInfoClass(
        type="FRESHNESS",
        description=f"Is updated at least every {_span(minutes)}.",
        freshnessAssertion=models.FreshnessAssertionInfoClass(
            type="DATASET_CHANGE",
            entity=asset,
            schedule=models.FreshnessAssertionScheduleClass("FIXED_INTERVAL", fixedInterval=every),
        ),
        source=models.AssertionSourceClass("EXTERNAL", created=stamp()),
    )
    catalog.emit([upsert(urn, info), upsert(urn, models.StatusClass(removed=False))])


def _sla(graph: Graph, case: Case, origin: AssetContext) -> Iterator[tuple[Kind, str, str]]:
    if not any(cause.kind in LATE and cause.asset in (origin.id, origin.urn) for cause in case.causes):
        return
    # Once one is approved, the assertion that it made is not a reason for another.
    mine = (each for each in case.proposals if each.kind == "freshness_sla" and each.subject == origin.urn)
    if any(each.decided_by for each in mine):
        return
    if minutes := _unasserted_sla(graph, case, origin):
        summary = f"Add a freshness assertion that holds {origin.name} to its SLA of {_span(minutes)}."
        yield "freshness_sla", str(minutes), summary
        return
    catalog = graph.catalog
    asserting = {edge.source for edge in catalog.edges(graph.members(origin.urn), ["Asserts"], "incoming")}
    infos = catalog.read(present(catalog, asserting), models.AssertionInfoClass).values()
    slas = [sla for info in infos if (sla := definition(info).sla)]
    node = graph.project.nodes.get(origin.id) if graph.project else None
    if node and node.freshness and node.freshness.error_after_seconds:
        slas.append(timedelta(seconds=node.freshness.error_after_seconds))
    old = int(min(slas, default=timedelta()).total_seconds() // 60)
    if (new := old // 2) >= MIN_SLA_MINUTES:
        change = f"from {_span(old)} to {_span(new)}"
        yield "freshness_sla", str(new), f"Tighten the freshness SLA of {origin.name} {change}."


def _unasserted_sla(graph: Graph, case: Case, origin: AssetContext) -> int:
    """In minutes, or 0. A learned rhythm gives none: it varies through the week, and an assertion cannot."""
    for alarm in case.alarms:
        here = alarm.detector == "freshness" and alarm.origin in graph.members(origin.urn)
        hours = alarm.figures.get("allowed_hours")
        if here and not alarm.assertion and alarm.figures.get("basis") == "declared" and hours:
            return round(float(hours) * 60)
    return 0


def _terms(
    graph: Graph, case: Case, context: Context, origin: AssetContext
) -> Iterator[tuple[Kind, str, str]]:
    checked = {asset for check in case.checks for asset in check.assets}
    givers: dict[str, str] = {}
    for asset in context.blast_radius:
        if asset.terms and checked & {asset.id, *graph.members(asset.urn)}:
            for aspect in graph.catalog.read(graph.members(asset.urn), models.GlossaryTermsClass).values():
                givers |= {term.urn: asset.name for term in aspect.terms}
    names = read_names(graph.catalog, givers)
    for term in [term for term in sorted(givers) if names[term].text not in origin.terms][:MAX_TERMS]:
        summary = f"Add the glossary term {names[term].text} to {origin.name}, as {givers[term]} has it."
        yield "glossary_term", term, summary


def _owner(graph: Graph, case: Case, origin: AssetContext) -> Iterator[tuple[Kind, str, str]]:
    if origin.owners:
        return
    alone = case.model_copy(update={"causes": [c for c in case.causes if c.asset in (origin.id, origin.urn)]})
    for owner in find_reach(graph.catalog, graph.project, alone).owners[:1] if alone.causes else ():
        name = read_names(graph.catalog, [owner])[owner].text
        yield "owner", owner, f"Make {name} the owner of {origin.name}, which has none."


def _span(minutes: int) -> str:
    return count(minutes, "minute") if minutes % 60 else count(minutes // 60, "hour")
