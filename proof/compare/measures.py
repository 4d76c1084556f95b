"""Every measure, in the order in which they are taken. A new one is a function that yields changes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from rootcase.proof.change import Change
from rootcase.proof.compare import (
    cells,
    declared,
    limits,
    lookups,
    numbers,
    operators,
    references,
    repeats,
    schema,
    validity,
    versions,
    volume,
)
from rootcase.proof.compare.past import Past
from rootcase.proof.compare.scene import Scene
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.turns import together

InTable = Callable[[Scene, Past], Iterable[Change]]
InProject = Callable[[Scene], Iterable[Change]]
Measures = tuple[tuple[InTable, ...], tuple[InProject, ...]]

MOST = 0.6
"""Of the failing rows."""

WITNESSED: Measures = (
    (
        schema.measure,
        lookups.measure,
        repeats.measure,
        validity.measure,
        cells.measure,
        numbers.measure,
        versions.measure,
    ),
    (references.measure,),
)
"""Those whose changes can have a witness. All are taken before any is tested, so that rivals are known."""
UNWITNESSED: Measures = (
    (volume.measure, declared.measure),
    (
        references.chronic,
        references.children,
        operators.measure,
        limits.rounding,
        limits.outgrown,
        limits.added,
    ),
)
"""These can be no rival to a proof, so they are taken only where there is none."""


def compare(scene: Scene, measures: Measures) -> None:
    """Adds to the scene's changes, so that those found before a budget ends are kept."""
    inquiry, (in_table, in_project) = scene.inquiry, measures
    steps = [
        (past.table.label, partial(each, scene, past)) for past in scene.pasts.values() for each in in_table
    ]

    def take(label: str, step: Callable[[], Iterable[Change]], found: list[Change]) -> None:
        try:
            with inquiry.noting() as asked:
                for change in step():
                    change.queries = list(asked)
                    found.append(change)
        except QueryError as error:
            inquiry.limit(f"A measure of {label} failed ({error.query_id}): {error.message.splitlines()[0]}")

    apart: list[list[Change]] = [[] for _ in steps]
    try:
        together(*(partial(take, *step, found) for step, found in zip(steps, apart, strict=True)))
    finally:
        scene.changes += [change for found in apart for change in found]
    for each in in_project:  # These build on the changes that were found before them.
        take(scene.check.name, partial(each, scene), scene.changes)
    scene.changes = [_rooted(change, scene.changes) for change in scene.changes]


def _rooted(change: Change, others: list[Change]) -> Change:
    """Keys that were blanked or overwritten make rows repeat, or lose their partners. Such an effect gives
    way to its root, which takes over its probe."""
    for other in others:
        spoiled = (
            other.kind in ("nulls", "out_of_range", "key_format", "bad_reference")
            and other.is_new
            and other.overlap >= MOST
        )
        if spoiled and (other.asset, (other.column or "").lower()) in change.keys:
            detail = max(change.detail, other.detail)
            return replace(
                other, probe=change.probe, blunt=False, detail=detail, focus=change.focus, keys=frozenset()
            )
    return change
