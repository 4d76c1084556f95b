"""Small dbt projects on DuckDB, built by real dbt.

    project = make_project(tmp_path, {"models/orders.sql": "select ..."}, sql="create schema raw; ...")
    project.dbt("build")
    with project.session() as session: ...

A dbt command takes seconds. Build with `built_once` in a session fixture, and `copy` it for each test.
"""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import duckdb

from rootcase.cases.models.case import DbtOptions
from rootcase.config.settings import load_settings
from rootcase.warehouse.dbt.project import load_project
from support.forking import Forking

_DBT = Forking("dbt")
PROJECT = "name: {name}\nprofile: {name}\n"
PROFILES = """\
{name}:
  target: dev
  outputs:
    dev: {{type: duckdb, path: {name}.duckdb, threads: 1}}
"""


@dataclass(frozen=True)
class DbtProject:
    root: Path
    name: str = "shop"

    @property
    def database(self):
        return self.root / f"{self.name}.duckdb"

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")

    def sql(self, statements):
        """Change the warehouse, as a loader would. Returns the last statement's rows."""
        with self.writer() as connection:
            return connection.execute(statements).fetchall()

    def writer(self, seconds=60):
        """DuckDB opens a file once in a process, so unlike a real loader this waits for any reader."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                return duckdb.connect(self.database)
            except duckdb.ResourceInUseException:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def dbt(self, *arguments, expect=(0, 1), env=None):
        """Run dbt. Its status is 1 when a test fails or a model errors; `expect=0` forbids that."""
        arguments = ("--no-use-colors", *arguments)
        env = {**os.environ, "DO_NOT_TRACK": "1", **(env or {})}
        done = _DBT.run(arguments, self.root, env) or subprocess.run(
            [sys.executable, "-c", "from dbt.cli.main import cli; cli()", *arguments],
            cwd=self.root,
            env=env,
            capture_output=True,
            text=True,
            timeout=600,
        )
        allowed = (expect,) if isinstance(expect, int) else expect
        assert done.returncode in allowed and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def copy(self, destination):
        shutil.copytree(self.root, destination, dirs_exist_ok=True)
        return DbtProject(Path(destination), self.name)

    def load(self, **options):
        return load_project(self.root, DbtOptions(**options))

    def session(self, **options):
        from rootcase.warehouse.session import open_session

        return open_session(load_settings(self.root), DbtOptions(**options))


def make_project(root, files, sql="", name="shop"):
    """Write the files, with a dbt_project.yml and profiles.yml unless given, and run `sql`."""
    project = DbtProject(Path(root), name)
    defaults = {"dbt_project.yml": PROJECT.format(name=name), "profiles.yml": PROFILES.format(name=name)}
    project.write(defaults | files)
    if sql:
        project.sql(sql)
    return project
