"""Copies the demo dbt project into a folder and runs dbt on that copy."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from rootcase.errors import UserError

WAREHOUSE_FILE = "restaurant.duckdb"
"""As named in the project's profiles.yml."""

_TEMPLATE = Path(__file__).parent / "project"
# dbt is short-lived and makes many small objects, so collecting them only slows it down.
_DBT = "import gc; gc.disable(); from dbt.cli.main import cli; gc.freeze(); cli()"
_OUTPUT_LINES = 25


@dataclass(frozen=True)
class Build:
    """The outcome of one dbt command. Nodes go by their names."""

    failed: frozenset[str]
    skipped: frozenset[str]
    passed: frozenset[str]
    output: str
    """The end of what dbt printed."""


def create_project(folder: Path, template: Path = _TEMPLATE) -> None:
    """Copy the project into a new or empty folder."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} exists and is not an empty folder.", "Name a new or empty folder.")
        # File by file, since copytree would carry over the modes of a read-only installation.
        for source in template.rglob("*"):
            if source.is_file():
                copy = folder / source.relative_to(template)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
    except OSError as error:
        raise UserError(
            f"Cannot write the demo project to {folder}: {error.strerror}.", "Name another folder."
        ) from error


def require_dbt() -> None:
    try:
        found = all(importlib.util.find_spec(name) for name in ("dbt.cli", "dbt.adapters.duckdb"))
    except ModuleNotFoundError:
        found = False
    if not found:
        raise UserError(
            "The demo needs dbt-core and dbt-duckdb, which are not installed.",
            "Install Rootcase with its `demo` extra.",
        )


def run_dbt(folder: Path, *command: str) -> Build:
    """Run a dbt command that writes run results. A failing test is an outcome, not an error."""
    results = folder / "target" / "run_results.json"
    results.unlink(missing_ok=True)
    env = {name: value for name, value in os.environ.items() if not name.upper().startswith("DBT_")}
    process = subprocess.run(
        [sys.executable, "-P", "-c", _DBT, *command, "--profiles-dir", ".", "--no-use-colors"],
        cwd=folder,
        env=env | {"DO_NOT_TRACK": "1", "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    output = "\n".join(process.stdout.splitlines()[-_OUTPUT_LINES:])
    if process.returncode not in (0, 1) or not results.exists():
        raise UserError(f"`dbt {' '.join(command)}` could not run in {folder}. It said:\n{output}")
    nodes = json.loads(results.read_text(encoding="utf-8"))["results"]

    def named(*statuses: str) -> frozenset[str]:
        return frozenset(name_of(node["unique_id"]) for node in nodes if node["status"] in statuses)

    return Build(named("fail", "error"), named("skipped"), named("pass", "success"), output)


def name_of(unique_id: str) -> str:
    """A model's or test's name, without the package and the hash that ends a generic test's id."""
    parts = unique_id.split(".")
    return parts[2] if len(parts) > 2 else unique_id
