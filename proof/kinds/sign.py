"""A quantity whose sign was flipped."""

from collections.abc import Iterator
from functools import partial

from rootcase.proof import rules
from rootcase.proof.dimensions import EVERYWHERE, Region
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, all_suspects, extent
from rootcase.proof.profile import Profile
from rootcase.proof.shifts import Signal, find_shifts
from rootcase.proof.table import Table

FLIPPED = 0.4
"""The change in the share of negative values that a flip of mixed signs must make."""


def _counts(profile: Profile, field: Field) -> tuple[int, int]:
    """Negative and positive values."""
    stats = profile.fields[field.key]
    return stats.negatives, profile.rows - stats.nulls - stats.zeros - stats.negatives


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    flags: dict[Field, Flag] = {}
    for field in inquiry.quantities(table):
        then = _counts(table.then, field) if table.then and table.before(field) else None
        negative, positive = then or _counts(table.now, field)
        rare = 0 if negative <= positive else 1
        if _counts(table.now, field)[rare] or (then and then[0]):
            flags[field] = Flag(
                f"{field.sql} {'<>'[rare]} 0",
                then[rare] if then else None,
                field.label,
                _counts(table.now, field)[rare],
            )
    if table.baseline_only:
        flags = {
            f: flag
            for f, flag in flags.items()
            if flag.before == 0 or (flag.before and _flipped_throughout(table, f))
        }
    mixed = {
        field: Signal(
            f"CASE WHEN {field.sql} <> 0 THEN ({field.sql} < 0)::INT END", FLIPPED, True, False, field.label
        )
        for field, flag in flags.items()
        if flag.before != 0 and not field.private
    }
    shifts = find_shifts(table, list(mixed.values()), "the share of negative values")
    for (field, flag), rows in zip(flags.items(), all_suspects(table, list(flags.values())), strict=True):
        regions, histories = [], []
        if rows:
            regions += [Region(flag.sql) & region for region in rows.regions]
            histories.append(rows.history)
        for shift in shifts[mixed[field]] if field in mixed else []:
            regions += shift.regions[:3]
            histories.append(History(Strength.PAST, f"Its values have the other sign where {shift.text}."))
        if flag.before and _flipped_throughout(table, field):
            regions.insert(0, EVERYWHERE)
            histories.append(History(Strength.BASELINE, "The last healthy build had the other sign."))
        if regions:
            yield _hypothesis(table, field, flag, list(dict.fromkeys(regions)), max(histories))


def _flipped_throughout(table: Table, field: Field) -> bool:
    shares = [
        n / max(1, n + p) for n, p in (_counts(each, field) for each in (table.then, table.now) if each)
    ]
    return abs(shares[0] - shares[-1]) >= FLIPPED


def _hypothesis(
    table: Table, field: Field, flag: Flag, regions: list[Region], history: History
) -> Hypothesis:
    repairs = [
        Repair(
            f"with the sign of {field.label} flipped back in those rows",
            {table.id: table.changing({field: f"-{field.sql}"}, region.sql)},
            extent=partial(extent, table, f"({region.sql}) AND {field.sql} <> 0", ignoring=field.label),
            facts=field.set_to(f"-{field.sql}", region.sql),
        )
        for region in regions
    ]
    low, high = (0, None) if flag.sql.endswith("< 0") else (None, 0)
    return Hypothesis(
        table.id,
        field.column,
        "sign",
        f"{table.name(field)} has the wrong sign",
        f"Ask the owner of {table.label} whether the sign of {field.label} "
        "changed its meaning, and correct it.",
        history,
        repairs,
        invariants=[rules.between(table.node, field.column, low, high, "learned")] if field.plain else [],
        weight=1,
    )
