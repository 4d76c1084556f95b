"""Tracing a whole query in one pass: CTEs, set operations and the clauses of a SELECT."""

from dataclasses import replace
from functools import partial

from sqlglot import ErrorLevel, exp

from rootcase.warehouse.lineage.expressions import matching_columns, value_of
from rootcase.warehouse.lineage.joins import joins_in
from rootcase.warehouse.lineage.relations import add_join, add_relation, pivoted
from rootcase.warehouse.lineage.scope import Scope, Source
from rootcase.warehouse.lineage.values import (
    NOTHING,
    Place,
    Rows,
    Table,
    Untraceable,
    Value,
    merge,
    name_columns,
)
from rootcase.warehouse.sql.text import DIALECT


def bind(query: exp.Expr, outer: Scope) -> Table:
    scope = outer.nested()
    if ctes := query.args.get("with_"):
        for cte in ctes.expressions:
            table = _cte(cte, scope, recursive=bool(ctes.args.get("recursive")))
            scope.tables = {**scope.tables, cte.alias.lower(): table}
    if isinstance(query, exp.Select):
        return _select(query, scope)
    if isinstance(query, exp.Values):
        rows = [[value_of(cell, scope) for cell in row.expressions or [row]] for row in query.expressions]
        return Table(
            {f"col{i}": merge(cells) for i, cells in enumerate(zip(*rows, strict=False))}, scope.rows
        )
    if isinstance(query, exp.SetOperation):
        table = _set_operation(query, scope)
    elif isinstance(query, exp.Subquery) and not query.args.get("joins"):
        table = bind(query.this, scope)
    elif isinstance(query, exp.Table | exp.Subquery):
        add_relation(query, scope)
        table = _Projection(scope, [exp.Star()]).table()
    elif isinstance(query, exp.Pivot):
        add_relation(query.this, scope)
        table = pivoted(query, query.this.alias_or_name, scope.sources[0].table, scope)
    else:
        raise Untraceable("it is not a SELECT")
    if query.args.get("limit") or query.args.get("offset"):
        scope.add("", table)
        _steer_by(query.args.get("order"), list(table.columns.values()), scope)
        table = replace(table, rows=scope.rows)
    return table


def _cte(cte: exp.CTE, scope: Scope, *, recursive: bool) -> Table:
    name, names, body = cte.alias.lower(), [n.lower() for n in cte.alias_column_names], cte.this.unnest()
    if not (recursive and isinstance(body, exp.Union)):
        return bind(cte.this, scope).renamed(names)
    # Each round can carry a value one column further, so go round until nothing moves.
    table = bind(body.this, scope).renamed(names)
    for _ in range(len(table.columns) + 1):
        previous = table
        table = bind(body, replace(scope, tables={**scope.tables, name: table})).renamed(names)
        if table == previous:
            break
    return table


def _set_operation(query: exp.SetOperation, scope: Scope) -> Table:
    steps = [query]
    while isinstance(steps[-1].this, exp.SetOperation):
        steps.append(steps[-1].this)
    table = bind(steps[-1].this, scope)
    for step in reversed(steps):
        table = _combine(step, table, bind(step.expression, scope))
    return table


def _combine(step: exp.SetOperation, left: Table, right: Table) -> Table:
    rows = Rows()
    rows.absorb(left.rows)
    rows.absorb(right.rows)
    rests = [table.rest for table in (left, right) if table.rest]
    if not isinstance(step, exp.Union):
        columns = left.columns
    elif step.args.get("by_name"):
        columns = {
            name: merge(table.columns.get(name) or table.rest or NOTHING for table in (left, right))
            for name in left.columns | right.columns
        }
    elif rests:  # positions are unknown
        columns = {name: merge([value, right.everything]) for name, value in left.columns.items()}
        rests = [left.rest, right.everything] if left.rest else []
    else:
        # Branches of unequal length mean that one has lost or gained a column, so names say more.
        same_length = len(left.columns) == len(right.columns)
        others = (
            dict(zip(left.columns, right.columns.values(), strict=True)) if same_length else right.columns
        )
        columns = {name: merge([value, others.get(name, NOTHING)]) for name, value in left.columns.items()}
    if step.args.get("distinct") or not isinstance(step, exp.Union):
        rows.steers |= left.everything.refs | right.everything.refs
        columns = {name: value.deduplicated() for name, value in columns.items()}
    stars = left.stars
    if isinstance(step, exp.Union) and len(left.stars) == len(right.stars) == 1:
        stars = (tuple(dict.fromkeys(left.stars[0] + right.stars[0])),)
    return Table(columns, rows, stars, merge(rests) if rests else None)


