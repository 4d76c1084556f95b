"""Valid changes that suit any project, and the means to write those that suit only one."""

from collections.abc import Sequence

from rootcase.scenarios.injector.change import Change, Origin
from rootcase.scenarios.injector.faults.rows import lookup
from rootcase.scenarios.injector.faults.values import is_category
from rootcase.scenarios.injector.site import Site
from rootcase.scenarios.injector.survey import Table
from rootcase.warehouse.sql.text import literal


def source(site: Site, name: str) -> Table:
    return next(table for table in site.tables if table.id.endswith(f".{name}"))


def some(site: Site, key: str, shares: Sequence[int] = (3, 10, 30)) -> str:
    """A predicate for scattered rows. The shares are in percent."""
    return f"hash({key}, {site.random.randrange(1000)}) % 100 < {site.pick(shares)}"


def business_change(
    site: Site,
    story: str,
    statements: Sequence[str],
    *,
    changed: Sequence[str],
    assumed: Sequence[str] = (),
    trips: Sequence[str] = (),
    counted: bool = False,
) -> Change:
    """`changed` names each source, as `table` or `table:column`, and the first is the one that is counted.

    `assumed` names the models or seeds that did not allow for it. `trips` has the start of each test's name.
    """
    nodes = sorted(site.project.nodes.values(), key=lambda node: node.id)
    data = [
        Origin(asset=source(site, table).id, column=column or None)
        for table, _, column in (name.partition(":") for name in changed)
    ]
    code = [Origin(asset=node.id) for node in nodes if node.name in assumed and node.kind != "source"]
    return Change(
        data[0].model_copy(update={"alternatives": [*data[1:], *code]}),
        story,
        tuple(statements),
        tuple(dict.fromkeys(origin.asset for origin in data)),
        counted=counted,
        trips=tuple(node.id for node in nodes if node.test and node.name.startswith(tuple(trips))),
    )


def new_value(site: Site) -> Change:
    table, column = site.column(lambda column: is_category(column) and not column.is_key)
    nodes = site.project.nodes.values()
    lists = tuple(node.id for node in nodes if node.test and node.test.generic == "accepted_values")
    site.pick(lists)
    word = site.pick(("partner", "online", "express", "trial"))
    value = literal(word.upper() if str(column.low).isupper() else word)
    extent = site.extent(table, ["new scattered"])
    return Change(
        Origin(asset=table.id, column=column.name),
        f"The business has a new {column.name}, in {extent.words}",
        (f"update {table.sql} set {column.sql} = {value} where {extent.sql}",),
        (table.id,),
        counted=True,
        trips=lists,
    )


def history_rows(site: Site) -> Change:
    """A lookup starts to keep its superseded rows, each with the day on which it ended."""
    table = lookup(site)
    key, extent = site.pick([table.key] if table.key else []), site.extent(table, ("scattered", "segment"))
    column = site.pick(
        c for c in table.columns if c is not key and (c.is_measure or 1 < len(c.values) < table.rows)
    )
    if column.is_measure:
        earlier = f"{column.sql} * {site.random.randint(80, 97) / 100}"
    else:
        earlier = f"if({column.sql} = {literal(column.low)}, {literal(column.high)}, {literal(column.low)})"
    today = site.pick(each.clock.high for each in site.tables if each.new and each.clock)
    ended = site.pick(("valid_until", "superseded_on", "_end_date"))
    day = f"{literal(today)}::date - (1 + hash({key.sql}) % 30)::int"
    statements = (
        f"alter table {table.sql} add {ended} date",
        f"insert into {table.sql} select * replace ({earlier} as {column.sql}, {day} as {ended}) "
        f"from {table.sql} where {extent.sql}",
    )
    story = f"Began to keep history: the earlier {column.name} of {extent.words}, with {ended} set"
    return Change(Origin(asset=table.id), story, statements, (table.id,), counted=True, fans_out=True)
