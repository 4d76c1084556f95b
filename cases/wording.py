"""Phrases that the diagnosis, the command line and the connectors share."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rootcase.cases.models.finding import Cause, Observed, RuledOut, Slice

if TYPE_CHECKING:
    from rootcase.cases.models.case import Case, Verdict

CODE_FOLLOWS = "The data may be right. If so, it is the code that has to change."
NOTHING_TO_PROMOTE = "The data may be right, so the rule that it broke is not made an assertion."
CHANGE_ACCEPTED = "The change is accepted: the data is right, and the code has to follow it."
RESOLVED_BY_HAND = "resolved the incident in DataHub."

_KIND_NAMES = {"swapped": "swapped values", "moved": "movement", "tie": "tied rows"}
_NODE_TYPES = ("source", "seed", "snapshot", "model", "test", "unit_test", "exposure")
_DATASET_OR_JOB = re.compile(r"urn:li:dataset:\([^,]+,(.+),\w+\)|urn:li:dataJob:\(.+\),([^,]+)\)")


def label(asset: str) -> str:
    """A short name for people: `raw.orders` for `source.shop.raw.orders`. Most URNs stay as they are."""
    if named := _DATASET_OR_JOB.fullmatch(asset):
        return named[1] or named[2]
    parts = asset.split(".", 2)
    if len(parts) < 3 or parts[0] not in _NODE_TYPES:
        return asset
    if parts[0] == "unit_test":  # Its model's name comes first.
        return parts[2].rpartition(".")[2]
    # A generic test's id ends in a hash.
    return parts[2].split(".")[0] if parts[0] == "test" else parts[2]


def origin(found: Cause | Observed | RuledOut) -> str:
    """The asset, with its column when there is one."""
    return f"{label(found.asset)}.{found.column}" if found.column else label(found.asset)


def kind_name(cause: Cause) -> str:
    """Its kind as a noun."""
    if cause.kind == "category" and cause.assumption:
        return "new value"
    return _KIND_NAMES.get(cause.kind, cause.kind.replace("_", " "))


def traced(found: Slice) -> str:
    """`12 of 4,000 rows of raw.orders`."""
    if found.whole:
        return f"all of {label(found.asset)} ({count(found.of, 'row')}, not narrowed down)"
    return f"{found.rows:,} of {count(found.of, 'row')} of {label(found.asset)}"


def observed(change: Observed) -> str:
    """What changed and where, then why it is neither a cause nor ruled out."""
    place = "" if label(change.asset) in change.summary else f"{origin(change)}: "
    # A reason may start with a name, whose case must stay.
    first, space, rest = change.reason.partition(" ")
    reason = (first.capitalize() if first.isalpha() and first.islower() else first) + space + rest
    return f"{place}{sentence(change.summary)} {sentence(reason)}".rstrip()


def sentence(text: str) -> str:
    """With a full stop, unless it is empty."""
    return text if not text or text.endswith((".", "…")) else f"{text}."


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
