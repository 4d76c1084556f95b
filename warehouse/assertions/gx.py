"""Runs Great Expectations on a warehouse's read-only connection. Importing this takes seconds."""

import json
import logging
import math
import threading
from decimal import Decimal
from typing import Any

import duckdb
import duckdb_engine
import great_expectations as gx
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from sqlalchemy.dialects import registry
from sqlalchemy.pool import StaticPool

from rootcase.errors import TransientError
from rootcase.warehouse.adapters.duckdb import DuckDB, select_problem
from rootcase.warehouse.adapters.protocol import Driver

_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}

# GX keeps its current context in a global, so threads take turns.
_TURN = threading.Lock()

# GX logs database errors, which can quote data. They reach the user as masked results instead.
logging.getLogger("great_expectations").propagate = False
logging.getLogger("great_expectations").addHandler(logging.NullHandler())


class SuiteError(Exception):
    """A suite measured nothing. The message is not masked."""


class _Borrowed(duckdb_engine.ConnectionWrapper):
    """A connection that its owner closes. It remembers the last error, which GX wraps or drops."""

    failure: str | None = None

    def close(self) -> None:
        pass


class ReadOnlyDialect(duckdb_engine.Dialect):
    """GX fetches after it releases a connection, and a rollback would drop the result."""

    supports_statement_cache = False

    def do_begin(self, connection: Any) -> None:
        pass

    def do_commit(self, connection: Any) -> None:
        pass

    def do_rollback(self, connection: Any) -> None:
        pass

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        try:
            if problem := select_problem(statement, cursor):
                raise duckdb.InvalidInputException(problem)
            cursor.execute(statement, tuple(_as_written(value) for value in parameters))
        except duckdb.InterruptException:
            cursor.connection.failure = "The query ran out of time (`warehouse.query_timeout_seconds`)."
            raise
        except duckdb.Error as error:
            cursor.connection.failure = str(error)
            raise


registry.register("duckdb.rootcase", __name__, ReadOnlyDialect.__name__)


def _as_written(value: object) -> object:
    """SQL's 0.1 is a decimal. Bound as a double, it would be less than a REAL column's 0.1."""
    return Decimal(str(value)) if isinstance(value, float) and math.isfinite(value) else value


def count_unexpected(driver: Driver, batch_query: str, suite: str) -> int:
    """The rows of the batch that break a suite's one expectation."""
    (count,) = count_each(driver, batch_query, suite).values()
    return count


def count_each(driver: Driver, batch_query: str, suite: str) -> dict[str, int]:
    """The rows of the batch that break each expectation, by its description."""
    borrowed: Any
    if isinstance(driver, DuckDB):
        url, borrowed = "duckdb+rootcase://", _Borrowed(driver.connection)
    else:
        from rootcase.warehouse.adapters.postgres.gx import URL, Borrowed

        url, borrowed = URL, Borrowed(driver)
    try:
        with _TURN:
            results = _validate(url, borrowed, batch_query, suite)
    except Exception as error:  # GX, SQLAlchemy, pydantic and DuckDB share no narrower class.
        raise _failure(borrowed.failure or str(error)) from None
    return {
        str(each.expectation_config and each.expectation_config.description): _count(each, borrowed.failure)
        for each in results
    }


def _count(result: ExpectationValidationResult, failure: Exception | str | None) -> int:
    count = result.result.get("unexpected_count", result.result.get("observed_value"))
    if result.result.get("element_count") == 0:
        count = 0  # GX's sum over an empty table is null.
    # GX reports an error as a failed expectation.
    problem = failure or _exception_message(result)
    if problem or count is None:
        raise _failure(problem or "Great Expectations returned no count.")
    return int(count)


def _failure(problem: Exception | str) -> Exception:
    return problem if isinstance(problem, TransientError) else SuiteError(str(problem))


def _validate(
    url: str, connection: object, batch_query: str, suite: str
) -> list[ExpectationValidationResult]:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_sql(  # type: ignore[call-arg]
        name="warehouse",
        connection_string=url,
        kwargs={"creator": lambda: connection, "poolclass": StaticPool},
    )
    # A table asset would lose its schema.
    asset = source.add_query_asset("asset", query=batch_query)
    batch = asset.add_batch_definition_whole_table("whole").get_batch()
    return batch.validate(gx.ExpectationSuite(**json.loads(suite)), result_format=_COUNTS_ONLY).results


def _exception_message(result: ExpectationValidationResult) -> str | None:
    """`exception_info` is one record, or one for each metric that failed."""
    info = result.exception_info or {}
    records = [info] if "raised_exception" in info else info.values()
    return next((str(each["exception_message"]) for each in records if each["raised_exception"]), None)
