"""Text that is written in a new way: padded, in another case, or no longer readable as a number or time."""

from collections.abc import Iterator
from functools import partial

from rootcase.proof import rules
from rootcase.proof.conversions import conversions
from rootcase.proof.dimensions import Region
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, Suspects, all_suspects, extent
from rootcase.proof.profile import format_of
from rootcase.proof.table import Table
from rootcase.warehouse.sql import literals

MAX_FORMATS = 8
"""Free text has more formats than this, and none of them means anything."""


def propose(_: Inquiry, table: Table) -> Iterator[Hypothesis]:
    flags: dict[Field, Flag] = {}
    for field in table.on_path:
        if field.parsed:
            text = Field(field.column, field.column_type, field.column_type)
            before, was = table.before(field), table.before(text)
            if table.stats(field).nulls > table.stats(text).nulls:
                count = before.nulls - was.nulls if before and was else None
                flags[field] = Flag(f"{field.sql} IS NULL AND {text.sql} IS NOT NULL", count, field.label)
        elif usual := _usual_formats(table, field):
            sql = f"{format_of(field.text)} NOT IN ({literals(usual)})"
            flags[field] = Flag(sql, 0 if table.before(field) else None, field.label)
    for (field, flag), rows in zip(flags.items(), all_suspects(table, list(flags.values())), strict=True):
        if rows and rows.history.strength > Strength.CHRONIC:
            yield from _hypothesis(table, field, flag, rows)


def _usual_formats(table: Table, field: Field) -> list[str]:
    """Empty unless some values are in another."""
    now, before = table.stats(field).formats or {}, table.before(field)
    if before:
        usual = list(before.formats or now)
    else:
        usual = [name for name, rows in now.items() if rows >= 0.3 * max(now.values())]
    return sorted(usual) if len(usual) <= MAX_FORMATS and now.keys() - set(usual) else []


def _rewritings(table: Table, field: Field) -> dict[str, str]:
    text = Field(field.column, field.column_type, field.column_type) if field.parsed else field
    trimmed = rf"regexp_replace({text.text}, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')"
    found = {"trimmed": trimmed, "in lower case": f"lower({trimmed})", "in upper case": f"upper({trimmed})"}
    found |= {"without leading zeros": f"ltrim({trimmed}, '0')"}
    was = [
        stats.type
        for stats in (table.then or table.now).fields.values()
        if stats.field().parsed and stats.column == field.column
    ]
    for target in [field.type] if field.parsed else was:
        readings = conversions(text.text, target).items()
        found |= {f"read as {target}{words}": f"CAST({sql} AS VARCHAR)" for words, sql in readings}
    return found


def _hypothesis(table: Table, field: Field, flag: Flag, rows: Suspects) -> Iterator[Hypothesis]:
    text = Field(field.column, field.column_type, field.column_type) if field.parsed else field
    ways, usual = _rewritings(table, field), literals(_usual_formats(table, field))
    restored = [
        f"TRY_CAST({sql} AS {field.type}) IS NOT NULL" if field.parsed else f"{format_of(sql)} IN ({usual})"
        for sql in ways.values()
    ]
    shares = table.ask(
        f"SELECT {', '.join(f'avg((({test}) IS TRUE)::INT)' for test in restored)} "
        f"FROM {table.source} AS t WHERE {flag.sql}",
        f"what brings {table.name(field)} back to its usual format",
    ).one
    mends = [way for way, share in zip(ways.items(), shares, strict=True) if (share or 0) >= 0.8][:3]
    if field.parsed or not mends:
        mends.append(("replaced by an ordinary value", table.typical(text, flag.sql)))
    where = (Region(flag.sql) & rows.regions[-1]).sql
    repairs = [
        Repair(
            f"with those values {words}",
            {table.id: table.changing({text: value}, where)},
            extent=partial(extent, table, where, ignoring=field.label),
        )
        for words, value in mends
    ]
    # Swapping a text for any other shows only that the check depends on it.
    swaps = not field.parsed and mends[0][0].startswith("replaced")
    wrong = f"cannot be read as {field.type}" if field.parsed else "are written in a new way"
    sql = f"SELECT * FROM {table.source} AS t WHERE {flag.sql}"
    statement = f"{table.name(field)} keeps its usual format"
    yield Hypothesis(
        table.id,
        field.column,
        "format",
        f"{table.name(field)} has values that {wrong}",
        f"Handle the new format in the first model that reads {table.label}, or have its owner correct it.",
        rows.history,
        [] if swaps else repairs,
        repairs if swaps else [],
        invariants=[rules.custom(table.node, statement, sql, "learned", [field.column])],
        weight=-2 if swaps else 0.5,
    )
