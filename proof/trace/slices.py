"""Carries a check's failing rows up through the steps of the SQL, as semi-joins that run in the warehouse.

In models, filters are left out and inner joins are read as outer ones. A slice then also holds the rows that
should have fed the failing rows, and were dropped on the way.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from sqlglot import exp

from rootcase.cases.models.finding import Check, Slice
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.trace.steps import Source, Step, Steps, Stored, aliases, conjuncts, equalities, per_row
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.tree import (
    Expr,
    all_of,
    any_of,
    column,
    numbered,
    stacked,
    text_key,
    tree,
    written,
)

MAX_KEY_COLUMNS = 6
MAX_LISTED = 1000
MAX_CHAINED = 40
"""Steps in one statement, past which it takes longer to plan than its keys do to fetch."""


@dataclass(frozen=True)
class Want:
    """The rows of a source whose columns hold one of some keys."""

    rows: Expr
    keys: dict[str, Expr]
    """For each of the source's columns, its counterpart in `rows`."""
    only: Expr | None = None
    """Which of `rows` count."""
    wide: bool = False
    """A window's value matters below, so the rest of its partition does too."""
    listed: list[dict[Expr, str]] | None = None
    """The keys themselves, as text, where they were fetched."""


class Trace:
    """A source with no wants is wanted whole."""

    def __init__(self, inquiry: Inquiry, steps: Steps, check: Check) -> None:
        self.steps = steps
        self.check = check
        self.visited: list[Step] = []
        """The steps between the check and its origins, the nearest to the check first."""
        self.slices: dict[str, Slice] = {}
        self._inquiry = inquiry
        self._wants: dict[Source, list[Want]] = defaultdict(list)
        large = any(table.is_large for table in inquiry.tables.values())
        self._lists_keys = large or not inquiry.session.warehouse.adapter.shares_ctes
        above = [
            node
            for node in reversed(inquiry.path)
            if node.id in inquiry.reads[check.id] and node.id != check.id
        ]
        subject = inquiry.replayer.subject(check)
        if subject.spec and subject.spec.fixtures is not None:
            return
        if subject.spec and inquiry.replayer.run(subject).rows:
            self._follow(steps.of(check.id, subject.template))
        for node in above:
            own, source = steps.of(node.id), steps.source(node.id)
            if own and isinstance(source, Stored):
                self._pass(
                    source, own[-1], {name: name for name in own[-1].outputs if self._lasts(source, name)}
                )
            elif node.parents and not own:
                inquiry.limit(
                    f"Rows cannot be followed through {node.label}, so all of its input is suspected."
                )
            self._follow(own)
        self._measure(
            [each for node in above if isinstance(each := steps.source(node.id), Stored) and each.traits]
        )

    def flag(self, asset: str) -> Expr | None:
        """Marks the slice among the asset's rows, named `t`. None when the slice is the whole asset."""
        source, found = self.steps.source(asset), self.slices.get(asset)
        if source is None or found is None or found.whole:
            return None
        return any_of(
            _among(want, {name: column(name) for name in want.keys}, partial(self.steps.type_in, source))
            or tree(
                "{} IN (SELECT k FROM {} AS slice)",
                text_key([column(name) for name in want.keys]),
                self.embedded(_keys(want, list(want.keys))),
            )
            for want in self._wants[source]
        )

    def matches(self, source: Source, alias: str) -> Expr | None:
        """As `flag`, in the project's own SQL, where the source goes by this alias."""
        return _matching(
            self._wants[source],
            {name: _column(name, alias) for name in source.traits},
            partial(self.steps.type_in, source),
        )

    def embedded(self, query: Expr) -> Expr:
        """A query over the steps, as a subquery for the engine's own."""
        return written(verbatim.query(self.steps.sql(query), self.steps.dialect))

    @staticmethod
    def _lasts(source: Stored, name: str) -> bool:
        """A snapshot's earlier versions of a row share only its key with the present one."""
        key = source.node.config.get("unique_key") or ()
        names = [str(each).lower().strip('"') for each in ([key] if isinstance(key, str) else key)]
        return source.node.kind != "snapshot" or name.lower() in names

    def _pass(self, source: Source, to: Source, names: dict[str, str]) -> None:
        for want in self._wants[source]:
            if keys := {names[name]: key for name, key in want.keys.items() if name in names}:
                self._wants[to].append(replace(want, keys=keys))

    def _follow(self, steps: list[Step]) -> None:
        reached = set(steps[-1:])
        for step in (step for step in reversed(steps) if step in reached):
            self.visited.append(step)
            reached.update(
                step.branches, step.inner, (s for s in step.sources.values() if isinstance(s, Step))
            )
            for branch in step.branches:
                by_name = step.query.args.get("by_name")
                names = zip(branch.outputs if by_name else step.outputs, branch.outputs, strict=False)
                self._pass(step, branch, dict(names))
            outside = aliases(step.query) - {
                t.alias_or_name
                for t in step.query.find_all(exp.Table, exp.Subquery, exp.Lateral, exp.Unnest, exp.Values)
            }
            if step.query.args.get("from_") and not outside - {""} and (condition := self._condition(step)):
                self._push(step, condition)

    def _condition(self, step: Step) -> Expr | None:
        """Which of the step's joined input rows matter. None if all do."""
        query, wants, own = step.query, self._wants[step], step.owner == self.check.id
        values = {
            n: v
            for n, v in step.outputs.items()
            if per_row(v) and not query.find(exp.Rollup, exp.Cube, exp.GroupingSets)
        }
        picked = _matching(wants, values, partial(self.steps.type_in, step))
        windows = [each for each in query.find_all(exp.Window) if each.parent_select is query]
        late = own and (query.args.get("having") or query.args.get("qualify"))
        widens = picked and windows and not step.groups and any(want.wide for want in wants)
        if late or widens:
            # The groups or partitions are found first, and then the rows that they are made of.
            shared = step.groups or (windows[0].args.get("partition_by") if windows else None)
            if not shared:
                return None
            found = _from(query, relaxed=not own).select(
                exp.alias_(text_key([e.copy() for e in shared]), "k"), copy=False
            )
            for part in ("group", "having", "qualify") if late else ():
                found.set(part, query.args[part].copy() if query.args.get(part) else None)
            if late and step.groups:
                found.set("group", exp.Group(expressions=[each.copy() for each in step.groups]))
            found.where(all_of([picked, *self._filters(step)]), copy=False)
            picked = tree(
                "{} IN (SELECT k FROM {})", text_key([e.copy() for e in shared]), self.steps.define(found)
            )
        if picked is None and not (own and query.args.get("where")):
            return None
        return all_of([picked, *self._filters(step)])

    def _filters(self, step: Step) -> list[Expr]:
        """A check's own filters say which rows fail. Of a model's, only those that join are kept."""
        found = conjuncts(step.query.args.get("where"))
        joins = [
            each for each in found if isinstance(each, exp.EQ) and per_row(each) and len(aliases(each)) > 1
        ]
        return [each.copy() for each in (found if step.owner == self.check.id else joins)]

    def _push(self, step: Step, condition: Expr) -> None:
        query, wants = step.query, self._wants[step]
        joins = query.args.get("joins") or []
        hidden = {join.alias_or_name for join in joins if join.kind in ("SEMI", "ANTI")}
        wanted = [step.outputs[name] for want in wants for name in want.keys if name in step.outputs]
        clauses = [query.args.get(part) for part in ("where", "having", "qualify")]
        named = [
            *wanted,
            *step.groups,
            *filter(None, clauses),
            *(j.args["on"] for j in joins if j.args.get("on")),
        ]
        used = [each for value in named for each in value.find_all(exp.Column)]
        wide = any(want.wide for want in wants) or any(step.trait_of(each) == "computed" for each in used)
        cells: dict[Expr, Expr] = {}

        def cell(value: Expr) -> Expr:
            return cells.setdefault(value, tree(f"c{len(cells)}"))

        found: list[tuple[Source, dict[str, Expr], Expr | None]] = []
        for alias, source in step.sources.items():
            names = [name for name, trait in source.traits.items() if trait == "grain"]
            names += [each.name for each in used if each.table == alias and step.trait_of(each) == "plain"]
            names = [name for name in dict.fromkeys(names) if name in source.traits][:MAX_KEY_COLUMNS]
            if names and alias not in hidden:
                found.append((source, {name: cell(_column(name, alias)) for name in names}, None))
            for join in joins:
                pairs = [
                    p
                    for p in equalities(conjuncts(join.args.get("on")), alias)
                    if isinstance(p[0], exp.Column)
                ]
                pairs = [pair for pair in pairs if not aliases(pair[1]) & hidden]
                if pairs and (join.alias_or_name == alias or join.side in ("RIGHT", "FULL")):
                    absent = None if alias in hidden else tree("{} IS NULL", cell(pairs[0][0]))
                    found.append((source, {own.name: cell(other) for own, other in pairs}, absent))
        for inner in step.inner:
            found += [
                (source, {n: cell(v) for n, v in keys.items()}, None) for source, keys in _sought(step, inner)
            ]
        picking = {cells.get(each) for each in condition.find_all(exp.Column) if each.table in step.sources}
        if cells:
            select = _from(query, relaxed=step.owner != self.check.id)
            rows = self.steps.define(
                select.select(*numbered(each.copy() for each in cells), copy=False).where(
                    condition, copy=False
                )
            )
            made = [Want(rows, keys, only, wide) for _, keys, only in found]
            if self._lists_keys or len(self.steps.needed(rows)) > MAX_CHAINED:
                harmless = [c for v, c in cells.items() if self.steps.is_harmless(step, v)]
                made = [self._by_picking(each, picking, harmless) for each in self._fetched(made, harmless)]
            for (source, _, _), want in zip(found, made, strict=True):
                self._wants[source].append(want)

    def _by_picking(self, want: Want, picking: set[Expr | None], harmless: list[Expr]) -> Want:
        """Too many rows to list may still be told by the few values that picked them, such as their days."""
        if want.listed is None and want.only is None and picking < {*want.keys.values()} & {*harmless}:
            keys = {name: key for name, key in want.keys.items() if key in picking}
            (fewer,) = self._fetched([replace(want, keys=keys)], list(keys.values()))
            return want if fewer.listed is None else fewer
        return want

    def _fetched(self, wants: list[Want], harmless: list[Expr]) -> list[Want]:
        """Lists few and harmless keys. Where each mention of a CTE is computed anew, a chain of semi-joins
        would otherwise double at every step."""
        counted = [tree("CASE WHEN {} THEN 1 ELSE 0 END", all_of([want.only])) for want in wants]
        cells = numbered([*(text_key([each]) for each in harmless), *counted], "k")
        query = tree("SELECT DISTINCT {} FROM {} LIMIT {}", cells, wants[0].rows, MAX_LISTED + 1)
        try:
            rows = (
                self._inquiry.ask(self.embedded(query), f"keys behind {self.check.id}").rows
                if harmless
                else []
            )
        except QueryError:
            return wants
        listed = []
        for place, want in enumerate(wants, len(harmless)):
            keys = {name: key for name, key in want.keys.items() if key in harmless}
            values = [dict(zip(harmless, row, strict=False)) for row in rows if row[place]]
            listed.append(
                replace(want, keys=keys, listed=values) if keys and len(rows) <= MAX_LISTED else want
            )
        return listed

    def _measure(self, sources: list[Stored]) -> None:
        def counts(source: Stored) -> Expr:
            flag = self.matches(source, "t")
            counted = tree("SELECT count(*) FROM {} AS t", source.table)
            inside = tree("SELECT count(*) FROM {} AS t WHERE {}", source.table, flag) if flag else -1
            return tree("SELECT {}", numbered([sources.index(source), inside, counted]))

        try:
            query = self.embedded(stacked([counts(source) for source in sources])) if sources else None
            rows = self._inquiry.ask(query, f"the slices behind {self.check.id}").rows if query else []
        except QueryError as error:
            if not any(self._wants.values()):
                return
            self._inquiry.limit(
                f"The failing rows of {self.check.name} could not be followed ({error.query_id}), so "
                "whole tables are suspected."
            )
            self._wants.clear()
            self._measure(sources)
            return
        for index, inside, total in sorted(rows):
            asset, whole = sources[index].node.id, not self._wants[sources[index]]
            self.slices[asset] = Slice(
                check=self.check.id, asset=asset, rows=total if inside < 0 else inside, of=total, whole=whole
            )


