"""Which cases a question asks for."""

from collections.abc import Sequence
from typing import get_args

from rootcase.cases.models.case import OPEN, Status
from rootcase.console.ask.models import Query, Tool
from rootcase.console.ask.reading import NEGATIONS, Token

EVERY: tuple[Status, ...] = get_args(Status)
_CLOSED: tuple[Status, ...] = ("dismissed", "resolved")
_DECIDED: tuple[Status, ...] = ("acknowledged", *_CLOSED)
WORDS: dict[str, tuple[Sequence[Status], Sequence[Status]]] = {
    "open": (OPEN, _CLOSED),
    "closed": (_CLOSED, OPEN),
    "resolved": (("resolved",), OPEN),
    "dismissed": (("dismissed",), (*OPEN, "resolved")),
    "acknowledged": (("acknowledged",), ("investigating", "awaiting_verdict")),
    "waiting": (("awaiting_verdict",), _DECIDED),
    "verdict": (_DECIDED, ("awaiting_verdict",)),
}
"""What each word takes, and what it leaves when it is negated."""


def statuses(tokens: Sequence[Token]) -> set[Status]:
    """Empty if the words contradict each other, or a negation is about none of them."""
    words = _words(tokens)
    literally = any(token.symbol == "but" for token in tokens)  # `All but the resolved` has the dismissed.
    taken: set[Status] = set()
    left, negated, joined = set(EVERY), False, False
    for at, word in enumerate(words):
        if word in NEGATIONS:
            if negated and word == "not" and words[at - 1] != "or":
                return set()
            negated = True
        elif word not in WORDS:
            joined = True
        elif negated:
            left &= set(EVERY) - set(WORDS[word][0]) if literally else set(WORDS[word][1])
            negated = words[at + 1 : at + 2] == ["or"]
        else:
            taken = taken & set(WORDS[word][0]) if taken and not joined else taken | set(WORDS[word][0])
            joined = False
            if not taken:
                return set()
    return set() if negated else (taken or left) & left


def _words(tokens: Sequence[Token]) -> list[str]:
    words: list[str] = []
    for word in (token.symbol for token in tokens):
        if word == "yet" and words[:1] == ["or"]:  # German's `noch` is both.
            words.append("or")
        elif word in ("verdict", "acknowledged", "waiting") and words[-1:] == ["waiting"]:
            continue  # That is what it waits for.
        elif word == "waiting" and words[-1:] == ["verdict"]:
            words[-1] = word
        elif word in (*WORDS, *NEGATIONS, "or") or (word in ("and", "comma") and words):
            words.append(word)
    if words and words[-1] in NEGATIONS:
        words[-2:] = words[-2:][::-1]
    return words


def of_statuses(wanted: set[Status], like: Query | None = None) -> Query:
    tool: Tool = (
        "verdicts" if wanted == {"awaiting_verdict"} else "open" if wanted <= set(OPEN) else "history"
    )
    found = Query(tool=tool, statuses=[each for each in EVERY if each in wanted])
    return found.model_copy(update={"assets": like.assets, "check": like.check}) if like else found
