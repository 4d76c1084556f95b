"""What a kind of fault offers the search: a suspicion, and ways to test it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from rootcase.cases.finding import CodeChange, Invariant
from rootcase.warehouse.dbt.nodes import TestSpec
from rootcase.warehouse.template import Template

if TYPE_CHECKING:
    from rootcase.proof.onset import Marked

Rewrite = Callable[[str], str]
"""Given the SQL name of an asset's rows, a SELECT that stands in for them. Rewrites can be chained."""


class Strength(IntEnum):
    """How well history shows that a suspect changed. It decides between rivals."""

    CHRONIC = 0
    """The violation runs through the table's whole past."""
    NONE = 1
    FAINT = 2
    """An older commit, which may long have been healthy, or a slight rise in something common."""
    PAST = 3
    """It differs from the table's own past, or is the latest change in git."""
    BASELINE = 4
    """It differs from a build that is known to have been healthy."""


class History(NamedTuple):
    strength: Strength
    text: str = ""


class Extent(NamedTuple):
    rows: int | None
    where: str | None
    marked: "Marked | None" = None
    """How to find the rows again, for a chart."""


@dataclass(frozen=True, eq=False)
class Repair:
    """A change to what a replay reads or runs."""

    undoes: str
    """A phrase such as "with the copies removed"."""
    rows: Mapping[str, Rewrite] = field(default_factory=dict)
    code: Mapping[str, Template] = field(default_factory=dict)
    """Other SQL for models or tests. The control runs their present SQL, so that only the code differs."""
    specs: Mapping[str, TestSpec] = field(default_factory=dict)
    """How the tests in `code` then decide."""
    refresh: frozenset[str] = frozenset()
    """Models to compute afresh. The control reads them as they are stored."""
    keeps_increments: bool = False
    """Incremental models below it are read as stored, for a fault that has not reached them."""
    extent: Callable[[], Extent] = lambda: Extent(None, None)
    """Measured only for the repair that wins."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What a patch is written from, with SQL over `t`. Left empty where the repair invents values."""
    stands_for: tuple["Repair", ...] = ()
    """Setting rows aside clears whatever is wrong with them, so one of these must also move the check."""

    @property
    def assets(self) -> frozenset[str]:
        return frozenset((*self.rows, *self.code, *self.refresh))


@dataclass(eq=False)
class Hypothesis:
    asset: str
    column: str | None
    kind: str
    claim: str
    """What is wrong, as a sentence with no full stop."""
    next_step: str
    history: History
    repairs: list[Repair] = field(default_factory=list)
    """Alternatives, the narrowest first. Each undoes the fault, so it can earn `proven`."""
    probes: list[Repair] = field(default_factory=list)
    """Stand-ins that only show whether the failing rows trace here, so they earn `verified` at most."""
    period: tuple[int, int] | None = None
    """Failing rows that are dated within these microseconds trace here too."""
    invariants: list[Invariant] = field(default_factory=list)
    change: CodeChange | None = None
    doubt: str = ""
    """Why even a repair that clears the check would not prove this."""
    speculative: bool = False
    """It was drawn from the failing rows, so it counts only if it clears the check."""
    extra_rows: bool = False
    """It makes rows count twice, so it bears on a check whichever columns that reads."""
    relative: bool = False
    """It is seen against another column, which may be the one that moved."""
    weight: float = 0.0
    """Orders rivals whose history is equally strong."""
    queries: list[str] = field(default_factory=list)

    @property
    def is_new(self) -> bool:
        return self.history.strength >= Strength.PAST

    @property
    def standing(self) -> tuple[Strength, float]:
        return self.history.strength, self.weight

    @property
    def clause(self) -> str:
        """The claim, for the middle of a sentence."""
        return f"t{self.claim[1:]}" if self.claim.startswith("The ") else self.claim

    @property
    def origin(self) -> tuple[str, str | None]:
        return self.asset, self.column
