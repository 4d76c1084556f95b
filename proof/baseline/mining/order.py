"""Candidate rules that one column never exceeds another."""

from collections.abc import Iterator
from itertools import permutations

from rootcase.proof.baseline.records import Learned
from rootcase.proof.tables.fields import Field
from rootcase.proof.baseline.mining.sample import EARLIER, MIN_ROWS, Sample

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
    # A load can always come late.
    pairs = [(first, second) for first, second in pairs if not first.from_loader]
    held = sample.measure(
        "the order of the columns",
        [
            f"count({a.sql} < {b.sql}) FILTER ({EARLIER}) * (NOT bool_or({_after(a, b)}))::INT"
            for a, b in pairs
        ],
    )
    pairs = [pair for pair, rows in zip(pairs, held, strict=True) if (rows or 0) >= MIN_ROWS]
    overlaps = sample.measure("the overlap of the columns", [_overlap(sample, *pair) for pair in pairs])
    kept = [pair for pair, share in zip(pairs, overlaps, strict=True) if (share or 0) >= MIN_OVERLAP]
    strict = [(a, b) for a, b in kept if (b, a) not in kept]
    for first, second in kept:
        implied = any((first, middle) in strict and (middle, second) in strict for middle in sample.columns)
        if not implied:
            word = "after" if first.family == "time" else "more than"
            statement = f"{table.name(first)} is never {word} {second.label}"
            yield sample.flagged("order", [first, second], statement, _after(first, second))


def _after(first: Field, second: Field) -> str:
    if "DATE" in (first.type, second.type):
        return f"CAST({first.sql} AS DATE) > CAST({second.sql} AS DATE)"
    return f"{first.sql} > {second.sql}"


def _overlap(sample: Sample, first: Field, second: Field) -> str:
    quartile = f"(SELECT quantile_disc({second.position}, 0.25) FROM {sample.table.source} AS t)"
    return f"avg(({first.position} > {quartile})::INT)"
