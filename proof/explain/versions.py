"""The table's earlier version as the witness to values that were altered in place."""

from dataclasses import replace

from rootcase.proof.change import Change
from rootcase.proof.compare.lookups import MEANT, is_lookup
from rootcase.proof.explain.fit import Fit, accepted
from rootcase.warehouse.sql.tree import all_of, tree

RANK = 85
_KINDS = ("nulls", "out_of_range", "wrong_values", "bad_reference", "format", "key_format")


def explain(change: Change) -> Change | None:
    past, flag = change.past, change.marked and change.marked.flag
    if not (past and flag and change.column) or change.kind not in _KINDS:
        return None
    table, field, version = past.table, change.subject[0], past.inquiry.version(past.table)
    if version is None or field not in version.moved:
        return None
    altered = version.altered(field)
    flags = [flag, all_of([flag, altered]), altered, all_of([altered, tree("{} IS NULL", field.sql)])]
    flagged, both, rows, blanked = table.count(flags, f"whether these rows of {table.label} were altered")
    if 2 * both <= flagged:
        return None
    # Where most of the altered rows are of another kind, only this change's own are put back.
    where = altered if 2 * both > rows else all_of([flag, altered])
    undoes = f"with the earlier {field.label} put back"
    fit = Fit(change.kind, change.claim, version.witness, undoes, {field: version.earlier(field)}, where)
    if (found := accepted(change, fit)) is None or blanked == rows:
        return found
    if is_lookup(table):
        return replace(found, doubt=MEANT)
    if past.is_category(field) or field.family in ("flag", "time") or version.is_routine(field):
        doubt = f"The earlier values clear the check, but {field.label} may be updated as a matter of course."
        return replace(found, doubt=doubt)
    return found
