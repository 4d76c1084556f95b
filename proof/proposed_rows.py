"""Holds a proposal against its table: the flagged values must be new and odd, and the repair must mend them.

Any rule that flags the failing rows "explains" them, at the wrong table as well as at the right one.
What tells the two apart is whether the blamed values differ from those of the healthy rows.
"""

from dataclasses import dataclass
from functools import cached_property

from rootcase.proof.dimensions import Axis
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Strength
from rootcase.proof.profile import MAX_VALUES, format_of
from rootcase.proof.table import Table
from rootcase.warehouse.confined import Refused, RowSql
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql import ident, literals

MIN_SOUND_ROWS = 20
MIN_FLAGGED = 3
MIN_PATTERN = 10
"""Values that look ordinary one by one are blamed only if this many different ones break the rule."""
MOST = 0.9
GROWING = 0.2


@dataclass
class Suspect:
    table: Table
    field: Field
    holds: RowSql
    repair: RowSql | None

    @property
    def ref(self) -> ColumnRef:
        return ColumnRef(self.table.id, self.field.column.lower())

    @property
    def flagged(self) -> str:
        return f"({self.holds.sql} IS FALSE)"

    @property
    def repaired(self) -> str:
        return f"CAST({self.repair.sql if self.repair else self.field.sql} AS {self.field.column_type})"

    @cached_property
    def axis(self) -> Axis | None:
        """The order of arrival. The blamed column cannot vouch for its own age."""
        return next((axis for axis in self.table.axes if axis.label != self.field.label), None)

    @cached_property
    def older(self) -> str:
        """The rows of the healthy build or, with no baseline, of the first two thirds of the table's past."""
        if self.axis is None:
            return "TRUE"
        low, high = self.axis.bulk
        newer = self.axis.new_rows or self.axis.within(int(high - (high - low) / 3))
        return f"(({newer.sql}) IS FALSE)"

    @property
    def sound(self) -> str:
        return f"{self.table.source} AS t WHERE {self.older} AND NOT {self.flagged}"

    def share(self, condition: str, purpose: str) -> float:
        """Of the flagged rows."""
        sql = f"SELECT avg((({condition}) IS TRUE)::INT) FROM {self.table.source} AS t WHERE {self.flagged}"
        return float(self.table.ask(sql, purpose).value or 0)

    def ordinary(self, field: Field, value: str) -> str:
        """SQL for whether a value is like those that the field has in the sound rows."""
        if field.family in ("number", "time"):
            low, high = (f"(SELECT {end}({field.sql}) FROM {self.sound})" for end in ("min", "max"))
            return f"{value} BETWEEN {low} AND {high}"
        text = f"CAST({value} AS VARCHAR)"
        few = f"(SELECT count(DISTINCT {field.text}) <= least({MAX_VALUES}, count(*) / 4) FROM {self.sound})"
        known = f"{self.sound} AND {field.text} IS NOT NULL"  # With a NULL in its list, IN is never false.
        seen = f"{text} IN (SELECT {field.text} FROM {known})"
        alike = f"{format_of(text)} IN (SELECT {format_of(field.text)} FROM {known})"
        return f"CASE WHEN {text} IS NULL THEN NULL WHEN {few} THEN {seen} ELSE {alike} END"


def examine(suspect: Suspect) -> tuple[int, History]:
    """How many rows break the rule, and what shows that to be new. Raises `Refused`."""
    table, field, flagged, older = suspect.table, suspect.field, suspect.flagged, suspect.older
    rows, distinct, old, sound = table.ask(
        f"SELECT count(*) FILTER ({flagged}), count(DISTINCT {field.sql}) FILTER ({flagged}), "
        f"count(*) FILTER ({flagged} AND {older}), count(*) FILTER ({suspect.holds.sql} IS TRUE AND {older}) "
        f"FROM {table.source} AS t",
        f"rows of {table.label} that break the proposed rule",
    ).one
    if not rows:
        raise Refused("No row breaks the invariant.")
    if sound < MIN_SOUND_ROWS:
        raise Refused(
            f"The invariant holds of fewer than {MIN_SOUND_ROWS} older rows, so it was never a rule."
        )
    history = _history(suspect, old, sound)
    _refuse_singling_out(suspect, rows, distinct)
    if suspect.repair:
        _refuse_false_repair(suspect, suspect.repair, distinct)
    return rows, history


