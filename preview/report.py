"""What `rootcase check` found. It is the command's JSON."""

from typing import Literal

from rootcase.cases.models.finding import Record
from rootcase.proof.replay.difference import Difference

Mode = Literal["next_run", "full_refresh"]


class Hunk(Record):
    asset: str
    """The id of the node or macro that was edited, or `var.NAME`."""
    path: str
    diff: str


class Failure(Record):
    check: str
    """A dbt unique id, or a promoted assertion's URN."""
    name: str
    mode: Mode = "next_run"
    rows: int | None = None
    error: str | None = None
    hunks: list[Hunk] = []
    isolated: bool = False
    """It passes without these hunks. Otherwise they are all that reach it."""


class Changed(Difference):
    model: str
    mode: Mode = "next_run"
    identical: bool
    summary: str
    unsteady: list[str] = []
    """The columns that differ on every run of either version, which were not compared."""


class Reached(Record):
    id: str
    name: str
    type: str
    owners: list[str]


class Recurrence(Record):
    case: str
    summary: str
    why: str


class Unchecked(Record):
    id: str
    reason: str


class Preview(Record):
    base: str
    edited: list[str] = []
    would_fail: list[str] = []
    """The tests and models that the next `dbt run` and `dbt test` would fail, and that pass at the base."""
    would_fail_on_full_refresh: list[str] = []
    """Those that would fail only then."""
    assertions_would_fail: list[str] = []
    would_warn: list[str] = []
    would_pass: list[str] = []
    already_failing: list[str] = []
    causes: list[Failure] = []
    changed: list[Changed] = []
    reached: list[Reached] = []
    recurrences: list[Recurrence] = []
    not_replayed: list[Unchecked] = []
    limits: list[str] = []

    @property
    def status(self) -> int:
        """What was not replayed is never a pass."""
        return 1 if self.causes else 2 if self.not_replayed else 0
