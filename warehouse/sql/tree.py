"""Builds queries as sqlglot trees. A value is never pasted into SQL text: it takes the place of a node.

Trees share their parts, so none is changed once it is built.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce

from sqlglot import exp, parse_one

from rootcase.warehouse.sql.text import DIALECT, literal

Expr = exp.Expr
TRUE, FALSE = exp.true(), exp.false()
_SLOT = "__slot_"


def tree(pattern: str, *values: object) -> Expr:
    """The pattern, with each `{}` or `{0}` filled: by a tree, a list of trees, or a constant.

    A slot can stand for a value, for a relation after FROM or JOIN, or for a name after AS.
    """
    root = exp.Paren(this=_parsed(pattern, len(values)).copy())
    for slot in [each for each in root.find_all(exp.Identifier) if each.name.startswith(_SLOT)]:
        value, holder = values[int(slot.name.removeprefix(_SLOT))], slot.parent
        if isinstance(holder, exp.Table) and isinstance(value, Expr):
            source = _bracketed(value)
            holder.replace(type(source)(**{**source.args, "alias": holder.args.get("alias")}))
        elif not isinstance(holder, exp.Column) or holder.table:
            slot.replace(exp.to_identifier(str(value), quoted=True))
        elif isinstance(holder.parent, exp.In) and holder.arg_key != "this" and isinstance(value, exp.Query):
            holder.parent.set("query", _bracketed(value))
            holder.parent.set("expressions", None)
        elif isinstance(value, list | tuple):
            holder.replace([_node(each) for each in value])
        else:
            loose = isinstance(holder.parent, exp.Binary | exp.Unary | exp.Predicate)
            holder.replace(
                _operand(value) if loose and not isinstance(holder.parent, exp.Paren) else _node(value)
            )
    built: Expr = root.this
    return built


@lru_cache(maxsize=4096)
def _parsed(pattern: str, slots: int) -> Expr:
    return parse_one(pattern.format(*(f"{_SLOT}{index}" for index in range(slots))), dialect=DIALECT)


def slots_in(pattern: str) -> Expr:
    """The pattern's tree, with a numbered placeholder for each slot."""

    def marked(node: Expr) -> Expr:
        is_slot = isinstance(node, exp.Column) and node.name.startswith(_SLOT)
        return exp.Placeholder(this=node.name.removeprefix(_SLOT)) if is_slot else node

    return _parsed(pattern, pattern.count("{")).transform(marked)


def _node(value: object) -> Expr:
    if isinstance(value, Expr):
        return _bracketed(value)
    if isinstance(value, str):
        return exp.Literal.string(value)
    if type(value) is int and value >= 0:
        return exp.Literal.number(value)
    return parse_one(literal(value), dialect=DIALECT)


def _bracketed(node: Expr) -> Expr:
    return exp.Subquery(this=node) if isinstance(node, exp.Select | exp.SetOperation) else node


def _operand(value: object) -> Expr:
    node = _node(value)
    loose = isinstance(node, exp.Binary | exp.Not | exp.Neg | exp.Predicate)
    return exp.Paren(this=node) if loose else node


def render(query: Expr) -> str:
    while isinstance(query, exp.Subquery) and not query.alias:
        query = query.this
    query = query.copy()
    for select in query.find_all(exp.Select):
        if not any(
            isinstance(each, exp.Star) for each in select.expressions
        ):  # A join would add columns to it.
            join_lookups(select)
    return query.sql(DIALECT, copy=False)


def lookup(source: Expr, pairs: Sequence[tuple[Expr, Expr]], aggregate: Expr) -> Expr:
    """An aggregate over the rows of `source` whose keys, the second of each pair, equal this row's."""
    keys = [far for _, far in pairs]
    groups = tree("SELECT {}, {} AS v FROM {} AS t GROUP BY {}", numbered(keys, "k"), aggregate, source, keys)
    match = [tree("{} = {}", column(f"k{index}", "other"), near) for index, (near, _) in enumerate(pairs)]
    return tree("SELECT min(other.v) FROM {} AS other WHERE {}", groups, exp.and_(*match, copy=False))


def lookups_in(select: exp.Select) -> list[exp.Select]:
    """Told by their shape, since they also come from stored SQL."""
    inner = select.walk(prune=lambda node: node is not select and isinstance(node, exp.Select))
    found = (each for each in inner if each is not select and isinstance(each, exp.Select))
    return list(filter(is_lookup, found)) if select.args.get("from_") else []


def is_lookup(select: exp.Select) -> bool:
    parts = {part for part, held in select.args.items() if held}
    if parts != {"expressions", "from_", "where"} or not isinstance(select.expressions[0], exp.Min):
        return False
    rows, match = select.args["from_"].this, select.args["where"].this
    if not (isinstance(groups := rows.this, exp.Select) and groups.args.get("group")):
        return False
    keys = [each.this for each in (match.flatten() if isinstance(match, exp.And) else [match])]
    names = [each.name for each in (*keys, select.expressions[0].this) if isinstance(each, exp.Column)]
    return names == groups.named_selects and all(key.text("table") == rows.alias for key in keys)


