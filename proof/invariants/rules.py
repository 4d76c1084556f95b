"""Builds invariants, each with the SQL that selects the rows that break it."""

from collections.abc import Sequence

from sqlglot import exp

from rootcase.cases.models.finding import Basis, Invariant, Scalar
from rootcase.errors import UserError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.text import literal, literals
from rootcase.warehouse.sql.tree import Expr, any_of, column, relation, render, tree


def relation_sql(node: Node) -> str:
    if node.relation is None:
        raise UserError(
            f"{node.label} is not stored in the warehouse, so a rule cannot be about it.",
            "Name a source, seed, snapshot, table or view.",
        )
    return node.relation.sql


def source_of(node: Node) -> Expr:
    return relation(relation_sql(node))


def filled(values: Sequence[Expr]) -> Expr:
    return exp.and_(*(exp.Is(this=value, expression=exp.Null(), negate=True) for value in values), wrap=False)


def has_partner(partners: Expr, columns: Sequence[str], other_columns: Sequence[str]) -> Expr:
    """Whether a row of `t` has its columns' values in some row of `partners`."""
    pairs = zip(columns, other_columns, strict=True)
    match = exp.and_(
        *(tree("{} = {}", column(theirs, "o"), column(ours)) for ours, theirs in pairs), wrap=False
    )
    return tree("EXISTS (SELECT 1 FROM {} AS o WHERE {})", partners, match)


def _rows_where(node: Node, condition: Expr) -> str:
    return render(tree("SELECT * FROM {} WHERE {}", source_of(node), condition))


def unique(node: Node, columns: Sequence[str], basis: Basis) -> Invariant:
    key = [column(name, None) for name in columns]
    select = "SELECT * FROM {} WHERE {} QUALIFY count(*) OVER (PARTITION BY {}) > 1"
    return Invariant(
        asset=node.id,
        rule="unique",
        basis=basis,
        statement=f"{node.label} has one row for each {', '.join(columns)}",
        sql=render(tree(select, source_of(node), filled(key), key)),
        columns=list(columns),
    )


def not_null(node: Node, name: str, basis: Basis) -> Invariant:
    return Invariant(
        asset=node.id,
        rule="not_null",
        basis=basis,
        statement=f"{node.label}.{name} is never null",
        sql=_rows_where(node, tree("{} IS NULL", column(name, None))),
        columns=[name],
    )


def accepted_values(node: Node, name: str, values: Sequence[Scalar], basis: Basis) -> Invariant:
    return Invariant(
        asset=node.id,
        rule="accepted_values",
        basis=basis,
        statement=f"{node.label}.{name} is one of {literals(values)}",
        sql=_rows_where(node, tree("{} NOT IN ({})", column(name, None), list(values))),
        columns=[name],
        values=list(values),
    )


def between(node: Node, name: str, low: float | None, high: float | None, basis: Basis) -> Invariant:
    bounds = [
        (words, operator, bound)
        for words, operator, bound in (("at least", "<", low), ("at most", ">", high))
        if bound is not None
    ]
    outside = any_of(
        tree(f"{{}} {operator} {{}}", column(name, None), bound) for _, operator, bound in bounds
    )
    return Invariant(
        asset=node.id,
        rule="between",
        basis=basis,
        statement=f"{node.label}.{name} is " + " and ".join(f"{w} {bound:.12g}" for w, _, bound in bounds),
        sql=_rows_where(node, outside),
        columns=[name],
        low=low,
        high=high,
    )


def references(
    node: Node, columns: Sequence[str], other: Node, other_columns: Sequence[str], basis: Basis
) -> Invariant:
    alone = exp.Not(this=has_partner(source_of(other), columns, other_columns))
    broken = exp.And(this=filled([column(name) for name in columns]), expression=alone)
    return Invariant(
        asset=node.id,
        rule="references",
        basis=basis,
        statement=f"every {node.label}.{', '.join(columns)} is in {other.label}.{', '.join(other_columns)}",
        sql=render(tree("SELECT * FROM {} AS t WHERE {}", source_of(node), broken)),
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


def has_column(node: Node, name: str, kind: str) -> Invariant:
    """Written as text, since a free rule's id is a hash of its SQL and promoted ones must keep theirs."""
    typed = f" AND column_type = {literal(kind)}" if kind else ""
    sql = (
        f"SELECT 1 AS missing WHERE NOT EXISTS (SELECT 1 FROM (DESCRIBE SELECT * FROM {relation_sql(node)}) "
        f"WHERE lower(column_name) = {literal(name.lower())}{typed})"
    )
    statement = f"{node.label} has the column {name}{f' as {kind}' if kind else ''}"
    return custom(node, statement, sql, "learned", [name])
