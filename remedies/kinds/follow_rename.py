"""Drafts a patch for a likely rename that no replay has tested."""

from sqlglot import exp

from rootcase.cases.models.alarm import Alarm
from rootcase.cases.wording import label, listed
from rootcase.remedies.draft import Draft, NoPatch
from rootcase.remedies.editing.jinja import readable
from rootcase.remedies.kinds.operations import rebuild
from rootcase.remedies.kinds.patch_model import edit_readers
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import ident

UNTESTED = "Untested: the rename is a likely one, and no replay has run this."
_DIALECTS = {
    name: name
    for name in (
        *("athena", "bigquery", "clickhouse", "databricks", "duckdb", "hive", "mysql"),
        *("oracle", "postgres", "presto", "redshift", "snowflake", "trino"),
    )
} | {"mariadb": "mysql", "mssql": "tsql"}


def title(alarm: Alarm) -> str:
    return f"Read {label(alarm.node or alarm.origin)}.{alarm.renamed_to} as {alarm.column} (untested)"


def in_project(project: Project, origin: Node, alarm: Alarm) -> Draft:
    """Gives the old name back where the project's models read the table."""
    old, new = _names(alarm)
    if origin.relation is None:
        raise NoPatch(f"{origin.label} is not a table")
    sql = f"SELECT *, {ident(new)} AS {ident(old)} FROM {origin.relation.sql} AS t"
    note = f"Follow the renamed {origin.label}.{old}, until it is corrected"
    edited, left = edit_readers(project, origin, readable(sql, project.dialect), note)
    models = [project.nodes[model] for model in edited]
    detail = f"{UNTESTED} It edits {listed([model.name for model in models])}."
    return Draft(
        "patch_model",
        title(alarm),
        detail + (f" It cannot edit {listed(left)}, where the fault stays." if left else ""),
        list(edited),
        {model.path: edited[model.id] for model in models},
        command=rebuild(project, edited),
    )


def as_sql(alarm: Alarm, reason: NoPatch) -> Draft:
    """A SELECT alters nothing at the origin, whose writers have moved to the new name."""
    try:
        old, new = _names(alarm)
    except NoPatch as nested:
        return Draft("patch_model", title(alarm), "", [alarm.origin]).without_patch(nested)
    name = label(alarm.origin)
    platform = alarm.origin.partition("dataPlatform:")[2].partition(",")[0]
    # A platform instance may stand before the database's name.
    parts = dict(zip(("this", "db", "catalog"), map(exp.to_identifier, name.split(".")[::-1]), strict=False))
    select = exp.select(exp.Star(), exp.alias_(exp.column(new), old)).from_(exp.Table(**parts))
    paths = (reach.path[1:2] for reach in alarm.models)
    readers = dict.fromkeys(label(urn) for path in paths for urn in path if urn.startswith("urn:li:dataset:"))
    where = f"what builds {listed(list(readers))}" if readers else "what computes the features"
    detail = f"{UNTESTED} In {where}, read this SELECT in place of {name}. There is no dbt patch: {reason}."
    return Draft("patch_model", title(alarm), detail, [alarm.origin], sql=select.sql(_DIALECTS.get(platform)))


def _names(alarm: Alarm) -> tuple[str, str]:
    old, new = alarm.column or "", alarm.renamed_to or ""
    if "." in old + new:
        raise NoPatch("the field is nested, so an alias cannot give it its old name")
    return old, new
