"""Phrases that the diagnosis, the command line and the connectors share."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rootcase.cases.finding import Cause, RuledOut

if TYPE_CHECKING:
    from rootcase.cases.case import Case, Verdict

_NODE_TYPES = ("source", "seed", "snapshot", "model", "test", "exposure")
_DATASET_OR_JOB = re.compile(r"urn:li:dataset:\([^,]+,(.+),\w+\)|urn:li:dataJob:\(.+\),([^,]+)\)")


def label(asset: str) -> str:
    """A short name for people: `raw.orders` for `source.shop.raw.orders`. Most URNs stay as they are."""
    if named := _DATASET_OR_JOB.fullmatch(asset):
        return named[1] or named[2]
    parts = asset.split(".", 2)
    if len(parts) < 3 or parts[0] not in _NODE_TYPES:
        return asset
    # A generic test's id ends in a hash.
    return parts[2].split(".")[0] if parts[0] == "test" else parts[2]


def origin(found: Cause | RuledOut) -> str:
    """The asset, with its column when there is one."""
    return f"{label(found.asset)}.{found.column}" if found.column else label(found.asset)


def decided(verdict: "Verdict") -> str:
    return f"{'acknowledged' if verdict.decision == 'acknowledge' else 'dismissed'} by {verdict.by}"


def too_late(case: "Case") -> str:
    """What a later verdict is told."""
    if case.verdict is None:
        return f"Case {case.id} was {case.status} before any verdict, so there is nothing to decide."
    return f"Case {case.id} was already {decided(case.verdict)}. The first verdict stands."


def count(number: int, noun: str) -> str:
    plural = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def failing(rows: int | None) -> str:
    """How a check stood in a replay. None is a query that did not run."""
    return "an error" if rows is None else count(rows, "failing row")


def shortened(text: str, limit: int) -> str:
    """At most so many characters, the ellipsis included."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip(text: str, limit: int) -> str:
    """One line, so that a value cannot pose as another line of what quotes it."""
    return shortened(" ".join(text.split()), limit)


def listed(names: Sequence[str], limit: int = 4) -> str:
    """`a, b and c`, or `a, b and 7 more` past the limit."""
    shown = list(names) if len(names) <= limit else [*names[: limit - 1], f"{len(names) - limit + 1:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
