"""The assertions that read a table or a column: those that were promoted, and the catalog's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlglot
from datahub.metadata import schema_classes as models
from sqlglot import exp

from rootcase.cases.models.case import Promotion
from rootcase.cases.models.finding import Invariant
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.facts.definitions import assertion_name, definition
from rootcase.connectors.datahub.presence import removed
from rootcase.console.ask.index import Asset, Index

Reads = dict[Asset, set[str]]


@dataclass(frozen=True)
class Assertion:
    name: str
    reads: Reads
    opaque: bool = False
    """Whether it may read columns that it does not name."""

    def touches(self, wanted: Reads) -> bool:
        """An asset with no columns is wanted whole."""
        return any(a in self.reads and (not names or names & self.reads[a]) for a, names in wanted.items())


def assertions_on(
    index: Index, promotions: Sequence[Promotion], wanted: Reads
) -> tuple[list[str], list[str]]:
    """The names of those that read any of this, and of those that may. Retired promotions are given too."""
    found = [_promoted(index, each.invariant) for each in promotions if not each.retired_at]
    found += _catalogued(index, list(wanted), {each.urn for each in promotions})
    return (
        [each.name for each in found if each.touches(wanted)],
        [each.name for each in found if each.opaque and not each.touches(wanted)],
    )


def _promoted(index: Index, rule: Invariant) -> Assertion:
    traced = index.lineage.of_sql(rule.sql) if index.lineage else None
    named = [(rule.asset, set(rule.columns)), (rule.other_asset or "", set(rule.other_columns))]
    if index.lineage and traced and not traced.problem:
        named += index.lineage.reads(traced, outputs=not traced.stars).items()
    elif rule.rule == "sql":
        named.append((rule.asset, _columns_in(rule.sql)))
    reads: Reads = {}
    for name, columns in named:
        if asset := index.get(name):
            reads.setdefault(asset, set()).update(map(urns.column_name, columns))
    return Assertion(rule.statement, reads)


def _catalogued(index: Index, assets: Sequence[Asset], promoted: set[str]) -> Iterator[Assertion]:
    """Less the promoted ones and the project's tests, of which more is known."""
    catalog = index.graph.catalog
    asset_of = {member: asset for asset in assets for member in asset.members}
    on = {edge.source: asset_of[edge.target] for edge in catalog.edges(asset_of, ["Asserts"], "incoming")}
    live = on.keys() - promoted - removed(catalog, on)
    tests = {test.id for test in index.checks.values()}
    for urn, info in sorted(catalog.read(live, models.AssertionInfoClass).items()):
        if (test := info.customProperties.get(urns.DBT_ID_PROPERTY)) in tests:
            continue
        columns, rule = set(map(urns.column_name, _columns_of(info))), definition(info)
        opaque = rule.kind == "table" and not (columns or rule.measure == "ROW_COUNT")
        name = test.split(".")[2] if test and test.startswith("test.") else assertion_name(urn, info)
        yield Assertion(f"{name} ({on[urn].title})", {on[urn]: columns}, opaque)


def _columns_of(info: models.AssertionInfoClass) -> Iterator[str]:
    rule = definition(info)
    yield from rule.columns
    yield from _columns_in(info.sqlAssertion.statement if info.sqlAssertion else rule.sql)
    if info.schemaAssertion:
        yield from (field.fieldPath for field in info.schemaAssertion.schema.fields)
    for each in (info.fieldAssertion, info.volumeAssertion, info.freshnessAssertion):
        if each and each.filter:
            yield from _columns_in(each.filter.sql)


def _columns_in(sql: str | None) -> set[str]:
    """Of SQL that cannot be parsed, every word."""
    try:
        return {column.name for column in sqlglot.parse_one(sql).find_all(exp.Column)} if sql else set()
    except sqlglot.errors.SqlglotError:
        return set(re.findall(r"\w+", sql or ""))
