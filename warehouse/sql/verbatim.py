"""Marks the user's own SQL inside the engine's, so that it runs as it was written.

A mark is a comment. It reaches to the end of the bracket that it is in, or of the text.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import SqlglotError

from rootcase.warehouse.sql.text import DIALECT, ident

QUERY = "/* as written */"
VALUE = "/* value as written */"

_PLAIN, _ESCAPED = r"""'[^']*'|"[^"]*\"""", r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN, _ESCAPING_TOKEN = (
    re.compile(
        rf"""(?<![\w$])[eE]'(?:[^'\\]|\\.|'')*'|{quoted}|`[^`]*`|--[^\n]*"""
        r"|(?<![\w$])\$(?P<tag>[^\W\d]\w*|)\$.*?\$(?P=tag)\$|/\*|[()]",
        re.DOTALL,
    )
    for quoted in (_PLAIN, _ESCAPED)
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_UNREAD = re.compile(rf"{_PLAIN}|`(?P<name>[^`]*)`|(?P<unsized>\bAS DECIMAL\))")
_LIFTED = "_verbatim_"
_STATEMENTS = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command)


class Span(NamedTuple):
    start: int
    end: int
    is_query: bool


def query(sql: str, dialect: str) -> str:
    return sql if dialect == DIALECT else f"{QUERY} {sql}"


def value(sql: str, dialect: str) -> str:
    return sql if dialect == DIALECT else f"({VALUE} {sql}\n)"


def is_marked(text: str) -> bool:
    return text.lstrip().startswith((QUERY, VALUE))


@lru_cache(maxsize=2048)
def select_problem(sql: str, dialect: str, *, strict: bool = True) -> str | None:
    """Why the user's SQL is not one SELECT, as far as can be told without the warehouse.

    Unless `strict`, it need not parse. It must then stay inside the brackets of a subquery, where a warehouse
    takes nothing else.
    """
    problem, depth = "exactly one SELECT is allowed", 0
    try:
        for token in sqlglot.tokenize(sql, dialect):
            depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
            if depth < 0 or token.token_type == TokenType.SEMICOLON:
                return problem
    except SqlglotError:
        return "a quote or comment is not closed"
    try:
        tree = sqlglot.parse_one(sql, dialect)
    except (SqlglotError, RecursionError):
        return "it does not parse" if strict or depth else None
    return None if isinstance(tree, exp.Query) and not tree.find(*_STATEMENTS) else problem


def spans(sql: str, dialect: str = DIALECT) -> Iterator[Span]:
    """The outermost marked stretches. A mark inside a string or another comment is none."""
    escapes = "\\" in Dialect.get_or_raise(dialect).tokenizer_class.STRING_ESCAPES
    start, depth, position = None, 0, 0
    while found := (_ESCAPING_TOKEN if escapes and start is not None else _TOKEN).search(sql, position):
        position = found.end()
        if found[0] == "/*":
            position = _comment_end(sql, position)
            if start is None and sql[found.start() : position] in (QUERY, VALUE):
                start, depth = found.start(), 0
        elif start is not None:
            depth += {"(": 1, ")": -1}.get(found[0], 0)
            if depth < 0:
                yield Span(start, found.start(), sql.startswith(QUERY, start))
                start = None
    if start is not None:
        yield Span(start, len(sql), sql.startswith(QUERY, start))


def _comment_end(sql: str, position: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, position):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)


def parsed(sql: str, dialect: str) -> exp.Expr:
    """The tree of a stored repair or invariant, in which the user's SQL stays text. Raises `SqlglotError`."""
    lifted: list[str] = []
    for span in reversed(list(spans(sql, dialect))):
        lifted.append(sql[span.start : span.end].rstrip() + "\n")
        sql = f"{sql[: span.start]}{'SELECT ' * span.is_query}{_LIFTED}{len(lifted) - 1}{sql[span.end :]}"
    root = exp.Paren(this=sqlglot.parse_one(_UNREAD.sub(_readable, sql), DIALECT))
    for node in list(root.find_all(exp.Column, exp.DataType)):
        if isinstance(node, exp.DataType) and [each.name for each in node.expressions] == ["0"]:
            node.set("expressions", None)
        elif re.fullmatch(rf"{_LIFTED}\d+", node.name) and not node.this.quoted:
            text = lifted[int(node.name.removeprefix(_LIFTED))]
            (node.parent or node if text.startswith(QUERY) else node).replace(exp.Var(this=text))
    tree: exp.Expr = root.this.pop()
    return tree


def _readable(found: re.Match[str]) -> str:
    """Relations stand as dbt wrote them, which may be in backticks. sqlglot would give a DECIMAL a size."""
    return ident(found["name"]) if found["name"] else "AS DECIMAL(0))" if found["unsized"] else found[0]
