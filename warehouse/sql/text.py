"""Names and values as SQL text. Anything that comes from a user's project passes through here."""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from sqlglot import exp

DIALECT = "duckdb"
INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")

_KEPT_OR_INVISIBLE = re.compile(
    r"""(?P<kept>--[^\r\n]*|/\*.*?\*/|\b[eE]'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\2)|"""
    + INVISIBLE.pattern,
    re.DOTALL,
)


@lru_cache(maxsize=8192)
def ident(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(DIALECT)


def plain_spaces(sql: str) -> str:
    """The SQL with a space for each invisible character that DuckDB reads as one, and sqlglot as a letter.

    dbt keeps a file's byte order mark in the SQL that it compiles.
    """
    if not INVISIBLE.search(sql):
        return sql
    return _KEPT_OR_INVISIBLE.sub(lambda found: found["kept"] or " ", sql)


def idents(names: Iterable[str]) -> str:
    return ", ".join(ident(name) for name in names)


def literal(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float | Decimal) and math.isfinite(value):
        return str(value)
    if isinstance(value, datetime):
        return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat(' ')}'"
    if isinstance(value, date):
        return f"DATE '{value.isoformat()}'"
    return exp.Literal.string(str(value)).sql(DIALECT)


def literals(values: Iterable[object]) -> str:
    return ", ".join(literal(value) for value in values)
