"""What differs between warehouses.

This file and each adapter that connects through dbt are also imported by dbt's own Python. So at their top
they import only the standard library, and they keep to Python 3.9.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rootcase.config.settings import WarehouseSettings
    from rootcase.warehouse.dbt.profile import Target
    from rootcase.warehouse.drivers.protocol import Driver

AS_TEXT = "CAST({0} AS VARCHAR)"
MAX_LANES = 8
"""The statements that may run at once."""


class Type(NamedTuple):
    name: str
    """The engine's, which are DuckDB's."""
    read: str = ""
    """Turns a column into a value that can be compared, hashed and cast to text, where it is none."""
    write: str = ""
    """Turns such a value back."""


@dataclass
class Request:
    sql: str
    max_rows: int
    seconds: float
    max_bytes: int
    tag: str
    session: str = ""
    """Differs from one of Rootcase's sessions to the next."""
    cancel: Callable[[], object] | None = None
    """Is called from another thread. `Adapter.execute` replaces dbt's way, which takes a new connection."""


class Answer(NamedTuple):
    columns: list[str]
    types: list[str]
    """As the warehouse writes them."""
    rows: Sequence[Sequence[Any]]
    scanned: int = 0
    """In bytes, where the warehouse says."""


_TYPES = {
    r"(TINYINT|SMALLINT|INTEGER|BIGINT|FLOAT|BOOLEAN|DATE|UUID)": Type(r"\1"),
    r"INT": Type("INTEGER"),
    r"REAL": Type("FLOAT"),
    r"DOUBLE( PRECISION)?": Type("DOUBLE"),
    r"(?:DECIMAL|NUMERIC)\((\d+), ?(\d+)\)": Type(r"DECIMAL(\1,\2)"),
    r"DECIMAL|NUMERIC": Type("DECIMAL"),
    r"(VARCHAR|CHARACTER VARYING|TEXT|STRING)(\(\d+\))?": Type("VARCHAR"),
    r"CHAR(ACTER)?(\(\d+\))?": Type("VARCHAR", AS_TEXT),
    r"TIMESTAMP(\(\d+\))?( WITHOUT TIME ZONE)?": Type("TIMESTAMP"),
    r"TIMESTAMP(\(\d+\))? WITH TIME ZONE": Type("TIMESTAMP WITH TIME ZONE"),
    r"(TIME|INTERVAL)\b[^\[]*": Type(r"\1"),
}
_ERRORS = {
    r"^(Connection\w*|BrokenPipeError|EOFError|TTransportException|\w*TransportError)\b": "lost",
    r"(?i)access denied|permission denied|insufficient.(privileges|permissions)": "Permission",
}


class Adapter:
    dialect: str
    """sqlglot's name for it."""
    system: str
    """OpenTelemetry's."""
    through_dbt = True
    goes_stale = False
    """Whether a connection can miss what others have written since, so that each session needs a new one."""

    # The engine's SQL, in this dialect. sqlglot writes whatever is not named here.
    spellings: dict[str, str | None] = {}
    """Expressions of the engine's, each with its counterpart. None refuses one. See `sql/spelling.py`."""
    casts: dict[str, str] = {}
    types: dict[str, Type] = {}
    """By a pattern for the warehouse's name, in upper case."""
    json_path = '$."{}"'
    backreference = "\\"
    unicode_classes = True
    """Whether its regular expressions know `\\p{L}`."""
    qualify = True
    shares_ctes = False
    """Whether a CTE that is read twice is computed once."""
    merges_by_default = True
    """Whether an incremental model with a `unique_key` and no strategy replaces rows, or only adds them."""
    max_statement = 1_000_000
    """In characters."""
    limit = "{sql}"
    """Cuts a SELECT's result at {rows}, where its cursor cannot."""

    # What it can tell. Each is SQL of its own, in which {relation} is a table as dbt writes it, {catalog} its
    # database and {place} its schema, {name} its bare name, and {database}, {schema} and {table} are strings.
    listing = ""
    """For each column, in order: database, schema, table, whether to describe it afresh, name and type."""
    lists_all = False
    """Whether a relation that is not listed is not there. Else it may only be hidden from this user."""
    describing = ""
    """Names and types of a relation's columns, where a result's own types say too little."""
    writes = ""
    """The table's latest writes, the newest first: microseconds since 1970, version, operation, writer."""
    as_of = ""
    """The table at a {version} from `writes`, or else at a {moment}."""
    grants = ""
    """Makes a role that can only read. It is filled in for each of the project's schemas."""
    errors: dict[str, str] = {}
    """Patterns for its messages, each with `lost`, `timeout`, `budget`, `partition` or a kind of error."""

    def connect(
        self, target: Target, settings: WarehouseSettings, on_wait: Callable[[], None] | None
    ) -> Driver:
        from rootcase.warehouse.drivers.through_dbt import ThroughDbt

        return ThroughDbt(self, target, settings)

    def prepare(self, credentials: Any) -> None:
        """In dbt's Python: adjusts the profile before a connection is opened."""

    def execute(self, handle: Any, request: Request) -> Answer:
        """In dbt's Python: runs a statement on the connection that dbt opened."""
        raise NotImplementedError

    def cast(self, value: str, kind: str) -> str:
        return f"CAST({value} AS {kind})"

    def try_cast(self, value: str, kind: str) -> str:
        return f"TRY_CAST({value} AS {kind})"

    def all_partitions(self, column: str, kind: str) -> str:
        """A filter that keeps every row, for a table that requires one."""
        raise NotImplementedError

    def type_of(self, declared: str) -> Type:
        for pattern, known in (*self.types.items(), *_TYPES.items()):
            if found := re.fullmatch(pattern, declared.upper(), re.DOTALL):
                return Type(found.expand(known.name), known.read, known.write or f"CAST({{0}} AS {declared})")
        return Type(declared.upper(), AS_TEXT, f"CAST({{0}} AS {declared})")

    def meaning(self, message: str) -> tuple[str, re.Match[str] | None]:
        for pattern, kind in (*self.errors.items(), *_ERRORS.items()):
            if found := re.search(pattern, message):
                return kind, found
        return "Execution", None
