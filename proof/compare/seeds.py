"""A seed whose file was edited. The repair puts its earlier rows back."""

import csv
from collections.abc import Iterator

from rootcase.proof.code.change import Change
from rootcase.proof.code.history import history_of, shown
from rootcase.proof.code.record import is_private, row_marks
from rootcase.proof.code.seeds import Sheet, as_select, changed_cells, changed_rows, withheld_diff
from rootcase.proof.change import Extent, History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import FEW_ROWS
from rootcase.warehouse.dbt.nodes import Node


def from_change(inquiry: Inquiry, seed: Node, change: Change) -> Iterator[Hypothesis]:
    types = inquiry.session.warehouse.columns(seed.relation) if seed.relation else None
    if not seed.source_code:
        inquiry.limit(f"{change.path} is too large to be compared with {change.compared_with}.")
        return
    hypothesis = Hypothesis(
        seed.id,
        None,
        "seed_change",
        f"The seed {seed.label} was edited",
        f"Review the edit to {change.path}. Revert or correct it, then run `dbt build -s {seed.name}+`.",
        history_of(change),
        weight=change.weight,
    )
    if is_private(inquiry.session, seed):
        yield _withheld(inquiry, seed, change, hypothesis)
        return
    if change.variant is None:
        inquiry.limit(f"An edit to {change.path} could not be undone alone, so it was not tested.")
        return
    try:
        before, after = (Sheet.of(text, seed) for text in (change.files[change.path], seed.source_code))
    except csv.Error as error:
        inquiry.limit(f"An edit to {change.path} was not tested: {error}.")
        return
    rows = changed_rows(before, after)
    if not rows and before.header == after.header:
        inquiry.rule_out(seed.id, None, f"an edit to {change.path}", "It has the same rows.")
        return
    select = as_select(before, after, types or {})
    hypothesis.column, hypothesis.change = changed_cells(before, after), shown(inquiry, change)
    hypothesis.repairs = [
        Repair(
            "with the seed's earlier rows",
            {seed.id: lambda _: select},
            extent=lambda: Extent(rows or None, None),
        )
    ]
    if rows > FEW_ROWS and before.header == after.header and not before.without() - after.without():
        # The seed only grew, as raw data does. Taking new rows away clears most checks and proves nothing.
        hypothesis.probes, hypothesis.repairs = hypothesis.repairs, []
        hypothesis.claim = f"The seed {seed.label} gained rows"
        hypothesis.history, hypothesis.weight = History(Strength.NONE, hypothesis.history.text), -6
    yield hypothesis


def _withheld(inquiry: Inquiry, seed: Node, change: Change, hypothesis: Hypothesis) -> Hypothesis:
    """A replay would put the rows in the query log, so the changed ones are only set aside."""
    healthy = inquiry.baseline.get(seed.id)
    before = (
        row_marks(change.shown[0])
        if change.shown[0]
        else healthy.code.rows
        if healthy and healthy.code
        else []
    )
    text, rows = withheld_diff(change.path, before, row_marks(change.shown[1] or seed.source_code))
    inquiry.limit(f"{change.path} was edited, but it holds PII, so its earlier rows were not replayed.")
    hypothesis.change = shown(inquiry, change, text)
    if rows and change.shown[1] in ("", seed.source_code.strip()):
        kept = f"QUALIFY row_number() OVER () NOT IN ({', '.join(map(str, rows))})"
        hypothesis.probes = [
            Repair(
                "with the edited rows set aside",
                {seed.id: lambda stored: f"SELECT * FROM {stored} {kept}"},
                extent=lambda: Extent(len(rows), None),
            )
        ]
    return hypothesis
