"""With no witness, says how the rows differ from the healthy ones, and what agrees with them."""

from dataclasses import replace

from rootcase.cases.wording import listed
from rootcase.proof.change import Change, Marked
from rootcase.proof.compare.numbers import agreeing, bounds
from rootcase.proof.compare.partners import Partner
from rootcase.proof.compare.past import Past
from rootcase.proof.explain.fit import MARGIN, measured, new_kind_of_row
from rootcase.proof.explain.transforms import UNITS, from_pairs
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.locate import FEW_ROWS, locate
from rootcase.proof.tables.regions import when
from rootcase.proof.tables.statistics import MIN_SAMPLE, distance, middle, roundings, shown
from rootcase.warehouse.tree import Expr, all_of


def explain(change: Change) -> Change | None:
    found, flag = measured(change), change.marked and change.marked.flag
    if not (found and flag) or change.kind not in ("out_of_range", "moved", "wrong_values") or change.repair:
        return None
    past, field = found
    rows = flag if change.approximate else _whole_region(past, field, flag)
    values, usual, name = past.values(field, rows), past.usual(field), past.table.name(field)
    if not values or not usual:
        return None
    agree = agreeing(past, field, rows)
    differ = [each for each in past.partners(field) if each not in agree]
    notes = [
        *filter(None, (_disagreement(past, partner, rows) for partner in differ[:1])),
        *([f"It still agrees with {listed([each.label for each in agree])}."] if agree else []),
    ]
    if novel := new_kind_of_row(past, rows, (field,)):
        notes.append(f"These are the rows with the new {novel}.")
    if change.kind == "wrong_values":
        return replace(change, note=" ".join(notes))
    show = when if field.family == "time" else shown
    low, high = bounds(past, field) or (usual[0], usual[-1])
    was = f"{past.words} had {show(low)} to {show(high if field.family == 'number' else usual[-1])}"
    sentinel = len(set(values)) == 1 and len(values) >= FEW_ROWS and len(set(usual)) > MIN_SAMPLE
    if len(set(values)) == 1:
        claim = f"{name} is {show(values[0])}, where {was}"
    elif change.kind == "moved" and field.family == "time":
        claim = change.claim
    else:
        claim = f"{name} runs from {show(values[0])} to {show(values[-1])}, where {was}"
        notes[:0] = [_like(values, usual)] if field.family == "number" and len(values) >= MIN_SAMPLE else []
    contradicted = not novel and any(_disagreement(past, partner, rows) for partner in differ)
    may_be_right = not contradicted and not sentinel and (field.family == "number" or bool(agree))
    return replace(
        change,
        kind="moved" if may_be_right else change.kind,
        claim=claim,
        note=" ".join(notes),
        marked=Marked(past.table, rows, (field.label,)),
        may_be_right=may_be_right,
    )


def _whole_region(past: Past, field: Field, flag: Expr) -> Expr:
    """Values that run on from the healthy range are the tail of a shift in all the rows around them."""
    place, ends, values = (
        locate(past.table, flag, (field.label,)),
        bounds(past, field),
        past.values(field, flag),
    )
    if not ends or not place.region.text or len(set(values)) < 2:
        return flag
    adjoins = min(max(each - ends[1], ends[0] - each) for each in values) <= MARGIN * (ends[1] - ends[0])
    (rows,) = past.table.count([place.region.sql], f"rows of {past.table.label} where {place.region.text}")
    return place.region.sql if adjoins and place.rows >= max(0.25 * rows, MIN_SAMPLE / 2) else flag


def _like(values: list[float], usual: list[float]) -> str:
    """The medians, and the offset if one would roughly account for the difference."""
    now, before = middle(values), middle(usual)
    told = f"Its median is {shown(now)}, against {shown(before)}"
    offset = sum(values) / len(values) - sum(usual) / len(usual)
    for rounded in (
        list(roundings(offset))[:3] if abs(offset) > usual[-1] - usual[0] and now * before > 0 else ()
    ):
        if distance([each - rounded for each in values], usual) <= 1 and abs(rounded - offset) < 0.05 * (
            usual[-1] - usual[0]
        ):
            return f"{told}: about {shown(abs(rounded))} {'higher' if rounded > 0 else 'lower'}, with the same spread."
    return f"{told}."


def _disagreement(past: Past, partner: Partner, rows: Expr) -> str:
    table, field = past.table, partner.field
    found = table.sample(
        [field.position, partner.gap()],
        all_of([rows, partner.disagrees()]),
        f"{table.name(field)} beside {partner.label}",
    )
    if not found or len(found) < 0.25 * len(past.values(field, rows)):
        return ""
    gap = middle([gap for _, gap in found])
    if field.family == "time":
        unit = next((unit for unit, length in UNITS.items() if abs(gap) >= 2 * length), "second")
        low, high = (f"{each / UNITS[unit]:.3g}" for each in partner.band)
        return f"It is typically {abs(gap) / UNITS[unit]:.3g} {unit}s {'after' if gap > 0 else 'before'} {partner.label}; in healthy rows the distance was {low} to {high}."
    transform = from_pairs(field, [(own, own - gap) for own, gap in found])
    if transform and transform.how != "plus":
        return f"It is {transform.applied(1):.6g} times {partner.label}, which it used to equal."
    return f"It is {'' if transform else 'typically '}{abs(gap):.6g} {'above' if gap > 0 else 'below'} {partner.label}, which it used to equal."
