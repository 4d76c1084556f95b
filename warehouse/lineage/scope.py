"""Finding the column behind a name, in DuckDB's order of precedence.

sqlglot's `qualify` gives up on a name that no table has. That is the very case to explain when a
source column has been renamed or dropped, so names are bound here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from sqlglot import exp

from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.lineage.values import NOTHING, Place, Rows, Table, Value, merge

_BUILT_IN = frozenset(
    {"rowid", "user", "session_user", "localtime", "localtimestamp"}
    | {"current_user", "current_role", "current_schema", "current_catalog"}
)


class Parents(Protocol):
    def likeliest(self, name: str, groups: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
        """The group of assets that most plausibly had a column which none of them lists."""

    def lists_all_columns(self, asset: str) -> bool: ...


@dataclass
class Trace:
    """What all the scopes of one statement share."""

    parents: Parents
    bind: Callable[[exp.Expr, "Scope"], Table]
    """Traces a query that is nested in the given scope."""
    literals: defaultdict[ColumnRef, set[str]] = field(default_factory=lambda: defaultdict(set))


@dataclass
class Source:
    """One relation in a FROM clause."""

    alias: str
    table: Table
    place: Place
    hidden: set[str] = field(default_factory=set)
    """Columns that USING has folded into an earlier relation's."""
    visible: bool = True
    """False once a semi or anti join is past its condition."""
    matched: bool = False
    """True if it is joined with ON or USING."""

    def column(self, name: str) -> Value | None:
        value = self.table.columns.get(name)
        return None if value is None else value.at(self.place)


@dataclass
class Scope:
    """The names that one SELECT can see."""

    trace: Trace
    tables: Mapping[str, Table]
    """CTEs and parents, by name."""
    outer: "Scope | None" = None
    depth: int = 0
    sources: list[Source] = field(default_factory=list)
    shared: dict[str, Value] = field(default_factory=dict)
    """The columns of USING and NATURAL joins."""
    aliases: dict[str, Value] = field(default_factory=dict)
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)
    """The parameters of the lambdas being traced."""
    expanding: Value | None = None
    """The column that COLUMNS(...) stands for just now."""
    rows: Rows = field(default_factory=Rows)

    def nested(self) -> "Scope":
        return Scope(self.trace, self.tables, self, self.depth + 1)

    def add(self, alias: str, table: Table) -> Source:
        source = Source(alias.lower(), table, (self.depth, len(self.sources)))
        self.sources.append(source)
        self.rows.absorb(table.rows)
        return source

    @property
    def visible(self) -> list[Source]:
        return [source for source in self.sources if source.visible]

    def _outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def source(self, alias: str) -> Source | None:
        return next((s for scope in self._outwards() for s in scope.sources if s.alias == alias), None)

    def column(self, name: str, sources: Sequence[Source]) -> Value | None:
        if name in self.shared:
            return self.shared[name]
        return next((value for source in sources if (value := source.column(name))), None)

    def find(self, name: str) -> Value | None:
        for scope in self._outwards():
            if value := scope.column(name, scope.visible) or scope.aliases.get(name):
                return value
        return None

    def resolve(self, parts: Sequence[str]) -> Value:
        """A dotted name: an optional relation, a column, then any struct or JSON fields."""
        if any(parts[0] in scope.variables for scope in self._outwards()):
            return NOTHING
        source = self.source(parts[0])
        value = source.column(parts[1]) if source and len(parts) > 1 else None
        fields = parts[2:]
        if value is None and (value := self.find(parts[0])):
            fields = parts[1:]
        if value is None:
            value, fields = self._resolve_unlisted(parts, source)
        return value.computed() if fields else value

    def _resolve_unlisted(self, parts: Sequence[str], source: Source | None) -> tuple[Value, Sequence[str]]:
        if source and len(parts) == 1:
            return source.table.everything.at(source.place), ()
        if source:
            return self.unlisted(parts[1], [source]), parts[2:]
        for start in (1, 2):  # schema.table.column, for a table that the project does not know
            if len(parts) > start + 1 and self.source(parts[start]):
                return self.resolve(parts[start:]), ()
        nearest = next((scope.visible for scope in self._outwards() if scope.visible), [])
        return self.unlisted(parts[0], nearest), parts[1:]

    def unlisted(self, name: str, sources: Sequence[Source]) -> Value:
        """A column that none of these relations is known to have."""
        if name in _BUILT_IN:
            return NOTHING
        if rests := [source.table.rest.at(source.place) for source in sources if source.table.rest]:
            return merge(rests)
        places = {group: source.place for source in sources for group in source.table.stars}
        if not places:
            # A CTE that lists its columns lacks this one: a slip in the SQL, which no parent explains.
            return NOTHING
        group = self.trace.parents.likeliest(name, list(places))
        refs = [ColumnRef(asset, name) for asset in group]
        self.rows.missing.update(ref for ref in refs if self.trace.parents.lists_all_columns(ref.asset))
        return Value.of(*refs).at(places[group])

    def star(self) -> Iterator[tuple[Source, str, Value]]:
        """The columns of a bare `*`."""
        unseen = dict(self.shared)
        for source in self.visible:
            for name, value in source.table.columns.items():
                if name not in source.hidden:
                    yield source, name, unseen.pop(name, value.at(source.place))

    def compare(self, *values: Value) -> None:
        """Notes the constants among these values against the columns among them."""
        constants = {constant for value in values if not value.feeds for constant in value.constants}
        if constants:
            for value in values:
                for ref in value.feeds:
                    self.trace.literals[ref] |= constants
