"""Faults in one column: its values, its name or its type."""

from dataclasses import replace
from datetime import date
from itertools import permutations

from rootcase.scenarios.injector.change import Change, Origin, Rewrite
from rootcase.scenarios.injector.site import EXTENTS, Extent, Site
from rootcase.scenarios.injector.survey import Column, Table, one
from rootcase.warehouse.sql.text import ident, literal

_UNITS = (10, 12, 60, 100, 100, 1000, 2.20462, 2.54, 1.60934, 3.78541)
_RETYPED, _RENAMED = "A lossless change of type", "The same values under another name"
_SENTINELS: dict[str, tuple[object, ...]] = {
    "integer": (0, -1, -999, 9999, 999999),
    "number": (0, -1, -999, 9.99, 9999, 999999),
    "text": ("", "N/A", "NULL", "-", "?"),
    "date": (date(1970, 1, 1), date(1900, 1, 1), date(9999, 12, 31)),
}


def _change(table: Table, column: Column, story: str, *statements: str, witness: str = "") -> Change:
    return Change(Origin(asset=table.id, column=column.name), story, statements, (table.id,), witness=witness)


def _update(
    table: Table,
    column: Column,
    value: str,
    extent: Extent,
    what: str,
    *,
    inverse: str | None = None,
    evident: bool = False,
) -> Change:
    value = f"cast({value} as {column.type})"
    rows = f"{extent.sql} and {column.sql} is not null and {value} is distinct from {column.sql}"
    statement = f"update {table.sql} set {column.sql} = {value} where {rows}"
    change = _change(table, column, f"{what} in {extent.words}", statement)
    return replace(change, counted=True, rewrites=(Rewrite(table, column, value, rows, inverse, evident),))


def _retype(table: Table, column: Column, value: str) -> str:
    return f"alter table {table.sql} alter {column.sql} type varchar using {value}"


def _any_size(site: Site, low: float, high: float) -> float:
    """A number of two or three digits. Every order of magnitude is as likely."""
    return float(f"{low * (high / low) ** site.random.random():.{site.pick((2, 2, 3))}g}")


def is_category(column: Column) -> bool:
    return column.family == "text" and len(column.values) > 1 and column.filled > 2 * column.distinct


def null_values(site: Site) -> Change:
    table, column = site.column(lambda column: not column.is_key)
    return _update(table, column, "null", site.extent(table, EXTENTS[:-1]), "Became null")


def null_keys(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_key)
    return _update(table, column, "null", site.extent(table, EXTENTS[:-1]), "Became null")


def _scale(site: Site, operator: str, factor: float) -> Change:
    table, column = site.column(lambda column: column.is_measure)
    what, undo = ("Multiplied", "/") if operator == "*" else ("Divided", "*")
    value, inverse = f"{column.sql}::double {operator} {factor}", f"{{}}::double {undo} {factor}"
    extent = site.extent(table)
    return _update(table, column, value, extent, f"{what} by {factor:g}", inverse=inverse, evident=True)


def larger_unit(site: Site) -> Change:
    return _scale(site, "/", site.pick(_UNITS))


def smaller_unit(site: Site) -> Change:
    return _scale(site, "*", site.pick(_UNITS))


def any_factor(site: Site) -> Change:
    return _scale(site, "*", _any_size(site, 1.1, 300))


def any_fraction(site: Site) -> Change:
    return _scale(site, "*", _any_size(site, 0.05, 0.9))


def flipped_sign(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure)
    extent = site.extent(table)
    return _update(table, column, f"-{column.sql}", extent, "Changed sign", inverse="-{}", evident=True)


def any_offset(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure)
    usual = one(site.db, f"select avg(abs({column.sql})) from {table.sql}") or 1
    amount = _any_size(site, usual / 20, usual * 20) * site.pick((1, 1, -1))
    amount = round(amount, 0 if column.family == "integer" else 2)
    value, inverse = f"{column.sql} + ({amount})", f"{{}} - ({amount})"
    return _update(table, column, value, site.extent(table), f"Moved by {amount:+g}", inverse=inverse)


def _shift(site: Site, table: Table, column: Column, amount: int, unit: str) -> Change:
    amount *= site.pick((-1, 1))
    value, inverse = f"{column.sql} + interval ({amount}) {unit}", f"{{}} - interval ({amount}) {unit}"
    what = f"Moved by {amount:+} {unit}(s)"
    return _update(table, column, value, site.extent(table), what, inverse=inverse)


