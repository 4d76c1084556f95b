"""The engine's SELECTs in PostgreSQL. What is not known here is refused, and never guessed at."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import SqlglotError
from sqlglot.parsers.duckdb import DuckDBParser

from rootcase.warehouse.adapters.postgres import types
from rootcase.warehouse.adapters.postgres.lookups import exists, lookup
from rootcase.warehouse.adapters.postgres.readings import share_readings
from rootcase.warehouse.adapters.postgres.scope import Columns, Scope, Source, name_sql, only, refusal
from rootcase.warehouse.adapters.postgres.values import is_aggregate, read, value, values
from rootcase.warehouse.adapters.protocol import Declined
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.text import ident

_CLAUSES = ("with_", "expressions", "distinct", "from_", "joins", "where", "group", "having", "qualify")
_ENDING = ("order", "limit", "offset")


class _Parser(DuckDBParser):
    """Leaves each call under DuckDB's name, and a DECIMAL with no size as it is."""

    FUNCTIONS = {}
    TYPE_CONVERTERS = {}
    FUNCTION_PARSERS = {k: DuckDBParser.FUNCTION_PARSERS[k] for k in ("CAST", "TRY_CAST", "EXTRACT", "TRIM")}
    NO_PAREN_FUNCTION_PARSERS = {"CASE": DuckDBParser.NO_PAREN_FUNCTION_PARSERS["CASE"]}


def translate(sql: str, describe: Callable[[str], Columns]) -> str:
    """The user's own SQL is lifted out first, and put back as it was written."""
    lifted: dict[str, str] = {}
    for span in reversed(list(verbatim.spans(sql))):
        name = f"_verbatim_{'query' if span.is_query else 'value'}_{len(lifted)}"
        lifted[name] = sql[span.start : span.end].rstrip() + "\n"
        sql = f"{sql[: span.start]}{'SELECT ' if span.is_query else ''}{name}{sql[span.end :]}"
    try:
        dialect = DuckDB()
        trees = [tree for tree in _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql) if tree]
        if len(trees) != 1 or not isinstance(trees[0], exp.Query | exp.Describe):
            raise Declined("Exactly one SELECT is allowed.")
        for select in list(trees[0].find_all(exp.Select))[::-1]:
            share_readings(select)
        return _query(trees[0], Scope(describe, _query, lifted))
    except (SqlglotError, RecursionError):  # sqlglot's message quotes the SQL.
        raise refusal("the statement does not parse") from None


def _query(node: exp.Expr, scope: Scope, *, compared: bool = False) -> str:
    """`compared` says that its rows will be compared as a whole."""
    if isinstance(node, exp.Subquery):
        only(node, "this")
        return lookup(node.this, scope, _source) or f"({_query(node.this, scope, compared=compared)})"
    if isinstance(node, exp.Exists):
        return exists(node.this, scope, _source) or f"EXISTS ({_query(node.this, scope)})"
    if isinstance(node, exp.Describe):
        return types.columns_of(_relation(node.this.args["from_"].this))
    if not isinstance(node, exp.Select | exp.SetOperation):
        raise refusal(node)
    if node.expressions and (name := node.expressions[0].name).startswith("_verbatim_query_"):
        return scope.verbatim.get(name) or _select(node, scope.inside(), compared)
    clause, scope = _with(node, scope)
    if isinstance(node, exp.Select):
        return clause + _select(node, scope.inside(), compared)
    return clause + _combined(node, scope, compared) + _ending(node, scope.inside())


def _with(node: exp.Expr, scope: Scope) -> tuple[str, Scope]:
    if not (clause := node.args.get("with_")):
        return "", scope
    only(clause, "expressions")
    defined: list[str] = []
    inner = scope
    for cte in clause.expressions:
        defined.append(f"{_alias(cte.args['alias'])} AS ({_query(cte.this, inner)})")
        inner = replace(scope, ctes=(*scope.ctes, f"WITH {', '.join(defined)}"))
    return f"{inner.ctes[-1]}\n", inner


