"""A column's values under another name or type, which the baseline knows again."""

from dataclasses import replace
from difflib import SequenceMatcher

from rootcase.proof.change import Change, Marked, Repair
from rootcase.proof.compare.past import Past
from rootcase.proof.compare.schema import restoring
from rootcase.proof.explain.conversions import conversions
from rootcase.proof.explain.fit import Fit, accepted
from rootcase.proof.tables.fields import Field
from rootcase.warehouse.sql.tree import Expr, all_of, tree

RANK = 20
_PRINTS = "the fingerprints of the last healthy build"


def explain(change: Change) -> Change | None:
    return _renamed(change) or _handed_over(change) or _retyped(change)


def _recognised(past: Past, old: Field, value: Expr, *, hidden: bool) -> str:
    """What shows that the value is the old field's, if anything does."""
    table, prints = past.table, past.table.fingerprints
    before = table.then.fields.get(old.key) if table.then else None
    if prints and prints.has(old):
        return "" if prints.altered(replace(old, private=hidden), value) else _PRINTS
    if before is None or hidden:
        return ""
    if before.values:
        texts = tree("CAST({} AS TEXT)", value)
        counts = table.count(
            [tree("{} = {}", texts, each) for each in before.values], f"the values of {table.name(old)}"
        )
        return (
            "the values of the last healthy build"
            if all(n >= m for n, m in zip(counts, before.values.values(), strict=True))
            else ""
        )
    ends = [
        tree("{} = {}", old.position_of(value), each)
        for each in (before.low, before.high)
        if each is not None
    ]
    return (
        "the least and greatest values of the last healthy build"
        if ends and all(table.count(ends, f"the range of {table.name(old)}"))
        else ""
    )


def _renamed(change: Change) -> Change | None:
    past = change.past
    if not (past and change.probe) or change.kind != "dropped":
        return None
    table, (old,) = past.table, change.subject
    heirs = [
        f
        for f in table.fields
        if not f.parsed and bool(f.path) == bool(old.path) and (f.column == old.column) == bool(old.path)
    ]
    heirs = (
        [f for f in heirs if f.key not in table.then.fields]
        if table.then
        else [f for f in heirs if f.path or f.column.lower() not in past.read]
    )
    heirs.sort(key=lambda field: -_likeness(field, old))
    for new in heirs[:6]:
        stand_in = replace(
            change.probe,
            undoes=f"with {new.label} read as {old.label}",
            rows={table.id: restoring(table, old, new.sql)},
        )
        step = (
            f"Read {new.label} in its place in the first model that reads {table.label}, or have its "
            "owner restore it."
        )
        if table.then and (witness := _recognised(past, old, old.typed(new.sql), hidden=new.private)):
            claim, patch = (
                f"{table.name(old)} was renamed to {new.label}",
                f"Follow the renamed {table.name(old)}",
            )
            return replace(
                change,
                kind="renamed",
                claim=claim,
                next_step=step,
                repair=stand_in,
                witness=witness,
                facts={"patch": patch},
            )
    if heirs and (_likeness(heirs[0], old) >= 0.5 or (table.then and len(heirs) == 1)):
        new = heirs[0]
        probe = replace(
            change.probe,
            undoes=f"with {new.label} read as {old.label}",
            rows={table.id: restoring(table, old, new.sql)},
        )
        return replace(
            change,
            probe=probe,
            note=(
                f"It has {'a new' if table.then else 'a similar'} {new.label}, but nothing shows that "
                "this holds the same values."
            ),
        )
    return None


def _likeness(one: Field, other: Field) -> float:
    return SequenceMatcher(None, one.label.lower(), other.label.lower()).ratio()


def _handed_over(change: Change) -> Change | None:
    """A rename that took effect part-way: a new field is filled exactly where the old one stopped."""
    past, flag = change.past, change.marked and change.marked.flag
    if not (past and flag and past.then) or change.kind != "nulls":
        return None
    table, (old,), then = past.table, change.subject, past.then
    heirs = [
        f
        for f in table.fields
        if f.family == old.family
        and not f.parsed
        and (f.key not in then.fields or then.fields[f.key].nulls == then.rows)
    ]
    for new in heirs:
        filled = tree("{} IS NOT NULL", new.sql)
        rows = all_of([tree("{} IS NULL", old.sql), filled])
        nulls, both, heir, mended = table.count(
            [flag, all_of([filled, tree("{} IS NOT NULL", old.sql)]), filled, all_of([flag, rows])],
            f"what stands in for {table.name(old)}",
        )
        if heir and not both and 2 * mended > nulls:
            witness = f"{new.label}, which is filled in just the rows where {old.label} is not"
            fit = Fit(
                "renamed",
                f"{table.name(old)} now arrives as {new.label}",
                witness,
                f"with {new.label} read as {old.label}",
                {old: old.typed(new.sql)},
                rows,
                f"Follow the renamed {table.name(old)}",
            )
            if found := accepted(change, fit):
                return found
    return None


def _retyped(change: Change) -> Change | None:
    past = change.past
    if not past or change.kind != "retyped":
        return None
    table, (field, old) = past.table, change.subject
    ways = conversions(field.text, old.type)
    lost = table.count(
        [tree("{} IS NOT NULL AND {} IS NULL", field.sql, value) for value in ways.values()],
        f"whether {table.name(field)} can be read as {old.type}",
    )
    if field.path and 0 < 2 * lost[0] < table.now.rows - table.stats(field).nulls:
        # A key of a document has no declared type, so a few odd values do not change it.
        odd = tree("{} IS NOT NULL AND {} IS NULL", field.sql, ways[""])
        claim = f"{table.name(field)} has text that is no {old.family}"
        change = replace(change, kind="format", claim=claim, marked=Marked(table, odd))
    casts = {
        words: Repair(
            f"with {field.label} read as {old.type}{words}", {table.id: table.changing({old: value})}
        )
        for words, value in ways.items()
    }
    for (words, value), number in zip(ways.items(), lost, strict=True):
        if not number and (witness := _recognised(past, old, value, hidden=field.private)):
            return replace(
                change,
                repair=casts[words],
                witness=witness,
                facts={"patch": f"Cast {table.name(field)} to its old type"},
            )
    note = f"{min(lost):,} of its values cannot be read so." if min(lost) else ""
    return replace(change, probe=list(casts.values())[lost.index(min(lost))], note=note)
