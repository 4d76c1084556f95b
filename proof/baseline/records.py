"""Each asset as it was when last healthy."""

from collections import defaultdict
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rootcase.cases.models.case import now
from rootcase.cases.models.finding import Invariant, Record
from rootcase.cases.store import Store
from rootcase.proof.code.inputs import digest
from rootcase.proof.tables.profile import Profile
from rootcase.warehouse.dbt.nodes import Project

if TYPE_CHECKING:
    from rootcase.warehouse.session import Session

APART = "\t"
"""Between an asset and its warehouse, in a record's key."""
Shape = Literal["key", "not_null", "values", "format", "range", "order", "references", "sum", "volume"]


class Text(Record):
    """Some source text. Where it was masked or withheld, it no longer matches its digest."""

    text: str = ""
    digest: str = ""
    veiled: str = ""
    """The digest with its comments veiled, as they are in `text`."""

    @property
    def whole(self) -> bool:
        return digest(self.text) == self.digest


class Code(Record):
    source: Text = Text()
    sql: str | None = None
    """Compiled SQL. None where there is none, it depends on is_incremental(), or it had to be withheld."""
    relations: dict[str, str] = {}
    """Each parent's name in `sql`. It is empty for an ephemeral one."""
    macros: dict[str, Text] = {}
    variables: dict[str, Text] | None = None
    """The vars that it names, as JSON, or empty where unset. None when their values are not known."""
    spec: Text | None = None
    """A test's `TestSpec`, as JSON."""
    subject: str = ""
    """A generic test's kind, asset and column, which outlast an edit that changes its id."""
    tests: dict[str, "Code"] = {}
    """The generic tests on this asset."""
    rows: list[str] = []
    """A mark for each line of a seed whose text is withheld."""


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
    """For each field, the sum of its values' hashes."""
    sums: dict[str, float] = {}


class Partitions(Record):
    """A table, cut into equal stretches of a field. With no `axis` it is one partition."""

    axis: str | None = None
    low: int = 0
    high: int = 0
    width: int = 0
    """Of a stretch, once new rows have added some. Until then it follows from `low` and `high`."""
    salt: int = 0
    """The hash of a constant, which shows whether the warehouse still hashes in the same way."""
    parts: dict[int, Partition] = {}


class Seal(Record):
    """What lets a later reading keep the record's statistics for the rows that are still as they were."""

    digest: int
    """The sum of the rows' hashes."""
    private: list[str]
    """The fields that were withheld."""
    opaque: list[str]
    """The columns that held more than their fields."""
    measured_rows: int
    """The table's size when it was last measured whole."""


class Healthy(Record):
    asset: str
    recorded_at: datetime = Field(default_factory=now)
    run_id: str = ""
    code: Code | None = None
    profile: Profile | None = None
    partitions: list[Partitions] = []
    seal: Seal | None = None
    lookup: dict[str, list[str | None]] = {}
    """The harmless columns of a small table, as text, in the order of its rows."""
    unmatched: dict[str, int] = {}
    """For each edge that starts here, by its id, the rows that had no partner."""
    columns: dict[str, str] = {}
    """Each column's type, in order."""
    learned: list[Learned] = []
    dropped: list[str] = []
    """The names of the rules that this build broke."""
    table: str = ""
    """Where the asset was, whichever target read it."""
    doubted: list[str] = []
    """The later dbt runs that passed although learned invariants were broken, and so were not recorded."""

    @property
    def invariants(self) -> list[Invariant]:
        return [rule.invariant for rule in self.learned]

    def has_seen(self, run_id: str) -> bool:
        return run_id == self.run_id or run_id in self.doubted


class Baseline:
    """One warehouse's records. With no `warehouse`, those of a store that has only one."""

    def __init__(self, store: Store, warehouse: str = "", project: Project | None = None) -> None:
        self._store, self._warehouse, self._project = store, warehouse, project
        self._loaded: dict[str, Healthy | None] = {}

    @classmethod
    def of(cls, store: Store, session: "Session") -> "Baseline":
        return cls(store, session.target.warehouse, session.project)

    def get(self, asset: str) -> Healthy | None:
        if asset not in self._loaded:
            self._loaded[asset] = self._read(self._key(asset)) or self._borrowed(asset)
        return self._loaded[asset]

    def put(self, records: list[Healthy]) -> None:
        records = [record.model_copy(update={"table": self._table(record.asset)}) for record in records]
        superseded = [record.asset for record in records] if self._owns_the_unnamed else []
        self._store.put_baselines({self._key(r.asset): r.model_dump_json() for r in records}, superseded)
        self._loaded.update({record.asset: record for record in records})

    def _key(self, asset: str) -> str:
        return f"{asset}{APART}{self._warehouse}" if self._warehouse else asset

    def _read(self, key: str) -> Healthy | None:
        stored = self._store.get_baseline(key)
        return Healthy.model_validate_json(stored) if stored else None

    def _table(self, asset: str) -> str:
        node = self._project.nodes.get(asset) if self._project else None
        return f"{self._warehouse.rpartition('/')[0]}/{node.relation.sql}" if node and node.relation else ""

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for key in self._store.baseline_keys():
            found[key.partition(APART)[0]].append(key)
        return found

    def _borrowed(self, asset: str) -> Healthy | None:
        """Another target's record of the very same table, as of a shared source or a deferred model."""
        if not self._warehouse:
            return self._read(self._keys[asset][0]) if len(self._keys[asset]) == 1 else None
        others = filter(None, map(self._read, self._keys[asset]))
        table = self._table(asset)
        same = (each for each in others if table and each.table == table)
        return next(same, None) or (self._read(asset) if self._owns_the_unnamed else None)

    @cached_property
    def _owns_the_unnamed(self) -> bool:
        """A record of schema 7 names no warehouse, but its code names the relations that it read."""
        nodes = self._project.nodes if self._project and self._warehouse else {}
        unnamed = [asset for asset in nodes if asset in self._keys[asset]]
        codes = (record.code for record in map(self._read, unnamed) if record and record.code)
        votes = [
            (relation := nodes[parent].relation) is not None and relation.sql == sql
            for code in codes
            for parent, sql in code.relations.items()
            if sql and parent in nodes and nodes[parent].kind != "source"
        ]
        return bool(unnamed) and 2 * sum(votes) >= len(votes)
