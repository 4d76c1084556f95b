"""Where no repair clears a check: the changes that its failing rows trace to. These earn `verified`."""

import re
from contextlib import suppress
from dataclasses import replace

from rootcase.cases.wording import label
from rootcase.errors import UserError
from rootcase.proof.change import Change, Detail
from rootcase.proof.isolate.probes import MIN_SHARE, Suspect, moved
from rootcase.proof.replay.grades import Explanation, grade
from rootcase.proof.replay.trial import Trial
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.results import load_run

MAX_CAUSES = 3


def by_probes(trial: Trial, suspects: list[Suspect]) -> Explanation | None:
    ranked = sorted((each for each in suspects if each.traced), key=lambda each: each.rank, reverse=True)
    first = next(iter(ranked), None)
    if found := above_a_barrier(trial, suspects, first.change if first else None):
        return found
    if first is None:
        return None
    chosen, replayed, covered = [first], first.replayed, first.share
    shares: list[float | None] = [first.share]
    for other in ranked[1:]:
        stand_ins = [stand_in for each in (*chosen, other) if (stand_in := each.stand_in)]
        if (replayed and replayed.clears) or len(chosen) == MAX_CAUSES or len(stand_ins) <= len(chosen):
            break
        uncertain = other.change.detail <= Detail.DISAGREEMENT or other.change.doubt
        if uncertain or any(each.change.origin == other.change.origin for each in chosen):
            continue
        together = trial.run(stand_ins)
        share = moved(trial, together) or 0.0
        completes = (
            together.clears and not other.change.blunt and not (other.replayed and other.replayed.clears)
        )
        if completes or (share - covered >= MIN_SHARE and other.change.is_new):
            chosen.append(other)
            shares.append(other.share)
            replayed, covered = together, share
    return grade(trial, [each.change for each in chosen], replayed, [], shares)


def above_a_barrier(trial: Trial, suspects: list[Suspect], first: Change | None) -> Explanation | None:
    """What a Python model gives, or raises, comes from an edit to it or from a change in its input."""
    inquiry, check = trial.inquiry, trial.check
    if first and first.kind == "code_change" and first.repair:  # It does not compile now, but once did.
        return None
    opaque = [
        a
        for a in inquiry.reads[check.id]
        if inquiry.project.nodes[a].parents and inquiry.holds_data(inquiry.project.nodes[a])
    ]
    opaque = [
        a for a in opaque if first is None or (a == first.asset and inquiry.project.nodes[a].kind == "model")
    ]
    error = _raised(trial) if check.id in opaque else ""

    def evidence(change: Change) -> tuple[bool, ...]:
        quoted = any(f"'{part}'" in error for part in change.claim.split("'")[1::2]) or bool(
            change.column and f"'{change.column}'" in error
        )
        echoed = first is not None and (first.detail, first.column) == (
            change.detail,
            change.column,
        )
        return change.asset in opaque, quoted, echoed, change.detail == Detail.DEFINITION

    candidates = [
        each.change
        for each in suspects
        if (each.change.is_new or each.change.edit)
        and (
            each.change.kind == "code_change"
            if each.change.asset in opaque
            else _reaches(trial, each, opaque)
        )
        and (any(evidence(each.change)) or (error and each.change.detail >= Detail.OUTLIERS))
    ]
    best = max(candidates, key=evidence, default=None)
    if best is None or any(
        evidence(each) == evidence(best) and each.origin != best.origin for each in candidates
    ):
        return None
    barrier = (
        best.asset if best.asset in opaque else next(a for a in trial.between(best.asset) if a in opaque)
    )
    effect = (
        f"Now {first.clause}."
        if first
        else f"{label(barrier)} then raised {_told(error, best)}."
        if error
        else ""
    )
    doubt = f"No replay can pass through {label(barrier)}."
    return grade(
        trial,
        [
            replace(
                best,
                note=f"{best.note} {effect}".strip(),
                doubt=doubt,
                may_be_right=best.may_be_right and not error,
            )
        ],
        None,
        [],
        [None],
    )


def _raised(trial: Trial) -> str:
    """dbt's own message, which is not masked, or else what the case kept of it."""
    with suppress(UserError):
        if found := load_run(trial.inquiry.project, require_tests=False).results.get(trial.check.id):
            return found.message
    return trial.check.message


def _told(error: str, change: Change) -> str:
    """The exception's type, with the value that it quotes only if the change names that too."""
    kinds = re.findall(r"\b\w+(?:Error|Exception)\b", error) or ["an error"]
    named = [
        each
        for each in re.findall(r"'[^'\n]+'", error)
        if each in change.claim or each[1:-1] == change.column
    ]
    return f"{kinds[-1]}: {named[-1]}" if named else str(kinds[-1])


def _reaches(trial: Trial, suspect: Suspect, opaque: list[str]) -> bool:
    """Whether undoing the change alters what one of them reads."""
    asset, stand_in, nodes = suspect.change.asset, suspect.stand_in, trial.inquiry.project.nodes
    below = trial.between(*(stand_in.assets if stand_in else [asset]))
    inputs = [
        parent
        for each in opaque
        if each in below
        for parent in nodes[each].parents
        if parent in (asset, *below)
    ]
    try:
        return any(
            not (stand_in and trial.replayer.template(each))
            or any(trial.replayer.alters(each, [stand_in])[1:])
            for each in inputs
        )
    except QueryError:
        return True
