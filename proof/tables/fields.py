"""The values in a table that can be measured and repaired.

A field is a column, a key inside a JSON or struct column, or a text column read as the number or
time that it spells. Every expression here names the table `t`.
"""

import dataclasses
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypeVar

from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.warehouse.connection import Rows
from rootcase.warehouse.privacy.harmless import (
    FIRST_ROWS,
    Candidate,
    identifiers,
    looks_personal,
    other_texts,
    suggests_a_person,
)
from rootcase.warehouse.sql.text import DIALECT
from rootcase.warehouse.sql.tree import Expr, cast, column, data_type, tree
from rootcase.warehouse.turns import for_each, together

Family = Literal["number", "time", "text", "flag", "other"]
Ask = Callable[[Expr, str], Rows]
T = TypeVar("T")

MAX_NESTED_FIELDS = 30
MAX_NESTING = 3
MAX_BATCH = 30
"""Fields in one statement. The time that DuckDB takes to plan one grows with the square of their number."""
MAX_SHAPES = 500
_STRING = r'[^"\\]*(\\.[^"\\]*)*"'
_VALUES = rf'("{_STRING}\s*:)|("){_STRING}|([{{}},.]|\[|\])|(t)rue|(f)alse|(n)ull|.|\s'
"""What its groups keep of a document is its keys, and a mark for each value's type."""
_MARK = re.compile(r'("(?:[^"\\]|\\.)*"\s*:)([{]|\[|[^,}]*)')
_INTEGER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?")
_SPAN = re.compile(r"(TIME|INTERVAL)\b[^\[]*$")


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
    opaque: bool = dataclasses.field(default=False, compare=False)
    """Of a column: it holds more than the fields that were found in it."""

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

    @cached_property
    def family(self) -> Family:
        return family_of(self.type)

    @property
    def integer(self) -> bool:
        return bool(_INTEGER.fullmatch(self.type))

    @property
    def places(self) -> int | None:
        """The decimal places that a number's type holds. None if it sets no limit."""
        declared = re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", self.type)
        return 0 if self.integer else int(declared[1]) if declared else None

    @property
    def plain(self) -> bool:
        return not self.path and not self.parsed

    @cached_property
    def sql(self) -> Expr:
        held = column(self.column)
        if self.column_type.startswith("STRUCT") and self.path:
            return tree("struct_extract({}, {})", held, self.path[0])
        if self.path:
            pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in self.path)
            held = exp.Anonymous(
                this="json_extract_string",
                expressions=[cast(held, "JSON", safe=True), exp.Literal.string(pointer)],
            )
        return held if self.plain else cast(held, self.type, safe=True)

    @cached_property
    def text(self) -> Expr:
        return self.sql if self.type == "VARCHAR" else cast(self.sql, "VARCHAR")

    @cached_property
    def position(self) -> Expr:
        return self.position_of(self.sql)

    def position_of(self, value: Expr) -> Expr:
        """A value of this field as a number: microseconds for a time."""
        if self.family == "time":
            return tree("epoch_us(CAST({} AS TIMESTAMP))", value)
        return value if self.integer else cast(value, "DOUBLE")

    def typed(self, value: object) -> Expr:
        return cast(value, self.type, safe=True)

    def holding(self, value: Expr) -> Expr:
        """The whole column, with this field set to a value of its type."""
        held = column(self.column)
        if self.column_type.startswith("STRUCT") and self.path:
            member = exp.PropertyEQ(this=exp.to_identifier(self.path[0], quoted=True), expression=value)
            return tree("struct_update({}, {})", held, member)
        for key in reversed(self.path):
            value = tree("json_object({}, {})", key, value)
        if self.path:
            value = tree("json_merge_patch(TRY_CAST({} AS JSON), {})", held, value)
        return value if self.plain else cast(value, self.column_type)


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + MAX_BATCH] for start in range(0, len(items), MAX_BATCH))


