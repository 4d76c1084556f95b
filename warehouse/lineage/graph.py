"""The result of tracing one node's SQL. Every column name here is lower-case."""

from dataclasses import dataclass, field
from typing import NamedTuple


class ColumnRef(NamedTuple):
    asset: str
    column: str


@dataclass(frozen=True)
class Derivation:
    """Where one output column comes from, as columns of the node's direct parents."""

    feeds: frozenset[ColumnRef] = frozenset()
    """Columns whose values end up in it."""
    steers: frozenset[ColumnRef] = frozenset()
    """Columns that only choose its value: CASE conditions, window clauses, what is counted."""
    copies: frozenset[ColumnRef] = frozenset()
    """The feeds that it repeats row by row, give or take a cast, trim, letter case or COALESCE."""


@dataclass(frozen=True)
class Join:
    """An equality that matches rows: ON, USING, a WHERE equality, IN, NOT IN or EXISTS.

    The sides pair up by position, and each side's columns belong to one asset.
    """

    left: tuple[ColumnRef, ...]
    right: tuple[ColumnRef, ...]
    """The side that is joined in or looked up."""
    right_raw: bool = True
    """False when the right side is grouped or deduplicated first, or only tested for membership."""
    between: tuple[ColumnRef, ...] = ()
    """The right side's (from, to) columns, when the join also picks a validity range."""


@dataclass(frozen=True)
class NodeLineage:
    columns: dict[str, Derivation]
    """In output order."""
    steers: frozenset[ColumnRef] = frozenset()
    """Columns that decide which rows exist: joins, filters, groups, DISTINCT, QUALIFY."""
    joins: tuple[Join, ...] = ()
    missing: frozenset[ColumnRef] = frozenset()
    """Columns that the SQL names and the parent does not have."""
    literals: dict[ColumnRef, frozenset[str]] = field(default_factory=dict)
    """Constants that the SQL compares each column with."""
    problem: str | None = None
    """Why the SQL could not be traced. Every column then counts as fed by every parent column."""
    inputs: frozenset[str] = frozenset()
    """The assets whose rows matter, whether or not any of their columns do."""
    stars: tuple[tuple[str, ...], ...] = ()
    """The assets that reach the output through `select *`. A union's branches share a group."""
    rest: Derivation | None = None
    """Where any column that is not listed comes from, when the SQL alone cannot name them all."""
