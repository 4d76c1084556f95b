"""The user's warehouse: read-only, one SELECT at a time, with a record of every query."""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

from opentelemetry import trace

from rootcase.cases.models.finding import Query, Scalar
from rootcase.cases.scrub import MASK, scrub
from rootcase.config.settings import WarehouseSettings
from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.drivers.adapter import Answer, Request
from rootcase.warehouse.drivers.protocol import (
    Declined,
    Denied,
    Failed,
    NeedsFilter,
    Untranslated,
    adapter_of,
)
from rootcase.warehouse.lanes import Lanes, Visit
from rootcase.warehouse.privacy.redaction import without_strings
from rootcase.warehouse.relations import Relations
from rootcase.warehouse.sql.rendering import rendered
from rootcase.warehouse.sql.text import DIALECT
from rootcase.warehouse.sql.tree import Expr, render
from rootcase.warehouse.turns import remembered

if TYPE_CHECKING:
    from rootcase.warehouse.privacy.masking import Masker

MAX_ROWS = 100_000
LOGGED_ROWS = 50
LOGGED_CELL_LENGTH = 200


class QueryError(Exception):
    """A statement was refused, failed or ran out of time. The message is masked."""

    def __init__(self, message: str, query_id: str, cause: type[Exception] = Failed) -> None:
        super().__init__(message)
        self.message = message
        self.query_id = query_id
        self.cause = cause

    @property
    def undecided(self) -> bool:
        """It says nothing of the data: time, the budget, a grant or a translation was lacking."""
        return issubclass(self.cause, Declined | Denied | Untranslated)


@dataclass(frozen=True)
class Rows:
    id: str
    columns: list[str]
    types: list[str]
    rows: list[tuple[Any, ...]]
    declared: Sequence[str] = ()
    """The types as the warehouse names them."""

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
        return (
            text if text.startswith("Permission") else text.partition(":")[0]
        )  # The rest can quote a line of a file.


