"""Rows that are there more than once: exactly, or under one key, however it is spelled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rootcase.cases.finding import Basis, Invariant
from rootcase.proof import rules
from rootcase.proof.copies import AS_STORED, Copies
from rootcase.proof.edges import Side
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Suspects
from rootcase.proof.table import Table
from rootcase.warehouse.lineage.graph import ColumnRef

MAX_CALENDAR_ROWS = 1000
"""Events are joined by their day, and differ in their time by chance. Neither makes the time a key."""
MAX_REPEATED = 0.5
"""A column whose values repeat in more of the rows than this was never a key."""
_FOLDS = re.compile(r"\b(lower|upper|lcase|ucase|initcap|[lrb]?trim)\s*\(", re.I)


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    keys = _keys(inquiry, table)
    found = [*_exact(table, keys), *_under_one_key(table, keys), *_respelled(inquiry, table, keys)]
    if not found:
        inquiry.found_no(table, "duplicates")
    yield from found


def _keys(inquiry: Inquiry, table: Table) -> dict[tuple[Field, ...], Basis]:
    """What should be unique: the table's own id, what is declared, and what joins rely on."""
    own = [field for field in table.fields if field.key in (table.then or table.now).own_ids]
    found: dict[tuple[Field, ...], Basis] = {(f,): "learned" if table.then else "structural" for f in own}
    joined: list[Side] = [
        side
        for join in inquiry.joins
        if not join.between
        for refs in ((join.right, join.left) if join.right_raw else (join.left,))
        for side in inquiry.sides(refs)
    ]
    found |= {side.fields: "structural" for side in joined if side.table is table}
    found |= {side.fields: "structural" for side in _looked_up_by_parts(inquiry) if side.table is table}
    for rule in table.healthy.invariants if table.healthy else []:
        fields = tuple(field for name in rule.columns if (field := table.column(name)))
        if rule.rule == "unique" and len(fields) == len(rule.columns) > 1:
            found[fields] = "learned"
    for side, on_origin in inquiry.declared_on("unique"):
        if side.table is table and found.get(side.fields) != "declared":
            found[side.fields] = "declared" if on_origin else "structural"
    if table.now.own_ids and table.now.rows > MAX_CALENDAR_ROWS:
        found = {key: basis for key, basis in found.items() if any(f.family != "time" for f in key)}
    # A snapshot repeats its key by design.
    return {} if table.node.kind == "snapshot" else found


def _looked_up_by_parts(inquiry: Inquiry) -> Iterator[Side]:
    """A compound key whose parts are matched against different tables is traced as several joins."""
    for traced in inquiry.lineages:
        parts: dict[str, dict[ColumnRef, None]] = {}
        for join in (join for join in traced.joins if not join.right_raw and not join.between):
            parts.setdefault(join.right[0].asset, {}).update(dict.fromkeys(join.right))
        yield from (side for refs in parts.values() if len(refs) > 1 for side in inquiry.sides(refs))


def _hypothesis(
    table: Table,
    claim: str,
    history: History,
    repairs: list[Repair],
    broken: list[Invariant],
    weight: float = 0,
) -> Hypothesis:
    step = f"Remove the extra rows from {table.label}, and find out why they were loaded twice."
    return Hypothesis(
        table.id,
        None,
        "duplicates",
        claim,
        step,
        history,
        repairs,
        invariants=broken,
        weight=weight,
        extra_rows=True,
    )


def _unique(table: Table, fields: Sequence[Field], basis: Basis) -> Invariant:
    return rules.unique(table.node, [field.column for field in fields], basis)


def _exact(table: Table, keys: dict[tuple[Field, ...], Basis]) -> Iterator[Hypothesis]:
    before = table.then.copies if table.then else None
    columns = [field for field in table.fields if field.plain]
    copies = Copies(table, tuple(columns))
    if table.now.copies and (found := copies.suspects(before, table.now.copies)):
        repairs = [copies.removal("with the extra copies removed", region) for region in found.regions]
        broken = [
            _unique(table, key, basis)
            for key, basis in keys.items()
            if (basis == "declared" or _is_own(table, key))
            and _repeats(table, key)[0] <= table.now.copies + 0.05 * table.now.rows
        ]
        claim = f"{table.label} holds exact copies of rows"
        broken = broken or [_unique(table, columns, "structural")]
        yield _hypothesis(table, claim, found.history, repairs, broken, weight=2)


