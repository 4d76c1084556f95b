"""Taking values out of text: known literals out of SQL and diffs, and any value out of an error."""

import re
from collections.abc import Iterable

from rootcase.cases.scrub import MASK

MIN_DIGITS = 5
"""A shorter number is masked only next to its column, or every `1` and `2024` would go with it."""

_STRING = r"'(?:[^']|'')*'"
_NUMBER = re.compile(r"\d+(\.\d+)?")
_YAML_VALUES = rf"(?m)^[-+ ]?[ \t]*- +\"?[^\s\":]+\"?[ \r]*$|\bvalues:\s*\[(?:{re.escape(MASK)}|[^\[\]])*\]"
_JINJA = r"\{[{%][^{}]*[}%]\}"
_AGAINST_NUMBERS = r'"?\)?\s*(?:[=<>!]+\s*-?[\d.]+|(?:not\s+)?(?:in\s*\([^()]*\)|between\s+\S+\s+and\s+\S+))'
# What comes first is passed over: a diff's headings, the minus that marks a removed line, and strings.
_COMMENT = re.compile(
    r"(?m)^(?:--- (?:a/|/dev/null).*|-)|'[^'\n]*'|(?P<line>--.*)|(?P<block>/\*[\s\S]*?\*/|\{#[\s\S]*?#\})"
)
_COMPARED = re.compile(
    rf"(?:[=<>~]|\b(?:i?like|when|between|and|in\s*[(\[]))\s*((?:{_STRING}[\s,]*)+)", re.IGNORECASE
)


def compared_strings(code: str) -> set[str]:
    """The strings that follow a comparison, in code that cannot be parsed."""
    strings = (string for run in _COMPARED.findall(code) for string in re.findall(_STRING, run))
    return {string[1:-1].replace("''", "'") for string in strings}


def without_strings(sql: str) -> str:
    return re.sub(_STRING, f"'{MASK}'", sql)


def mask_unrun(diff: str, columns: Iterable[str]) -> str:
    """Goes by the columns' names alone. A comment may speak of anyone, so every one is masked."""
    named = rf"(?<!\w){_any_of(columns)}(?!\w)"
    compared = rf"(?i){named}[\s\")]*(?:[=<>!~]+|(?:not\s+)?(?:i?like|in)\b)(?:[-+\s,(\[]*{_STRING})+"
    diff = re.sub(compared, lambda found: without_strings(found[0]), diff)
    return _COMMENT.sub(_mask_comment, diff)


def _mask_comment(found: re.Match[str]) -> str:
    if found["line"]:
        return f"-- {MASK}"
    if block := found["block"]:
        markers = (line[:1] for line in block.split("\n")[1:])
        return "\n".join([f"{block[:2]} {MASK}", *markers]) + f" {block[-2:]}"
    return found[0]


def _any_of(texts: Iterable[str]) -> str:
    return (
        "(?:" + ("|".join(map(re.escape, sorted(texts, key=lambda text: (-len(text), text)))) or "(?!)") + ")"
    )


