"""Follows the keys of a check's failing rows up to a table, to narrow the search there."""

from rootcase.cases.finding import Check
from rootcase.proof.fields import Field
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.table import Table
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql import ident

MAX_CHECKS = 3


def rows_behind_failures(inquiry: Inquiry, table: Table) -> list[str]:
    """For each check whose rows carry a key or a date of the table, SQL that flags the rows behind them."""
    checks = [check for check in inquiry.checks if table.id in inquiry.reads[check.id]]
    return [flag for check in checks[:MAX_CHECKS] if (flag := _rows_behind(inquiry, table, check))]


def _rows_behind(inquiry: Inquiry, table: Table, check: Check) -> str | None:
    traced, subject = inquiry.traced(check), inquiry.replayer.subject(check)
    if traced is None or traced.problem or not inquiry.replayer.run(subject).rows:
        return None
    matches = []
    for name, derivation in traced.columns.items():
        origins = {origin for ref in derivation.copies for origin in inquiry.session.lineage.origins(ref)}
        field = next((f for origin in sorted(origins) if (f := _same_as(inquiry, table, origin))), None)
        if field and name.isidentifier():
            kind = "DATE" if field.family == "time" else "VARCHAR"
            matches.append(f"TRY_CAST(failing.{ident(name)} AS {kind}) = TRY_CAST({field.sql} AS {kind})")
    if not matches:
        return None
    failing = inquiry.replayer.failing_rows(subject)
    return f"EXISTS (SELECT 1 FROM (\n{failing}\n) AS failing WHERE {' AND '.join(matches)})"


def _same_as(inquiry: Inquiry, table: Table, origin: ColumnRef) -> Field | None:
    """The table's field that holds the same key or date as the origin, if it has one."""
    if origin.asset == table.id:
        field = table.column(origin.column)
        return field if field and (field.identifies or field.integer or field == table.clock) else None
    for edge in inquiry.edges:
        if edge.near.table is table and edge.far.table.id == origin.asset:
            for near, far in zip(edge.near.fields, edge.far.fields, strict=True):
                if far.column.lower() == origin.column:
                    return near
    return None
