"""A table's statistics, from two fused scans. A private field gives counts and never a value."""

import math
from collections.abc import Iterable
from typing import Any

from rootcase.cases.finding import Record
from rootcase.cases.scrub import scrub
from rootcase.proof.fields import Ask, Field, batches

MAX_VALUES = 60
MAX_VALUE_LENGTH = 80
MANY_ROWS = 100_000
"""Above this, a scan costs more than another round trip."""
MIN_PRIVATE_ROWS = 10
"""An average over fewer rows of a private field could give a value away."""


class FieldProfile(Record):
    column: str
    column_type: str
    type: str
    path: list[str] = []
    nulls: int = 0
    distinct: int = 0
    """Exact for a field that may be a key or a category, else an estimate."""
    low: int | float | None = None
    high: int | float | None = None
    bulk: tuple[float, float] | None = None
    """The 1st and 99th percentile. Times are in microseconds, here and in `low` and `high`."""
    magnitude: float | None = None
    """The mean of log10(abs(value)), which a change of unit moves by a constant."""
    spread: float | None = None
    smallest: float | None = None
    negatives: int = 0
    zeros: int = 0
    values: dict[str, int] | None = None
    formats: dict[str, int] | None = None
    hours: dict[str, int] | None = None

    def field(self) -> Field:
        return Field(self.column, self.column_type, self.type, tuple(self.path))


class Profile(Record):
    rows: int
    copies: int = 0
    """Rows that repeat another in every column."""
    twins: int = 0
    """Rows that repeat another in all but the table's own ids and the loader's columns."""
    own_ids: list[str] = []
    fields: dict[str, FieldProfile] = {}

    def repeats(self, key: str) -> int:
        """How many rows carry a value that another row already has."""
        field = self.fields[key]
        return max(0, self.rows - field.nulls - field.distinct)


def format_of(text: str) -> str:
    """SQL for a coarse description of how a text is written: its letter case, padding and punctuation."""
    traits = {
        "a": f"{text} <> upper({text})",
        "A": f"{text} <> lower({text})",
        "9": f"regexp_matches({text}, '[0-9]')",
        "0": f"regexp_matches({text}, '^0[0-9]+$')",
        "P": rf"regexp_matches({text}, '^[\s\pZ]|[\s\pZ]$')",
        "T": f"TRY_CAST({text} AS TIMESTAMP) IS NOT NULL",
    }
    letters = " || ".join(f"CASE WHEN {test} THEN '{mark}' ELSE '' END" for mark, test in traits.items())
    marks = rf"list_sort(list_distinct(regexp_extract_all({text}, '[^\pL\pN\s\pZ]')))"
    return f"({letters} || array_to_string({marks}, ''))"


def magnitude_of(field: Field) -> str:
    value = f"CAST({field.sql} AS DOUBLE)"
    return f"CASE WHEN {value} <> 0 AND isfinite({value}) THEN log10(abs({value})) END"


def content(fields: Iterable[Field], ids: list[str]) -> list[Field]:
    """The columns that a row re-sent under a new id would repeat."""
    return [field for field in fields if field.plain and field.key not in ids and not field.from_loader]


def distinct_rows(fields: Iterable[Field]) -> str:
    return f"count(DISTINCT hash({', '.join(field.sql for field in fields if field.plain)}))"


def measure(ask: Ask, source: str, label: str, fields: list[Field]) -> Profile:
    stats: dict[str, dict[str, Any]] = {field.key: {} for field in fields}

    def scan(purpose: str, whole: str, wanted: dict[Field, dict[str, str]]) -> int:
        """Fills in `stats`, and returns the value of `whole`, which is about the table."""
        counts: list[int] = []
        for batch in batches(fields):
            slots = [(f.key, name, sql) for f in batch for name, sql in wanted[f].items()]
            cells = ", ".join(["count(*)" if counts else whole, *(sql for _, _, sql in slots)])
            defined = [f"{names[f]} AS {groups_of(f.sql, source)}" for f in batch if names[f] in cells]
            start = f"WITH {', '.join(defined)} " if defined else ""
            count, *values = ask(f"{start}SELECT {cells} FROM {source} AS t", purpose).one
            counts.append(count)
            for (key, name, _), value in zip(slots, values, strict=True):
                if value is not None and not (isinstance(value, float) and not math.isfinite(value)):
                    stats[key][name] = value
        return int(counts[0])

    names = {field: f"rootcase_{index}_groups" for index, field in enumerate(fields)}
    rows = scan(f"statistics of {label}", "count(*)", {f: statistics(f) for f in fields})
    large = rows > MANY_ROWS
    details = {f: detail(f, source, stats[f.key], rows, names[f] if large else None) for f in fields}
    # Counting whole rows is the dearest of the statistics, and a column with no repeats makes it needless.
    keys = [f.key for f in fields if f.plain and "distinct" in details[f] and large]
    counted = "count(*)" if keys else distinct_rows(fields)
    different = scan(f"keys, values and formats of {label}", counted, details)
    if keys and all(stats[key]["distinct"] < rows for key in keys):
        different = ask(f"SELECT {distinct_rows(fields)} FROM {source} AS t", f"copies in {label}").value
    profile = Profile(
        rows=rows, copies=rows - different, fields={f.key: field_profile(f, stats[f.key]) for f in fields}
    )
    profile.own_ids = own_ids(profile, fields)
    if profile.own_ids and (repeated := content(fields, profile.own_ids)):
        counted = distinct_rows(repeated)
        profile.twins = different - ask(f"SELECT {counted} FROM {source} AS t", f"twins in {label}").value
    return profile


