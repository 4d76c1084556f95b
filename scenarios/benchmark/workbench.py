"""The demo projects that the benchmarks share. Each is built, and each command timed, once."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rootcase.cases.models.case import now
from rootcase.cases.store import Store
from rootcase.scenarios import stage
from rootcase.scenarios.benchmark import Figures, WrongAnswer
from rootcase.scenarios.benchmark.command import Ran, Stopwatch, Time, rootcase
from rootcase.scenarios.catalog import DEFAULT_SCENARIO, get_scenario
from rootcase.warehouse.demo import generator
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE, create_project, require_dbt, run_dbt

LARGE_SCALE = 105
"""About 9.6 million raw rows."""
SMALL_SCALE = 10


class Investigated(NamedTuple):
    ran: Ran
    phases: Figures
    """Counted from the command's start. Once the incident is filed, the command renews the baseline."""


@dataclass
class Demo:
    """The demo after the build that its default scenario fails."""

    folder: Path
    raw_rows: int
    green_build: Time
    baseline: Ran
    home: Path
    """Holds the baseline and nothing else."""

    def fresh_home(self) -> Path:
        copy = Path(tempfile.mkdtemp(dir=self.home.parent)) / "home"
        shutil.copytree(self.home, copy)
        return copy

    def investigate(self, *, traced: bool = False) -> Investigated:
        """From nothing running: the time includes Python's and Temporal's start."""
        home, started = self.fresh_home(), now()
        ran = rootcase(self.folder, "investigate", home, traced=traced)
        found = [(c["asset"], c["kind"], c["grade"]) for i in ran.answer["incidents"] for c in i["causes"]]
        if found != expected_causes():
            raise WrongAnswer(f"`investigate` found {found}, and not {expected_causes()}.")
        [case] = Store(home).list()
        at = {event.stage: round((event.at - started).total_seconds(), 1) for event in case.timeline}
        phases = {
            "seconds_to_intake": at["intake"],
            "seconds_to_proof": at["verification"],
            "seconds_to_filed": at["write-back"],
            "queries": case.cost.warehouse_queries,
        }
        return Investigated(ran, phases)

    @cached_property
    def investigated(self) -> Investigated:
        return self.investigate()


@dataclass
class Workbench:
    folder: Path
    large_scale: int = LARGE_SCALE
    small_scale: int = SMALL_SCALE
    _demos: dict[int, Demo] = field(default_factory=dict)

    def place(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))

    def demo(self, scale: int = 1) -> Demo:
        if scale not in self._demos:
            self._demos[scale] = self.build(scale)
        return self._demos[scale]

    def build(self, scale: int, extend: Callable[[Path], None] | None = None) -> Demo:
        require_dbt()
        place = self.place("demo")
        folder, home = place / "project", place / "home"
        create_project(folder)
        if extend:
            extend(folder)
        rows = generator.load(folder / WAREHOUSE_FILE, generator.HISTORY, scale)
        if scale == self.large_scale:
            run_dbt(folder, "compile")  # The build that is compared against finds dbt's parse cache warm.
        watch = Stopwatch()
        built = stage.build_green(folder)
        green = watch.read()
        baseline = rootcase(folder, "baseline", home)
        recorded = baseline.answer
        if recorded["left_out"] or len(recorded["assets"]) < len(built.passed) or not recorded["invariants"]:
            raise WrongAnswer(f"`baseline` did not record the whole project: {recorded['left_out']}.")
        stage.play(folder, get_scenario(DEFAULT_SCENARIO))
        return Demo(folder, rows, green, baseline, home)


def expected_causes() -> list[tuple[str, str, str]]:
    return [(cause.asset, cause.kind, cause.grade) for cause in get_scenario(DEFAULT_SCENARIO).causes]