def _select(query: exp.Select, scope: Scope) -> Table:
    if source := query.args.get("from_"):
        add_relation(source.this, scope)
    for join in query.args.get("joins") or ():
        add_join(join, scope)
    scope.windows = {window.name.lower(): window for window in query.args.get("windows") or ()}
    projection = _Projection(scope, query.expressions)
    outputs = [value for _, value in projection.columns]
    group, distinct = query.args.get("group"), query.args.get("distinct")
    limited = query.args.get("limit") or query.args.get("offset")

    conditions = {key: value_of(query.args.get(key), scope) for key in ("where", "having", "qualify")}
    scope.rows.steers |= merge(conditions.values()).refs
    deduplicates = bool(group or distinct or limited or query.args.get("qualify") or conditions["where"].rank)
    if where := query.args.get("where"):
        collapses = deduplicates or any(v.aggregate for v in outputs) or isinstance(query.parent, exp.Exists)
        is_raw = partial(
            _is_raw, query=query, scope=scope, collapses=collapses, rank=conditions["where"].rank
        )
        scope.rows.joins |= dict.fromkeys(joins_in(where.this, partial(value_of, scope=scope), is_raw))
    if group and group.args.get("all"):
        scope.rows.steers |= merge(value for value in outputs if not value.aggregate).refs
    _steer_by(group, outputs, scope)
    distinct_on = distinct and distinct.args.get("on")
    if distinct and not distinct_on:
        scope.rows.steers |= merge([*outputs, *projection.rests]).refs
    # From here on, an alias hides a column of the same name.
    scope.shared |= scope.aliases
    _steer_by(distinct_on, outputs, scope)
    if limited or distinct_on:
        _steer_by(query.args.get("order"), outputs, scope)
    else:
        value_of(query.args.get("order"), scope)  # it decides no rows, but can name a missing column
    if deduplicates:
        projection.columns = [(name, value.deduplicated()) for name, value in projection.columns]
    return projection.table()


def _is_raw(place: Place, *, query: exp.Select, scope: Scope, collapses: bool, rank: bool) -> bool:
    """Whether a duplicate in the relation that a WHERE equality looks up would repeat rows."""
    depth, position = place
    if depth != scope.depth or rank or scope.sources[position].matched:
        return False
    correlated = position == 0
    return not (correlated and (collapses or query.find_ancestor(exp.In, exp.Exists)))


def _steer_by(clause: exp.Expr | None, outputs: list[Value], scope: Scope) -> None:
    """GROUP BY, DISTINCT ON or ORDER BY, whose keys can be positions or ALL."""
    stack = list(clause.iter_expressions()) if clause else []
    while stack:
        key = stack.pop()
        if isinstance(key, exp.Ordered | exp.Tuple | exp.Rollup | exp.Cube | exp.GroupingSets):
            stack.extend(key.iter_expressions())
        elif isinstance(key, exp.Literal) and key.is_int:
            scope.rows.steers |= merge(outputs[int(key.name) - 1 : int(key.name)]).refs
        elif isinstance(key, exp.Var):
            scope.rows.steers |= merge(outputs).refs
        else:
            scope.rows.steers |= value_of(key, scope).refs


