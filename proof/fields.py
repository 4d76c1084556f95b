"""The values in a table that can be measured and repaired.

A field is a column, a key inside a JSON or struct column, or a text column read as the number or
time that it spells. All SQL here names the table `t`.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.warehouse.connection import Rows
from rootcase.warehouse.personal import looks_personal
from rootcase.warehouse.sql import DIALECT, ident, literal

Family = Literal["number", "time", "text", "flag", "other"]
Ask = Callable[[str, str], Rows]

MAX_NESTED_FIELDS = 30
MAX_NESTING = 3
MAX_BATCH = 30
"""Fields in one statement. The time that DuckDB takes to plan one grows with the square of their number."""
_INTEGER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?")
_WIDE_INTEGER = re.compile(r"U?(BIG|HUGE)INT|DECIMAL\(\d\d, ?0\)")
_IDENTIFIER = re.compile(r"(^|[_ ])(id|uuid|guid|no|nr|num|number|code|sk|pk|ref|sku)$|key$|^id_", re.I)
_LOADER = re.compile(r"load|sync|ingest|extract|etl|batch|emitted|inserted|received|export|^_", re.I)


def family_of(sql_type: str) -> Family:
    if sql_type.endswith("]"):
        return "other"
    if _INTEGER.fullmatch(sql_type) or sql_type.startswith(("DECIMAL", "DOUBLE", "FLOAT")):
        return "number"
    if sql_type.startswith(("DATE", "TIMESTAMP")):
        return "time"
    if sql_type.startswith(("VARCHAR", "ENUM", "UUID")):
        return "text"
    return "flag" if sql_type == "BOOLEAN" else "other"


@dataclass(frozen=True)
class Field:
    column: str
    column_type: str
    type: str
    path: tuple[str, ...] = ()
    private: bool = False

    @property
    def parsed(self) -> bool:
        """True for the number or time reading of a text column."""
        return not self.path and self.type != self.column_type

    @property
    def label(self) -> str:
        return ".".join((self.column, *self.path))

    @property
    def key(self) -> str:
        return f"{self.label}::{self.family}" if self.parsed else self.label

    @property
    def family(self) -> Family:
        return family_of(self.type)

    @property
    def integer(self) -> bool:
        return bool(_INTEGER.fullmatch(self.type))

    @property
    def plain(self) -> bool:
        return not self.path and not self.parsed

    @property
    def identifies(self) -> bool:
        """Whether its name says that it is an identifier, not a quantity."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.path[-1] if self.path else self.column)
        return bool(_IDENTIFIER.search(name)) and self.family in ("number", "text")

    @property
    def from_loader(self) -> bool:
        """Whether its name says that the loader wrote it, so that a re-sent row may differ in it."""
        return bool(_LOADER.search(self.column))

    @property
    def sql(self) -> str:
        column = f"t.{ident(self.column)}"
        if self.column_type.startswith("STRUCT") and self.path:
            return f"struct_extract({column}, {literal(self.path[0])})"
        if self.path:
            pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in self.path)
            column = f"json_extract_string(TRY_CAST({column} AS JSON), {literal(pointer)})"
        return column if self.plain else f"TRY_CAST({column} AS {self.type})"

    @property
    def text(self) -> str:
        return self.sql if self.type == "VARCHAR" else f"CAST({self.sql} AS VARCHAR)"

    @property
    def position(self) -> str:
        """The value as a number: microseconds for a time."""
        return f"epoch_us(CAST({self.sql} AS TIMESTAMP))" if self.family == "time" else self.sql

    def set_to(self, value: str, where: str = "TRUE") -> dict[str, str]:
        """The facts of a repair that gives this field the value in some rows."""
        whole = value if self.plain and self.type == "VARCHAR" else self.holding(value)
        return {"column": self.column, "value": whole, "where": where}

    def holding(self, value: str) -> str:
        """The whole column, with this field set to the value."""
        column, value = f"t.{ident(self.column)}", f"TRY_CAST({value} AS {self.type})"
        if self.column_type.startswith("STRUCT") and self.path:
            return f"struct_update({column}, {ident(self.path[0])} := {value})"
        for key in reversed(self.path):
            value = f"json_object({literal(key)}, {value})"
        if self.path:
            value = f"json_merge_patch(TRY_CAST({column} AS JSON), {value})"
        return value if self.plain else f"CAST({value} AS {self.column_type})"


def batches(fields: list[Field]) -> Iterator[list[Field]]:
    return (fields[start : start + MAX_BATCH] for start in range(0, len(fields), MAX_BATCH))


