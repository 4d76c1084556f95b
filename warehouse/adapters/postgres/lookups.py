"""Correlated subqueries as joins. PostgreSQL would run each of them again for every row."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from rootcase.warehouse.adapters.postgres.scope import Scope, Source
from rootcase.warehouse.adapters.postgres.values import value

AddSource = Callable[[exp.Expr, Scope], Source]


def lookup(node: exp.Expr, scope: Scope, add: AddSource) -> str | None:
    """`(SELECT min(v) FROM (...) AS a WHERE a.key = t.pointer)`."""
    wanted = node.expressions[0] if len(node.expressions) == 1 else None
    if not (isinstance(wanted, exp.Anonymous) and wanted.name.lower() == "min"):
        return None
    return _joined(node, wanted, scope, add)


def exists(node: exp.Expr, scope: Scope, add: AddSource) -> str | None:
    """`EXISTS (SELECT 1 FROM (...) AS a WHERE a.key = t.pointer AND ...)`."""
    if len(node.expressions) != 1 or not node.expressions[0].is_number:
        return None
    found = _joined(node, node.expressions[0], scope, add)
    return found and f"({found} IS NOT NULL)"


def _joined(node: exp.Expr, wanted: exp.Expr, scope: Scope, add: AddSource) -> str | None:
    parts = {part for part, held in node.args.items() if held}
    if scope.lookups is None or parts != {"expressions", "from_", "where"}:
        return None
    rows, condition = node.args["from_"].this, node.args["where"].this
    matches = list(condition.flatten()) if isinstance(condition, exp.And) else [condition]
    outer = {source.alias for source in scope.sources} - {rows.alias}
    if not (isinstance(rows, exp.Subquery) and _tables(wanted) <= {rows.alias, ""}) or not all(
        isinstance(match, exp.EQ)
        and _tables(match.this) == {rows.alias}
        and set() < _tables(match.expression) <= outer
        for match in matches
    ):
        return None
    inner = scope.inside()
    source, numbers = add(rows, inner), range(1, len(matches) + 1)
    keys = ", ".join(f"{value(match.this, inner)} AS _key{n}" for n, match in enumerate(matches, 1))
    grouped = f"SELECT {keys}, {value(wanted, inner)} AS _value FROM {source.sql}"
    pointers = [value(match.expression, replace(scope, lookups=None)) for match in matches]

    def join(name: str) -> str:
        on = " AND ".join(f"{name}._key{n} = {pointer}" for n, pointer in enumerate(pointers, 1))
        return f" LEFT JOIN ({grouped} GROUP BY {', '.join(map(str, numbers))}) AS {name} ON {on}"

    made = scope.lookups
    index = next((i for i, earlier in enumerate(made) if earlier == join(f"lookup_{i}")), len(made))
    if index == len(made):
        made.append(join(f"lookup_{index}"))
    return f"lookup_{index}._value"


def _tables(node: exp.Expr) -> set[str]:
    return {column.table for column in node.find_all(exp.Column)}
