"""Rows that were sent again under new ids."""

from collections.abc import Iterator

from rootcase.proof import rules
from rootcase.proof.copies import Copies
from rootcase.proof.dimensions import EVERYWHERE
from rootcase.proof.hypothesis import Hypothesis, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.profile import content
from rootcase.proof.table import Table

MAX_SHARE = 0.3
"""Real rows can look alike. Unless the table used to have none, more than this are taken to be real."""


def propose(_: Inquiry, table: Table) -> Iterator[Hypothesis]:
    own = next((field for field in table.fields if field.key in table.now.own_ids), None)
    if own is None or table.node.kind == "snapshot":
        return
    same = tuple(content(table.fields, table.now.own_ids))
    # A retry often has a time, a reference or a payload of its own.
    core = tuple(
        f for f in same if f.family not in ("time", "other") and not (f.family == "text" and table.is_key(f))
    )
    order = f"length({own.text}), {own.sql}"
    tries: list[tuple[Copies, int | None]] = []
    if table.now.twins and len(same) >= 2:
        before = table.then.twins + table.then.copies if table.then else None
        tries.append((Copies(table, same, order), before))
    if 2 <= len(core) < len(same) and any(field.identifies for field in core):
        tries.append((Copies(table, core, order, soon=table.clock), None))
    for copies, before in tries:
        found = copies.suspects(before)
        if found is None:
            continue
        new = found.history.strength >= Strength.PAST
        if found.rows > MAX_SHARE * table.now.rows and not (new and found.regions == [EVERYWHERE]):
            continue
        if copies.same == core != same and not new:
            continue
        regions = [region for region in found.regions if region != EVERYWHERE] or found.regions
        yield Hypothesis(
            table.id,
            None,
            "duplicates",
            f"{table.label} holds rows that were sent again under a new {own.column}",
            f"Remove the extra rows from {table.label}, and find out why they were sent twice.",
            found.history,
            [copies.removal("with only the first of each set of twins kept", region) for region in regions],
            invariants=[rules.unique(table.node, [field.column for field in copies.same], "learned")],
            doubt="" if new or len(same) >= 3 else "Rows with so few columns can be alike by chance.",
            weight=-1,
            extra_rows=True,
        )