def shifted_hours(site: Site) -> Change:
    table, column = site.column(lambda column: column.family == "timestamp")
    return _shift(site, table, column, site.random.randint(1, 14), "hour")


def shifted_minutes(site: Site) -> Change:
    table, column = site.column(lambda column: column.family == "timestamp")
    return _shift(site, table, column, round(_any_size(site, 10, 3000)), "minute")


def shifted_days(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_time)
    amount, unit = site.pick(((1, "day"), (1, "year"), *[(round(_any_size(site, 2, 400)), "day")] * 3))
    return _shift(site, table, column, amount, unit)


def swapped_columns(site: Site) -> Change:
    table, first = site.column(lambda column: column.family not in ("", "json"))
    first, second = site.pick(
        pair
        for pair in permutations(table.columns, 2)
        if pair[0] is first and (pair[1].family, pair[1].is_key) == (first.family, first.is_key)
    )
    extent = site.extent(table)
    rows = f"{extent.sql} and {first.sql} is distinct from {second.sql}"
    statement = f"update {table.sql} set {first.sql} = {second.sql}, {second.sql} = {first.sql} where {rows}"
    return Change(
        Origin(asset=table.id, column=first.name, alternatives=[Origin(asset=table.id, column=second.name)]),
        f"Changed places with {second.name} in {extent.words}",
        (statement,),
        (table.id,),
        counted=True,
        rewrites=(Rewrite(table, first, second.sql, rows), Rewrite(table, second, first.sql, rows)),
    )


def rounded_number(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure)
    step = site.pick(step for step in (0.1, 1, 1, 5, 10, 100, 1000) if step < column.high)
    function, what = site.pick((("round", "Rounded"), ("trunc", "Cut down")))
    value = f"{function}({column.sql} / {step}) * {step}"
    return _update(table, column, value, site.extent(table), f"{what} to a multiple of {step}")


def capped_number(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure)
    share = site.random.randint(50, 98)
    cap = f"(select quantile_disc({column.sql}, {share / 100}) from {table.sql})"
    value = f"least({column.sql}, {literal(one(site.db, cap))})"
    return _update(table, column, value, site.extent(table), f"Capped at its percentile {share}")


def truncated_time(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_time)
    unit = site.pick(("week", "month", "year") if column.family == "date" else ("hour", "day", "month"))
    value = f"date_trunc('{unit}', {column.sql})"
    return _update(table, column, value, site.extent(table), f"Cut down to its {unit}")


def truncated_text(site: Site) -> Change:
    table, column = site.column(lambda column: column.family == "text")
    width = site.pick(range(2, len(column.high)))
    value = f"left({column.sql}, {width})"
    return _update(table, column, value, site.extent(table), f"Cut down to {width} characters")


def _sentinel(site: Site, table: Table, column: Column) -> Change:
    value = literal(site.pick(_SENTINELS.get("date" if column.is_time else column.family, ())))
    return _update(table, column, value, site.extent(table, EXTENTS[:-1]), f"Became {value}")


def sentinel_value(site: Site) -> Change:
    return _sentinel(site, *site.column(lambda column: not column.is_key))


def sentinel_key(site: Site) -> Change:
    return _sentinel(site, *site.column(lambda column: column.is_key))


def overwritten_category(site: Site) -> Change:
    """Old rows are among them. In new rows alone, nothing would tell it from a valid new value."""
    table, column = site.column(is_category)
    word = site.pick(("other", "unknown", "partner", "legacy"))
    value = literal(word.upper() if str(column.low).isupper() else word)
    return _update(table, column, value, site.extent(table, ("past", "scattered")), "Was overwritten")


def respelled_category(site: Site) -> Change:
    table, column = site.column(is_category)
    old = str(site.pick(column.values))
    spellings = (old.swapcase(), old.title(), old.replace("_", "-").replace(" ", "_"), old[:3], f"{old}_v2")
    extent = site.extent(table, ("new", "new", "new segment", "period", "all"))
    extent = Extent(f"{extent.sql} and {column.sql} = {literal(old)}", extent.words)
    new = site.pick(spelling for spelling in spellings if spelling not in column.values)
    what = "One value was respelled"
    return _update(table, column, literal(new), extent, what, inverse=literal(old), evident=True)


