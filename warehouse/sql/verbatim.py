"""Marks the user's own SQL inside the engine's, so that a warehouse translates only the engine's.

A mark is a comment. It reaches to the end of the bracket that it is in, or of the text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.warehouse.sql.text import DIALECT

QUERY = "/* as written */"
VALUE = "/* value as written */"

_TOKEN = re.compile(
    r"""(?<![\w$])[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*"""
    r"|(?<![\w$])\$(?P<tag>[^\W\d]\w*|)\$.*?\$(?P=tag)\$|/\*|[()]",
    re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Span(NamedTuple):
    start: int
    end: int
    is_query: bool


def query(sql: str, dialect: str) -> str:
    return sql if dialect == DIALECT else f"{QUERY} {sql}"


def value(sql: str, dialect: str) -> str:
    return sql if dialect == DIALECT else f"({VALUE} {sql}\n)"


def select_problem(sql: str, dialect: str) -> str | None:
    """Why the user's SQL is not one SELECT, as far as can be told without the warehouse."""
    try:
        trees = [tree for tree in sqlglot.parse(sql, dialect) if tree]
    except (SqlglotError, RecursionError):
        return "it does not parse"
    selects = len(trees) == 1 and isinstance(trees[0], exp.Query) and not trees[0].find(exp.DML, exp.Into)
    return None if selects else "exactly one SELECT is allowed"


def spans(sql: str) -> Iterator[Span]:
    """The outermost marked stretches. A mark inside a string or another comment is none."""
    start, depth, position = None, 0, 0
    while found := _TOKEN.search(sql, position):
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
