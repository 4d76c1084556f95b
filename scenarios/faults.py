"""Applies a scenario's fault to a copy of the demo project, and takes it out again."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb

from rootcase.errors import UserError
from rootcase.scenarios.catalog import Edit, Fault
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE
from rootcase.warehouse.demo.generator import raw_tables

_BACKUP = ".before_fault"


def apply_fault(folder: Path, fault: Fault, first_new_date: date) -> None:
    """Apply all of the fault or none of it. Every statement and edit must change something."""
    backup = folder / _BACKUP
    if backup.exists():
        raise UserError(f"{folder} already holds a fault.", "Undo that one first.")
    if not fault.sql and not fault.edits:
        raise UserError("The fault is empty.", "Give it `sql` or `edits`.")
    for edit in fault.edits:
        path = (folder / edit.path).resolve()
        if not path.is_relative_to(folder.resolve()) or not path.is_file():
            raise UserError(f"The fault edits {edit.path}, which is not a file of the project.")
    for name in {WAREHOUSE_FILE, *(edit.path for edit in fault.edits)}:
        copy = backup / (folder / name).resolve().relative_to(folder.resolve())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, copy)
    try:
        for edit in fault.edits:
            apply_edit(folder, edit)
        _execute(folder / WAREHOUSE_FILE, fault.sql, first_new_date)
    except BaseException:
        remove_fault(folder)
        raise


def remove_fault(folder: Path) -> None:
    """Put the warehouse and the edited files back as they were just before the fault."""
    backup = folder / _BACKUP
    if not backup.is_dir():
        raise UserError(f"{folder} holds no fault to undo.")
    for path in [path for path in backup.rglob("*") if path.is_file()]:
        path.replace(folder / path.relative_to(backup))
    shutil.rmtree(backup)


def apply_edit(folder: Path, edit: Edit) -> None:
    path = folder / edit.path
    text = path.read_text(encoding="utf-8")
    if text.count(edit.find) != 1 or edit.find == edit.replace:
        raise UserError(f"The fault must change exactly one {edit.find!r} in {edit.path}.")
    path.write_text(text.replace(edit.find, edit.replace), encoding="utf-8")


def _execute(warehouse: Path, statements: list[str], first_new_date: date) -> None:
    with duckdb.connect(warehouse) as db:
        db.execute("set variable first_new_date = ?", [first_new_date])
        for statement in statements:
            before = _fingerprint(db)
            try:
                db.execute(statement)
            except duckdb.Error as error:
                raise UserError(f"A statement of the fault failed: {error}") from error
            if _fingerprint(db) == before:
                raise UserError(f"A statement of the fault changed no raw table: {statement.strip()}")


def _fingerprint(db: duckdb.DuckDBPyConnection) -> dict[str, object]:
    """Differs when a raw table's rows or columns do."""
    return {
        table: db.execute(f"select count(*), sum(hash(t)), any_value(typeof(t)) from {table} as t").fetchall()
        for table in raw_tables(db)
    }


@contextmanager
def edited(folder: Path, edit: Edit) -> Iterator[bytes]:
    """For the length of the block. Yields the file as it was."""
    file = folder / edit.path
    before = file.read_bytes()
    try:
        file.write_bytes(before.replace(edit.find.encode(), edit.replace.encode()))
        yield before
    finally:
        file.write_bytes(before)