class _Projection:
    """A select list with its stars expanded."""

    def __init__(self, scope: Scope, items: list[exp.Expr]) -> None:
        self.scope = scope
        self.columns: list[tuple[str, Value]] = []
        self.stars: list[tuple[str, ...]] = []
        self.rests: list[Value] = []
        for item in items:
            self._add(item)

    def table(self) -> Table:
        rest = merge(self.rests) if self.rests else None
        return Table(name_columns(self.columns), self.scope.rows, tuple(dict.fromkeys(self.stars)), rest)

    def _add(self, item: exp.Expr) -> None:
        scope = self.scope
        if isinstance(item, exp.Star):
            self._expand(item, scope.visible, list(scope.star()))
        elif isinstance(item, exp.Column) and item.is_star and (source := scope.source(item.table.lower())):
            columns = [(source, name, value.at(source.place)) for name, value in source.table.columns.items()]
            self._expand(item.this, [source], columns)
        elif (choice := _columns_call(item)) and not item.alias:
            for name, value in list(matching_columns(choice, scope)):
                scope.expanding = value
                self.columns.append((name, value_of(item, scope)))
            scope.expanding = None
            self.rests += [source.table.rest for source in scope.visible if source.table.rest]
        elif choice or _is_many_columns(item):
            self.rests.append(value_of(item, scope).computed())
        else:
            value = value_of(item, scope)
            self.columns.append((_name(item), value))
            if item.alias:
                scope.aliases.setdefault(item.alias.lower(), value)

    def _expand(
        self, star: exp.Expr, sources: list[Source], columns: list[tuple[Source, str, Value]]
    ) -> None:
        excluded = {(c.text("table").lower(), c.name.lower()) for c in star.args.get("except_") or ()}
        replaced = {r.alias.lower(): value_of(r, self.scope) for r in star.args.get("replace") or ()}
        renamed = {r.this.name.lower(): r.alias.lower() for r in star.args.get("rename") or ()}
        present = {name for _, name, _ in columns}
        absent = [n for n in (*(n for _, n in sorted(excluded)), *replaced, *renamed) if n not in present]
        unlisted = [(sources[0], name, self.scope.unlisted(name, sources)) for name in absent if sources]
        for source, name, value in columns + unlisted:
            if ("", name) not in excluded and (source.alias, name) not in excluded:
                self.columns.append((renamed.get(name, name), replaced.get(name, value)))
        for source in sources:
            self.stars += source.table.stars
            if source.table.rest:
                self.rests.append(source.table.rest)


def _columns_call(item: exp.Expr) -> exp.Expr | None:
    """The COLUMNS(...) that repeats this item, once for each column."""
    nodes = item.walk(prune=lambda node: isinstance(node, exp.Query))
    return next((n for n in nodes if isinstance(n, exp.Columns) and not n.args.get("unpack")), None)


def _is_many_columns(item: exp.Expr) -> bool:
    """A struct spread with `.*` or an unnamed UNNEST, or a star with a pattern: `* LIKE 'a%'`."""
    if isinstance(item, exp.Not):
        item = item.this
    return (
        isinstance(item, exp.Explode | exp.Unnest)
        or (isinstance(item, exp.Column | exp.Dot) and item.is_star)
        or (isinstance(item, exp.Predicate) and item.this.is_star and not isinstance(item.this, exp.Query))
    )


def _name(item: exp.Expr) -> str:
    """DuckDB's name for a column. For an expression with no alias, this is close but not always exact."""
    inner = item.unnest() if isinstance(item, exp.Paren) else item
    if isinstance(inner, exp.Alias | exp.Column):
        return inner.alias_or_name.lower()
    if isinstance(inner, exp.Dot) and isinstance(inner.expression, exp.Identifier):
        return inner.name.lower()
    if isinstance(inner, exp.Count) and isinstance(inner.this, exp.Star):
        return "count_star()"
    return item.sql(DIALECT, comments=False, unsupported_level=ErrorLevel.IGNORE).lower()
