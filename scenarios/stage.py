"""Sets a scenario up: a healthy build, new days of data, a fault, and the build that trips on it.

Each step checks its own outcome, so a scenario that has stopped working is an error, not a quiet pass.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from rootcase.errors import UserError
from rootcase.scenarios.catalog import Scenario
from rootcase.scenarios.faults import apply_fault, remove_fault
from rootcase.warehouse.demo import generator
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE, Build, create_project, require_dbt, run_dbt

NEW_DAYS = 3

OnStep = Callable[[str], None]
"""Is told, in a sentence, what a step has done."""


def _quiet(_: str) -> None:
    pass


def stage(
    folder: Path,
    scenario: Scenario,
    *,
    scale: int = 1,
    seed: int = generator.DEFAULT_SEED,
    playbook: bool = True,
    on_step: OnStep = _quiet,
    on_healthy: Callable[[Path], None] | None = None,
) -> Build:
    """Play a scenario in a new folder. `on_healthy` is the moment to record a baseline."""
    prepare(folder, scale=scale, seed=seed, on_step=on_step)
    if on_healthy:
        on_healthy(folder)
    return play(folder, scenario, playbook=playbook, on_step=on_step)


def prepare(
    folder: Path, *, scale: int = 1, seed: int = generator.DEFAULT_SEED, on_step: OnStep = _quiet
) -> Build:
    """Create the project, load its history and build it green."""
    require_dbt()
    create_project(folder)
    rows = generator.load(folder / WAREHOUSE_FILE, generator.HISTORY, scale, seed)
    on_step(f"Loaded {len(generator.HISTORY)} days of history: {rows:,} raw rows.")
    return build_green(folder, on_step)


def play(folder: Path, scenario: Scenario, *, playbook: bool = True, on_step: OnStep = _quiet) -> Build:
    """On a prepared project, let new days arrive with the scenario's fault in them, and build."""
    if playbook and scenario.playbook.exists():
        (folder / "playbooks").mkdir(exist_ok=True)
        shutil.copyfile(scenario.playbook, folder / "playbooks" / f"{scenario.name}.yml")
    days = generator.load_next(folder / WAREHOUSE_FILE, NEW_DAYS)
    first, last = generator.date_of(days[0]), generator.date_of(days[-1])
    on_step(f"Loaded {len(days)} new days: {first} to {last}.")
    if scenario.fault is None:
        return build_green(folder, on_step)
    apply_fault(folder, scenario.fault, first)
    on_step(f"Applied the fault: {scenario.title}.")
    build = run_dbt(folder, "build")
    if scenario.check not in build.failed:
        raise UserError(
            f"The scenario {scenario.name} should fail {scenario.check}, but did not. "
            f"dbt said:\n{build.output}"
        )
    on_step(f"dbt build failed {', '.join(sorted(build.failed))} and skipped {len(build.skipped)} nodes.")
    return build


def undo(folder: Path, on_step: OnStep = _quiet) -> Build:
    """Take the fault out and build green again. The new days stay."""
    remove_fault(folder)
    on_step("Removed the fault.")
    return build_green(folder, on_step)


def build_green(folder: Path, on_step: OnStep = _quiet) -> Build:
    build = run_dbt(folder, "build")
    if build.failed or build.skipped or not build.passed:
        raise UserError(f"The demo project should build green, but did not. dbt said:\n{build.output}")
    on_step(f"dbt build is green: {len(build.passed)} seeds, models and tests.")
    return build
