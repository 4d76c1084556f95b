"""Synthetic raw data for the demo project, written by DuckDB itself."""

from datetime import date, timedelta
from pathlib import Path

import duckdb

from rootcase.errors import UserError

FIRST_DATE = date(2025, 1, 6)
"""Day 0, a Monday."""
HISTORY = range(63)
DEFAULT_SEED = 7
LOCATIONS_PER_SCALE = 4
MAX_SCALE = 2000
"""Ids keep four digits for the location."""

_SQL = Path(__file__).parent / "sql"
_SCRIPTS = ("calendar", "lookups", "staff", "sales")


def date_of(day: int) -> date:
    return FIRST_DATE + timedelta(days=day)


def load(path: Path, days: range = HISTORY, scale: int = 1, seed: int = DEFAULT_SEED) -> int:
    """Append these days to the warehouse at `path`, all or nothing, and return the rows added.

    Days are loaded in order, from 0. `scale` multiplies the number of locations.
    """
    if not days or days.step != 1:
        raise UserError(f"Cannot load the days {days}.", "Give one or more consecutive days.")
    if not 1 <= scale <= MAX_SCALE:
        raise UserError(f"Cannot load at scale {scale}.", f"Give a scale from 1 to {MAX_SCALE}.")
    with duckdb.connect(path) as db:
        db.begin()
        db.execute(_script("tables"))
        _record_load(db, days, scale, seed)
        variables = {
            "start": days.start,
            "stop": days.stop,
            "locations": LOCATIONS_PER_SCALE * scale,
            "seed": str(seed),
            "first_date": FIRST_DATE,
        }
        for name, value in variables.items():
            db.execute(f'set variable "{name}" = ?', [value])
        before = _raw_rows(db)
        for script in _SCRIPTS:
            db.execute(_script(script))
        added = _raw_rows(db) - before
        db.commit()
    return added


def load_next(path: Path, count: int) -> range:
    """Append the next `count` days, with the scale and seed of those before, and return them."""
    with duckdb.connect(path) as db:
        [(start, scale, seed)] = db.execute("select next_day, scale, seed from generator.state").fetchall()
    days = range(start, start + count)
    load(path, days, scale, seed)
    return days


def raw_tables(db: duckdb.DuckDBPyConnection) -> list[str]:
    found = db.execute(
        "select schema_name || '.' || table_name from duckdb_tables() "
        "where database_name = current_database() and schema_name in ('pos', 'hr') order by 1"
    )
    return [name for (name,) in found.fetchall()]


def _script(name: str) -> str:
    return (_SQL / f"{name}.sql").read_text(encoding="utf-8")


def _raw_rows(db: duckdb.DuckDBPyConnection) -> int:
    return sum(db.execute(f"select count(*) from {table}").fetchall()[0][0] for table in raw_tables(db))


def _record_load(db: duckdb.DuckDBPyConnection, days: range, scale: int, seed: int) -> None:
    """Refuse a gap, an overlap or other settings: each would be a fault that nobody asked for."""
    state = db.execute("select next_day, scale, seed from generator.state").fetchall()
    expected = state[0] if state else (0, scale, seed)
    if (days.start, scale, seed) != expected:
        raise UserError(
            f"Cannot load from day {days.start} at scale {scale} with seed {seed}.",
            "This warehouse continues from day {} at scale {} with seed {}.".format(*expected),
        )
    db.execute("delete from generator.state")
    db.execute("insert into generator.state values (?, ?, ?)", [days.stop, scale, seed])
