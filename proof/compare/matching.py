"""Finds the partners of a field, by trying each term on the healthy rows."""

import math
import operator
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from rootcase.proof.compare.partners import Link, Partner, Term, weighted
from rootcase.proof.compare.terms import MAX_COLUMNS, across, in_models, in_row, linked, origins_of
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.statistics import MIN_SAMPLE, middle, places, roundings, shown
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.sql.tree import FALSE, TRUE, Expr, cast, tree

if TYPE_CHECKING:
    from rootcase.proof.compare.past import Past

MAX_PARTNERS = 3
MIN_DISTINCT = 5
"""Columns with fewer values than this can agree by chance."""
SAMPLE_ROWS = 400
LOOSE = 50
"""Half steps of rounding, that a total of rounded parts may be off by."""
_OPERATIONS = {
    "*": ("times", operator.mul),
    "/": ("divided by", operator.truediv),
    "+": ("plus", operator.add),
    "-": ("minus", operator.sub),
}


def find_partners(past: "Past", field: Field) -> list[Partner]:
    """Of a number or a time. They are mined on a sample of the healthy rows."""
    table = past.table
    if field in table.times:
        return lags(past, field, _reference(past, field))[: MAX_PARTNERS + 1]
    if field not in table.quantities or table.now.rows < MIN_SAMPLE:
        return []
    own = [in_row(table, each) for each in dict.fromkeys([*table.quantities[:MAX_COLUMNS], field])]
    terms = [*own, *_independent(past, across(table))]
    with suppress(QueryError):  # The fault may keep a view from running.
        return _equalities(past, field, own, [*terms, *in_models(past.inquiry, table)])
    return _equalities(past, field, own, terms)


def _independent(past: "Past", terms: Iterable[Term]) -> list[Term]:
    """A snapshot of the table, or a Python model over it, agrees with its faults too."""
    below = past.inquiry.project.downstream(past.table.id) - {past.table.id}
    return [term for term in terms if not any(origin.asset in below for origin in term.origins)]


def _reference(past: "Past", field: Field) -> Expr:
    healthy = past.healthy(field)
    return TRUE if healthy is FALSE else healthy


def _equalities(past: "Past", field: Field, own: list[Term], terms: list[Term]) -> list[Partner]:
    """The sample does not depend on the field, so that one query serves all the fields of a table."""
    table, itself = past.table, origins_of(past.table, field)
    sums = {
        (key, each, weight): Term(weighted(each.position, weight), link, "", itself)
        for key in dict.fromkeys(term.shared_by for term in terms if term.shared_by)
        for link in [Link(table.source, [(each.sql, each.sql) for each in key])]
        for each in dict.fromkeys([*table.quantities[:MAX_COLUMNS], field])
        for weight in (None, *table.quantities[:4])
        if weight != each
    }
    numbers = [term.sql for term in (*terms, *sums.values())]
    place = next(index for index, term in enumerate(own) if term.origins == itself)
    purpose = f"what the numbers of {table.label} agree with"
    rows = table.sample(numbers, _reference(past, field), purpose, SAMPLE_ROWS) if len(terms) > 1 else []
    rows = sorted(
        (row for row in rows if row[place] and all(abs(each or 0) < 1e300 for each in row)),
        key=lambda row: hash(row[place] + 0.5) % 9973,
    )
    if len(rows) < MIN_SAMPLE:
        return []
    values = dict(zip([*terms, *sums.values()], zip(*rows, strict=True), strict=True))
    left, terms = values[own[place]], [term for term in terms if not term.origins & itself]
    digits = places(left)
    tolerance = 0.501 * 10.0**-digits if digits is not None else 1e-9 * max(map(abs, left))
    found: list[Partner] = []

    def add(term: Term, ratio: float, summed: bool = False, weight: Field | None = None) -> None:
        if ratio != 1:
            term = replace(
                term,
                value=tree("{} * {}", cast(term.sql, "DOUBLE"), ratio),
                link=None,
                label=f"{shown(ratio)} times {term.label}",
            )
        found.append(Partner(table, field, term, (-tolerance, tolerance), summed, weight))

    def unused(*some: Term) -> bool:
        return len(found) < MAX_PARTNERS and not any(
            t.origins & each.term.origins for each in found for t in some
        )

    for term in terms:
        for (key, each, weight), total in sums.items():
            if (
                (key, each) == (term.shared_by, field)
                and unused(term)
                and (ratio := _ratio(values[total], values[term], tolerance))
            ):
                add(term, ratio, True, weight)
        if unused(term) and (ratio := _ratio(left, values[term], tolerance)):
            add(term, ratio)
    for sign, (word, operation) in _OPERATIONS.items():
        with np.errstate(all="ignore"):
            columns = np.array([values[term] for term in terms], dtype=float).reshape(len(terms), len(rows))
            combined = operation(columns[:, None, :], columns[None, :, :])
            # Only a pair whose ratio to the field stays the same from row to row is worth a closer look.
            ratios = np.array(left) / combined
            same = (np.abs(ratios[..., 1:] / ratios[..., :-1] - 1) < 0.01).sum(axis=2)
        for i, j in np.argwhere(same >= np.maximum(MIN_SAMPLE / 2, np.isfinite(ratios).sum(axis=2) / 4)):
            a, b = terms[i], terms[j]
            if (sign in "/-" or i < j) and not a.origins & b.origins and unused(a, b):
                right = [float(each) if np.isfinite(each) else None for each in combined[i, j]]
                if ratio := _ratio(left, right, tolerance):
                    divisor = tree("nullif({}, 0)", b.sql) if sign == "/" else b.sql
                    sql = tree(f"CAST({{}} AS DOUBLE) {sign} {{}}", a.sql, divisor)
                    modelled = a.from_model or b.from_model
                    add(
                        Term(sql, None, f"{a.label} {word} {b.label}", a.origins | b.origins, (), modelled),
                        ratio,
                    )
    for term in terms if digits and not found else ():
        if _ratio(left, values[term], LOOSE * tolerance) == 1:
            return [Partner(table, field, term, (-LOOSE * tolerance, LOOSE * tolerance), loose=True)]
    return found


