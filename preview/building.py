"""One version of the project as `dbt run` would leave it, from some nodes down. Nothing is written."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from rootcase.preview import increments, seeds
from rootcase.preview.edits import Version
from rootcase.proof.change import Repair, Rewrite
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.replay.replayer import Replayer, Subject
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import Expr, column, no_rows, tree
from rootcase.warehouse.turns import for_each


@dataclass(eq=False)
class Build:
    version: Version
    ask: Ask
    rebuilt: Set[str]
    """The nodes that are not read as stored. Those below them follow."""
    next_run: bool
    earlier: Version | None = None
    """Whose views stay in place where this one's cannot be made."""
    code: dict[str, Template] = field(default_factory=dict)
    rows: dict[str, Rewrite] = field(default_factory=dict)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """Of each node that was built."""
    errors: dict[str, str] = field(default_factory=dict)
    left: dict[str, Template | None] = field(default_factory=dict)
    """The models that failed or that dbt would skip, each with what is there in its place."""
    opaque: dict[str, str] = field(default_factory=dict)
    """Why a node's new rows are not known."""
    unit_tests: dict[str, tuple[Replayer, Subject]] = field(default_factory=dict)
    """Each over its fixtures, with what runs it."""

    def replayer(self, trying: Set[str] = frozenset()) -> Replayer:
        """Over the build. The models in `trying` are run, though they failed."""
        left = {asset: sql for asset, sql in self.left.items() if sql and asset not in trying}
        rows = {asset: rewrite for asset, rewrite in self.rows.items() if asset not in left}
        return self.version.replayer.over(Repair("", rows, self.code | left, refresh=frozenset(self.rebuilt)))

    def columns_of(self, node: Node) -> Mapping[str, str] | None:
        """As built, or else as stored."""
        stored = self.version.session.warehouse.columns
        return self.columns.get(node.id) or (stored(node.relation) if node.relation else None)

    def seed_rows(self, seed: Node, text: str) -> Rewrite | None:
        """None if the text is no table. Raises `Refused`."""
        if (sheet := seeds.sheet_of(seed, text)) is None:
            return None
        was = (self.earlier or self.version).project.nodes.get(seed.id)
        select = seeds.rows_of(self.version, seed, sheet, was, next_run=self.next_run)
        return lambda _: select

    def run(self, wanted: Set[str], *, every_row: bool = False) -> None:
        """A model's SQL is only bound, unless `every_row` asks for its rows, which can fail too."""
        nodes = self.version.project.nodes
        built = {
            each for each in wanted if each in nodes and nodes[each].kind in ("model", "seed", "snapshot")
        }
        order = TopologicalSorter({each: built.intersection(nodes[each].parents) for each in sorted(built)})
        order.prepare()
        while order.is_active():
            ready = sorted(order.get_ready())
            for_each(lambda asset: self._build(nodes[asset], every_row), ready)
            order.done(*ready)

    def _build(self, node: Node, every_row: bool) -> None:
        if node.id in self.left:
            return
        if node.kind == "seed":
            self._load(node)
        elif node.kind == "snapshot" or self.version.replayer.template(node.id) is None:
            problem = self.version.replayer.full_refresh.problems.get(node.id)
            kind = (
                "a snapshot"
                if node.kind == "snapshot"
                else "a Python model"
                if node.path.endswith(".py")
                else None
            )
            self.opaque[node.id] = (
                f"{node.label} is {kind}"
                if kind
                else f"{node.label} has no SQL that builds it whole ({problem or 'dbt gave none'})"
            )
        elif not self.left.keys().isdisjoint(node.parents):
            self._leave(node)
        else:
            try:
                self._compute(node, every_row)
            except increments.Refused as reason:
                self._leave(node, str(reason))
            except QueryError as error:
                if error.undecided:
                    self.opaque[node.id] = f"{node.label} got no answer ({error.message.rstrip('.')})"
                elif node.relation:  # An ephemeral model fails in those that read it.
                    self._leave(node, error.message)

    def _compute(self, node: Node, every_row: bool) -> None:
        warehouse, key = self.version.session.warehouse, None
        defined = f".materialization_{node.materialized}_"
        if node.relation and not any(defined in macro for macro in self.version.project.macros):
            raise increments.Refused(f"dbt has no materialization called {node.materialized}.")
        stored = warehouse.columns(node.relation) if node.relation else None
        anew = node.config.get("full_refresh")
        adds = node.materialized == "incremental" and (self.next_run if anew is None else not anew)
        if adds and stored and self._was_a_table(node) and (increment := self.version.next_run(node)):
            if (key := increments.unique_key(node, warehouse.adapter, stored)) is None:
                self.opaque[node.id] = (
                    f"the next run of {node.label} merges in a way that a replay cannot follow"
                )
            else:
                self.code[node.id] = increment
        replayer = self.replayer()
        subject = replayer.node_subject(node.id)
        columns = self._shape(replayer.failing_rows(subject), node)
        if node.contract or (every_row and node.materialized not in ("view", "ephemeral")):
            outcome = replayer.run(subject)
            if outcome.undecided:
                self.opaque[node.id] = f"{node.label} got no answer ({(outcome.error or '').rstrip('.')})"
            elif not outcome.passes:
                raise increments.Refused(outcome.error)
        if key is not None:
            # A catalog may spell a type otherwise than a query's result does.
            stored = self._shape(tree("SELECT * FROM {} AS t", source_of(node)), node)
            self.rows[node.id], columns = increments.merging(node, key, stored, columns)
        self.columns[node.id] = columns

    def _shape(self, select: Expr, node: Node) -> dict[str, str]:
        found = self.ask(no_rows(select), f"the columns of {node.label}")
        return dict(zip(found.columns, found.types, strict=True))

    def _was_a_table(self, node: Node) -> bool:
        old = self.earlier.project.nodes.get(node.id) if self.earlier else None
        return old is None or old.materialized != "view"

    def _leave(self, node: Node, error: str | None = None) -> None:
        """A view that dbt could not replace still reads whatever its parents now hold."""
        old = self.earlier.project.nodes.get(node.id) if self.earlier else None
        if old and old.sql and old.materialized == "view":
            self.left[node.id] = Template.of(old.sql, node, self.version.project)
        else:
            self.left[node.id] = (
                Template((f"select * from {node.relation.sql}",), self.version.project.dialect)
                if node.relation
                else None
            )
        self.columns.pop(node.id, None)
        self.errors |= {node.id: error} if error else {}

    def _load(self, seed: Node) -> None:
        """`dbt run` skips nothing for a seed that failed. It reads the table as it was."""
        try:
            if (rows := self.seed_rows(seed, seed.source_code)) is None:
                self.opaque[seed.id] = f"the seed {seed.label} is over 256 KB, or is no table"
                return
            select = rows(tree("1"))
            columns = self._shape(select, seed)
            counts = [tree("count({})", column(name)) for name in columns]
            self.ask(tree("SELECT {} FROM {} AS t", counts, select), f"whether {seed.label} loads")
        except increments.Refused as reason:
            self.errors[seed.id] = str(reason)
        except QueryError as error:
            if error.undecided:
                self.opaque[seed.id] = f"{seed.label} got no answer ({error.message.rstrip('.')})"
            else:
                self.errors[seed.id] = error.message
        else:
            self.rows[seed.id] = rows
            self.columns[seed.id] = columns
