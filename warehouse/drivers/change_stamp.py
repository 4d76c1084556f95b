"""Tells, without a query, whether two sessions read the same data."""

import hashlib

from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import Target


def stamp(project: Project, target: Target) -> str:
    """Changes with any write to the warehouse. Empty where that cannot be told from its files."""
    relations = (node.relation for node in project.nodes.values() if node.relation)
    if target.adapter != "duckdb" or any(each.sql.endswith(("'", ")")) for each in relations):
        return ""
    if any(other.type != "duckdb" for other in target.attach):
        return ""
    from rootcase.warehouse.adapters.duckdb import files_state

    return hashlib.sha256(repr(files_state(target)).encode()).hexdigest()[:16] if target.path.exists() else ""