def to_scalar(value: object) -> Scalar:
    """A cell as JSON can hold it, scrubbed, and cut to a length that suits a case."""
    if isinstance(value, Decimal) and Decimal(str(float(value))) == value:
        return float(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = scrub(str(value)[: 3 * LOGGED_CELL_LENGTH])
    return text if len(text) <= LOGGED_CELL_LENGTH else text[: LOGGED_CELL_LENGTH - 1] + "…"


def storable_rows(rows: list[tuple[Any, ...]]) -> list[list[Scalar]]:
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


def _filtered(sql: str, table: str, condition: str) -> str:
    """The engine's SQL gives every table an alias. Where the user's own does not, it has its filter."""
    name = r"\W?\.\W?".join(map(re.escape, table.split(".")))
    read = rf'(?i)\b(FROM|JOIN) ((?:\S+\.)?\W?{name}[`"]?(?: FOR VERSION AS OF \d+)?)(?= AS )'
    return re.sub(read, lambda found: f"{found[1]} (SELECT * FROM {found[2]} WHERE {condition})", sql)


class Warehouse:
    """Open only inside `with`, and for one thread."""

    def __init__(
        self,
        target: Target,
        settings: WarehouseSettings,
        on_query: Callable[[], None] | None = None,
        visit: Visit | None = None,
    ) -> None:
        adapter = adapter_of(target.adapter)
        assert adapter
        self.adapter, self.dialect = adapter, adapter.dialect
        self.relations = Relations(adapter, target, self._about_itself)
        self.log: list[Query] = []
        self.mask: Masker = _Unmasked()
        self.on_query = on_query
        """Called before each query and while waiting for a lock. It may raise to cancel."""
        self.visit = visit or Visit()
        self.unanswered: list[QueryError] = []
        """Of the engine's logged queries, those whose failure says nothing of the data."""
        self._target = target
        self._settings = settings
        self._answers: dict[str, Rows | QueryError] = {}
        self._asides: dict[str, Rows | QueryError] = {}
        self._filters: dict[str, str] = {}

    def __enter__(self) -> Self:
        self.driver = self.adapter.connect(self._target, self._settings, self._waiting)
        self.lanes = Lanes(self.driver, self.visit)
        return self

    def __exit__(self, *exception: object) -> None:
        self.lanes.close()
        self.driver.close()

    def _waiting(self) -> None:
        if self.on_query:
            self.on_query()

    def query(self, sql: Expr | str, purpose: str, *, afresh: bool = False) -> Rows:
        """Run one SELECT. A repeated statement gets its first answer and is not logged again."""
        answer = self._ask(*self._render(sql), purpose, self.mask, afresh=afresh)
        if isinstance(answer, Rows):
            return answer
        if answer.undecided and answer not in self.unanswered:
            self.unanswered.append(answer)
        raise QueryError(answer.message, answer.query_id, answer.cause)

    def aside(self, sql: Expr | str) -> Rows | None:
        """Run a SELECT that only illustrates a finding, so it is not logged or counted. None if it fails."""
        text, refusal = self._render(sql)
        unlogged = Query(id="", purpose="", sql="")
        answer = remembered(self._asides, text, lambda: self._execute(unlogged, text, refusal, self.mask))
        return answer if isinstance(answer, Rows) else None

    def written(self, sql: Expr | str) -> str:
        """The engine's SELECT in the warehouse's own dialect."""
        text, refusal = self._render(sql)
        if refusal:
            raise QueryError(self.mask.mask_error(str(refusal)), "", type(refusal))
        return text

    def columns(self, relation: Relation) -> dict[str, str] | None:
        """Each column's type by its physical name, in order. None if there is no such relation."""
        found = self.relations.columns(relation)
        return {name: kind.name for name, kind in found.items()} if found else None

    def _about_itself(self, sql: str, purpose: str) -> Answer | None:
        answer = self._ask(sql, None, purpose, _MetadataMask())
        return (
            Answer(answer.columns, list(answer.declared), answer.rows) if isinstance(answer, Rows) else None
        )

    def _render(self, query: Expr | str) -> tuple[str, Exception | None]:
        """The warehouse's SQL, or the engine's with the reason why there is none."""
        refusal = None
        if self.dialect != DIALECT:
            try:
                return rendered(query, self.adapter, self.relations.named), None
            except (Failed, Declined) as error:
                refusal = error
        return query if isinstance(query, str) else render(query), refusal

    def _ask(
        self, sql: str, refusal: Exception | None, purpose: str, mask: "Masker", *, afresh: bool = False
    ) -> Rows | QueryError:
        if afresh:
            self._answers.pop(sql, None)
        return remembered(self._answers, sql, lambda: self._record(sql, refusal, purpose, mask))

    def _record(self, sql: str, refusal: Exception | None, purpose: str, mask: "Masker") -> Rows | QueryError:
        self._waiting()
        entry = Query(
            id="q" + hashlib.sha256(sql.encode()).hexdigest()[:8],
            purpose=mask.mask_sql(purpose if mask.known else without_strings(purpose)),
            sql=mask.mask_sql(sql if mask.known else without_strings(sql)),
        )
        self.log.append(entry)
        attributes = {
            "db.system.name": self.adapter.system,
            "db.query.summary": entry.purpose,
            "rootcase.query.id": entry.id,
        }
        tracer = trace.get_tracer(__name__)
        with tracer.start_as_current_span("query", kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
            answer = self._execute(entry, sql, refusal, mask)
            if isinstance(answer, QueryError):
                entry.error = answer.message
                span.set_status(trace.StatusCode.ERROR, answer.message)
            else:
                entry.columns = answer.columns
                entry.row_count = len(answer.rows)
                entry.rows = storable_rows(answer.rows[:LOGGED_ROWS]) if mask.known else []
                span.set_attribute("db.response.returned_rows", entry.row_count)
        return answer

    def _execute(
        self, entry: Query, sql: str, refusal: Exception | None, mask: "Masker"
    ) -> Rows | QueryError:
        """The rows, or a masked message. The warehouse's own error can quote data."""
        try:
            if refusal:
                raise refusal
            # Lineage and masking ask for columns halfway through their work, which no other task may see.
            answer, seconds = self._run(sql, keeps_turn=isinstance(mask, _MetadataMask))
        except Declined as reason:
            return QueryError(str(reason), entry.id, type(reason))
        except Failed as error:
            return QueryError(mask.mask_error(str(error)), entry.id, type(error))
        entry.bytes, entry.seconds = answer.scanned, round(seconds, 4)
        if len(answer.rows) > MAX_ROWS:
            return QueryError(f"The query returned more than {MAX_ROWS:,} rows.", entry.id)
        types = [self.adapter.type_of(each).name for each in answer.types]
        return Rows(entry.id, answer.columns, types, list(map(tuple, answer.rows)), answer.types)

    def _run(self, given: str, *, keeps_turn: bool) -> tuple[Answer, float]:
        sql, visit, filters = given, self.visit, dict(self._filters)
        for table, keeps_all in filters.items():
            sql = _filtered(sql, table, keeps_all)
        if not sql.startswith("DESCRIBE"):
            sql = self.adapter.limit.format(sql=sql, rows=MAX_ROWS + 1)
        if len(sql) > self.adapter.max_statement:
            raise Declined(f"The query is longer than the {self.adapter.max_statement:,} characters allowed.")
        tagged = sql if self.dialect == DIALECT else f"/* {visit.tag} */ {sql}"
        request = Request(
            tagged, MAX_ROWS + 1, self._settings.query_timeout_seconds, self.lanes.left, visit.tag
        )
        try:
            return self.lanes.send(request, keeps_turn=keeps_turn)
        except NeedsFilter as needed:
            if needed.table in filters:
                raise
            self._filters[needed.table] = self.adapter.all_partitions(needed.column, self._type_of(needed))
            return self._run(given, keeps_turn=keeps_turn)

    def _type_of(self, needed: NeedsFilter) -> str:
        """Only a warehouse that names the table in full needs it."""
        known = self.relations.named(f"`{needed.table}`") if needed.table.count(".") == 2 else None
        return known[needed.column].name if known and needed.column in known else ""
