"""An open connection, and the ways in which a statement can go unanswered."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Protocol

from rootcase.config.discovery import names_in
from rootcase.warehouse.drivers.adapter import Adapter, Answer, Request

_ADAPTERS = "rootcase.warehouse.adapters"


class Failed(Exception):
    """The warehouse's error, as `Kind Error: words`. It is not masked."""


class Untranslated(Failed):
    """The engine's own SQL does not run on this warehouse."""


class Denied(Failed):
    """The profile's user lacks a grant."""


class Declined(Exception):
    """The statement got no answer, which says nothing of the data. The words are ours, and hold no value."""


class OverBudget(Declined):
    def __init__(self) -> None:
        super().__init__("The query would read more than is left of `search.max_gigabytes`.")


class TimedOut(Declined):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"The query ran for over {seconds:g} s (`warehouse.query_timeout_seconds`).")


class NeedsFilter(Failed):
    def __init__(self, table: str, column: str) -> None:
        super().__init__(f"Binder Error: {table} requires a filter on {column}.")
        self.table, self.column = table, column


class Driver(Protocol):
    one_state: bool
    """Whether all of its answers are of the same state of the warehouse."""
    lanes: int
    """How many threads may be in `run` at once."""

    def run(self, request: Request, cancelled: Callable[[], bool]) -> Answer: ...

    def confirm(self) -> None:
        """Raises `WarehouseChanged` if what was read may no longer be of that one state."""

    def close(self) -> None: ...


def supported() -> list[str]:
    return names_in(_ADAPTERS)


@cache
def adapter_of(name: str) -> Adapter | None:
    """By dbt's name for it."""
    return import_module(f"{_ADAPTERS}.{name}").ADAPTER if name in supported() else None
