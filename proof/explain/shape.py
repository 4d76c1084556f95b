"""The healthy shape as a witness: one factor puts the values back on their grid, and all quantiles in place.

An offset or a small factor is never taken from the shape alone, since prices and habits really move so.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from rootcase.proof.change import Change
from rootcase.proof.compare.numbers import outside
from rootcase.proof.compare.past import Past
from rootcase.proof.explain.fit import accepted, measured
from rootcase.proof.explain.transforms import MIN_FACTOR, Transform, as_factors, resolution
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.locate import locate
from rootcase.proof.tables.regions import Region
from rootcase.proof.tables.statistics import ERROR_RATE, MIN_SAMPLE, distance, grid, middle, places
from rootcase.proof.tables.table import SAMPLE_ROWS
from rootcase.warehouse.sql.tree import Expr, all_of, tree, unless

RANK = 60
UNIT_FACTORS = (2.20462, 1.60934, 3.28084, 3.78541, 28.3495, 1024, 3600, 86400)
"""Those with too many digits to be found by trying."""


def explain(change: Change) -> Change | None:
    found = measured(change)
    if not (found and change.marked and change.marked.flag) or found[1].family != "number":
        return None
    past, field = found
    place, far = locate(past.table, change.marked.flag, (field.label,)), outside(past, field)
    usual = past.usual(field, place.segment)
    regions = [place.segment & past.new_rows] if past.new_rows else []
    for region in (place.segment, *regions, place.region) if usual and place.rows else ():
        values = past.values(field, region.sql)
        covers = len(values) >= min(place.rows, SAMPLE_ROWS) / 2
        transform = _factor(field, values, usual, whole=True) if covers else None
        if transform and (fit := _exact(change, past, field, transform, region, usual)):
            return fit
    # Scattered rows can be told only where they stand out.
    if (
        usual
        and far is not None
        and change.kind == "out_of_range"
        and (transform := _factor(field, past.values(field, far), usual, whole=False))
    ):
        inside = unless(outside(past, field, transform.undo(past, field), 0.05) or far)
        return _exact(change, past, field, transform, Region(all_of([far, inside])), usual)
    return None


def _exact(
    change: Change, past: Past, field: Field, transform: Transform, rows: Region, usual: list[float]
) -> Change | None:
    """The factor was fitted on a sample, and must hold in every row."""
    if _others_moved_too(past, field, transform.applied(1), rows):
        return None
    fit = transform.fit(
        past,
        field,
        rows.sql,
        "the shape of the healthy rows: one factor restores their grid of values and their quantiles",
    )
    if 0 < transform.applied(1) < 1 and (
        healthy := grid(usual)
    ):  # Digits were lost, which only the grid gives back.
        exact = tree(
            "round(round({} / {}) * {}, {})",
            field.position,
            transform.applied(healthy),
            healthy,
            places(usual),
        )
        fit = replace(fit, values={field: field.typed(exact)})
    step = resolution(field, past.values(field, rows.sql))
    again: Expr = tree("CAST({} AS DOUBLE) * {}", fit.values[field], transform.applied(1))
    off = all_of([fit.rows, tree("abs({} - {}) > {}", field.position, again, 0.501 * step)])
    return (
        None
        if past.table.count([off], f"rows of {past.table.label} that the factor does not give")[0]
        else accepted(change, fit)
    )


def _others_moved_too(past: Past, field: Field, factor: float, rows: Region) -> bool:
    """Rows whose quantity, price and weight all grew may really be larger, though not a hundred times."""
    if not 0.01 < factor < 100:
        return False
    for other in (each for each in past.table.quantities if each.label != field.label):
        usual, values = past.usual(other), past.values(other, rows.sql)
        ratio = middle(values) / middle(usual) if values and usual and middle(usual) else 0
        if ratio > 0 and abs(math.log(ratio / factor)) < abs(math.log(factor)) / 3:
            return True
    return False


def _factor(field: Field, values: list[float], usual: list[float], *, whole: bool) -> Transform | None:
    values, usual = [each for each in values if each], [each for each in usual if each]
    step = grid(usual) if usual else None
    if not values or not step:
        return None
    opposite = values[-1] < 0 < usual[0] or usual[-1] < 0 < values[0]
    if (
        whole
        and opposite
        and len(values) >= MIN_SAMPLE / 2
        and distance(sorted(-v for v in values), usual) <= 1
    ):
        return Transform("times", -1.0)
    stored, estimate = resolution(field, values), middle(values) / middle(usual)
    finer, trials = (places(values) or 0) > (places(usual) or 0), min(len(values), 3 * len(set(values)))
    found: dict[tuple[float, ...], Transform] = {}
    for transform, rivals in _candidates(estimate) if estimate > 0 and not 0.8 < estimate < 1.25 else ():
        factor = transform.applied(1)
        # By chance a value lies on the coarser grid as often as the stored step goes into it. A grid that
        # became finer by just the factor is no chance at all.
        exact = finer and transform.is_round and math.isclose(stored, factor * step)
        chance = 0.0 if exact else min(1.0, stored / (factor * step)) ** trials
        small = 1 / MIN_FACTOR < factor < MIN_FACTOR and transform.amount not in UNIT_FACTORS
        if (
            small
            or chance * rivals >= ERROR_RATE
            or any(abs(v - round(v / factor / step) * step * factor) > 0.501 * stored for v in values)
        ):
            continue
        right = [round(round(each / factor / step) * step, 9) for each in values]
        fills = len(set(right)) < 6 or grid(right) == step
        if fills and usual[0] / 2 <= middle(right) <= usual[-1] and distance(right, usual) <= 1:
            found.setdefault(tuple(right), transform)
    return next(iter(found.values())) if len(found) == 1 else None


def _candidates(estimate: float) -> Iterator[tuple[Transform, int]]:
    """Factors of up to three digits within a factor of three, each with how many are as simple."""
    for digits in (1, 2, 3):
        for how, size in as_factors(estimate):
            for power in range(math.floor(math.log10(size / 3)), math.floor(math.log10(size * 3)) + 1):
                amounts = [
                    float(f"{n}e{power - digits + 1}")
                    for n in range(10 ** (digits - 1), 10**digits)
                    if n % 10
                ]
                amounts += UNIT_FACTORS if digits == 2 else ()
                yield from (
                    (Transform(how, each), 10**digits) for each in amounts if size / 3 <= each <= size * 3
                )