class Seen(NamedTuple):
    """The fields that a table's older rows are known to have, and the rows that came after those."""

    fields: list[Field]
    rest: Expr


def discover(
    ask: Ask,
    source: Expr,
    columns: dict[str, str],
    marked: Callable[[str], bool | None],
    seen: Callable[[], Seen | None] = lambda: None,
) -> list[Field]:
    """The table's columns, then what they hold. Each is private unless it is shown to be harmless.

    `marked` says of a column that it is PII, that it is released, or neither.
    """
    fields = [Field(name, kind, kind, private=bool(marked(name))) for name, kind in columns.items()]
    opaque: set[str] = set()
    texts = [field for field in fields if field.type in ("VARCHAR", "JSON")]
    fields += [
        *(member for field in fields for member in _struct_members(field)),
        *(
            each
            for held in for_each(partial(_held, ask, source, seen, opaque), batches(texts))
            for each in held
        ),
    ]
    doubted = [field for field in fields if marked(field.column) is None and field.family != "flag"]
    holders = {field.column for field in fields if field.path} - opaque
    readings = {field.label: field for field in doubted if not (field.plain and field.column in holders)}

    def candidates(wanted: Callable[[Field], bool], value: Callable[[Field], Expr]) -> list[Candidate]:
        leader = fields[0].label
        return [Candidate(name, value(f), name == leader) for name, f in readings.items() if wanted(f)]

    private = {field.label for field in doubted if suggests_a_person(field.label)}
    private |= {name for name, f in readings.items() if f.family == "other" and not _SPAN.match(f.type)}
    private = private.union(
        *together(
            partial(
                identifiers,
                ask,
                source,
                candidates(lambda f: f.family == "number" and not f.places, lambda f: f.sql),
            ),
            partial(other_texts, ask, source, candidates(lambda f: f.family == "text", lambda f: f.text)),
        )
    )
    private |= {field.column for field in doubted if field.path and field.label in private}
    # Text that mostly spells numbers or times may hold anything in its other rows.
    mixed = {field for field in doubted if field.plain and field.column in opaque}
    return [
        replace(
            f, private=f.private or f.label in private or f in mixed, opaque=f.plain and f.column in opaque
        )
        for f in fields
    ]


def _held(
    ask: Ask, source: Expr, seen: Callable[[], Seen | None], opaque: set[str], texts: Sequence[Field]
) -> list[Field]:
    """The keys, numbers and times that text columns hold. `opaque` gets those that hold more."""
    shares = [share for field in texts for share in _shares(field.text)]
    query = tree("SELECT {} FROM (SELECT * FROM {} AS t LIMIT {}) AS t", shares, source, FIRST_ROWS)
    row, found = ask(query, "what the text columns hold").one, []
    for index, field in enumerate(texts):
        number, time, whole, document = (share or 0 for share in row[index * 4 : index * 4 + 4])
        # The keys of a private document could themselves be values.
        if document > 0.5 and not field.private:
            members, complete = _members(ask, source, field, seen())
            opaque.update([] if complete and document == 1 else [field.column])
            found += members
        elif number > 0.6:
            opaque.update([field.column] if number < 1 else [])
            found.append(replace(field, type="BIGINT" if whole == 1 else "DOUBLE"))
        elif time > 0.6:
            opaque.update([field.column] if time < 1 else [])
            found.append(replace(field, type="TIMESTAMP"))
    return found


def _members(ask: Ask, source: Expr, document: Field, seen: Seen | None) -> tuple[list[Field], bool]:
    """Its keys, and whether they are all that it holds. Only the new rows are read, if they have none
    that the older ones lacked."""
    earlier = [each for each in seen.fields if each.column == document.column] if seen else []
    known = [(each.path, each.type) for each in earlier if each.path]
    rows = seen.rest if seen and known else source
    shapes = ask(_shapes(rows, document), f"the keys inside {document.column}").rows
    leaves = list(_leaves([shape for (shape,) in shapes]))
    typed = [(path, kind) for path, kind in leaves if path and kind]
    if known and not all(dict(known).get(path) in (kind, "VARCHAR") for path, kind in typed):
        return _members(ask, source, document, None)
    members = known or typed[:MAX_NESTED_FIELDS]
    whole = typed == leaves and len(typed) <= MAX_NESTED_FIELDS and len(shapes) < MAX_SHAPES
    complete = whole and not (known and any(each.opaque for each in earlier))
    return [replace(document, path=path, type=kind) for path, kind in members], complete


