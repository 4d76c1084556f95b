"""An edited seed: which cells changed, and its earlier rows as SQL."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from sqlglot import exp

from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.tree import FALSE, Expr, cast, column, named, render

_ZEROS = re.compile(r"(\.\d+?)0+$")
_TYPES = (
    ("BIGINT", r"[-+]?(0|[1-9]\d{0,17})"),
    ("DOUBLE", r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?"),
    ("BOOLEAN", r"true|false"),
    ("DATE", r"\d{4}-\d\d-\d\d"),
    ("TIMESTAMP", r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?"),
)


class Sheet(NamedTuple):
    header: list[str]
    rows: list[tuple[str, ...]]

    @classmethod
    def of(cls, text: str, seed: Node) -> "Sheet":
        """Raises `csv.Error` if the text is no table."""
        reader = csv.reader(io.StringIO(text), delimiter=str(seed.config.get("delimiter") or ",")[0])
        lines = [line for line in reader if line]
        if not lines or any(len(line) > len(lines[0]) for line in lines):
            raise csv.Error("its rows do not fit its header")
        header, *rows = lines
        sheet = cls([name.strip() for name in header], [(*r, *[""] * (len(header) - len(r))) for r in rows])
        declared = seed.config.get("column_types") or {}
        numbers = [
            sheet.kind(name) == "DOUBLE" and not re.search("char|text|string", str(declared.get(name)), re.I)
            for name in sheet.header
        ]
        # A spreadsheet saves 2.40 as 2.4, which changes no row.
        cells = (zip(row, numbers, strict=True) for row in sheet.rows)
        return sheet._replace(rows=[tuple(_ZEROS.sub(r"\1", c) if n else c for c, n in row) for row in cells])

    def without(self, index: int | None = None) -> Counter[tuple[str, ...]]:
        return Counter(tuple(cell for i, cell in enumerate(row) if i != index) for row in self.rows)

    def kind(self, name: str) -> str | None:
        """The type that the column's cells suggest."""
        if name not in self.header:
            return None
        index = self.header.index(name)
        cells = {row[index].strip().lower() for row in self.rows} - {"", "null"}
        return next(
            (kind for kind, shape in _TYPES if all(re.fullmatch(shape, c, re.ASCII) for c in cells)),
            "VARCHAR",
        )


def changed_rows(before: Sheet, after: Sheet) -> int:
    old, new = before.without(), after.without()
    return max((old - new).total(), (new - old).total())


def changed_cells(before: Sheet, after: Sheet) -> str | None:
    """The one column that holds every difference."""
    if before.header != after.header or len(before.rows) != len(after.rows):
        return None
    found = [
        name for index, name in enumerate(before.header) if before.without(index) == after.without(index)
    ]
    pairs = list(zip(before.rows, after.rows, strict=True))
    in_place = [name for i, name in enumerate(before.header) if any(old[i] != new[i] for old, new in pairs)]
    return next((each[0] for each in (in_place, found) if len(each) == 1), None)


def as_select(before: Sheet, after: Sheet, types: Mapping[str, str]) -> str:
    """The earlier rows in the table's types, except where the edit itself changed a column's type."""
    stored = {name.lower(): kind for name, kind in types.items()}
    names = _column_names(before, after, list(types))
    kinds = [
        (stored.get(name.lower()) if before.kind(head) == after.kind(head) else None) or before.kind(head)
        for name, head in zip(names, before.header, strict=True)
    ]

    def cell(text: str, kind: str | None) -> Expr:
        missing = not text or (kind != "VARCHAR" and text.strip().lower() in ("", "null"))
        return exp.Null() if missing else exp.Literal.string(text)

    rows = [tuple(map(cell, row, kinds)) for row in before.rows or [("",) * len(kinds)]]
    places = [f"c{index}" for index in range(len(names))]
    cells = [
        named(cast(column(place, None), kind or "VARCHAR"), name)
        for place, kind, name in zip(places, kinds, names, strict=True)
    ]
    select = exp.Select(expressions=cells).from_(exp.values(rows, "seed", places), copy=False)
    return render(select if before.rows else select.where(FALSE))


def _column_names(before: Sheet, after: Sheet, stored: list[str]) -> list[str]:
    """dbt makes up a name for a blank or repeated heading, and keeps the spaces around one."""
    known = {name.lower() for name in stored}
    aligned = len(stored) == len(after.header)
    names: list[str] = []
    for index, head in enumerate(before.header):
        renamed = head.lower() not in known or head in names
        unedited = aligned and after.header[index : index + 1] == [head]
        names.append(stored[index] if renamed and unedited else head or f"column{index}")
    return names


def withheld_diff(path: str, before: Sequence[str], after: Sequence[str]) -> tuple[str, list[int]]:
    """From the marks of its lines: a diff with no cells in it, and the present rows that are new, from 1."""
    lines = [f"--- a/{path}", f"+++ b/{path}"]
    rows: list[int] = []
    for kind, start, end, first, last in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind != "equal":
            lines.append(f"@@ -{start + 1},{end - start} +{first + 1},{last - first} @@")
            lines += [f"-[line {line + 1}, withheld]" for line in range(start, end)]
            lines += [f"+[line {line + 1}, withheld]" for line in range(first, last)]
            rows += range(max(first, 1), last)
    return "\n".join(lines), rows
