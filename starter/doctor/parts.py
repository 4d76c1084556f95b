"""What a part's check is given, and what it answers."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from rootcase.cases.models.case import DbtOptions, now
from rootcase.cases.store import FILE_NAME, Store, shared_database
from rootcase.cases.store.migrations import MIGRATIONS, schema_version
from rootcase.cases.wording import count
from rootcase.config.settings import Settings, load_settings
from rootcase.errors import UserError
from rootcase.warehouse.connection import Warehouse
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import Target, load_target
from rootcase.warehouse.dbt.project import load_project

TIMEOUT_SECONDS = 10.0
Status = Literal["ok", "warning", "failed", "off", "skipped"]


@dataclass(frozen=True)
class Health:
    status: Status
    detail: str
    fix: str = ""
    grants: str = ""
    """SQL that makes a role which can only read what the project needs."""


@dataclass
class Setup:
    """One project's parts, each loaded when first asked for. Nothing here creates a file."""

    root: Path
    options: DbtOptions

    @cached_property
    def settings(self) -> Settings:
        if not self.root.expanduser().is_dir():
            raise UserError(f"{self.root} is not a folder.", "Name the project's folder with --project DIR.")
        return load_settings(self.root)

    @cached_property
    def project(self) -> Project:
        return load_project(self.root, self.options)

    @cached_property
    def target(self) -> Target:
        return load_target(self.project, self.options)

    def warehouse(self) -> Warehouse:
        return Warehouse(self.target, self.settings.warehouse.model_copy(update={"lock_wait_seconds": 0}))

    @cached_property
    def store(self) -> Store | None:
        """None where opening the store would create or migrate it."""
        if database := shared_database(self.settings):
            with database.connect() as shared:
                current = schema_version(database, shared) == max(MIGRATIONS)
            return Store(self.settings.home, database) if current else None
        path = self.settings.home / FILE_NAME
        if not path.exists():
            return None
        try:
            with closing(sqlite3.connect(path, TIMEOUT_SECONDS)) as connection:
                version = connection.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.Error as error:
            raise UserError(
                f"Cannot use the case store {path}: {error}.",
                "Check its permissions. If it is damaged, restore it, or delete it to start with no cases.",
            ) from None
        return Store(self.settings.home) if version >= max(MIGRATIONS) else None


def ago(then: datetime) -> str:
    age = now() - then
    for name in ("day", "hour", "minute"):
        unit = timedelta(**{f"{name}s": 1})
        if age >= 2 * unit:
            return f"{count(age // unit, name)} ago"
    return "just now"
