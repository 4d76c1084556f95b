"""Short hashes of a finding's rows, which show whether a later one is about the same rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from rootcase.cases.models.finding import Check
from rootcase.proof.change import Change
from rootcase.proof.compare.scene import Scene
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.replay.replayer import steady
from rootcase.proof.tables.profile import row_hash
from rootcase.proof.tables.table import Table
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.sql.tree import Expr, column, named, tree
from rootcase.warehouse.turns import for_each

MAX_ROWS = 1000
"""More rows than this get one mark for them all, so that only the very same rows match."""
MODULUS = 2**20
"""Too few bits to confirm a guess at a row, and enough to mistake only one new row in a thousand."""


def row_marks(
    inquiry: Inquiry, checks: Sequence[Check], changes: Sequence[Change], scenes: Mapping[str, Scene]
) -> dict[str, list[int]]:
    """A test may select too little to tell its rows apart, so the rows behind them are marked as well."""
    hashed = {
        "|".join((change.asset, change.column or "")): _flagged(marked.table, marked.flag)
        for change in changes
        if (marked := change.marked) and marked.flag is not None
    }
    behind = not hashed
    for check in checks:
        subject = inquiry.replayer.subject(check)
        with suppress(QueryError):
            if subject.spec and inquiry.replayer.run(subject).rows:
                hashed[check.id] = _whole(inquiry, inquiry.replayer.failing_rows(subject), check.id)
            for asset in check.assets[:1] if behind and check.id in scenes else ():
                if (flag := scenes[check.id].trace.flag(asset)) is not None:
                    rows = tree(
                        "SELECT * FROM {} AS t WHERE {}", source_of(inquiry.project.nodes[asset]), flag
                    )
                    hashed[f"{check.id}|{asset}"] = _whole(inquiry, rows, asset)
    found = for_each(partial(_marks, inquiry), hashed.values())
    return {name: marks for name, marks in zip(hashed, found, strict=True) if marks is not None}


def _flagged(table: Table, flag: Expr) -> Expr:
    rows = table.select([named(row_hash(table.fields), "h"), named(flag, "flagged")], among=[flag])
    return tree("SELECT h FROM {} AS t WHERE flagged", rows)


def _whole(inquiry: Inquiry, rows: Expr, name: str) -> Expr:
    select, types = inquiry.replayer.shape(rows, name)
    cells = [steady(column(f"c{index}"), kind) for index, kind in enumerate(types)]
    return tree("SELECT hash({}) AS h FROM {} AS t", cells, select)


def _marks(inquiry: Inquiry, hashed: Expr) -> list[int] | None:
    select = """SELECT m, count(*) OVER (), sum(m) OVER ()
        FROM (SELECT DISTINCT h % {} AS m FROM {} AS t) AS t LIMIT {}"""
    if (found := inquiry.session.warehouse.aside(tree(select, MODULUS, hashed, MAX_ROWS))) is None:
        return None
    if found.rows and found.one[1] > MAX_ROWS:
        return [MODULUS + int(found.one[2])]
    return sorted(int(row[0]) for row in found.rows)