def _under_one_key(table: Table, keys: dict[tuple[Field, ...], Basis]) -> Iterator[Hypothesis]:
    for key, basis in keys.items():
        repeats, before = _repeats(table, key)
        if repeats <= table.now.copies or (before is None and repeats > MAX_REPEATED * table.now.rows):
            continue
        if before is not None and repeats <= before:
            continue
        if before is not None and table.then and before > 0.05 * table.then.rows:
            continue
        copies = Copies(table, key, needs_key=True)
        if found := copies.suspects(before, repeats):
            yield _several(copies, found, repeats, _unique(table, key, basis))


def _respelled(inquiry: Inquiry, table: Table, keys: dict[tuple[Field, ...], Basis]) -> Iterator[Hypothesis]:
    """Keys that differ in the table, and become one where a model evens out their case or padding."""
    below = inquiry.project.downstream(table.id)
    folding = [n.sql.lower() for n in inquiry.path if n.id in below and n.sql and _FOLDS.search(n.sql)]
    for key in () if table.baseline_only else keys:
        texts = [field for field in key if field.family == "text" and field.type != "UUID"]
        if not any(field.column.lower() in sql for field in texts for sql in folding):
            continue
        copies = Copies(table, key, needs_key=True, folded=True)
        repeats = copies.count()
        if _repeats(table, key)[0] < repeats <= MAX_REPEATED * table.now.rows and (
            found := copies.suspects(None)
        ):
            filled = " AND ".join(f"{field.sql} IS NOT NULL" for field in key)
            rule = rules.custom(
                table.node,
                f"{table.label} has one row for each {_names(copies)}",
                f"SELECT * FROM {table.source} AS t WHERE {filled} "
                f"QUALIFY count(*) OVER (PARTITION BY {copies.compared}) > 1",
                "structural",
                [field.column for field in key],
            )
            yield _several(copies, found, repeats, rule)


def _names(copies: Copies) -> str:
    names = ", ".join(field.column for field in copies.same)
    return f"{names}, ignoring case and padding" if copies.folded else names


def _several(copies: Copies, found: Suspects, repeats: int, broken: Invariant) -> Hypothesis:
    table, names = copies.table, _names(copies)
    repairs = [
        replace(copies, order=order).removal(f"with only the {which} row kept for each {names}", region)
        for region in found.regions
        for which, order in (("first", AS_STORED), ("last", f"{AS_STORED} DESC"))
    ]
    claim = f"{table.label} has several rows for one {names}"
    hypothesis = _hypothesis(table, claim, found.history, repairs, [broken])
    if (
        not _is_own(table, copies.same)
        and found.history.strength < Strength.PAST
        and repeats > 0.01 * table.now.rows + 1
    ):
        key = ", ".join(field.column for field in copies.same)
        hypothesis.doubt = f"Nothing shows that {key} was ever unique, so the extra rows may be real."
    return hypothesis


def _is_own(table: Table, key: tuple[Field, ...]) -> bool:
    """False for a key that points to another table, and may be unique only by accident."""
    own = (table.then or table.now).own_ids
    return not own or any(field.key in own for field in key)


def _repeats(table: Table, key: tuple[Field, ...]) -> tuple[int, int | None]:
    """How many rows repeat the key, now and in the healthy build."""
    if len(key) == 1 and (key[0].integer or key[0].family == "text"):
        before = table.then.repeats(key[0].key) if table.then and table.before(key[0]) else None
        return table.now.repeats(key[0].key), before
    learned = table.healthy.invariants if table.healthy else []
    held = any(rule.rule == "unique" and set(rule.columns) <= {f.column for f in key} for rule in learned)
    if table.baseline_only and not held:
        return 0, None
    return Copies(table, key, needs_key=True).count(), 0 if held else None
