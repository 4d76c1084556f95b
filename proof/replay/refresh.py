"""The SQL that builds a model from nothing. An incremental model's compiled SQL is its other branch."""

import re
from functools import cached_property

from rootcase.proof.code.compiler import Compiler
from rootcase.proof.code.inputs import jinja_of
from rootcase.proof.code.text import replace_once
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.compile.on_a_copy import Compiled, CompileError, compile_copy
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.template import Template

_PLAIN = r"((?:(?!\{[%#]).)*?)"
_BRANCHES = re.compile(
    rf"\{{%-?\s*if\s+is_incremental\(\)\s*-?%\}}{_PLAIN}(?:\{{%-?\s*else\s*-?%\}}{_PLAIN}"
    rf")?\{{%-?\s*endif\s*-?%\}}",
    re.DOTALL,
)
_THIS = re.compile(r"\{\{-?\s*this\s*-?\}\}")
_BRANCHING = re.compile(r"is_incremental|should_full_refresh|FULL_REFRESH")


class FullRefresh:
    def __init__(self, session: Session) -> None:
        self.compiler = Compiler(session)
        self.problems: dict[str, str] = {}
        """Why a model has no such SQL."""
        self.starts_dbt = True
        """Without it, only what an earlier dbt run left in the cache is used."""
        self._session = session
        self._project = session.project

    def of(self, node: Node) -> Template | None:
        sql = node.sql
        if sql and self._branches(node):
            sql = self._without_dbt(node) or self._from_dbt(node)
            if sql:
                self._session.pii.hold_literals(sql)
        template = Template.of(sql, node, self._project) if sql else None
        if template and node.id in template.assets:
            self.problems[node.id] = "it reads its own rows even then"
            return None
        return template

    def _branches(self, node: Node) -> bool:
        return node.materialized == "incremental" and bool(_BRANCHING.search(jinja_of(self._project, node)))

    def _without_dbt(self, node: Node) -> str | None:
        rendered = self.compiler.render(node, Variant())
        return rendered.sql if rendered else self._other_branches(node)

    def _other_branches(self, node: Node) -> str | None:
        """Swaps the branches in the compiled text, where each of them is plain SQL."""
        branches = _BRANCHES.findall(node.source_code)
        if not node.relation or not 0 < len(branches) == len(
            _BRANCHING.findall(jinja_of(self._project, node))
        ):
            return None
        sql, this = node.sql, node.relation.sql
        for branch in branches:
            taken, other = (_THIS.sub(lambda _: this, text) for text in branch)
            if sql is None or "{{" in taken + other:
                return None
            sql = replace_once(sql, taken, other)
        return sql

    def _from_dbt(self, node: Node) -> str | None:
        found = self._compiled.get(node.id)
        return found.sql if found else None

    @cached_property
    def _compiled(self) -> dict[str, Compiled]:
        """One dbt run serves every model that needs it."""
        nodes = [
            n
            for n in self._project.nodes.values()
            if n.sql and self._branches(n) and not self._without_dbt(n)
        ]
        try:
            return compile_copy(
                self._session, nodes, {}, self.compiler.variables.given, start=self.starts_dbt
            )
        except CompileError as error:
            self.problems.update({node.id: str(error) for node in nodes})
            return {}
