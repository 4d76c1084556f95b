"""Of the tables that feed models: their owners, their failing assertions and their lost certifications."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise, takewhile
from typing import Any

from datahub.metadata import schema_classes as models

from rootcase.cases.models.alarm import Unchecked
from rootcase.cases.store.tables.aspects import KEPT_VERSIONS
from rootcase.connectors.datahub.facts.definitions import assertion_name, definition
from rootcase.connectors.datahub.facts.rules import invariant_of
from rootcase.connectors.datahub.facts.series import moment, results_among
from rootcase.connectors.datahub.graph.names import read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.owners import owners_among
from rootcase.connectors.datahub.presence import removed
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.patrolling.facts import Decertified, Estate, Failing

MAX_RESULTS = 10

_MARKED_IN: tuple[Any, ...] = (
    models.GlobalTagsClass,
    models.GlossaryTermsClass,
    models.StructuredPropertiesClass,
)
_CERTIFIED = re.compile(r"(?<![a-z])certifi(ed|cation)", re.IGNORECASE)
_DENIED = re.compile(
    r"(?<![a-z])(not?|non|none|un|de|(un|de|not)certified|false|pending|needs?|draft)(?![a-z])",
    re.IGNORECASE,
)
_WITHDRAWN = re.compile(
    r"(?<![a-z])(de[-_ ]?certified|expired|revoked|lapsed|withdrawn)(?![a-z])", re.IGNORECASE
)

Members = Mapping[str, list[str]]


def live_members(graph: Graph, assets: Collection[str]) -> dict[str, list[str]]:
    """What a soft-deleted sibling still says is out of date."""
    graph.assets(assets)
    gone = removed(graph.catalog, {urn for asset in assets for urn in graph.members(asset)})
    return {asset: [urn for urn in graph.members(asset) if urn not in gone] for asset in assets}


def live_owners_of(graph: Graph, assets: Collection[str]) -> dict[str, list[str]]:
    """Sorted, and without those whom only a soft-deleted sibling names."""
    found = owners_among(graph.catalog, live_members(graph, assets))
    return {asset: sorted(owners) for asset, owners in found.items()}


def add_failing(graph: Graph, estate: Estate, members: Members) -> None:
    catalog, project = graph.catalog, graph.project
    asset_of = {urn: asset for asset, each in members.items() for urn in each}
    asserted = {e.source: asset_of[e.target] for e in catalog.edges(asset_of, ["Asserts"], "incoming")}
    live = asserted.keys() - removed(catalog, asserted)
    for urn, info in sorted(catalog.read(live, models.AssertionInfoClass).items()):
        events = catalog.timeseries(urn, models.AssertionRunEventClass, MAX_RESULTS)
        verdicts = results_among(events)
        asset, found, name = asserted[urn], definition(info), assertion_name(urn, info)
        column = found.columns[0] if len(found.columns) == 1 else None
        if events and not verdicts:
            reason = f"The last runs of {name} on {estate.name(asset)} came to no verdict."
            estate.unchecked.append(
                Unchecked(detector="upstream_quality", origin=asset, column=column or "", reason=reason)
            )
        if failures := [each.at for each in takewhile(lambda each: not each.passed, reversed(verdicts))]:
            node_id = graph.node_id(asset)
            runnable = (
                invariant_of(found, project.nodes[node_id], project, name) if project and node_id else None
            )
            rule, fresh = runnable[0] if runnable else None, found.kind == "freshness"
            estate.failing.append(Failing(urn, asset, name, column, failures[0], failures[-1], fresh, rule))


def add_decertified(catalog: Catalog, estate: Estate, members: Members) -> None:
    """Versions cost a request each on a server, so only those of uncertified tables are read."""
    every = [urn for each in members.values() for urn in each]
    current = [(kind, catalog.read(every, kind)) for kind in _MARKED_IN]
    read_names(catalog, {mark for _, found in current for it in found.values() for mark, _ in _marks(it)})
    for asset, each in members.items():
        held = [(urn, kind, found[urn]) for urn in each for kind, found in current if urn in found]
        if any(_certification(catalog, aspect) for _, _, aspect in held):
            continue
        lost, cut_short = [], False
        said = (
            text for _, _, aspect in held for text, words in _worded(catalog, aspect) if _withdrawn(words)
        )
        for urn, kind, _ in held:
            known = catalog.history(urn, kind, KEPT_VERSIONS)
            cut_short |= len(known) == KEPT_VERSIONS
            for (at, _), (_, before) in pairwise(known):
                if mark := _certification(catalog, before):
                    lost.append(Decertified(asset, mark, moment(at)))
                    break
        if lost:
            estate.decertified.append(max(lost, key=lambda it: it.at or moment(0)))
        elif mark := next(said, None):
            estate.decertified.append(Decertified(asset, mark, None))
        elif cut_short:
            reason = f"The catalog no longer shows whether {estate.name(asset)} was once certified."
            estate.unchecked.append(
                Unchecked(detector="governance", origin=asset, subject="certification", reason=reason)
            )


def _certification(catalog: Catalog, aspect: object) -> str | None:
    for text, words in _worded(catalog, aspect):
        if _CERTIFIED.search(words) and not (_DENIED.search(words) or _withdrawn(words)):
            return text
    return None


def _withdrawn(words: str) -> bool:
    """Unlike `not certified`, such a mark tells of a loss without any history."""
    return bool(re.search("certifi(ed|cation)", words, re.IGNORECASE) and _WITHDRAWN.search(words))


def _worded(catalog: Catalog, aspect: object) -> list[tuple[str, str]]:
    """Each mark as it is written, and with its words apart."""
    marks = list(_marks(aspect))
    names = read_names(catalog, [urn for urn, _ in marks])
    texts = (f"{names[urn].text} {value}".strip() for urn, value in marks)
    # A property is often named in camel case: `dataCertification`.
    return [(text, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)) for text in texts]


def _marks(aspect: object) -> Iterator[tuple[str, str]]:
    """Each tag, term or property, with its value."""
    if isinstance(aspect, models.GlobalTagsClass):
        yield from ((each.tag, "") for each in aspect.tags)
    elif isinstance(aspect, models.GlossaryTermsClass):
        yield from ((each.urn, "") for each in aspect.terms)
    elif isinstance(aspect, models.StructuredPropertiesClass):
        yield from ((each.propertyUrn, str(value)) for each in aspect.properties for value in each.values)
