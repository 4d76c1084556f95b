"""Casts that give null where they cannot convert. Before version 16, only a pattern can tell."""

import re
from collections.abc import Callable

from sqlglot import exp

from rootcase.warehouse.adapters.protocol import Untranslated
from rootcase.warehouse.sql.text import literal

_TYPES = {
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT"), "SMALLINT"),
    **dict.fromkeys(("VARCHAR", "TEXT", "CHAR"), "TEXT"),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"), "TIMESTAMP"),
    **{name: name for name in ("BIGINT", "BOOLEAN", "DATE", "TIME", "TIMESTAMPTZ", "INTERVAL", "UUID")},
    "INT": "INTEGER",
    "INT128": "NUMERIC(38, 0)",
    "FLOAT": "REAL",
    "DOUBLE": "DOUBLE PRECISION",
    "DECIMAL": "NUMERIC",
    "JSON": "JSONB",
    "VARBINARY": "BYTEA",
}
_BITS = {"SMALLINT": 15, "INTEGER": 31, "BIGINT": 63}
_FLOATS = {"REAL": (1e-37, 3e38), "DOUBLE PRECISION": (1e-307, 1e308)}

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_DAYS = (
    "(?:0?[13578]|1[02])-(?:0?[1-9]|[12][0-9]|3[01])"
    "|(?:0?[469]|11)-(?:0?[1-9]|[12][0-9]|30)|0?2-(?:0?[1-9]|1[0-9]|2[0-8])"
)
_DATE = f"(?:{_YEAR}-(?:{_DAYS})|(?:[0-9]{{2}}{_FOURTH}|{_FOURTH}00)-0?2-29)"
_MINUTES = r":[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?"
_TIME = f"(?:[01]?[0-9]|2[0-3]){_MINUTES}"
_ZONE = "(?:Z| UTC|[-+](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?)"
_MOMENT = f"(?:{_DATE}|{_DATE.replace(')-', ')/').replace('2-', '2/')})(?:[ T]{_TIME}{_ZONE}?)?"
_PATTERNS = {
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMPTZ"), _MOMENT),
    "TIME": _TIME,
    "BOOLEAN": "true|false|t|f|yes|no|y|n|1|0",
    "UUID": "[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}",
    # No pattern knows JSON. Text that only looks like it fails the statement, and is never misread.
    "JSONB": r"\{.*\}|\[.*\]",
}
_MONTHS = "january february march april may june july august september october november december"
_FIELDS = {"Y": "[0-9]{4}", "m": "[0-9]{1,2}", "d": "[0-9]{1,2}", "b": "[a-z]{3}", "B": "[a-z]{3,9}"}
_REPEATED_UP_TO = 120


def is_known(kind: exp.DataType) -> bool:
    return is_known(kind.expressions[0]) if kind.this.name == "ARRAY" else kind.this.name in _TYPES


def type_sql(kind: exp.DataType) -> str:
    if kind.this.name == "ARRAY":
        return f"{type_sql(kind.expressions[0])}[]"
    if (name := _TYPES.get(kind.this.name)) is None:
        raise Untranslated(f"Translation Error: the type {kind.this.name}")
    sizes = ", ".join(str(int(size.name)) for size in kind.expressions) if name == "NUMERIC" else ""
    return f"{name}({sizes})" if sizes else name


def family(kind: str) -> str:
    """Of a type under either name. Within one family a plain cast will do."""
    if re.fullmatch(r"\w*INT(EGER)?|(NUMERIC|DECIMAL)(\(.*\))?|DOUBLE( PRECISION)?|FLOAT|REAL", kind):
        return "number"
    if re.fullmatch(r"DATE|TIMESTAMP[\w ]*", kind):
        return "time"
    return "JSON" if kind == "JSONB" else kind


def let(value: str, body: Callable[[str], str]) -> str:
    """Names a long value, which would otherwise be computed at each mention."""
    if len(value) <= _REPEATED_UP_TO or " OVER (" in value:
        return body(value)
    return f"(SELECT {body('_let.v')} FROM (SELECT {value} AS v OFFSET 0) AS _let)"


def try_cast(value: str, held: str | None, target: str) -> str:
    """`held` is the value's family, where it is known."""
    if target == "TEXT" or (held == family(target) and held != "number"):
        return f"CAST({value} AS {target})"
    if held == family(target):
        return let(value, lambda number: _within(number, target))
    if family(target) == "number":
        pattern = _NUMBER

        def convert(text: str) -> str:
            return _within(f"CAST({text} AS NUMERIC)", target, spelled=True)

    elif target in _PATTERNS:
        pattern = _PATTERNS[target]

        def convert(text: str) -> str:
            return f"CAST({text} AS {target})"

    else:
        return f"CAST({value} AS {target})"
    whole = literal(rf"^[ \t\r\n]*(?:{pattern})[ \t\r\n]*$")
    spelled = value if held == "TEXT" else f"CAST({value} AS TEXT)"
    return let(spelled, lambda text: f"CASE WHEN {text} ~* {whole} THEN {convert(text)} END")


def _within(number: str, target: str, *, spelled: bool = False) -> str:
    cast = f"CAST({number} AS {target})"
    if target in _BITS:
        fits = f"{number} BETWEEN {-(2 ** _BITS[target])} AND {2 ** _BITS[target] - 1}"
    elif sizes := re.fullmatch(r"NUMERIC\((\d+), (\d+)\)", target):
        fits = f"abs({number}) <= {'9' * (int(sizes[1]) - int(sizes[2])) or 0}.{'9' * int(sizes[2])}4"
    elif target in _FLOATS and spelled:
        fits = f"abs({number}) BETWEEN {_FLOATS[target][0]} AND {_FLOATS[target][1]} OR {number} = 0"
    else:
        return cast
    return f"CASE WHEN {fits} THEN {cast} END"


def try_strptime(text: str, layouts: list[str]) -> str:
    """Each layout's date, followed by a time of day in any of the usual forms, or by none."""
    dates = dict.fromkeys(re.split(" %[HI]", layout)[0] for layout in layouts)
    return let(text, lambda each: f"coalesce({', '.join(_read(each, date) for date in dates)})")


def _read(text: str, layout: str) -> str:
    order = re.findall("%(.)", layout)
    if len(order) != 3 or not set(order) <= _FIELDS.keys():
        raise Untranslated("Translation Error: a layout of dates")
    fields = _FIELDS | (dict.fromkeys("md", "[0-9]{2}") if len(layout) == 6 else {})
    date = re.sub("%(.)", lambda found: f"({fields[found[1]]})", re.escape(layout))
    pattern = f"^{date}((?: {_TIME}| (?:0?[1-9]|1[0-2]){_MINUTES} [AP]M)?)$"
    part = {field: f"_m[{index}]" for index, field in enumerate(order, 1)}
    if named := next((field for field in "bB" if field in part), None):
        names = ", ".join(literal(month[:3] if named == "b" else month) for month in _MONTHS.split())
        part["m"] = f"array_position(ARRAY[{names}], lower({part[named]}))"
    day = f"{part['Y']} || '-' || {part['m']} || '-' || {part['d']}"
    return (
        f"(SELECT CAST({day} || _m[4] AS TIMESTAMP) FROM regexp_match({text}, {literal(pattern)}, 'i') AS _m "
        f"WHERE {day} ~ '^{_DATE}$')"
    )
