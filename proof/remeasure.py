"""Profiles of tables whose fields are known from the healthy build, from one statement.

With nothing to discover first, the scans of `measure` become one. Whether a field looks personal is decided
inside the statement, so that its values still never leave the warehouse.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rootcase.proof import profile
from rootcase.proof.fields import MAX_BATCH, Ask, Field, family_of, members, personal_tests, sample, structure
from rootcase.proof.profile import MANY_ROWS, MAX_VALUE_LENGTH, MAX_VALUES, Profile

Measured = tuple[list[Field], Profile]


@dataclass(frozen=True)
class Known:
    """A table that the baseline has a profile of."""

    source: str
    columns: Mapping[str, str]
    then: Profile
    private: Callable[[str], bool]

    @property
    def needs_discovery(self) -> bool:
        """A column that is new is not looked into, since there is nothing to compare its contents with."""
        retyped = (
            kind
            for name, kind in self.columns.items()
            if name in self.then.fields and self.then.fields[name].type != kind
        )
        # The keys of a document that has since been marked as private could themselves be values.
        hidden = any(document.private for document in self.documents)
        wide = len(self.fields) > MAX_BATCH  # Too wide for one statement.
        return hidden or wide or any(family_of(kind) in ("text", "other") for kind in retyped)

    @cached_property
    def fields(self) -> list[Field]:
        plain = [Field(name, kind, kind) for name, kind in self.columns.items()]
        earlier = (each.field() for each in self.then.fields.values())
        inner = [f for f in earlier if not f.plain and self.columns.get(f.column) == f.column_type]
        return [replace(field, private=self.private(field.column)) for field in plain + inner]

    @cached_property
    def documents(self) -> list[Field]:
        holders = {f.column for f in self.fields if f.path and not f.column_type.startswith("STRUCT")}
        return [field for field in self.fields if field.plain and field.column in holders]

    @cached_property
    def cells(self) -> dict[tuple[str, str], str]:
        """SQL by field and statistic. The table's own statistics have no field."""
        found = {("", "rows"): "count(*)", ("", "different"): profile.distinct_rows(self.fields)}
        if self.then.own_ids and (repeated := profile.content(self.fields, self.then.own_ids)):
            found["", "contents"] = profile.distinct_rows(repeated)
        doubted = personal_tests(self.fields)
        for field in self.fields:
            wanted = self._statistics(field)
            if test := doubted.get(field.label):
                personal = f"(SELECT {test} FROM {sample(self.source)})"
                safe = self._statistics(replace(field, private=True))
                wanted = {
                    name: sql
                    if safe.get(name) == sql
                    else f"CASE WHEN {personal} THEN {safe.get(name, 'NULL')} ELSE {sql} END"
                    for name, sql in wanted.items()
                } | {"personal": personal}
            found |= {(field.key, name): sql for name, sql in wanted.items()}
        return found | {(f.key, "keys"): f"({structure(self.source, f)})" for f in self.documents}

    def _statistics(self, field: Field) -> dict[str, str]:
        found = profile.statistics(field)
        before = self.then.fields.get(field.key)
        earlier = {"distinct": before.distinct, "nulls": before.nulls} if before else {"distinct": 0}
        detail = profile.detail(field, self.source, earlier, self.then.rows if before else 0)
        if "values" in detail:
            few = f"{found['distinct']} <= {1.5 * MAX_VALUES}"
            short = f"{found.get('length', 0)} <= {MAX_VALUE_LENGTH}"
            detail["values"] = f"CASE WHEN {few} AND {short} THEN {detail['values']} END"
        return found | detail

    def read(self, values: list[Any]) -> Measured | None:
        """None if what the columns hold has changed, so that the fields must be discovered again."""
        stats: dict[str, dict[str, Any]] = {key: {} for key, _ in self.cells}
        for (key, name), value in zip(self.cells, values, strict=True):
            if value is not None and not (isinstance(value, float) and not math.isfinite(value)):
                stats[key][name] = value
        for document in self.documents:
            held = members(document, json.loads(stats[document.key].pop("keys", "{}")))
            if set(held) != {f for f in self.fields if f.path and f.column == document.column}:
                return None
        personal = {field.label for field in self.fields if stats[field.key].pop("personal", False)}
        found = [replace(f, private=True) if f.label in personal else f for f in self.fields]
        for each in stats.values():
            if each.pop("length", 0) > MAX_VALUE_LENGTH:
                each.pop("formats", None)
        whole = stats[""]
        if self.then.rows > MANY_ROWS and whole["rows"] < self.then.rows / 10:
            return None  # The percentiles came from a sample that was sized for far more rows.
        now = Profile(
            rows=whole["rows"],
            copies=whole["rows"] - whole["different"],
            twins=whole["different"] - whole.get("contents", whole["different"]),
            fields={field.key: profile.field_profile(field, stats[field.key]) for field in found},
        )
        now.own_ids = profile.own_ids(now, found)
        same = now.own_ids == self.then.own_ids and _unreadable(now).items() <= _unreadable(self.then).items()
        return (found, now) if same else None


def _unreadable(table: Profile) -> dict[str, int]:
    """For each text that spells a number or a time, the values that do not."""
    parsed = {key: each for key, each in table.fields.items() if each.field().parsed}
    return {key: each.nulls - table.fields[each.column].nulls for key, each in parsed.items()}


def remeasure(ask: Ask, tables: Mapping[str, Known]) -> dict[str, Measured]:
    """Leaves out the tables that are no longer laid out as they were."""
    tables = {asset: table for asset, table in tables.items() if not table.needs_discovery}
    if not tables:
        return {}
    scans = [f"(SELECT {', '.join(each.cells.values())} FROM {each.source} AS t)" for each in tables.values()]
    row = iter(ask(f"SELECT * FROM {', '.join(scans)}", "statistics to compare with the healthy build").one)
    found = {asset: table.read([next(row) for _ in table.cells]) for asset, table in tables.items()}
    return {asset: measured for asset, measured in found.items() if measured}
