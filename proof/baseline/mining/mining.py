"""Mines a table's invariants, tests them on all of it, and carries the evidence of earlier builds on."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial

from sqlglot import exp

from rootcase.proof.baseline.mining import columns, keys, links, order, volume
from rootcase.proof.baseline.mining.sample import Sample
from rootcase.proof.baseline.mining.trial import breaks, violations
from rootcase.proof.baseline.records import Learned
from rootcase.proof.tables.table import Table
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.turns import for_each

Miner = Callable[[Sample], Iterable[Learned]]
MINERS: tuple[Miner, ...] = (
    keys.single,
    keys.compound,
    columns.never_null,
    columns.value_sets,
    columns.formats,
    columns.ranges,
    order.ordered,
    volume.steady,
)
QUOTE_VALUES = ("values", "range", "volume")


def review(
    table: Table, healthy: Iterable[str], unmatched: Mapping[str, int]
) -> tuple[list[Learned], list[Learned]]:
    """The earlier rules that still stand, and those that are broken now.

    A rule about a table that is not among `healthy` stands untested.
    """
    earlier = [rule for rule in (table.healthy.learned if table.healthy else []) if _applies(table, rule)]
    testable = {None, *healthy}
    tested = [rule for rule in earlier if rule.invariant.other_asset in testable]
    standing = [rule for rule in earlier if rule.invariant.other_asset not in testable]
    broken = []
    for rule, rows in zip(tested, _violations(table, tested, unmatched, kept=True), strict=True):
        if breaks(rule, rows):
            broken.append(rule)
        elif rows is not None:
            standing.append(rule.model_copy(update={"builds": rule.builds + 1}))
    return standing, broken


def mine(
    sample: Sample,
    samples: Mapping[str, Sample],
    unmatched: Mapping[str, int],
    standing: list[Learned],
    dropped: list[str],
) -> list[Learned]:
    table = sample.table
    across: list[Miner] = [
        partial(links.references, unmatched=unmatched),
        partial(links.sums, samples=samples),
    ]

    def mined(miner: Miner) -> list[Learned]:
        own: list[Learned] = []
        with suppress(QueryError):  # A miner that the data defeats, as by overflow, costs only its own rules.
            own.extend(rule for rule in miner(sample) if rule.name not in dropped)
        return own

    found = [rule for own in for_each(mined, (*MINERS, *across)) for rule in own]
    kept = {rule.name: rule for rule in standing}
    proved = {rule.invariant.sql: rule.invariant.tolerated for rule in standing}
    found = [rule for rule in found if proved.get(rule.invariant.sql) != rule.invariant.tolerated]
    for rule, rows in zip(found, _violations(table, found, unmatched), strict=True):
        if rows is not None and not breaks(rule, rows):
            rule.builds = kept[rule.name].builds if rule.name in kept else 1
            kept[rule.name] = rule
    return list(kept.values())


def _violations(
    table: Table, rules: list[Learned], unmatched: Mapping[str, int], *, kept: bool = False
) -> list[int | None]:
    """Keys and references that this build was just shown to keep are not counted again. Nor is a row that has
    not changed, for a rule about single rows that it `kept` before."""

    def shown(rule: Learned) -> bool:
        return unmatched.get(rule.subject) == 0 if rule.shape == "references" else _shown_unique(table, rule)

    asked = [rule for rule in rules if not shown(rule)]
    growth = table.growth if kept and table.is_large else None
    by_row = [rule for rule in asked if growth and rule.flag and rule.invariant.other_asset is None]
    parts = [
        (by_row, table.select([exp.Star()], growth.new) if growth else table.source),
        ([rule for rule in asked if rule not in by_row], table.source),
    ]
    counted = for_each(lambda part: violations(table.ask, part[1], table.label, part[0]), parts)
    counts = {
        id(rule): rows
        for (own, _), found in zip(parts, counted, strict=True)
        for rule, rows in zip(own, found, strict=True)
    }
    return [counts.get(id(rule), 0) for rule in rules]


def _shown_unique(table: Table, rule: Learned) -> bool:
    """Only an integer's distinct values are always counted exactly."""
    fields = (table.column(name) for name in rule.invariant.columns)
    return rule.shape == "key" and any(f and f.integer and not table.now.repeats(f.key) for f in fields)


def _applies(table: Table, rule: Learned) -> bool:
    """Not if its column is gone, or has been marked as PII and the rule quotes its values."""
    fields = [table.column(name) for name in rule.invariant.columns]
    return all(field and not (field.private and rule.shape in QUOTE_VALUES) for field in fields)
