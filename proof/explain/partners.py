"""A partner that agreed in healthy rows gives the right value, once it is shown which of the two moved."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import mode

from rootcase.proof.change import Change
from rootcase.proof.compare.numbers import bounds, is_outvoted, of_day, outside
from rootcase.proof.compare.partners import Partner
from rootcase.proof.compare.past import NEARLY_ALL, Past
from rootcase.proof.explain.fit import MARGIN, Fit, accepted, measured, restores
from rootcase.proof.explain.transforms import MIN_DISTINCT, MIN_FACTOR, Transform, from_lags, from_pairs
from rootcase.proof.tables.locate import locate
from rootcase.proof.tables.regions import EVERYWHERE, Region
from rootcase.proof.tables.statistics import MIN_SAMPLE, distance, grid, middle, shown, unusually_many
from rootcase.warehouse.sql.tree import FALSE, Expr, all_of, any_of, tree, unless

RANK = 40
MAX_DISAGREEING = 0.01
"""Of the healthy rows. A partner that more of them contradict is no witness."""


def explain(change: Change) -> Change | None:
    if not (found := measured(change)):
        return None
    past, field = found
    for partner in past.partners(field):
        for fit in _fits(past, partner):
            if bears_out(past, partner, fit) and (explained := accepted(change, fit)):
                return explained
    return None


def _may_be_new_terms(past: Past, partner: Partner, fit: Fit) -> bool:
    """A formula within one row is a rule of the business, which a discount or a fee changes a little."""
    field = partner.field
    in_row = all(origin.asset == past.table.id for origin in partner.term.origins)
    if not in_row or field.family != "number" or fit.kind == "truncated":
        return False
    present, repaired = past.values(field, fit.rows), past.values(field, fit.rows, fit.values[field])
    ratio = sum(present) / sum(repaired) if present and sum(repaired) else 0
    return 1 / MIN_FACTOR < ratio < MIN_FACTOR


def bears_out(past: Past, partner: Partner, fit: Fit) -> bool:
    """Whether the partner agrees with the repaired rows, and did not move itself."""
    field, healthy = partner.field, past.healthy(partner.field)
    paired = all_of([fit.rows, tree("{} IS NOT NULL", partner.expected)])
    flags = [
        healthy,
        all_of([healthy, partner.disagrees()]),
        paired,
        all_of([paired, partner.disagrees(fit.repaired(field))]),
    ]
    sound, chronic, rows, left = past.table.count(flags, f"whether {partner.label} bears out the repair")
    if not rows or left:
        return False
    restored = restores(past, fit)
    if restored is not None:
        return restored
    reliable = bool(sound) and chronic <= MAX_DISAGREEING * sound
    return reliable and _moved(past, partner, fit) and not _may_be_new_terms(past, partner, fit)


def _moved(past: Past, partner: Partner, fit: Fit) -> bool:
    """Whether the field's own values are odd in these rows, and the repaired ones are not."""
    table, field = past.table, partner.field
    place = locate(table, fit.rows, (field.label,))
    present, repaired = past.values(field, fit.rows), past.values(field, fit.rows, fit.values[field])
    usual, ends = past.usual(field, place.segment), bounds(past, field)
    if not usual or not repaired or not ends:
        return False
    if len(set(present)) == 1 and len(set(repaired)) >= MIN_SAMPLE:  # A cap leaves only the large ones.
        return True
    if field.type != "DATE" and distance(of_day(field, repaired), of_day(field, usual)) > 1.5:
        return False
    if 2 * len(present) < len(repaired):  # They are null.
        return True
    beyond = [sum(not ends[0] <= each <= ends[1] for each in values) for values in (present, repaired)]
    if beyond[0] - beyond[1] >= len(present) / 2 or unusually_many(
        beyond[0], len(present), max(2 * beyond[1] / len(repaired), 0.01)
    ):
        return True
    if field.type != "DATE" and distance(of_day(field, present), of_day(field, usual)) > max(
        1, 1.5 * distance(of_day(field, repaired), of_day(field, usual))
    ):
        return True
    if (
        field.family == "number"
        and len(set(present)) >= MIN_DISTINCT
        and grid(repaired) == grid(usual) != grid(present)
    ):
        return True
    return is_outvoted(past, partner, all_of([fit.rows, partner.disagrees()]))


