"""Where to look first next time.

A recipe comes from a document that anyone can edit. It holds no SQL and no values: only names, which are
compared with the project's own and never put in a query.
"""

from typing import Annotated, Literal, get_args

from pydantic import Field, StringConstraints

from rootcase.cases.models.finding import Cause, Check, Record
from rootcase.cases.wording import label

MAX_PROBES = 8
MAX_NAME = 500

Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME, pattern=r"^[^\x00-\x1f\x7f]+$")]
Fault = Literal[
    "bad_reference",
    "broken_invariant",
    "broken_rule",
    "category",
    "changed_value",
    "check_change",
    "clock_shift",
    "coarse_grain",
    "code_change",
    "conflicting_rows",
    "dropped",
    "duplicates",
    "fan_out",
    "format",
    "history_rows",
    "incremental_drift",
    "key_format",
    "missing_rows",
    "moved",
    "nulls",
    "offset",
    "out_of_range",
    "outgrown_check",
    "renamed",
    "retyped",
    "rounding",
    "scale",
    "seed_change",
    "sign",
    "stale_table",
    "swapped",
    "tie",
    "wrong_values",
]
_LOOK_FOR: dict[Fault, str] = {
    "bad_reference": "keys that point nowhere",
    "broken_invariant": "a broken learned invariant",
    "broken_rule": "a broken rule",
    "category": "a new or respelled category",
    "changed_value": "a changed value",
    "check_change": "a change to the check",
    "clock_shift": "a shifted clock",
    "coarse_grain": "a grain that is too coarse",
    "code_change": "a change to the code",
    "conflicting_rows": "rows that share a key and differ",
    "dropped": "a dropped column",
    "duplicates": "duplicate rows",
    "fan_out": "a join that fans out",
    "format": "text in a new format",
    "history_rows": "several versions of a row",
    "incremental_drift": "drift from a full refresh",
    "key_format": "keys that are written in a new way",
    "missing_rows": "missing rows",
    "moved": "values or a volume that moved",
    "nulls": "new nulls",
    "offset": "values that are off by a constant",
    "out_of_range": "values out of range",
    "outgrown_check": "a limit that the data has outgrown",
    "renamed": "a renamed column",
    "retyped": "a changed type",
    "rounding": "rounding in an exact comparison",
    "scale": "a change of unit",
    "seed_change": "an edit",
    "sign": "a flipped sign",
    "stale_table": "rows that its SQL does not give",
    "swapped": "swapped values",
    "tie": "a tie in an ordering",
    "wrong_values": "values that disagree with their partner",
}


class Probe(Record):
    """One kind of fault to look for, and where it was last time."""

    kind: Fault
    asset: Name
    column: Name | None = None

    @property
    def sentence(self) -> str:
        place = label(self.asset) + (f".{self.column}" if self.column else "")
        return f"Look for {_LOOK_FOR[self.kind]} in {place}."


class Recipe(Record):
    source: str
    """The URN of the post-mortem."""
    same_asset: bool
    """False for a look-alike."""
    probes: list[Probe] = Field(max_length=MAX_PROBES)


def recipe_of(causes: list[Cause], checks: list[Check]) -> list[Probe]:
    """A probe for each cause that the engine can look for again."""
    found = {
        cause.key: Probe.model_validate(cause.model_dump(include=set(Probe.model_fields)))
        for cause in causes
        if cause.kind in get_args(Fault) and all(_fits(name) for name in (cause.asset, cause.column or "-"))
    }
    return list(found.values())[:MAX_PROBES]


def _fits(name: str) -> bool:
    return len(name) <= MAX_NAME and name.isprintable()
