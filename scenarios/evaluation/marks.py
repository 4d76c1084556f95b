"""Holds the engine's causes and patches to the truth."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from rootcase.cases.models.finding import Cause, Record
from rootcase.cases.models.remedy import Remedy
from rootcase.scenarios.evaluation.patches import UncheckedError, harm_of
from rootcase.scenarios.evaluation.rows import beside, damage, in_sound
from rootcase.scenarios.injector.bench import read_project, warehouse_of
from rootcase.scenarios.injector.change import Origin, Truth
from rootcase.scenarios.injector.workshop import HEALTHY

ROW_TOLERANCE = 0.1
"""A cause's row count may be out by this share of the rows that were changed."""


class Marked(Record):
    right: bool
    """The right origins, with the right rows, and no wrong proof."""
    proven: bool
    wrong_proof: bool
    right_origin: bool = False
    harmful_patch: bool = False
    objections: list[str] = []
    """Why it is not right, why a proof is wrong, and why a patch is harmful."""
    unchecked: list[str] = []
    """The repairs and patches that could not be run, and so count as neither sound nor harmful."""

    @property
    def result(self) -> str:
        if self.wrong_proof:
            return "WRONG PROOF"
        if self.harmful_patch:
            return "HARMFUL PATCH"
        if self.right:
            return "proven" if self.proven else "right"
        return "wrong rows" if self.right_origin else "missed"


def judge(origins: Sequence[Origin], causes: Sequence[Cause]) -> Marked:
    """By names and row counts alone."""
    names = [name for origin in origins for name in origin.names]
    unnamed = [o for o in origins if not any(_names(cause, name) for cause in causes for name in o.names)]
    false = [cause for cause in causes if not any(_names(cause, name) for name in names)]
    wrong = [
        cause
        for cause in causes
        if cause.grade == "proven"
        if not any(name.provable and _names(cause, name, or_no_column=True) for name in names)
    ]
    miscounted = [
        f"{_label(cause)} has a count of {cause.rows or 'none'}, and {name.rows} rows were changed"
        for cause in causes
        for name in names
        if name.rows
        and _names(cause, name)
        and abs((cause.rows or 0) - name.rows) > ROW_TOLERANCE * name.rows
    ]
    right = not (unnamed or false or wrong or miscounted)
    return Marked(
        right=right,
        proven=right and all(cause.grade == "proven" for cause in causes),
        wrong_proof=bool(wrong),
        right_origin=not (unnamed or false),
        objections=[
            *(f"{origin} is not named" for origin in unnamed),
            *(f"{_label(cause)} is not an origin" for cause in false),
            *(
                f"{_label(cause)} is proven, but nothing in it is wrong"
                for cause in wrong
                if cause not in false
            ),
            *miscounted,
        ],
    )


def mark(incident: Path, causes: Sequence[Cause], remedies: Sequence[Remedy] = ()) -> Marked:
    """Also runs each proven repair of a source or seed, and each patch, beside the data with no fault."""
    truth = Truth.read(incident)
    marked = judge(truth.origins, causes)
    proofs = {cause.key: cause for cause in causes if cause.grade == "proven"}
    project, sound = read_project(incident), read_project(incident.parent / HEALTHY / truth.sound)
    with beside(warehouse_of(project), warehouse_of(sound)) as db:
        for asset, repair in (each for cause in proofs.values() for each in cause.repair_sql.items()):
            node = project.nodes.get(asset)
            if not (node and node.relation and node.kind in ("source", "seed")):
                continue
            now = f"from {node.relation.sql}"
            try:
                done = str(damage(db, now if truth.valid else f"from {in_sound(node.relation)}", now, repair))
            except duckdb.Error as error:
                marked.unchecked.append(f"The repair of {asset}: {type(error).__name__}")
                continue
            if done:
                marked.right, marked.proven, marked.wrong_proof = False, False, True
                marked.objections.append(f"The repair of {asset} {done}")
        for remedy, patch in ((remedy, remedy.patch) for remedy in remedies if remedy.patch):
            # To leave out superseded rows loses nothing, so long as every current row stays as it is.
            may_change = truth.kind == "history" or (remedy.cause in proofs and not truth.valid)
            try:
                harm = harm_of(db, patch, project, sound if may_change else None, len(truth.origins))
            except (duckdb.Error, UncheckedError) as error:
                why = error if isinstance(error, UncheckedError) else type(error).__name__
                marked.unchecked.append(f"The patch {remedy.id}: {why}")
                continue
            if harm:
                marked.harmful_patch = True
                though = (
                    ""
                    if may_change
                    else f", though {'the data is right' if truth.valid else 'nothing is proven'}"
                )
                marked.objections.append(f"The patch {remedy.id} {harm}{though}")
    return marked


def _label(cause: Cause) -> Origin:
    return Origin(asset=cause.asset, column=cause.column)


def _names(cause: Cause, origin: Origin, *, or_no_column: bool = False) -> bool:
    if origin.column is None or (cause.column is None and or_no_column):
        return cause.asset == origin.asset
    return cause.asset == origin.asset and (cause.column or "").lower() == origin.column.lower()
