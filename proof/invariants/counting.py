"""Counts the rows that break many invariants, with one statement for each table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from sqlglot import parse_one
from sqlglot.errors import SqlglotError

from rootcase.cases.models.finding import Invariant
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.text import DIALECT
from rootcase.warehouse.sql.tree import Expr, column, count_if, tree, written, written_value
from rootcase.warehouse.turns import for_each


def count_violations(ask: Ask, nodes: Mapping[str, Node], invariants: Iterable[Invariant]) -> dict[str, int]:
    """By each invariant's SQL. Free SQL is left out, as are the rules of a statement that fails."""
    by_asset: dict[str, dict[str, Invariant]] = defaultdict(dict)
    for rule in invariants:
        if rule.rule not in ("sql", "columns") and nodes[rule.asset].relation:
            by_asset[rule.asset][rule.sql] = rule

    def counted(asset: str) -> dict[str, int]:
        node, own = nodes[asset], by_asset[asset]
        query = tree(
            "SELECT count(*), {} FROM {}",
            [_counter(nodes, rule) for rule in own.values()],
            rules.source_of(node),
        )
        with suppress(QueryError):
            return dict(zip(own, ask(query, f"the declared rules of {node.label}").one[1:], strict=True))
        return {}

    return {sql: rows for found in for_each(counted, by_asset) for sql, rows in found.items()}


def _counter(nodes: Mapping[str, Node], rule: Invariant) -> Expr:
    """The count of the rows that the rule's SQL selects, as a cell of an aggregate over its table.

    A shortcut is taken only where that SQL is what `rules` writes, so that the two cannot disagree.
    """
    node, other = nodes[rule.asset], nodes.get(rule.other_asset or "")
    source, scan = rules.source_of(node), f"SELECT * FROM {rules.relation_sql(node)} WHERE "
    if rule.rule in ("not_null", "accepted_values", "between") and rule.sql.startswith(scan):
        return count_if(written_value(rule.sql.removeprefix(scan)))
    key = [column(name) for name in rule.columns]
    if rule.rule == "unique" and key and _same(rule, rules.unique(node, rule.columns, rule.basis)):
        return _repeats(source, key)
    if rule.rule == "references" and other and other.relation and _is_plain_reference(node, other, rule):
        theirs = [column(name) for name in rule.other_columns]
        partners = tree("SELECT DISTINCT {} FROM {} AS t", theirs, rules.source_of(other))
        # DuckDB marks the rows that have no partner three times as fast as it selects them.
        select = "SELECT count(*) FILTER (WHERE {} AND NOT {}) FROM {} AS t"
        return tree(
            select, rules.filled(key), rules.has_partner(partners, rule.columns, rule.other_columns), source
        )
    return tree("SELECT count(*) FROM {} AS broken", written(rule.sql))


def _repeats(source: Expr, key: list[Expr]) -> Expr:
    if len(key) > 1:
        groups = tree(
            "SELECT count(*) AS n FROM {} AS t WHERE {} GROUP BY {}", source, rules.filled(key), key
        )
        return tree("SELECT CAST(coalesce(sum(n), 0) AS BIGINT) FROM {} AS t WHERE n > 1", groups)
    # Sorting millions of keys is quicker than a hash table with a group for each.
    beside = tree("{0} = lag({0}) OVER (ORDER BY {0}) OR {0} = lead({0}) OVER (ORDER BY {0})", key[0])
    return tree(
        "SELECT count(*) FROM (SELECT {} AS repeated FROM {} AS t) AS t WHERE repeated", beside, source
    )


def _is_plain_reference(node: Node, other: Node, rule: Invariant) -> bool:
    paired = 0 < len(rule.columns) == len(rule.other_columns)
    return paired and _same(rule, rules.references(node, rule.columns, other, rule.other_columns, rule.basis))


def _same(rule: Invariant, built: Invariant) -> bool:
    """A stored rule may spell the same query in another way."""
    with suppress(SqlglotError):
        return rule.sql == built.sql or parse_one(rule.sql, DIALECT) == parse_one(built.sql, DIALECT)
    return False
