"""Promoted invariants as Great Expectations suites. Only running them imports GX."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import TokenType, tokenize
from sqlglot.errors import TokenError

from rootcase.cases.models.case import AssertionResult, Promotion
from rootcase.cases.models.finding import Invariant
from rootcase.cases.scrub import scrub
from rootcase.config.settings import Settings
from rootcase.warehouse.connection import Warehouse
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.lanes import Visit
from rootcase.warehouse.privacy.redaction import redact_error
from rootcase.warehouse.sql.text import DIALECT, ident

Expectation = tuple[str, dict[str, Any]]

_UNEXPECTED_ROWS = "unexpected_rows_expectation"
_UNUSED_BATCH = "WITH gx_batch AS (SELECT * FROM {batch})"
_PLAIN_NAME = re.compile(r"[\w .$#/()-]+")
"""GX passes column names through parsers of its own, which misread quotes, colons and backslashes."""


def build_suite(invariant: Invariant, project: Project) -> str:
    """A suite of one expectation, in GX's JSON."""
    kind, arguments = _native(invariant) or _unexpected_rows(invariant)
    meta = {"project": project.name, "asset": invariant.asset, "tolerated": invariant.tolerated}
    return json.dumps(
        {
            "name": f"rootcase-{invariant.id}",
            "expectations": [{"type": kind, "kwargs": arguments, "description": invariant.statement}],
            "meta": {"rootcase": meta},
        }
    )


def run_suites(
    settings: Settings,
    project: Project,
    target: Target,
    promotions: Sequence[Promotion],
    on_progress: Callable[[], None] | None = None,
) -> list[AssertionResult]:
    """One result for each promotion, in order. One that cannot run does not stop the others.

    `on_progress` is called before each query and while waiting for a lock, and may raise to cancel.
    """
    if not promotions:
        return []
    # The import takes seconds, so it comes before the warehouse is locked against dbt.
    from rootcase.warehouse.assertions.gx import SuiteError, count_unexpected

    results = []
    with Warehouse(target, settings.warehouse, on_progress, Visit.of(settings, "assertions")) as warehouse:
        for promotion in promotions:
            urn, invariant = promotion.urn, promotion.invariant
            batch = _batch(promotion, project)
            if batch is None:
                gone = (
                    f"{invariant.asset} is no longer a table or view of this project. Retire the assertion."
                )
                results.append(AssertionResult(urn=urn, passed=False, error=gone))
                continue
            try:
                count = count_unexpected(warehouse, _escape_colons(batch), promotion.suite)
            except SuiteError as error:
                results.append(AssertionResult(urn=urn, passed=False, error=scrub(redact_error(str(error)))))
            else:
                results.append(
                    AssertionResult(urn=urn, passed=count <= invariant.tolerated, violations=count)
                )
    return results


def _native(invariant: Invariant) -> Expectation | None:
    """GX's own expectation for the rule, where it has one that counts the same rows."""
    rule, columns = invariant.rule, invariant.columns
    if not all(_PLAIN_NAME.fullmatch(name) for name in columns):
        return None
    if rule == "unique" and len(columns) > 1:
        arguments = {"column_list": columns, "ignore_row_if": "any_value_is_missing"}
        return "expect_compound_columns_to_be_unique", arguments
    if len(columns) != 1:
        return None
    column = {"column": columns[0]}
    if rule == "unique":
        return "expect_column_values_to_be_unique", column
    if rule == "not_null":
        return "expect_column_values_to_not_be_null", column
    if rule == "accepted_values" and invariant.values and None not in invariant.values:
        return "expect_column_values_to_be_in_set", {**column, "value_set": invariant.values}
    if rule == "between" and (invariant.low, invariant.high) != (None, None):
        bounds = {"min_value": invariant.low, "max_value": invariant.high}
        return "expect_column_values_to_be_between", column | bounds
    return None


def _unexpected_rows(invariant: Invariant) -> Expectation:
    # The query names its own relations, but GX prints a warning unless it also mentions the batch.
    # Selecting a constant keeps the rows' values in the warehouse.
    body = _escape_colons(_without_semicolon(invariant.sql)).replace("{", "{{").replace("}", "}}")
    query = f"{_UNUSED_BATCH}\nSELECT 1 AS violation FROM (\n{body}\n) AS violations"
    return _UNEXPECTED_ROWS, {"unexpected_rows_query": query}


def _batch(promotion: Promotion, project: Project) -> str | None:
    """The query that the suite runs on. None when the asset has left the project."""
    node = project.nodes.get(promotion.invariant.asset)
    if node is None:
        return None
    if json.loads(promotion.suite)["expectations"][0]["type"] == _UNEXPECTED_ROWS:
        return "SELECT 1 AS unused"
    if node.relation is None:
        return None
    names = (f"{ident(name)} AS {ident(name)}" for name in promotion.invariant.columns)
    return f"SELECT {', '.join(names)} FROM {node.relation.sql}"


def _escape_colons(sql: str) -> str:
    """SQLAlchemy takes `:name` for a parameter, even inside a string."""
    return sql.replace(":", r"\:")


def _without_semicolon(sql: str) -> str:
    try:
        tokens = [token for token in tokenize(sql, DIALECT) if token.token_type != TokenType.SEMICOLON]
    except TokenError:
        return sql
    return sql[: tokens[-1].end + 1] if tokens else sql
