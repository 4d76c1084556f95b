"""Masks what is plainly personal even where nothing marks it: emails, phone and card numbers."""

import re
from collections.abc import Callable, Collection
from typing import Any

MASK = "[masked]"

EMAIL_DOMAIN = r"@(?:[^\s!-,./:-@\[-`{-~]{1,63}\.){1,8}[A-Za-z]{2,24}"
PHONE = (
    r"\+[1-9]\d{10,14}"
    r"|\+[1-9]\d{0,2}(?:[ .-]|[ .-]?\(\d{1,4}\)[ .-]?)\d(?:[ .-]?\d){6,12}"
    r"|(?:1[ .-]?)?\(\d{3}\)[ .-]?\d{3}[ .-]\d{4}"
    r"|(?:1[ .-])?[2-9]\d\d(?:-\d{3}-|\.\d{3}\.| \d{3} )\d{4}"
    r"|0[1-9]\d{1,3} (?:\d{3,4} \d{4}|\d{3} ?\d{3})"
    r"|0[1-9](?: \d\d){4}"
)
AMOUNT = r"\+[\d ]+\.\d{1,4}"
CARD = (
    r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|35\d\d|6[0245]\d\d)(?:\d{12}|(?: \d{4}){3}|(?:-\d{4}){3})"
    r"|3[47]\d\d[ -]?\d{6}[ -]?\d{5}"
    r"|3[068]\d\d[ -]\d{6}[ -]\d{4}"
)

# A number that is part of a longer one, of a decimal or of a code such as ORD-415-555-0123 is none of them.
_FOUND = re.compile(
    r"(?P<urn>\burn:li:\w+:[^\s'\"]+)"
    rf"|(?P<email>\w(?:[\w.+-]|(?<=\bo)'){{0,63}}{EMAIL_DOMAIN})"
    rf"|(?<!\w)(?<!\d\.)(?<!\w-)(?:(?P<phone>{PHONE})|(?P<card>{CARD}))(?!\w|[.-]\d)"
)
_HINT = re.compile(rf"@|(?=[+(\d])(?:{PHONE}|{CARD})")
"""Far quicker than `_FOUND`, which tries for an address at every letter."""


def scrub(text: str, keep: Collection[str] = ()) -> str:
    """The text without them. URNs stay, and so do the addresses in `keep`, given in lower case."""
    if not _HINT.search(text):
        return text

    def mask(text: str) -> str:
        return _FOUND.sub(lambda m: MASK if _is_personal(m) and m[0].lower() not in keep else m[0], text)

    if text.startswith("--- "):  # A diff's plus sign starts no phone number.
        return "\n".join("+" + mask(line[1:]) if line[:1] == "+" else mask(line) for line in text.split("\n"))
    return mask(text)


def addresses(text: str) -> set[str]:
    """The emails in a text, in lower case."""
    return {found["email"].lower() for found in _FOUND.finditer(text) if found["email"]}


def each_text(value: Any, change: Callable[[str], str], spared: Collection[str] = ()) -> Any:
    """A copy of JSON-like data with every string changed, except under the `spared` keys."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {
            each_text(key, change): item if key in spared else each_text(item, change, spared)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [each_text(item, change, spared) for item in value]
    return value


def _is_personal(found: re.Match[str]) -> bool:
    if card := found["card"]:
        digits = [int(character) for character in reversed(card) if character.isdigit()]
        luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
        # A whole second after 2040, in microseconds, also has 16 digits and a card's first ones.
        return luhn % 10 == 0 and not card.endswith("000000")
    return not (found["urn"] or re.fullmatch(AMOUNT, found[0]))
