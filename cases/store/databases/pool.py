"""Connections to the store's PostgreSQL, and what their failures mean.

psycopg_pool connects in threads of its own, so its caller would wait out a timeout and never learn that
the password is wrong. This pool connects in the caller's thread.
"""

import re
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from rootcase.cases.store.databases.protocol import BUSY_SECONDS
from rootcase.errors import StoreUnavailable, TransientError, UserError

MAX_CONNECTIONS = 10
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


class Pool:
    def __init__(self, url: str, schema: str) -> None:
        self._parameters = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        self._schema = schema
        place = ":".join(self._parameters[key] for key in ("host", "port") if key in self._parameters)
        self.name = f"postgresql://{place}/{self._parameters.get('dbname', '')} (schema {schema})"
        self._idle: SimpleQueue[Raw] = SimpleQueue()
        self._places = threading.BoundedSemaphore(MAX_CONNECTIONS)
        weakref.finalize(self, _close, self._idle)

    @contextmanager
    def connection(self) -> Iterator[Raw]:
        if not self._places.acquire(timeout=BUSY_SECONDS):
            raise TransientError(f"All {MAX_CONNECTIONS} connections to the case store {self.name} are busy.")
        try:
            raw = self._living() or self._open()
            try:
                yield raw
            finally:
                if raw.info.transaction_status == TransactionStatus.IDLE:
                    self._idle.put(raw)
                else:
                    raw.close()
        finally:
            self._places.release()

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

    def _living(self) -> Raw | None:
        try:
            raw = self._idle.get_nowait()
        except Empty:
            return None
        try:
            raw.execute("", prepare=False)
        except psycopg.Error:
            raw.close()
            _close(self._idle)  # They were to the same server.
            return None
        return raw

    def _open(self) -> Raw:
        try:
            parameters: dict[str, Any] = self._parameters
            raw = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **parameters)
        except psycopg.Error as error:
            said = _first_line(error)
            if _REFUSED.search(said) or isinstance(error, psycopg.ProgrammingError):
                raise UserError(
                    f"Cannot use the case store {self.name}: {said}.",
                    "Check ROOTCASE_STORE_URL. Its user and its database must exist.",
                ) from None
            raise StoreUnavailable(f"The case store {self.name} is unavailable: {said}.") from None
        try:
            if (encoding := raw.info.parameter_status("server_encoding")) != "UTF8":
                raise UserError(
                    f"Cannot use the case store {self.name}: its encoding is {encoding}.",
                    "Create the database with ENCODING 'UTF8'.",
                )
            with self.explained():
                raw.execute(
                    f'SET search_path = "{self._schema}"; SET lock_timeout = {BUSY_SECONDS * 1000:.0f};'
                    f" SET idle_in_transaction_session_timeout = {STALLED_SECONDS * 1000};"
                    # A writer must see what was committed while it waited for the lock.
                    " SET default_transaction_isolation = 'read committed'"
                )
        except BaseException:
            raw.close()
            raise
        return raw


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


def _close(idle: SimpleQueue[Raw]) -> None:
    try:
        while True:
            idle.get_nowait().close()
    except Empty:
        pass
