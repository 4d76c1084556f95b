"""Each of DuckDB's functions that the engine calls, in PostgreSQL. One that is not here is refused."""

import re

from rootcase.warehouse.sql.text import literal

MAX_JSON_DEPTH = 3

_SAME = """abs coalesce nullif greatest least lower upper length ltrim rtrim replace reverse left right substr
    substring split_part strpos starts_with md5 now sign floor ceil unnest array_to_string
    date_trunc random"""
_SAME_AGGREGATES = "count sum min max corr bool_or bool_and bit_xor row_number lag lead percent_rank"
SAME, SAME_AGGREGATES = frozenset(_SAME.split()), frozenset(_SAME_AGGREGATES.split())


def _double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def _shape(document: str, depth: int) -> str:
    """A text that is only grouped by. It tells apart what `_structure` does."""
    if not depth:
        return "''"
    each = f"_shape{depth}"
    return f"""(SELECT string_agg(quote_literal({each}.key) || CASE jsonb_typeof({each}.value)
    WHEN 'object' THEN concat('(', {_shape(f"{each}.value", depth - 1)}, ')')
    WHEN 'number' THEN CAST(scale(CAST({each}.value AS NUMERIC)) = 0 AS TEXT)
    ELSE jsonb_typeof({each}.value) END, ',')
FROM jsonb_each(CASE WHEN jsonb_typeof({document}) = 'object' THEN {document} END) AS {each})"""


_SECONDS = "nullif(nullif(extract(epoch FROM {0}), 'Infinity'), '-Infinity')"
_MOMENT = "(TIMESTAMP 'epoch' + {0} * INTERVAL '1 microsecond')"

# By name, or by name and number of arguments.
SCALARS = {
    **{name: f"{name}({_double('{0}')})" for name in ("log10", "ln", "sqrt", "exp")},
    **{
        unit: f"CAST(extract({unit} FROM {{0}}) AS BIGINT)"
        for unit in ("year", "month", "day", "hour", "minute")
    },
    "log/1": f"log10({_double('{0}')})",
    "power": f"power({_double('{0}')}, {{1}})",
    "dayofweek": "CAST(extract(dow FROM {0}) AS BIGINT)",
    "round/1": "round(CAST({0} AS NUMERIC))",
    "round/2": "round(CAST({0} AS NUMERIC), {1})",
    "isfinite": f"({_double('{0}')} NOT IN ('NaN', 'Infinity', '-Infinity'))",
    "if": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "contains": "(strpos({0}, {1}) > 0)",
    "ends_with": "starts_with(reverse({0}), reverse({1}))",
    "epoch": _double(_SECONDS),
    "epoch_us": f"CAST({_SECONDS} * 1000000 AS BIGINT)",
    "make_timestamp/1": _MOMENT,
    "to_microseconds": "({0} * INTERVAL '1 microsecond')",
    "regexp_matches/2": "({0} ~ {1})",
    "regexp_full_match/2": "({0} ~ ('^(?:' || {1} || ')$'))",
    "regexp_replace/3": "regexp_replace({0}, {1}, {2})",
    "regexp_replace/4": "regexp_replace({0}, {1}, {2}, {3})",
    "regexp_extract/2": "coalesce((regexp_match({0}, '(' || {1} || ')'))[1], left({0}, 0))",
    "regexp_extract/3": "coalesce((regexp_match({0}, '(' || {1} || ')'))[{2} + 1], left({0}, 0))",
    "regexp_extract_all/2": "CASE WHEN {0} IS NOT NULL THEN "
    "ARRAY(SELECT _m[1] FROM regexp_matches({0}, '(' || {1} || ')', 'g') AS _m) END",
    "range/2": "ARRAY(SELECT generate_series({0}, {1} - 1))",
    "range/3": "ARRAY(SELECT _g FROM generate_series({0}, {1}, {2}) AS _g WHERE _g < {1})",
    "list_distinct": "ARRAY(SELECT DISTINCT _e FROM unnest({0}) AS _e WHERE _e IS NOT NULL)",
    "list_sort/1": 'ARRAY(SELECT _e FROM unnest({0}) AS _e ORDER BY _e COLLATE "C")',
    "list_sum": "(SELECT sum(_e) FROM unnest({0}) AS _e)",
    "json_structure": _shape("{0}", MAX_JSON_DEPTH),
}


