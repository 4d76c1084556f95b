"""The user's warehouse: read-only, one SELECT at a time, with a record of every query."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

from opentelemetry import trace

from rootcase.cases.models.finding import Query, Scalar
from rootcase.cases.scrub import MASK, scrub
from rootcase.config.settings import WarehouseSettings
from rootcase.warehouse.adapters.protocol import Declined, Failed, Untranslated, connect
from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.privacy.redaction import without_strings
from rootcase.warehouse.sql.tree import Expr, render

if TYPE_CHECKING:
    from rootcase.warehouse.privacy.masking import Masker

MAX_ROWS = 100_000
LOGGED_ROWS = 50
LOGGED_CELL_LENGTH = 200


class QueryError(Exception):
    """A statement was refused, failed or ran out of time. The message is masked."""

    def __init__(self, message: str, query_id: str, *, undecided: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.query_id = query_id
        self.undecided = undecided
        """It ran out of time or could not be translated, which says nothing of the data."""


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


class Warehouse:
    """Open only inside `with`, and for one thread. While DuckDB is open, dbt cannot write."""

    def __init__(
        self, target: Target, settings: WarehouseSettings, on_query: Callable[[], None] | None = None
    ) -> None:
        self.log: list[Query] = []
        self.mask: Masker = _Unmasked()
        self.on_query = on_query
        """Called before each query and while waiting for a lock. It may raise to cancel."""
        self.untranslated: list[Query] = []
        """The logged queries that could not be put into the warehouse's dialect."""
        self._undecided: set[str] = set()
        self.dialect = target.adapter
        self._target = target
        self._settings = settings
        self._answers: dict[str, Rows | str] = {}
        self._asides: dict[str, Rows | str] = {}
        self._relations: dict[tuple[str, ...], tuple[bool, dict[str, str]]] | None = None

    def __enter__(self) -> Self:
        self.driver = connect(self._target, self._settings, self._waiting)
        return self

    def __exit__(self, *exception: object) -> None:
        self.driver.close()

    def _waiting(self) -> None:
        if self.on_query:
            self.on_query()

    def query(self, sql: Expr | str, purpose: str) -> Rows:
        """Run one SELECT. A repeated statement gets its first answer and is not logged again."""
        return self._ask(sql if isinstance(sql, str) else render(sql), purpose, self.mask)

    def aside(self, sql: str) -> Rows | None:
        """Run a SELECT that only illustrates a finding, so it is not logged or counted. None if it fails."""
        if sql not in self._asides:
            self._asides[sql] = self._execute(Query(id="", purpose="", sql=""), sql, self.mask)[1]
        answer = self._asides[sql]
        return None if isinstance(answer, str) else answer

    def written(self, sql: str) -> str:
        """The engine's SQL in the warehouse's own dialect."""
        try:
            return self.driver.translate(sql)
        except (Failed, Declined) as error:
            raise QueryError(self.mask.mask_error(str(error)), "", undecided=True) from None

    def columns(self, relation: Relation) -> dict[str, str] | None:
        """Each column's type by its physical name, in order. None if there is no such relation."""
        if relation.sql.endswith(("'", ")")):  # A source with an external location.
            return self._describe(relation)
        if self._relations is None:
            self._relations = {
                tuple(row[:3]): (row[3], dict(zip(row[4], row[5], strict=True)))
                for row in self._ask(
                    self.driver.listing, "List the warehouse's columns", _MetadataMask()
                ).rows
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
            raise QueryError(answer, query_id, undecided=query_id in self._undecided)
        return answer

    def _record(self, query_id: str, sql: str, purpose: str, mask: "Masker") -> Rows | str:
        purpose = mask.mask_sql(purpose if mask.known else without_strings(purpose))
        entry = Query(id=query_id, purpose=purpose, sql="")
        attributes = {
            "db.system.name": self.driver.system,
            "db.query.summary": purpose,
            "rootcase.query.id": query_id,
        }
        tracer = trace.get_tracer(__name__)
        with tracer.start_as_current_span("query", kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
            started = time.perf_counter()
            ran, answer = self._execute(entry, sql, mask)
            entry.seconds = round(time.perf_counter() - started, 4)
            entry.sql = mask.mask_sql(ran if mask.known else without_strings(ran))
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

    def _execute(self, entry: Query, sql: str, mask: "Masker") -> tuple[str, Rows | str]:
        """The SQL as it ran, and the rows or a masked message. The warehouse's own error can quote data."""
        try:
            sql = self.driver.translate(sql)
            answer = self.driver.run(sql, MAX_ROWS + 1)
        except Declined as reason:
            self._undecided.add(entry.id)
            return sql, str(reason)
        except Failed as error:
            if isinstance(error, Untranslated) and entry.id:
                self._undecided.add(entry.id)
                self.untranslated.append(entry)
            return sql, mask.mask_error(str(error))
        if len(answer.rows) > MAX_ROWS:
            return sql, f"The query returned more than {MAX_ROWS:,} rows."
        return sql, Rows(entry.id, *answer)
