"""A category that is new, or an old one under a new spelling."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from functools import partial

from rootcase.proof import rules
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import CHRONIC_ROWS, RECENT, Flag, extent, suspects
from rootcase.proof.table import Table
from rootcase.warehouse.sql import literal, literals

MAX_TARGETS = 5
MAX_SHOWN = 4
_CODED = re.compile(r"status|state|type|kind|code|flag|priority|level|tier|method|reason", re.I)


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    fields = [
        field
        for field in table.on_path
        if table.stats(field).values
        and not any(other.parsed and other.column == field.column for other in table.fields)
        and (field.family == "text" or (field.integer and _CODED.search(field.label)))
    ]
    early = _early_values(table, [field for field in fields if not table.before(field)])
    found = [each for field in fields if (each := _in_field(inquiry, table, field, early.get(field)))]
    if fields and not found:
        inquiry.found_no(table, "a new category")
    yield from found


def _early_values(table: Table, fields: list[Field]) -> dict[Field, dict[str, int]]:
    """The values in the older part of a table that is large enough to have a past."""
    if not fields or not table.axes or table.now.rows < 30:
        return {}
    place = table.axes[0].position
    cells = ", ".join(f"{field.text} AS v{index}" for index, field in enumerate(fields))
    row = table.ask(
        f"WITH placed AS (SELECT {place} AS place, {cells} FROM {table.joined()}) "
        f"SELECT {', '.join(f'histogram(v{index})' for index in range(len(fields)))} FROM placed "
        f"WHERE place <= (SELECT quantile_disc(place, {1 - RECENT}) FROM placed)",
        f"the values in the earlier rows of {table.label}",
    ).one
    return {field: values for field, values in zip(fields, row, strict=True) if values}


def likeness(one: str, other: str) -> float:
    """From 0 to 1. Letter case, padding and punctuation do not count, and an abbreviation counts well."""
    short, long = sorted((re.sub(r"[\W_]", "", text.casefold()) for text in (one, other)), key=len)
    if short == long:
        return 1.0
    contained = len(short) >= 3 and short in long
    return max(0.8 if contained else 0.0, min(0.99, SequenceMatcher(None, short, long).ratio()))


def _new_values(
    inquiry: Inquiry, table: Table, field: Field, early: Mapping[str, int] | None
) -> tuple[list[str], dict[str, int]]:
    """The values that do not belong, and those that do with their counts."""
    now, before = table.stats(field).values or {}, table.before(field)
    if before:
        known = before.values or now
        return [value for value in now if value not in known], dict(known)
    named = inquiry.named_values(table, field)
    # Values that the SQL names, a few rows apart, are what the column is meant to hold.
    listed = len(named & now.keys()) * 2 >= len(now) > 1 or any(
        likeness(a, b) == 1 for a in named for b in now
    )
    new = [
        value
        for value, rows in now.items()
        if value not in named
        and (
            (early is not None and value not in early)
            or (listed and len(named) > 1)
            or any(likeness(value, other) == 1 for other in named)
            or any(likeness(value, other) == 1 and count > rows for other, count in now.items())
        )
    ]
    return new, {**dict.fromkeys(named, 0), **{v: n for v, n in (early or now).items() if v not in new}}


def _in_field(
    inquiry: Inquiry, table: Table, field: Field, early: Mapping[str, int] | None
) -> Hypothesis | None:
    new, known = _new_values(inquiry, table, field, early)
    if not new or not known:
        return None
    now = table.stats(field).values or {}
    numbered = field.integer or all(re.search(r"\d", value) for value in known)
    nearest = {value: max(known, key=partial(likeness, value)) for value in new}
    respelled = {v: old for v, old in nearest.items() if likeness(v, old) >= (1 if numbered else 0.75)}
    lookup = any(
        e.near.fields == (field,) and e.near.table is table and e.points_to_parent for e in inquiry.edges
    )
    # A new row in a lookup is no new category, and a new id that a lookup lacks is that lookup's gap.
    if table.is_key(field) or (lookup and numbered):
        respelled = {value: old for value, old in respelled.items() if lookup or old not in now}
        new = list(respelled)
    history = _history(table, field, new, early)
    if history is None:
        return None
    # What a new value replaced has grown the least.
    targets = sorted(
        (v for v in known if known[v]), key=lambda v: (round(now.get(v, 0) / known[v], 2), -known[v])
    )
    mappings = [respelled] if respelled else []
    if len(respelled) < len(new):
        mappings += [dict.fromkeys(new, target) | respelled for target in targets[:MAX_TARGETS]]
    if len(new) > 1 and len(gone := [value for value in targets if value not in now]) == len(new):
        by_count = zip(sorted(new, key=now.__getitem__), sorted(gone, key=known.__getitem__), strict=True)
        mappings.append(dict(by_count))
    # Only a value that the new one resembles, or has displaced, is more than a guess.
    common = {v for v in known if table.before(field) and known[v] >= sum(known.values()) / 10}
    displaced = {v for v in known if v not in now or (v in common and now[v] <= known[v])}
    repairs = [
        _mapped(table, field, each, all(v in respelled or old in displaced for v, old in each.items()))
        for each in mappings
    ]
    from_check = {old for old, rows in known.items() if not rows} - inquiry.named_values(
        table, field, tests=False
    )
    if len(respelled) == len(new):
        pairs = ", ".join(
            f"{literal(v)} for {literal(old)}" for v, old in list(respelled.items())[:MAX_SHOWN]
        )
        claim, step = (
            f"{table.name(field)} has a new spelling: {pairs}",
            "Map the new spelling to the old one",
        )
    else:
        claim = (
            f"{table.name(field)} has "
            f"{'a new value' if len(new) == 1 else 'new values'}: {literals(new[:MAX_SHOWN])}"
        )
        step = "Decide what the new value means, and handle it"
    allowed = sorted(value for value in known.keys() | now.keys() if value not in new)
    rule = rules.accepted_values(table.node, field.column, allowed, "learned")
    return Hypothesis(
        table.id,
        field.column,
        "category",
        claim,
        f"{step} in the first model that reads {table.label}, or have its owner correct it.",
        history,
        repairs,
        invariants=[rule] if field.plain and field.family == "text" and not table.is_key(field) else [],
        doubt="Only the check says what the old spelling was."
        if from_check & set(respelled.values())
        else "",
        weight=1,
    )


def _history(table: Table, field: Field, new: list[str], early: Mapping[str, int] | None) -> History | None:
    if not new:
        return None
    if table.before(field):
        return History(Strength.BASELINE, "The last healthy build had no such value.")
    if early is not None and not any(value in early for value in new):
        return History(Strength.PAST, "The table's earlier rows have no such value.")
    if early is not None and sum(early.get(value, 0) for value in new) >= CHRONIC_ROWS:
        return History(Strength.CHRONIC)
    found = suspects(table, Flag(f"{field.text} IN ({literals(new)})", ignoring=field.label))
    return found.history if found else None


def _mapped(table: Table, field: Field, mapping: Mapping[str, str], certain: bool) -> Repair:
    cases = " ".join(f"WHEN {literal(new)} THEN {literal(old)}" for new, old in mapping.items())
    flag = f"{field.text} IN ({literals(mapping)})"
    shown = ", ".join(
        f"{literal(new)} read as {literal(old)}" for new, old in list(mapping.items())[:MAX_SHOWN]
    )
    return Repair(
        f"with {shown}",
        {table.id: table.changing({field: f"CASE {field.text} {cases} END"}, flag)},
        extent=partial(extent, table, flag, ignoring=field.label),
        facts=field.set_to(
            f"CASE {field.text} {cases} ELSE {field.text} END", "TRUE" if field.plain else flag
        )
        if certain
        else {"new_values": json.dumps(list(mapping), ensure_ascii=False)},
    )
