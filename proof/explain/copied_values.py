"""A key, category or date that always repeated another column, which still has the value."""

from collections.abc import Iterator

from rootcase.proof.change import Change
from rootcase.proof.compare.cells import is_filler
from rootcase.proof.compare.numbers import outside
from rootcase.proof.compare.past import Past
from rootcase.proof.compare.terms import MAX_COLUMNS
from rootcase.proof.explain.fit import Fit, accepted, restores
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.statistics import MIN_SAMPLE
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql.tree import Expr, all_of, cast, lookup, tree, unless

RANK = 80
_KINDS = ("nulls", "category", "bad_reference", "out_of_range")


def explain(change: Change) -> Change | None:
    past, flag = change.past, change.marked and change.marked.flag
    if not (past and flag and change.is_new) or change.kind not in _KINDS:
        return None
    table, field = past.table, change.subject[0]
    void = change.kind == "nulls" or _is_filled_in(past, field, flag)
    # A value that is merely new may be right, and the related row out of date.
    if field in table.quantities or not (void or past.altered(field)) or table.stats(field).distinct < 2:
        return None
    for name, value in _repeats(table, field):
        mended = all_of([flag, tree("{0} IS NOT NULL AND {0} IS DISTINCT FROM {1}", value, field.text)])
        tests = [
            tree("{} = {}", field.text, value),
            all_of([unless(flag), tree("{} <> {}", field.text, value)]),
            all_of([past.healthy(field), tree("{} IS NULL", field.sql)]),
        ]
        rows, known, same, other, blank = table.count(
            [flag, mended, *tests], f"whether {name} repeats {field.label}"
        )
        if 2 * known > rows and same >= MIN_SAMPLE and not other and not blank:
            witness, undoes = (
                f"{name}, which it equals in all other rows",
                f"with {field.label} taken from {name}",
            )
            fit = Fit(change.kind, change.claim, witness, undoes, {field: field.typed(value)}, mended)
            return accepted(change, fit) if void or restores(past, fit) else None
    return None


def _is_filled_in(past: Past, field: Field, flag: Expr) -> bool:
    """Whether the rows all hold one value that stands for none: a blank, or an id or date that cannot be."""
    if field.family == "text":
        return bool(values := past.new_values(field)) and all(map(is_filler, values))
    if (far := outside(past, field)) is None:
        return False
    cells = [tree("count(DISTINCT {})", field.sql), tree("min(CAST({} AS INT))", far)]
    return past.table.aggregate(cells, f"what stands in for {past.table.name(field)}", flag) == [1, 1]


def _repeats(table: Table, field: Field) -> Iterator[tuple[str, Expr]]:
    """What the field may repeat, as text."""
    for time in table.times if field.type == "DATE" else ():
        if time.type.startswith("TIMESTAMP"):
            yield f"the date of {time.label}", cast(cast(time.sql, "DATE"), "VARCHAR")
    for edge in (e for e in table.edges if field not in e.near.fields and e.far.table is not table):
        far = edge.far.table
        for theirs in [f for f in far.columns if f.type == field.type and f not in far.quantities][
            :MAX_COLUMNS
        ]:
            only = tree("CASE WHEN min({0}) = max({0}) THEN min({0}) END", theirs.text)
            yield far.name(theirs), lookup(far.source, edge.pairs, only)
