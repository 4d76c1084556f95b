"""Loads the TPC-H data as a wholesaler would get it: orders and their lines arrive by order date."""

from datetime import date, timedelta
from pathlib import Path

import duckdb

from rootcase.errors import UserError
from rootcase.scenarios.tpch.dataset import dataset

FIRST_DATE = date(1992, 1, 1)
DAYS = 2406
"""TPC-H takes its last order on 1998-08-02."""
HISTORY = range(DAYS - 365)
DEFAULT_SCALE = 0.01
MAX_SCALE = 100

_SQL = Path(__file__).parent / "sql"


def date_of(day: int) -> date:
    return FIRST_DATE + timedelta(days=day)


def load(path: Path, days: range = HISTORY, scale: float = DEFAULT_SCALE) -> int:
    """Append these days to the warehouse at `path`, all or nothing, and return the rows added.

    Days are loaded in order, from 0. `scale` is TPC-H's scale factor.
    """
    if not days or days.step != 1 or days.stop > DAYS:
        raise UserError(f"Cannot load the days {days}.", f"Give one or more consecutive days before {DAYS}.")
    if not DEFAULT_SCALE <= scale <= MAX_SCALE:
        raise UserError(
            f"Cannot load at scale {scale}.", f"Give a scale from {DEFAULT_SCALE} to {MAX_SCALE}."
        )
    variables = {"folder": str(dataset(scale)), "start": date_of(days.start), "stop": date_of(days.stop)}
    with duckdb.connect(path) as db:
        db.begin()
        _record_load(db, days, scale)
        for name, value in variables.items():
            db.execute(f'set variable "{name}" = ?', [value])
        before = _raw_rows(db)
        for script in ("extracts", "orders") if days.start else ("extracts", "tables", "orders"):
            db.execute((_SQL / f"{script}.sql").read_text(encoding="utf-8"))
        added = _raw_rows(db) - before
        db.commit()
    return added


def load_next(path: Path, count: int) -> range:
    """Append the next `count` days, at the scale of those before, and return them."""
    with duckdb.connect(path) as db:
        [(start, scale)] = db.execute("select next_day, scale from generator.state").fetchall()
    days = range(start, start + count)
    load(path, days, scale)
    return days


def raw_tables(db: duckdb.DuckDBPyConnection) -> list[str]:
    found = db.execute(
        "select schema_name || '.' || table_name from duckdb_tables() "
        "where database_name = current_database() and schema_name in ('erp', 'crm') order by 1"
    )
    return [name for (name,) in found.fetchall()]


def _raw_rows(db: duckdb.DuckDBPyConnection) -> int:
    return sum(db.execute(f"select count(*) from {table}").fetchall()[0][0] for table in raw_tables(db))


def _record_load(db: duckdb.DuckDBPyConnection, days: range, scale: float) -> None:
    """Refuse a gap, an overlap or another scale: each would be a fault that nobody asked for."""
    db.execute("create schema if not exists generator")
    db.execute("create table if not exists generator.state (next_day integer, scale double)")
    expected = db.execute("select next_day, scale from generator.state").fetchone() or (0, scale)
    if (days.start, scale) != expected:
        raise UserError(
            f"Cannot load from day {days.start} at scale {scale}.",
            "This warehouse continues from day {} at scale {}.".format(*expected),
        )
    db.execute("delete from generator.state")
    db.execute("insert into generator.state values (?, ?)", [days.stop, scale])
