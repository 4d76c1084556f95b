"""Splits text into words that compare equal however they were accented, cased or spaced."""

import re
import unicodedata
from dataclasses import dataclass

_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
_QUOTED = re.compile(r"`[^`]+`|\"[^\"]+\"|“[^”]+”|«[^»]+»|„[^“]+“|「[^」]+」")
_PAUSES = {"stop": set("?!.。;\n"), "comma": set(",、:—(&/")}


@dataclass(frozen=True)
class Word:
    text: str
    joint: str = ""
    """`_` or `.` when that alone ties it to the word before."""
    quoted: bool = False
    pause: str = ""
    """`stop` after a sentence, and `comma` after a lesser pause."""


def fold(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def parts(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def split(text: str) -> list[Word]:
    text = fold(text)
    quotes = [range(*found.span()) for found in _QUOTED.finditer(text)]
    words: list[Word] = []
    end = 0
    for found in _WORD.finditer(text):
        between = text[end : found.start()].replace("__", "_")
        joint = between if words and between in ("_", ".") else ""
        pause = next((name for name, marks in _PAUSES.items() if not joint and marks & set(between)), "")
        words.append(Word(found[0], joint, any(found.start() in quote for quote in quotes), pause))
        end = found.end()
    return words


def is_chinese(word: str) -> bool:
    return "\u3400" <= word[:1] <= "\u9fff"


def singular(word: str) -> str:
    if len(word) < 4 or word.endswith("ss"):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "ches")) else word.removesuffix("s")


def stems(text: str) -> list[str]:
    return [singular(word) for word in parts(text)]


def key(text: str) -> str:
    """The same for `order_items`, `Order Item` and `orderitems`."""
    return "".join(stems(text))


def slips(word: str) -> int:
    """How many typing slips a word of this length may hold and still be recognised."""
    return 0 if len(word) < 5 else 1 if len(word) < 10 else 2