def join_lookups(select: exp.Select) -> None:
    """Lookups by the same keys share one join, where each subquery would read its source again."""
    joins: dict[tuple[Expr, ...], tuple[str, exp.Subquery, dict[Expr, str]]] = {}
    for each in lookups_in(select):
        rows, match = each.args["from_"].this, each.args["where"].this
        link = (*(rows.this.args.get(part) for part in ("from_", "where", "group")), match)
        _, _, values = joined = joins.setdefault(link, (f"lookup{len(joins)}", rows, {}))
        name = values.setdefault(rows.this.expressions[-1].this, f"looked_up{len(values)}")
        (each.parent or each).replace(column(name, joined[0]))
    for (*_, match), (alias, rows, values) in joins.items():
        groups, on = rows.this, match.copy()
        groups.set("expressions", [*groups.expressions[:-1], *(named(v, n) for v, n in values.items())])
        for pair in on.flatten() if isinstance(on, exp.And) else [on]:
            pair.this.set("table", exp.to_identifier(alias))
        select.append("joins", exp.Join(this=groups.subquery(alias, copy=False), on=on, side="LEFT"))


def written(select: str) -> Expr:
    """A SELECT that is already text, such as the user's own, as a subquery."""
    return exp.Subquery(this=exp.Var(this=f"\n{select}\n"))


def written_value(sql: str) -> Expr:
    return exp.Paren(this=exp.Var(this=sql))


def relation(name: str) -> Expr:
    """A relation by the text that dbt writes for it."""
    return exp.Table(this=exp.Var(this=name))


def cte(name: str) -> Expr:
    return exp.Table(this=exp.to_identifier(name))


def column(name: str, table: str | None = "t") -> Expr:
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier(table))


def named(value: object, name: str) -> Expr:
    return exp.Alias(this=_node(value), alias=exp.to_identifier(name, quoted=True))


def numbered(values: Iterable[object], prefix: str = "c") -> list[Expr]:
    return [named(value, f"{prefix}{index}") for index, value in enumerate(values)]


def cast(value: object, kind: str, *, safe: bool = False) -> Expr:
    """A safe cast gives null where it cannot convert."""
    return (exp.TryCast if safe else exp.Cast)(this=_node(value), to=data_type(kind))


@lru_cache(maxsize=512)
def data_type(kind: str) -> exp.DataType:
    if kind == "DECIMAL":  # sqlglot would give it DuckDB's default size.
        return exp.DataType(this=exp.DataType.Type.DECIMAL)
    return exp.DataType.build(kind, dialect=DIALECT, udt=True)


def all_of(conditions: Iterable[Expr | None]) -> Expr:
    return _connected(exp.And, conditions, TRUE)


def any_of(conditions: Iterable[Expr | None]) -> Expr:
    return _connected(exp.Or, conditions, FALSE)


def _connected(kind: type[Expr], conditions: Iterable[Expr | None], neutral: Expr) -> Expr:
    kept = [each for each in conditions if each is not None and each is not neutral]
    if len(kept) < 2:
        return kept[0] if kept else neutral
    return reduce(lambda left, right: kind(this=left, expression=right), map(_operand, kept))


def unless(condition: Expr) -> Expr:
    """True where the condition is false or null."""
    return tree("NOT coalesce({}, FALSE)", condition)


def count_if(condition: Expr) -> Expr:
    return tree("count(CASE WHEN {} THEN 1 END)", condition)


def no_rows(select: Expr) -> Expr:
    """Its columns and their types, at no cost. It fails where the SELECT could not be planned."""
    return tree("SELECT * FROM {} AS t LIMIT 0", select)


def stacked(selects: Sequence[Expr]) -> Expr:
    """UNION ALL, of selects that have no WITH, ORDER BY or LIMIT."""
    return reduce(lambda above, below: exp.Union(this=above, expression=below, distinct=False), selects)


def with_ctes(select: Expr, ctes: Sequence[tuple[str, Expr]]) -> Expr:
    """The names must need no quotes, since SQL of any dialect may refer to them."""
    if not ctes:
        return select
    defined = [
        exp.CTE(
            this=query.this if isinstance(query, exp.Subquery) else query,
            alias=exp.TableAlias(this=exp.to_identifier(name)),
        )
        for name, query in ctes
    ]
    outer = tree("SELECT * FROM {} AS result", select)
    outer.set("with_", exp.With(expressions=defined))
    return outer


def text_key(values: Sequence[Expr]) -> Expr:
    """One text for several values, in which null equals null, so that any warehouse can hash it."""
    texts = [tree("coalesce(CAST({} AS TEXT), '~')", value) for value in values]
    return reduce(lambda left, right: tree("{} || '|' || {}", left, right), texts)
