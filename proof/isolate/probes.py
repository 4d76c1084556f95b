"""Probes each change, to see how many of the failing rows depend on it."""

from dataclasses import dataclass, replace

from rootcase.proof.change import Change, Detail, Repair, Strength
from rootcase.proof.replay.trial import AS_STORED, Replayed, Trial, merged
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.lineage.graph import ColumnRef

MIN_SHARE = 0.25
"""A change that clears nothing must account for this much of the failing rows to be named."""


@dataclass(eq=False)
class Suspect:
    change: Change
    compared: bool
    """Its values reach the failing condition, and do not only join or filter on the way."""
    replayed: Replayed | None = None
    moved: float | None = None
    """The share of the failing rows that the replay changed or removed. None if it could not tell."""
    obstacle: str = ""
    """Why a replay that moves nothing does not rule the change out."""

    @property
    def stand_in(self) -> Repair | None:
        return self.change.repair or self.change.probe

    @property
    def share(self) -> float:
        return max(self.moved or 0.0, self.change.overlap if self.compared else 0.0)

    @property
    def clears(self) -> bool:
        """In a way that says something: not as any placeholder in a filter's column would."""
        vague = self.change.blunt or (self.change.detail <= Detail.OUTLIERS and not self.compared)
        return bool(self.replayed and self.replayed.clears) and (bool(self.change.repair) or not vague)

    @property
    def helps(self) -> bool:
        return bool(
            self.replayed
            and self.replayed.reproduces
            and self.replayed.after.better_than(self.replayed.before)
        )

    @property
    def traced(self) -> bool:
        """Whether enough of the failing rows trace to it for it to be named."""
        change = self.change
        if self.clears or change.history.strength == Strength.CHRONIC:
            return self.clears
        if change.edit or change.detail == Detail.CHECK:  # An edit moves rows whether or not it is to blame.
            return self.helps
        if (change.detail <= Detail.OUTLIERS and not self.compared) or (
            change.detail == Detail.DISAGREEMENT and change.doubt
        ):
            return False
        return self.share >= MIN_SHARE and (self.helps or change.focus >= MIN_SHARE)

    @property
    def rank(self) -> tuple[object, ...]:
        change, strength = self.change, self.change.history.strength
        fresh = strength >= Strength.FAINT or change.detail >= Detail.PARTNERS
        most = self.share >= 0.6
        return (
            most and strength > Strength.CHRONIC,
            self.clears,
            bool(change.repair) and self.helps,
            fresh,
            change.focus >= 0.5,
            bool(self.moved) or self.moved is None,
            change.detail,
            change.weight,
            strength,
            self.share,
        )


def probe(trial: Trial, change: Change, compared: set[ColumnRef]) -> Suspect:
    """With its repair, if it has one already."""
    of_rows = change.column is None or change.kind == "bad_reference"  # Such a key loses its partner's row.
    suspect = Suspect(change, of_rows or ColumnRef(change.asset, (change.column or "").lower()) in compared)
    if (stand_in := suspect.stand_in) is None:
        suspect.obstacle = change.doubt or "It could not be tested: no replay can undo it."
        return suspect
    suspect.replayed = replayed = trial.run([stand_in])
    suspect.moved = moved(trial, replayed)
    if trial.barriers(*stand_in.assets):
        suspect.obstacle = "It could not be tested: no replay can pass through a snapshot or a Python model."
    elif suspect.moved is None:
        suspect.obstacle = "It could not be tested: the replay did not run, or did not reproduce the failure."
    elif AS_STORED in replayed.repairs:
        suspect.obstacle = "It could not be tested in full: an incremental model may have stored its effect."
    return suspect


def moved(trial: Trial, replayed: Replayed) -> float | None:
    before, after = replayed.before, replayed.after
    if not replayed.reproduces or after.undecided:
        return None
    if after.passes:
        return 1.0
    if before.rows is None:  # The next error may be another fault's.
        return (
            float(
                after.rows is not None
                or (before.error or "").split("\n")[0] != (after.error or "").split("\n")[0]
            )
            / 2
        )
    try:
        return None if after.rows is None else trial.replayer.moved(trial.subject, replayed.repairs)
    except QueryError:
        return None


def past_snapshots(trial: Trial, changes: list[Change]) -> list[Change]:
    """A change that a snapshot has only copied is its source's, and is probed in both."""
    nodes, kept = trial.inquiry.project.nodes, list(changes)
    for copy in (each for each in changes if each.past and nodes[each.asset].kind == "snapshot"):
        for source in changes:
            alike = (source.detail, (source.column or "").lower()) == (
                copy.detail,
                (copy.column or "").lower(),
            )
            if (
                alike
                and source.past
                and source.probe
                and copy.probe
                and copy.asset in trial.between(source.asset)
                and source in kept
            ):
                both = replace(merged(source.probe, copy.probe), undoes=source.probe.undoes)
                kept[kept.index(source)] = replace(
                    source, probe=both, echo=copy, overlap=max(source.overlap, copy.overlap)
                )
                kept.remove(copy)
                break
    return kept
