"""Links the tables whose rows should find each other."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations, product

from rootcase.proof.tables.joins import Edge, Side
from rootcase.proof.tables.table import Table
from rootcase.warehouse.lineage.graph import ColumnRef, Join
from rootcase.warehouse.lineage.tracer import Lineage

MAX_SHARING = 3
"""Tables that describe the same things under the same id."""


def link(lineage: Lineage, tables: Mapping[str, Table], joins: Iterable[Join]) -> None:
    """Gives each table its edges: those of the joins, of the baseline, and of ids that share a name."""
    found: dict[frozenset[Side], Edge] = {}
    for join in joins:
        for origin in (origin for ref in (*join.left, *join.right) for origin in lineage.origins(ref)):
            if origin.asset in tables:
                tables[origin.asset].joined.add(origin.column)
        for near, far in product(sides(lineage, tables, join.left), sides(lineage, tables, join.right)):
            if near != far:
                found.setdefault(frozenset((near, far)), Edge(near, far))
    joined = list(found.values())
    for edge in (*_through(joined), *_recorded(tables), *_named_alike(list(tables.values()), joined)):
        found.setdefault(frozenset((edge.near, edge.far)), edge)
    for edge in [*found.values(), *(each.reverse for each in found.values())]:
        edge.near.table.edges.append(edge)
        edge.near.table.joined.update(name.lower() for name in edge.near.columns)


def sides(lineage: Lineage, tables: Mapping[str, Table], refs: Sequence[ColumnRef]) -> Iterator[Side]:
    """The tables that these columns are all copied from."""
    for origins in product(*(sorted(lineage.origins(ref)) for ref in refs)):
        assets = {origin.asset for origin in origins}
        if len(assets) == 1 and (side := _side(tables.get(assets.pop()), [o.column for o in origins])):
            yield side


def recorded_ends(edge_id: str) -> tuple[list[str], str, list[str]]:
    """The near columns, the far asset and its columns."""
    near, _, rest = edge_id.partition(">")
    asset, _, far = rest.rpartition(":")
    return near.split(","), asset, far.split(",")


def _side(table: Table | None, names: list[str]) -> Side | None:
    fields = tuple(field for name in names if table and (field := table.column(name)))
    return Side(table, fields) if table and len(fields) == len(names) else None


def _through(joined: list[Edge]) -> Iterator[Edge]:
    """A part of a compound key points to whatever its counterpart does: a line, by its offer, to a part."""
    both_ways = [*joined, *(edge.reverse for edge in joined)]
    for first, second in product(both_ways, repeat=2):
        parent = second.far
        if len(first.near.fields) > 1 and parent.fields == (parent.table.own_id,):
            for ours, theirs in zip(first.near.fields, first.far.fields, strict=True):
                if second.near == Side(first.far.table, (theirs,)) and parent.table is not first.near.table:
                    yield Edge(Side(first.near.table, (ours,)), parent, in_sql=False)


def _recorded(tables: Mapping[str, Table]) -> Iterator[Edge]:
    by_id = {asset.lower(): table for asset, table in tables.items()}
    for table in tables.values():
        for own, asset, theirs in map(recorded_ends, table.healthy.unmatched if table.healthy else ()):
            if (near := _side(table, own)) and (far := _side(by_id.get(asset), theirs)):
                yield Edge(near, far, in_sql=False)


def _named_alike(tables: list[Table], joined: list[Edge]) -> Iterator[Edge]:
    """A column points to the table whose own id has its name, unless all ids are named so."""
    ids = Counter(table.own_id.column for table in tables if table.own_id)
    generic = {
        name
        for edge in joined
        if edge.near.columns != edge.far.columns
        for name in (*edge.near.columns, *edge.far.columns)
    }
    generic |= {name for name, tables_with_it in ids.items() if tables_with_it > MAX_SHARING}
    for parent, child in permutations(tables, 2):
        key = parent.own_id
        pointer = child.column(key.column) if key and child.node.kind != "snapshot" else None
        if key and pointer and not (pointer == child.own_id and key.column in generic):
            yield Edge(Side(child, (pointer,)), Side(parent, (key,)), in_sql=False)
