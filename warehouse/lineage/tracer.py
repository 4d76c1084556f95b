"""Column lineage for a project. A node is traced when it, or something below it, is first asked for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import sqlglot
from sqlglot.errors import ParseError

from rootcase.warehouse.dbt.nodes import Node, Project, Relation
from rootcase.warehouse.lineage.graph import ColumnRef, Derivation, NodeLineage
from rootcase.warehouse.lineage.history import snapshots_whole_parent, with_history
from rootcase.warehouse.lineage.queries import bind
from rootcase.warehouse.lineage.scope import Scope, Trace
from rootcase.warehouse.lineage.values import NOTHING, Rows, Table, Untraceable, Value
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.text import DIALECT

_ORIGINS = ("source", "seed", "snapshot")


class Lineage:
    def __init__(self, project: Project, columns_of: Callable[[Relation], dict[str, str] | None]) -> None:
        self._project = project
        self._columns_of = columns_of
        self._nodes: dict[str, NodeLineage] = {}
        self._statements: dict[str, NodeLineage] = {}
        self._tables: dict[str, Table] = {}
        self._complete: dict[str, bool] = {}
        self._entered: set[str] = set()

    def of(self, node_id: str) -> NodeLineage:
        if node_id not in self._nodes:
            # Parents first, in a loop, so that a long chain of models cannot overflow the stack.
            for ancestor in self._project.upstream(node_id):
                if ancestor not in self._nodes:
                    self._add(self._project.nodes[ancestor])
        return self._nodes[node_id]

    def of_sql(self, sql: str) -> NodeLineage:
        """The lineage of any SELECT over the project's relations."""
        if sql not in self._statements:
            self._statements[sql] = self._trace(sql, None)
        return self._statements[sql]

    def derivation(self, ref: ColumnRef) -> Derivation:
        """Where a column comes from, even one that has gone missing above a `select *`."""
        return self._derive(self.of(ref.asset), ref.column)

    def reads(self, lineage: NodeLineage, *, outputs: bool = True) -> dict[str, set[str]]:
        """Every upstream column, to any depth, that feeds or steers a result.

        With `outputs=False`, only those that decide which rows it has. A missing column always
        counts, since the SQL that names it cannot run.
        """
        found: dict[str, set[str]] = {}
        assets, refs = list(lineage.inputs), [*lineage.steers, *lineage.missing]
        if outputs:
            for derivation in (*lineage.columns.values(), lineage.rest or Derivation()):
                refs += derivation.feeds | derivation.steers
        while assets or refs:
            if assets:
                if (asset := assets.pop()) not in found:
                    found[asset] = set()
                    parent = self.of(asset)
                    assets += parent.inputs
                    refs += parent.steers | parent.missing
            elif (ref := refs.pop()).asset not in found:
                assets.append(ref.asset)
                refs.append(ref)
            elif ref.column not in found[ref.asset]:
                found[ref.asset].add(ref.column)
                derivation = self.derivation(ref)
                refs += derivation.feeds | derivation.steers
        return dict(sorted(found.items()))

    def origins(self, ref: ColumnRef) -> set[ColumnRef]:
        """The columns of sources, seeds and snapshots that this one repeats. Empty if it is computed."""
        seen, stack = {ref}, [ref]
        found = set()
        while stack:
            current = stack.pop()
            if self._project.nodes[current.asset].kind in _ORIGINS:
                found.add(current)
            else:
                copies = self.derivation(current).copies - seen
                seen |= copies
                stack += copies
        return found

    def lists_all_columns(self, asset: str) -> bool:
        """False when the asset may have columns that its lineage does not name."""
        self.of(asset)
        return self._complete[asset]

    def likeliest(self, name: str, groups: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
        """The group of assets that most plausibly had a column which none of them lists."""
        if len(groups) == 1:
            return groups[0]
        return max(groups, key=lambda group: max(self._plausibility(asset, name) for asset in group))

    def _plausibility(self, asset: str, name: str) -> tuple[bool, bool, float]:
        documented, stack = False, [asset]
        while stack and not documented:
            current = stack.pop()
            documented = name in self._project.nodes[current].columns
            stack += (parent for group in self.of(current).stars for parent in group)
        likeness = (SequenceMatcher(None, name, column).ratio() for column in self.of(asset).columns)
        return documented, not self.lists_all_columns(asset), max(likeness, default=0.0)

    def _derive(self, lineage: NodeLineage, column: str) -> Derivation:
        if known := lineage.columns.get(column) or lineage.rest:
            return known
        group = self.likeliest(column, lineage.stars) if lineage.stars else ()
        return Value.of(*(ColumnRef(asset, column) for asset in group)).derivation()

    def _stored(self, node: Node) -> list[str] | None:
        columns = self._columns_of(node.relation) if node.relation and node.kind != "test" else None
        return None if columns is None else [name.lower() for name in columns]

    def _add(self, node: Node) -> None:
        self._entered.add(node.id)
        try:
            lineage = self._trace_node(node)
        finally:
            self._entered.discard(node.id)
        complete = lineage.rest is None and all(self._complete[a] for group in lineage.stars for a in group)
        # A snapshot keeps a column that its parent has lost.
        if not complete or node.kind == "snapshot":
            stored = self._stored(node)
            names = stored or ([] if complete else list(node.columns))
            columns = {name: self._derive(lineage, name) for name in names}
            if stored and not complete:
                lineage = replace(lineage, columns=columns | lineage.columns)
            else:
                lineage = replace(lineage, columns=lineage.columns | columns)
            complete = complete or stored is not None
        self._nodes[node.id], self._complete[node.id] = lineage, complete

    def _trace_node(self, node: Node) -> NodeLineage:
        if node.kind in ("source", "seed"):
            stored = self._stored(node)
            return NodeLineage(
                dict.fromkeys(stored or (), Derivation()), rest=None if stored else Derivation()
            )
        if node.sql is not None:
            lineage = self._trace(node.sql, node)
        elif snapshots_whole_parent(node):
            lineage = self._bind("SELECT * FROM parent", {"parent": self._table(node.parents[0])})
        else:
            lineage = self._untraceable(node.parents, "it has no compiled SQL")
        keeps_rows = node.kind == "snapshot" or node.materialized == "incremental"
        return with_history(node, lineage) if keeps_rows else lineage

    def _trace(self, sql: str, node: Node | None) -> NodeLineage:
        template = Template.of(sql, node, self._project)
        names = {asset: f"__asset_{number}" for number, asset in enumerate(sorted(template.assets))}
        parents = [asset for asset in names if not self._is_cycle(asset)]
        tables = {names[asset]: self._table(asset) for asset in parents}
        if node and node.id in names and (stored := self._stored(node)):
            tables[names[node.id]] = Table(dict.fromkeys(stored, NOTHING))
        try:
            return self._bind(template.render(names), tables, template.dialect)
        except Exception as error:  # sqlglot raises more than its own errors, and none may stop a run
            return self._untraceable([*parents, *(node.parents if node else ())], _problem(error))

    def _is_cycle(self, asset: str) -> bool:
        """True for a node's own table, and for one below it that its SQL names without ref()."""
        return asset not in self._nodes and not self._entered.isdisjoint(self._project.upstream(asset))

    def _table(self, asset: str) -> Table:
        if asset not in self._tables:
            columns = {name: Value.of(ColumnRef(asset, name)) for name in self.of(asset).columns}
            self._tables[asset] = Table(columns, Rows(inputs={asset}), stars=((asset,),))
        return self._tables[asset]

    def _bind(self, sql: str, tables: dict[str, Table], dialect: str = DIALECT) -> NodeLineage:
        try:
            tree = sqlglot.parse_one(sql, dialect)
        except (ParseError, sqlglot.TokenError):
            if dialect == self._project.dialect:
                raise
            tree = sqlglot.parse_one(sql, self._project.dialect)  # A rule can hold the user's own SQL.
        trace = Trace(self, bind)
        table = bind(tree, Scope(trace, tables))
        return NodeLineage(
            columns={name: value.derivation() for name, value in table.columns.items()},
            steers=frozenset(table.rows.steers),
            joins=tuple(table.rows.joins),
            missing=frozenset(table.rows.missing),
            literals={ref: frozenset(constants) for ref, constants in trace.literals.items()},
            inputs=frozenset(table.rows.inputs),
            stars=table.stars,
            rest=table.rest.derivation() if table.rest else None,
        )

    def _untraceable(self, parents: Iterable[str], problem: str) -> NodeLineage:
        inputs = frozenset(parents)
        refs = frozenset(ColumnRef(asset, column) for asset in inputs for column in self.of(asset).columns)
        return NodeLineage({}, steers=refs, problem=problem, inputs=inputs, rest=Derivation(feeds=refs))


def _problem(error: Exception) -> str:
    """sqlglot's own messages quote the SQL, whose literals can be PII."""
    if isinstance(error, Untraceable):
        return str(error)
    if isinstance(error, RecursionError):
        return "its SQL is nested too deeply"
    if isinstance(error, ParseError | sqlglot.TokenError):
        return "sqlglot cannot parse its SQL"
    return f"its SQL could not be followed ({type(error).__name__})"
