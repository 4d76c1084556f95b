"""The SELECTs that undo a fault in a table. The plainest come first, and the last is the repair itself."""

from typing import NamedTuple

from rootcase.cases.finding import Cause
from rootcase.cases.wording import label
from rootcase.proof.copies import AS_STORED
from rootcase.proof.tables.fields import Field, family_of
from rootcase.warehouse.sql import ident

_VALUES = {
    "category": "Map the new value of {}",
    "renamed": "Follow the renamed {}",
    "retyped": "Cast {} to its old type",
    "scale": "Convert the unit of {}",
    "sign": "Flip the sign of {} back",
}


class Select(NamedTuple):
    title: str
    sql: str
    warning: str = ""


def selects_for(cause: Cause, rows: str, columns: dict[str, str]) -> list[Select]:
    """`rows` is the origin's relation, and `columns` has the type of each of its columns."""
    facts, start = cause.facts, f"FROM {rows} AS t"
    if "copy" in facts:
        return _deduplicated(cause, start, columns)
    if "key" in facts:
        title = f"Drop the rows of {label(cause.asset)} that have no {cause.column}"
        kept = f"SELECT * {start} WHERE {facts['key']} IS NOT NULL"
        warning = "If those rows are real, they are missing from the models until their keys are filled."
        return [Select(title, kept + outside, warning) for outside in _outside(cause)]
    if cause.kind not in _VALUES or "column" not in facts:
        return []
    title, column = _VALUES[cause.kind].format(f"{label(cause.asset)}.{cause.column}"), ident(facts["column"])
    if "added" in facts:
        return [Select(title, f"SELECT *, {facts['added']} AS {column} {start}")]
    value = facts["value"]
    if facts["where"] != "TRUE":
        value = f"CASE WHEN {facts['where']} THEN {value} ELSE t.{column} END"
    warning = "Take the patch out when the rows are corrected, or they are converted twice."
    twice = cause.kind in ("scale", "sign")
    return [Select(title, f"SELECT * REPLACE ({value} AS {column}) {start}", warning if twice else "")]


def _outside(cause: Cause) -> list[str]:
    """The rule for every row, then the rule for only the rows that the fault is in."""
    where = cause.facts["where"]
    return [""] if where == "TRUE" else ["", f" OR NOT coalesce({where}, FALSE)"]


def _deduplicated(cause: Cause, start: str, columns: dict[str, str]) -> list[Select]:
    title, alike = f"Deduplicate {label(cause.asset)}", cause.facts["alike"]
    kept = _kept(cause.facts["copy"])
    if not alike:
        kept = kept.replace(f" ORDER BY {AS_STORED}", "")
        scoped = [Select(title, f"SELECT * {start} QUALIFY {kept}{rest}") for rest in _outside(cause)[1:]]
        return [Select(title, f"SELECT DISTINCT * {start}"), *scoped]
    others = [column for column in columns if column not in alike.split(", ")]
    times = [column for column in others if family_of(columns[column]) == "time"]
    ids = [column for column in others[:1] if Field(column, columns[column], columns[column]).identifies]
    warning = f"Rows that agree in {alike} count as one, so a real repeat is dropped too."
    orders = dict.fromkeys(map(ident, [*ids, *times[::-1][:2]]), warning) if AS_STORED in kept else {}
    # The last resort, since a reload may change it.
    stored = " Only the order in which they are stored says which is kept." if AS_STORED in kept else ""
    return [
        Select(title, f"SELECT * {start} QUALIFY {kept.replace(AS_STORED, order)}{rest}", said)
        for rest in _outside(cause)
        for order, said in (orders | {"rowid": warning + stored}).items()
    ]


def _kept(copy: str) -> str:
    """The opposite of the engine's test for a copy."""
    numbered, found, keys = copy.partition(") > 1")
    if not found:
        return f"NOT coalesce({copy}, FALSE)"
    return f"{numbered}) = 1" + keys.replace(" AND ", " OR ").replace(" IS NOT NULL", " IS NULL")
