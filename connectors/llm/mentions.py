"""Finds the names and figures in a piece of text."""

import re
from decimal import Decimal

_WORD = re.compile(r"\w+(?:\.\w+)*")
_QUOTED = re.compile(r"`([^`]*)`")
_NOUNS = "table|model|source|seed|snapshot|view|column|field|exposure|dashboard"
_BEFORE_NOUN = re.compile(rf"\b(?:the|in|from|of|and) (\w+) (?:{_NOUNS})s?\b")
# What ordinary prose puts before one of those nouns without naming anything.
_DESCRIPTIVE = re.compile(
    r"the|an?|this|that|these|those|its|their|each|every|any|all|both|no|one|two|three|same|other|first|last"
    r"|next|final|raw|source|staging|intermediate|mart|dimension|fact|parent|origin|key|join|dbt|upstream"
    r"|downstream|whole|\d+|\w+ed|\w+ing|\w+ent"
)
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"(?<![\w.])(\d+(?:,\d{3})*(?:\.\d+)?)(\s?%|\s?per ?cent\b|[a-z]+\b)?")
# "one" is left out: it is more often a pronoun than a figure.
_SMALL = "two three four five six seven eight nine ten eleven twelve"
_SPELLED = {word: str(value) for value, word in enumerate(_SMALL.split(), start=2)}
_LARGE = re.compile(
    r"\b(?:(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|(?:dozen|hundred|thousand|million|billion)s?|half)\b"
)


def words(text: str) -> set[str]:
    """Every word in lower case. A dotted name also counts as each run of its parts."""
    found = set()
    for word in _WORD.findall(text.lower()):
        parts = word.split(".")[:8]
        found |= {".".join(parts[i:j]) for i in range(len(parts)) for j in range(i + 1, len(parts) + 1)}
    return found


def names(text: str) -> set[str]:
    """What is written as a name: in backticks, with a dot, digit or underscore, or as "the x table"."""
    text = re.sub(r"\b(?:e\.g|i\.e)\.", "", text.lower())
    found = {word for word in _WORD.findall(text) if not word.isalpha()}
    found |= {word for quoted in _QUOTED.findall(text) for word in _WORD.findall(quoted)}
    found |= {word for word in _BEFORE_NOUN.findall(text) if not _DESCRIPTIVE.fullmatch(word)}
    return {name for name in found if not name[0].isdigit()}


def figures(text: str) -> set[str]:
    """Dates and numbers, each in one spelling. A suffix is kept, so that 12, 12% and 12k differ."""
    text = text.lower()
    found = set(_DATE.findall(text)) | set(_LARGE.findall(text))
    for digits, suffix in _NUMBER.findall(_DATE.sub(" ", text)):
        unit = "%" if suffix.strip() in ("%", "percent", "per cent") else suffix
        found.add(f"{Decimal(digits.replace(',', '')).normalize():f}{unit}")
    return found | {_SPELLED[word] for word in words(text) if word in _SPELLED}
