"""The case store in each database that can hold it."""

import secrets

from rootcase.cases.store import open_store
from rootcase.config.settings import load_settings


def shared_env(server):
    """The variables of a new, empty store."""
    return {"ROOTCASE_STORE_URL": server.url(), "ROOTCASE_STORE_SCHEMA": f"store_{secrets.token_hex(6)}"}


def store_at(folder, env):
    return open_store(load_settings(folder, env))
