"""Changes that make a check itself the origin: one that was edited, and one that healthy data outgrows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import yaml

from rootcase.scenarios.injector.bench import connect
from rootcase.scenarios.injector.change import Change, Edit, Origin
from rootcase.scenarios.injector.faults.edits import ARITHMETIC, COMPARISONS, Rule, mutate, source_of
from rootcase.scenarios.injector.screen import UnfitError
from rootcase.scenarios.injector.site import Site
from rootcase.scenarios.injector.survey import Table, measure
from rootcase.warehouse.dbt.config import read_project_file
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.text import literal, literals

_BOUNDS: tuple[Rule, ...] = (
    (r"(?<=> )0\.(\d+)", r"0.0000\1"),
    (r"(?:(?<=> )|(?<=and ))(\d+)\d\b(?!\.)", r"\1"),
    (r"(?:(?<=< )|(?<=between ))([1-9]\d*)\b", r"\g<1>0"),
)


def edited_query(site: Site) -> Change:
    tests = [source_of(site, node) for node in site.own("test") if node.test and not node.test.generic]
    return mutate(site, tests, site.pick((_BOUNDS, (*COMPARISONS, *ARITHMETIC))))


def _arguments(node: yaml.Node | None, trail: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every scalar and list in a YAML file, with the keys and names that lead to it."""
    if isinstance(node, yaml.MappingNode):
        names = [value.value for key, value in node.value if key.value == "name"]
        for key, value in node.value:
            yield from _arguments(value, (*trail, *names, key.value.rpartition(".")[2]))
        return
    yield trail, node
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _arguments(item, (*trail, ""))


def _argument(site: Site, types: tuple[type, ...]) -> tuple[Node, Any, Any]:
    """A generic test, the value of one of its arguments, and where the YAML file has it."""
    node, test, name = site.pick(
        (node, node.test, name)
        for node in site.own("test")
        if node.test and node.test.generic and node.test.attached_to
        for name, value in node.test.arguments.items()
        if type(value) in types
    )
    model = site.project.nodes[str(test.attached_to)].name
    marks = {model, str(test.generic).rpartition(".")[2], test.column or model}
    written = _arguments(yaml.compose(site.text(node.path)))
    return (
        node,
        test.arguments[name],
        site.pick(n for t, n in written if t[-1:] == (name,) and marks <= set(t)),
    )


def _rewritten(site: Site, node: Node, span: tuple[int, int], text: str) -> Edit:
    source = site.text(node.path)
    return Edit(node.path, source[: span[0]] + text + source[span[1] :], (node.id,))


def tightened_bound(site: Site) -> Change:
    node, old, written = _argument(site, (int, float))
    new = type(old)(old * site.pick((0.1, 0.25, 0.5, 2, 4, 10)) if old else site.pick((1, 10, 100)))
    found = site.pick(re.finditer(rf"(?s)(.{{0,12}}[^\w.]){re.escape(str(old))}(?![\w.])", node.sql or ""))
    edit = _rewritten(site, node, (written.start_mark.index, written.end_mark.index), str(new))
    edit = replace(edit, old=found[0], new=f"{found[1]}{new}")
    return Change(Origin(asset=node.id), f"The bound {old} became {new}", edit=edit)


def shortened_list(site: Site) -> Change:
    node, values, written = _argument(site, (list,))
    if not isinstance(written, yaml.SequenceNode):
        raise UnfitError
    index = site.pick(range(1, len(values)))
    span = written.value[index - 1].end_mark.index, written.value[index].end_mark.index
    edit = replace(_rewritten(site, node, span, ""), old=literal(values[index]), new=literal(values[0]))
    return Change(Origin(asset=node.id), "An item was dropped from its list", edit=edit)


def _growing(site: Site) -> tuple[Node, Table, Table]:
    """A model as the healthy build left it, and as it is with the new data."""
    node = site.pick(node for node in site.own("model") if node.materialized in ("table", "incremental"))
    with connect(site.healthy, read_only=True) as db:
        return node, measure(db, node), site.table(node)


def _planted(site: Site, node: Node, name: str, select: str, condition: str, story: str) -> Change:
    """A new test, which belongs in the healthy build."""
    name = re.sub(r"\W", "_", f"{node.name}_{name}").lower()
    folder = (read_project_file(site.project.root).get("test-paths") or ["tests"])[0]
    text = f"select {select}\nfrom {{{{ ref('{node.name}') }}}}\n{condition}\n"
    above = site.project.upstream(node.id)
    grown = [node.id, *(table.id for table in site.tables if table.new and table.id in above)]
    alternatives = [Origin(asset=asset, provable=False) for asset in grown]
    origin = Origin(asset=f"test.{site.project.name}.{name}", alternatives=alternatives)
    return Change(origin, story, edit=Edit(f"{folder}/{name}.sql", text))


def outgrown_row_count(site: Site) -> Change:
    node, was, now = _growing(site)
    cap = site.pick(range(was.rows, (was.rows + now.rows + 1) // 2))
    story = "Ordinary growth passed a fixed row count"
    return _planted(site, node, "has_a_plausible_size", "count(*) as n", f"having count(*) > {cap}", story)


def _outgrown_limit(site: Site, *, of_time: bool) -> Change:
    node, was, now = _growing(site)
    column = site.pick(
        old
        for old, new in zip(was.columns, now.columns, strict=False)
        if old.filled and new.filled and old.name == new.name
        if (old.is_time if of_time else old.is_measure) and new.high > old.high
    )
    story = f"Ordinary new rows passed a fixed limit on {column.name}"
    condition = f"where {column.sql} > {literal(column.high)}"
    return _planted(site, node, f"{column.name}_is_in_range", "*", condition, story)


def outgrown_date(site: Site) -> Change:
    return _outgrown_limit(site, of_time=True)


def outgrown_maximum(site: Site) -> Change:
    return _outgrown_limit(site, of_time=False)


def outgrown_list(site: Site) -> Change:
    node, was, now = _growing(site)
    column = site.pick(
        old
        for old, new in zip(was.columns, now.columns, strict=False)
        if old.values and set(old.values) < set(new.values) and not old.is_measure
    )
    story = f"Ordinary new rows brought a {column.name} that a fixed list lacks"
    condition = f"where {column.sql} not in ({literals(column.values)})"
    return _planted(site, node, f"{column.name}_is_known", "*", condition, story)