def _history(suspect: Suspect, old: int, sound: int) -> History:
    field, axis = suspect.field, suspect.axis
    if axis and not old:
        if axis.new_rows:
            return History(Strength.BASELINE, f"It holds of the {sound:,} rows of the healthy build.")
        return History(Strength.PAST, f"It holds of {sound:,} older rows, and no older row breaks it.")
    # Older rows may have been rewritten, which only a baseline can show.
    then, unseen = suspect.table.before(field), "FALSE"
    if then and then.values:
        unseen = f"{field.text} NOT IN ({literals(then.values)})"
    elif then and then.formats:
        unseen = f"{format_of(field.text)} NOT IN ({literals(then.formats)})"
    elif then and field.family == "number" and then.low is not None and then.high is not None:
        unseen = f"{field.sql} NOT BETWEEN {then.low} AND {then.high}"
    if suspect.share(unseen, "flagged values that the healthy build did not have") < 1:
        raise Refused(
            "Older rows break it too, or the rows cannot be dated, so nothing shows that it is new."
        )
    return History(Strength.BASELINE, "The healthy build had no such values.")


def _refuse_singling_out(suspect: Suspect, rows: int, distinct: int) -> None:
    """A rule can flag sound values by their date, their id, their segment, or by listing them."""
    table, field, holds = suspect.table, suspect.field, suspect.holds
    for other in (
        each for each in table.fields if each.plain and each.column in holds.columns - {field.column}
    ):
        usual = suspect.ordinary(other, other.sql)
        if grows(suspect, other) or suspect.share(usual, f"whether {other.column} is as usual") < MOST:
            raise Refused(
                f"It tells the rows apart by {other.column}, not by what is wrong with {field.column}."
            )
    odd = suspect.share(f"NOT ({suspect.ordinary(field, field.sql)})", "whether the flagged values are odd")
    if (odd < MOST or field.family in ("number", "time")) and grows(suspect, field):
        raise Refused(
            f"{field.column} moves on as rows arrive, so a bound on it says only that rows are new."
        )
    if not suspect.repair and (odd < MOST or rows < MIN_FLAGGED):
        raise Refused(f"With no repair, {MIN_FLAGGED} or more values must be unlike the healthy ones.")
    listable = 2 * len(holds.numbers) + sum(map(len, holds.strings))
    if odd < MOST and distinct <= max(MIN_PATTERN - 1, listable):
        raise Refused("The flagged values look like healthy ones, and are too few to show a pattern.")


def grows(suspect: Suspect, field: Field) -> bool:
    """Whether the later half of the sound rows leaves the range of the earlier half."""
    axis = suspect.axis
    if axis is None or axis.label == field.label:
        return field.family == "time" or field == suspect.table.counter
    halves = f"SELECT {field.sql} AS v, ntile(2) OVER (ORDER BY {axis.sql}) AS half FROM {suspect.sound}"
    low, high = (f"(SELECT {end}(v) FROM halves WHERE half = 1)" for end in ("min", "max"))
    sql = f"WITH halves AS ({halves}) "
    sql += f"SELECT avg((v NOT BETWEEN {low} AND {high})::INT) FROM halves WHERE half = 2"
    return bool((suspect.table.ask(sql, f"whether {field.column} grows with time").value or 0) > GROWING)


def _refuse_false_repair(suspect: Suspect, repair: RowSql, distinct: int) -> None:
    table, field, value = suspect.table, suspect.field, suspect.repaired
    name, text = ident(field.column), f"CAST({suspect.repaired} AS VARCHAR)"
    if suspect.share(f"{value} IS NULL OR trim({text}) = ''", "values that the repair empties"):
        raise Refused("The repair empties values.")
    mended = f"SELECT * REPLACE ({value} AS {name}) FROM {table.source} AS t WHERE {suspect.flagged}"
    left, kept = table.ask(
        f"SELECT count(*) FILTER ({suspect.holds.sql} IS NOT TRUE), "
        f"count(DISTINCT t.{name}) FROM ({mended}) AS t",
        "the flagged rows, repaired",
    ).one
    if left:
        raise Refused("The repaired rows still break the invariant.")
    if field.family in ("number", "time"):
        # With as many constants as values, a formula can be fitted to whatever the check wants.
        if distinct < max(MIN_FLAGGED, 2 * (len(repair.numbers) + sum(map(len, repair.strings))) + 1):
            raise Refused("The repair has too many constants for so few values: it could be fitted to them.")
        if kept < MOST * distinct:
            raise Refused("The repair gives different values the same one, so it does not recover them.")
    else:
        now, then = (f"length(replace(lower({each}), c, '')) - length({each})" for each in (text, field.text))
        added = f"lambda c: regexp_matches(c, '[\\pL\\pN]') AND {now} < {then}"
        if suspect.share(f"len(list_filter(string_split(lower({text}), ''), {added})) > 0", "invented text"):
            raise Refused("The repair writes letters or digits that the value does not hold.")
    if suspect.share(suspect.ordinary(field, value), "whether the repaired values are as usual") < MOST:
        raise Refused("The repaired values are unlike the healthy ones.")