def _combined(node: exp.SetOperation, scope: Scope, compared: bool) -> str:
    only(node, "with_", "this", "expression", "distinct", *_ENDING)
    operator = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
    compared = compared or operator != "UNION ALL"
    sides = [_query(side, scope, compared=compared) for side in (node.this, node.expression)]
    if not compared and _starts_with_a_table(node):
        sides[1] = _in_own_types(sides[1], [kind for _, kind in scope.columns_of(sides[0])])
    return f"({sides[0]}) {operator} ({sides[1]})"


def _starts_with_a_table(node: exp.Expr) -> bool:
    return (
        _starts_with_a_table(node.this) if isinstance(node, exp.Union) else node.expressions == [exp.Star()]
    )


def _in_own_types(added: str, kinds: list[types.Type]) -> str:
    """Rows that are added to a table hold text where it has an enum, say."""
    if not any(kind.read_as for kind in kinds):
        return added
    cells = (f"CAST(c{i} AS {kind.declared})" if kind.read_as else f"c{i}" for i, kind in enumerate(kinds))
    names = ", ".join(f"c{index}" for index in range(len(kinds)))
    return f"SELECT {', '.join(cells)} FROM ({added}) AS _added({names})"


def _select(node: exp.Expr, scope: Scope, compared: bool) -> str:
    only(node, *_CLAUSES, *_ENDING)
    parts, joins = node.args, node.args.get("joins") or []
    rows = f" FROM {_source(parts['from_'].this, scope).sql}" if parts.get("from_") else ""
    rows += "".join(_join(join, scope) for join in joins)
    lookups: list[str] = []
    if rows and all(join.args.get("on") for join in joins):
        scope = replace(scope, lookups=lookups)
    if distinct := parts.get("distinct"):
        only(distinct)
    cells = [cell for each in node.expressions for cell in _cells(each, scope, compared or bool(distinct))]
    rest = f" WHERE {value(parts['where'].this, scope)}" if parts.get("where") else ""
    if group := parts.get("group"):
        only(group, "expressions", "all")
        keys = [str(index) for index, (_, aggregated) in enumerate(cells, 1) if not aggregated]
        named = ", ".join(keys) if group.args.get("all") else values(group.expressions, scope)
        rest += f" GROUP BY {named or '()'}"
    if having := parts.get("having"):
        rest += f" HAVING {value(having.this, scope)}"
    kept = value(parts["qualify"].this, scope) if parts.get("qualify") else None
    ending, start = _ending(node, scope), "SELECT DISTINCT" if distinct else "SELECT"
    whole_rows = (
        distinct and node.expressions == [exp.Star()] and not (compared or parts.get("order") or kept)
    )
    if whole_rows and (alike := ", ".join(cell for cell, _ in cells)) != "*":
        # Some columns are compared as text, and must still come out in their own types.
        start, cells = f"SELECT DISTINCT ON ({alike})", [("*", False)]
    own = ", ".join(f"{source.alias}.*" for source in scope.sources) if lookups else "*"
    listed = ", ".join(own if cell == "*" else cell for cell, _ in cells)
    rows += "".join(lookups) + rest
    if kept is None:
        return f"{start} {listed}{rows}{ending}"
    inner = f"SELECT {listed}, {kept} AS is_kept{rows}"
    names = ", ".join(ident(name) for name, _ in scope.columns_of(inner)[:-1])
    return f"{start} {names} FROM ({inner}) AS ranked WHERE is_kept{ending}"


def _ending(node: exp.Expr, scope: Scope) -> str:
    order, *bounds = (node.args.get(part) for part in _ENDING)
    ending = f" ORDER BY {values(order.expressions, scope)}" if order else ""
    for word, bound in zip(("LIMIT", "OFFSET"), bounds, strict=True):
        if bound:
            only(bound, "expression")
            ending += f" {word} {value(bound.expression, scope)}"
    return ending


