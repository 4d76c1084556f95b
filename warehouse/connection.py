"""The user's warehouse: read-only, one SELECT at a time, with a record of every query."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

import duckdb
from opentelemetry import trace

from rootcase.cases.finding import Query, Scalar
from rootcase.cases.scrub import MASK, scrub
from rootcase.cases.settings import WarehouseSettings
from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.duck import connect_read_only
from rootcase.warehouse.redaction import without_strings

if TYPE_CHECKING:
    from rootcase.warehouse.masking import Masker

MAX_ROWS = 100_000
LOGGED_ROWS = 50
LOGGED_CELL_LENGTH = 200

_COLUMNS = """SELECT lower(database_name), lower(schema_name), lower(table_name),
    table_oid IN (SELECT view_oid FROM duckdb_views()) AS is_view,
    list(column_name ORDER BY column_index) AS names, list(data_type ORDER BY column_index) AS types
FROM duckdb_columns() WHERE NOT internal GROUP BY ALL ORDER BY ALL"""


class QueryError(Exception):
    """A statement was refused, failed or ran out of time. The message is masked."""

    def __init__(self, message: str, query_id: str) -> None:
        super().__init__(message)
        self.message = message
        self.query_id = query_id


@dataclass(frozen=True)
class Rows:
    id: str
    columns: list[str]
    types: list[str]
    rows: list[tuple[Any, ...]]

    @property
    def one(self) -> tuple[Any, ...]:
        return self.rows[0]

    @property
    def value(self) -> Any:
        return self.rows[0][0]


class _Unmasked:
    known = True

    def mask_sql(self, text: str) -> str:
        return text

    def mask_error(self, text: str) -> str:
        return text


class _MetadataMask(_Unmasked):
    """The session's masker asks for columns itself, so it cannot mask the queries that list them."""

    def mask_error(self, text: str) -> str:
        return text.partition(":")[0]  # The rest can quote a line of a file.


