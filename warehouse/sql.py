"""Names and values as SQL text. Anything that comes from a user's project passes through here."""

import math
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from sqlglot import exp

DIALECT = "duckdb"


@lru_cache(maxsize=8192)
def ident(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(DIALECT)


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