def _structure(documents: str, depth: int) -> str:
    """The keys of some objects, each with the type of its values or with their own keys."""
    if not depth:
        return "CAST('{{}}' AS JSON)"
    kind, held = "jsonb_typeof(_e.value)", "FILTER (WHERE jsonb_typeof(_e.value) <> 'null')"
    return f"""(SELECT coalesce(json_object_agg(key, CASE kinds
    WHEN '{{{{object}}}}' THEN {_structure(f"_level{depth}.objects", depth - 1)}
    WHEN '{{{{array}}}}' THEN '[]' WHEN '{{{{boolean}}}}' THEN '"BOOLEAN"'
    WHEN '{{{{number}}}}' THEN to_json(CASE WHEN whole THEN 'BIGINT' ELSE 'DOUBLE' END)
    ELSE '"VARCHAR"' END ORDER BY key), '{{{{}}}}')
FROM (SELECT _e.key, array_agg(DISTINCT {kind}) {held} AS kinds,
        bool_and(CAST(_e.value AS TEXT) ~ '^-?[0-9]+$') FILTER (WHERE {kind} = 'number') AS whole,
        array_agg(_e.value) FILTER (WHERE {kind} = 'object') AS objects
    FROM unnest({documents}) AS _d, jsonb_each(CASE WHEN jsonb_typeof(_d) = 'object' THEN _d END) AS _e
    GROUP BY 1) AS _level{depth})"""


# `tail` is the call's FILTER and OVER.
AGGREGATES = {
    **{
        name: _double(f"{name}({{0}}){{tail}}")
        for name in ("avg", "stddev", "stddev_pop", "stddev_samp", "var_pop")
    },
    "count_if": "sum(CAST({0} AS INTEGER)){tail}",
    "approx_count_distinct": "count(DISTINCT {0}){tail}",
    "median": "percentile_cont(0.5) WITHIN GROUP (ORDER BY {0}){tail}",
    "quantile_cont": "percentile_cont({1}) WITHIN GROUP (ORDER BY {0}){tail}",
    "quantile_disc": "percentile_disc({1}) WITHIN GROUP (ORDER BY {0}){tail}",
    "json_group_structure": f"CAST({_structure('array_agg({0}){tail}', MAX_JSON_DEPTH)} AS TEXT)",
}

# What a call gives, where that spares a cast its pattern.
FAMILIES = {
    **dict.fromkeys(("abs", "round", "row_number", "epoch_us", "length", "count", "sum", "avg"), "number"),
    **dict.fromkeys(("make_timestamp", "try", "try_strptime"), "time"),
    "json_extract_string": "TEXT",
}

# The ranges are for a database whose locale knows only ASCII.
_CLASSES = {
    "L": r"[:alpha:]\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02af\u0370-\u1fff\u3040-\ud7ff",
    "N": "[:digit:]",
    "Z": r" \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000",
}


def pattern(re2: str) -> str:
    """A regular expression as a literal, in PostgreSQL's notation."""
    parts, in_brackets = [], False
    for token in re.findall(r"\\p[LNZ]|\\.|\[:\w+:\]|.", re2, re.DOTALL):
        if len(token) == 3 and token.startswith(r"\p"):
            token = _CLASSES[token[2]] if in_brackets else f"[{_CLASSES[token[2]]}]"
        elif token in ("[", "]"):
            in_brackets = token == "["
        parts.append({r"\b": r"\y", r"\B": r"\Y", r"\z": r"\Z"}.get(token, token))
    return literal("".join(parts))
