"""A probe that takes the tables back in time, to show whether a check could pass before the new rows."""

from rootcase.proof.hypothesis import Repair
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.table import Table


def only_older_rows(inquiry: Inquiry, check: str) -> Repair:
    """The rows of the healthy build, or with no baseline the first two thirds of each table of events."""

    def newer(table: Table) -> str:
        axis = table.axes[0]
        low, high = axis.bulk
        return next(iter(table.new_rows), axis.new_rows or axis.within(int(high - (high - low) / 3))).sql

    tables = [table for table in inquiry.tables.values() if table.id in inquiry.reads[check] and table.axes]
    events = [
        table for table in tables if table.then or not any(not c.arrives_together for c in table.children)
    ]
    return Repair("with only the older rows", {table.id: table.without(newer(table)) for table in events})
