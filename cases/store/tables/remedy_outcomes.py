"""What became of the remedies that were proposed here."""

from typing import Literal

from pydantic import BaseModel

from rootcase.cases.models.remedy import RemedyKind
from rootcase.cases.store import Store

Signal = Literal["approved", "rejected", "worked", "did_not_work"]
MAX_OUTCOMES = 200
"""Only the latest of each kind of remedy count, so that old habits fade and ranking stays quick."""


class Outcome(BaseModel):
    """What a person decided about a remedy, or what its recheck found."""

    signal: Signal
    features: list[str]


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