def key_case(site: Site) -> Change:
    table, column = site.column(lambda c: c.is_key and c.family == "text" and c.low.lower() != c.low.upper())
    function, undo = ("lower", "upper") if column.low.isupper() else ("upper", "lower")
    value, what = f"{function}({column.sql})", f"Became {function} case"
    return _update(table, column, value, site.extent(table), what, inverse=f"{undo}({{}})", evident=True)


def key_padding(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_key and column.family == "text")
    padded, inverse = site.pick(
        (
            *((each, "trim({})") for each in ("{} || ' '", "' ' || {}", "{} || '   '")),
            ("'00' || {}", "{}[3:]"),
        )
    )
    value = padded.format(column.sql)
    return _update(table, column, value, site.extent(table), "Was padded", inverse=inverse, evident=True)


def key_type(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_key and column.family == "integer")
    text, extent = f"{column.sql}::varchar", site.extent(table, ("new", "all", "new segment"))
    width = len(str(column.high)) + 2
    written = site.pick((f"lpad({text}, {width}, '0')", f"{text} || '.0'", f"'ID-' || {text}"))
    # The extent's predicate compares numbers, so its rows are noted before the type changes.
    noted = f"create or replace temp table noted as select rowid as n from {table.sql} where {extent.sql}"
    update = f"update {table.sql} set {column.sql} = {written} where rowid in (from noted)"
    story = f"Became text, written differently in {extent.words}"
    return _change(table, column, story, noted, _retype(table, column, text), update, witness=_RETYPED)


def renamed_column(site: Site) -> Change:
    table, column = site.column(bool)
    name = site.pick((f"{column.name}_v2", f"src_{column.name}", f"{column.name}_value"))
    statement = f"alter table {table.sql} rename {column.sql} to {ident(name)}"
    return _change(table, column, f"Was renamed to {name}", statement, witness=_RENAMED)


def dropped_column(site: Site) -> Change:
    table, column = site.column(bool)
    return _change(table, column, "Was dropped", f"alter table {table.sql} drop {column.sql}")


def retyped_column(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure or column.is_time)
    dressed = f"strftime({column.sql}, '%d/%m/%Y %H:%M')" if column.is_time else f"'$' || {column.sql}"
    value = site.pick((f"{column.sql}::varchar", dressed))
    seconds = f"select bool_or(second({column.sql}::timestamp) > 0) from {table.sql}"
    lossy = column.is_time and value == dressed and one(site.db, seconds)
    statement = _retype(table, column, value)
    return _change(table, column, "Became text", statement, witness="" if lossy else _RETYPED)


def json_key(site: Site) -> Change:
    table, column = site.column(lambda column: column.json_keys)
    words = site.words_below(table.id)
    path = site.pick(path for path in column.json_keys if path.rpartition(".")[2].lower() in words)
    *parents, key = path.split(".")[1:]
    value = f"({column.sql} -> {literal(path)})"
    what, patch = site.pick(
        (
            ("renamed", f"json_object({literal(key)}, null, {literal(f'{key}_v2')}, {value})"),
            ("dropped", f"json_object({literal(key)}, null)"),
            ("retyped", f"json_object({literal(key)}, json_object('value', {value}))"),
        )
    )
    for parent in reversed(parents):
        patch = f"json_object({literal(parent)}, {patch})"
    extent = site.extent(table, ("new", "new", "new segment", "all"))
    extent = Extent(f"{extent.sql} and {value} is not null", extent.words)
    patched = f"json_merge_patch({column.sql}, {patch})"
    statement = f"update {table.sql} set {column.sql} = {patched} where {extent.sql}"
    witness = {"renamed": _RENAMED, "retyped": _RETYPED}.get(what, "")
    return _change(table, column, f"The key {path} was {what} in {extent.words}", statement, witness=witness)


def added_column(site: Site) -> Change:
    table, name = site.feed(), site.pick(("_batch", "_synced_by", "source_system"))
    statement = f"alter table {table.sql} add {ident(name)} varchar default 'nightly'"
    return Change(Origin(asset=table.id, column=name), "Was added", (statement,), (table.id,))
