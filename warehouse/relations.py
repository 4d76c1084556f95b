"""What a warehouse says of its relations: their columns, their writes, and their earlier versions."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.drivers.adapter import Adapter, Answer
from rootcase.warehouse.sql.rendering import Columns

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Write(NamedTuple):
    at: datetime
    version: int | None
    operation: str
    writer: str


class Relations:
    def __init__(self, adapter: Adapter, target: Target, ask: Callable[[str, str], Answer | None]) -> None:
        """`ask` runs the warehouse's own SQL, and gives None if that fails."""
        self._adapter, self._target, self._ask = adapter, target, ask
        self._listings: dict[str, dict[tuple[str, ...], tuple[bool, Columns]] | None] = {}
        self._columns: dict[str, Columns | None] = {}

    def columns(self, relation: Relation) -> Columns | None:
        """None if there is no such relation."""
        if relation.sql not in self._columns:
            self._columns[relation.sql] = self._find(relation)
        return self._columns[relation.sql]

    def named(self, sql: str) -> Columns | None:
        """Of a relation that is known only by its text."""
        if sql not in self._columns and not sql.endswith(")"):
            with suppress(SqlglotError):
                table = exp.to_table(sql, dialect=self._adapter.dialect)
                return self.columns(Relation(table.catalog, table.db, table.name, sql))
        return self.columns(Relation("", "", "a query", sql))

    def _find(self, relation: Relation) -> Columns | None:
        stored = relation.schema and not relation.sql.endswith(("'", ")"))  # Else a file or a subquery.
        if not stored or (listing := self._listing(relation)) is None:
            return self._describe(relation)
        parts = (relation.database or self._target.database, relation.schema, relation.name)
        afresh, listed = listing.get(tuple(map(str.lower, parts)), (not self._adapter.lists_all, {}))
        return (self._describe(relation) if afresh else None) or listed or None

    def _listing(self, relation: Relation) -> dict[tuple[str, ...], tuple[bool, Columns]] | None:
        sql = self._filled(self._adapter.listing, relation)
        if sql not in self._listings:
            answer = self._ask(sql, "List the warehouse's columns") if sql else None
            found: dict[tuple[str, ...], tuple[bool, Columns]] = {}
            for *parts, afresh, name, kind in answer.rows if answer else ():
                entry = found.setdefault(tuple(map(str.lower, parts)), (afresh, {}))
                entry[1][name] = self._adapter.type_of(kind)
            self._listings[sql] = found if answer else None
        return self._listings[sql]

    def _describe(self, relation: Relation) -> Columns | None:
        sql = self._adapter.describing or "SELECT * FROM {relation} AS t LIMIT 0"
        if not (
            answer := self._ask(sql.format(relation=relation.sql), f"List the columns of {relation.name}")
        ):
            return None
        found: Sequence[Sequence[Any]] = (
            answer.rows if self._adapter.describing else list(zip(answer.columns, answer.types, strict=True))
        )
        return {name: self._adapter.type_of(kind) for name, kind, *_ in found}

    def writes(self, relation: Relation) -> list[Write]:
        """The newest first. Empty where the warehouse does not say, or not to this user."""
        sql = self._filled(self._adapter.writes, relation)
        answer = self._ask(sql, f"the latest writes to {relation.name}") if sql else None
        return [
            Write(_EPOCH + timedelta(microseconds=int(at)), version, operation or "", writer or "")
            for at, version, operation, writer in (answer.rows if answer else ())
        ]

    def as_of(self, relation: Relation, moment: datetime, version: int | None) -> Relation | None:
        """None where there is no time travel."""
        template = self._adapter.as_of
        if not template or (version is None and "{version}" in template):
            return None
        then = template.format(
            relation=relation.sql, version=version, moment=f"{moment:%Y-%m-%d %H:%M:%S.%f}"
        )
        return Relation("", "", f"{relation.name}, as it was", f"(SELECT * FROM {then} AS t)")

    def grants(self, relations: Iterable[Relation]) -> str:
        filled = (self._filled(self._adapter.grants, each) for each in relations if each.schema)
        return "\n".join(dict.fromkeys(line for each in filled for line in each.splitlines()))

    def _filled(self, template: str, relation: Relation) -> str:
        """One of the adapter's statements, about this relation. Empty if its name cannot be taken apart."""
        dialect = self._adapter.dialect
        names = {"database": relation.database, "schema": relation.schema, "table": relation.name}
        try:
            written = exp.to_table(relation.sql, dialect=dialect).parts if "{" in template else []
        except SqlglotError:
            return ""
        parts = ["", "", *(part.sql(dialect) for part in written)]
        return template.format(
            relation=relation.sql,
            catalog="".join(parts[-3:-2]),
            place=".".join(parts[2:-1]),
            bare_schema=parts[-2],
            name=relation.name.replace('"', '""'),
            region=self._target.settings.get("location", "us"),
            **{key: exp.Literal.string(name).sql(dialect) for key, name in names.items()},
        )