def own_ids(profile: Profile, fields: list[Field]) -> list[str]:
    """The first column that tells rows apart, if it is named as an identifier or leads the table."""
    for index, field in enumerate(fields):
        named = field.identifies or (index == 0 and (field.integer or field.family == "text"))
        told_apart = profile.fields[field.key].distinct >= 0.9 * (profile.rows - profile.copies)
        if field.plain and named and told_apart:
            return [field.key]
    return []


def statistics(field: Field) -> dict[str, str]:
    found = {"nulls": f"count(*) - count({field.sql})", "distinct": f"approx_count_distinct({field.sql})"}
    if field.family == "text":
        found["length"] = f"avg(length({field.text}))"
    if field.family == "number":
        found["negatives"] = f"count(CASE WHEN {field.sql} < 0 THEN 1 END)"
        found["zeros"] = f"count(CASE WHEN {field.sql} = 0 THEN 1 END)"
    if field.family == "number" and not field.identifies:
        size = magnitude_of(field)
        for name, sql in (("magnitude", f"avg({size})"), ("spread", f"stddev_pop({size})")):
            enough = f"CASE WHEN count({size}) >= {MIN_PRIVATE_ROWS} THEN {sql} END"
            found[name] = enough if field.private else sql
    if field.family in ("number", "time") and not field.private:
        exact = field.integer or field.family == "time"
        value = field.position if exact else f"CAST({field.sql} AS DOUBLE)"
        found |= {"low": f"min({value})", "high": f"max({value})"}
        if field.family == "number":
            found["smallest"] = f"min(nullif(abs(CAST({field.sql} AS DOUBLE)), 0))"
    return found


def detail(
    field: Field, source: str, stats: dict[str, Any], rows: int = 0, groups: str | None = None
) -> dict[str, str]:
    """In a large table, grouping one field by itself is quicker than its share of a common scan.

    `groups` names the field's `groups_of`, where the statement defines them once.
    """
    found, large, groups = {}, rows > MANY_ROWS, groups or groups_of(field.sql, source)
    if (field.integer or field.family == "time") and not field.private:
        bulk = f"approx_quantile(CAST({field.position} AS DOUBLE), [0.01, 0.99])"
        if (filled := rows - stats.get("nulls", 0)) > MANY_ROWS:
            # The percentiles are estimates in any case, and only say where to look.
            bulk = f"(SELECT {bulk} FROM {source} AS t WHERE random() < {MANY_ROWS / filled:.9f})"
        found["bulk"] = bulk
    short = stats.pop("length", 0) <= MAX_VALUE_LENGTH
    discrete = (field.family in ("text", "flag") and short) or field.integer
    if field.integer and large and stats["distinct"] > MANY_ROWS:
        # Sorting millions of ids is quicker than a hash table with a group for each.
        before = f"lag({field.sql}) OVER (ORDER BY {field.sql})"
        pairs = f"SELECT {field.sql} AS v, {before} AS w FROM {source} AS t"
        found["distinct"] = f"(SELECT count(v) - count(CASE WHEN v = w THEN 1 END) FROM ({pairs}) AS pairs)"
    elif discrete or field.type == "DATE":
        found["distinct"] = f"(SELECT count(v) FROM {groups})" if large else f"count(DISTINCT {field.sql})"
    if discrete and not field.private and stats["distinct"] <= 1.5 * MAX_VALUES:
        found["values"] = _counts(groups) if large else f"histogram({field.text})"
    if field.family == "text" and short:
        texts = f"SELECT CAST(v AS VARCHAR) AS v, n FROM {groups}"
        found["formats"] = _counts(
            f"(SELECT {format_of('v')} AS v, sum(n)::BIGINT AS n FROM ({texts}) GROUP BY 1)"
        )
    if field.type.startswith("TIMESTAMP") and not field.private:
        hour = f"hour({field.sql})"
        found["hours"] = _counts(groups_of(hour, source)) if large else f"histogram(CAST({hour} AS VARCHAR))"
    return found


def groups_of(value: str, source: str) -> str:
    return f"(SELECT {value} AS v, count(*) AS n FROM {source} AS t GROUP BY 1)"


def _counts(groups: str) -> str:
    """What `histogram` gives, from values that are already counted."""
    return f"(SELECT map(list(CAST(v AS VARCHAR)), list(n)) FROM {groups} WHERE v IS NOT NULL)"


def field_profile(field: Field, stats: dict[str, Any]) -> FieldProfile:
    for name in ("values", "formats"):
        if len(stats.get(name, ())) > MAX_VALUES or any(scrub(key) != key for key in stats.get(name, ())):
            del stats[name]
    # Groups come in no order, and a tie between two values must fall the same way each time.
    stats |= {
        name: dict(sorted(stats[name].items())) for name in ("values", "formats", "hours") if name in stats
    }
    return FieldProfile(
        column=field.column, column_type=field.column_type, type=field.type, path=list(field.path), **stats
    )
