"""Candidate rules about one column: nulls, value sets, formats and ranges."""

import math
from collections.abc import Iterator

from rootcase.proof.baseline.mining.sample import MIN_ROWS, Sample, learned
from rootcase.proof.baseline.records import Learned
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.profile import format_of
from rootcase.warehouse.sql.tree import Expr, tree

MAX_VALUES = 20
MIN_ROWS_PER_VALUE = 10
"""Where some value is rarer than this, others that have not been seen yet are likely."""
MAX_FORMATS = 2
MARGIN = 5
"""A range reaches this many times beyond what was seen, which a change of unit still exceeds."""
LOW_TAIL = 0.02
"""A column has a floor where this share of its values lies within twice the least."""
MAX_TREND = 0.5
"""A column that correlates more than this with the order of arrival is a running total or a serial."""


def never_null(sample: Sample) -> Iterator[Learned]:
    for field in sample.columns:
        if sample.filled(field) == sample.table.now.rows >= MIN_ROWS:
            rule = rules.not_null(sample.table.node, field.column, "learned")
            yield learned("not_null", field.column, rule, tree("{} IS NULL", field.sql))


def value_sets(sample: Sample) -> Iterator[Learned]:
    table = sample.table
    fields = [
        field
        for field in sample.columns
        if field.family == "text"
        and (values := table.stats(field).values)
        and len(values) <= MAX_VALUES
        and min(values.values()) >= MIN_ROWS_PER_VALUE
        and sample.filled(field) >= MIN_ROWS
        and field not in sample.ids
    ]
    for field in fields:
        if known := sample.seen_earlier(field.text, "the earlier values"):
            rule = rules.accepted_values(table.node, field.column, known, "learned")
            yield learned("values", field.column, rule, tree("{} NOT IN ({})", field.text, known))


def formats(sample: Sample) -> Iterator[Learned]:
    """Only of codes: free text and names take a new form sooner or later."""
    table = sample.table
    for field in sample.columns:
        stats = table.stats(field)
        seen = stats.formats or {}
        regular = 0 < len(seen) <= MAX_FORMATS and min(seen.values()) >= MIN_ROWS
        coded = field in sample.ids or all("9" in each for each in seen)
        if not (regular and coded) or stats.distinct < MIN_ROWS or field.private:
            continue
        form = tree("CASE WHEN {} IS NOT NULL THEN {} END", field.sql, format_of(field.text))
        if known := sample.seen_earlier(form, "the earlier formats"):
            statement = f"{table.name(field)} keeps its letter case, padding and punctuation"
            flag = tree("{} NOT IN ({})", format_of(field.text), known)
            yield sample.flagged("format", [field], statement, flag)


def ranges(sample: Sample) -> Iterator[Learned]:
    table = sample.table
    fields = [field for field in sample.quantities if not field.private and table.stats(field).distinct > 1]
    found = sample.measure(
        "the earlier ranges", [cell for field in fields for cell in _extent(sample, field)]
    )
    for index, field in enumerate(fields):
        least, near_floor, most, trend = found[4 * index : 4 * index + 4]
        stats = table.stats(field)
        if least is None or stats.low is None or stats.high is None or abs(trend or 0) > MAX_TREND:
            continue
        # The later part must fit well within the margins, or they would not last.
        if stats.high > max(0, 2 * most) or stats.low < (least / 2 if least > 0 else 2 * least):
            continue
        has_floor = least > 0 and (near_floor or 0) >= LOW_TAIL
        low = _round(stats.low / MARGIN, up=False) if has_floor else min(0, -_round(-MARGIN * stats.low))
        if field.integer:
            low = math.floor(low)
        if stats.low < 0:
            low = min(low, -_round(stats.high))
        high = _round(max(MARGIN * stats.high, -stats.low if stats.high > 0 else 0))
        rule = rules.between(table.node, field.column, low, high, "learned")
        yield learned("range", field.column, rule, tree("{} NOT BETWEEN {} AND {}", field.sql, low, high))


def _extent(sample: Sample, field: Field) -> list[Expr]:
    value = tree("CASE WHEN isfinite(CAST({0} AS DOUBLE)) THEN CAST({0} AS DOUBLE) END", field.sql)
    earlier = tree("CASE WHEN {} THEN {} END", sample.earlier, value)
    floor = 2 * (sample.table.stats(field).low or 0)
    ends = [tree(each, earlier, floor) for each in ("min({})", "avg(CAST({} <= {} AS INT))", "max({})")]
    return [*ends, tree("corr({}, CAST({} AS DOUBLE))", value, sample.position)]


def _round(value: float, up: bool = True) -> float:
    """To one significant digit, and to 0 from below."""
    if value <= 0:
        return 0
    unit = 10.0 ** math.floor(math.log10(value))
    return float(f"{(math.ceil if up else math.floor)(value / unit) * unit:.1g}")
