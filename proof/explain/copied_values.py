"""A key or category that always repeated a column of a related row, which still has the value."""

from rootcase.proof.change import Change
from rootcase.proof.compare.terms import MAX_COLUMNS
from rootcase.proof.explain.fit import Fit, accepted
from rootcase.proof.tables.statistics import MIN_SAMPLE
from rootcase.warehouse.tree import all_of, lookup, tree


def explain(change: Change) -> Change | None:
    """For nulls. A value that is merely new may be right, and the related row out of date."""
    past, flag = change.past, change.marked and change.marked.flag
    if (
        not (past and flag and change.is_new)
        or change.kind != "nulls"
        or change.subject[0] in past.table.quantities
    ):
        return None
    table, (field,) = past.table, change.subject
    for edge in (
        edge for edge in table.edges if field not in edge.near.fields and edge.far.table is not table
    ):
        far, healthy = edge.far.table, past.healthy(field)
        for theirs in [f for f in far.columns if f.type == field.type and f not in far.quantities][
            :MAX_COLUMNS
        ]:
            only = tree("CASE WHEN min({0}) = max({0}) THEN min({0}) END", theirs.text)
            value = lookup(far.source, edge.pairs, only)
            mended = all_of([flag, tree("{} IS NOT NULL", value)])
            tests = [
                tree("{} = {}", field.text, value),
                tree("{} <> {}", field.text, value),
                all_of([healthy, tree("{} IS NULL", field.sql)]),
            ]
            rows, known, same, other, blank = table.count(
                [flag, mended, *tests], f"whether {far.name(theirs)} repeats {field.label}"
            )
            if (
                2 * known > rows
                and same >= MIN_SAMPLE
                and not other
                and not blank
                and table.stats(field).distinct > 1
            ):
                witness, undoes = (
                    f"{far.name(theirs)}, which it equals in all other rows",
                    f"with {field.label} taken from {far.label}",
                )
                return accepted(
                    change, Fit("nulls", change.claim, witness, undoes, {field: field.typed(value)}, mended)
                )
    return None
