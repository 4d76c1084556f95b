"""Faults in whole rows: duplicates, missing rows, and an incremental model that drifts."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from rootcase.scenarios.injector.change import Change, Origin
from rootcase.scenarios.injector.screen import UnfitError
from rootcase.scenarios.injector.site import Extent, Site
from rootcase.scenarios.injector.survey import Column, Table, family, feeds

_COPY = "An exact copy"


def _change(table: Table, story: str, statement: str, witness: str = "") -> Change:
    return Change(Origin(asset=table.id), story, (statement,), (table.id,), counted=True, witness=witness)


def _copy(table: Table, where: str, replaced: Iterable[tuple[Column, str]] = ()) -> str:
    values = ", ".join(f"{value} as {column.sql}" for column, value in replaced)
    columns = f"* replace ({values})" if values else "*"
    return f"insert into {table.sql} select {columns} from (from {table.sql} where {where})"


def _delete(table: Table, extent: Extent) -> Change:
    return _change(table, f"Lost {extent.words}", f"delete from {table.sql} where {extent.sql}")


def _fresh(column: Column, key: Column) -> str:
    """A value that `key` has never held."""
    return f"{column.sql} + {key.high - key.low + 1}" if key.family == "integer" else f"{column.sql} || 'b'"


def lookup(site: Site) -> Table:
    parents = {parent for table in site.tables for _, parent in table.links}
    typical = sorted(table.rows for table in feeds(site.tables))[len(feeds(site.tables)) // 2]
    return site.feed(lambda table: not table.new or (table in parents and table.rows <= typical))


def exact_copies(site: Site) -> Change:
    table = site.feed(lambda table: table.new)
    extent = site.extent(table)
    return _change(table, f"Loaded {extent.words} twice", _copy(table, extent.sql), _COPY)


def copies_under_new_ids(site: Site) -> Change:
    table = site.feed(lambda table: table.key and table.new)
    assert table.key
    extent, key = site.extent(table), table.key
    statement = _copy(table, extent.sql, [(key, _fresh(key, key))])
    return _change(
        table, f"Loaded {extent.words} again under new ids", statement, "The same row under its first id"
    )


def fan_out(site: Site) -> Change:
    table = lookup(site)
    extent = site.extent(table, ("scattered", "segment"))
    label = site.pick(c for c in table.columns if c.family == "text" and not c.is_key and c.filled)
    value = f"{label.sql} || ' (2)'" if label.distinct > table.rows / 2 else label.sql
    statement = _copy(table, extent.sql, [(label, value)])
    story = f"Gave {extent.words} of a lookup a second version"
    if value == label.sql:
        return _change(table, story, statement, _COPY)
    return replace(_change(table, story, statement), fans_out=True)


def overlapping_validity(site: Site) -> Change:
    table, start, end = site.pick(
        (table, start, end)
        for table in feeds(site.tables)
        for start, end in pairwise(table.columns)
        if start.is_time and end.is_time
        if any(word in start.name.lower() for word in ("from", "start", "begin", "effective"))
    )
    extent = site.extent(table, ("scattered", "segment", "all"))
    if site.random.random() < 0.5:
        later = "null" if end.filled < table.rows else f"{end.sql} + interval 30 day"
        statement = f"update {table.sql} set {end.sql} = {later} where {end.sql} is not null and {extent.sql}"
        story = f"Left superseded versions valid in {extent.words}"
        return replace(_change(table, story, statement), fans_out=True)
    replaced = [(start, f"{start.sql} + interval {site.random.randint(2, 20)} day")]
    if table.key:
        replaced.append((table.key, _fresh(table.key, table.key)))
    statement = _copy(table, extent.sql, replaced)
    story = f"Added versions without ending the last in {extent.words}"
    return replace(_change(table, story, statement), fans_out=True)


def missing_period(site: Site) -> Change:
    table = site.feed(lambda table: table.new)
    return _delete(table, site.extent(table, ("period", "period", "past")))


def missing_segment(site: Site) -> Change:
    table = site.feed(lambda table: table.new)
    return _delete(table, site.extent(table, ("new segment", "new segment", "segment", "new scattered")))


def stopped_feed(site: Site) -> Change:
    table = site.feed(lambda table: table.new)
    return _delete(table, site.extent(table, ["new"]))


def lookup_gaps(site: Site) -> Change:
    table = lookup(site)
    return _delete(table, site.extent(table, ("scattered", "scattered", "segment")))


def _incremental(site: Site) -> Table:
    return site.table(site.pick(node for node in site.own("model") if node.materialized == "incremental"))


def skipped_batch(site: Site) -> Change:
    table = _incremental(site)
    return _delete(table, site.extent(table, ("past", "past", "scattered")))


def repeated_batch(site: Site) -> Change:
    table = _incremental(site)
    extent = site.extent(table, ["past"])
    return _change(table, f"Appended {extent.words} twice", _copy(table, extent.sql))


def stale_values(site: Site) -> Change:
    table = _incremental(site)
    extent, column = site.extent(table, ["past"]), site.pick(c for c in table.columns if c.is_measure)
    statement = f"update {table.sql} set {column.sql} = {column.sql} * 0.8 where {extent.sql}"
    return _change(table, f"Kept outdated values of {column.name} in {extent.words}", statement)


def _old_family(site: Site) -> tuple[Table, dict[Table, str]]:
    """Old rows above an incremental model, with all the rows that hang from them."""
    model = _incremental(site)
    above = site.project.upstream(model.id)
    root = site.feed(lambda table: table.id in above and table.new and table.key and table.clock)
    rows = f"{site.extent(root, ['past']).sql} and {site.extent(root, ['scattered']).sql}"
    return model, family(root, rows, site.tables)


def late_rows(site: Site) -> Change:
    model, rows = _old_family(site)
    statements = []
    for table, where in reversed(rows.items()):
        keys = [(column, parent.key) for column, parent in table.links if parent in rows]
        replaced = [(c, _fresh(c, key)) for c, key in (*keys, (table.key, table.key)) if c and key]
        if not replaced:
            raise UnfitError
        statements.append(_copy(table, where, replaced))
    story = "Rows arrived too late for the incremental model to take them in"
    return Change(Origin(asset=model.id), story, tuple(statements), tuple(table.id for table in rows))


def withdrawn_rows(site: Site) -> Change:
    model, rows = _old_family(site)
    statements = tuple(f"delete from {table.sql} where {where}" for table, where in reversed(rows.items()))
    story = "Old rows were withdrawn everywhere but in the incremental model"
    return Change(Origin(asset=model.id), story, statements, tuple(table.id for table in rows))
