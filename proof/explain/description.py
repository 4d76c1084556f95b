"""With no witness, says how the rows differ from the healthy ones, and what agrees with them."""

from dataclasses import replace

from rootcase.cases.wording import listed
from rootcase.proof.change import Change, Detail, Marked
from rootcase.proof.compare.lookups import is_lookup
from rootcase.proof.compare.numbers import agreeing, bounds, gaps, left_behind, of_day, outside
from rootcase.proof.compare.partners import Partner
from rootcase.proof.compare.past import Past
from rootcase.proof.explain.fit import measured
from rootcase.proof.explain.transforms import UNITS, from_pairs
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.locate import FEW_ROWS, locate
from rootcase.proof.tables.regions import when
from rootcase.proof.tables.statistics import MIN_SAMPLE, distance, is_coarser, middle, roundings, shown
from rootcase.warehouse.sql.tree import FALSE, Expr, all_of, any_of, tree, unless

RANK = 90


def explain(change: Change) -> Change | None:
    found, flag = measured(change), change.marked and change.marked.flag
    if not (found and flag) or change.kind not in ("out_of_range", "moved", "wrong_values") or change.repair:
        return None
    past, field = found
    rows = _extent(change, past, field, flag)
    values, usual, name = past.values(field, rows), past.usual(field), past.table.name(field)
    if not values or not usual:
        return None
    # A time stays within a wide band whether it is right or not.
    agree = [
        each
        for each in agreeing(past, field, rows)
        if field.family == "number" or change.kind != "wrong_values"
    ]
    differ = [each for each in past.partners(field) if each not in agree]
    notes = [
        *filter(None, (_disagreement(past, partner, rows) for partner in differ[:1])),
        *([f"It still agrees with {listed([each.label for each in agree])}."] if agree else []),
    ]
    if novel := past.new_kind_of_row(rows, (field,)):
        notes.append(f"These are the rows with the new {novel}.")
    if change.kind == "wrong_values":
        whole = replace(
            change, marked=Marked(past.table, rows, (field.label,)), approximate=False, where=None
        )
        return replace(change if rows is flag else whole, note=" ".join(notes))
    show = when if field.family == "time" else shown
    low, high = bounds(past, field) or (usual[0], usual[-1])
    was = f"{past.words} had {show(low)} to {show(high if field.family == 'number' else usual[-1])}"
    repeated = len(values) >= FEW_ROWS and len(set(usual)) > MIN_SAMPLE
    sentinel = len(set(values)) == 1 and (repeated or values[0] == 0 < low)
    if len(set(values)) == 1:
        inside = low <= values[0] <= high
        claim = f"{name} is {show(values[0])}{' far more often than it was' if inside else f', where {was}'}"
    elif change.kind == "moved" and field.family == "time":
        claim = change.claim
    else:
        claim = f"{name} runs from {show(values[0])} to {show(values[-1])}, where {was}"
        notes[:0] = [_like(values, usual)] if field.family == "number" and len(values) >= MIN_SAMPLE else []
    contradicted = not novel and any(_disagreement(past, partner, rows) for partner in differ)
    may_be_right = not contradicted and not sentinel and (field.family == "number" or bool(agree))
    may_be_right |= change.may_be_right
    if may_be_right and not novel and (objection := _objection(past, field, rows)):
        may_be_right = False
        notes.append(objection)
    return replace(
        change,
        kind="moved" if may_be_right else change.kind,
        claim=claim,
        detail=Detail.CELLS if sentinel and not low <= values[0] <= high else change.detail,
        note=" ".join(notes),
        marked=Marked(past.table, rows, (field.label,)),
        may_be_right=may_be_right,
    )


