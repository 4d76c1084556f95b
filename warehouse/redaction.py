"""Taking values out of text: known literals out of SQL and diffs, and any value out of an error."""

import re
from collections.abc import Iterable

MASK = "[masked]"
MIN_DIGITS = 5
"""A shorter number is masked only next to its column, or every `1` and `2024` would go with it."""

_STRING = r"'(?:[^']|'')*'"
_NUMBER = re.compile(r"\d+(\.\d+)?")
_COMPARED = re.compile(
    rf"(?:[=<>~]|\b(?:i?like|when|between|and|in\s*[(\[]))\s*((?:{_STRING}[\s,]*)+)", re.IGNORECASE
)


def compared_strings(code: str) -> set[str]:
    """The strings that follow a comparison, in code that cannot be parsed."""
    strings = (string for run in _COMPARED.findall(code) for string in re.findall(_STRING, run))
    return {string[1:-1].replace("''", "'") for string in strings}


def _any_of(texts: Iterable[str]) -> str:
    return (
        "(?:" + ("|".join(map(re.escape, sorted(texts, key=lambda text: (-len(text), text)))) or "(?!)") + ")"
    )


class Literals:
    """Values to hide. The plainer a value is, the more its surroundings must show that it is one."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._numbers: dict[str, set[str]] = {}
        self._patterns: list[tuple[re.Pattern[str], re.Pattern[str] | None, str]] | None = None

    def hold(self, values: Iterable[str], column: str = "") -> None:
        for value in values:
            if any(character.isalnum() for character in value):  # '' and '%@%' tell nothing
                self._values.add(value)
                if column and _NUMBER.fullmatch(value):
                    self._numbers.setdefault(column.strip('"'), set()).add(value)
                self._patterns = None

    def mask(self, text: str) -> str:
        if not self._values:
            return text
        if self._patterns is None:
            self._patterns = self._compile()
        for pattern, inner, mask in self._patterns:
            text = _replace(text, pattern, inner, mask)
        return text

    def _compile(self) -> list[tuple[re.Pattern[str], re.Pattern[str] | None, str]]:
        """Each entry finds a value, or else a stretch of text in which a second pattern finds values."""
        spellings = self._values | {value.replace("'", "''") for value in self._values}
        numbers = {value for value in spellings if _NUMBER.fullmatch(value)}
        long_numbers = {value for value in numbers if len(value) >= MIN_DIGITS}
        cores = {value.strip("%") for value in spellings - numbers}
        telling = {core for core in cores if len(core) >= 6 and re.search(r"[@\d]|\w[ .']\w", core)}
        telling = {core for core in telling if not core.isidentifier()}
        capitalised = {value for value in spellings if value != value.lower()}
        word = re.compile(rf"(?<![\w.@]){_any_of(spellings)}(?![\w.@])")
        patterns: list[tuple[re.Pattern[str], re.Pattern[str] | None, str]] = [
            (re.compile(rf"'{_any_of(spellings)}'|\$\${_any_of(spellings)}\$\$"), None, f"'{MASK}'"),
            (re.compile(rf"(?<![\w]){_any_of(telling)}(?![\w])"), None, MASK),
            (re.compile(rf"(?<![\w.\"]){_any_of(long_numbers)}(?![\w\"]|\.\d)"), None, f"'{MASK}'"),
            # YAML and Jinja lists, where a value has double quotes or none.
            (re.compile(rf"(?m)^[-+ ]?\s*- +\"?{_any_of(spellings)}\"?[ \r]*$"), word, MASK),
            (re.compile(rf"(?:\bvalues:|\bset +\w+ *=)\s*\[(?:{re.escape(MASK)}|[^\[\]])*\]"), word, MASK),
            (re.compile(rf"\{{[{{%][^{{}}]*\"{_any_of(capitalised)}\"[^{{}}]*[}}%]\}}"), word, MASK),
        ]
        for column, values in self._numbers.items():
            comparison = (
                r"\"?\)?\s*(?:[=<>!]+\s*-?[\d.]+|(?:not\s+)?(?:in\s*\([^()]*\)|between\s+\S+\s+and\s+\S+))"
            )
            beside = re.compile(rf"(?<!\w){re.escape(column)}{comparison}", re.IGNORECASE)
            patterns.append((beside, re.compile(rf"(?<![\w.]){_any_of(values)}(?![\w.])"), f"'{MASK}'"))
        return patterns


def _replace(text: str, pattern: re.Pattern[str], inner: re.Pattern[str] | None, mask: str) -> str:
    return pattern.sub(lambda match: inner.sub(mask, match[0]) if inner else mask, text)


_KIND = re.compile(r"\b((?:[A-Z][A-Za-z]*|of|implemented)(?: (?:[A-Z][A-Za-z]*|of|implemented))*) Error: ")
_ECHO = re.compile(r"\s*\bLINE \d+:")
_ABOUT_NAMES = frozenset({"Binder", "Catalog", "Parser", "Dependency", "Permission"})
_VALUE_AMONG_NAMES = re.compile(rf"(?<!\w)(?:{_STRING}|'.*)", re.DOTALL)
_SIGNATURE = re.compile(r"'[^\s'(]+\([A-Z_\d ,()\[\]]*\)'")
_VALUE_STARTS = re.compile(r"(?<!\w)['\"]|(?<=: )\S|\S*@|\d[\d -]{4}")
# Each reads a message that is known to be safe once the value is cut out.
_SHAPES = tuple(
    (re.compile(pattern, re.DOTALL), template.replace("?", MASK))
    for pattern, template in (
        (
            r"Could not convert string ['\"].*['\"] to (\w+(?:\(\d+, ?\d+\))?)( when casting from source column \w+)?",
            r"Could not convert string '?' to \1\2",
        ),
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
    r"\s*(?:[A-Z][a-z]+ Error(?: in \w+ [\w.]+ \([^()]*\))?|Got \d+ results?, configured to \w+ if [!=<> \d]+)?\s*"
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
