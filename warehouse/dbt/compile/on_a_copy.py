"""Runs the user's `dbt compile --full-refresh` on a temporary copy of their project."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.scrub import scrub
from rootcase.cases.store import has_store, open_store
from rootcase.cases.store.tables import compilations
from rootcase.errors import TransientError, UserError
from rootcase.warehouse.dbt.artifacts import MANIFEST
from rootcase.warehouse.dbt.compile.files import file_within, posix
from rootcase.warehouse.dbt.config import environment, read_project_file
from rootcase.warehouse.dbt.nodes import Node, Project, TestSpec
from rootcase.warehouse.dbt.profile import Attachment, Target
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.drivers.through_dbt import CHILD, dbt_python
from rootcase.warehouse.privacy.comments import without_comments
from rootcase.warehouse.session import Session

TIMEOUT_SECONDS = 120
HEARTBEAT_SECONDS = 1
_SUFFIXES = (".sql", ".yml", ".yaml", ".md", ".py", ".jinja", ".j2", ".dbtignore")
_REDIRECTING = re.compile(
    r"DBT_(ENGINE_)?(STATE|DEFER\w*|FAVOR_STATE|\w*RESOURCE_TYPES|WRITE_JSON|EMPTY|SAMPLE)"
)
_PASSWORD = "DBT_ENV_SECRET_ROOTCASE_PASSWORD"
_UNLOCK = """
import contextlib
from dbt.adapters.duckdb.plugins import BasePlugin

class Plugin(BasePlugin):
    def initialize(self, config):
        self.paths = config["paths"]

    def configure_cursor(self, cursor):
        for path in self.paths:
            with contextlib.suppress(OSError):
                open(path, "rb").close()
"""
"""A plugin by which that dbt lets go of the warehouse's lock, as `duck.py` does."""
_ENV_VAR = re.compile(r"""env_var\(\s*['"](\w+)""")


class CompileError(Exception):
    """Why there is no SQL, as a clause with no full stop. It is masked."""


class Compiled(NamedTuple):
    sql: str
    spec: TestSpec | None = None


def find_dbt(root: Path) -> str | None:
    folders = (Path(sys.executable).parent, root / ".venv" / "bin", root / ".venv" / "Scripts")
    return shutil.which("dbt", path=os.pathsep.join(map(str, folders))) or shutil.which("dbt")


def compile_copy(
    session: Session,
    nodes: Sequence[Node],
    files: Mapping[str, str],
    variables: Mapping[str, Any],
    *,
    start: bool = True,
) -> dict[str, Compiled]:
    """The nodes' SQL with these files' text replaced. An edited generic test comes under its new id."""
    if not (session.project.root / "dbt_project.yml").is_file():
        raise CompileError("it takes dbt, and a checkout of the project")
    cache_key = _key(session, nodes, files, variables)
    if has_store(session.settings) and (kept := compilations.get(open_store(session.settings), cache_key)):
        with suppress(ValueError, TypeError):
            return {key: Compiled(sql, spec and TestSpec(**spec)) for key, sql, spec in json.loads(kept)}
    if not start:
        raise CompileError("it takes dbt, which `rootcase fix` runs")
    try:
        with tempfile.TemporaryDirectory(prefix="rootcase-") as folder:
            copy = Path(folder, "project")
            copy_project(session, copy)
            for path, text in files.items():
                if (file := file_within(copy, posix(path))) is None:
                    raise CompileError(f"{path} is not in the project's folder")
                file.write_text(text, encoding="utf-8")
            arguments = ["--full-refresh", *_selection(session.project, nodes)]
            project = compile_folder(session, copy, arguments, variables, TIMEOUT_SECONDS)
    except (OSError, UserError) as error:
        raise CompileError(f"the project could not be copied and compiled ({error})") from None
    wanted = {node.id for node in nodes}
    found = {
        node.id: Compiled(without_comments(node.sql, project.dialect), node.test)
        for node in project.nodes.values()
        if node.sql and (node.id in wanted or node.id not in session.project.nodes)
    }
    _keep(session, cache_key, found)
    return found