def to_scalar(value: object) -> Scalar:
    """A cell as JSON can hold it, scrubbed, and cut to a length that suits a case."""
    if isinstance(value, Decimal) and Decimal(str(float(value))) == value:
        return float(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = scrub(str(value)[: 3 * LOGGED_CELL_LENGTH])
    return text if len(text) <= LOGGED_CELL_LENGTH else text[: LOGGED_CELL_LENGTH - 1] + "…"


def _logged(rows: list[tuple[Any, ...]]) -> list[list[Scalar]]:
    """A long id is now and then a valid card number, so whole numbers are judged by their column."""
    cards = [
        all(cell is None or (isinstance(cell, int | Decimal) and scrub(str(cell)) == MASK) for cell in column)
        for column in zip(*rows, strict=True)
    ]
    return [
        [
            MASK if card and cell is not None else to_scalar(cell)
            for cell, card in zip(row, cards, strict=True)
        ]
        for row in rows
    ]


def select_problem(sql: str, connection: duckdb.DuckDBPyConnection) -> str | None:
    """Why this is not exactly one SELECT. Raises `duckdb.Error` if it does not parse."""
    statements = connection.extract_statements(sql)
    if len(statements) != 1:
        return f"Exactly one SELECT is allowed, and this has {len(statements)} statements."
    if statements[0].type != duckdb.StatementType.SELECT:
        return f"Exactly one SELECT is allowed, and this is {statements[0].type.name}."
    return None


class Warehouse:
    """Open only inside `with`, and for one thread. While it is open, dbt cannot write."""

    def __init__(
        self, target: Target, settings: WarehouseSettings, on_query: Callable[[], None] | None = None
    ) -> None:
        self.log: list[Query] = []
        self.mask: Masker = _Unmasked()
        self.on_query = on_query
        """Called before each query and while waiting for a lock. It may raise to cancel."""
        self._target = target
        self._settings = settings
        self._answers: dict[str, Rows | str] = {}
        self._asides: dict[str, Rows | str] = {}
        self._relations: dict[tuple[str, ...], tuple[bool, dict[str, str]]] | None = None

    def __enter__(self) -> Self:
        self._connection = connect_read_only(self._target, self._settings, self.on_query)
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()

    def query(self, sql: str, purpose: str) -> Rows:
        """Run one SELECT. A repeated statement gets its first answer and is not logged again."""
        return self._ask(sql, purpose, self.mask)

    def aside(self, sql: str) -> Rows | None:
        """Run a SELECT that only illustrates a finding, so it is not logged or counted. None if it fails."""
        if sql not in self._asides:
            self._asides[sql] = self._execute("", sql, self.mask)
        answer = self._asides[sql]
        return None if isinstance(answer, str) else answer

    def columns(self, relation: Relation) -> dict[str, str] | None:
        """Each column's type by its physical name, in order. None if there is no such relation."""
        if relation.sql.endswith(("'", ")")):  # A source with an external location.
            return self._describe(relation)
        if self._relations is None:
            self._relations = {
                tuple(row[:3]): (row[3], dict(zip(row[4], row[5], strict=True)))
                for row in self._ask(_COLUMNS, "List the warehouse's columns", _MetadataMask()).rows
            }
        parts = (relation.database or self._target.database, relation.schema, relation.name)
        is_view, listed = self._relations.get(tuple(part.lower() for part in parts), (False, {}))
        # DuckDB lists a view's columns as they were when it was created.
        return (self._describe(relation) if is_view else None) or dict(listed) or None

    def _describe(self, relation: Relation) -> dict[str, str] | None:
        sql = f"DESCRIBE SELECT * FROM {relation.sql}"
        try:
            found = self._ask(sql, f"List the columns of {relation.name}", _MetadataMask())
        except QueryError:
            return None
        return {row[0]: row[1] for row in found.rows}

    def _ask(self, sql: str, purpose: str, mask: "Masker") -> Rows:
        query_id = "q" + hashlib.sha256(sql.encode()).hexdigest()[:8]
        if sql not in self._answers:
            if self.on_query:
                self.on_query()
            self._answers[sql] = self._record(query_id, sql, purpose, mask)
        answer = self._answers[sql]
        if isinstance(answer, str):
            raise QueryError(answer, query_id)
        return answer

    def _record(self, query_id: str, sql: str, purpose: str, mask: "Masker") -> Rows | str:
        shown = mask.mask_sql(sql if mask.known else without_strings(sql))
        purpose = mask.mask_sql(purpose if mask.known else without_strings(purpose))
        entry = Query(id=query_id, purpose=purpose, sql=shown)
        attributes = {"db.system.name": "duckdb", "db.query.summary": purpose, "rootcase.query.id": query_id}
        tracer = trace.get_tracer(__name__)
        with tracer.start_as_current_span("query", kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
            started = time.perf_counter()
            answer = self._execute(query_id, sql, mask)
            entry.seconds = round(time.perf_counter() - started, 4)
            if isinstance(answer, str):
                entry.error = answer
                span.set_status(trace.StatusCode.ERROR, answer)
            else:
                entry.columns = answer.columns
                entry.row_count = len(answer.rows)
                entry.rows = _logged(answer.rows[:LOGGED_ROWS]) if mask.known else []
                span.set_attribute("db.response.returned_rows", entry.row_count)
        self.log.append(entry)
        return answer

    def _execute(self, query_id: str, sql: str, mask: "Masker") -> Rows | str:
        """The rows, or a masked message. DuckDB's own error stays here, since it can quote data."""
        try:
            if problem := select_problem(sql, self._connection):
                return problem
            cursor = self._connection.execute(sql)
            described = cursor.description or []
            rows = cursor.fetchmany(MAX_ROWS + 1)
        except duckdb.InterruptException:
            return (
                f"The query ran for over {self._settings.query_timeout_seconds:g} s "
                "(`warehouse.query_timeout_seconds`)."
            )
        except (duckdb.Error, OverflowError) as error:
            return mask.mask_error(str(error))
        if len(rows) > MAX_ROWS:
            return f"The query returned more than {MAX_ROWS:,} rows."
        return Rows(query_id, [each[0] for each in described], [str(each[1]) for each in described], rows)
