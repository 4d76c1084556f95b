"""A seed as `dbt seed` would load it. Without --full-refresh, most adapters keep the table's columns."""

import csv
from collections.abc import Mapping

from rootcase.cases.wording import listed
from rootcase.preview.edits import Version
from rootcase.preview.increments import Refused
from rootcase.proof.code.seeds import Sheet, as_select
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.tree import Expr, written

_INTEGER_DIGITS = 9


def sheet_of(seed: Node, text: str) -> Sheet | None:
    try:
        return Sheet.of(text, seed)
    except csv.Error:
        return None


def layout(seed: Node | None) -> list[tuple[str, str]]:
    """The columns of a table made anew, each with its declared type or that of its cells."""
    sheet = seed and sheet_of(seed, seed.source_code)
    return list(_fresh_types(seed, sheet).items()) if seed and sheet else []


def rows_of(version: Version, seed: Node, sheet: Sheet, was: Node | None, *, next_run: bool) -> Expr:
    """`was` is the seed at the base. Raises `Refused` if the file does not fit a table that is kept."""
    stored = (version.session.warehouse.columns(seed.relation) if seed.relation else None) or {}
    if stored and _keeps_table(version.project, seed, next_run):
        sheet, types = _into(version.project, seed, sheet, stored), dict(stored)
    else:  # The table knows best what dbt makes of a column that the edit leaves alone.
        before = layout(was)
        types = {
            name: stored.get(name, kind) if (name, kind) in before else kind
            for name, kind in _fresh_types(seed, sheet).items()
        }
    return written(as_select(sheet, sheet, types))


def _fresh_types(seed: Node, sheet: Sheet) -> dict[str, str]:
    declared = seed.config.get("column_types") or {}

    def inferred(index: int, name: str) -> str:
        kind = sheet.kind(name) or "VARCHAR"
        small = all(len(row[index]) <= _INTEGER_DIGITS for row in sheet.rows)
        return "INTEGER" if kind == "BIGINT" and small else kind

    return {name: str(declared.get(name) or inferred(i, name)) for i, name in enumerate(sheet.header)}


def _adapters_own(project: Project, macro: str) -> str:
    found = project.macros.get(f"macro.dbt_{project.adapter}.{project.adapter}__{macro}")
    return found.source_code if found else ""


def _keeps_table(project: Project, seed: Node, next_run: bool) -> bool:
    anew = seed.config.get("full_refresh")
    return (next_run if anew is None else not anew) and not _adapters_own(project, "reset_csv_table")


def _into(project: Project, seed: Node, sheet: Sheet, stored: Mapping[str, str]) -> Sheet:
    """COPY fills the columns by their places, and INSERT by their names."""
    names, header = [name.strip().lower() for name in stored], [name.lower() for name in sheet.header]
    by_place = "COPY" in _adapters_own(project, "load_csv_rows") and seed.config.get("fast", True)
    if by_place and len(names) == len(header):
        return sheet._replace(header=list(stored))
    if by_place or not set(header) <= set(names):
        odd = listed(sorted(set(names) ^ set(header))) or "their number of columns"
        raise Refused(f"Its file and its table differ in {odd}. It needs `dbt seed --full-refresh`.")
    rows = [tuple(row[header.index(name)] if name in header else "" for name in names) for row in sheet.rows]
    return Sheet(list(stored), rows)
