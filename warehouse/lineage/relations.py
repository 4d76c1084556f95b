"""The FROM clause: tables, subqueries, table functions, pivots and the joins between them."""

from dataclasses import replace
from functools import partial

from sqlglot import exp

from rootcase.warehouse.lineage.expressions import value_of
from rootcase.warehouse.lineage.joins import joins_in, pair_up
from rootcase.warehouse.lineage.scope import Scope, Source
from rootcase.warehouse.lineage.values import NOTHING, Table, Untraceable, Value, merge


def add_relation(node: exp.Expr, scope: Scope) -> None:
    """Brings a relation into scope, with any that are joined to it inside its brackets."""
    inner = node.this
    if isinstance(node, exp.Subquery) and not node.alias and _is_bracketed_join(inner):
        add_relation(inner, scope)
    else:
        alias = node.args.get("alias")
        names = [column.name.lower() for column in alias.columns] if alias else []
        table, name = _table(node, scope).renamed(names), node.alias_or_name
        for pivot in node.args.get("pivots") or ():
            table = pivoted(pivot, name, table, scope).renamed([n.lower() for n in pivot.alias_column_names])
            name = pivot.alias or name
        scope.add(name, table)
    if not isinstance(node, exp.Select):
        for join in node.args.get("joins") or ():
            add_join(join, scope)


def _is_bracketed_join(node: exp.Expr) -> bool:
    return isinstance(node, exp.Table | exp.Subquery) and bool(node.args.get("joins"))


def _table(node: exp.Expr, scope: Scope) -> Table:
    if isinstance(node, exp.Lateral):
        return _table(node.this, scope)
    if isinstance(node, exp.Subquery):
        return scope.trace.bind(node.this, scope)
    if isinstance(node, exp.Values):
        return scope.trace.bind(node, scope)
    if isinstance(node, exp.Table):
        if isinstance(node.this, exp.Identifier):
            known = None if node.db else scope.tables.get(node.name.lower())
            return known or Table(rest=NOTHING)
        node = node.this
    if not isinstance(node, exp.Func | exp.Dot):
        raise Untraceable(f"it selects from a {node.key}")
    arguments = value_of(node, scope).computed()
    scope.rows.steers |= arguments.refs
    if isinstance(node, exp.GenerateSeries):
        return Table({"range" if node.args.get("is_end_exclusive") else "generate_series": arguments})
    if isinstance(node, exp.Unnest | exp.Explode) and node.alias_column_names:
        return Table({"unnest": arguments})
    return Table(rest=arguments)


def add_join(join: exp.Join, scope: Scope) -> None:
    earlier, start = scope.visible, len(scope.sources)
    add_relation(join.this, scope)
    joined = scope.sources[start:]
    filters_only = join.kind in ("SEMI", "ANTI")
    raw = not filters_only and join.method != "ASOF"
    names = [name.name.lower() for name in join.args.get("using") or ()]
    if join.method == "NATURAL":
        names = [n for source in joined for n in source.table.columns if scope.column(n, earlier)]
    if names:
        _join_using(names, earlier, joined, join, scope, raw=raw)
    if condition := join.args.get("on"):
        value = value_of(condition, scope)
        scope.rows.steers |= value.refs
        raw = raw and not value.rank
        found = joins_in(condition, partial(value_of, scope=scope), lambda _: raw, flip=join.side == "RIGHT")
        scope.rows.joins |= dict.fromkeys(found)
    for source in joined:
        source.visible = not filters_only
        source.matched = bool(names or condition)


def _join_using(
    names: list[str], earlier: list[Source], joined: list[Source], join: exp.Join, scope: Scope, *, raw: bool
) -> None:
    pairs = []
    for name in names:
        left = scope.column(name, earlier) or scope.unlisted(name, earlier)
        right = next((v for source in joined if (v := source.column(name))), None)
        right = right or scope.unlisted(name, joined)
        scope.compare(left, right)
        scope.rows.steers |= left.refs | right.refs
        scope.shared[name] = {"RIGHT": right, "FULL": merge([left, right])}.get(join.side, left)
        pairs.append((right, left) if join.side == "RIGHT" else (left, right))
        for source in joined:
            source.hidden.add(name)
    if join.method == "ASOF":
        pairs.pop()  # the last column is the inequality
    scope.rows.joins |= dict.fromkeys(pair_up(pairs, raw=raw))


def pivoted(pivot: exp.Expr, alias: str, table: Table, outer: Scope) -> Table:
    """PIVOT and UNPIVOT. The data can name the new columns, so they all get the same lineage."""
    scope = outer.nested()
    scope.add(alias, table)
    fields = pivot.args.get("fields") or []
    if pivot.args.get("unpivot"):
        moved = [item for field in fields for item in field.expressions] if fields else pivot.expressions
        values, headings = merge(value_of(item, scope) for item in moved).computed(), NOTHING
        parts = moved
    else:
        measures = pivot.expressions if fields else pivot.args.get("using") or []
        spread = fields or pivot.expressions
        values = merge(value_of(item, scope) for item in measures).computed()
        headings = merge(value_of(item, scope) for item in spread).steering()
        parts = [*measures, *spread]
    used = {column.name.lower() for part in parts for column in part.find_all(exp.Column)}
    kept: dict[str, Value] = {name: value for name, value in table.columns.items() if name not in used}
    if group := pivot.args.get("group"):
        kept = {key.alias_or_name.lower(): value_of(key, scope) for key in group.expressions}
    scope.rows.steers |= values.refs if pivot.args.get("unpivot") else merge(kept.values()).refs
    rest = merge([values, headings, table.rest or NOTHING])
    columns = {name: value.deduplicated() for name, value in kept.items()}
    return Table(columns, scope.rows, rest=replace(rest, aggregate=False))
