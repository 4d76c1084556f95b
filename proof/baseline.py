"""Each asset as it was when last healthy."""

from datetime import datetime

from pydantic import Field

from rootcase.cases.case import now
from rootcase.cases.finding import Invariant, Record
from rootcase.cases.store import Store
from rootcase.proof.profile import Profile


class Healthy(Record):
    asset: str
    recorded_at: datetime = Field(default_factory=now)
    run_id: str = ""
    profile: Profile | None = None
    unmatched: dict[str, int] = {}
    """For each edge that starts here, by its id, the rows that had no partner."""
    invariants: list[Invariant] = []


class Baseline:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: dict[str, Healthy | None] = {}

    def get(self, asset: str) -> Healthy | None:
        if asset not in self._loaded:
            stored = self._store.get_baseline(asset)
            self._loaded[asset] = Healthy.model_validate_json(stored) if stored else None
        return self._loaded[asset]

    def put(self, records: list[Healthy]) -> None:
        self._store.put_baselines({record.asset: record.model_dump_json() for record in records})
        self._loaded.update({record.asset: record for record in records})
