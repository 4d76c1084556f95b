"""What became of the remedies that were proposed here."""

import json
from typing import Literal

from rootcase.cases.models.remedy import RemedyKind
from rootcase.cases.store import Store

Signal = Literal["approved", "rejected", "worked", "did_not_work"]
"""What a person decided about a remedy, or what its recheck found."""
MAX_OUTCOMES = 200
"""Only the latest of each kind of remedy count, so that old habits fade and ranking stays quick."""


def keep_outcome(store: Store, proposal: str, kind: RemedyKind, signal: Signal) -> None:
    """A proposal has one decision and one result, however often either is reported."""
    stage = "decision" if signal in ("approved", "rejected") else "result"
    with store.transaction() as connection:
        connection.execute(
            "INSERT INTO remedy_outcomes SELECT ?, ?, ?, coalesce(max(position), 0) + 1, ?"
            " FROM remedy_outcomes WHERE kind = ? ON CONFLICT DO NOTHING",
            (proposal, stage, kind, json.dumps({"signal": signal}), kind),
        )


def outcomes(store: Store, kind: RemedyKind) -> list[Signal]:
    with store.read() as connection:
        rows = connection.execute(
            "SELECT body FROM remedy_outcomes WHERE kind = ? ORDER BY position DESC LIMIT ?",
            (kind, MAX_OUTCOMES),
        )
        return [json.loads(row[0])["signal"] for row in rows]
