"""Reads a text or a JSON key as a number or a time once a row. PostgreSQL would at each mention."""

from collections import defaultdict
from collections.abc import Iterator

from sqlglot import exp

from rootcase.warehouse.adapters.postgres.values import is_aggregate
from rootcase.warehouse.sql.text import DIALECT

MIN_MENTIONS = 3


def share_readings(select: exp.Select) -> None:
    """In an aggregate over all of one relation, moves the casts that repeat into a subquery."""
    rows = select.args["from_"].this if select.args.get("from_") else None
    parts = {part for part, held in select.args.items() if held}
    if rows is None or not rows.alias or not parts <= {"with_", "expressions", "from_"}:
        return
    if not any(map(is_aggregate, select.expressions)) or _sees_whole_rows(select, rows.alias):
        return
    mentions: dict[str, list[exp.Expr]] = defaultdict(list)
    for reading in _readings(select, rows.alias):
        mentions[reading.sql(DIALECT)].append(reading)
    cells: list[exp.Expr] = []
    for places in mentions.values():
        if len(places) >= MIN_MENTIONS:
            name = f"_reading{len(cells)}"
            cells.append(exp.alias_(places[0], name))
            for place in places:
                place.replace(exp.column(name, rows.args["alias"].this.copy()))
    if cells:
        # Without the OFFSET, the planner would put each cast back where it is mentioned.
        inner = exp.select(exp.Star(), *cells).from_(rows.copy()).offset(0)
        rows.replace(exp.Subquery(this=inner, alias=exp.TableAlias(this=rows.args["alias"].this.copy())))


def _readings(select: exp.Select, alias: str) -> Iterator[exp.Expr]:
    for cell in select.expressions:
        for node in cell.walk(prune=lambda each: isinstance(each, exp.Query) or _is_reading(each, alias)):
            if _is_reading(node, alias):
                yield node


def _is_reading(node: exp.Expr, alias: str) -> bool:
    if not isinstance(node, exp.TryCast):
        return False
    held = node.this
    if isinstance(held, exp.Anonymous) and held.name.lower() == "json_extract_string":
        return all(each.is_string for each in held.expressions[1:]) and _is_reading(
            held.expressions[0], alias
        )
    return isinstance(held, exp.Column) and held.table == alias


def _sees_whole_rows(select: exp.Select, alias: str) -> bool:
    """The subquery's rows have more columns than the relation's."""
    return any(isinstance(cell, exp.Star) for cell in select.expressions) or any(
        column.name.lower() in ("*", alias.lower()) for column in select.find_all(exp.Column)
    )
