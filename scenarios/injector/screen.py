"""Tries changes without dbt: compiled SQL runs on a scratch warehouse, in a transaction that is undone.

A screen only saves time. What counts as an incident is decided by a build.
"""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import duckdb

from rootcase.scenarios.injector.bench import connect
from rootcase.scenarios.injector.change import Change, Edit
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import ident, literal


class UnfitError(Exception):
    """The change cannot be made to this warehouse, or alters no row."""


class Screen:
    def __init__(self, project: Project, warehouse: Path, scratch: Path, *, incremental: bool) -> None:
        """`warehouse` holds the new data, and the models as the healthy build left them."""
        scratch.mkdir()
        self.db = connect(Path(shutil.copy(warehouse, scratch)))
        self.db.execute(f"set file_search_path = {literal(str(project.root))}")
        self.errored = False
        """Whether the last failure was an error, rather than a test that found rows."""
        self._project = project
        self._sql = {node.id: node.sql for node in project.nodes.values() if node.sql}
        self._order = [project.nodes[n] for n in project.upstream(*sorted(self._sql, key=_tests_first))]
        self._order = [node for node in self._order if node.id in self._sql and node.kind != "snapshot"]
        self._past: dict[str, str] = {}
        for node in self._order:
            if incremental and node.materialized == "incremental" and node.relation:
                self._past[node.id] = ident(f"past of {node.id}")
                self.db.execute(f"create temp table {self._past[node.id]} as from {node.relation.sql}")
        for node in list(self._order):
            # What cannot be imitated here, such as a model that needs a hook, keeps dbt's last result.
            if self._fails(node, self._sql[node.id]):
                self._order.remove(node)

    def failure(self, changes: Sequence[Change], among: Collection[str] = ()) -> str | None:
        """The first check that fails with these changes. With `among`, the first of those."""
        self.errored = False
        self.db.begin()
        try:
            return self._play(changes, among)
        finally:
            self.db.rollback()

    def adopt(self, change: Change) -> None:
        self._play([change], ())
        if change.edit:
            self.recompile(change.edit)

    def recompile(self, edit: Edit) -> None:
        self._sql = {node: edit.compiled(node, sql) for node, sql in self._sql.items()}

    def _play(self, changes: Sequence[Change], among: Collection[str]) -> str | None:
        edits = [change.edit for change in changes if change.edit]
        tables = [table for change in changes for table in change.tables]
        for node in self._order:
            if node.id in self._past and node.id in tables:
                self._rewind(node)
        for change in changes:
            self._alter(change)
        affected = self._project.downstream(*tables, *(node for edit in edits for node in edit.nodes))
        if among:
            affected &= set(self._project.upstream(*(node for node in among if node in self._project.nodes)))
        for node in (node for node in self._order if node.id in affected):
            sql = self._sql[node.id]
            for edit in edits:
                sql = edit.compiled(node.id, sql)
            if self._fails(node, sql, rewind=node.id not in tables):
                return node.id if not among or node.id in among else None
        return None

    def _alter(self, change: Change) -> None:
        try:
            counts = [self.db.execute(statement).fetchall() for statement in change.statements]
        except duckdb.Error as error:
            raise UnfitError from error
        if counts and all(count == [(0,)] for count in counts):
            raise UnfitError

    def _fails(self, node: Node, sql: str, *, rewind: bool = True) -> bool:
        try:
            if test := node.test:
                failed = f"select {test.fail_calc} {test.error_if} from (\n{sql}\n)"
                return test.severity == "error" and bool(self.db.execute(failed).fetchall()[0][0])
            if node.id in self._past:
                if rewind:
                    self._rewind(node)
                self._merge(node, sql)
            elif node.relation:
                kind = "view" if node.materialized == "view" else "table"
                self.db.execute(f"create or replace {kind} {node.relation.sql} as (\n{sql}\n)")
        except duckdb.Error:
            self.errored = True
            return True
        return False

    def _rewind(self, node: Node) -> None:
        assert node.relation
        self.db.execute(f"create or replace table {node.relation.sql} as from {self._past[node.id]}")

    def _merge(self, node: Node, sql: str) -> None:
        assert node.relation
        self.db.execute(f"create or replace temp table batch as (\n{sql}\n)")
        if key := node.config.get("unique_key"):
            key = key if isinstance(key, str) else ", ".join(key)
            self.db.execute(f"delete from {node.relation.sql} where ({key}) in (select {key} from batch)")
        self.db.execute(f"insert into {node.relation.sql} by name from batch")


def _tests_first(node: str) -> tuple[bool, str]:
    return not node.startswith("test."), node
