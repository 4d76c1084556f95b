"""Builds invariants, each with the SQL that selects the rows that break it."""

from collections.abc import Sequence

from rootcase.cases.errors import UserError
from rootcase.cases.finding import Basis, Invariant, Scalar
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql import ident, idents, literal, literals
from rootcase.warehouse.tree import Expr, relation, render, tree


def relation_sql(node: Node) -> str:
    if node.relation is None:
        raise UserError(
            f"{node.label} is not stored in the warehouse, so a rule cannot be about it.",
            "Name a source, seed, snapshot, table or view.",
        )
    return node.relation.sql


def source_of(node: Node) -> Expr:
    return relation(relation_sql(node))


def unique(node: Node, columns: Sequence[str], basis: Basis) -> Invariant:
    filled = " AND ".join(f"{ident(column)} IS NOT NULL" for column in columns)
    return Invariant(
        asset=node.id,
        rule="unique",
        basis=basis,
        statement=f"{node.label} has one row for each {', '.join(columns)}",
        sql=f"SELECT * FROM {relation_sql(node)} WHERE {filled} "
        f"QUALIFY count(*) OVER (PARTITION BY {idents(columns)}) > 1",
        columns=list(columns),
    )


def not_null(node: Node, column: str, basis: Basis) -> Invariant:
    return Invariant(
        asset=node.id,
        rule="not_null",
        basis=basis,
        statement=f"{node.label}.{column} is never null",
        sql=f"SELECT * FROM {relation_sql(node)} WHERE {ident(column)} IS NULL",
        columns=[column],
    )


def accepted_values(node: Node, column: str, values: Sequence[Scalar], basis: Basis) -> Invariant:
    return Invariant(
        asset=node.id,
        rule="accepted_values",
        basis=basis,
        statement=f"{node.label}.{column} is one of {literals(values)}",
        sql=f"SELECT * FROM {relation_sql(node)} WHERE {ident(column)} NOT IN ({literals(values)})",
        columns=[column],
        values=list(values),
    )


def between(node: Node, column: str, low: float | None, high: float | None, basis: Basis) -> Invariant:
    bounds = [
        (words, operator, bound)
        for words, operator, bound in (("at least", "<", low), ("at most", ">", high))
        if bound is not None
    ]
    outside = " OR ".join(f"{ident(column)} {operator} {literal(bound)}" for _, operator, bound in bounds)
    return Invariant(
        asset=node.id,
        rule="between",
        basis=basis,
        statement=f"{node.label}.{column} is " + " and ".join(f"{w} {bound:.12g}" for w, _, bound in bounds),
        sql=f"SELECT * FROM {relation_sql(node)} WHERE {outside}",
        columns=[column],
        low=low,
        high=high,
    )


def references(
    node: Node, columns: Sequence[str], other: Node, other_columns: Sequence[str], basis: Basis
) -> Invariant:
    filled = " AND ".join(f"t.{ident(column)} IS NOT NULL" for column in columns)
    match = " AND ".join(f"o.{ident(b)} = t.{ident(a)}" for a, b in zip(columns, other_columns, strict=True))
    return Invariant(
        asset=node.id,
        rule="references",
        basis=basis,
        statement=f"every {node.label}.{', '.join(columns)} is in {other.label}.{', '.join(other_columns)}",
        sql=f"SELECT * FROM {relation_sql(node)} AS t WHERE {filled} "
        f"AND NOT EXISTS (SELECT 1 FROM {relation_sql(other)} AS o WHERE {match})",
        columns=list(columns),
        other_asset=other.id,
        other_columns=list(other_columns),
    )


def flagged(node: Node, statement: str, flag: Expr, basis: Basis, columns: Sequence[str]) -> Invariant:
    """The rule that no row has the flag, which names the table `t`."""
    return custom(
        node, statement, tree("SELECT * FROM {} AS t WHERE {}", source_of(node), flag), basis, columns
    )


def custom(
    node: Node, statement: str, sql: Expr | str, basis: Basis, columns: Sequence[str] = ()
) -> Invariant:
    sql = sql if isinstance(sql, str) else render(sql)
    return Invariant(
        asset=node.id, rule="sql", basis=basis, statement=statement, sql=sql, columns=list(columns)
    )


def has_column(node: Node, column: str, kind: str) -> Invariant:
    typed = f" AND column_type = {literal(kind)}" if kind else ""
    sql = (
        f"SELECT 1 AS missing WHERE NOT EXISTS (SELECT 1 FROM (DESCRIBE SELECT * FROM {relation_sql(node)}) "
        f"WHERE lower(column_name) = {literal(column.lower())}{typed})"
    )
    return custom(
        node, f"{node.label} has the column {column}{f' as {kind}' if kind else ''}", sql, "learned", [column]
    )
