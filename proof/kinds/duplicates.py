"""Rows that are there more than once: exactly, under one key, or under new ids."""

from collections.abc import Iterator, Sequence
from functools import partial

from rootcase.cases.finding import Basis, Invariant
from rootcase.proof import rules
from rootcase.proof.edges import Side
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, Suspects, extent, suspects
from rootcase.proof.profile import content
from rootcase.proof.table import EVERYWHERE, Region, Table

COPY = "t.rootcase_copy"
MAX_REPEATED = 0.5
"""A column whose values repeat in more of the rows than this was never a key."""


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    keys = _keys(inquiry, table)
    found = [*_exact(table, keys), *_under_one_key(table, keys)]
    if not found:
        inquiry.rule_out(
            table.id, None, f"duplicates in {table.label}", "No row or key repeats more than usual."
        )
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
    for side, on_origin in inquiry.declared_on("unique"):
        if side.table is table and found.get(side.fields) != "declared":
            found[side.fields] = "declared" if on_origin else "structural"
    # A snapshot repeats its key by design.
    return {} if table.node.kind == "snapshot" else found


def _marked(rows: str, same: Sequence[Field], order: str, needs_key: bool = False) -> str:
    """The rows, with each flagged that repeats an earlier one in these fields."""
    filled = "".join(f" AND {field.sql} IS NOT NULL" for field in same) if needs_key else ""
    place = f"row_number() OVER (PARTITION BY {', '.join(field.sql for field in same)} ORDER BY {order})"
    return (
        f"(SELECT * EXCLUDE (rootcase_row), {place} > 1{filled} AS rootcase_copy "
        f"FROM (SELECT *, row_number() OVER () AS rootcase_row FROM {rows}) AS t)"
    )


def _removal(
    table: Table, undoes: str, same: Sequence[Field], order: str, region: Region, needs_key: bool = False
) -> Repair:
    flag = (Region(COPY) & region).sql

    def rewrite(rows: str) -> str:
        marked = _marked(rows, same, order, needs_key)
        return f"SELECT * EXCLUDE (rootcase_copy) FROM {marked} AS t WHERE ({flag}) IS NOT TRUE"

    measured = partial(extent, table, flag, _marked(table.source, same, order, needs_key))
    return Repair(undoes, rows={table.id: rewrite}, extent=measured)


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
        table.id, None, "duplicates", claim, step, history, repairs, invariants=broken, weight=weight
    )


def _unique(table: Table, fields: Sequence[Field], basis: Basis) -> Invariant:
    return rules.unique(table.node, [field.column for field in fields], basis)


def _exact(table: Table, keys: dict[tuple[Field, ...], Basis]) -> Iterator[Hypothesis]:
    before = table.then.copies if table.then else None
    columns = [field for field in table.fields if field.plain]
    marked = _marked(table.source, columns, "rootcase_row")
    if table.now.copies and (found := suspects(table, Flag(COPY, before), marked)):
        repairs = [
            _removal(table, "with the extra copies removed", columns, "rootcase_row", region)
            for region in found.regions
        ]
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
        found = suspects(table, Flag(COPY, before), _marked(table.source, key, "rootcase_row", True))
        if found is None:
            continue
        names = ", ".join(field.column for field in key)
        repairs = [
            _removal(table, f"with only the {which} row kept for each {names}", key, order, region, True)
            for region in found.regions
            for which, order in (("first", "rootcase_row"), ("last", "rootcase_row DESC"))
        ]
        claim = f"{table.label} has several rows for one {names}"
        hypothesis = _hypothesis(table, claim, found.history, repairs, [_unique(table, key, basis)])
        if (
            not _is_own(table, key)
            and found.history.strength < Strength.PAST
            and repeats > 0.01 * table.now.rows + 1
        ):
            hypothesis.doubt = f"Nothing shows that {names} was ever unique, so the extra rows may be real."
        yield hypothesis


def _is_own(table: Table, key: tuple[Field, ...]) -> bool:
    """False for a key that points to another table, and may be unique only by accident."""
    own = (table.then or table.now).own_ids
    return not own or any(field.key in own for field in key)


def _repeats(table: Table, key: tuple[Field, ...]) -> tuple[int, int | None]:
    """How many rows repeat the key, now and in the healthy build."""
    if len(key) == 1 and (key[0].integer or key[0].family == "text"):
        before = table.then.repeats(key[0].key) if table.then and table.before(key[0]) else None
        return table.now.repeats(key[0].key), before
    marked = _marked(table.source, key, "rootcase_row", True)
    counted = table.ask(f"SELECT count(*) FROM {marked} AS t WHERE {COPY}", f"repeated keys in {table.label}")
    learned = table.healthy.invariants if table.healthy else []
    held = any(rule.rule == "unique" and set(rule.columns) <= {f.column for f in key} for rule in learned)
    return counted.value, 0 if held else None


def under_new_ids(_: Inquiry, table: Table) -> Iterator[Hypothesis]:
    own = [field for field in table.fields if field.key in table.now.own_ids]
    if not own or table.node.kind in ("snapshot", "seed"):
        return
    same = content(table.fields, table.now.own_ids)
    # A retry often has a time, a reference or a payload of its own.
    core = [
        f for f in same if f.family not in ("time", "other") and not (f.family == "text" and table.is_key(f))
    ]
    order = f"length({own[0].text}), {own[0].sql}"
    before = table.then.twins + table.then.copies if table.then else None
    tries = [(same, before)] if table.now.twins else []
    if len(core) < len(same) and any(field.identifies for field in core):
        tries.append((core, None))
    for fields, was in tries:
        if len(fields) < 2:
            continue
        found = suspects(table, Flag(COPY, was), _marked(table.source, fields, order))
        # Real rows can look alike, so with no history only a handful count as copies.
        if found and _stands_out(table, found, loose=fields is core):
            undoes = "with only the first of each set of twins kept"
            regions = [r for r in found.regions if r != EVERYWHERE or len(found.regions) == 1]
            repairs = [_removal(table, undoes, fields, order, region) for region in regions]
            claim = f"{table.label} holds rows that were sent again under a new {own[0].column}"
            hypothesis = _hypothesis(
                table, claim, found.history, repairs, [_unique(table, fields, "learned")], weight=-1
            )
            if found.history.strength < Strength.PAST and len(fields) < 3:
                hypothesis.doubt = "Rows with so few columns can be alike by chance."
            yield hypothesis


def _stands_out(table: Table, found: Suspects, loose: bool) -> bool:
    if found.history.strength >= Strength.PAST:
        return True
    return not loose and found.rows <= 0.2 * table.now.rows
