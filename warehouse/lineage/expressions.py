"""Which columns feed, steer or are copied by an expression."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from sqlglot import exp

from rootcase.warehouse.lineage.joins import pair_up
from rootcase.warehouse.lineage.scope import Scope
from rootcase.warehouse.lineage.values import NOTHING, Table, Value, merge

# These repeat their first argument. Any other argument only steers.
_COPIES = (
    *(exp.Paren, exp.Alias, exp.Cast, exp.Collate, exp.Trim, exp.Lower, exp.Upper),
    *(exp.DateTrunc, exp.TimestampTrunc, exp.Date, exp.TsOrDsToDate),
    *(exp.Min, exp.Max, exp.AnyValue, exp.First, exp.Last, exp.FirstValue, exp.LastValue),
    *(exp.ArgMin, exp.ArgMax, exp.IgnoreNulls, exp.RespectNulls, exp.Filter, exp.Order),
)
_COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct)
_RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank)
_COMPARES = (
    *(exp.Predicate, exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch, exp.RegexpReplace, exp.Replace),
    *(exp.Contains, exp.StartsWith, exp.EndsWith, exp.ArrayContains, exp.StrPosition, exp.Levenshtein),
)
_COMPARING_FUNCTIONS = frozenset({"prefix", "suffix", "list_has_any", "list_has_all", "list_position"})


def value_of(node: exp.Expr | None, scope: Scope) -> Value:
    if node is None:
        return NOTHING
    rule = _rule(type(node))
    value = rule(node, scope) if rule else _computed(node, scope)
    return replace(value, aggregate=True) if isinstance(node, exp.AggFunc) else value


def _rule(kind: type[exp.Expr]) -> Callable[[exp.Expr, Scope], Value] | None:
    return next((_RULES[base] for base in kind.__mro__ if base in _RULES), None)


def _computed(node: exp.Expr, scope: Scope) -> Value:
    """Everything under the node feeds it. A loop, since generated SQL chains thousands of operators."""
    values, stack = [], list(node.iter_expressions())
    while stack:
        child = stack.pop()
        if _rule(type(child)) or isinstance(child, exp.AggFunc):
            values.append(value_of(child, scope))
        else:
            stack.extend(child.iter_expressions())
    return merge(reversed(values)).computed()


def _others(node: exp.Expr, scope: Scope) -> Value:
    return merge(value_of(child, scope) for child in node.iter_expressions() if child is not node.this)


def _literal(node: exp.Expr, scope: Scope) -> Value:
    return Value(constants=frozenset({node.name}))


def _column(node: exp.Expr, scope: Scope) -> Value:
    assert isinstance(node, exp.Column)
    parts = [part.name.lower() for part in node.parts]
    return scope.resolve(parts[:-1]).computed() if node.is_star else scope.resolve(parts)


def _dot(node: exp.Expr, scope: Scope) -> Value:
    """A field of a struct, or a chained call such as `name.lower()`."""
    names: list[str] = []
    calls = []
    while isinstance(node, exp.Dot):
        if isinstance(node.expression, exp.Identifier):
            names.insert(0, node.expression.name.lower())
        elif not isinstance(node.expression, exp.Star):
            names.clear()
            calls.append(_computed(node.expression, scope))
        node = node.this
    if not isinstance(node, exp.Identifier):
        base = value_of(node, scope)
    elif calls and not names and not scope.find(node.name.lower()):
        base = NOTHING  # the schema of a function
    else:
        base = scope.resolve([node.name.lower(), *names])
    scope.compare(base, *calls)
    return merge([base, *calls]).computed()


def _position(node: exp.Expr, scope: Scope) -> Value:
    position = int(node.name)
    return merge(value for _, _, value in list(scope.star())[position - 1 : position])


def _star(node: exp.Expr, scope: Scope) -> Value:
    return merge(source.table.everything.at(source.place) for source in scope.visible)


def matching_columns(node: exp.Expr, scope: Scope) -> Iterator[tuple[str, Value]]:
    """The columns that COLUMNS(...) picks: all of them, when it uses a lambda or a pattern Python lacks."""
    choice = node.this
    excluded = {column.name.lower() for column in choice.args.get("except_") or ()}
    pattern = ""
    if choice.is_string:
        pattern = choice.name
    elif isinstance(choice, exp.Array) and all(item.is_string for item in choice.expressions):
        pattern = "|".join(f"^{re.escape(item.name)}$" for item in choice.expressions)
    try:
        regex = re.compile(pattern, re.IGNORECASE)
    except re.error:
        regex = re.compile("")
    return ((name, value) for _, name, value in scope.star() if regex.search(name) and name not in excluded)


def _columns(node: exp.Expr, scope: Scope) -> Value:
    return scope.expanding or merge(value for _, value in matching_columns(node, scope)).computed()


def _copy(node: exp.Expr, scope: Scope) -> Value:
    value = merge([value_of(node.this, scope), _others(node, scope).steering()])
    if isinstance(node, exp.Min | exp.Max) and node.expressions:  # max(x, 3) is a list
        return value.computed()
    return value.deduplicated() if isinstance(node, exp.AggFunc) else value


def _either(node: exp.Expr, scope: Scope) -> Value:
    return merge(value_of(child, scope) for child in node.iter_expressions())


def _nullif(node: exp.Expr, scope: Scope) -> Value:
    value, other = value_of(node.this, scope), value_of(node.expression, scope)
    scope.compare(value, other)
    return merge([value, other.steering()])


def _count(node: exp.Expr, scope: Scope) -> Value:
    return NOTHING if isinstance(node.this, exp.Star) else _computed(node, scope).steering()


def _rank(node: exp.Expr, scope: Scope) -> Value:
    return replace(_computed(node, scope).steering(), rank=True)


def _case(node: exp.Expr, scope: Scope) -> Value:
    is_case = isinstance(node, exp.Case)
    branches = node.args["ifs"] if is_case else [node]
    conditions = [value_of(branch.this, scope) for branch in branches]
    if is_case and node.this:
        conditions.append(value_of(node.this, scope))
        scope.compare(*conditions)
    results = [value_of(branch.args.get("true"), scope) for branch in branches]
    results.append(value_of(node.args.get("default" if is_case else "false"), scope))
    scope.compare(*results)  # a constant that stands in for a column is a value of that column
    return merge([merge(conditions).steering(), *results]).computed()


def _window(node: exp.Expr, scope: Scope) -> Value:
    function = value_of(node.this, scope)
    clauses = [_others(node, scope)]
    unused = dict(scope.windows)
    while base := unused.pop(node.text("alias").lower(), None):
        clauses.append(_others(base, scope))
        node = base
    # It counts as an aggregate so that GROUP BY ALL does not take it for a key.
    return replace(merge([function, merge(clauses).steering()]), aggregate=True)


def _within_group(node: exp.Expr, scope: Scope) -> Value:
    """In `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`, x is the value."""
    ordered = merge(value_of(item, scope) for item in node.expression.expressions)
    return merge([value_of(node.this, scope), ordered]).computed()


def _lambda(node: exp.Expr, scope: Scope) -> Value:
    variables = node.expressions if isinstance(node, exp.Lambda) else [node.expression]
    names = [variable.name.lower() for variable in variables]
    outside = value_of(node.args.get("iterator"), scope)
    if isinstance(node, exp.Lambda) and names[0] not in (
        n.name.lower() for n in node.this.find_all(exp.Identifier)
    ):
        outside = scope.find(names[0]) or NOTHING  # f(payload -> '$.a') parses as a lambda
    scope.variables += names
    body, condition = value_of(node.this, scope), value_of(node.args.get("condition"), scope)
    del scope.variables[-len(names) :]
    return merge([outside, body, condition.steering()]).computed()


def _explode(node: exp.Expr, scope: Scope) -> Value:
    value = _computed(node, scope)
    scope.rows.steers |= value.refs
    return value


def _nested(node: exp.Expr, scope: Scope) -> tuple[Table, Value]:
    """A subquery in an expression. What picks its rows steers that expression alone."""
    table = scope.trace.bind(node, scope)
    scope.rows.absorb(table.rows, steers=False)
    return table, Value(steers=frozenset(table.rows.steers))


def _subquery(node: exp.Expr, scope: Scope) -> Value:
    table, rows = _nested(node, scope)
    value = merge([*table.columns.values(), table.rest or NOTHING, rows])
    return replace(value.deduplicated(), places=frozenset(), aggregate=False)


def _exists(node: exp.Expr, scope: Scope) -> Value:
    return _nested(node.this, scope)[1]


def _membership(left: exp.Expr, query: exp.Expr, scope: Scope) -> Value:
    keys = [value_of(key, scope) for key in (left.expressions if isinstance(left, exp.Tuple) else [left])]
    table, rows = _nested(query, scope)
    pairs = list(zip(keys, table.columns.values(), strict=False))
    for pair in pairs:
        scope.compare(*pair)
    scope.rows.joins |= dict.fromkeys(pair_up(pairs, raw=False))
    looked_up = Value(steers=table.everything.refs)
    return merge([*keys, looked_up, rows]).computed()


def _comparison(node: exp.Expr, scope: Scope) -> Value:
    query = node.args.get("query")
    if isinstance(node, exp.EQ | exp.NEQ) and isinstance(node.expression, exp.Any | exp.All):
        query = node.expression.this
    if isinstance(query, exp.Query):
        return _membership(node.this, query, scope)
    values = [value_of(child, scope) for child in node.iter_expressions()]
    scope.compare(*values)
    return merge(values).computed()


def _function(node: exp.Expr, scope: Scope) -> Value:
    return (_comparison if node.name.lower() in _COMPARING_FUNCTIONS else _computed)(node, scope)


_RULES: dict[type, Callable[[exp.Expr, Scope], Value]] = {
    **dict.fromkeys(_COPIES, _copy),
    **dict.fromkeys(_COUNTS, _count),
    **dict.fromkeys(_RANKS, _rank),
    **dict.fromkeys(_COMPARES, _comparison),
    **dict.fromkeys((exp.Literal, exp.RawString, exp.ByteString), _literal),
    **dict.fromkeys((exp.Coalesce, exp.Distinct), _either),
    **dict.fromkeys((exp.Case, exp.If), _case),
    **dict.fromkeys((exp.Lambda, exp.Comprehension), _lambda),
    **dict.fromkeys((exp.Explode, exp.Unnest), _explode),
    exp.Anonymous: _function,
    exp.Column: _column,
    exp.Columns: _columns,
    exp.Dot: _dot,
    exp.Exists: _exists,
    exp.Nullif: _nullif,
    exp.PositionalColumn: _position,
    exp.Query: _subquery,
    exp.Star: _star,
    exp.Window: _window,
    exp.WithinGroup: _within_group,
}