def _dbt(session: Session) -> list[str]:
    """A profile that only dbt can read cannot be made read-only, so that dbt is kept from writing."""
    if session.target.profile:
        return [dbt_python(session.target, session.settings.warehouse), str(CHILD), "dbt"]
    if dbt := find_dbt(session.project.root):
        return [dbt]
    raise CompileError("it takes dbt, which is not beside Rootcase, in the project's .venv or on PATH")


def _key(
    session: Session, nodes: Sequence[Node], files: Mapping[str, str], variables: Mapping[str, Any]
) -> str:
    project = session.project
    code = [node.source_code for node in project.nodes.values() if node.kind != "seed"]
    code += [macro.source_code for macro in project.macros.values()]
    code.append((project.root / "dbt_project.yml").read_text(encoding="utf-8", errors="replace"))
    env = environment(project.root, os.environ)
    values = [env.get(name) for text in code for name in _ENV_VAR.findall(text)]
    # The present SQL stands for whatever a macro reads from the warehouse.
    present = [(node.id, node.sql, node.config, node.test) for node in nodes]
    parts = [sorted(code), values, present, files, variables, session.target.name, session.target.schema]
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]


def _keep(session: Session, cache_key: str, found: Mapping[str, Compiled]) -> None:
    for each in found.values():
        session.pii.hold_literals(each.sql)
    if any(session.pii.mask_sql(each.sql) != each.sql for each in found.values()):
        return
    entries = [(key, each.sql, each.spec and asdict(each.spec)) for key, each in found.items()]
    with suppress(TransientError, UserError):
        compilations.keep(open_store(session.settings), cache_key, json.dumps(entries, default=str))


def copy_project(session: Session, copy: Path) -> None:
    """Only what dbt parses is copied, so no warehouse is."""
    for path in parsed_files(session):
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(session.project.root / path, copy / path)


