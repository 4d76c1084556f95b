"""The one folder in which a project's copy is changed and built.

dbt's partial parse remembers absolute paths, so every build happens here and results are copied out.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.wording import listed
from rootcase.errors import UserError
from rootcase.scenarios.injector.change import TRUTH_FILE
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import load_target
from rootcase.warehouse.dbt.project import load_project

_FLAGS = (
    *("--profiles-dir", ".", "--project-dir", ".", "--target-path", "target", "--log-path", "logs"),
    *("--threads", "1", "--log-level", "none", "--log-level-file", "none", "--no-version-check"),
)
# dbt's own variables, which describe the original project and not its copy.
_OVERRIDES = {
    prefix + name
    for prefix in ("DBT_", "DBT_ENGINE_")
    for name in ("PROFILE", "TARGET", "STATE", "DEFER", "FULL_REFRESH", "FAIL_FAST", "WRITE_JSON")
}
_UNTRACKED = ("target/", "logs/", ".rootcase/", ".user.yml", "*.duckdb", "*.wal", TRUTH_FILE)
_DISPOSABLE = ("run", "partial_parse.msgpack", "graph.gpickle", "graph_summary.json")
_FIRST_COMMIT = "2025-01-01T09:00:00+00:00"


class DbtError(UserError):
    """dbt stopped before it ran any node."""


def options_for(folder: Path) -> DbtOptions:
    return DbtOptions(profiles_dir=str(folder), target_path="target")


def copy_environment() -> dict[str, str]:
    """The environment, without what would point a copy at the original's warehouse or home."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _OVERRIDES and not name.startswith(("ROOTCASE_", "GIT_"))
    }


def read_project(folder: Path) -> Project:
    return load_project(folder, options_for(folder), copy_environment())


def warehouse_of(project: Project) -> Path:
    return load_target(project, options_for(project.root), copy_environment()).path


def connect(path: Path, *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """One thread keeps the order of rows, and so every choice, the same from run to run."""
    return duckdb.connect(path, read_only, config={"threads": 1})


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._dbt = subprocess.Popen(
            [sys.executable, "-P", "-m", "rootcase.scenarios.injector.dbt_worker"],
            env=copy_environment() | {"DO_NOT_TRACK": "1", "PYTHONUTF8": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
        )

    def close(self) -> None:
        self._dbt.kill()
        self._dbt.communicate()

    def dbt(self, *command: str) -> list[str]:
        """Run a command, and return the unique ids that failed or errored."""
        assert self._dbt.stdin and self._dbt.stdout
        results = self.folder / "target" / "run_results.json"
        results.unlink(missing_ok=True)
        request = {"folder": str(self.folder), "arguments": [*command, *_FLAGS]}
        print(json.dumps(request), file=self._dbt.stdin, flush=True)
        answer = self._dbt.stdout.readline()
        if not answer:
            raise UserError(f"dbt exited during `dbt {command[0]}`.", "Check the project with `dbt build`.")
        if error := json.loads(answer)["error"]:
            raise DbtError(f"`dbt {command[0]}` could not run on the project's copy. It said:\n{error}")
        nodes = json.loads(results.read_bytes())["results"] if results.exists() else []
        return sorted(node["unique_id"] for node in nodes if node["status"] in ("fail", "error"))

    def build_green(self, when: str) -> None:
        if failed := self.dbt("build"):
            raise UserError(
                f"The project does not build green {when}: {listed(failed)} failed.",
                "Faults can only be injected into a project whose checks pass.",
            )

    def save(self, copy: Path) -> Path:
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.folder, copy)
        return copy

    def restore(self, copy: Path) -> None:
        shutil.rmtree(self.folder)
        shutil.copytree(copy, self.folder)

    def publish(self, destination: Path, saved: Path | None = None) -> None:
        """Copy the project or a saved copy out, whole or not at all, without what dbt can make again."""
        partial = destination.with_name(f".{destination.name}.{self._dbt.pid}")
        folder = saved or self.folder
        shutil.copytree(
            folder, partial, ignore=lambda at, _: _DISPOSABLE if Path(at) == folder / "target" else ()
        )
        try:
            partial.rename(destination)
        except OSError:
            shutil.rmtree(partial)
            if not destination.is_dir():  # Another job may have published the same healthy build.
                raise

    def read(self, path: str) -> str:
        return (self.folder / path).read_text(encoding="utf-8-sig")

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text, encoding="utf-8")

    def commit(self, path: str) -> None:
        _git(self.folder, "add", "--force", "--", path)  # The project's .gitignore may list its seeds.
        _git(self.folder, "commit", "--allow-empty", "--message", f"Update {Path(path).stem}", "--", path)


def start_history(folder: Path) -> None:
    """Make the project as it stands the first commit of a new repository."""
    shutil.rmtree(folder / ".git", ignore_errors=True)
    _git(folder, "init", "--template=", "--initial-branch=main")
    (folder / ".git" / "info").mkdir()
    (folder / ".git" / "info" / "exclude").write_text("\n".join(_UNTRACKED) + "\n", encoding="utf-8")
    _git(folder, "add", "--all")
    _git(folder, "commit", "--message", "Start the project", when=_FIRST_COMMIT)


def _git(folder: Path, *arguments: str, when: str = "") -> None:
    who = {"NAME": "Analytics Engineering", "EMAIL": "analytics@example.com", "DATE": when}
    env = copy_environment() | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    env |= {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in who.items() if v}
    command = ["git", "--literal-pathspecs", "-c", "maintenance.auto=false", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"`git {arguments[0]}` failed in the project's copy: {done.stderr.strip()}")
