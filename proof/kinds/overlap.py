"""Validity ranges that overlap, so that a join by date finds two rows."""

import re
from collections.abc import Iterator
from functools import partial

from rootcase.proof import rules
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Rewrite, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, extent, suspects
from rootcase.proof.table import Table

_ENDS = (("from", "to"), ("start", "end"), ("from", "until"), ("begin", "end"))
_EXTRA = "rootcase_row, rootcase_next, rootcase_next_row, rootcase_last_end, rootcase_last_row"


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    for key, start, end in dict.fromkeys(_ranges(inquiry, table)):
        yield from _in_range(table, key, start, end)


def _ranges(inquiry: Inquiry, table: Table) -> Iterator[tuple[tuple[Field, ...], Field, Field]]:
    """Each key that the SQL joins on, with the range that it picks a row by."""
    times = {field.column.lower(): field for field in table.on_path if field.family == "time" and field.plain}
    named = [
        (start, times[other])
        for name, start in times.items()
        for first, last in _ENDS
        if (other := re.sub(first, last, name)) != name and other in times
    ]
    for join in inquiry.joins:
        bounds = (
            [side.fields for side in inquiry.sides(join.between) if side.table is table]
            if join.between
            else []
        )
        for side in (side for side in inquiry.sides(join.right) if side.table is table):
            for start, end in [pair for pair in bounds if len(pair) == 2] or named:
                if start.family == end.family == "time":
                    yield side.fields, start, end


def _in_range(table: Table, key: tuple[Field, ...], start: Field, end: Field) -> Iterator[Hypothesis]:
    window = f"OVER (PARTITION BY {', '.join(f.sql for f in key)} ORDER BY {start.sql}, rootcase_row)"

    def marked(rows: str) -> str:
        return (
            f"(SELECT *, lead({start.position}) {window} AS rootcase_next, "
            f"lead(rootcase_row) {window} AS rootcase_next_row, lag(rootcase_row) "
            f"{window} AS rootcase_last_row, "
            f"lag(coalesce({end.position}, 9e18::BIGINT)) {window} AS rootcase_last_end "
            f"FROM (SELECT *, row_number() OVER () AS rootcase_row FROM {rows}) AS t)"
        )

    # Some tables end a range on the day before the next begins, and others on the same day.
    gap = (
        table.ask(
            f"SELECT mode(rootcase_next - {end.position}) FROM {marked(table.source)} AS t "
            f"WHERE rootcase_next - {end.position} BETWEEN 0 AND 86400e6",
            f"how the ranges of {table.label} meet",
        ).value
        or 0
    )
    runs_on = f"coalesce({end.position}, 9e18::BIGINT) > rootcase_next - {gap}"
    starts_early = f"rootcase_last_end > {start.position} - {gap}"
    found = suspects(table, Flag(runs_on), marked(table.source))
    if found is None:
        return
    history = found.history
    if history.strength == Strength.CHRONIC and found.rows < 0.2 * table.now.rows:
        history = History(Strength.NONE)  # Ranges are dated by when they hold, not by when they were written.

    def repair(undoes: str, flag: str, rewrite: Rewrite) -> Repair:
        return Repair(
            undoes,
            {table.id: lambda rows: f"SELECT * EXCLUDE ({_EXTRA}) FROM ({rewrite(marked(rows))})"},
            extent=partial(extent, table, flag, marked(table.source)),
        )

    closing = table.changing({end: f"make_timestamp(rootcase_next - {gap})"}, runs_on)
    later = (
        f"({runs_on} AND rootcase_row > rootcase_next_row) OR ({starts_early} AND "
        "rootcase_row > rootcase_last_row)"
    )
    names = ", ".join(field.column for field in key)
    sql = f"SELECT * EXCLUDE ({_EXTRA}) FROM {marked(table.source)} AS t WHERE {runs_on}"
    statement = f"the ranges of one {names} in {table.label} do not overlap"
    ways = {
        end.column: repair("with each range closed where the next begins", runs_on, closing),
        None: repair("with the later of each overlapping pair removed", later, table.without(later)),
    }
    for column, way in ways.items():
        yield Hypothesis(
            table.id,
            column,
            "duplicates",
            f"{table.label} has ranges from {start.label} to {end.label} that overlap for one {names}",
            f"Close each old range in {table.label} where the next one begins.",
            history,
            [way],
            invariants=[rules.custom(table.node, statement, sql, "structural", [end.column])],
            weight=0.6 if column else 0.5,
            extra_rows=True,
        )
