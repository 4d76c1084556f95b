"""Candidate rules that one column never exceeds another."""

from collections.abc import Iterator
from itertools import permutations

from rootcase.proof.baseline.mining.sample import MIN_ROWS, Sample
from rootcase.proof.baseline.records import Learned
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.profile import LEVELS
from rootcase.warehouse.sql.tree import Expr, all_of, count_if, tree

MAX_COLUMNS = 6
MIN_OVERLAP = 0.1
"""The share of the lesser column that must lie above the greater's lower quartile.

Columns that merely differ in size are in order by accident.
"""


def ordered(sample: Sample) -> Iterator[Learned]:
    table = sample.table
    times = [f for f in sample.columns if f.family == "time" and sample.filled(f) >= MIN_ROWS]
    numbers = [field for field in sample.quantities if table.stats(field).distinct > 2]
    pairs = [pair for group in (times, numbers) for pair in permutations(group[:MAX_COLUMNS], 2)]
    cells = [
        count_if(each)
        for a, b in pairs
        for each in (all_of([sample.earlier, tree("{} <= {}", a.position, b.position)]), _after(a, b))
    ]
    counts = sample.measure("the order of the columns", cells)
    pairs = [
        pair
        for pair, held, broken in zip(pairs, counts[::2], counts[1::2], strict=True)
        if held >= MIN_ROWS and not broken
    ]
    overlaps = sample.measure("the overlap of the columns", [_overlap(sample, *pair) for pair in pairs])
    kept = [pair for pair, share in zip(pairs, overlaps, strict=True) if (share or 0) >= MIN_OVERLAP]
    strict = [(a, b) for a, b in kept if (b, a) not in kept]
    for first, second in kept:
        implied = any((first, middle) in strict and (middle, second) in strict for middle in sample.columns)
        if not implied:
            word = "after" if first.family == "time" else "more than"
            statement = f"{table.name(first)} is never {word} {second.label}"
            yield sample.flagged("order", [first, second], statement, _after(first, second))


def _after(first: Field, second: Field) -> Expr:
    dates = "DATE" in (first.type, second.type)
    return tree("CAST({} AS DATE) > CAST({} AS DATE)" if dates else "{} > {}", first.sql, second.sql)


def _overlap(sample: Sample, first: Field, second: Field) -> Expr:
    levels = dict(zip(LEVELS[1:], sample.table.stats(second).quantiles, strict=False))
    quartile = levels.get(0.25)
    return tree("avg(CAST({} > {} AS INT))", first.position, quartile)