def _fits(past: Past, partner: Partner) -> Iterator[Fit]:
    table, field = past.table, partner.field
    wrong, witness = partner.disagrees(), f"{partner.label}, as in the healthy rows"
    if field.family == "time":
        yield from _shifts(past, partner, witness)
        return
    stats = past.before(field)
    blank = (
        tree("{} IS NULL AND {} IS NOT NULL", field.sql, partner.expected)
        if stats and not stats.nulls
        else FALSE
    )
    far = outside(past, field) or FALSE
    cells = [field.position, partner.expected, tree("CAST(coalesce({}, FALSE) AS INT)", far), *partner.totals]
    rows = [
        row
        for row in table.sample(cells, wrong, f"{table.name(field)} beside {partner.label}")
        if None not in row
    ]
    samples = [[row[:2] for row in rows]]
    if partner.summed:  # Either one row of a group is wrong, or all are.
        samples += [
            [row[:2] for row in rows if row[2]],
            [row[3:5] for row in rows],
            [(row[3] / row[5], row[4] / row[5]) for row in rows],
        ]
    told = None
    for transform in dict.fromkeys(
        each
        for pairs in samples
        if pairs and (each := from_pairs(field, pairs, partner.band[1] * partner.loose))
    ):
        value = transform.undo(past, field)
        alone = all_of(
            [
                partner.takes(value),
                unless(outside(past, field, value, MARGIN) or FALSE) if partner.summed else None,
            ]
        )
        fit = transform.fit(
            past,
            field,
            all_of([wrong, any_of([alone, unless(partner.disagrees(value)) if partner.summed else None])]),
            witness,
        )
        found, due = table.count([fit.rows, wrong], f"rows of {table.label} that one transform mends")
        lossless = not partner.loose or abs(transform.applied(1)) >= 1 or restores(past, fit)
        if lossless and (2 * found > due or (found and partner.summed)):
            yield from _extended(past, partner, transform, fit)
        told = told or fit
    # The values cannot be computed back, so the partner's own are taken.
    lost = [row[:2] for row in rows if row[2] or not partner.summed]
    kind, claim = (told.kind, told.claim) if told else _lost_values(past, partner, lost)
    taken = any_of([blank, all_of([wrong, far if partner.summed else None]) if rows else None])
    if kind == "out_of_range":
        taken = all_of([taken, tree("{} = {}", field.position, mode(row[0] for row in lost))])
    fit = Fit(
        kind,
        claim,
        witness,
        f"with {field.label} taken from {partner.term.label}",
        {field: field.typed(partner.rounded(past))},
        taken,
        once_proven=told.once_proven if told else "",
    )
    if (kind != "wrong_values" and not partner.loose) or restores(past, fit):
        yield fit


def _lost_values(past: Past, partner: Partner, pairs: list[tuple[float, float]]) -> tuple[str, str]:
    name, present = past.table.name(partner.field), [a for a, _ in pairs]
    if not pairs:
        return "nulls", f"{name} is null"
    common = mode(present)
    replaced = [b for a, b in pairs if a == common]
    if len(replaced) >= NEARLY_ALL * len(pairs) and (len(set(replaced)) >= MIN_DISTINCT or not common):
        return "out_of_range", f"{name} holds {shown(common)} in place of its values"
    step = grid(present)
    if step and len(set(present)) >= MIN_DISTINCT and all(abs(a - b) < step for a, b in pairs):
        return "truncated", f"{name} was rounded to multiples of {shown(step)}"
    return "wrong_values", f"{name} no longer agrees with {partner.label}"


def _shifts(past: Past, partner: Partner, witness: str) -> Iterator[Fit]:
    """A shift that is smaller than the band takes only some rows out of it, so their whole region is tried
    too."""
    table, field, wrong = past.table, partner.field, partner.disagrees()
    regions = _regions(past, partner, wrong)
    for rows in (
        wrong,
        *(region.sql for region in regions if past.new_rows and past.new_rows.text in region.text),
    ):
        lags = [
            lag
            for (lag,) in table.sample([partner.gap()], rows, f"{table.name(field)} beside {partner.label}")
            if lag is not None
        ]
        if len(lags) >= MIN_DISTINCT and (shift := from_lags(field, lags, partner.band)):
            fit = shift.fit(
                past,
                field,
                all_of([rows, partner.takes(shift.undo(past, field)) if rows is wrong else None]),
                witness,
            )
            if (
                abs(middle(lags) - shift.amount - sum(partner.band) / 2)
                <= (partner.band[1] - partner.band[0]) / 2
            ):
                yield from _extended(past, partner, shift, fit) if rows is wrong else [fit]


def _regions(past: Past, partner: Partner, rows: Expr) -> list[Region]:
    """The whole regions that the rows may be a part of, the widest first."""
    place = locate(past.table, rows, (partner.field.label,))
    periods = [EVERYWHERE, place.period]
    if (
        past.new_rows
        and past.table.count([all_of([rows, past.new_rows.sql])], "new rows among them")[0] == place.rows
    ):
        periods[0] = past.new_rows
    # The segment may only be that of the rows which have a partner.
    found = [*periods, *(place.segment & period for period in periods if place.segment.text)]
    return found if place.rows else []


def _extended(past: Past, partner: Partner, transform: Transform, fit: Fit) -> Iterator[Fit]:
    """Rows with no partner have the fault too, where they lie in a region in which all the others have it."""
    table, field, value = past.table, partner.field, fit.values[partner.field]
    unpaired, stray = tree("{} IS NULL", partner.gap()), outside(past, field, value, MARGIN) or FALSE
    for region in _regions(past, partner, fit.rows):
        whole = transform.fit(past, field, region.sql, fit.witness)
        rest = all_of([whole.rows, unpaired])
        flags = [
            whole.rows,
            all_of([whole.rows, partner.disagrees(whole.repaired(field))]),
            rest,
            all_of([rest, stray]),
        ]
        rows, left, alone, strays = table.count(
            flags, f"whether all rows where {region.text or 'true'} have the fault"
        )
        if (
            not left
            and strays <= (1 - NEARLY_ALL) * alone
            and (not alone or _closer(past, fit, rest, rows - alone))
        ):
            yield whole
            break
    far = all_of(
        [unpaired, outside(past, field, margin=MARGIN) or FALSE, unless(outside(past, field, value) or FALSE)]
    )
    yield replace(fit, rows=any_of([fit.rows, far]), patch="")


def _closer(past: Past, fit: Fit, rows: Expr, shown_in: int) -> bool:
    (field,) = fit.values
    usual = of_day(field, past.usual(field))
    before, after = (
        distance(of_day(field, past.values(field, rows, value)), usual) for value in (None, fit.values[field])
    )
    return shown_in >= 10 and (after < before or after == before <= 1)
