"""Comparing two versions of some SQL, and carrying an edit of the source over to the compiled text."""

import re
from difflib import SequenceMatcher, unified_diff

import sqlglot
from jinja2 import Environment, TemplateSyntaxError
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from rootcase.cases.wording import clip, listed
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.text import DIALECT

MAX_DIFF_LINES = 200
MAX_TOLD = 3
MAX_TOLD_LENGTH = 120
_BLOCKS = ("if", "for", "macro", "call", "filter", "with", "block")


def same_sql(one: Template, other: Template) -> bool:
    """Whether they differ only in comments, white space and the case of keywords."""
    return _tokens(one.render({}), one.dialect) == _tokens(other.render({}), other.dialect)


def _tokens(sql: str, dialect: str) -> list[str]:
    try:
        tokens = sqlglot.tokenize(sql, dialect)
    except SqlglotError:
        return [sql]
    exact = (TokenType.IDENTIFIER, TokenType.VAR)
    return [
        sql[t.start : t.end + 1] if t.token_type in exact or "STRING" in t.token_type.name else t.text.lower()
        for t in tokens
    ]


def diff(path: str, before: str, after: str) -> str:
    old, new = (text.split("\n") if text else [] for text in (before, after))
    lines = list(unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm=""))
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = [f"... and {len(lines) - MAX_DIFF_LINES:,} more lines"]
    return "\n".join(lines)


def what_changed(unified: str) -> str:
    """The first differences of a diff in words, as the end of a sentence: ": `a` became `b`"."""
    told = []
    for block in re.findall(r"(?:^[-+](?![-+]{2} [ab]/).*\n?)+", unified, re.MULTILINE):
        code = [line for line in block.splitlines() if not line[1:].strip().startswith(("--", "#", "{#"))]
        old, new = ([word for line in code if line[0] == mark for word in line[1:].split()] for mark in "-+")
        edits = [
            each
            for each in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
            if each[0] != "equal"
        ]
        if edits:
            # The words around it show what a changed sign or number belongs to.
            short = max(len(" ".join(each)) for each in (old, new)) <= MAX_TOLD_LENGTH
            context = len(old) + len(new) if short else 4
            start, end = max(0, edits[0][1] - context), edits[-1][2] + context
            before = clip(" ".join(old[start:end]), MAX_TOLD_LENGTH)
            after = clip(" ".join(new[start : edits[-1][4] + context]), MAX_TOLD_LENGTH)
            told.append(
                f"`{before}` became `{after}`"
                if old and new
                else f"`{after}` was added"
                if new
                else f"`{before}` was removed"
            )
    return f": {listed(told, MAX_TOLD)}" if told else ""


def replace_once(sql: str, old: str, new: str) -> str | None:
    """None unless the text is found exactly once, however it is spaced."""
    if not old.strip():
        return None
    found = list(re.finditer(r"\s+".join(map(re.escape, old.split())), sql))
    if len(found) != 1:
        return None
    # The white space that stays around the match must be what the new text would have there.
    before, after = sql[: found[0].start()], sql[found[0].end() :]
    before = before.removesuffix(old[: len(old) - len(old.lstrip())])
    return before + new + after.removeprefix(old[len(old.rstrip()) :])


def carry_over(source: str, sql: str, other_source: str) -> str | None:
    """What the other source compiles to, if it differs only in plain SQL outside any Jinja block."""
    try:
        (tags, pieces), (other_tags, other_pieces) = _split(source), _split(other_source)
    except TemplateSyntaxError:
        return None
    if tags != other_tags:
        return None
    found: str | None = sql
    for (depth, old), (_, new) in zip(pieces, other_pieces, strict=True):
        if old != new and found is not None:
            found = None if depth else replace_once(found, old, new)
    return found


def _split(source: str) -> tuple[list[list[str]], list[tuple[int, str]]]:
    """The words of each Jinja tag, and the text between them with the depth of blocks around it."""
    tags: list[list[str]] = []
    pieces = [(0, "")]
    for _, kind, value in Environment().lex(source):
        depth, text = pieces[-1]
        if kind == "data":
            pieces[-1] = (depth, text + value)
        elif kind in ("variable_begin", "block_begin"):
            tags.append([])
        elif kind == "variable_end":
            pieces.append((depth, ""))
        elif kind == "block_end":
            word = next(iter(tags[-1]), "")
            opens = word in _BLOCKS or (word == "set" and "=" not in tags[-1])
            pieces.append((depth + opens - word.startswith("end"), ""))
        elif kind != "whitespace" and not kind.startswith(("comment", "raw")):
            tags[-1].append(value)
    return tags, pieces


def changed_column(before: str, after: str, dialect: str = DIALECT) -> str | None:
    """The output column whose expression changed, if there is just one and nothing else changed."""
    try:
        (frame, old), (new_frame, new) = _projections(before, dialect), _projections(after, dialect)
    except SqlglotError:
        return None
    if frame != new_frame or not old:
        return None
    found: set[str] = set()
    for index, (was, now) in enumerate(zip(old, new, strict=True)):
        for name, expression in was.items():
            if name not in now or now[name] != expression:
                found |= _outputs(
                    expression.output_name, old[:index] + old[index + 1 :], was is old[0], old[0]
                )
    return found.pop() or None if len(found) == 1 else None


def _projections(sql: str, dialect: str) -> tuple[exp.Expr, list[dict[str, exp.Expr]]]:
    """The query with its select lists taken out, and those lists, the outermost first."""
    tree, lists = sqlglot.parse_one(sql, dialect=dialect), []
    for node in tree.bfs():
        if isinstance(node, exp.Select):
            lists.append(
                {each.output_name.lower() or f"#{i}": each for i, each in enumerate(node.expressions)}
            )
            node.set("expressions", [])
    return tree, lists


def _outputs(
    name: str, others: list[dict[str, exp.Expr]], outermost: bool, final: dict[str, exp.Expr]
) -> set[str]:
    """The output columns that a changed expression shows up in. An empty name stands for unknown ones."""
    if name in ("", "*"):
        return {""}
    if outermost or name.lower() in final:
        return {name}
    reached = {name.lower()}
    for _ in others:
        reached |= {
            key
            for listed in others
            for key, each in listed.items()
            if any(column.name.lower() in reached for column in each.find_all(exp.Column))
        }
    if "*" not in final:
        return {final[key].output_name for key in reached & final.keys()} or {""}
    renamed = reached - {name.lower()}
    return {name} if not renamed or any(name.lower() in listed for listed in others) else {""}
