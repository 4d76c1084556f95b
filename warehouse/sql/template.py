"""Compiled SQL, cut at each reference to a project asset so that the asset can be swapped.

This works on tokens, not on a parse tree, so it copes with SQL that sqlglot cannot parse and
leaves the rest of the user's text as it is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.privacy.comments import without_comments
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.text import DIALECT, ident, plain_spaces

EPHEMERAL_PREFIX = "__dbt__cte__"

_ENDS_FROM = frozenset(
    {"select", "where", "group", "having", "order", "limit", "offset", "fetch", "qualify", "window"}
    | {"union", "except", "intersect", "with"}
)
NOT_AN_ALIAS = (
    _ENDS_FROM
    | {"join", "inner", "left", "right", "full", "cross", "natural", "asof", "positional", "semi", "anti"}
    | {"on", "using", "tablesample", "pivot", "unpivot", "at", ")", ",", ""}
)
_TAKES_FROM = frozenset({"extract", "substring", "trim", "overlay"})


class _Reference(NamedTuple):
    asset: str
    text: str
    alias: str | None
    """The name that the SQL knows the relation by, in quotes, when it gives no alias of its own."""
    qualifier: bool = False
    """True for the relation in `schema.table.column`, or for its whole row."""


@dataclass(frozen=True)
class Template:
    parts: tuple[str | _Reference, ...]
    dialect: str = DIALECT
    """The project's for a node's SQL, and the engine's for a rule."""

    @classmethod
    def of(cls, sql: str, node: Node | None, project: Project) -> "Template":
        key = (sql, node and (node.id, node.parents, node.relation))
        if key not in project.templates:
            project.templates[key] = cls._cut(sql, node, project)
        found: Template = project.templates[key]
        return found

    @classmethod
    def _cut(cls, sql: str, node: Node | None, project: Project) -> "Template":
        """SQL that cannot even be tokenized is kept whole, with no assets."""
        sql = without_comments(plain_spaces(sql), project.dialect) if node else plain_spaces(sql)
        dialect = project.dialect if node else DIALECT
        try:
            tokens = list(_tokens(sql if node else _disarmed(sql, project.dialect), project.dialect))
        except TokenError:
            return cls((sql,), dialect)
        while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
            tokens.pop()
        words = [_word(sql, token) for token in tokens]
        dropped = _inlined_ephemerals(tokens, words)
        kept = [i for i in range(len(tokens)) if i not in dropped]
        found = {
            kept[first]: (kept[last], reference)
            for first, last, reference in _references(
                sql, [tokens[i] for i in kept], [words[i] for i in kept], _Assets(node, project)
            )
        }
        parts: list[str | _Reference] = []
        position = 0
        for index in sorted(dropped | found.keys()):
            if index - 1 not in dropped or index in found:
                parts.append(sql[position : tokens[index].start])
            last = index
            if index in found:
                last, reference = found[index]
                parts.append(reference)
            position = tokens[last].end + 1
        parts.append(sql[position : tokens[-1].end + 1] if tokens else "")
        return cls(tuple(parts), dialect)

    @cached_property
    def assets(self) -> frozenset[str]:
        return frozenset(part.asset for part in self.parts if isinstance(part, _Reference))

    def render(self, names: Mapping[str, str]) -> str:
        """The SQL with these assets swapped for the given names, which are SQL."""
        return "".join(part if isinstance(part, str) else _swap(part, names) for part in self.parts)


@lru_cache(maxsize=1024)
def _tokens(sql: str, dialect: str) -> tuple[Token, ...]:
    """Each step of an incident reads the project anew."""
    return tuple(sqlglot.tokenize(sql, dialect))


def _swap(reference: _Reference, names: Mapping[str, str]) -> str:
    name = names.get(reference.asset)
    if name is None:
        return reference.text
    if reference.alias is None:
        return name
    return reference.alias if reference.qualifier else f"{name} AS {reference.alias}"


def _disarmed(rule: str, dialect: str) -> str:
    """As long as the rule, without what the project's dialect would read otherwise than the engine's does."""
    parts, position = [], 0
    for start, end, _ in (*verbatim.spans(rule, dialect), (len(rule), len(rule), False)):
        own = rule[position:start]
        parts += [own if dialect == DIALECT else own.replace("//", "/ ").replace("\\", "_"), rule[start:end]]
        position = end
    return "".join(parts)


def _word(sql: str, token: Token) -> str:
    """A token's first word, with its quotes, so that a string or quoted name is never a keyword."""
    return next(iter(sql[token.start : token.end + 1].lower().split()), "")


def _inlined_ephemerals(tokens: list[Token], words: list[str]) -> set[int]:
    """The tokens of each `__dbt__cte__x AS (...)`, with the comma or WITH that it leaves stranded."""
    dropped: set[int] = set()
    for start, word in enumerate(words):
        if start in dropped or not word.strip('"`').startswith(EPHEMERAL_PREFIX):
            continue
        if words[start + 1 : start + 3] != ["as", "("]:
            continue
        end, depth = start + 2, 1
        while depth and end + 1 < len(tokens):
            end += 1
            depth += {"(": 1, ")": -1}.get(words[end], 0)
        dropped.update(range(start, end + 1))
        if words[end + 1 : end + 2] == [","]:
            dropped.add(end + 1)
            continue
        before = start - 1
        while before in dropped:
            before -= 1
        if before >= 0:
            dropped.update((before - 1, before) if words[before] == "recursive" else (before,))
    return dropped