def _objection(past: Past, field: Field, rows: Expr) -> str:
    """Why values that could be true are not taken for a change of the business."""
    prints = past.table.fingerprints
    if prints and not is_lookup(past.table) and (parts := past.altered(field)):
        total, old = past.table.count([rows, all_of([rows, prints.flag(parts)])], "altered rows among them")
        if 2 * old > total:
            return "It was altered in rows that the last healthy build already had."
    behind = left_behind(past, field) if field.family == "number" else []
    return f"{listed(behind)} used to follow from it, and did not move with it." if behind else ""


def _extent(change: Change, past: Past, field: Field, flag: Expr) -> Expr:
    """The rows that stand out may only be the tail of a change to all the rows around them."""
    table, partners, values = past.table, past.partners(field), past.values(field, flag)
    if change.kind == "moved" or (change.kind == "out_of_range" and len(set(values)) == 1):
        return flag
    odd = any_of([*(each.disagrees() for each in partners), outside(past, field, margin=0.02)])
    seen = all_of([odd, None if past.altered(field) else unless(past.healthy(field))])
    seen = (
        seen if table.count([all_of([seen, flag])], f"the rows of {table.label} that stand out")[0] else flag
    )
    if seen is flag and change.approximate:
        return flag
    place = locate(table, seen, (field.label,))
    regions = [place.region]
    if (
        past.new_rows
        and not table.count([all_of([seen, unless(past.new_rows.sql)])], "old rows among them")[0]
    ):
        regions.insert(0, place.segment & past.new_rows)
    usual, filled = past.usual(field, place.segment), tree("{} IS NOT NULL", field.sql)
    paired = any_of(tree("{} IS NOT NULL", each.gap()) for each in partners if field.family == "number")
    for region in regions if place.rows >= FEW_ROWS else ():
        rest = all_of([region.sql, filled, unless(seen)])
        rows, others, right = table.count(
            [region.sql, rest, all_of([rest, paired])], f"rows of {table.label} around those that stand out"
        )
        values = past.values(field, rest)
        samples = [
            (gaps(past, each, rest), gaps(past, each, past.healthy(field)))
            for each in partners[:1]
            if field.family == "time"
        ]
        samples += [(of_day(field, values), of_day(field, usual))] if field.type != "DATE" else []
        rounded = field.family == "number" and len(values) > 1 and is_coarser(values, usual)
        differs = rounded or any(distance(now, before) > 1 for now, before in samples)
        if right <= 0.05 * rows and (
            differs or others <= place.rows / 10 or (paired is not FALSE and place.rows >= MIN_SAMPLE)
        ):
            return all_of([region.sql, filled])
    return seen


def _like(values: list[float], usual: list[float]) -> str:
    """The medians, and the offset if one would roughly account for the difference."""
    now, before = middle(values), middle(usual)
    about = [shown(float(f"{each:.3g}")) for each in (now, before)]  # Both are medians of samples.
    told = f"Its median is about {about[0]}, against {about[1]}"
    offset = sum(values) / len(values) - sum(usual) / len(usual)
    for rounded in (
        list(roundings(offset))[:3] if abs(offset) > usual[-1] - usual[0] and now * before > 0 else ()
    ):
        if distance([each - rounded for each in values], usual) <= 1 and abs(rounded - offset) < 0.05 * (
            usual[-1] - usual[0]
        ):
            return (
                f"{told}: about {shown(abs(rounded))} {'higher' if rounded > 0 else 'lower'}, with the "
                "same spread."
            )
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
        return (
            f"It is typically {abs(gap) / UNITS[unit]:.3g} {unit}s {'after' if gap > 0 else 'before'} "
            f"{partner.label}; in healthy rows the distance was {low} to {high}."
        )
    transform = from_pairs(field, [(own, own - gap) for own, gap in found], partner.band[1] * partner.loose)
    if transform and transform.how != "plus":
        return f"It is {transform.applied(1):.6g} times {partner.label}, which it used to equal."
    return (
        f"It is {'' if transform else 'typically '}{abs(gap):.6g} {'above' if gap > 0 else 'below'} "
        f"{partner.label}, which it used to equal."
    )