def discover(ask: Ask, source: str, columns: dict[str, str], private: Callable[[str], bool]) -> list[Field]:
    """The table's columns, then what they hold. Emails, phone and card numbers make a field private."""
    fields = _fields(ask, source, columns, private)
    doubted = personal_tests(fields)
    if not doubted:
        return fields
    tests = f"SELECT {', '.join(doubted.values())} FROM {sample(source)}"
    found = dict(zip(doubted, ask(tests, "which columns look personal").one, strict=True))
    return [replace(field, private=True) if found.get(field.label) else field for field in fields]


def sample(source: str) -> str:
    return f"(FROM {source} LIMIT 20000) AS t"


def personal_tests(fields: list[Field]) -> dict[str, str]:
    """By label, an aggregate that is true if a field which is not marked as private should be."""
    holders = {field.column for field in fields if field.path}
    return {
        field.label: looks_personal(field.text, digits_only=field.family == "number")
        for field in fields
        if not (field.private or field.parsed or field.type == "UUID")
        and (field.family == "text" or _WIDE_INTEGER.fullmatch(field.type) or field.label in holders)
    }


def _fields(ask: Ask, source: str, columns: dict[str, str], private: Callable[[str], bool]) -> list[Field]:
    fields = [Field(name, kind, kind, private=private(name)) for name, kind in columns.items()]
    texts = [field for field in fields if field.type in ("VARCHAR", "JSON")]
    inner = [member for field in fields for member in _struct_members(field)]
    row: list[float | None] = []
    for batch in batches(texts):
        shares = ", ".join(share for field in batch for share in _shares(field.text))
        row += ask(f"SELECT {shares} FROM {sample(source)}", "what the text columns hold").one
    for index, field in enumerate(texts):
        number, time, whole, document = (share or 0 for share in row[index * 4 : index * 4 + 4])
        # The keys of a private document could themselves be values.
        if document > 0.5 and not field.private:
            keys = ask(structure(source, field), f"the keys inside {field.column}").value
            inner += members(field, json.loads(keys or "{}"))
        elif number > 0.6 and not field.identifies:
            inner.append(replace(field, type="BIGINT" if whole == 1 else "DOUBLE"))
        elif time > 0.6:
            inner.append(replace(field, type="TIMESTAMP"))
    return fields + inner


def _shares(text: str) -> list[str]:
    """Of the texts that are not empty: those that spell a number, a time, no fraction and a JSON object."""
    tests = (
        *(f"TRY_CAST({text} AS {kind}) IS NOT NULL" for kind in ("DOUBLE", "TIMESTAMP")),
        f"NOT contains({text}, '.')",
        f"starts_with(ltrim({text}), '{{')",
    )
    return [f"avg(CASE WHEN {text} <> '' THEN ({test})::INT END)" for test in tests]


def _struct_members(field: Field) -> list[Field]:
    if not field.type.startswith("STRUCT") or field.type.endswith("]"):
        return []
    try:
        declared = exp.DataType.build(field.type, dialect=DIALECT).expressions
    except SqlglotError:
        return []
    kinds = [(member.name, member.kind.sql(DIALECT).replace("TEXT", "VARCHAR")) for member in declared]
    return [replace(field, path=(name,), type=kind) for name, kind in kinds[:MAX_NESTED_FIELDS]]


def structure(source: str, document: Field) -> str:
    """Merging shapes is slow and takes one thread, so one document stands for all that share its shape."""
    held = (
        f"SELECT TRY_CAST({document.sql} AS JSON) AS held, row_number() OVER () AS place FROM {source} AS t"
    )
    examples = (
        f"SELECT min(held::VARCHAR) AS held, min(place) AS place FROM ({held}) GROUP BY json_structure(held)"
    )
    objects = f"SELECT held FROM ({examples}) WHERE regexp_matches(held, '^\\s*[{{]') ORDER BY place"
    return f"SELECT json_group_structure(TRY_CAST(held AS JSON)) FROM ({objects})"


def members(document: Field, keys: Any) -> list[Field]:
    """The fields inside a JSON column, given its `structure`."""
    leaves = list(_leaves(keys, ()))[:MAX_NESTED_FIELDS]
    return [replace(document, path=path, type=kind) for path, kind in leaves if path]


def _leaves(keys: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(keys, dict):
        if len(path) < MAX_NESTING:
            for key, inner in keys.items():
                yield from _leaves(inner, (*path, key))
    elif isinstance(keys, str):
        kinds = {"UBIGINT": "BIGINT", "BIGINT": "BIGINT", "DOUBLE": "DOUBLE", "BOOLEAN": "BOOLEAN"}
        yield path, kinds.get(keys, "VARCHAR")
