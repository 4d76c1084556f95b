"""SQL from the catalog, which anyone with a token can write, made fit to run or refused."""

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from rootcase.warehouse.dbt.nodes import Project

MAX_SQL = 50_000

_REFUSED = (
    *(exp.DDL, exp.DML, exp.Command, exp.Into, exp.Lock, exp.Describe, exp.Summarize, exp.Show),
    *(exp.Pivot, exp.Lateral, exp.ReadCSV, exp.ReadParquet, exp.Placeholder, exp.Parameter),
)
# A function that sqlglot does not know may be a macro, which can read anything.
_HARMLESS = frozenset({"now", "age", "date_part", "datepart", "isfinite", "try_strptime"})


def checked_select(sql: str, project: Project) -> tuple[exp.Query, list[str]] | None:
    """The statement with its tables named in full, and their ids. None unless it is one SELECT over them.

    Run the tree's own text, never the original, so that what runs is what was checked.
    """
    if len(sql) > MAX_SQL:
        return None
    try:
        statements = [
            each for each in sqlglot.parse(sql, project.dialect) if each and each.key != "semicolon"
        ]
        if len(statements) != 1 or not isinstance(tree := statements[0], exp.Select | exp.SetOperation):
            return None
        if any(_refused(node) for node in tree.walk()):
            return None
        of_ctes = {
            id(table)
            for scope in traverse_scope(tree)
            for table in scope.tables
            if not table.db and table.name in scope.cte_sources
        }
    except (SqlglotError, RecursionError):
        return None
    assets = [
        _qualify(table, project) for table in list(tree.find_all(exp.Table)) if id(table) not in of_ctes
    ]
    if not assets or None in assets:
        return None
    for node in tree.walk():
        node.comments = None
    return tree, list(dict.fromkeys(filter(None, assets)))


def _refused(node: object) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() not in _HARMLESS
    if isinstance(node, exp.Table):
        return not all(isinstance(part, exp.Identifier) for part in (node.this, *node.parts))
    if isinstance(node, exp.With):
        return node.recursive
    if isinstance(node, exp.Dot):
        return isinstance(node.expression, exp.Func)
    return isinstance(node, _REFUSED)


def _qualify(table: exp.Table, project: Project) -> str | None:
    parts = [part.name.lower() for part in table.parts]
    matches = {
        node.relation: node.id
        for node in project.nodes.values()
        if (it := node.relation)
        and [it.database.lower(), it.schema.lower(), it.name.lower()][-len(parts) :] == parts
    }
    if len({(it.database, it.schema, it.name) for it in matches if it}) != 1:
        return None
    relation, asset = next(iter(matches.items()))
    if relation is None or relation.sql.endswith(("'", ")")):  # A source that is a file.
        return None
    written = exp.to_table(relation.sql, dialect=project.dialect)
    for part in ("catalog", "db", "this"):
        table.set(part, written.args.get(part))
    return asset
