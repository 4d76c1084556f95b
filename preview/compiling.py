"""The project at the base, and in the working tree. An incremental model has the SQL of its next run."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rootcase.config.files import read_text
from rootcase.errors import UserError
from rootcase.preview.checkout import Base
from rootcase.preview.drift import at_one_time
from rootcase.preview.unit_tests import with_unit_tests
from rootcase.proof.code.compiler import Compiler
from rootcase.proof.code.inputs import Variables, tidy
from rootcase.warehouse.dbt.artifacts import MANIFEST, generated_at, read_artifact
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.compile.on_a_copy import CompileError, compile_folder, copy_project, parsed_files
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.template import Template

TIMEOUT_SECONDS = 900


def compile_both(session: Session, base: Base, scratch: Path) -> tuple[Project, Project]:
    before, after = _without_dbt(session, base) or _with_dbt(session, base, scratch)
    return with_unit_tests(before), with_unit_tests(after)


def _with_dbt(session: Session, base: Base, scratch: Path) -> tuple[Project, Project]:
    before, after = (scratch / side / "project" for side in ("base", "head"))
    after.parent.mkdir()
    copy_project(session, after)
    shutil.copytree(after, before)
    for path, content in base.files.items():
        (before / path).unlink(missing_ok=True)
        if content is not None:
            (before / path).parent.mkdir(parents=True, exist_ok=True)
            (before / path).write_bytes(content)
    variables = Variables(session.project).given

    def compiled(copy: Path, what: str, fix: str) -> Project:
        try:
            return compile_folder(session, copy, [], variables, TIMEOUT_SECONDS)
        except CompileError as error:
            raise UserError(f"{what} does not compile: {error}.", fix) from None

    with ThreadPoolExecutor(1) as beside:
        old = beside.submit(compiled, before, f"The base, {base.name[:8]},", "Name another with --base.")
        new = compiled(after, "The working tree", "Run `dbt compile` for the whole message.")
        return at_one_time(old.result(), new), new


def _without_dbt(session: Session, base: Base) -> tuple[Project, Project] | None:
    """dbt takes seconds to start. Where only the SQL of some models or tests differs, the last run's
    artifacts serve for all the rest, if nothing was saved since and Rootcase's own Jinja reproduces them."""
    project = session.project
    by_path = {
        node.path: node
        for node in project.nodes.values()
        if node.package == project.name and node.kind in ("model", "test") and node.path.endswith(".sql")
    }
    if not project.nodes or not base.files.keys() <= by_path.keys() or None in base.files.values():
        return None
    edited = [by_path[path] for path in base.files]
    below = [project.nodes[each] for each in project.downstream(*(node.id for node in edited))]
    below = [node for node in below if not node.is_unit_test]
    with suppress(UserError, UnicodeDecodeError):
        if _is_current(session, base):
            old = _variant(
                session, below, {by_path[p].id: (c or b"").decode() for p, c in base.files.items()}
            )
            new = _variant(session, below, {node.id: read_text(project.root / node.path) for node in edited})
            return (old, new) if old and new else None
    return None


def _is_current(session: Session, base: Base) -> bool:
    project = session.project
    manifest = read_artifact(project.target_dir, MANIFEST) or {}
    parsed_at, files = generated_at(manifest).timestamp(), set(parsed_files(session))
    described = {Path(node.path) for node in project.nodes.values() if node.package == project.name}
    others = files - {Path(path) for path in base.files}
    return described <= files and all((project.root / each).stat().st_mtime < parsed_at for each in others)


def _variant(session: Session, below: list[Node], sources: dict[str, str]) -> Project | None:
    project, compiler = session.project, Compiler(session)
    nodes = dict(project.nodes)
    variant = Variant(sources={asset: tidy(text) for asset, text in sources.items()})
    for node in (each for each in below if each.kind in ("model", "test") and not each.path.endswith(".py")):
        stored = (
            node.materialized == "incremental" and node.relation and session.warehouse.columns(node.relation)
        )
        present = compiler.render(node, Variant()) if node.sql else None
        if not (found := compiler.render(node, variant, incremental=bool(stored))) or not present:
            return None
        # What a `config()` or a new `ref()` leads to is for dbt to say.
        whole = compiler.render(node, variant)
        reads = {
            asset for each in (found, whole) if each for asset in Template.of(each.sql, node, project).assets
        }
        if found.config != present.config or not reads <= {node.id, *node.parents}:
            return None
        nodes[node.id] = replace(
            node, sql=found.sql, source_code=variant.sources.get(node.id, node.source_code)
        )
    return replace(project, nodes=nodes)
