"""Connections to the store's PostgreSQL, and what their failures mean."""

import logging
import re
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from rootcase.cases.store.databases.protocol import BUSY_SECONDS
from rootcase.errors import StoreUnavailable, TransientError, UserError

MAX_CONNECTIONS = 10
LOOK_SECONDS = 0.5
"""How long the pool is waited for before asking why it has no connection."""
STALLED_SECONDS = 60
"""The server ends a transaction that is silent for this long, so a frozen worker cannot block the rest."""
_DEFAULTS = {
    "application_name": "rootcase",
    "connect_timeout": "5",
    # Without these, a server that vanishes is waited for until the operating system gives up.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
# libpq gives no code for a failure to connect. One that is not listed counts as an outage.
_REFUSED = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied"
    r"|not permitted to log in|invalid \w+ value|certificate|does not support SSL"
)
# A lost connection, a standby, a rollback, a server that is short of something or stopping, an I/O error.
_OUTAGES = ("08", "25", "40", "53", "55", "57", "58")
_FIXES = {
    "42501": "Grant the user CREATE on the database, or make it the owner of the schema and its tables.",
    "42P01": "Its tables are gone. Restore them, or restart Rootcase with an empty schema.",
    "42P07": "Set ROOTCASE_STORE_SCHEMA to a schema that holds nothing else.",
    "54000": "A URN or an id is too long for PostgreSQL to index. Keep each under 800 bytes.",
}
Raw = psycopg.Connection[tuple[Any, ...]]

# Its warnings repeat, less clearly, the errors that are raised here.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class Pool:
    def __init__(self, url: str, schema: str) -> None:
        parameters = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        place = ":".join(parameters[key] for key in ("host", "port") if key in parameters)
        self.name = f"postgresql://{place}/{parameters.get('dbname', '')} (schema {schema})"
        self._options: dict[str, Any] = {
            "autocommit": True,
            "cursor_factory": psycopg.RawCursor,
            **parameters,
        }
        self._set_up = partial(_set_up, self.name, schema)
        self._pool: ConnectionPool[Raw] = ConnectionPool(
            kwargs=self._options,
            configure=self._set_up,
            check=ConnectionPool.check_connection,
            min_size=0,
            max_size=MAX_CONNECTIONS,
            reconnect_timeout=0,
            open=True,
        )
        weakref.finalize(self, self._pool.close, timeout=0)

    @contextmanager
    def connection(self) -> Iterator[Raw]:
        raw = self._borrow()
        try:
            yield raw
        finally:
            self._pool.putconn(raw)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            # The primary message has none of the values that the detail quotes.
            said, code = error.diag.message_primary or _first_line(error), error.sqlstate or ""
            if code in _FIXES:
                raise UserError(f"Cannot use the case store {self.name}: {said}.", _FIXES[code]) from None
            if code == "55P03":
                raise TransientError(f"Another process keeps the case store {self.name} locked.") from None
            if code.startswith(_OUTAGES) or isinstance(error, psycopg.OperationalError):
                raise StoreUnavailable(f"The case store {self.name} is unavailable: {said}.") from None
            raise

    def _borrow(self) -> Raw:
        deadline = time.monotonic() + BUSY_SECONDS
        while time.monotonic() < deadline:
            try:
                return self._pool.getconn(LOOK_SECONDS)
            except PoolTimeout:
                self._raise_if_unreachable()
                self._pool.check()  # After a restart of the server, all the idle ones are dead.
        raise TransientError(f"All {MAX_CONNECTIONS} connections to the case store {self.name} are busy.")

    def _raise_if_unreachable(self) -> None:
        """The pool connects in threads of its own, where a wrong password only looks like a wait."""
        try:
            raw = psycopg.connect(**self._options)
        except psycopg.Error as error:
            said = _first_line(error)
            if _REFUSED.search(said) or isinstance(error, psycopg.ProgrammingError):
                raise UserError(
                    f"Cannot use the case store {self.name}: {said}.",
                    "Check ROOTCASE_STORE_URL. Its user and its database must exist.",
                ) from None
            raise StoreUnavailable(f"The case store {self.name} is unavailable: {said}.") from None
        with self.explained(), raw:
            self._set_up(raw)


def _set_up(name: str, schema: str, raw: Raw) -> None:
    if (encoding := raw.info.parameter_status("server_encoding")) != "UTF8":
        raise UserError(
            f"Cannot use the case store {name}: its encoding is {encoding}.",
            "Create the database with ENCODING 'UTF8'.",
        )
    raw.execute(
        f'SET search_path = "{schema}"; SET lock_timeout = {BUSY_SECONDS * 1000:.0f};'
        f" SET idle_in_transaction_session_timeout = {STALLED_SECONDS * 1000};"
        # A writer must see what was committed while it waited for the lock.
        " SET default_transaction_isolation = 'read committed'"
    )


def _parse(url: str) -> dict[str, str]:
    """Refuses, without quoting it, any URL whose password libpq could take for a host or a database."""
    try:
        found = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        found = {}
    plain = re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", url)
    if not (found and plain and re.fullmatch(r"[\d,]*", found.get("port", ""))):
        raise UserError(
            "ROOTCASE_STORE_URL is not valid.",
            "Write it as postgresql://user:password@host:5432/database, with any @, / or % in the user"
            " or the password as %40, %2F or %25.",
        )
    return found


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
