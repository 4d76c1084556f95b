"""Runs Great Expectations on a warehouse. Importing this takes seconds.

GX writes the engine's SQL, and its statements take the same way to the warehouse as the engine's do.
"""

import json
import logging
import threading
from types import SimpleNamespace
from typing import Any, Self

import great_expectations as gx
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from sqlalchemy.dialects import registry
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.pool import StaticPool
from sqlalchemy.sql.compiler import IdentifierPreparer, SQLCompiler

from rootcase.errors import TransientError
from rootcase.warehouse.connection import QueryError, Warehouse
from rootcase.warehouse.sql.text import ident, literal, literals

_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}

# GX keeps its current context in a global, so threads take turns.
_TURN = threading.Lock()

# GX logs database errors, which can quote data. They reach the user as masked results instead.
logging.getLogger("great_expectations").propagate = False
logging.getLogger("great_expectations").addHandler(logging.NullHandler())


class SuiteError(Exception):
    """A suite measured nothing. The message is not masked."""


class _Connection:
    """The little of DB-API that SQLAlchemy uses. It remembers the last error, which GX wraps or drops."""

    def __init__(self, warehouse: Warehouse, batch_query: str) -> None:
        self.warehouse, self.batch = warehouse, batch_query.replace("\\:", ":")
        self.failure: Exception | None = None

    def cursor(self) -> "_Cursor":
        return _Cursor(self)

    def close(self) -> None:
        """The warehouse is its owner's to close, and has no transaction to end."""

    commit = rollback = close


class _Cursor:
    rowcount = -1

    def __init__(self, connection: _Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, *_: object) -> Self:
        if (
            statement == self._connection.batch
        ):  # GX only tests that it runs. Its rows must stay where they are.
            statement += " LIMIT 0"
        try:
            found = self._connection.warehouse.query(statement, "an assertion")
        except (QueryError, TransientError) as error:
            self._connection.failure = error
            raise
        self.description = [(name, *[None] * 6) for name in found.columns]
        self._rows = iter(found.rows)
        return self

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[Any]:
        return [row for _, row in zip(range(size), self._rows, strict=False)]

    def fetchall(self) -> list[Any]:
        return list(self._rows)

    def close(self) -> None:
        """Its rows are all here."""


class _Compiler(SQLCompiler):
    def visit_bindparam(self, bindparam: Any, **_: Any) -> str:  # type: ignore[override]
        value = bindparam.effective_value
        return f"({literals(value)})" if bindparam.expanding else literal(value)


class _Names(IdentifierPreparer):
    def quote(self, name: str, *_: Any) -> str:
        return ident(name)


class EngineDialect(DefaultDialect):
    name = "duckdb"
    statement_compiler, preparer = _Compiler, _Names
    supports_statement_cache = False
    supports_native_boolean = True

    @classmethod
    def import_dbapi(cls) -> Any:
        return SimpleNamespace(paramstyle="named", Error=QueryError)


registry.register("duckdb.rootcase", __name__, EngineDialect.__name__)


def count_unexpected(warehouse: Warehouse, batch_query: str, suite: str) -> int:
    """The rows of the batch that break a suite's one expectation."""
    (count,) = count_each(warehouse, batch_query, suite).values()
    return count


def count_each(warehouse: Warehouse, batch_query: str, suite: str) -> dict[str, int]:
    """The rows of the batch that break each expectation, by its description."""
    connection = _Connection(warehouse, batch_query)
    try:
        with _TURN:
            results = _validate(connection, batch_query, suite)
    except Exception as error:  # GX, SQLAlchemy and pydantic share no narrower class.
        raise _failure(connection.failure or str(error)) from None
    return {
        str(each.expectation_config and each.expectation_config.description): _count(each, connection.failure)
        for each in results
    }


def _count(result: ExpectationValidationResult, failure: Exception | None) -> int:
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


def _validate(connection: object, batch_query: str, suite: str) -> list[ExpectationValidationResult]:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_sql(  # type: ignore[call-arg]
        name="warehouse",
        connection_string="duckdb+rootcase://",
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
