"""Tries `explain(change)` of every module here that has a `RANK`, lowest first: the firmest witness wins.

An explainer returns the change with its repair and its witness, or None.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from rootcase.config.discovery import modules_with
from rootcase.proof.change import Change


@cache
def explainers() -> list[Callable[[Change], Change | None]]:
    found = modules_with("rootcase.proof.explain", "RANK").values()
    return [module.explain for module in sorted(found, key=lambda module: module.RANK)]


def explain(change: Change) -> Change:
    """At most one repair is ever offered for a change, so that no check can choose among several."""
    found = (
        next((each for explainer in explainers() if (each := explainer(change))), change)
        if (change.past and change.repair is None) or change.kind == "changed_value"
        else change
    )
    if change.echo and found.repair:
        # A replay cannot pass through a snapshot, so its copy of the fault is repaired as well.
        copied = explain(change.echo).repair
        both = copied and replace(
            found.repair,
            undoes=f"{found.repair.undoes}, in the snapshot too",
            rows={**found.repair.rows, **copied.rows},
        )
        return replace(found, repair=both)
    return found