def _ratio(left: Iterable[float | None], right: Iterable[float | None], tolerance: float) -> float | None:
    """The simplest constant by which the right side gives the left in most rows, to its last digit."""
    filled = ((a, b) for a, b in zip(left, right, strict=True) if a and b)
    first = list(islice(filled, MIN_SAMPLE))
    estimate = middle([a / b for a, b in first]) if len(first) == MIN_SAMPLE else 0
    near = sum(abs(a - b * estimate) <= 2 * tolerance + 0.01 * abs(a) for a, b in first)
    if not estimate or 2 * near <= len(first):
        return None
    pairs = [*first, *filled]
    best, most = None, 0.0
    for ratio in list(roundings(estimate))[:4]:
        if 2 * sum(abs(a - b * ratio) <= tolerance for a, b in first) > len(first):
            agreeing = [a for a, b in pairs if abs(a - b * ratio) <= tolerance]
            # A constant that was fitted could make a few values agree by itself.
            needed = MIN_DISTINCT if math.log10(abs(ratio)).is_integer() else MIN_SAMPLE
            if (
                len(agreeing) > max(most, 0.6 * len(pairs))
                and len({round(each / (2 * tolerance)) for each in agreeing}) >= needed
            ):
                best, most = ratio, len(agreeing)
    return best


def lags(past: "Past", field: Field, rows: Expr) -> list[Partner]:
    """Other times of the same event, which in these rows this one kept within a band that is narrow beside
    its own range. The narrowest come first."""
    table, stats = past.table, past.before(field)
    terms = [in_row(table, each) for each in table.times[:MAX_COLUMNS] if each.label != field.label]
    for edge in linked(table):
        far = edge.far.table
        link = Link(far.source, edge.pairs)
        terms += [
            Term(tree("min({})", f.position), link, far.name(f), origins_of(far, f), single=edge.far.is_key)
            for f in far.times[:4]
        ]
    if not (terms := _independent(past, terms)) or not stats or not stats.bulk:
        return []
    gaps = [tree("{} - {}", field.position, term.sql) for term in terms]
    cells = [tree(f"{each}({{}})", lag) for lag in gaps for each in ("count", "min", "max")]
    found = table.aggregate(cells, f"how {table.name(field)} follows other times", rows)
    bands = [
        (high - low, index, low, high)
        for index, (paired, low, high) in enumerate(zip(found[::3], found[1::3], found[2::3], strict=True))
        if paired >= MIN_SAMPLE and 4 * (high - low) < stats.bulk[1] - stats.bulk[0]
    ]
    return [Partner(table, field, terms[index], (low, high)) for _, index, low, high in sorted(bands)]
