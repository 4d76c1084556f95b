"""Counts the rows that break learned invariants, in one query for each table."""

from collections.abc import Sequence

from rootcase.proof.baseline.records import Learned
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.sql.tree import Expr, count_if, tree, written, written_value


def violations(ask: Ask, source: Expr, label: str, rules: Sequence[Learned]) -> list[int | None]:
    """None for a rule that can no longer run, as when its column is gone."""
    if not rules:
        return []
    counts = [
        count_if(written_value(rule.flag))
        if rule.flag
        else tree("SELECT count(*) FROM {} AS broken", written(rule.invariant.sql))
        for rule in rules
    ]
    sql = tree("SELECT count(*), {} FROM {} AS t", counts, source)
    try:
        return list(ask(sql, f"the learned invariants of {label}").one[1:])
    except QueryError:
        if len(rules) == 1:
            return [None]
    half = len(rules) // 2
    return violations(ask, source, label, rules[:half]) + violations(ask, source, label, rules[half:])


def breaks(rule: Learned, rows: int | None) -> bool:
    return rows is not None and rows > rule.invariant.tolerated
