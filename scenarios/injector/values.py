"""Faults in one column: its values, its name or its type."""

from rootcase.scenarios.injector.change import Change, Origin
from rootcase.scenarios.injector.site import EXTENTS, Extent, Site
from rootcase.scenarios.injector.survey import Column, Table
from rootcase.warehouse.sql import ident, literal


def _change(table: Table, column: Column, story: str, *statements: str) -> Change:
    return Change(Origin(asset=table.id, column=column.name), story, statements, (table.id,))


def _update(table: Table, column: Column, value: str, extent: Extent, what: str) -> Change:
    rows = f"{extent.sql} and {column.sql} is not null"
    statement = f"update {table.sql} set {column.sql} = {value} where {rows}"
    return _change(table, column, f"{what} in {extent.words}", statement)


def _retype(table: Table, column: Column, value: str, what: str) -> Change:
    statement = f"alter table {table.sql} alter {column.sql} type varchar using {value}"
    return _change(table, column, what, statement)


def _is_category(column: Column) -> bool:
    return column.family == "text" and len(column.values) > 1 and column.filled > 2 * column.distinct


def null_values(site: Site) -> Change:
    table, column = site.column(lambda column: not column.is_key)
    return _update(table, column, "null", site.extent(table, EXTENTS[:-1]), "Became null")


def null_keys(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_key)
    return _update(table, column, "null", site.extent(table, EXTENTS[:-1]), "Became null")


def larger_unit(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure)
    factor = site.pick((10, 100, 100, 1000))
    return _update(table, column, f"{column.sql} / {factor}", site.extent(table), f"Divided by {factor}")


def smaller_unit(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure)
    factor = site.pick((10, 60, 100, 100, 1000))
    return _update(table, column, f"{column.sql} * {factor}", site.extent(table), f"Multiplied by {factor}")


def flipped_sign(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure)
    return _update(table, column, f"-{column.sql}", site.extent(table), "Changed sign")


def _shift(site: Site, table: Table, column: Column, amount: int, unit: str) -> Change:
    value = f"{column.sql} + interval ({amount}) {unit}"
    return _update(table, column, value, site.extent(table), f"Moved by {amount:+} {unit}(s)")


def shifted_hours(site: Site) -> Change:
    table, column = site.column(lambda column: column.family == "timestamp")
    return _shift(site, table, column, site.pick((-8, -5, -1, 1, 2, 5, 9)), "hour")


def shifted_days(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_time)
    amount, unit = site.pick(((1, "day"), (7, "day"), (30, "day"), (1, "year")))
    return _shift(site, table, column, amount * site.pick((-1, 1)), unit)


def new_category(site: Site) -> Change:
    table, column = site.column(_is_category)
    word = site.pick(("other", "unknown", "partner", "legacy"))
    value = literal(word.upper() if str(column.low).isupper() else word)
    extent = site.extent(table, ("new scattered", "new segment", "scattered"))
    return _update(table, column, value, extent, "Took a new value")


def respelled_category(site: Site) -> Change:
    table, column = site.column(_is_category)
    old = str(site.pick(column.values))
    spellings = (old.swapcase(), old.title(), old.replace("_", "-").replace(" ", "_"), old[:3], f"{old}_v2")
    extent = site.extent(table, ("new", "new", "new segment", "period", "all"))
    extent = Extent(f"{extent.sql} and {column.sql} = {literal(old)}", extent.words)
    new = site.pick(spelling for spelling in spellings if spelling != old)
    return _update(table, column, literal(new), extent, "One value was respelled")


def key_case(site: Site) -> Change:
    table, column = site.column(lambda c: c.is_key and c.family == "text" and c.low.lower() != c.low.upper())
    function = "lower" if column.low.isupper() else "upper"
    return _update(table, column, f"{function}({column.sql})", site.extent(table), f"Became {function} case")


def key_padding(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_key and column.family == "text")
    value = site.pick(("{} || ' '", "' ' || {}", "{} || '   '", "'00' || {}")).format(column.sql)
    return _update(table, column, value, site.extent(table), "Was padded")


def key_type(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_key and column.family == "integer")
    text, extent = f"{column.sql}::varchar", site.extent(table, ("new", "all", "new segment"))
    width = len(str(column.high)) + 2
    written = site.pick((f"lpad({text}, {width}, '0')", f"{text} || '.0'", f"'ID-' || {text}"))
    retyped = _retype(table, column, text, "")
    # The extent's predicate compares numbers, so its rows are noted before the type changes.
    noted = f"create or replace temp table noted as select rowid as n from {table.sql} where {extent.sql}"
    update = f"update {table.sql} set {column.sql} = {written} where rowid in (from noted)"
    story = f"Became text, written differently in {extent.words}"
    return _change(table, column, story, noted, *retyped.statements, update)


def renamed_column(site: Site) -> Change:
    table, column = site.column(bool)
    name = site.pick((f"{column.name}_v2", f"src_{column.name}", f"{column.name}_value"))
    statement = f"alter table {table.sql} rename {column.sql} to {ident(name)}"
    return _change(table, column, f"Was renamed to {name}", statement)


def dropped_column(site: Site) -> Change:
    table, column = site.column(bool)
    return _change(table, column, "Was dropped", f"alter table {table.sql} drop {column.sql}")


def retyped_column(site: Site) -> Change:
    table, column = site.column(lambda column: column.is_measure or column.is_time)
    dressed = f"strftime({column.sql}, '%d/%m/%Y %H:%M')" if column.is_time else f"'$' || {column.sql}"
    return _retype(table, column, site.pick((f"{column.sql}::varchar", dressed)), "Became text")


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
    return _update(table, column, patched, extent, f"The key {path} was {what}")


def added_column(site: Site) -> Change:
    table, name = site.feed(), site.pick(("_batch", "_synced_by", "source_system"))
    statement = f"alter table {table.sql} add {ident(name)} varchar default 'nightly'"
    return Change(Origin(asset=table.id, column=name), "Was added", (statement,), (table.id,))
