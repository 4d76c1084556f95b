"""An incremental model's full-refresh SQL, from its incremental branch."""

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql import DIALECT, ident
from rootcase.warehouse.template import Template

_SELF = "rootcase_this"


def without_self_reference(template: Template, node: Node) -> str | None:
    """Drops each filter that looks at the model itself. None if it reads itself in any other way."""
    try:
        tree = sqlglot.parse_one(template.render({node.id: ident(_SELF)}), dialect=DIALECT)
    except SqlglotError:
        return None
    while table := next((table for table in tree.find_all(exp.Table) if table.name == _SELF), None):
        condition: exp.Expr = table
        while condition.parent and not isinstance(condition.parent, exp.And | exp.Where | exp.Having):
            condition = condition.parent
        if condition.parent is None:
            return None
        condition.replace(exp.true())
    return tree.sql(DIALECT)
