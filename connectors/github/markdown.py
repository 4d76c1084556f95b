"""Users' text as plain text in GitHub's Markdown.

A backslash does not stop a mention or a reference, and only code does. So all but ordinary words is code.
"""

import re
from collections.abc import Iterable
from itertools import groupby

MAX_BODY_BYTES = 60_000
"""GitHub's limit is 65,536 characters."""
MAX_TEXT = 1_000
MAX_BLOCK = 10_000
CUT = "The rest was cut to fit. `rootcase show` has it all."

_WORD = re.compile(r"\(?([^\W\d_]+(['-][^\W\d_]+)*|\d{1,6}([,.]\d{1,6})*%?)\)?[.,;:]?")
# GitHub's parser does not pair very long runs of backticks, so one could not be fenced in.
_LONG_RUN = re.compile(r"`{21,}")
_CLOSING = re.compile(r"(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?)(?=[:`\s]+\S*(#|gh-|/issues/|/pull/)\d)")


def prose(text: str) -> str:
    """One line, to follow a label."""
    parts = []
    for ordinary, words in groupby(_line(text).split(), lambda word: bool(_WORD.fullmatch(word))):
        run = " ".join(words)
        stop = run[-1] if len(run) > 1 and run[-1] in ".,;" else ""
        parts.append(run if ordinary else _span(run.removesuffix(stop)) + stop)
    return " ".join(parts)


def code(text: str) -> str:
    return _span(_line(text) or " ")


def block(text: str, language: str) -> str:
    text = "\n".join(_printable(line) for line in _clip(text, MAX_BLOCK).splitlines())
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def name(text: str) -> str:
    """For a title or a commit message, where code does not protect anything."""
    return re.sub(r"[^\w.]+", "_", text)[:120]


def without_closing_keywords(text: str) -> str:
    """A squash merge can make a description a commit message, where `fixes #1` acts even as code."""
    return _CLOSING.sub(lambda found: f"{found[1][0]}\N{WORD JOINER}{found[1][1:]}", text)


def body(blocks: Iterable[str], cut: str = CUT) -> str:
    """Cut between blocks, so that no code is left open."""
    kept, size = [], len(cut)
    for each in filter(None, blocks):
        size += len(each.encode()) + 2
        if size > MAX_BODY_BYTES:
            kept.append(cut)
            break
        kept.append(each)
    return "\n\n".join(kept)


def _line(text: str) -> str:
    return _printable(_clip(" ".join(text.split()), MAX_TEXT))


def _clip(text: str, limit: int) -> str:
    return _LONG_RUN.sub("`" * 20 + "…", text if len(text) <= limit else text[:limit] + "…")


def _printable(text: str) -> str:
    return "".join(
        each if each.isprintable() or each == "\t" else "\N{REPLACEMENT CHARACTER}" for each in text
    )


def _span(text: str) -> str:
    ticks = "`" * (_longest_run(text) + 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
