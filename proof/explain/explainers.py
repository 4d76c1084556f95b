"""Every explainer. A new kind of fault is a function that returns the change with its repair, or None."""

from collections.abc import Callable
from dataclasses import replace

from rootcase.proof.change import Change
from rootcase.proof.explain import (
    columns,
    copied_values,
    description,
    earlier,
    partners,
    shape,
    spellings,
    swaps,
    twins,
)

EXPLAINERS: tuple[Callable[[Change], Change | None], ...] = (
    twins.explain,
    twins.history,
    twins.closed_ranges,
    columns.renamed,
    columns.handed_over,
    columns.retyped,
    swaps.explain,
    partners.explain,
    earlier.explain,
    shape.explain,
    spellings.explain,
    copied_values.explain,
    description.explain,
)


def explain(change: Change) -> Change:
    """At most one repair is ever offered for a change, so that no check can choose among several."""
    found = (
        next((each for explainer in EXPLAINERS if (each := explainer(change))), change)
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