def _shares(text: Expr) -> list[Expr]:
    """Of the texts that are not empty: those that spell a number, a time, no fraction and a JSON object."""
    tests = (
        *(tree("{} IS NOT NULL", cast(text, kind, safe=True)) for kind in ("DOUBLE", "TIMESTAMP")),
        tree("NOT contains({}, '.')", text),
        tree("starts_with(ltrim({}), {})", text, "{"),
    )
    return [tree("avg(CASE WHEN {} <> '' THEN CAST({} AS INT) END)", text, test) for test in tests]


def _struct_members(field: Field) -> list[Field]:
    if not field.type.startswith("STRUCT") or field.type.endswith("]"):
        return []
    try:
        declared = data_type(field.type).expressions
    except SqlglotError:
        return []
    kinds = [(member.name, member.kind.sql(DIALECT).replace("TEXT", "VARCHAR")) for member in declared]
    return [replace(field, path=(name,), type=kind) for name, kind in kinds[:MAX_NESTED_FIELDS]]


def _shapes(source: Expr, document: Field) -> Expr:
    select = """SELECT shape FROM (SELECT regexp_replace({0}, {1}, {2}, 'g') AS shape FROM {3} AS t
        WHERE starts_with(ltrim({0}), {4})) AS t GROUP BY shape ORDER BY count(*) DESC, shape LIMIT {5}"""
    return tree(select, document.text, _VALUES, r"\1\3\5\6\7\8", source, "{", MAX_SHAPES)


def _leaves(shapes: list[str]) -> Iterator[tuple[tuple[str, ...], str]]:
    """With no type for a list, for what lies too deep, and for a key that may itself be a value.

    A key that holds a plain value in only some rows comes twice: with that value's type, and with none.
    """
    kinds: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for shape in shapes:
        try:
            _collect(json.loads(_MARK.sub(_as_json, _without_lists(shape))), (), kinds)
        except (ValueError, RecursionError):
            kinds[()].add("")
    for path, found in kinds.items():
        plain = found - {"", "object", "null"} - ({"BIGINT"} if "DOUBLE" in found else set())
        if plain or found == {"null"}:
            yield path, next(iter(plain)) if len(plain) == 1 else "VARCHAR"
        if "" in found or (plain and "object" in found):
            yield path, ""


def _without_lists(shape: str) -> str:
    kept, depth = [], 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"\s*:|.', shape, re.DOTALL):
        kept += [] if depth else [token]
        depth += (token == "[") - (token == "]")
    return "".join(kept)


def _as_json(mark: re.Match[str]) -> str:
    """A string leaves a quote, a word its first letter, a fraction its point, and an integer nothing."""
    kinds = {"": "BIGINT", '"': "VARCHAR", "t": "BOOLEAN", "f": "BOOLEAN", "n": "null", "[": ""}
    return mark[1] + (mark[2] if mark[2] == "{" else json.dumps(kinds.get(mark[2], "DOUBLE")))


def _collect(shape: Any, path: tuple[str, ...], kinds: dict[tuple[str, ...], set[str]]) -> None:
    if isinstance(shape, dict) and len(path) < MAX_NESTING:
        kinds[path].add("object")
        for key, inner in shape.items():
            if looks_personal(key):
                kinds[path].add("")
            else:
                _collect(inner, (*path, key), kinds)
    else:
        kinds[path].add(shape if isinstance(shape, str) else "")
