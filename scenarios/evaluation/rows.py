"""Holds the rows that a repair or a patch gives to those that there would have been with no fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from rootcase.scenarios.injector.bench import connect
from rootcase.scenarios.injector.survey import one
from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.sql.text import ident, literal

DECIMALS = 6
"""Floating-point numbers are compared to this many places."""


@contextmanager
def beside(warehouse: Path, sound: Path) -> Iterator[DuckDBPyConnection]:
    """The incident's warehouse, from which `in_sound` reaches the one with no fault."""
    with connect(warehouse, read_only=True) as db:
        db.execute(f"attach {literal(str(sound))} as sound (read_only)")
        yield db


def in_sound(relation: Relation) -> str:
    return f"sound.{ident(relation.schema)}.{ident(relation.name)}"


@dataclass(frozen=True)
class Damage:
    touched: int
    """Rows that were right, and are changed or gone."""
    made_up: int
    """Rows that neither were nor are."""

    def __str__(self) -> str:
        parts = (
            (self.touched, f"changes or drops {self.touched:,} rows that were right"),
            (self.made_up, f"writes {self.made_up:,} rows that never were"),
        )
        return " and ".join(words for rows, words in parts if rows)


def damage(db: DuckDBPyConnection, true: str, now: str, after: str) -> Damage:
    """Each is a SELECT. A fault can leave `now` unable to run, and then none of its rows is right."""
    values = _values(db, true)
    _keep(db, "true_rows", true, values)
    _keep(db, "rows_after", after, values)
    try:
        _keep(db, "rows_now", now, values)
    except duckdb.Error:
        db.execute("create or replace temp table rows_now as from true_rows limit 0")
    return Damage(
        touched=_count(db, "(from true_rows intersect from rows_now) except from rows_after"),
        made_up=_count(db, "(from rows_after except from true_rows) except from rows_now"),
    )


def altered(db: DuckDBPyConnection, now: str, after: str) -> int:
    """The rows of `now` that are changed or gone. A new column, or a model that runs again, alters none."""
    try:
        values = _values(db, now)
        _keep(db, "rows_now", now, values)
    except duckdb.Error:
        return 0
    _keep(db, "rows_after", after, values)
    return _count(db, "from rows_now except all from rows_after")


def _count(db: DuckDBPyConnection, select: str) -> int:
    return int(one(db, f"select count(*) from ({select})"))


def _values(db: DuckDBPyConnection, select: str) -> list[tuple[str, str]]:
    """Each column, with what is compared of it: its value in its own type, or each value inside its JSON."""
    found = []
    for name, type_, *_ in db.execute(f"describe from (\n{select}\n)").fetchall():
        column = ident(name)
        if type_ == "JSON":
            paths = (
                f"select distinct fullkey from (from (\n{select}\n) limit 500) t, json_tree(t.{column}) j "
            )
            paths += "where j.atom is not null"
            for (path,) in db.execute(paths).fetchall():
                found.append((name, f"try_cast({column} as json) ->> {literal(path)}"))
        elif type_ in ("DOUBLE", "FLOAT"):
            found.append((name, f"round(try_cast({column} as double), {DECIMALS})"))
        else:
            found.append((name, f"try_cast({column} as {type_})"))
    return found


def _keep(db: DuckDBPyConnection, table: str, select: str, values: list[tuple[str, str]]) -> None:
    has = {name.lower() for name, *_ in db.execute(f"describe from (\n{select}\n)").fetchall()}
    listed = ", ".join(
        f"({value if name.lower() in has else 'null'}) as {ident(f'value {place}')}"
        for place, (name, value) in enumerate(values)
    )
    db.execute(f"create or replace temp table {table} as select {listed} from (\n{select}\n)")
