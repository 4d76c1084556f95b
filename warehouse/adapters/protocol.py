"""What a kind of warehouse must do. The engine writes DuckDB's SQL and knows DuckDB's names for types."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from rootcase.config.settings import WarehouseSettings
from rootcase.warehouse.dbt.profile import SUPPORTED, Target


class Failed(Exception):
    """The warehouse's error, as `Kind Error: words`. It is not masked."""


class Declined(Exception):
    """The statement got no answer, which says nothing of the data. The words are ours, and hold no value."""


class Untranslated(Failed):
    """The engine's own SQL could not be put into the warehouse's dialect."""


class Answer(NamedTuple):
    columns: list[str]
    types: list[str]
    rows: list[tuple[Any, ...]]


class Driver(Protocol):
    """One read-only connection, which sees one state of the warehouse until it is closed."""

    system: str
    """OpenTelemetry's name for it."""
    listing: str
    """Selects each relation's database, schema and name in lower case, whether it must be
    described afresh, and the lists of its columns' names and types."""

    def translate(self, sql: str) -> str: ...

    def run(self, translated: str, max_rows: int) -> Answer: ...

    def confirm(self) -> None:
        """Raises `WarehouseChanged` if what was read may no longer be of that one state."""

    def close(self) -> None: ...


def connect(target: Target, settings: WarehouseSettings, on_wait: Callable[[], None] | None = None) -> Driver:
    driver: Driver = import_module(SUPPORTED[target.adapter]).connect(target, settings, on_wait)
    return driver


def timed_out(settings: WarehouseSettings) -> Declined:
    return Declined(
        f"The query ran for over {settings.query_timeout_seconds:g} s (`warehouse.query_timeout_seconds`)."
    )
