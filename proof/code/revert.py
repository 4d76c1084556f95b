"""The SQL of each model and test with one change undone, by the quickest way that is certain."""

import json
import re

from rootcase.proof.code.commits import with_config
from rootcase.proof.code.inputs import jinja_of
from rootcase.proof.code.record import subject_of
from rootcase.proof.code.revision import Revision
from rootcase.proof.code.text import carry_over
from rootcase.proof.inquiry import Inquiry
from rootcase.warehouse.dbt.compile.files import CTE_PREFIX
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.compile.on_a_copy import Compiled, CompileError, compile_copy
from rootcase.warehouse.dbt.nodes import Node, TestSpec

MAX_DBT_RUNS = 5
_CLOCK = re.compile(r"run_started_at|modules\.datetime")


class Reverter:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._project = inquiry.project
        self._compiler = inquiry.replayer.full_refresh.compiler
        self._on_path = {node.id for node in inquiry.path}
        self._runs = 0

    def revert(self, change: Revision, variant: Variant, users: list[Node]) -> dict[str, Compiled]:
        """Users off the path serve only to see what else the repair breaks, so they start no dbt run."""
        found = {}
        for node in users:
            if (
                each := self._rendered(node, variant)
                or self._carried(node, variant)
                or self._stored(node, change)
            ):
                found[node.id] = each
        left = [node for node in users if node.id not in found]
        if any(node.id in self._on_path for node in left):
            found |= self._from_dbt(change, variant, left)
        for each in found.values():
            self._inquiry.session.pii.hold_literals(each.sql)
        return found

    def _rendered(self, node: Node, variant: Variant) -> Compiled | None:
        earlier = self._compiler.render(node, variant)
        if earlier is None:
            return None
        if node.materialized == "incremental" and (
            branch := self._compiler.render(node, variant, incremental=True)
        ):
            self._inquiry.session.pii.hold_literals(branch.sql)  # The diff shows this branch too.
        spec = variant.specs.get(node.id) or node.test
        if spec and node.id in variant.sources and (present := self._compiler.render(node, Variant())):
            spec = with_config(spec, present.config, earlier.config)
        return Compiled(earlier.sql, spec)

    def _carried(self, node: Node, variant: Variant) -> Compiled | None:
        present = self._inquiry.replayer.template(node.id)
        if present is None:
            return None
        spec = variant.specs.get(node.id)
        if spec and node.test and (spec.arguments, spec.where) == (node.test.arguments, node.test.where):
            return Compiled(present.render({}), spec)
        if node.id not in variant.sources:
            return None
        sql = carry_over(node.source_code.strip(), present.render({}), variant.sources[node.id])
        return Compiled(sql, node.test) if sql else None

    def _stored(self, node: Node, change: Revision) -> Compiled | None:
        code = change.stored.get(node.id)
        if code is None or code.sql is None or _CLOCK.search(jinja_of(self._project, node)):
            return None
        sql = code.sql
        for parent, relation in code.relations.items():
            now = self._project.nodes.get(parent)
            if not relation and (now is None or now.relation):
                # Under another name, the copy of it that dbt inlined is kept.
                sql = re.sub(rf"{CTE_PREFIX}({re.escape(parent.split('.')[2])})\b", r"earlier_\1", sql)
            elif relation and now and now.relation:
                sql = sql.replace(relation, now.relation.sql)
            elif relation and parent.startswith("model."):
                return None  # Its table is no longer built, so it lacks the newest rows.
        whole = code.spec and code.spec.whole
        return Compiled(sql, TestSpec(**json.loads(code.spec.text)) if code.spec and whole else node.test)

    def _from_dbt(self, change: Revision, variant: Variant, nodes: list[Node]) -> dict[str, Compiled]:
        if not change.files and not variant.variables:
            raise CompileError("it takes dbt, which cannot be given this change alone")
        if self._runs >= MAX_DBT_RUNS:
            raise CompileError(f"it takes dbt, which has already been run {MAX_DBT_RUNS} times")
        self._runs += 1
        variables = {**self._compiler.variables.given, **variant.variables}
        compiled = compile_copy(self._inquiry.session, nodes, change.files, variables)
        found = {}
        for node in nodes:
            subject = subject_of(node.test)
            renamed = [each for each in compiled.values() if subject and subject_of(each.spec) == subject]
            if node.id in compiled or len(renamed) == 1:
                found[node.id] = compiled.get(node.id) or renamed[0]
            elif node.id in self._on_path:
                raise CompileError(f"`dbt compile` gave no SQL for {node.label}")
        return found