class _Assets:
    """Finds the asset behind a name. A source and a seed can share a table, so the node's parents win."""

    def __init__(self, node: Node | None, project: Project) -> None:
        self._project = project
        self._near = [*(project.nodes[parent] for parent in node.parents), node] if node else []

    def _candidates(self) -> Iterator[Node]:
        yield from self._near
        yield from self._all

    @cached_property
    def _all(self) -> list[Node]:
        return sorted(self._project.nodes.values(), key=lambda node: node.kind != "source")

    def named(self, parts: list[str], *, near_only: bool = False) -> Node | None:
        for node in self._near if near_only and self._near else self._candidates():
            relation = node.relation
            if relation is None or node.kind == "test" or relation.name.lower() != parts[-1]:
                continue
            database, schema = relation.database.lower(), relation.schema.lower()
            if parts[:-1] in ([database, schema], [schema]) or (parts[:-1], schema) == ([database], "main"):
                return node
        return None

    def quoted(self, token: Token) -> str:
        dialect = sqlglot.Dialect.get_or_raise(self._project.dialect)
        name = exp.to_identifier(token.text, quoted=token.token_type == TokenType.IDENTIFIER)
        name = name if self._project.dialect == DIALECT else dialect.normalize_identifier(name)
        return name.sql(dialect, identify=True)

    def ephemeral(self, name: str) -> Node | None:
        for node in self._candidates():
            if node.kind == "model" and node.relation is None:
                versioned = "_".join(node.id.split(".")[2:])
                if name in (str(n).lower() for n in (node.name, versioned, node.config.get("alias") or "")):
                    return node
        return None

    @cached_property
    def external(self) -> list[tuple[list[str], Node]]:
        """Sources that dbt writes as a file name, a table function or a subquery, with their tokens."""
        found = []
        for node in self._near or self._all:
            if node.relation and any(mark in node.relation.sql for mark in "'("):
                try:
                    found.append(([t.text for t in sqlglot.tokenize(node.relation.sql, DIALECT)], node))
                except TokenError:
                    continue
        return found


def _table_positions(words: list[str]) -> set[int]:
    """The tokens at which a relation can start."""
    positions: set[int] = set()
    levels = [("", False)]  # for each open bracket: the word before it, and whether a FROM list is open
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        opener, in_from = levels[-1]
        if before in (".", "as") and word.isalpha() and word != "select":
            continue
        if word in ("(", "[", "{"):
            levels.append((before, index in positions))
            if index in positions:
                positions.add(index + 1)
        elif word in (")", "]", "}"):
            if len(levels) > 1:
                levels.pop()
        elif word == "from" and before != "distinct" and opener not in _TAKES_FROM:
            levels[-1] = (opener, True)
            positions.add(index + 1)
        elif word in _ENDS_FROM or (word == "values" and index in positions):
            levels[-1] = (opener, False)
        elif (
            word in ("join", "pivot", "unpivot", "table", "summarize", "describe")
            and words[index + 1 : index + 2] != ["("]
        ) or (in_from and word in (",", ":", "join")):
            positions.add(index + 1)
    return positions


def _references(
    sql: str, tokens: list[Token], words: list[str], assets: _Assets
) -> Iterator[tuple[int, int, _Reference]]:
    """Each reference, with its first and last token."""
    positions = _table_positions(words)
    read = [_dotted(tokens, words, first) for first in positions if first < len(tokens)]
    last = -1
    for first in range(len(tokens)):
        if first <= last:
            continue
        parts = _dotted(tokens, words, first)
        last = first + 2 * (len(parts) - 1)
        table = _table(tokens, first, parts, assets) if first in positions else None
        if table:
            node, last, alias = table
            following = words[last + 1] if last + 1 < len(words) else ""
            aliased = following not in NOT_AN_ALIAS or words[first - 1] == ":"
            text = sql[tokens[first].start : tokens[last].end + 1]
            yield first, last, _Reference(node.id, text, None if aliased else alias)
            continue
        # A table's own name stands for its whole row, unless its schema is also the name of something else.
        whole_row = (
            len(parts) > 1 and parts in read and (len(parts) == 3 or not _stands_alone(parts[0], words))
        )
        for size in (3, 2):
            if (len(parts) > size or (whole_row and len(parts) == size)) and (
                owner := assets.named(parts[:size], near_only=True)
            ):
                end = first + 2 * (size - 1)
                text = sql[tokens[first].start : tokens[end].end + 1]
                yield first, end, _Reference(owner.id, text, assets.quoted(tokens[end]), qualifier=True)
                break


def _dotted(tokens: list[Token], words: list[str], first: int) -> list[str]:
    last = first
    while words[last + 1 : last + 2] == ["."] and last + 2 < len(tokens):
        last += 2
    return [token.text.lower() for token in tokens[first : last + 1 : 2]]


def _stands_alone(name: str, words: list[str]) -> bool:
    return any(word.strip('"`') == name and after != "." for word, after in pairwise([*words, ""]))


def _table(
    tokens: list[Token], first: int, parts: list[str], assets: _Assets
) -> tuple[Node, int, str] | None:
    """The asset that starts at this token, its last token, and the name that DuckDB would give it."""
    for texts, source in assets.external:
        if [token.text for token in tokens[first : first + len(texts)]] == texts:
            alias = PurePosixPath(texts[0]).name.split(".")[0] if len(texts) == 1 else source.name
            return source, first + len(texts) - 1, ident(alias or source.name)
    last = first + 2 * (len(parts) - 1)
    node = None
    if len(parts) > 1:
        node = assets.named(parts)
    elif parts[0].startswith(EPHEMERAL_PREFIX):
        node = assets.ephemeral(parts[0].removeprefix(EPHEMERAL_PREFIX))
    return (node, last, assets.quoted(tokens[last])) if node else None
