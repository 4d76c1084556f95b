"""Counts the rows that break many invariants, with one statement for each table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from rootcase.cases.finding import Invariant
from rootcase.proof import rules
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql import ident, idents
from rootcase.warehouse.tree import written


def count_violations(ask: Ask, nodes: Mapping[str, Node], invariants: Iterable[Invariant]) -> dict[str, int]:
    """By each invariant's SQL. Free SQL is left out, as are the rules of a statement that fails."""
    by_asset: dict[str, dict[str, Invariant]] = defaultdict(dict)
    for rule in invariants:
        if rule.rule not in ("sql", "columns") and nodes[rule.asset].relation:
            by_asset[rule.asset][rule.sql] = rule
    found: dict[str, int] = {}
    for asset, own in by_asset.items():
        node = nodes[asset]
        counts = ", ".join(_counter(nodes, rule) for rule in own.values())
        with suppress(QueryError):
            sql = f"SELECT count(*), {counts} FROM {rules.relation_sql(node)}"
            found.update(
                zip(own, ask(written(sql), f"the declared rules of {node.label}").one[1:], strict=True)
            )
    return found


def _counter(nodes: Mapping[str, Node], rule: Invariant) -> str:
    """The count of the rows that the rule's SQL selects, as a cell of an aggregate over its table.

    A shortcut is taken only where that SQL is what `rules` writes, so that the two cannot disagree.
    """
    node, other = nodes[rule.asset], nodes.get(rule.other_asset or "")
    source, columns = rules.relation_sql(node), idents(rule.columns)
    scan = f"SELECT * FROM {source} WHERE "
    if rule.rule in ("not_null", "accepted_values", "between") and rule.sql.startswith(scan):
        return f"count(CASE WHEN {rule.sql.removeprefix(scan)} THEN 1 END)"
    filled = " AND ".join(f"{ident(column)} IS NOT NULL" for column in rule.columns)
    if rule.rule == "unique" and rule.sql == rules.unique(node, rule.columns, rule.basis).sql:
        if len(rule.columns) > 1:
            groups = f"SELECT count(*) AS n FROM {source} WHERE {filled} GROUP BY {columns}"
            return f"(SELECT CAST(coalesce(sum(n), 0) AS BIGINT) FROM ({groups}) AS t WHERE n > 1)"
        # Sorting millions of keys is quicker than a hash table with a group for each.
        beside = " OR ".join(
            f"{columns} = {way}({columns}) OVER (ORDER BY {columns})" for way in ("lag", "lead")
        )
        return f"(SELECT count(*) FROM (SELECT {beside} AS repeated FROM {source}) AS t WHERE repeated)"
    if rule.rule == "references" and other and other.relation and _is_plain_reference(node, other, rule):
        pairs = zip(rule.columns, rule.other_columns, strict=True)
        match = " AND ".join(f"o.{ident(theirs)} = t.{ident(ours)}" for ours, theirs in pairs)
        partners = f"SELECT DISTINCT {idents(rule.other_columns)} FROM {other.relation.sql}"
        # DuckDB marks the rows that have no partner three times as fast as it selects them.
        alone = f"{filled} AND NOT EXISTS (SELECT 1 FROM ({partners}) AS o WHERE {match})"
        return f"(SELECT count(*) FILTER ({alone}) FROM {source} AS t)"
    return f"(SELECT count(*) FROM (\n{rule.sql}\n) AS broken)"


def _is_plain_reference(node: Node, other: Node, rule: Invariant) -> bool:
    paired = len(rule.columns) == len(rule.other_columns)
    return (
        paired and rule.sql == rules.references(node, rule.columns, other, rule.other_columns, rule.basis).sql
    )
