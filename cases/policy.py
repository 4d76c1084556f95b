"""What the remedy policy has learned: the prior that ships, and this installation's own outcomes."""

from typing import Literal

from rootcase.cases.finding import Record
from rootcase.cases.remedy import RemedyKind
from rootcase.cases.store import Store

Signal = Literal["approved", "rejected", "worked", "did_not_work"]
UNKNOWN = 0.5
"""The chance of a remedy about which nothing has been learned."""
MAX_OUTCOMES = 200
"""Only the latest of each kind of remedy count, so that old habits fade and ranking stays quick."""


class Prior(Record):
    episodes: int = 0
    incidents: int = 0
    """How many distinct ones the episodes were drawn from."""
    weights: dict[RemedyKind, dict[str, float]] = {}

    def chance(self, kind: RemedyKind, features: list[str]) -> float:
        """A linear estimate, which can lie a little outside 0 to 1."""
        weights = self.weights.get(kind, {})
        return UNKNOWN + sum(weights.get(feature, 0.0) for feature in features)


class Outcome(Record):
    """What a person decided about a remedy, or what its recheck found."""

    signal: Signal
    features: list[str]
    expected: float
    """Its chance before any of this installation's outcomes."""


def keep_outcome(store: Store, proposal: str, kind: RemedyKind, outcome: Outcome) -> None:
    """A proposal has one decision and one result, however often either is reported."""
    stage = "decision" if outcome.signal in ("approved", "rejected") else "result"
    with store.transaction() as connection:
        connection.execute(
            "INSERT INTO remedy_outcomes SELECT ?, ?, ?, coalesce(max(position), 0) + 1, ?"
            " FROM remedy_outcomes WHERE kind = ? ON CONFLICT DO NOTHING",
            (proposal, stage, kind, outcome.model_dump_json(), kind),
        )


def outcomes(store: Store, kind: RemedyKind) -> list[Outcome]:
    with store.read() as connection:
        rows = connection.execute(
            "SELECT body FROM remedy_outcomes WHERE kind = ? ORDER BY position DESC LIMIT ?",
            (kind, MAX_OUTCOMES),
        )
        return [Outcome.model_validate_json(row[0]) for row in rows]
