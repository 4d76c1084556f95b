"""The baseline's sums say by how much healthy rows were altered, and its fingerprints confirm the repair."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from rootcase.proof.change import Change
from rootcase.proof.compare.lookups import MEANT, is_lookup
from rootcase.proof.compare.numbers import of_day, outside
from rootcase.proof.compare.past import Past
from rootcase.proof.explain.fit import Fit, accepted, measured, restores
from rootcase.proof.explain.transforms import MIN_DISTINCT, MIN_FACTOR, UNITS, Transform, near, resolution
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.fingerprints import rows_of
from rootcase.proof.tables.locate import locate
from rootcase.proof.tables.statistics import distance, shown
from rootcase.warehouse.sql.tree import TRUE, Expr, all_of, tree, unless

RANK = 50
WITNESS = "the fingerprints of the last healthy build, which the repair restores"


def explain(change: Change) -> Change | None:
    if not (found := measured(change)):
        return None
    past, field = found
    prints = past.table.fingerprints
    if not prints or not (parts := past.altered(field)):
        return None
    cells = [tree("count({})", field.sql), tree("sum(CAST({} AS DOUBLE))", field.position)]
    for rows in _candidates(change, past, field, prints.flag(parts)):
        kept = all_of([rows, prints.flag(prints.kept)])
        query = tree("SELECT {} FROM {} AS t WHERE {}", cells, rows_of(past.table), kept)
        number, total = past.table.ask(query, f"the sum of {past.table.name(field)}").one
        for transform in (
            islice(_solved(past, field, number, total, prints.excess(field)), 3) if number else ()
        ):
            fit = transform.fit(past, field, rows, WITNESS)
            if not prints.altered(field, fit.repaired(field)) and restores(past, fit):
                return _graded(change, transform, _without_sound_new_rows(past, field, transform, fit))
    return None


def _graded(change: Change, transform: Transform, fit: Fit) -> Change | None:
    """Events are not restated. But a price list is, by a small factor or step, and a single value can be
    anything."""
    past, (field,) = change.past, fit.values
    assert past
    large = transform.how != "plus" and not 1 / MIN_FACTOR < transform.applied(1) < MIN_FACTOR
    if len(set(past.values(field, fit.rows))) < MIN_DISTINCT and not transform.is_round:
        return None
    found = accepted(change, fit)
    if found is None or large or not is_lookup(past.table):
        return found
    step = (
        f"multiplied by {shown(transform.applied(1))}"
        if transform.how != "plus"
        else f"moved by {shown(transform.amount)}"
    )
    claim = (
        f"{past.table.name(field)} was {step} since the last healthy build"
        if field.family == "number"
        else fit.claim
    )
    return replace(found, kind="changed_value", claim=claim, doubt=MEANT, facts={}, invariants=[])


def _candidates(change: Change, past: Past, field: Field, altered: Expr) -> Iterator[Expr]:
    """Sets of rows that may be the altered ones: all, those that stand out, or the region of those."""
    yield TRUE
    for seen in filter(None, (outside(past, field), change.marked and change.marked.flag)):
        place = locate(past.table, all_of([seen, altered]), (field.label,))
        if place.rows:
            yield from (place.segment.sql, place.region.sql, place.widest.sql)
    if change.marked and change.marked.flag and not change.approximate:
        yield change.marked.flag
    for partner in past.partners(field):
        if (place := locate(past.table, partner.disagrees(), (field.label,))).rows:
            yield from (partner.disagrees(), place.segment.sql, place.region.sql)
    if (far := outside(past, field)) is not None:
        yield far


def _solved(past: Past, field: Field, rows: int, total: float, excess: float) -> Iterator[Transform]:
    if field.family == "time":
        length = UNITS["minute"]
        yield from (
            [Transform("plus", float(shift * length))] if (shift := round(excess / rows / length)) else []
        )
        return
    error = resolution(field, past.usual(field)) * rows**0.5 * 2 + 1e-9 * abs(total)
    for each in near(total / (total - excess) if total != excess else None, excess / rows):
        right = total - excess
        present = right + each.amount * rows if each.how == "plus" else each.applied(right)
        if abs(present - total) <= error:
            yield each


def _without_sound_new_rows(past: Past, field: Field, transform: Transform, fit: Fit) -> Fit:
    """No fingerprint covers the new rows, so they are repaired only if that makes them more like the
    healthy."""
    if past.new_rows is None:
        return fit
    new = all_of([fit.rows, past.new_rows.sql])
    old = all_of([fit.rows, unless(past.new_rows.sql)])
    usual = of_day(field, past.values(field, old, fit.values[field]))
    before, after = (
        distance(of_day(field, past.values(field, new, value)), usual) for value in (None, fit.values[field])
    )
    return fit if after <= before else transform.fit(past, field, old, fit.witness)
