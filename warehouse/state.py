"""Tells, without a query, whether two sessions read the same data."""

import hashlib
from pathlib import Path

from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import Target


def stamp(project: Project, target: Target) -> str:
    """Changes with any write to the warehouse. Empty where that cannot be told from its files."""
    relations = (node.relation for node in project.nodes.values() if node.relation)
    if target.adapter != "duckdb" or any(each.sql.endswith(("'", ")")) for each in relations):
        return ""
    if any(other.type != "duckdb" for other in target.attach):
        return ""
    marks = []
    for path in (str(target.path), *(other.path for other in target.attach)):
        for file in (Path(path), Path(f"{path}.wal")):
            try:
                found = file.stat()
            except OSError:
                if str(file) == path:
                    return ""
            else:
                marks.append((found.st_ino, found.st_size, found.st_mtime_ns))
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]
