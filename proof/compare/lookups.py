"""A small table against its rows in the baseline, so that one changed value is seen."""

import re
from collections.abc import Iterator

from rootcase.cases.wording import listed
from rootcase.proof.change import Change, Detail, History, Marked, Repair, Strength
from rootcase.proof.compare.past import Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql.text import literal
from rootcase.warehouse.sql.tree import Expr, stacked, tree

MAX_ROWS = 200
MAX_TOLD = 3
ABSURD = 50
"""Times the greatest healthy value."""
WITNESS = "the table's rows in the last healthy build"
MEANT = (
    "The earlier values clear the check, but such a table is edited on purpose too. Only its owner can say."
)
_HISTORY = History(Strength.BASELINE, "The baseline holds the table's earlier rows.")

Row = dict[Field, str | None]


def is_lookup(table: Table) -> bool:
    """Whether it describes things that other tables refer to, and not events."""
    return table.clock is None or any(
        edge.near.is_key and edge.far.table.usual.rows > 12 * table.usual.rows for edge in table.edges
    )


def record(table: Table) -> dict[str, list[str | None]]:
    """Of its harmless columns."""
    key = table.own_id
    if (
        key is None
        or table.now.rows > MAX_ROWS
        or table.now.repeats(key.key)
        or table.node.kind not in ("source", "seed")
    ):
        return {}
    if table.node.kind == "seed" and not any(field.private for field in table.columns):
        return {}  # Its file is kept whole.

    def harmless(field: Field) -> bool:
        values = table.stats(field).values
        coded = values is not None and (field == key or 2 * len(values) <= table.now.rows)
        return not field.private and field.family != "other" and (field.family != "text" or coded)

    fields = [field for field in table.columns if harmless(field)]
    rows = _rows(table, fields) if key in fields else []
    return {field.column: [row[field] for row in rows] for field in fields if rows}


def _rows(table: Table, fields: list[Field]) -> list[Row]:
    query = tree("SELECT {} FROM {} AS t ORDER BY 1", [field.text for field in fields], table.source)
    return [
        dict(zip(fields, row, strict=True)) for row in table.ask(query, f"the rows of {table.label}").rows
    ]


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    table, key = past.table, past.table.own_id
    kept = table.healthy.lookup if table.healthy else {}
    fields = [
        f
        for f in table.columns
        if f.column in kept and not f.private and (b := table.before(f)) and b.type == f.type
    ]
    if key not in fields or key is None or table.now.rows > 2 * MAX_ROWS:
        return
    earlier = [
        dict(zip(fields, row, strict=True)) for row in zip(*(kept[f.column] for f in fields), strict=True)
    ]
    before, rows = {row[key]: row for row in earlier}, _rows(table, fields)
    gone = [row for name, row in before.items() if all(each[key] != name for each in rows)]
    pairs = [(before[row[key]], row) for row in rows if row[key] in before and before[row[key]] not in rows]
    rekeyed = False
    for row in (row for row in rows if row[key] not in before):
        same = [old for old in gone if old | {key: row[key]} == row]
        respelled = [old for old in same if _bare(old[key]) == _bare(row[key])]
        if len(same := respelled or same) == 1 and (respelled or len(fields) > 1):
            gone.remove(same[0])
            pairs.append((same[0], row))
        else:
            rekeyed |= bool(same)  # It may be one of the lost rows, so putting that back could double it.
    if rekeyed and any(row[key] is None for row in rows):
        return  # Rows that lost their keys cannot be told apart, and are measured as nulls.
    for field in (field for field in fields if field in past.fields):
        if changed := [(old, new) for old, new in pairs if old[field] != new[field]]:
            yield from _changed(past, key, field, changed)
    if gone:
        yield _lost(table, key, gone, whole=len(fields) == len(table.columns) and not rekeyed)


def _bare(text: str | None) -> str:
    """Without its case, spaces and leading zeros."""
    return re.sub(r"(?<![0-9])0+(?=[0-9])|\s", "", (text or "").casefold())


def _shown(field: Field, value: str | None) -> str:
    return "null" if value is None else literal(value) if field.family == "text" else value


def _is_absurd(past: Past, field: Field, value: str | None) -> bool:
    """Whether nobody would have meant it: the column's first blank or zero, or a huge number."""
    stats = past.before(field)
    if stats is None or value is None:
        return stats is not None and not stats.nulls
    return (
        field in past.table.quantities
        and (stats.low or 0) > 0
        and not 0 < float(value) < ABSURD * (stats.high or 0)
    )


def _changed(past: Past, key: Field, field: Field, pairs: list[tuple[Row, Row]]) -> Iterator[Change]:
    table, stats = past.table, past.before(field)
    seen = stats.values if stats and past.is_category(field) else None
    if seen and any(new[field] is not None and new[field] not in seen for _, new in pairs):
        return  # A row that moves on to a new value of a category may well be right.
    respelled = field == key and all(_bare(old[key]) == _bare(new[key]) for old, new in pairs)
    told = [
        f"from {_shown(field, old[field])} to {_shown(field, new[field])}"
        + ("" if field == key else f" for {key.label} {_shown(key, old[key])}")
        for old, new in pairs
    ]
    flag = tree("coalesce({} IN ({}), FALSE)", key.text, [new[key] for _, new in pairs])
    arms = " ".join(["WHEN {} THEN {}"] * len(pairs))
    cells = [cell for old, new in pairs for cell in (new[key], old[field])]
    earlier = field.typed(tree(f"CASE {{}} {arms} END", key.text, *cells))
    repair = Repair(
        f"with the earlier {field.label} put back", {table.id: table.changing({field: earlier}, flag)}
    )
    yield Change(
        table.id,
        field.column,
        "key_format"
        if respelled
        else "nulls"
        if all(new[field] is None for _, new in pairs)
        else "seed_change"
        if table.node.kind == "seed"
        else "changed_value",
        f"{table.name(field)} went {listed(told, MAX_TOLD)}",
        f"Ask the owner of {table.label} whether the change was meant. If it was, the models or the "
        "test must follow it.",
        _HISTORY,
        Detail.DEFINITION,
        marked=Marked(table, flag, (field.label,)),
        probe=repair,
        repair=repair,
        witness=WITNESS,
        doubt=""
        if respelled
        or table.node.kind == "seed"
        or all(_is_absurd(past, field, new[field]) for _, new in pairs)
        else MEANT,
        past=past,
        subject=(field,),
    )


def _lost(table: Table, key: Field, gone: list[Row], *, whole: bool) -> Change:
    def cells(row: Row) -> list[Expr]:
        return [field.typed(row.get(field)) for field in table.columns]

    def restored(rows: Expr) -> Expr:
        return stacked(
            [tree("SELECT * FROM {} AS t", rows), *(tree("SELECT {}", cells(row)) for row in gone)]
        )

    repair = Repair("with the lost rows put back", {table.id: restored})
    return Change(
        table.id,
        None,
        "missing_rows",
        f"{table.label} has lost its rows for {key.label} {listed([_shown(key, row[key]) for row in gone])}",
        f"Have the owner of {table.label} restore the rows, or say why they were removed.",
        _HISTORY,
        Detail.DEFINITION if whole else Detail.VOLUME,
        rows=len(gone),
        probe=repair,
        repair=repair if whole else None,
        witness=WITNESS if whole else "",
    )
