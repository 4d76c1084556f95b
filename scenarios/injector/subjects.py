"""The projects that faults are injected into: how each gets its history, and then its new data."""

import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import duckdb
import yaml

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.wording import listed
from rootcase.errors import UserError
from rootcase.scenarios.injector.bench import Bench, connect, read_project, warehouse_of
from rootcase.scenarios.injector.site import Form
from rootcase.scenarios.injector.survey import Table, family, feeds, one, raw_tables
from rootcase.scenarios.injector.valid import restaurant, wholesale
from rootcase.scenarios.tpch import builder as tpch_builder
from rootcase.scenarios.tpch import generator as tpch_generator
from rootcase.warehouse.dbt.config import read_project_file
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import load_target
from rootcase.warehouse.demo import builder, generator
from rootcase.warehouse.sql.text import literal

MAX_WAREHOUSE_BYTES = 512 * 1024 * 1024
HELD_BACK = 0.1
KEEP_MARKER = ".rootcase-eval"
_NOT_COPIED = (".git", ".rootcase", "target", "logs", "node_modules", "profiles.yml", "*.duckdb", "*.wal")


class Subject(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def forms(self) -> Mapping[str, tuple[Form, ...]]:
        """By kind, the valid changes that take a knowledge of its business."""

    def create(self, bench: Bench) -> None:
        """Put the project and its history on the bench, ready for the healthy build."""

    def advance(self, bench: Bench) -> None:
        """Let new data arrive."""


@dataclass(frozen=True)
class Generated:
    name: str
    create_project: Callable[[Path], object]
    warehouse: str
    load: Callable[[Path], object]
    load_next: Callable[[Path], object]
    forms: Mapping[str, tuple[Form, ...]]
    files: Mapping[str, str]
    """More models and tests, each of which assumes something that the business may outgrow."""

    def create(self, bench: Bench) -> None:
        self.create_project(bench.folder)
        for path, text in self.files.items():
            bench.write(path, text)
        # With DuckDB's usual block size, most of each incident's file would be empty.
        with duckdb.connect() as db:
            db.execute(f"attach {literal(str(bench.folder / self.warehouse))} (block_size 16384)")
        self.load(bench.folder / self.warehouse)

    def advance(self, bench: Bench) -> None:
        self.load_next(bench.folder / self.warehouse)


def bundled() -> list[Subject]:
    return [
        Generated(
            "demo",
            builder.create_project,
            builder.WAREHOUSE_FILE,
            lambda path: generator.load(path, range(35)),
            lambda path: generator.load_next(path, 4),
            restaurant.FORMS,
            restaurant.FILES,
        ),
        Generated(
            "tpch",
            tpch_builder.create_project,
            tpch_builder.WAREHOUSE_FILE,
            tpch_generator.load,
            lambda path: tpch_generator.load_next(path, 90),
            wholesale.FORMS,
            wholesale.FILES,
        ),
    ]


def seed_text(db: duckdb.DuckDBPyConnection, table: Table, scratch: Path) -> str:
    db.execute(f"copy {table.sql} to {literal(str(scratch))} (format csv, header)")
    return scratch.read_text(encoding="utf-8")


class Copied:
    """A user's project. Its newest rows are held back from the healthy build, and arrive afterwards."""

    def __init__(self, root: Path) -> None:
        self._root = root.expanduser().resolve()
        self.forms: Mapping[str, tuple[Form, ...]] = {}
        self._config = read_project_file(self._root)
        if not self._config:
            raise UserError(
                f"There is no dbt project in {self._root}: it has no dbt_project.yml.",
                "Faults are injected into a copy of a checkout. Name one with --project DIR.",
            )
        self.name = re.sub(r"\W", "_", str(self._config.get("name") or self._root.name))
        bare = Project(self.name, self._root, self._root / "target", "", {})
        self._target = load_target(bare, DbtOptions())
        if self._target.attach or not self._target.is_local:
            raise UserError(
                f"The target `{self._target.name}` attaches other databases, which cannot be copied.",
                "Evaluate a target that is one DuckDB file.",
            )
        if self._target.path.exists() and self._target.path.stat().st_size > MAX_WAREHOUSE_BYTES:
            raise UserError(
                f"{self._target.path} is over {MAX_WAREHOUSE_BYTES >> 20} MB, and each incident is a copy.",
                "Evaluate a target that holds a sample of the data.",
            )

    def create(self, bench: Bench) -> None:
        self._copy(bench)
        bench.dbt("parse")
        project = read_project(bench.folder)
        if external := [node.name for node in project.nodes.values() if node.materialized == "external"]:
            raise UserError(
                f"A copy of the project could overwrite the files of the external models {listed(external)}.",
                "Evaluate a project without them.",
            )
        bench.build_green("as it is")
        whole = self._whole(bench)
        whole.mkdir()
        shutil.copy(warehouse_of(project), whole / "whole")
        with connect(warehouse_of(project)) as db:
            tables = raw_tables(db, project)
            self._hold_back(db, tables)
            for table in (table for table in tables if table.file):
                bench.write(str(table.file), seed_text(db, table, whole / "seed"))
            for node in project.nodes.values():
                if node.relation and node.materialized in ("incremental", "snapshot"):
                    db.execute(f"drop table if exists {node.relation.sql}")

    def advance(self, bench: Bench) -> None:
        project, whole = read_project(bench.folder), self._whole(bench)
        with connect(warehouse_of(project)) as db:
            db.execute(f"attach {literal(str(whole / 'whole'))} as whole_warehouse (read_only)")
            for table in raw_tables(db, project):
                original = f"whole_warehouse.{table.sql.partition('.')[2]}"
                db.execute(
                    f"insert into {table.sql} from {original} except all from {table.sql} order by all"
                )
                if table.file and (text := seed_text(db, table, whole / "seed")) != bench.read(table.file):
                    bench.write(table.file, text)
                    bench.commit(table.file)

    @staticmethod
    def _whole(bench: Bench) -> Path:
        return bench.folder.with_name("whole")

    def _copy(self, bench: Bench) -> None:
        target, patterns = self._target, shutil.ignore_patterns(*_NOT_COPIED)

        def left_out(folder: str, names: list[str]) -> set[str]:
            marks = ("pyvenv.cfg", KEEP_MARKER)
            apart = {name for name in names if any(Path(folder, name, mark).exists() for mark in marks)}
            top = patterns(folder, names) if Path(folder) == self._root else {".git"}
            return {*apart, *top, *(name for name in names if Path(folder, name) == target.path)}

        shutil.copytree(
            self._root,
            bench.folder,
            ignore=left_out,
            copy_function=shutil.copyfile,
            ignore_dangling_symlinks=True,
        )
        for folder in (bench.folder, *(path for path in bench.folder.rglob("*") if path.is_dir())):
            folder.chmod(0o700)
        file = f"{target.database}.duckdb"
        for suffix in ("", ".wal"):
            if (source := Path(f"{target.path}{suffix}")).exists():
                shutil.copyfile(source, bench.folder / f"{file}{suffix}")
        output = {"type": "duckdb", "path": file, "schema": target.schema, "settings": target.settings}
        outputs = {target.name: output | {"extensions": list(target.extensions)}}
        profile = {str(self._config.get("profile")): {"target": target.name, "outputs": outputs}}
        bench.write("profiles.yml", yaml.safe_dump(profile))

    @staticmethod
    def _hold_back(db: duckdb.DuckDBPyConnection, tables: list[Table]) -> None:
        """Remove the newest rows of each table of events, with all the rows that hang from them."""
        fed = feeds(tables)
        if not fed:
            raise UserError(
                "The project has no source or seed that is a table with rows in its warehouse.",
                "Faults are injected into such tables, so load them first.",
            )
        largest = max(fed, key=lambda table: table.rows)
        timed = [table for table in fed if table.clock and table.rows * 20 >= largest.rows]
        # The first in a chain of events, such as orders above their lines, sets the date for all.
        leaders = [t for t in timed if not any(p in timed and p.rows * 8 > t.rows for _, p in t.links)]
        leader = max(leaders or timed or [largest], key=lambda table: table.rows)
        order = column.sql if (column := leader.clock or leader.key) else "rowid"
        cut = one(db, f"select quantile_disc({order}, {1 - HELD_BACK}) from {leader.sql}")
        for root in dict.fromkeys((leader, *leaders)):
            newest = f"{root.clock.sql if root.clock else order} > {literal(cut)}"
            if one(db, f"select count(*) from {root.sql} where {newest}") < root.rows:
                for table, where in reversed(family(root, newest, tables).items()):
                    db.execute(f"delete from {table.sql} where {where}")
