"""An assertion's definition as an invariant that the warehouse can run."""

import json
import math

from datahub.metadata import schema_classes as models
from sqlglot import exp

from rootcase.cases.models.finding import Invariant
from rootcase.connectors.datahub.facts.definitions import Definition
from rootcase.connectors.datahub.facts.sql import checked_select
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import DIALECT, ident, literal, literals

_COMPARISONS = {
    "EQUAL_TO": "=",
    "NOT_EQUAL_TO": "<>",
    "LESS_THAN": "<",
    "LESS_THAN_OR_EQUAL_TO": "<=",
    "GREATER_THAN": ">",
    "GREATER_THAN_OR_EQUAL_TO": ">=",
}
_TESTS = {
    "NULL": "{} IS NULL",
    "NOT_NULL": "{} IS NOT NULL",
    # Some warehouses have no IS TRUE, and sqlglot's stand-in for it lets a null pass.
    "IS_TRUE": "coalesce({}, FALSE)",
    "IS_FALSE": "NOT coalesce({}, TRUE)",
}
_FUNCTIONS = {
    "CONTAIN": "contains",
    "START_WITH": "starts_with",
    "END_WITH": "ends_with",
    "REGEX_MATCH": "regexp_matches",
}
_ALL_UNIQUE = {"UNIQUE_PROPORTION": 1, "UNIQUE_PROPOTION": 1, "UNIQUE_PERCENTAGE": 100}
_NULLS = ("NULL_COUNT", "NULL_PROPORTION", "NULL_PERCENTAGE")


def invariant_of(
    found: Definition, node: Node, project: Project, name: str
) -> tuple[Invariant, list[str]] | None:
    """The rule and the assets that it reads. None when it cannot be run as DataHub means it."""
    sql, assets = _column_rule(found, node), [node.id]
    if sql is None and found.sql and (checked := checked_select(found.sql, project)):
        sql, assets = _statement(found, checked[0]), list(dict.fromkeys([node.id, *checked[1]]))
    if sql is None:
        return None
    rule = Invariant(
        asset=node.id,
        rule="sql",
        basis="declared",
        statement=f"DataHub's {name} holds for {node.label}.",
        sql=sql,
        columns=list(found.columns),
        tolerated=found.tolerated,
    )
    return rule, assets


def _column_rule(found: Definition, node: Node) -> str | None:
    if len(found.columns) != 1 or node.relation is None:
        return None
    column, table = ident(found.columns[0]), node.relation.sql
    if found.measure in _ALL_UNIQUE and _must_equal(found, _ALL_UNIQUE[found.measure]):
        return (
            f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL GROUP BY {column} HAVING count(*) > 1"
        )
    if found.measure in _NULLS and _must_equal(found, 0):
        return f"SELECT * FROM {table} WHERE {column} IS NULL"
    if found.measure in ("IDENTITY", None) and (holds := _condition(found, column)):
        broken = f"{column} IS NULL" if found.operator == "NOT_NULL" else f"NOT ({holds})"
        nulls = f" OR {column} IS NULL" if found.nulls_fail and found.operator not in _TESTS else ""
        return f"SELECT * FROM {table} WHERE {broken}{nulls}"
    return None


def _statement(found: Definition, tree: exp.Query) -> str | None:
    """A statement either selects the failing rows, or one number that the operator judges."""
    total = isinstance(tree, exp.Select) and not tree.args.get("group")
    total = total and any(
        aggregate.parent_select is tree and not aggregate.find_ancestor(exp.Window)
        for selected in tree.selects
        for aggregate in selected.find_all(exp.AggFunc)
    )
    if found.measure != "METRIC" and not total:
        return tree.sql(DIALECT)
    holds = _condition(found, "metric")
    if holds is None or len(tree.selects) != 1:
        return None
    counts_rows = total and tree.selects[0].unalias().sql().upper() in ("COUNT(*)", "COUNT(1)")
    if counts_rows and _must_equal(found, 0) and not tree.args.get("having"):
        # The rows can be traced to their cause, and their count cannot.
        return tree.select("*", append=False).sql(DIALECT)
    return f"SELECT metric FROM (\n{tree.sql(DIALECT)}\n) AS measured(metric) WHERE NOT ({holds})"


def _must_equal(found: Definition, number: int) -> bool:
    operators = ("EQUAL_TO", "GREATER_THAN_OR_EQUAL_TO" if number else "LESS_THAN_OR_EQUAL_TO")
    given = found.parameters.value if found.parameters else None
    return found.operator in operators and _value(given) == number


def _condition(found: Definition, subject: str) -> str | None:
    operator, given = found.operator or "", found.parameters or models.AssertionStdParametersClass()
    if operator in _TESTS:
        return _TESTS[operator].format(subject)
    if operator == "BETWEEN":
        ends = ((">=", _value(given.minValue)), ("<=", _value(given.maxValue)))
        return " AND ".join(f"{subject} {op} {literal(end)}" for op, end in ends if end is not None) or None
    value = _value(given.value)
    if isinstance(value, list):
        member = operator.replace("_", " ")
        return f"{subject} {member} ({literals(value)})" if value and member in ("IN", "NOT IN") else None
    if value is not None and operator in _COMPARISONS:
        return f"{subject} {_COMPARISONS[operator]} {literal(value)}"
    if value is not None and operator in _FUNCTIONS:
        return f"{_FUNCTIONS[operator]}({subject}, {literal(str(value))})"
    return None


def _value(parameter: models.AssertionStdParameterClass | None) -> object:
    if parameter is None or parameter.type == "SQL":
        return None
    if parameter.type == "STRING":
        return parameter.value
    try:
        value = json.loads(parameter.value)
    except (ValueError, RecursionError):
        return parameter.value if parameter.type == "UNKNOWN" else None
    if isinstance(value, list):
        return [each for each in value if each is not None]
    return (
        None if isinstance(value, dict) or (isinstance(value, float) and not math.isfinite(value)) else value
    )
