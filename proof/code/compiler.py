"""The quick ways to a node's SQL, which need no dbt run and are used only where they are certain."""

from rootcase.proof.code.inputs import Variables
from rootcase.proof.code.text import same_sql
from rootcase.warehouse.dbt.compile.jinja import Jinja, Rendered, Variant
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.template import Template


class Compiler:
    def __init__(self, session: Session) -> None:
        self.variables = Variables(session.project)
        self._project = session.project
        self._jinja = Jinja(session.project, session.target)
        self._faithful: dict[str, bool] = {}

    def render(self, node: Node, variant: Variant, *, incremental: bool = False) -> Rendered | None:
        """None unless the node's present source renders to just what dbt compiled."""
        if node.id not in self._faithful:
            self._faithful[node.id] = node.sql is None or self._reproduces(node, node.sql)
        if not self._faithful[node.id]:
            return None
        return self._jinja.render(node, self.variables.of(node), variant, incremental=incremental)

    def _reproduces(self, node: Node, sql: str) -> bool:
        compiled = Template.of(sql, node, self._project)
        for incremental in (True, False) if node.materialized == "incremental" else (False,):
            found = self._jinja.render(node, self.variables.of(node), Variant(), incremental=incremental)
            if found and same_sql(Template.of(found.sql, node, self._project), compiled):
                return True
        return False