def _column(name: str, alias: str) -> Expr:
    return exp.column(name, alias, quoted=True)


def _keys(want: Want, names: list[str]) -> Expr:
    key = text_key([want.keys[name] for name in names])
    return tree("SELECT DISTINCT {} AS k FROM {} WHERE {}", key, want.rows, all_of([want.only]))


def _among(want: Want, values: dict[str, Expr], type_of: Callable[[str], str]) -> Expr | None:
    if want.listed is None:
        return None
    keys = sorted({"|".join(row[want.keys[name]] for name in values) for row in want.listed})
    if not keys:
        return exp.false()
    ranges = [
        _range(value, type_of(name), {row[want.keys[name]] for row in want.listed})
        for name, value in values.items()
    ]
    return all_of([*ranges, tree("{} IN ({})", text_key(list(values.values())), keys)])


def _range(value: Expr, kind: str, texts: set[str]) -> Expr | None:
    """A key is matched as text, by which no warehouse can skip partitions. By its range one can."""
    parse = date.fromisoformat if kind == "DATE" else int if kind.endswith(("INT", "INTEGER")) else None
    with suppress(ValueError):
        if parse:
            keys = sorted(map(parse, texts))  # type: ignore[type-var]
            return tree("{} >= {} AND {} <= {}", value.copy(), keys[0], value.copy(), keys[-1])
    return None


