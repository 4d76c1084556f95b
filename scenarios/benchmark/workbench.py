"""The projects that the benchmarks share. Each is built, and each command timed, once."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rootcase.cases.store import Store
from rootcase.scenarios import stage
from rootcase.scenarios.benchmark import Figures, WrongAnswer, package
from rootcase.scenarios.benchmark.command import Ran, Stopwatch, Time, rootcase
from rootcase.scenarios.catalog import DEFAULT_SCENARIO, get_scenario
from rootcase.warehouse.demo import generator
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE, create_project, require_dbt, run_dbt

LARGE_SCALE = 105
"""About 9.6 million raw rows."""
SMALL_SCALE = 10
LONG_HISTORY = 10 * len(generator.HISTORY)
"""In days."""


class Investigated(NamedTuple):
    ran: Ran
    phases: Figures
    """Counted from the command's start. The finding is its sentence and grade, as the command prints them."""


@dataclass
class Demo:
    """A project after the build that its fault fails."""

    folder: Path
    raw_rows: int
    expected: list[tuple[str, str, str]]
    green_build: Time
    run_and_test: Time
    baseline: Ran
    renewed: Ran | None
    """`baseline` again, after a day of new rows."""
    home: Path
    """Holds the baseline and nothing else."""

    def fresh_home(self) -> Path:
        copy = Path(tempfile.mkdtemp(dir=self.home.parent)) / "home"
        shutil.copytree(self.home, copy)
        return copy

    def investigate(self, *, traced: bool = False) -> Investigated:
        """From nothing running: the time includes Python's and Temporal's start."""
        home = self.fresh_home()
        ran = rootcase(self.folder, "investigate", home, traced=traced)
        found = [(c["asset"], c["kind"], c["grade"]) for i in ran.answer["incidents"] for c in i["causes"]]
        if found != self.expected:
            raise WrongAnswer(f"`investigate` found {found}, and not {self.expected}.")
        [case] = Store(home).list()
        phases = {
            "seconds_to_intake": ran.printed["intake"],
            "seconds_to_finding": ran.printed["verification"],
            "seconds_to_filed": ran.printed["write-back"],
            "seconds_to_exit": round(ran.time.seconds, 2),
            "queries_to_finding": case.cost.investigation_queries,
            "round_trips_to_finding": case.cost.round_trips,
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
    _demos: dict[tuple[int, int], Demo] = field(default_factory=dict)

    def place(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))

    def demo(self, scale: int = 1, days: int = len(generator.HISTORY)) -> Demo:
        if (scale, days) not in self._demos:
            self._demos[scale, days] = self.build(scale, days=days)
        return self._demos[scale, days]

    def build(
        self, scale: int, extend: Callable[[Path], None] | None = None, days: int = len(generator.HISTORY)
    ) -> Demo:
        folder = self.place("demo") / "project"
        create_project(folder)
        if extend:
            extend(folder)
        demo = _healthy(
            folder, generator.load(folder / WAREHOUSE_FILE, range(days), scale), expected_causes()
        )
        if scale == self.large_scale:
            later = shutil.copytree(folder, self.place("later") / "project")
            generator.load_next(later / WAREHOUSE_FILE, 1)
            demo.renewed = rootcase(later, "baseline", demo.fresh_home())
        stage.play(folder, get_scenario(DEFAULT_SCENARIO))
        return demo

    def package(self) -> Demo:
        package.create(folder := self.place("package") / "project")
        demo = _healthy(folder, package.ENTITIES * package.ROWS, [package.CAUSE])
        package.spoil(folder)
        run_dbt(folder, "build")
        return demo


def _healthy(folder: Path, rows: int, expected: list[tuple[str, str, str]]) -> Demo:
    """dbt is timed with its parse cache warm."""
    require_dbt()
    run_dbt(folder, "seed")
    watch = Stopwatch()
    built = stage.build_green(folder)
    green, home = watch.read(), folder.parent / "home"
    watch = Stopwatch()
    if run_dbt(folder, "run").failed or run_dbt(folder, "test").failed:
        raise WrongAnswer("dbt failed on the healthy project.")
    again = watch.read()
    baseline = rootcase(folder, "baseline", home)
    recorded = baseline.answer
    if recorded["left_out"] or len(recorded["assets"]) < len(built.passed) or not recorded["invariants"]:
        raise WrongAnswer(f"`baseline` did not record the whole project: {recorded['left_out']}.")
    return Demo(folder, rows, expected, green, again, baseline, None, home)


def expected_causes() -> list[tuple[str, str, str]]:
    return [(cause.asset, cause.kind, cause.grade) for cause in get_scenario(DEFAULT_SCENARIO).causes]
