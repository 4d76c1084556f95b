"""Lends the driver's snapshot to Great Expectations. Its statements pass the same guard as the engine's."""

import warnings
from typing import Any

from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

from rootcase.errors import TransientError
from rootcase.warehouse.adapters.protocol import Declined, Failed

URL = "postgresql+rootcase://"

# GX's own kind of source for PostgreSQL would not take this URL.
warnings.filterwarnings("ignore", "You are using a generic SQLDatasource")


class Borrowed:
    """A connection that its owner closes. It remembers the last error, which GX wraps or drops."""

    failure: Exception | None = None

    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def __getattr__(self, name: str) -> Any:
        return getattr(self.driver.connection, name)

    def close(self) -> None:
        """The transaction is the driver's to end."""

    commit = rollback = close


class ReadOnlyDialect(PGDialect_psycopg):
    supports_statement_cache = False

    def __init__(self, **options: Any) -> None:
        super().__init__(**options | {"use_native_hstore": False})  # type: ignore[no-untyped-call]

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        borrowed = context.root_connection.connection.dbapi_connection
        try:
            borrowed.driver.guarded(statement, lambda: cursor.execute(statement, parameters))
        except (Failed, Declined, TransientError) as error:
            borrowed.failure = error
            raise


registry.register("postgresql.rootcase", __name__, ReadOnlyDialect.__name__)
