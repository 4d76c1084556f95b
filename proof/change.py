"""What the five steps hand on: a measured change, and the ways to undo it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from rootcase.cases.models.finding import CodeChange, Invariant
from rootcase.warehouse.dbt.nodes import TestSpec
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import Expr

if TYPE_CHECKING:
    from rootcase.proof.compare.past import Past
    from rootcase.proof.tables.fields import Field
    from rootcase.proof.tables.regions import Axis
    from rootcase.proof.tables.table import Table

Rewrite = Callable[[Expr], Expr]
"""Given the relation that holds an asset's rows, a SELECT that stands in for them. They can be chained."""


class Strength(IntEnum):
    """How well history shows that something changed."""

    CHRONIC = 0
    """It is no more common than in the healthy rows."""
    NONE = 1
    FAINT = 2
    """An older commit, which may long have been healthy, or something that is common only in the slice."""
    PAST = 3
    """It differs from the table's own past, or is the latest change in git."""
    BASELINE = 4
    """It differs from a build that is known to have been healthy."""


class History(NamedTuple):
    strength: Strength
    text: str = ""


class Detail(IntEnum):
    """How much a change says of what happened. Of two that the failing rows trace to equally well, the one
    that says less is usually an effect of the other."""

    CHECK = 0
    DISTRIBUTION = 1
    DISAGREEMENT = 2
    RULE = 3
    VOLUME = 4
    OUTLIERS = 5
    OPERATOR = 6
    NEW_VALUES = 7
    PARTNERS = 8
    CELLS = 9
    ROWS = 10
    DEFINITION = 11


class Marked(NamedTuple):
    """The rows of a change."""

    table: "Table"
    flag: Expr | None = None
    """None when the change is that rows are missing."""
    ignoring: tuple[str, ...] = ()
    """The fields that changed, whose values say nothing of where the change is."""
    gap: "tuple[Axis, int, int] | None" = None
    """Where the missing rows belong: from one position on an axis, up to another."""


@dataclass(frozen=True, eq=False)
class Repair:
    """What a replay reads or runs in place of what is there. It serves as a probe too."""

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

    @property
    def assets(self) -> frozenset[str]:
        return frozenset((*self.rows, *self.code, *self.refresh))


@dataclass(eq=False)
class Change:
    asset: str
    column: str | None
    kind: str
    claim: str
    """What was measured, as a sentence with no full stop."""
    next_step: str
    history: History
    detail: Detail
    note: str = ""
    """Further sentences: how the rows differ, and what agrees with them."""
    once_proven: str = ""
    """Takes the claim's place in a proof, since only that shows the values to be wrong."""
    marked: Marked | None = None
    approximate: bool = False
    """The marked rows only hold the changed ones, so their count is not told."""
    rows: int | None = None
    """With `where`, the extent of a change that marks no rows."""
    where: str | None = None
    probe: Repair | None = None
    """Sets the change aside, or puts a placeholder in. It shows where a failure comes from, and no more."""
    blunt: bool = False
    """The probe would clear the check whatever was wrong with these rows."""
    overlap: float = 0.0
    """The share of the failing rows that its rows account for, going by the slice alone."""
    weight: float = 0.0
    """How far beyond chance it is, which decides between changes that are otherwise as likely."""
    focus: float = 1.0
    """The share of its own rows that lie in the slice."""
    repair: Repair | None = None
    witness: str = ""
    """What gave the repair."""
    doubt: str = ""
    """Why even a repair that clears the check would not prove this."""
    may_be_right: bool = False
    """Nothing shows the data to be wrong, so the code may have to follow it."""
    assumption: str = ""
    invariants: list[Invariant] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    """What a patch is written from."""
    edit: CodeChange | None = None
    past: "Past | None" = None
    """With `subject`, what an explainer works from."""
    subject: "tuple[Field, ...]" = ()
    keys: frozenset[tuple[str, str]] = frozenset()
    """The assets and lower-case columns by which its rows repeat, or fail to match."""
    echo: "Change | None" = None
    """The same change in a snapshot below it."""
    queries: list[str] = field(default_factory=list)

    @property
    def is_new(self) -> bool:
        return self.history.strength >= Strength.PAST

    @property
    def clause(self) -> str:
        """The claim, for the middle of a sentence."""
        return f"t{self.claim[1:]}" if self.claim.startswith("The ") else self.claim

    @property
    def origin(self) -> tuple[str, str | None]:
        return self.asset, self.column