def _cells(node: exp.Expr, scope: Scope, compared: bool) -> list[tuple[str, bool]]:
    """What one item of the list selects, each with whether it is an aggregate."""
    if isinstance(node, exp.Alias):
        return [(f"{value(node.this, scope)} AS {name_sql(node.args['alias'])}", is_aggregate(node))]
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
        only(node.this)
        return [(f"{name_sql(node.args['table'])}.*", False)]
    if not isinstance(node, exp.Star):
        return [(value(node, scope), is_aggregate(node))]
    only(node, "except_", "replace")
    left_out = {each.name.lower() for each in node.args.get("except_") or ()}
    replaced = {each.alias.lower(): each.this for each in node.args.get("replace") or ()}
    grouped = node.parent and node.parent.args.get("group")
    awkward = compared and any(k.read_as for s in scope.sources for _, k in s.by_name.values())
    if not (left_out or replaced or grouped or awkward):
        return [("*", False)]
    if len(scope.sources) != 1:
        raise refusal("* over several relations")
    (source,) = scope.sources
    if (left_out | replaced.keys()) - {name.lower() for name, _ in source.columns}:
        # Naming the column gets the warehouse's own error for it.
        return [(ident(name), False) for name in sorted(left_out | replaced.keys())]
    cells = []
    for name, kind in source.columns:
        column = f"{source.alias}.{ident(name)}"
        if name.lower() in replaced:
            cells.append(
                f"{_replacement(replaced[name.lower()], name, column, kind, scope)} AS {ident(name)}"
            )
        elif name.lower() not in left_out:
            cells.append(read(column, kind) if compared else column)
    return [(cell, False) for cell in cells]


def _replacement(node: exp.Expr, name: str, column: str, kind: types.Type, scope: Scope) -> str:
    """A column that changes only in some rows keeps its own type, and the other rows their exact values."""
    default = node.args.get("default") if isinstance(node, exp.Case) and not node.this else None
    if not (kind.read_as and isinstance(default, exp.Column) and default.name.lower() == name.lower()):
        return value(node, scope)
    arms = (
        f"WHEN {value(arm.this, scope)} THEN CAST({value(arm.args['true'], scope)} AS {kind.declared})"
        for arm in node.args["ifs"]
    )
    return f"CASE {' '.join(arms)} ELSE {column} END"


def _alias(node: exp.Expr) -> str:
    names = ", ".join(map(name_sql, node.args.get("columns") or ()))
    return name_sql(node.this) + (f"({names})" if names else "")


def _relation(node: exp.Expr) -> str:
    if not isinstance(node, exp.Table) or not all(isinstance(part, exp.Identifier) for part in node.parts):
        raise refusal("a relation that is not a table")
    only(node, "this", "db", "catalog", "alias")
    return ".".join(map(name_sql, node.parts))


def _source(node: exp.Expr, scope: Scope) -> Source:
    """Adds a relation to the scope. Before version 16, every subquery needs an alias."""
    given = node.args.get("alias")
    name = f"rows_{len(scope.sources)}"
    alias = _alias(given) if given else name
    if isinstance(node, exp.Subquery):
        only(node, "this", "alias")
        # A sibling is out of its sight, and so is a join that could take its lookups.
        sql = f"({_query(node.this, replace(scope, sources=[], lookups=None))}) AS {alias}"
    elif isinstance(node, exp.Values):
        sql = f"(VALUES {values(node.expressions, scope)}) AS {alias}"
    else:
        sql, name = _relation(node) + (f" AS {alias}" if given else ""), name_sql(node.this)
    describe = scope.describe if node.args.get("db") else scope.columns_of
    source = Source(name_sql(given.this) if given else name, sql, lambda: describe(f"SELECT * FROM {sql}"))
    scope.sources.append(source)
    return source


def _join(node: exp.Join, scope: Scope) -> str:
    only(node, "this", "on", "using", "side", "kind")
    source, using = _source(node.this, scope), ", ".join(map(name_sql, node.args.get("using") or ()))
    if node.kind not in ("", "INNER", "OUTER", "CROSS"):
        raise refusal(f"a {node.kind} JOIN")
    if not (using or node.args.get("on")):
        return f" CROSS JOIN {source.sql}"
    condition = f"USING ({using})" if using else f"ON {value(node.args['on'], scope)}"
    return f" {f'{node.side} JOIN'.strip()} {source.sql} {condition}"
