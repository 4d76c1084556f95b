"""A node's SQL, cut into steps: one for each SELECT or set operation, each of which can be run by name."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Literal

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

from rootcase.proof.inquiry import Inquiry
from rootcase.proof.tables.disclosure import withholds
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import Expr, relation

Trait = Literal["grain", "plain", "computed"]
"""Whether an output says which row it is, comes from one input row, or depends on other rows or the clock."""
_NOT_PER_ROW = (exp.AggFunc, exp.Window, exp.Query, exp.Rand, exp.Uuid, exp.CurrentTimestamp, exp.Explode)


@dataclass(eq=False)
class Stored:
    """An asset as the warehouse holds it."""

    node: Node
    traits: dict[str, Trait]

    @property
    def table(self) -> Expr:
        return relation(self.node.relation.sql if self.node.relation else "")


@dataclass(eq=False)
class Step:
    name: str
    owner: str
    """The id of the node or check whose SQL this is."""
    query: exp.Query
    sources: dict[str, "Step | Stored"]
    """What its FROM clause reads, by alias."""
    branches: list["Step"] = field(default_factory=list)
    inner: list["Step"] = field(default_factory=list)
    """Subqueries in its conditions and outputs."""

    @property
    def table(self) -> Expr:
        return exp.Table(this=exp.to_identifier(self.name))

    @cached_property
    def outputs(self) -> dict[str, Expr]:
        return {each.alias_or_name: each.unalias() for each in self.query.selects}

    @cached_property
    def groups(self) -> list[Expr]:
        group = self.query.args.get("group")
        if group and group.args.get("all"):
            return [each for each in self.outputs.values() if per_row(each)]
        return list(group.expressions) if group else []

    @cached_property
    def traits(self) -> dict[str, Trait]:
        if self.branches:
            return dict(zip(self.outputs, self.branches[0].traits.values(), strict=False))
        return {name: self._trait(value) for name, value in self.outputs.items()}

    def _trait(self, value: Expr) -> Trait:
        used = {self.trait_of(each) for each in value.find_all(exp.Column)}
        if value in self.groups:
            return "grain"
        if not per_row(value) or "computed" in used:
            return "computed"
        return "grain" if used == {"grain"} else "plain"

    def trait_of(self, column: exp.Column) -> Trait:
        source = self.sources.get(column.table)
        return source.traits.get(column.name, "plain") if source else "plain"


Source = Step | Stored


def per_row(value: Expr) -> bool:
    return not value.is_star and not value.find(*_NOT_PER_ROW)


def conjuncts(condition: Expr | None) -> list[Expr]:
    if condition is None:
        return []
    condition = (condition.this if isinstance(condition, exp.Where) else condition).unnest()
    if isinstance(condition, exp.And):
        return [*conjuncts(condition.this), *conjuncts(condition.expression)]
    return [condition]


def aliases(value: Expr) -> set[str]:
    return {each.table for each in value.find_all(exp.Column)}


def equalities(conditions: list[Expr], alias: str) -> list[tuple[Expr, Expr]]:
    """Where a value of this source is matched with one of others: the first of each pair is its own."""
    return [
        (own, other)
        for each in conditions
        if isinstance(each, exp.EQ | exp.NullSafeEQ) and per_row(each)
        for own, other in ((each.this, each.expression), (each.expression, each.this))
        if aliases(own) == {alias} and aliases(other) and alias not in aliases(other)
    ]


class Steps:
    """Every node's steps, and the queries that are built on them, each under a name of its own."""

    def __init__(self, inquiry: Inquiry) -> None:
        self.dialect = inquiry.project.dialect
        self._inquiry = inquiry
        self._numbers = count()
        self._cut: dict[str, list[Step]] = {}
        self._stored: dict[str, Stored] = {}
        self._defined: dict[str, tuple[str, set[str]]] = {}

    def of(self, owner: str, template: Template | None = None) -> list[Step]:
        """The last is the whole query. Empty if the SQL cannot be followed."""
        if owner not in self._cut:
            self._cut[owner] = []
            node = self._inquiry.project.nodes.get(owner)
            if node and node.kind == "snapshot" and node.sql:
                template = Template.of(node.sql, node, self._inquiry.project)
            elif node:
                template = template or self._inquiry.replayer.template(owner)
            if template:
                sources = {
                    self.fold(f"__asset_{i}", quoted=False): self.source(asset)
                    for i, asset in enumerate(sorted(template.assets))
                }
                try:
                    self._cut[owner] = self._steps(owner, template, sources)
                except Exception:  # sqlglot raises more than its own errors, and none may stop a run
                    return []
        return self._cut[owner]

    def source(self, asset: str) -> Source | None:
        node = self._inquiry.project.nodes[asset]
        steps = self.of(asset)
        if node.relation is None:
            return steps[-1] if steps else None
        if asset not in self._stored:
            names = [self.fold(name) for name in self._inquiry.session.warehouse.columns(node.relation) or ()]
            known = dict(steps[-1].traits) if steps else {}
            if (table := self._inquiry.tables.get(asset)) and table.own_id:
                known[self.fold(table.own_id.column)] = "grain"
            self._stored[asset] = Stored(node, {name: known.get(name, "plain") for name in names})
        return self._stored[asset]

    def fold(self, name: str, *, quoted: bool = True) -> str:
        """A stored column's name as qualified SQL has it."""
        dialect = sqlglot.Dialect.get_or_raise(self.dialect)
        return dialect.normalize_identifier(exp.to_identifier(name, quoted=quoted)).name

    def origins(self, source: Source, name: str) -> set[ColumnRef]:
        """The columns of sources, seeds and snapshots that an output repeats."""
        if isinstance(source, Stored):
            return self._inquiry.session.lineage.origins(ColumnRef(source.node.id, name.lower()))
        if name not in source.outputs:
            return set()
        place = list(source.outputs).index(name)
        found = [
            self.origins(each, list(each.outputs)[place])
            for each in source.branches
            if place < len(each.outputs)
        ]
        return set().union(*found) if source.branches else self.origins_of(source, source.outputs[name])

    def origins_of(self, step: Step, value: Expr) -> set[ColumnRef]:
        used = [each for each in value.find_all(exp.Column) if each.table in step.sources]
        return set().union(*(self.origins(step.sources[each.table], each.name) for each in used))

    def type_in(self, source: Source, name: str) -> str:
        """Of an output that only repeats a stored column. Else empty."""
        if isinstance(source, Stored):
            relation = source.node.relation
            columns = self._inquiry.session.warehouse.columns(relation) if relation else None
            return next((kind for each, kind in (columns or {}).items() if self.fold(each) == name), "")
        value = None if source.branches else source.outputs.get(name)
        above = source.sources.get(value.table) if isinstance(value, exp.Column) else None
        return self.type_in(above, value.name) if above and value else ""

    def is_harmless(self, step: Step, value: Expr) -> bool:
        """Whether all that feeds it may leave the warehouse."""
        return not value.find(exp.Query) and all(
            self._gives_harmless(step.sources.get(each.table), each.name)
            for each in value.find_all(exp.Column)
        )

    def _gives_harmless(self, source: Source | None, name: str) -> bool:
        if isinstance(source, Stored):
            return not withholds(self._inquiry.session, ColumnRef(source.node.id, name.lower()))
        if source is None or name not in source.outputs:
            return False
        place = list(source.outputs).index(name)
        if source.branches:
            return all(
                self._gives_harmless(b, "".join(list(b.outputs)[place : place + 1])) for b in source.branches
            )
        return self.is_harmless(source, source.outputs[name])

    def define(self, query: Expr, name: str | None = None) -> Expr:
        """Names a query, and returns it as a relation for others to read."""
        name = name or self._name()
        self._defined[name] = (self._text(query), self._used(query))
        return exp.Table(this=exp.to_identifier(name))

    def sql(self, query: Expr) -> str:
        """The query in the project's dialect, after all that it reads by name."""
        needed = self.needed(query)
        ctes = ",\n".join(f"{name} AS ({sql})" for name, (sql, _) in self._defined.items() if name in needed)
        return f"WITH {ctes}\n{self._text(query)}" if ctes else self._text(query)

    def needed(self, query: Expr) -> set[str]:
        """The names of all that it reads, to any depth."""
        found, pending = set(), list(self._used(query))
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += self._defined[name][1]
        return found

    def rewritten(self, step: Step, query: Expr) -> str:
        """The SQL of the step's owner, with another query in the step's place."""
        own = self._cut[step.owner]
        holders = [
            each for each in own if each is not step and any(node is step.query for node in each.query.walk())
        ]
        kept = dict(self._defined)
        try:
            self.define(query, step.name)
            for holder in holders:  # A branch of a union, or a subquery, is also written inside another step.
                self.define(
                    holder.query.transform(lambda node: query.copy() if node == step.query else node),
                    holder.name,
                )
            return self.sql(exp.select("*").from_(own[-1].table))
        finally:
            self._defined = kept

    def _text(self, query: Expr) -> str:
        """The user's names are quoted already. Ours are too, so that no warehouse changes their case."""
        query = query.copy()
        for name in query.find_all(exp.Identifier):
            name.set("quoted", name.quoted or not isinstance(name.parent, exp.Table))
        return query.sql(self.dialect, copy=False)

    def _used(self, query: Expr) -> set[str]:
        return {table.name for table in query.find_all(exp.Table)} & self._defined.keys()

    def _name(self) -> str:
        return f"rootcase_step_{next(self._numbers)}"

    def _steps(self, owner: str, template: Template, assets: dict[str, Source | None]) -> list[Step]:
        known = {name: source for name, source in assets.items() if source and source.traits}
        root = sqlglot.parse_one(
            template.render(dict(zip(sorted(template.assets), assets, strict=True))), self.dialect
        )
        if len(known) < len(assets) or any(each.recursive for each in root.find_all(exp.With)):
            return []
        columns: dict[str, object] = {
            name: dict.fromkeys(each.traits, "UNKNOWN") for name, each in known.items()
        }
        schema = MappingSchema(columns, dialect=self.dialect, normalize=False)
        root = qualify(root, dialect=self.dialect, schema=schema, validate_qualify_columns=False)
        scopes = [
            scope
            for scope in traverse_scope(root)
            if isinstance(scope.expression, exp.Select | exp.SetOperation)
        ]
        steps: dict[int, Step] = {}
        swaps: list[tuple[Expr, Source]] = []
        for scope in scopes:
            sources = {}
            for alias, (selected, held) in scope.selected_sources.items():
                source = steps.get(id(held.expression)) if isinstance(held, Scope) else known.get(held.name)
                place: Expr = selected if isinstance(selected, exp.Table) else selected.parent or selected
                if (
                    source
                    and not place.find_ancestor(exp.Lateral)
                    and isinstance(place, exp.Table | exp.Subquery)
                ):
                    swaps.append((place, source))
                    if not place.args.get("pivots"):
                        sources[alias] = source
            query = scope.expression
            assert isinstance(query, exp.Query)
            sides = (query.this, query.expression) if isinstance(query, exp.SetOperation) else ()
            branches = [steps[id(side.unnest())] for side in sides]
            inner = [
                steps[id(each.expression)] for each in scope.subquery_scopes if id(each.expression) in steps
            ]
            steps[id(query)] = Step(self._name(), owner, query, sources, branches, inner)
        for place, source in swaps:
            kept = {part: place.args.get(part) for part in ("alias", "pivots", "joins", "sample")}
            place.replace(exp.Table(this=source.table.this, **kept))
        for step in steps.values():
            step.query.set("with_", None)
        for step in steps.values():
            self.define(step.query, step.name)
        return list(steps.values())
