"""What the tracer knows of an expression and of a relation, in terms of the node's parents."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from rootcase.warehouse.lineage.graph import ColumnRef, Derivation, Join

Place = tuple[int, int]
"""A relation's place in a query: how deeply its SELECT is nested, then its position in FROM."""


class Untraceable(Exception):
    """The SQL uses something that the tracer cannot follow. The message quotes none of the SQL."""


@dataclass(frozen=True)
class Value:
    feeds: frozenset[ColumnRef] = frozenset()
    steers: frozenset[ColumnRef] = frozenset()
    copies: frozenset[ColumnRef] = frozenset()
    raw: frozenset[ColumnRef] = frozenset()
    """The copies that have not been grouped or deduplicated on the way."""
    constants: frozenset[str] = frozenset()
    places: frozenset[Place] = frozenset()
    """The relations in scope that the expression reads."""
    aggregate: bool = False
    rank: bool = False
    """True if it rests on row_number() or the like, so that filtering on it deduplicates."""

    @classmethod
    def of(cls, *refs: ColumnRef) -> "Value":
        columns = frozenset(refs)
        return cls(feeds=columns, copies=columns, raw=columns)

    @property
    def refs(self) -> frozenset[ColumnRef]:
        return self.feeds | self.steers

    def computed(self) -> "Value":
        return replace(self, copies=frozenset(), raw=frozenset()) if self.copies else self

    def steering(self) -> "Value":
        return Value(steers=self.refs, places=self.places, aggregate=self.aggregate, rank=self.rank)

    def deduplicated(self) -> "Value":
        return replace(self, raw=frozenset()) if self.raw else self

    def at(self, place: Place) -> "Value":
        """This column of a relation, as the SELECT that reads the relation sees it."""
        return Value(
            self.feeds,
            self.steers,
            self.copies,
            self.raw,
            self.constants,
            frozenset({place}),
            False,
            self.rank,
        )

    def derivation(self) -> Derivation:
        return Derivation(self.feeds, self.steers, self.copies)


NOTHING = Value()


def merge(values: Iterable[Value]) -> Value:
    """A value that may be any of these."""
    parts = [value for value in values if value is not NOTHING]
    if len(parts) < 2:
        return parts[0] if parts else NOTHING
    return Value(
        frozenset().union(*(part.feeds for part in parts)),
        frozenset().union(*(part.steers for part in parts)),
        frozenset().union(*(part.copies for part in parts)),
        frozenset().union(*(part.raw for part in parts)),
        frozenset().union(*(part.constants for part in parts)),
        frozenset().union(*(part.places for part in parts)),
        any(part.aggregate for part in parts),
        any(part.rank for part in parts),
    )


@dataclass
class Rows:
    """What decides a relation's rows. It reaches the result only if the relation is used."""

    steers: set[ColumnRef] = field(default_factory=set)
    inputs: set[str] = field(default_factory=set)
    missing: set[ColumnRef] = field(default_factory=set)
    joins: dict[Join, None] = field(default_factory=dict)

    def absorb(self, other: "Rows", *, steers: bool = True) -> None:
        if steers:
            self.steers |= other.steers
        self.inputs |= other.inputs
        self.missing |= other.missing
        self.joins |= other.joins


@dataclass(frozen=True)
class Table:
    """A parent, a CTE or a subquery. `stars` and `rest` are as in NodeLineage."""

    columns: dict[str, Value] = field(default_factory=dict)
    rows: Rows = field(default_factory=Rows)
    stars: tuple[tuple[str, ...], ...] = ()
    rest: Value | None = None

    @property
    def everything(self) -> Value:
        return merge([*self.columns.values(), self.rest or NOTHING]).computed()

    def renamed(self, names: list[str]) -> "Table":
        """With its first columns renamed, as in `AS t(a, b)`."""
        if not names:
            return self
        old = list(self.columns.items())
        values = [value for _, value in old]
        if self.rest is not None or len(values) < len(names):
            values = [self.everything] * len(names)
        return replace(self, columns=name_columns([*zip(names, values, strict=False), *old[len(names) :]]))


def name_columns(columns: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """Repeated names get a suffix, as in DuckDB: id, id_1, id_2."""
    named: dict[str, Value] = {}
    for name, value in columns:
        unique, count = name, 0
        while unique in named:
            count += 1
            unique = f"{name}_{count}"
        named[unique] = value
    return named
