"""A few of a cause's rows beside the rows most like them that lack the fault. No grade depends on it."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from rootcase.cases.models.finding import Contrast, Scalar
from rootcase.cases.scrub import MASK
from rootcase.proof.change import Marked
from rootcase.proof.tables.disclosure import withholds
from rootcase.proof.tables.fields import Field
from rootcase.warehouse.connection import storable_rows
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.narrowing import bound_of
from rootcase.warehouse.sql.tree import Expr, column, named, numbered, stacked, tree, unless, with_ctes

MAX_ROWS = 5
MAX_COLUMNS = 8


def contrast_rows(session: Session, marked: Marked) -> Contrast | None:
    """Its query is apart from the investigation's, and selects no value that is withheld."""
    if marked.flag is None or not session.pii.known:
        return None
    table, fields = marked.table, _telling(marked)
    shown = [
        field
        for field in fields
        if not (field.private or withholds(session, ColumnRef(table.id, field.column.lower())))
    ]
    found = session.warehouse.aside(_both_kinds(marked, marked.flag, shown)) if shown else None
    if not (found and any(row[0] for row in found.rows)):
        return None
    faulty, sound = ([row[1:] for row in found.rows if row[0] == kind] for kind in (1, 0))
    if not sound and table.is_large and (bound := bound_of([marked.flag])):
        # Of a large table, only the rows that may have the fault were read.
        others = table.select(numbered(field.sql for field in shown), unless(bound))
        more = session.warehouse.aside(tree("SELECT * FROM {} AS t LIMIT {}", others, MAX_ROWS))
        sound = more.rows if more else []

    def masked(rows: list[tuple[Any, ...]]) -> list[list[Scalar]]:
        by_field = (dict(zip(shown, row, strict=True)) for row in storable_rows(rows))
        return [[row.get(field, MASK) for field in fields] for row in by_field]

    return Contrast(
        columns=[field.label for field in fields],
        changed=[field.label for field in fields if field.label in marked.ignoring],
        faulty=masked(faulty),
        sound=masked(sound),
    )


def _telling(marked: Marked) -> list[Field]:
    """The id, what changed and the time, and then the other columns, the private ones last."""
    table = marked.table
    fields = [
        field
        for field in table.fields
        if not field.parsed and field.family != "other" and (field.plain or field.label in marked.ignoring)
    ]
    fields.sort(
        key=lambda f: (f != table.own_id, f.label not in marked.ignoring, f != table.clock, f.private)
    )
    return fields[:MAX_COLUMNS]


def _both_kinds(marked: Marked, flag: Expr, fields: Sequence[Field]) -> Expr:
    """1 and the first faulty rows, then 0 and the others that share the most values with those."""
    cells = [column(f"c{index}") for index in range(len(fields))]
    shared = [
        tree("CASE WHEN {0} IN (SELECT {0} FROM faulty_rows AS t) THEN 1 ELSE 0 END", cell)
        for cell, field in zip(cells, fields, strict=True)
        if field.label not in marked.ignoring
    ]
    likeness = reduce(lambda total, each: tree("{} + {}", total, each), shared, tree("0"))
    rows = marked.table.select([*numbered(f.sql for f in fields), named(flag, "faulty")], among=[flag])
    faulty = tree("SELECT {0} FROM marked AS t WHERE faulty ORDER BY {0} LIMIT {1}", cells, MAX_ROWS)
    others = tree(
        "SELECT {}, {} FROM marked AS t WHERE {}",
        cells,
        named(likeness, "likeness"),
        unless(column("faulty")),
    )
    sound = tree("SELECT * FROM {} AS t ORDER BY likeness DESC, {} LIMIT {}", others, cells, MAX_ROWS)
    both = stacked(
        [
            tree("SELECT 1 AS faulty, {}, 0 AS likeness FROM faulty_rows AS t", cells),
            tree("SELECT 0 AS faulty, {}, likeness FROM sound_rows AS t", cells),
        ]
    )
    found = with_ctes(both, [("marked", rows), ("faulty_rows", faulty), ("sound_rows", sound)])
    return tree("SELECT faulty, {0} FROM {1} AS t ORDER BY likeness DESC, {0}", cells, found)