def parsed_files(session: Session, within: Path = Path(), above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Relative to the project's folder."""
    project = session.project
    folder = project.root / within
    real, made = (
        folder.resolve(),
        (folder / "pyvenv.cfg", folder / "conda-meta", folder / "partial_parse.msgpack"),
    )
    if real in (*above, project.target_dir.resolve(), session.settings.home) or any(map(Path.exists, made)):
        return
    for entry in folder.iterdir():
        if entry.is_dir():
            if not entry.name.startswith(".") and entry.name != "node_modules" and os.access(entry, os.R_OK):
                yield from parsed_files(session, within / entry.name, (*above, real))
        elif entry.is_file() and is_parsed(project, within / entry.name):
            yield within / entry.name


def is_parsed(project: Project, file: Path) -> bool:
    if file.suffix.lower() != ".csv":
        return file.name.lower().endswith(_SUFFIXES) and file.name not in ("profiles.yml", ".user.yml")
    folders = read_project_file(project.root).get("seed-paths") or ["seeds"]
    in_place = any(file.is_relative_to(str(each)) for each in (*folders, "dbt_packages", "tests/fixtures"))
    return in_place or any(node.kind == "seed" and node.name == file.stem for node in project.nodes.values())


def _selection(project: Project, nodes: Sequence[Node]) -> list[str]:
    chosen = []
    for node in nodes:
        if node.test and node.test.generic and node.test.attached_to:
            tested = project.nodes[node.test.attached_to]
            method = "source:" if tested.kind == "source" else ""
            chosen.append(f"test_name:{node.test.generic},{method}{tested.label}")
        else:
            chosen.append(node.name)
    indirect = "eager" if any(each.startswith("test_name:") for each in chosen) else "empty"
    return ["--select", *chosen, "--indirect-selection", indirect]


def _profile(target: Target, folder: Path) -> dict[str, Any]:
    output = _on_server(target) if target.login else _in_memory(target, folder)
    return {"rootcase": {"target": target.name, "outputs": {target.name: output}}}


def _on_server(target: Target) -> dict[str, Any]:
    """The password reaches dbt through its environment, so it is never on disk."""
    numbers = ("port", "connect_timeout", "keepalives_idle")
    login = {key: int(value) if key in numbers else value for key, value in target.login.items()}
    role = {"role": target.settings["role"]} if "role" in target.settings else {}
    place = {"type": target.adapter, "dbname": target.database, "schema": target.schema, "port": 5432}
    return place | login | role | {"threads": 1, "password": f"{{{{ env_var('{_PASSWORD}') }}}}"}


def _server_environment(session: Session) -> dict[str, str]:
    """A macro can run any statement while dbt compiles, so its connections are read-only too."""
    target, seconds = session.target, session.settings.warehouse.query_timeout_seconds
    options = f"-c default_transaction_read_only=on -c statement_timeout={max(1, round(seconds * 1000))}"
    if path := target.settings.get("search_path"):  # In the profile, it would displace these options.
        options += " -c search_path=" + path.replace(" ", "\\ ")
    return {_PASSWORD: target.login.get("password", ""), "PGOPTIONS": options} if target.login else {}


def _in_memory(target: Target, folder: Path) -> dict[str, Any]:
    """dbt gets a database in memory, and the warehouse only as a read-only attachment."""
    files = (Attachment(str(target.path), target.database), *target.attach)
    return {
        "type": target.adapter,
        "path": ":memory:",
        "database": target.database,
        "schema": target.schema,
        "threads": 1,
        "module_paths": [str(folder)],
        "plugins": [{"module": "rootcase_unlock", "config": {"paths": [file.path for file in files]}}],
        "extensions": list(target.extensions),
        "settings": {"file_search_path": str(target.project_dir), **target.settings},
        "attach": [
            {"path": file.path, "read_only": True}
            # dbt does not quote an alias, so one that the file's name implies is left to DuckDB.
            | ({} if file.type == "duckdb" and Path(file.path).stem == file.alias else {"alias": file.alias})
            | ({} if file.type == "duckdb" else {"type": file.type})
            for file in files
            if file.path != ":memory:"
        ],
    }


def compile_folder(
    session: Session, copy: Path, arguments: list[str], variables: Mapping[str, Any], seconds: float
) -> Project:
    """The copy's parent folder takes what dbt writes."""
    folder = copy.parent
    if not (own := session.target.profile):
        profile = json.dumps(_profile(session.target, folder), default=str)
        (folder / "profiles.yml").write_text(profile, encoding="utf-8")
        (folder / "rootcase_unlock.py").write_text(_UNLOCK, encoding="utf-8")
    options = {
        "--project-dir": copy,
        "--profiles-dir": own.get("profiles_dir", folder),
        "--profile": own.get("profile", "rootcase"),
        "--target": session.target.name,
        "--target-path": folder / "target",
        "--log-path": folder / "logs",
        "--vars": json.dumps(dict(variables), default=str),
    }
    command = [
        *_dbt(session),
        "compile",
        *arguments,
        "--quiet",
        "--no-use-colors",
        "--no-send-anonymous-usage-stats",
    ]
    command += [str(part) for option in options.items() for part in option]
    given = environment(session.project.root, os.environ)
    env = {name: value for name, value in given.items() if not _REDIRECTING.fullmatch(name)}
    env |= _server_environment(session)
    deadline = time.monotonic() + seconds
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            command, cwd=copy, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        try:
            while process.poll() is None:
                if time.monotonic() > deadline:
                    raise CompileError(f"`dbt compile` ran for over {seconds:g} s")
                if session.warehouse.on_query:
                    session.warehouse.on_query()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(HEARTBEAT_SECONDS)
        finally:
            process.kill()
            process.wait()
    session.warehouse.driver.confirm()
    if process.returncode:
        said = (folder / "output").read_text(encoding="utf-8", errors="replace")
        said = said.rpartition("Encountered an error:")[2].strip()
        # dbt writes the manifest before its first query, so until then it has only the files to quote.
        in_files = said.startswith("Compilation Error") and not (folder / "target" / MANIFEST).exists()
        brief = " ".join((scrub if in_files else session.pii.mask_error)(said).split())[:300].rstrip(".")
        raise CompileError(f"`dbt compile` failed ({brief})")
    return load_project(copy, DbtOptions(target_path=str(folder / "target")))
