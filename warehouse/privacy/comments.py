"""Comments can say anything about anyone, so stored code has none."""

import hashlib
import re
from collections import defaultdict
from functools import lru_cache

from sqlglot import tokenize
from sqlglot.errors import TokenError

_IN_SQL = re.compile(r"""'[^']*'|"[^"\n]*"|(?P<comment>--[^\n]*|/\*.*?\*/|\{#.*?#\})""", re.DOTALL)
_IN_PYTHON = re.compile(r"""(?P<comment>#[^\n]*|"{3}.*?"{3}|'{3}.*?'{3})|'[^'\n]*'|"[^"\n]*\"""", re.DOTALL)
_VEIL = re.compile(r"\[comment [0-9a-f]{4}\]")


@lru_cache(maxsize=1024)
def without_comments(sql: str, dialect: str) -> str:
    if "--" not in sql and "/*" not in sql:
        return sql
    try:
        tokens = tokenize(sql, dialect)
    except TokenError:
        return _IN_SQL.sub(lambda found: " " if found["comment"] else found[0], sql)
    parts, end = [], 0
    for token in tokens:
        gap = sql[end : token.start]
        parts += [("\n" * gap.count("\n") or " ") if gap.strip() else gap, sql[token.start : token.end + 1]]
        end = token.end + 1
    return "".join(parts)


def veiled(source: str, *, python: bool = False) -> str:
    """Each comment becomes a mark, which is enough to find it again in a later version and no more."""
    pattern = _IN_PYTHON if python else _IN_SQL
    return pattern.sub(lambda found: _mark(found[0]) if found["comment"] else found[0], source)


def unveiled(text: str, later: str, *, python: bool = False) -> str:
    """With the comments that the later version still has. The others are left out."""
    comments: defaultdict[str, list[str]] = defaultdict(list)
    for found in (_IN_PYTHON if python else _IN_SQL).finditer(later):
        if found["comment"]:
            comments[_mark(found[0])].append(found[0])
    return _VEIL.sub(lambda mark: comments[mark[0]].pop(0) if comments[mark[0]] else "", text)


def _mark(comment: str) -> str:
    return f"[comment {hashlib.sha256(comment.encode(errors='replace')).hexdigest()[:4]}]"