class Literals:
    """Values to hide. The plainer a value is, the more its surroundings must show that it is one."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._numbers: dict[str, set[str]] = {}

    def hold(self, values: Iterable[str], column: str = "") -> None:
        for value in values:
            if any(character.isalnum() for character in value):  # '' and '%@%' tell nothing
                self._values |= {value, value.replace("'", "''")}
                if column and _NUMBER.fullmatch(value):
                    self._numbers.setdefault(column.strip('"'), set()).add(value)

    def mask(self, text: str) -> str:
        values = {value for value in self._values if value.strip("%") in text}
        if not values:
            return text
        numbers = set(filter(_NUMBER.fullmatch, values))
        long_numbers = _any_of(number for number in numbers if len(number) >= MIN_DIGITS)
        telling = _any_of(filter(_is_telling, (value.strip("%") for value in values - numbers)))
        value = _any_of(values)
        text = re.sub(rf"'{value}'|\$\${value}\$\$", f"'{MASK}'", text)
        text = re.sub(rf"(?<!\w){telling}(?!\w)", MASK, text)
        text = re.sub(rf'(?<![\w."]){long_numbers}(?![\w"]|\.\d)', f"'{MASK}'", text)
        text = _mask_within(_YAML_VALUES, rf"(?<![\w.@]){value}(?![\w.@:])", MASK, text)
        text = _mask_within(_JINJA, f'"{value}"', f'"{MASK}"', text)
        for column, compared in self._numbers.items():
            beside = rf"(?i)(?<!\w){re.escape(column)}{_AGAINST_NUMBERS}"
            text = _mask_within(beside, rf"(?<![\w.]){_any_of(compared)}(?![\w.])", f"'{MASK}'", text)
        return text


def _is_telling(value: str) -> bool:
    """An address, a phone number or a full name, which no SQL word could be mistaken for."""
    return len(value) >= 6 and not value.isidentifier() and bool(re.search(r"[@\d]|\w[ .']\w", value))


def _mask_within(stretch: str, value: str, mask: str, text: str) -> str:
    return re.sub(stretch, lambda match: re.sub(value, mask, match[0]), text)


_KIND = re.compile(r"\b([A-Z][A-Za-z]*(?: (?:[A-Z][A-Za-z]*|of|implemented))*) Error: ")
_ECHO = re.compile(r"\s*\bLINE \d+:")
_ABOUT_NAMES = frozenset(
    {
        "Translation",
        "Execution",
        "Binder",
        "Catalog",
        "Parser",
        "Dependency",
        "Permission",
        "IO",
        "Out of Memory",
    }
)
_VALUE_AMONG_NAMES = re.compile(rf"(?<!\w)(?:{_STRING}|'.*)", re.DOTALL)
_SIGNATURE = re.compile(r"'[^\s'(]+\([A-Z_\d ,()\[\]]*\)'")
_VALUE_STARTS = re.compile(r"(?<!\w)['\"]|(?<=: )\S|(?<=:  )\S|\S*@|\d[\d -]{4}")
# Each reads a message that is known to be safe once the value is cut out.
_SHAPES = tuple(
    (re.compile(pattern, re.DOTALL), template.replace("?", MASK))
    for pattern, template in (
        (
            r"Could not convert string ['\"].*['\"] to (\w+(?:\(\d+, ?\d+\))?)"
            r"( when casting from source column \w+)?",
            r"Could not convert string '?' to \1\2",
        ),
        (
            r"(invalid input (?:syntax for type|value for enum) [\w .]+|date/time field value [\w ]+): .*",
            r'\1: "?"',
        ),
        (r"(division by zero|numeric field overflow|\w+ out of range)", r"\1"),
        (r"(more than one row returned by a subquery used as an expression)", r"\1"),
        (r"(NOT NULL constraint failed: [\w.]+)", r"\1"),
        (r"(More than one row returned by a subquery used as an expression)\b.*", r"\1"),
        (r"(Type \w+(?:\(\d+, ?\d+\))?) with value .* (can't be cast)\b.*", r"\1 with value ? \2"),
        (r"(invalid \w+ field format|\w+ field value out of range)\b.*", r'\1: "?"'),
        (r"Duplicate key \".*\" (violates [a-z ]+ constraint).*", r'Duplicate key "?" \1'),
        (r"(Could not parse string) .*", r'\1 "?" according to its format'),
        (r"(Malformed JSON)\b.*", r"\1: ?"),
        (r"(CSV Error on Line: \d+).*", r"\1: ?"),
        (r"(Overflow in \w+ of \w+).*", r"\1 (?)"),
        (r"(No files found that match the pattern .*|Interrupted!?)", r"\1"),
    )
)
_DBT_LINE = re.compile(
    r"\s*(?:[A-Z][a-z]+ Error(?: in \w+ [\w.]+ \([^()]*\))?"
    r"|Got \d+ results?, configured to \w+ if [!=<> \d]+)?\s*"
)


def redact_error(text: str) -> str:
    """Keeps what is known to hold no value.

    DuckDB does not escape the values that it quotes, and some it does not quote at all, so a
    message about data is cut down to a known shape, or else to its kind.
    """
    kind = _KIND.search(text)
    head = _redact_plain(text[: kind.start()] if kind else text)
    if kind is None:
        return head
    body = _ECHO.split(text[kind.end() :])[0].strip()
    if kind[1] in _ABOUT_NAMES:
        body = _VALUE_AMONG_NAMES.sub(_keep_if_name, body)
    else:
        body = next((m.expand(template) for shape, template in _SHAPES if (m := shape.fullmatch(body))), MASK)
    return f"{head}{kind[0]}{body}"


def _keep_if_name(match: re.Match[str]) -> str:
    """Binder errors put a function's signature in single quotes, like a string."""
    return match[0] if _SIGNATURE.fullmatch(match[0]) else f"'{MASK}'"


def _redact_plain(text: str) -> str:
    """Text that is not DuckDB's: dbt's heading, a time-out, a Python model's exception."""
    lines = _ECHO.split(text)[0].split("\n")
    for number, line in enumerate(lines):
        if not _DBT_LINE.fullmatch(line) and (value := _VALUE_STARTS.search(line)):
            return "\n".join([*lines[:number], line[: value.start()] + MASK])
    return "\n".join(lines)
