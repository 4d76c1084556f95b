"""Speed, measured. Each module of `BENCHMARKS` has a `run(folder)` that returns a `Measurement`."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from rootcase.cases.errors import UserError

BENCHMARKS = ("column_lineage", "patrol", "inbox")


@dataclass(frozen=True)
class Measurement:
    what: str
    runs: list[float]
    """Seconds by the clock, for each run."""
    target_seconds: float
    figures: dict[str, int | float]
    """The size of the work, and whatever else helps to judge the time."""


@dataclass(frozen=True)
class Result:
    name: str
    measurement: Measurement
    load_average: float | None
    """Over the last minute, as the benchmark ended. Windows has none."""


def run_benchmarks(only: Sequence[str], on_start: Callable[[str], None]) -> Iterator[Result]:
    if unknown := [name for name in only if name not in BENCHMARKS]:
        raise UserError(f"There is no benchmark `{unknown[0]}`.", f"Choose from: {', '.join(BENCHMARKS)}.")
    for name in dict.fromkeys(only or BENCHMARKS):
        on_start(name)
        with tempfile.TemporaryDirectory(prefix="rootcase-bench-") as folder:
            measurement = import_module(f"{__name__}.{name}").run(Path(folder))
        yield Result(name, measurement, os.getloadavg()[0] if hasattr(os, "getloadavg") else None)
