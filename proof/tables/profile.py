"""A table's statistics. A private field gives counts and never a value."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pydantic import ConfigDict

from rootcase.cases.models.finding import Record
from rootcase.cases.scrub import scrub
from rootcase.proof.tables.fields import Ask, Field, batches
from rootcase.warehouse.sql.tree import Expr, cast, stacked, tree, unless
from rootcase.warehouse.turns import for_each, together

MAX_VALUES = 60
MAX_VALUE_LENGTH = 80
MANY_ROWS = 50_000
"""Above this, quantiles come from a sample."""
RANKED_ROWS = 10_000
LARGE = 250_000
"""Rows, above which it pays to keep a query to those that can bear on it."""
LEVELS = (0.01, *(step / 20 for step in range(1, 20)), 0.99)

Stats = dict[str, dict[str, Any]]


class FieldProfile(Record):
    model_config = ConfigDict(extra="ignore")  # A stored baseline may hold more statistics.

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
    """The 1st and 99th percentile. Times are in microseconds, here and in the other numbers."""
    quantiles: list[float] = []
    """Values that the field really has, one at each twentieth."""
    values: dict[str, int] | None = None
    formats: dict[str, int] | None = None

    def field(self) -> Field:
        return Field(self.column, self.column_type, self.type, tuple(self.path))


class Profile(Record):
    model_config = ConfigDict(extra="ignore")

    rows: int
    copies: int = 0
    """Rows that repeat another in every column."""
    own_ids: list[str] = []
    fields: dict[str, FieldProfile] = {}

    def repeats(self, key: str) -> int:
        """How many rows carry a value that another row already has."""
        field = self.fields[key]
        return max(0, self.rows - field.nulls - field.distinct)


def format_of(text: Expr) -> Expr:
    """A coarse description of how a text is written: its letter case, padding and punctuation."""
    return tree(
        """CASE WHEN {0} <> upper({0}) THEN 'a' ELSE '' END || CASE WHEN {0} <> lower({0}) THEN 'A' ELSE ''
        END
        || CASE WHEN regexp_matches({0}, '[0-9]') THEN '9' ELSE '' END
        || CASE WHEN regexp_matches({0}, '^0[0-9]+$') THEN '0' ELSE '' END
        || CASE WHEN regexp_matches({0}, {1}) THEN 'P' ELSE '' END
        || CASE WHEN TRY_CAST({0} AS TIMESTAMP) IS NOT NULL THEN 'T' ELSE '' END
        || array_to_string(list_sort(list_distinct(regexp_extract_all({0}, {2}))), '')""",
        text,
        r"^[\s\pZ]|[\s\pZ]$",
        r"[^\pL\pN\s\pZ]",
    )


def row_hash(fields: Sequence[Field]) -> Expr:
    return tree("hash({})", [field.sql for field in fields if field.plain])


def measure(ask: Ask, source: Expr, label: str, fields: list[Field], *, ranked: bool = True) -> Profile:
    stats: Stats = defaultdict(dict)
    rows = _scan(ask, source, {f: _extent(f) for f in fields}, stats, f"statistics of {label}")
    discrete = [f for f in fields if stats[f.key].pop("length", 0) <= MAX_VALUE_LENGTH and _is_discrete(f)]
    exact = {
        f: {"distinct": tree("count(DISTINCT {})", f.sql)}
        for f in discrete
        if rows <= LARGE or _must_be_exact(stats[f.key]["distinct"], rows)
    }

    def copies() -> int:
        if any(f.plain and stats[f.key]["distinct"] == rows for f in discrete):
            return 0
        different = tree("SELECT count(DISTINCT {}) FROM {} AS t", row_hash(fields), source)
        return int(rows - ask(different, f"copies in {label}").value)

    def counts() -> int:
        _scan(ask, source, exact, stats, f"distinct values in {label}")
        tally = partial(_tally, ask, source, discrete, stats, f"values and formats of {label}")
        return together(copies, tally)[0] or 0

    spread = [f for f in fields if ranked and "low" in stats[f.key]]
    copied, _ = together(counts, partial(_quantiles, ask, source, rows, spread, stats, label))
    return _profile(rows, copied or 0, fields, discrete, stats)


def extended(ask: Ask, source: Expr, label: str, fields: list[Field], then: Profile, new: Expr) -> Profile:
    """Of a table that has gained the `new` rows, and whose others are those that `then` describes."""
    old, fresh = (tree("SELECT * FROM {} AS t WHERE {}", source, each) for each in (unless(new), new))
    stats: Stats = defaultdict(dict)
    spread = [f for f in fields if f.family in ("number", "time") and not f.private]
    added, _ = together(
        partial(measure, ask, fresh, f"the new rows of {label}", fields, ranked=False),
        partial(_quantiles, ask, source, then.rows, spread, stats, label),
    )
    assert added
    unsure = []
    for field in fields:
        was, more = then.fields[field.key], added.fields[field.key]
        filled = [each for each, of in ((was, then), (more, added)) if each.nulls < of.rows]
        own = stats[field.key]
        own |= {"nulls": was.nulls + more.nulls, "distinct": was.distinct + more.distinct}
        for name, pick in (("low", min), ("high", max)):
            if filled and None not in (ends := [getattr(each, name) for each in filled]):
                own[name] = pick(ends)
        for name in ("values", "formats"):
            if filled and None not in (tallies := [getattr(each, name) for each in filled]):
                own[name] = dict(sorted(sum(map(Counter, tallies), Counter[str]()).items()))
        if "values" in own:
            own["distinct"] = len(own["values"])
        elif len(filled) < 2 or (was.high is not None and more.low is not None and more.low > was.high):
            continue
        elif (
            _is_discrete(field)
            and _must_be_exact(was.distinct, then.rows)
            and (was.formats or field.family != "text")
        ):
            unsure.append(field)
        else:
            own["distinct"] = was.distinct + more.distinct * min(was.distinct, then.rows) // then.rows
    shared = "SELECT count(DISTINCT {0}) FROM {1} AS t WHERE {0} IN (SELECT {0} FROM {2} AS t)"
    for batch in batches(unsure):
        query = tree("SELECT {}", [tree(shared, field.sql, old, fresh) for field in batch])
        for field, twice in zip(batch, ask(query, f"values of {label} that came again").one, strict=True):
            stats[field.key]["distinct"] -= twice
    discrete = [
        f
        for f in fields
        if _is_discrete(f) and (f.family != "text" or "formats" in stats[f.key] or f.key in then.own_ids)
    ]
    return _profile(then.rows + added.rows, then.copies + added.copies, fields, discrete, stats)


def _is_discrete(field: Field) -> bool:
    return field.family in ("text", "flag") or field.integer or field.type == "DATE"


def _must_be_exact(distinct: int, rows: int) -> bool:
    """Whether a field with about so many values may be a category or a key."""
    return not 4 * MAX_VALUES < distinct < rows / 3


def _profile(rows: int, copies: int, fields: list[Field], discrete: list[Field], stats: Stats) -> Profile:
    profile = Profile(
        rows=rows, copies=copies, fields={f.key: _field_profile(f, stats[f.key]) for f in fields}
    )
    profile.own_ids = _own_ids(profile, fields, discrete)
    return profile


def _scan(ask: Ask, source: Expr, wanted: Mapping[Field, dict[str, Expr]], stats: Stats, purpose: str) -> int:
    """Fills in `stats`, and returns the count of rows."""

    def scan(batch: Sequence[Field]) -> int:
        slots = [(field.key, name, cell) for field in batch for name, cell in wanted[field].items()]
        cells = [cell for _, _, cell in slots]
        rows, *values = ask(tree("SELECT count(*), {} FROM {} AS t", cells, source), purpose).one
        for (key, name, _), value in zip(slots, values, strict=True):
            if value is not None and not (isinstance(value, float) and not math.isfinite(value)):
                stats[key][name] = value
        return int(rows)

    return max(for_each(scan, batches(list(wanted))), default=0)


def _quantiles(ask: Ask, source: Expr, rows: int, fields: list[Field], stats: Stats, label: str) -> None:
    """By rank, since few warehouses have an aggregate that gives several exact ones."""
    percents = [round(100 * level) for level in LEVELS]
    if rows > MANY_ROWS:
        source = tree("SELECT * FROM {} AS t WHERE random() < {}", source, RANKED_ROWS / rows)
    for batch in batches(fields):
        slots = stacked([tree("SELECT {} AS slot", index) for index in range(len(batch))])
        arms = [each for index, f in enumerate(batch) for each in (index, cast(f.position, "DOUBLE"))]
        value = tree(f"CASE slots.slot {'WHEN {} THEN {} ' * len(batch)}END", *arms)
        select = """SELECT slot, place, n, v FROM (
            SELECT slot, v, row_number() OVER (PARTITION BY slot ORDER BY v) AS place,
                count(*) OVER (PARTITION BY slot) AS n
            FROM (SELECT slots.slot, {} AS v FROM {} AS t CROSS JOIN {} AS slots) AS t WHERE v IS NOT NULL
        ) AS t WHERE place IN ({})"""
        places = [tree("(n * {} + 99) // 100", percent) for percent in percents]
        answer = ask(tree(select, value, source, slots, places), f"quantiles of {label}")
        found = {row[:2]: row[2:] for row in answer.rows}
        for index, filled in {slot: filled for (slot, _), (filled, _) in found.items()}.items():
            ranks = ((filled * percent + 99) // 100 for percent in percents)
            stats[batch[index].key]["quantiles"] = [found[index, rank][1] for rank in ranks]


def _extent(field: Field) -> dict[str, Expr]:
    found = {
        "nulls": tree("count(*) - count({})", field.sql),
        "distinct": tree("approx_count_distinct({})", field.sql),
    }
    if field.family == "text":
        found["length"] = tree("avg(length({}))", field.text)
    if field.family in ("number", "time") and not field.private:
        found |= {
            "low": field.position_of(tree("min({})", field.sql)),
            "high": field.position_of(tree("max({})", field.sql)),
        }
    return found


def _tally(ask: Ask, source: Expr, fields: list[Field], stats: Stats, purpose: str) -> None:
    slots = []
    for field in fields:
        groups = tree("SELECT {} AS v, count(*) AS n FROM {} AS t GROUP BY 1", field.text, source)
        if not field.private and field.family != "time" and stats[field.key]["distinct"] <= MAX_VALUES:
            slots.append((field.key, "values", tree("v"), groups))
        if field.family == "text":
            slots.append((field.key, "formats", format_of(tree("v")), groups))
    for batch in batches(slots):
        parts = [
            tree(
                "SELECT {} AS slot, {} AS v, sum(n) AS n FROM {} AS g WHERE v IS NOT NULL GROUP BY 2",
                index,
                value,
                groups,
            )
            for index, (_, _, value, groups) in enumerate(batch)
        ]
        for index, value, rows in sorted(ask(stacked(parts), purpose).rows):
            key, name, *_ = batch[index]
            stats[key].setdefault(name, {})[value] = int(rows)


def _field_profile(field: Field, stats: dict[str, Any]) -> FieldProfile:
    for name in ("values", "formats"):
        if len(stats.get(name, ())) > MAX_VALUES or any(scrub(key) != key for key in stats.get(name, ())):
            del stats[name]
    if levels := [each for each in stats.pop("quantiles", ()) if each is not None and math.isfinite(each)]:
        stats |= {"bulk": (levels[0], levels[-1]), "quantiles": levels[1:-1]}
    return FieldProfile(
        column=field.column, column_type=field.column_type, type=field.type, path=list(field.path), **stats
    )


def _own_ids(profile: Profile, fields: list[Field], discrete: list[Field]) -> list[str]:
    """The column that tells rows apart. One that does not lead the table could do so by chance, so it must
    do it in many rows, and be a text or count up with few gaps."""
    rows = profile.rows - profile.copies
    for field in (f for f in discrete if f.plain and (f.integer or f.family == "text")):
        stats = profile.fields[field.key]
        dense = (stats.high or 0) - (stats.low or 0) < 3 * rows
        if (
            stats.distinct >= 0.9 * rows
            if field == fields[0]
            else stats.distinct >= 0.99 * rows >= 50 and dense
        ):
            return [field.key]
    return []
