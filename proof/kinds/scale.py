"""A quantity that changed its unit or scale, in some rows or in all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from rootcase.cases.finding import Invariant
from rootcase.proof import rules
from rootcase.proof.dimensions import EVERYWHERE, Region
from rootcase.proof.fields import Field
from rootcase.proof.focus import rows_behind_failures
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, all_suspects, covering, extent
from rootcase.proof.outliers import fences
from rootcase.proof.profile import MIN_PRIVATE_ROWS, magnitude_of
from rootcase.proof.shifts import MIN_Z, Signal, find_shifts
from rootcase.proof.table import Table
from rootcase.proof.together import OneRow

POWERS = (10.0, 100.0, 1000.0, 10_000.0, 1e6)
UNITS = (2.0, 12.0, 24.0, 60.0, 3600.0, 1024.0, 1.609344, 2.20462, 2.54, 3.28084, 3.78541, 28.3495)
"""Time, bytes, and the common pairs of imperial and metric units."""
LEAST = 0.12
"""In powers of ten: a change of under a third is not taken for a change of unit."""
MAX_REPAIRS = 10


@dataclass(frozen=True)
class Candidate:
    """Rows that may have been scaled, and by how many powers of ten."""

    region: Region
    delta: float
    error: float
    history: History


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    fields = [field for field in inquiry.quantities(table) if table.stats(field).magnitude is not None]
    found = {field: _against_baseline(table, field) for field in fields}
    public = [field for field in fields if not field.private]
    beyond = _beyond_range(table, public)
    if table.baseline_only:
        public = [field for field in public if found[field] or beyond.get(field)]
    signals = {field: Signal(magnitude_of(field), LEAST, ignoring=field.label) for field in public}
    shifts = find_shifts(table, list(signals.values()), "the size of quantities")
    for field, signal in signals.items():
        for shift in shifts[signal]:
            text = f"Values are {_times(10**shift.run.delta)} their usual size where {shift.text}."
            history = History(Strength.PAST, text)
            found[field] += [Candidate(r, shift.run.delta, shift.run.error, history) for r in shift.regions]
    for field, candidates in beyond.items():
        found[field] += candidates
    hypotheses = [each for field in fields for each in _hypotheses(table, field, found[field])]
    if fields and not hypotheses:
        inquiry.found_no(table, "a change of unit")
    yield from hypotheses


def behind_failures(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    """Scattered rows have no period or segment, but the failing rows' keys lead to them."""
    fields = [field for field in inquiry.quantities(table) if table.stats(field).magnitude is not None]
    for flag in rows_behind_failures(inquiry, table) if fields else []:
        for field in fields:
            history = History(Strength.PAST, "The rows behind the failure are of another size than the rest.")
            size, usual = magnitude_of(field), table.stats(field).magnitude or 0
            behind = Region(flag)
            found = [c for c in _measured(table, field, [behind], history) if abs(c.delta) >= 4 * c.error]
            # One key can lead to several rows, of which only some were scaled.
            for candidate in list(found):
                side = ">" if candidate.delta > 0 else "<"
                unusual = behind & Region(f"{size} {side} {usual + math.copysign(0.9, candidate.delta)}")
                found += _measured(table, field, [unusual], history) if abs(candidate.delta) > 0.4 else []
            for hypothesis in _hypotheses(table, field, found, exact_only=True):
                if _needs_that_factor(inquiry, table, field, found):
                    yield replace(hypothesis, speculative=True)


def _needs_that_factor(inquiry: Inquiry, table: Table, field: Field, found: list[Candidate]) -> bool:
    """A limit fails the largest rows whatever they are, and any large divisor would clear it."""
    overdone = _undoing(
        table, field, 10 ** (found[0].delta + math.copysign(0.7, found[0].delta)), found[0].region
    )
    subjects = [
        inquiry.replayer.subject(check) for check in inquiry.checks if table.id in inquiry.reads[check.id]
    ]
    return not all(inquiry.replayer.run(subject, [overdone]).passes for subject in subjects)


def _measured(table: Table, field: Field, regions: list[Region], history: History) -> list[Candidate]:
    """How far each region is from the healthy build, or else from the rest of the table."""
    if not regions:
        return []
    size, before = magnitude_of(field), table.before(field)
    least = MIN_PRIVATE_ROWS if field.private else 1
    marks = ", ".join(f"({region.sql}) IS TRUE AS r{index}" for index, region in enumerate(regions))
    cells = ", ".join(
        f"count(x) FILTER (r{i}), CASE WHEN count(x) FILTER (r{i}) >= {least} THEN avg(x) FILTER (r{i}) END, "
        f"CASE WHEN count(x) FILTER (NOT r{i}) >= {least} THEN avg(x) FILTER (NOT r{i}) END, "
        f"stddev_pop(x) FILTER (NOT r{i})"
        for i in range(len(regions))
    )
    row = table.ask(
        OneRow(f"SELECT {cells} FROM (SELECT {size} AS x, {marks} FROM {table.source} AS t)"),
        f"the size of {table.name(field)} in the suspect rows",
    ).one
    found = []
    for index, region in enumerate(regions):
        rows, inside, usual, spread = row[4 * index : 4 * index + 4]
        if before and before.magnitude is not None:
            usual, spread = before.magnitude, before.spread
        if inside is not None and usual is not None and abs(inside - usual) >= LEAST:
            found.append(Candidate(region, inside - usual, (spread or 0) / math.sqrt(rows), history))
    return found


