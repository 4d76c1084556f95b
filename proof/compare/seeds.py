"""A seed whose file was edited. The repair puts its earlier rows back."""

import csv
from collections.abc import Iterator

from rootcase.proof.change import Change, Detail, Repair
from rootcase.proof.code.history import history_of, shown
from rootcase.proof.code.record import is_private, row_marks
from rootcase.proof.code.revision import Revision
from rootcase.proof.code.seeds import Sheet, as_select, changed_cells, changed_rows, withheld_diff
from rootcase.proof.code.text import what_changed
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.tables.locate import FEW_ROWS
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.tree import tree, written


def from_change(inquiry: Inquiry, seed: Node, revision: Revision) -> Iterator[Change]:
    types = inquiry.session.warehouse.columns(seed.relation) if seed.relation else None
    if not seed.source_code:
        inquiry.limit(f"{revision.path} is too large to be compared with {revision.compared_with}.")
        return
    change = Change(
        seed.id,
        None,
        "seed_change",
        f"The seed {seed.label} was edited",
        f"Review the edit to {revision.path}. Revert or correct it, then run `dbt build -s {seed.name}+`.",
        history_of(revision),
        Detail.DEFINITION,
    )
    if is_private(inquiry.session, seed):
        yield _withheld(inquiry, seed, revision, change)
        return
    if revision.variant is None:
        inquiry.limit(f"An edit to {revision.path} could not be undone alone, so it was not tested.")
        return
    try:
        before, after = (Sheet.of(text, seed) for text in (revision.files[revision.path], seed.source_code))
    except csv.Error as error:
        inquiry.limit(f"An edit to {revision.path} was not tested: {error}.")
        return
    rows = changed_rows(before, after)
    if not rows and before.header == after.header:
        inquiry.rule_out(seed.id, None, f"an edit to {revision.path}", "It has the same rows.")
        return
    select = written(as_select(before, after, types or {}))
    change.column, change.edit, change.rows = (
        changed_cells(before, after),
        shown(inquiry, revision),
        rows or None,
    )
    change.claim += what_changed(change.edit.diff)
    change.probe = Repair("with the seed's earlier rows", {seed.id: lambda _: select})
    if before.header == after.header and not before.without() - after.without():
        # The seed only grew, as raw data does. Taking new rows away clears most checks and proves nothing.
        change.claim = (
            f"The seed {seed.label} gained rows{what_changed(change.edit.diff) if rows <= FEW_ROWS else ''}"
        )
        change.detail, change.blunt = Detail.CHECK if rows > FEW_ROWS else Detail.VOLUME, True
    else:
        change.repair, change.witness = change.probe, f"the seed's rows in {revision.compared_with}"
    yield change


def _withheld(inquiry: Inquiry, seed: Node, revision: Revision, change: Change) -> Change:
    """A replay would put the rows in the query log, so the changed ones are only set aside."""
    healthy = inquiry.baseline.get(seed.id)
    recorded = healthy.code.rows if healthy and healthy.code else []
    before = row_marks(revision.shown[0]) if revision.shown[0] else recorded
    text, rows = withheld_diff(revision.path, before, row_marks(revision.shown[1] or seed.source_code))
    inquiry.limit(
        f"{revision.path} was edited, but not all of its columns are shown to be harmless, "
        "so its earlier rows were not replayed."
    )
    change.edit = shown(inquiry, revision, text)
    if rows and revision.shown[1] in ("", seed.source_code.strip()):
        select = "SELECT * FROM {} AS t QUALIFY row_number() OVER () NOT IN ({})"
        change.rows = len(rows)
        change.probe = Repair(
            "with the edited rows set aside", {seed.id: lambda stored: tree(select, stored, rows)}
        )
    return change
