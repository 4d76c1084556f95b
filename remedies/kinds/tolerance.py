"""Gives an exact comparison in a test's source a tolerance for rounding."""

import re

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from rootcase.proof.compare.limits import TOLERANCE
from rootcase.remedies.draft import NoPatch
from rootcase.remedies.editing.jinja import found_once
from rootcase.warehouse.sql.tree import Expr

_TOLERANT: dict[type[Expr], tuple[str, str]] = {
    exp.NEQ: ("<>|!=", "abs({a} - {b}) > {margin}"),
    exp.EQ: ("==?", "abs({a} - {b}) <= {margin}"),
    exp.GT: (">", "{a} - {b} > {margin}"),
    exp.GTE: (">=", "{a} - {b} >= -{margin}"),
    exp.LT: ("<", "{a} - {b} < -{margin}"),
    exp.LTE: ("<=", "{a} - {b} <= {margin}"),
    exp.NullSafeNEQ: (
        r"is\s+distinct\s+from",
        "coalesce(abs({a} - {b}) > {margin}, {a} is distinct from {b})",
    ),
}


def with_tolerance(source: str, compiled: str, dialect: str, summary: str) -> str:
    """`summary` is the cause's, which quotes the comparison."""
    comparison = _comparison(compiled, dialect, summary)
    operator, tolerant = _TOLERANT[type(comparison)]
    left, right = (_spelling(side, dialect) for side in (comparison.this, comparison.expression))
    found = found_once(source, rf"(?P<a>{left})\s*(?:{operator})\s*(?P<b>{right})", "the comparison")
    b = f"({found['b']})" if isinstance(comparison.expression, exp.Binary | exp.Neg) else found["b"]
    margin = f"{TOLERANCE:g} * greatest(abs({found['a']}), 1)".replace("e-0", "e-", 1)
    return source[: found.start()] + tolerant.format(a=found["a"], b=b, margin=margin) + source[found.end() :]


def _comparison(compiled: str, dialect: str, summary: str) -> Expr:
    try:
        filters = parse_one(compiled, dialect=dialect).find_all(exp.Where, exp.Having)
    except SqlglotError:
        raise NoPatch("the test's SQL could not be read") from None
    found = {each for part in filters for each in part.find_all(*_TOLERANT)}
    quoted = {each for each in found if f"`{each.transform(_bare).sql(dialect)}`".lower() in summary.lower()}
    if len(quoted or found) != 1:
        raise NoPatch("the comparison is not written just once in the test")
    return (quoted or found).pop()


def _bare(node: Expr) -> Expr:
    return exp.column(node.name) if isinstance(node, exp.Column) else node


def _spelling(side: Expr, dialect: str) -> str:
    """A pattern for the expression, with any white space."""
    return r"\s*".join(map(re.escape, re.findall(r"\w+|\S", side.sql(dialect, comments=False))))
