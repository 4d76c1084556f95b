"""The case store, in the home folder or in PostgreSQL."""

import os

from rootcase.cases.models.case import OPEN
from rootcase.cases.store import FILE_NAME, shared_database
from rootcase.cases.store.databases.protocol import Database
from rootcase.cases.store.migrations import schema_version
from rootcase.cases.wording import count
from rootcase.errors import UserError
from rootcase.starter.doctor.parts import Health, Setup


def store(setup: Setup) -> Health:
    database = shared_database(setup.settings)
    return _shared(setup, database) if database else _file(setup)


def _file(setup: Setup) -> Health:
    home = setup.settings.home
    path = home / FILE_NAME
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)) or (
        path.exists() and not os.access(path, os.W_OK)
    ):
        raise UserError(f"Cannot write to {path}.", "Set ROOTCASE_HOME to a folder that you can write to.")
    if setup.store is None:
        return Health("ok", f"The next command will {'upgrade' if path.exists() else 'create'} {path}.")
    with setup.store.read() as connection:
        if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise UserError(
                f"{path} is damaged.", "Restore it from a backup, or delete it to start with no cases."
            )
    return Health("ok", f"{path} has {count(len(setup.store.list(OPEN)), 'open case')}.")


def _shared(setup: Setup, database: Database) -> Health:
    settings = setup.settings
    with database.connect() as connection:
        read_only, may_create = connection.execute(
            "SELECT current_setting('transaction_read_only') = 'on', coalesce("
            " (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = ?),"
            " has_database_privilege(current_database(), 'CREATE'))",
            (settings.store.schema_name,),
        ).fetchone()
        made = schema_version(database, connection) > 0
    if read_only:
        raise UserError(f"{database.name} is read-only.", "Point ROOTCASE_STORE_URL at the primary server.")
    if setup.store:
        detail = f"{database.name} has {count(len(setup.store.list(OPEN)), 'open case')}."
    elif may_create:
        detail = f"The next command will {'upgrade' if made else 'create'} the tables in {database.name}."
    else:
        raise UserError(
            f"The user may not create tables in {database.name}.",
            "Grant it CREATE on the database, or make it the owner of the schema.",
        )
    if not made and (path := settings.home / FILE_NAME).exists():
        return Health(
            "warning", f"{detail} {path} is not read.", "Run `rootcase store copy` to keep its cases."
        )
    if not settings.temporal.address:
        fix = "Set TEMPORAL_ADDRESS before a second machine uses this store."
        return Health("warning", f"{detail} Temporal is embedded, so each home has its own.", fix)
    return Health("ok", detail)