def _matching(wants: list[Want], values: dict[str, Expr], type_of: Callable[[str], str]) -> Expr | None:
    tests = [
        _among(want, {name: values[name].copy() for name in names}, type_of)
        or tree("{} IN ({})", text_key([values[name].copy() for name in names]), _keys(want, names))
        for want in wants
        if (names := [name for name in want.keys if name in values])
    ]
    return any_of(tests) if tests else None


def _from(query: exp.Query, *, relaxed: bool) -> exp.Select:
    """A SELECT of nothing yet, over the query's joined inputs."""
    joins = [join.copy() for join in query.args.get("joins") or ()]
    if relaxed:
        joins = [join for join in joins if join.kind not in ("SEMI", "ANTI")]
        for join in (join for join in joins if not join.side and join.args.get("on")):
            join.set("side", "LEFT")
            join.set("kind", None)
    laterals = [each.copy() for each in query.args.get("laterals") or ()]
    return exp.Select(from_=query.args["from_"].copy(), joins=joins, laterals=laterals)


def _sought(step: Step, inner: Step) -> list[tuple[Source, dict[str, Expr]]]:
    """The keys that a step looks for in a subquery: by IN, or by the equalities of a correlated one."""
    found: list[tuple[Source, dict[str, Expr]]] = []
    holder = inner.query.parent.parent if inner.query.parent else None
    if isinstance(holder, exp.In) and per_row(holder.this):
        values = holder.this.expressions if isinstance(holder.this, exp.Tuple) else [holder.this]
        found.append((inner, dict(zip(inner.outputs, values, strict=False))))
    for alias, source in inner.sources.items():
        pairs = equalities(conjuncts(inner.query.args.get("where")), alias)
        outer = step.sources.keys() - inner.sources.keys()
        if keys := {
            own.name: other for own, other in pairs if isinstance(own, exp.Column) and aliases(other) <= outer
        }:
            found.append((source, keys))
    return found
