"""Two columns that changed places: in the same rows, each holds what would be healthy in the other."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from rootcase.proof.change import Change
from rootcase.proof.compare.numbers import outside
from rootcase.proof.compare.past import Past
from rootcase.proof.explain.fit import Fit, accepted, restores
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.joins import Side
from rootcase.proof.tables.locate import FEW_ROWS, locate
from rootcase.proof.tables.profile import format_of
from rootcase.warehouse.sql.tree import TRUE, Expr, all_of, any_of, lookup, tree, unless

RANK = 30
MAX_OTHERS = 12
WITNESS = "the healthy rows: each column's values fit the other column, and not their own"


def explain(change: Change) -> Change | None:
    past, seen = change.past, change.marked and change.marked.flag
    if (
        not (past and seen and change.column)
        or len(change.subject) != 1
        or not change.subject[0].plain
        or change.kind in ("dropped", "nulls")
    ):
        return None
    table, (field,) = past.table, change.subject
    others = [
        each
        for each in table.columns
        if each != field
        and each.family == field.family
        and (each.type == field.type or each.family != "text")
        and not each.private
    ][:MAX_OTHERS]
    flags = {other: _swapped(past, field, other) for other in others}
    rows, *counts = table.count(
        [seen, *(all_of([seen, fits]) for _, fits in flags.values())],
        f"what {table.name(field)} may have been swapped with",
    )
    for other in (
        other for other, fitting in zip(others, counts, strict=True) if fitting >= max(FEW_ROWS, 0.9 * rows)
    ):
        for where in _rows(past, field, other, *flags[other]):
            claim = f"{table.name(field)} and {other.label} have changed places"
            values = {field: field.typed(other.sql), other: other.typed(field.sql)}
            fit = Fit(
                "swapped",
                claim,
                WITNESS,
                f"with {field.label} and {other.label} swapped back",
                values,
                where,
                f"Swap {table.name(field)} and {other.label} back",
            )
            # A partner that the two share shows only that one of them is wrong.
            misfits = [all_of([where, unless(_fits(past, each, {}))]) for each in (field, other)]
            if table.own_id and table.own_id in (
                field,
                other,
            ):  # An id fits almost anything, but tells rows apart.
                own = table.own_id.sql
                shared = tree("{} > 1", lookup(table.source, [(own, own)], tree("count(*)")))
                misfits[table.own_id == other] = all_of([where, shared])
            total, *odd = table.count([where, *misfits], "whether both columns are odd")
            if (restores(past, fit) or 5 * min(odd) >= total) and (found := accepted(change, fit)):
                return found
    return None


def _differ(one: Field, other: Field) -> Expr:
    """As texts, where their types cannot be compared: a UUID and a VARCHAR, say."""
    sides = (each.sql if each.family in ("number", "time") else each.text for each in (one, other))
    return tree("{} IS DISTINCT FROM {}", *sides)


def _swapped(past: Past, one: Field, other: Field) -> tuple[Expr, Expr]:
    """Flags the rows that do not fit as they are, and those that would with the two swapped."""
    swap = {one: other, other: one}
    differ = _differ(one, other)
    return unless(all_of(_fits(past, each, {}) for each in swap)), all_of(
        [differ, *(_fits(past, each, swap) for each in swap)]
    )


def _fits(past: Past, field: Field, swap: dict[Field, Field]) -> Expr:
    """Whether the field's value, after any swap, could be a healthy one."""
    stats, value = past.before(field), swap.get(field, field)
    tests: list[Expr | None] = [
        unless(far) if (far := outside(past, field, value.sql, 0.05)) is not None else None
    ]
    if stats and stats.values and past.is_category(field):
        tests.append(tree("{} IN ({})", value.text, sorted(stats.values)))
    elif stats and stats.formats:
        tests.append(tree("{} IN ({})", format_of(value.text), sorted(stats.formats)))
    table = past.table
    for edge in (edge for edge in table.parents if edge.near.fields == (field,) and field != table.own_id):
        tests.append(unless(replace(edge, near=Side(table, (value,))).unmatched))
    columns = {a.sql: b.sql for a, b in swap.items()}
    for partner in past.partners(field):
        tests.append(
            unless(
                partner.disagrees().transform(
                    lambda n: (
                        columns[n].copy()
                        if isinstance(n, exp.Column) and n in columns and not n.find_ancestor(exp.Select)
                        else n
                    )
                )
            )
        )
    return all_of(tests) if stats else TRUE


def _rows(past: Past, one: Field, other: Field, odd: Expr, fits: Expr) -> Iterator[Expr]:
    """Their whole region, if most of it is odd and all of it fits once swapped. Else the odd rows."""
    shown, differ = all_of([odd, fits]), _differ(one, other)
    place = locate(past.table, shown, (one.label, other.label))
    for region in (place.segment, *([place.segment & past.new_rows] if past.new_rows else []), place.region):
        whole = all_of([region.sql, differ])
        flags = [whole, all_of([whole, shown]), all_of([whole, unless(any_of([fits]))])]
        rows, showing, misfits = past.table.count(
            flags, f"whether all rows where {region.text or 'true'} are swapped"
        )
        if showing == place.rows and not misfits and showing >= 0.5 * rows:
            yield whole
            break
    yield shown