def _against_baseline(table: Table, field: Field) -> list[Candidate]:
    before, now = table.before(field), table.stats(field)
    if not before or before.magnitude is None or now.magnitude is None:
        return []
    history = History(Strength.BASELINE, "The last healthy build had values of another size.")
    regions = [EVERYWHERE] if abs(now.magnitude - before.magnitude) >= LEAST else []
    # A private field is not measured step by step, since a step can hold one row.
    regions += table.new_rows[:1] if field.private else []
    return [c for c in _measured(table, field, regions, history) if abs(c.delta) >= MIN_Z * c.error]


def _beyond_range(table: Table, fields: list[Field]) -> dict[Field, list[Candidate]]:
    """Rows that are far larger or smaller than any used to be, and the segments that hold them."""
    flags = [
        (field, Flag(sql, 0 if table.before(field) else None, field.label))
        for field, fence in fences(table, fields).items()
        for sql in fence.flags(field)
    ]
    found: dict[Field, list[Candidate]] = {}
    for (field, flag), rows in zip(flags, all_suspects(table, [flag for _, flag in flags]), strict=True):
        if rows:
            beyond = Region(flag.sql)
            regions = [*covering(table, flag.sql, field.label), *(beyond & region for region in rows.regions)]
            found.setdefault(field, []).extend(_measured(table, field, regions, rows.history))
    return found


def _factors(candidate: Candidate) -> list[float]:
    """The known factors that the change is close to, the likeliest first."""
    size = abs(candidate.delta)
    powers = [factor for factor in POWERS if abs(math.log10(factor) - size) <= 0.55]
    units = [f for f in UNITS if abs(math.log10(f) - size) <= min(0.12, max(0.02, 3 * candidate.error))]
    near = sorted(powers + units, key=lambda f: abs(math.log10(f) - size) - (0.06 if f in POWERS else 0))
    return [factor if candidate.delta > 0 else 1 / factor for factor in near[:2]]


def _times(factor: float) -> str:
    return f"{factor:,.4g} times" if factor >= 1 else f"1/{1 / factor:,.4g} of"


def _undoing(table: Table, field: Field, factor: float, region: Region) -> Repair:
    value = f"CAST({field.sql} AS DOUBLE)"
    value = f"{value} / {factor!r}" if factor >= 1 else f"{value} * {round(1 / factor, 6)!r}"
    words = f"divided by {factor:,.6g}" if factor >= 1 else f"multiplied by {1 / factor:,.6g}"
    touched = f"({region.sql}) AND {field.sql} <> 0"
    return Repair(
        f"with {field.label} {words} in those rows",
        {table.id: table.changing({field: f"round({value}, 9)"}, region.sql)},
        extent=partial(extent, table, touched, ignoring=field.label),
        facts=field.set_to(
            f"{field.sql} / {factor:.9g}" if factor >= 1 else f"{field.sql} * {1 / factor:.9g}", region.sql
        ),
    )


def _hypotheses(
    table: Table, field: Field, candidates: list[Candidate], exact_only: bool = False
) -> Iterator[Hypothesis]:
    by_factor: dict[float, list[Candidate]] = {}
    for candidate in candidates:
        for factor in _factors(candidate):
            by_factor.setdefault(factor, []).append(candidate)
    step = f"Ask the owner of {table.label} whether {field.label} changed its unit, and convert those rows."
    for rank, (factor, fitting) in enumerate(by_factor.items()):
        regions = list(dict.fromkeys(candidate.region for candidate in fitting))[:MAX_REPAIRS]
        yield Hypothesis(
            table.id,
            field.column,
            "scale",
            f"{table.name(field)} is {_times(factor)} its usual size",
            step,
            max(candidate.history for candidate in fitting),
            [_undoing(table, field, factor, region) for region in regions],
            invariants=_bounds(table, field, factor, regions[0]),
            weight=1 - rank / 10,
        )
    if candidates and not by_factor and not exact_only:
        best = candidates[0]
        claim = f"{table.name(field)} is about {_times(float(f'{10**best.delta:.2g}'))} its usual size"
        probe = _undoing(table, field, 10**best.delta, best.region)
        yield Hypothesis(
            table.id, field.column, "scale", claim, step, best.history, probes=[probe], weight=-1
        )


def _bounds(table: Table, field: Field, factor: float, region: Region) -> list[Invariant]:
    """A bound with room for growth, which scaled values would still pass."""
    if field.private:
        return []
    before, size = table.before(field), f"abs(CAST({field.sql} AS DOUBLE))"
    if before and before.high is not None and before.low is not None:
        smallest, largest = before.smallest, max(abs(before.low), abs(before.high))
    else:
        smallest, largest = table.ask(
            f"SELECT min({size}), max({size}) FROM {table.source} AS t "
            f"WHERE ({region.sql}) IS NOT TRUE AND {size} > 0",
            f"the usual range of {table.name(field)}",
        ).one
    if not smallest or not largest:
        return []
    bound = float(f"{largest * 3:.2g}" if factor > 1 else f"{smallest / 3:.2g}")
    if factor > 1 and field.plain:
        return [rules.between(table.node, field.column, -bound, bound, "learned")]
    words, outside = (
        ("at most", f"{size} > {bound}") if factor > 1 else ("zero or at least", f"{size} < {bound}")
    )
    sql = f"SELECT * FROM {table.source} AS t WHERE {size} > 0 AND {outside}"
    return [
        rules.custom(
            table.node, f"{table.name(field)} is {words} {bound:g} in size", sql, "learned", [field.column]
        )
    ]
