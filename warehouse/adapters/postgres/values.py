"""The engine's expressions in PostgreSQL."""

import re
from collections.abc import Callable
from typing import Any

from sqlglot import exp

from rootcase.warehouse.adapters.postgres import casts, functions
from rootcase.warehouse.adapters.postgres.scope import Scope, name_sql, only, refusal
from rootcase.warehouse.adapters.postgres.types import Type
from rootcase.warehouse.sql.text import ident, literal

_OPERATORS: dict[type, str] = {
    **{exp.And: "AND", exp.Or: "OR", exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.DPipe: "||"},
    **{exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="},
    **{exp.NullSafeEQ: "IS NOT DISTINCT FROM", exp.NullSafeNEQ: "IS DISTINCT FROM"},
}
_DIVISIONS: dict[type, str] = {
    exp.Div: "(CAST({0} AS DOUBLE PRECISION) / nullif({1}, 0))",
    exp.IntDiv: "CAST(div(CAST({0} AS NUMERIC), nullif({1}, 0)) AS BIGINT)",
    exp.Mod: "({0} % nullif({1}, 0))",
}
_MICROS_PER = {"second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6, "day": 86400 * 10**6}
_MICROS_OF_YEARS_1_TO_9999 = "BETWEEN -62135596800000000 AND 253402300799999999"


def value(node: exp.Expr, scope: Scope) -> str:
    if operator := _OPERATORS.get(type(node)):
        return f"{value(node.this, scope)} {operator} {value(node.expression, scope)}"
    if division := _DIVISIONS.get(type(node)):
        return division.format(value(node.this, scope), value(node.expression, scope))
    if write := _WRITERS.get(type(node)):
        return write(node, scope)
    raise refusal(node)


def values(nodes: list[exp.Expr], scope: Scope) -> str:
    return ", ".join(value(node, scope) for node in nodes)


def read(column: str, kind: Type) -> str:
    return f"CAST({column} AS {kind.read_as})" if kind.read_as else column


def is_aggregate(node: exp.Expr) -> bool:
    calls = (each for each in node.walk(prune=lambda n: isinstance(n, exp.Query | exp.Window)))
    known = functions.SAME_AGGREGATES | functions.AGGREGATES.keys()
    return any(isinstance(each, exp.Anonymous) and each.name.lower() in known for each in calls)


def _operand(node: exp.Expr, scope: Scope) -> str:
    loose = isinstance(node, exp.Binary | exp.Not | exp.Predicate)
    return f"({value(node, scope)})" if loose else value(node, scope)


def _column(node: exp.Column, scope: Scope) -> str:
    only(node, "this", "table")
    if not node.this.args.get("quoted") and node.name in scope.verbatim:
        return scope.verbatim[node.name]
    table = f"{name_sql(node.args['table'])}." if node.table else ""
    if found := scope.find(node.table, node.name):
        return read(
            table + (name_sql(node.this) if found[0] == node.name.lower() == node.name else ident(found[0])),
            found[1],
        )
    return table + name_sql(node.this)


def _not(node: exp.Not, scope: Scope) -> str:
    if isinstance(node.this, exp.Is):
        return _is(node.this, scope, negated=True)
    return f"NOT {_operand(node.this, scope)}"


def _is(node: exp.Is, scope: Scope, *, negated: bool = False) -> str:
    word = "IS NOT" if negated != bool(node.args.get("negate")) else "IS"
    return f"{_operand(node.this, scope)} {word} {value(node.expression, scope)}"


def _in(node: exp.In, scope: Scope) -> str:
    only(node, "this", "expressions", "query")
    among = (
        value(node.args["query"], scope) if node.args.get("query") else f"({values(node.expressions, scope)})"
    )
    return f"{_operand(node.this, scope)} IN {among}" if among != "()" else "FALSE"


def _between(node: exp.Between, scope: Scope) -> str:
    only(node, "this", "low", "high")
    return "{} BETWEEN {} AND {}".format(*(_operand(node.args[k], scope) for k in ("this", "low", "high")))


def _like(node: exp.Like | exp.ILike, scope: Scope) -> str:
    word = f"{'NOT ' if node.args.get('negate') else ''}{node.key.upper()}"
    return f"({_operand(node.this, scope)} {word} {_operand(node.expression, scope)} ESCAPE '')"


def _case(node: exp.Case, scope: Scope) -> str:
    parts = [value(node.this, scope)] if node.this else []
    parts += [f"WHEN {value(e.this, scope)} THEN {value(e.args['true'], scope)}" for e in node.args["ifs"]]
    if default := node.args.get("default"):
        parts.append(f"ELSE {value(default, scope)}")
    return f"CASE {' '.join(parts)} END"


def _cast(node: exp.Cast, scope: Scope) -> str:
    if isinstance(node.this, exp.Null) and not casts.is_known(node.to):
        return "CAST(NULL AS TEXT)"  # As the engine reads a column of such a type.
    held, target = value(node.this, scope), casts.type_sql(node.to)
    family = _family(node.this, scope)
    if (isinstance(node.this, exp.Cast) and casts.type_sql(node.this.to) == target) or (
        isinstance(node.this, exp.Column) and (family, target) == ("JSON", "JSONB")
    ):
        return held
    if isinstance(node, exp.TryCast) and not isinstance(node.this, exp.Null):
        return casts.try_cast(held, family, target)
    return f"CAST({held} AS {target})"


def _family(node: exp.Expr, scope: Scope) -> str | None:
    if isinstance(node, exp.Cast):
        return casts.family(casts.type_sql(node.to))
    if isinstance(node, exp.Column):
        found = scope.find(node.table, node.name)
        return casts.family(found[1].name) if found else None
    if isinstance(node, exp.Mul | exp.Div | exp.IntDiv | exp.Mod | exp.Neg) or node.is_number:
        return "number"
    if isinstance(node, exp.Paren | exp.Window):
        return _family(node.this, scope)
    if isinstance(node, exp.Add | exp.Sub):
        # The difference of two times is no time.
        left, right = _family(node.this, scope), _family(node.expression, scope)
        return None if right == "time" else left
    return functions.FAMILIES.get(node.name.lower()) if isinstance(node, exp.Anonymous) else None


def _has_no_scale(node: exp.Expr, scope: Scope) -> bool:
    """Whether it is a `numeric` that keeps as many decimal places as it was given."""
    if isinstance(node, exp.Case):
        arms = [*(arm.args["true"] for arm in node.args["ifs"]), node.args.get("default")]
        return all(_has_no_scale(arm, scope) for arm in arms if arm)
    if isinstance(node, exp.Anonymous) and node.name.lower() == "coalesce":
        return all(_has_no_scale(each, scope) for each in node.expressions)
    if isinstance(node, exp.Column):
        found = scope.find(node.table, node.name)
        return bool(found and found[1].name == "DECIMAL")
    return isinstance(node, exp.Cast) and node.to.is_type("decimal") and not node.to.expressions


def _interval(node: exp.Interval, scope: Scope) -> str:
    if not node.unit:
        return f"CAST({value(node.this, scope)} AS INTERVAL)"
    if node.this.is_string:
        return f"INTERVAL {literal(f'{node.this.name} {node.unit.name}')}"
    return f"({value(node.this, scope)} * INTERVAL {literal(f'1 {node.unit.name}')})"


def _ordered(node: exp.Ordered, scope: Scope) -> str:
    descending, nulls_first = bool(node.args.get("desc")), bool(node.args.get("nulls_first"))
    nulls = "" if descending == nulls_first else f" NULLS {'FIRST' if nulls_first else 'LAST'}"
    return f"{value(node.this, scope)}{' DESC' if descending else ''}{nulls}"


def _at(node: exp.Expr, keys: list[str], operator: str, scope: Scope) -> str:
    document = _operand(node, scope)
    if _family(node, scope) != "JSON":
        document = f"CAST({document} AS JSONB)"
    path = f"ARRAY[{', '.join(map(literal, keys))}]" if keys else "'{}'"
    return f"({document} {operator} {path})"


def _json_path(node: exp.JSONExtract | exp.JSONExtractScalar, scope: Scope) -> str:
    steps = node.expression.expressions[1:]
    if not isinstance(node.expression, exp.JSONPath) or not all(isinstance(s.this, str | int) for s in steps):
        raise refusal("a JSON path")
    operator = "#>" if isinstance(node, exp.JSONExtract) else "#>>"
    return _at(node.this, [str(step.this) for step in steps], operator, scope)


def _merged(document: str, patch: exp.Expr, scope: Scope) -> str:
    """`json_merge_patch` with one key a level, where null takes the key out."""
    if patch.name.lower() != "json_object" or len(patch.expressions) != 2:
        raise refusal("a JSON patch")
    key, inner = value(patch.expressions[0], scope), patch.expressions[1]
    base = f"CASE WHEN jsonb_typeof({document}) = 'object' THEN {document} ELSE '{{}}' END"
    if isinstance(inner, exp.Anonymous) and inner.name.lower() == "json_object":
        held = _merged(f"({document} -> {key})", inner, scope)
    else:
        held = value(inner, scope)
    return f"({base} - {key} || jsonb_strip_nulls(jsonb_build_object({key}, {held})))"


def _call(node: exp.Expr, scope: Scope) -> str:
    tail = ""
    if isinstance(node, exp.Window):
        only(node, "this", "partition_by", "order", "over")
        parts = [f"PARTITION BY {values(by, scope)}"] if (by := node.args.get("partition_by")) else []
        parts += [f"ORDER BY {values(order.expressions, scope)}"] if (order := node.args.get("order")) else []
        node, tail = node.this, f" OVER ({' '.join(parts)})"
    if isinstance(node, exp.Filter):
        node, tail = node.this, f" FILTER (WHERE {value(node.expression.this, scope)}){tail}"
    if not isinstance(node, exp.Anonymous):
        raise refusal(node)
    name, given = node.name.lower(), list(node.expressions)
    if not tail and (special := _special(name, given, scope)):
        return special
    if name in functions.SAME or name in functions.SAME_AGGREGATES:
        return f"{name}({values(given, scope)}){tail}"
    arguments = [_operand(each, scope) for each in given]
    if name.startswith("regexp_") and given[1].is_string:
        arguments[1] = functions.pattern(given[1].name)
    known = functions.AGGREGATES if tail else functions.AGGREGATES | functions.SCALARS
    template = known.get(f"{name}/{len(given)}") or known.get(name)
    if (
        template is None
        or f"{{{len(given)}}}" in template
        or (given and f"{{{len(given) - 1}}}" not in template)
    ):
        raise refusal(f"the function {name} with {len(given)} arguments")
    return template.format(*arguments, tail=tail)


def _special(name: str, given: list[exp.Expr], scope: Scope) -> str | None:
    """The calls that depend on how their arguments are written."""
    if name == "hash":
        # 1.50 must hash as 1.5 does.
        cells = (
            f"trim_scale({value(e, scope)})" if _has_no_scale(e, scope) else value(e, scope) for e in given
        )
        return f"(hashtextextended(CAST(ROW({', '.join(cells)}) AS TEXT), 0) & {2**63 - 1})"
    if name == "printf" and (digits := re.fullmatch(r"%\.(\d+)g", given[0].name)):
        return f"to_char({value(given[1], scope)}, '9.{'9' * (int(digits[1]) - 1)}EEEE')"
    if name == "json_extract_string" and given[1].is_string and given[1].name.startswith("/"):
        keys = [key.replace("~1", "/").replace("~0", "~") for key in given[1].name.split("/")[1:]]
        return _at(given[0], keys, "#>>", scope)
    if name == "json_merge_patch":
        return _merged(value(given[0], scope), given[1], scope)
    if name == "try_strptime":
        return casts.try_strptime(value(given[0], scope), [each.name for each in given[1].expressions])
    if name == "try" and given[0].name.lower() == "make_timestamp":
        moment = functions.SCALARS["make_timestamp/1"]
        return casts.let(
            _operand(given[0].expressions[0], scope),
            lambda micros: (
                f"CASE WHEN {micros} {_MICROS_OF_YEARS_1_TO_9999} THEN {moment.format(micros)} END"
            ),
        )
    if name == "date_diff" and (unit := given[0].name.lower()) in _MICROS_PER:
        start, end = (f"date_trunc('{unit}', CAST({value(each, scope)} AS TIMESTAMP))" for each in given[1:])
        return f"CAST(extract(epoch FROM {end} - {start}) / {_MICROS_PER[unit] // 10**6} AS BIGINT)"
    if name == "list_transform" and isinstance(given[1], exp.Lambda):
        item, body = name_sql(given[1].expressions[0]), value(given[1].this, scope)
        return f"ARRAY(SELECT {body} FROM unnest({value(given[0], scope)}) AS _items({item}))"
    return None


def _trim(node: exp.Trim, scope: Scope) -> str:
    name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.args.get("position") or "", "btrim")
    return f"{name}({values([each for each in (node.this, node.expression) if each], scope)})"


_WRITERS: dict[type, Callable[[Any, Scope], str]] = {
    exp.Column: _column,
    exp.Identifier: lambda node, _: name_sql(node),
    exp.Literal: lambda node, _: literal(node.name) if node.is_string else node.name,
    exp.Null: lambda *_: "NULL",
    exp.Boolean: lambda node, _: literal(node.this),
    exp.Star: lambda *_: "*",
    exp.Paren: lambda node, scope: f"({value(node.this, scope)})",
    exp.Tuple: lambda node, scope: f"({values(node.expressions, scope)})",
    exp.Array: lambda node, scope: f"ARRAY[{values(node.expressions, scope)}]",
    exp.Neg: lambda node, scope: (
        f"-{value(node.this, scope)}"
        if node.this.is_number and not isinstance(node.this, exp.Neg)
        else f"-({value(node.this, scope)})"
    ),
    exp.Distinct: lambda node, scope: f"DISTINCT {values(node.expressions, scope)}",
    exp.Subquery: lambda node, scope: scope.query(node, scope),
    exp.Exists: lambda node, scope: scope.query(node, scope),
    exp.Extract: lambda node, scope: f"extract({name_sql(node.this)} FROM {value(node.expression, scope)})",
    exp.Not: _not,
    exp.Is: _is,
    exp.In: _in,
    exp.Between: _between,
    exp.Case: _case,
    exp.Interval: _interval,
    exp.Ordered: _ordered,
    exp.Trim: _trim,
    **dict.fromkeys((exp.Like, exp.ILike), _like),
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    **dict.fromkeys((exp.JSONExtract, exp.JSONExtractScalar), _json_path),
    **dict.fromkeys((exp.Anonymous, exp.Filter, exp.Window), _call),
}
