"""Speed, measured.

Each module of `TIMED` has a `run(folder)` that returns a `Measurement`. Each of `COMPARED` has a
`compare(workbench)` that returns `Ratio`s, and they share the projects that the workbench builds.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from statistics import median

from rootcase.errors import UserError

TIMED = ("column_lineage", "patrol", "inbox")
COMPARED = ("investigate", "baseline", "check", "wide", "rows", "models", "webhook", "invariants", "storm")
BENCHMARKS = (*TIMED, *COMPARED)

Figures = dict[str, int | float]


class WrongAnswer(UserError):
    """The work was not done right, so its time means nothing."""


@dataclass(frozen=True)
class Measurement:
    what: str
    runs: list[float]
    """Seconds by the clock, for each run."""
    target_seconds: float
    figures: Figures
    """The size of the work, and whatever else helps to judge the time."""

    @property
    def met(self) -> bool:
        return median(self.runs) < self.target_seconds


@dataclass(frozen=True)
class Ratio:
    """One piece of work against another, both by the clock and in the same run."""

    what: str
    seconds: float
    against: str
    against_seconds: float
    at_most: float
    figures: Figures = field(default_factory=dict)
    limits: dict[str, bool] = field(default_factory=dict)
    """What else the target asks for, and whether it held."""

    @property
    def ratio(self) -> float:
        return self.seconds / self.against_seconds

    @property
    def met(self) -> bool:
        return self.ratio <= self.at_most and all(self.limits.values())


@dataclass(frozen=True)
class Result:
    name: str
    measurement: Measurement | Ratio
    load_average: float | None
    """Over the last minute, as the benchmark ended. Windows has none."""


def run_benchmarks(only: Sequence[str], on_start: Callable[[str], None]) -> Iterator[Result]:
    if unknown := [name for name in only if name not in BENCHMARKS]:
        raise UserError(f"There is no benchmark `{unknown[0]}`.", f"Choose from: {', '.join(BENCHMARKS)}.")
    from rootcase.scenarios.benchmark.workbench import Workbench

    with tempfile.TemporaryDirectory(prefix="rootcase-bench-") as folder:
        workbench = Workbench(Path(folder))
        for name in dict.fromkeys(only or BENCHMARKS):
            on_start(name)
            module = import_module(f"{__name__}.{name}")
            found = module.compare(workbench) if name in COMPARED else [module.run(workbench.place(name))]
            load = os.getloadavg()[0] if hasattr(os, "getloadavg") else None
            yield from (Result(name, each, load) for each in found)
