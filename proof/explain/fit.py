"""Right values for some rows, and what any such fit must show before it becomes a repair."""

from dataclasses import dataclass, replace

from rootcase.cases.models.finding import Invariant
from rootcase.proof.change import Change, Detail, Marked, Repair
from rootcase.proof.compare.numbers import outside, sides
from rootcase.proof.compare.past import NEARLY_ALL, Past
from rootcase.proof.compare.terms import origins_of
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.warehouse.sql.tree import Expr, all_of, tree, unless

MARGIN = 0.25
"""How far a right value may lie beyond the healthy range, as a share of its width."""


@dataclass(frozen=True, eq=False)
class Fit:
    kind: str
    claim: str
    witness: str
    undoes: str
    values: dict[Field, Expr]
    rows: Expr
    patch: str = ""
    """The title of a patch that applies it."""
    once_proven: str = ""

    def repaired(self, field: Field) -> Expr:
        """The field's value in any row, after the repair."""
        return tree("CASE WHEN {} THEN {} ELSE {} END", self.rows, self.values[field], field.sql)


def measured(change: Change) -> tuple[Past, Field] | None:
    """The number or time that a change is about, if its values may be read."""
    past, field = change.past, next(iter(change.subject), None)
    if (
        past
        and field
        and len(change.subject) == 1
        and change.kind not in ("dropped", "retyped")
        and change.column
    ):
        return (past, field) if field in (*past.table.quantities, *past.table.times) else None
    return None


def restores(past: Past, fit: Fit) -> bool | None:
    """Whether the altered partitions get their fingerprints back. False if it spoils an intact one, and
    None where they say nothing."""
    prints, mended = past.table.fingerprints, None
    for field in (field for field in fit.values if prints and prints.knows(field)):
        assert prints
        before, after = set(prints.altered(field)), set(prints.altered(field, fit.repaired(field)))
        (touched,) = past.table.count(
            [all_of([fit.rows, prints.flag(sorted(after))])], "repaired rows that still differ"
        )
        if after - before or (touched and after == before):
            return False
        mended = True if before > after else mended
    return mended


def accepted(change: Change, fit: Fit) -> Change | None:
    """The change with this repair, unless that would take the table further from its healthy state."""
    past = change.past
    assert past
    table, restored = past.table, restores(past, fit)
    flags = [fit.rows]
    for field, value in fit.values.items():
        # Where the fingerprints are back, only a partner that was altered along with the field can object.
        partners = [
            each
            for each in past.partners(field)
            if each.term.origins.isdisjoint(origins_of(table, *fit.values))
            and (not restored or any(peer.altered(f) for peer, f in sides(past, each)))
        ]
        flags += [
            all_of([unless(each.disagrees()), each.disagrees(fit.repaired(field))]) for each in partners
        ]
        flags.append(all_of([fit.rows, tree("{} IS NULL AND {} IS NOT NULL", value, field.sql)]))
        if not restored and (far := outside(past, field, value, MARGIN)) is not None:
            flags.append(all_of([fit.rows, far]))
    rows, *wrong = table.count(flags, f"whether the repair of {table.label} gives healthy rows")
    if restored is False or not rows or max(wrong) > (1 - NEARLY_ALL) * rows:
        return None
    if not restored and past.new_kind_of_row(fit.rows, tuple(fit.values)):
        return None
    first = next(iter(fit.values))
    return replace(
        change,
        kind=fit.kind,
        claim=fit.claim,
        once_proven=fit.once_proven,
        note="",
        next_step=f"Have the owner of {table.label} correct these rows, and find what wrote them.",
        detail=max(change.detail, Detail.CELLS),
        marked=Marked(table, fit.rows, tuple(field.label for field in fit.values)),
        approximate=False,
        where=None,
        repair=Repair(fit.undoes, {table.id: table.changing(fit.values, fit.rows)}),
        witness=fit.witness,
        doubt="",
        may_be_right=False,
        subject=tuple(fit.values),
        facts={"patch": fit.patch} if fit.patch else {},
        invariants=change.invariants or _range(past, first),
    )


def _range(past: Past, field: Field) -> list[Invariant]:
    """With no learned rule to offer, the healthy range, twice as wide."""
    stats = past.before(field)
    if (
        past.recorded
        or not (stats and field.plain and field.family == "number")
        or stats.low is None
        or stats.high is None
    ):
        return []
    low = 0 if stats.low >= 0 else float(f"{2 * stats.low:.1g}")
    return [
        rules.between(past.table.node, field.column, low, float(f"{2 * max(stats.high, 0):.1g}"), "learned")
    ]
