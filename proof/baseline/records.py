"""Each asset as it was when last healthy."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from rootcase.cases.case import now
from rootcase.cases.finding import Invariant, Record
from rootcase.cases.store import Store
from rootcase.proof.code.record import Code
from rootcase.proof.tables.profile import Profile

Shape = Literal["key", "not_null", "values", "format", "range", "order", "references", "sum", "volume"]


class Learned(Record):
    """A learned invariant, with the evidence for it."""

    shape: Shape
    subject: str
    """What it is about. Unlike the invariant's bounds, this stays the same from one baseline to the next."""
    invariant: Invariant
    flag: str | None = None
    """SQL that marks the rows of `t` that break it, where single rows do."""
    promotable: bool = True
    builds: int = 1
    """The healthy builds in which it held."""

    @property
    def name(self) -> str:
        return f"{self.shape}:{self.subject}"


class Partition(Record):
    rows: int = 0
    hashes: dict[str, int] = {}
    """For each field that is not private, the sum of its values' hashes."""
    sums: dict[str, float] = {}


class Partitions(Record):
    """A table, cut into equal stretches of a field. With no `axis` it is one partition."""

    axis: str | None = None
    low: int = 0
    high: int = 0
    salt: int = 0
    """The hash of a constant, which shows whether the warehouse still hashes in the same way."""
    parts: dict[int, Partition] = {}


class Healthy(Record):
    asset: str
    recorded_at: datetime = Field(default_factory=now)
    run_id: str = ""
    code: Code | None = None
    profile: Profile | None = None
    partitions: list[Partitions] = []
    lookup: dict[str, list[str | None]] = {}
    """The harmless columns of a small table, as text, in the order of its rows."""
    unmatched: dict[str, int] = {}
    """For each edge that starts here, by its id, the rows that had no partner."""
    columns: dict[str, str] = {}
    """Each column's type, in order."""
    learned: list[Learned] = []
    dropped: list[str] = []
    """The names of the rules that a healthy build broke. They are never learned again."""
    doubted: list[str] = []
    """The later dbt runs that passed although learned invariants were broken, and so were not recorded."""

    @property
    def invariants(self) -> list[Invariant]:
        return [rule.invariant for rule in self.learned]

    def has_seen(self, run_id: str) -> bool:
        return run_id == self.run_id or run_id in self.doubted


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
