"""Built copies of the demo project. dbt runs once for each state, and again only when the demo changes."""

import hashlib
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.baseline.records import Baseline
from rootcase.scenarios import stage
from rootcase.scenarios.catalog import get_scenario
from rootcase.warehouse.dbt.results import load_run
from rootcase.warehouse.session import open_session

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".pytest_cache" / "demo"


def copy_healthy(folder):
    """Fill `folder` with the demo project, its history loaded and built green."""
    return _copy(_cached("prepared", stage.prepare), folder)


def copy_scenario(name, folder):
    """Fill `folder` with the demo project as the scenario leaves it, playbook included."""
    scenario = get_scenario(name)
    built = _cached(name, lambda path: stage.play(copy_healthy(path), scenario), scenario.folder)
    return _copy(built, folder)


def copy_baseline(folder):
    """Give the project in `folder` the baseline of the healthy build, as `rootcase demo` does."""
    recorded = _cached("baseline", _record, *(ROOT / name for name in ("cases", "proof", "warehouse")))
    _copy(load_settings(recorded, env={}).home, load_settings(folder, env={}).home)
    return folder


def _record(folder):
    settings = load_settings(copy_healthy(folder), env={})
    with open_session(settings, DbtOptions()) as session:
        record_baseline(session, load_run(session.project), Baseline(Store(settings.home)))


def _copy(built, folder):
    shutil.copytree(built, folder, dirs_exist_ok=True)
    return folder


def _cached(name, build, *inputs):
    folder = CACHE / f"{name}-{_digest(*inputs)}"
    done = folder.with_suffix(".done")
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not done.exists():
            for outdated in CACHE.glob(f"{name}-*.done"):
                outdated.unlink()
                shutil.rmtree(outdated.with_suffix(""), ignore_errors=True)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            done.touch()
    return folder


def _digest(*folders):
    files = [path for folder in (ROOT / "warehouse" / "demo", *folders) for path in folder.rglob("*")]
    files += [ROOT / "scenarios" / name for name in ("catalog.py", "faults.py", "stage.py")]
    digest = hashlib.sha256(str([sys.version, *map(version, ("dbt-core", "dbt-duckdb", "duckdb"))]).encode())
    for path in sorted(files):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(ROOT).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:12]
