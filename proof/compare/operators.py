"""Joins, windows and tests that take a key to be unique, where sound rows have begun to share it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from rootcase.cases.wording import count, label, listed
from rootcase.proof.change import Change, Detail, History, Repair, Strength
from rootcase.proof.compare.repeats import differences
from rootcase.proof.compare.scene import Scene
from rootcase.proof.trace.steps import Source, Step, Stored, aliases, conjuncts, equalities, per_row
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import TRUE, Expr, all_of, column, count_if, named, text_key, tree

MAX_REPEATED = 0.02
"""Where more of the other keys repeat than this share, the operator was written for several rows a key."""


@dataclass(frozen=True)
class Assumption:
    """That a source of a step has one row for each key, among the rows that pass some filters."""

    step: Step
    alias: str
    keys: list[Expr]
    filters: list[Expr]
    kind: str
    made_true: Callable[[exp.Query], object]
    """Changes a copy of the step so that it sees one row for each key."""


def measure(scene: Scene) -> Iterator[Change]:
    for step in reversed(scene.trace.visited):
        for assumption in (
            *_joins(step),
            *_ranks(step),
            *((*_groups(step), *_counted_windows(step)) if step.owner == scene.check.id else ()),
        ):
            if change := _broken(scene, assumption):
                yield change


def _local(step: Step, alias: str, conditions: list[Expr]) -> list[Expr]:
    found = [*conditions, *conjuncts(step.query.args.get("where"))]
    return [each for each in found if aliases(each) == {alias} and per_row(each)]


def _joins(step: Step) -> Iterator[Assumption]:
    for join in (join for join in step.query.args.get("joins") or () if join.kind not in ("SEMI", "ANTI")):
        conditions = conjuncts(join.args.get("on") or step.query.args.get("where"))
        ranged = any(
            len(aliases(each)) > 1 and not isinstance(each, exp.EQ) for each in conjuncts(join.args.get("on"))
        )
        for alias, source in () if ranged or join.args.get("method") else step.sources.items():
            keys = [own for own, _ in equalities(conditions, alias)]
            grouped = isinstance(source, Step) and source.groups and len(source.groups) <= len(keys)
            if keys and not grouped:
                filters = _local(
                    step, alias, conditions if alias == join.alias_or_name or not join.side else []
                )
                yield Assumption(
                    step, alias, keys, filters, "fan_out", _deduplicating(source, alias, keys, filters)
                )


def _deduplicating(
    source: Source, alias: str, keys: list[Expr], filters: list[Expr]
) -> Callable[[exp.Query], object]:
    def change(query: exp.Query) -> None:
        place = next(t for t in query.find_all(exp.Table) if t.alias == alias and t.parent_select is query)
        first = tree(
            "row_number() OVER (PARTITION BY {0}, {1} ORDER BY {0})",
            [k.copy() for k in keys],
            all_of([each.copy() for each in filters]),
        )
        numbered = exp.select("*", exp.alias_(first, "rootcase_n")).from_(place.copy())
        kept = exp.select(*(exp.column(name, quoted=True) for name in source.traits)).from_(
            numbered.subquery("numbered")
        )
        place.replace(kept.where("rootcase_n = 1").subquery(exp.to_identifier(alias, quoted=True)))

    return change


def _ranks(step: Step) -> Iterator[Assumption]:
    def numbered(query: exp.Query) -> None:
        for rank in list(query.find_all(exp.Rank, exp.DenseRank)):
            rank.replace(exp.RowNumber())

    for window in step.query.find_all(exp.Window):
        order = window.args.get("order")
        keys = [
            *(window.args.get("partition_by") or ()),
            *(each.this for each in (order.expressions if order else ())),
        ]
        used = {alias for key in keys for alias in aliases(key)}
        ranks = isinstance(window.this, exp.Rank | exp.DenseRank) and window.parent_select is step.query
        if (
            ranks
            and len(used) == 1
            and used <= step.sources.keys()
            and all(map(per_row, keys))
            and not step.groups
        ):
            alias = used.pop()
            yield Assumption(step, alias, keys, _local(step, alias, []), "tie", numbered)


def _groups(step: Step) -> Iterator[Assumption]:
    """A test of uniqueness: it groups by a key, and computes nothing but the count of rows."""
    totals = list(step.query.find_all(exp.AggFunc))
    counted = totals and all(
        isinstance(each, exp.Count) and not isinstance(each.this, exp.Distinct) for each in totals
    )
    above = [
        each for each in step.query.find_all(exp.GT, exp.NEQ) if each.expression == exp.Literal.number(1)
    ]
    if counted and step.groups and len(step.sources) == 1 and (above or not step.query.args.get("having")):
        (alias,) = step.sources
        filters = _local(step, alias, [])
        yield Assumption(
            step,
            alias,
            step.groups,
            filters,
            "coarse_grain",
            _deduplicating(step.sources[alias], alias, step.groups, filters),
        )


def _counted_windows(step: Step) -> Iterator[Assumption]:
    for window in step.query.find_all(exp.Window):
        keys = window.args.get("partition_by")
        if (
            isinstance(window.this, exp.Count | exp.RowNumber)
            and keys
            and len(step.sources) == 1
            and not step.groups
        ):
            (alias,) = step.sources
            filters = _local(step, alias, [])
            yield Assumption(
                step,
                alias,
                keys,
                filters,
                "coarse_grain",
                _deduplicating(step.sources[alias], alias, keys, filters),
            )


def _words(values: list[Expr]) -> str:
    return listed(
        list(dict.fromkeys(each.name for value in values for each in value.find_all(exp.Column))), 6
    )


def _stored_behind(source: Source) -> Stored | None:
    while isinstance(source, Step) and len(source.sources) == 1:
        (source,) = source.sources.values()
    return source if isinstance(source, Stored) else None


def _broken(scene: Scene, made: Assumption) -> Change | None:
    inquiry, trace, step = scene.inquiry, scene.trace, made.step
    source = step.sources[made.alias]
    keys = [each.copy() for each in made.keys]
    filled = [tree("{} IS NOT NULL", each.copy()) for each in keys if made.kind == "fan_out"]
    inside = trace.matches(source, made.alias)
    names = list(source.traits)
    cells = [
        named(text_key(keys), "k"),
        named(inside or TRUE, "inside"),
        *(
            named(text_key([exp.column(name, made.alias, quoted=True)]), f"c{index}")
            for index, name in enumerate(names)
        ),
    ]
    select = tree(
        "SELECT {} FROM {} AS {} WHERE {}",
        cells,
        source.table,
        made.alias,
        all_of([*(f.copy() for f in made.filters), *filled]),
    )
    rows, several = trace.embedded(select), tree("n > 1")
    groups = tree(
        "SELECT count(*) AS n, count(CASE WHEN inside THEN 1 END) > 0 AS inside FROM {} AS t GROUP BY k", rows
    )
    counts = [
        count_if(several),
        count_if(tree("n > 1 AND inside")),
        tree("sum(CASE WHEN inside THEN n - 1 END)"),
        tree("sum(n - 1)"),
        count_if(tree("NOT inside")),
        tree("count(*)"),
    ]
    repeated, ours, extra, all_extra, others, total = inquiry.ask(
        tree("SELECT {} FROM {} AS t", counts, groups),
        f"repeated keys that {label(step.owner)} takes to be unique",
    ).one
    if not ours or repeated - ours > MAX_REPEATED * others or (2 * repeated > total and not others):
        return None
    differing = differences(
        inquiry.ask, rows, column("k"), {n: column(f"c{i}") for i, n in enumerate(names)}, column("inside")
    )
    stored = _stored_behind(source)
    origins = {origin.asset for key in made.keys for origin in trace.steps.origins_of(step, key)}
    origins = {asset for asset in origins if asset not in trace.slices or trace.slices[asset].rows}
    table = inquiry.tables.get(next(iter(origins))) if len(origins) == 1 else None
    what, owner, key = (
        stored.node.label if stored else table.label if table else made.alias,
        label(step.owner),
        _words(made.keys),
    )
    operator = {
        "fan_out": f"The join to {what} in {owner}",
        "tie": f"The window that ranks {what} in {owner}",
        "coarse_grain": f"The test {owner}",
    }[made.kind]
    how = f"differ in {listed(differing, 6)}" if differing else "are alike in every column that it selects"
    found = f"{count(ours, 'such key')} now {'has' if ours == 1 else 'have'} several rows, which {how}"
    if repeated > ours:
        found += f" (and {repeated - ours:,} more, outside the failing rows)"
    # Rows with no id of their own are the key's rows, so a second one contradicts the first.
    anonymous = (
        table is not None
        and table.own_id is None
        and (made.kind == "fan_out" or all(table.column(name) in table.quantities for name in differing))
    )
    opening = f"{table.label} has rows that contradict each other. " if table and anonymous else ""
    assumed = f"{operator} assumes one row for each {key}"
    return Change(
        table.id if table and anonymous else step.owner,
        None,
        "conflicting_rows" if anonymous else made.kind,
        f"{opening}{assumed}{', and keeps all that tie' * (made.kind == 'tie')}: {found}",
        f"If the rows are right, have {owner} choose among them, or add "
        f"{listed(differing[:3]) or 'a column'} to its key. If not, correct them at their source.",
        History(Strength.PAST, f"{repeated - ours:,} of the other {others:,} keys repeat."),
        Detail.CHECK if made.kind == "coarse_grain" else Detail.OPERATOR,
        rows=int(all_extra if anonymous else extra),
        probe=_probe(scene, made),
        keys=frozenset(origin for key in made.keys for origin in trace.steps.origins_of(step, key)),
        blunt=made.kind == "coarse_grain",
        may_be_right=not anonymous,
        assumption="" if anonymous else f"{assumed}.",
    )


def _probe(scene: Scene, made: Assumption) -> Repair | None:
    project, changed = scene.inquiry.project, made.step.query.copy()
    node = project.nodes.get(made.step.owner)
    if node is None:
        return None
    made.made_true(changed)
    sql = scene.trace.steps.rewritten(made.step, changed)
    return Repair(
        f"with one row kept for each {_words(made.keys)}", code={node.id: Template.of(sql, node, project)}
    )
