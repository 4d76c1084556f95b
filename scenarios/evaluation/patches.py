"""Applies an offered patch to a staged incident, without the engine, and says what harm it does."""

import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyConnection

from rootcase.cases.models.remedy import Patch
from rootcase.scenarios.evaluation.rows import altered, damage, in_sound
from rootcase.scenarios.injector.bench import copy_environment, options_for
from rootcase.warehouse.dbt.compile.files import CTE_PREFIX
from rootcase.warehouse.dbt.compile.jinja import Jinja, Variant
from rootcase.warehouse.dbt.config import read_project_file
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.dbt.profile import load_target
from rootcase.warehouse.sql.text import ident, literal

_MACRO = r"\{{%-?\s*macro\s+{}\s*\(.*?\{{%-?\s*endmacro\s*-?%\}}"


class UncheckedError(Exception):
    """Only dbt could say what the patch does."""


class _Refresh:
    """A project's models as a full refresh would build them, with some files replaced. Nothing is stored."""

    def __init__(self, project: Project, files: Mapping[str, str], *, sound: bool = False) -> None:
        self._project, self._files, self._sound = project, files, sound
        self._jinja = Jinja(project, load_target(project, options_for(project.root), copy_environment()))
        declared = read_project_file(project.root).get("vars") or {}
        self._variables = declared | (declared.get(project.name) or {})
        macros = {
            macro.id: found[0]
            for macro in project.macros.values()
            if macro.package == project.name and macro.path in files
            if (found := re.search(_MACRO.format(macro.id.rpartition(".")[2]), files[macro.path], re.DOTALL))
        }
        sources = {node.id: files[node.path] for node in project.nodes.values() if node.path in files}
        self._variant = Variant(sources=sources, macros=macros)

    def own_sql(self, node: Node) -> str | None:
        rendered = self._jinja.render(node, self._variables, self._variant)
        return rendered and rendered.sql

    def select(self, node: Node) -> str:
        above = [self._project.nodes[each] for each in self._project.upstream(node.id)]
        steps = [f"{ident(each.id)} as (\n{self._step(each)}\n)" for each in above if _is_sql_model(each)]
        return (f"with {', '.join(steps)}\n" if steps else "") + f"from {self._name(node)}"

    def _name(self, node: Node) -> str:
        if _is_sql_model(node):
            return ident(node.id)
        if node.kind == "seed" and node.path in self._files:
            return f"read_csv({literal(self._files[node.path])}, header = true)"
        assert node.relation
        return in_sound(node.relation) if self._sound else node.relation.sql

    def _step(self, node: Node) -> str:
        if (sql := self.own_sql(node)) is None:
            raise UncheckedError(f"only dbt can compile {node.path}")
        for parent in (self._project.nodes[each] for each in node.parents):
            name = parent.relation.sql if parent.relation else CTE_PREFIX + parent.name
            sql = self._name(parent).join(re.split(rf"{re.escape(name)}(?!\w)", sql))
        return sql


def _is_sql_model(node: Node) -> bool:
    return node.kind == "model" and node.path.endswith(".sql")


def harm_of(
    db: DuckDBPyConnection, patch: Patch, project: Project, sound: Project | None, faults: int
) -> str:
    """In words, or empty. `sound` is the project with no fault. Without it, no value may change at all."""
    files = {file.path: file.text for file in patch.files}
    if "dbt_project.yml" in files:
        raise UncheckedError("it edits dbt_project.yml")
    with TemporaryDirectory() as scratch:
        seeds = [node for node in project.nodes.values() if node.kind == "seed" and node.path in files]
        for seed in seeds:  # A seed is read from a file, so its place stands in for its text.
            written = Path(scratch, f"{seed.id}.csv")
            written.write_text(files[seed.path], encoding="utf-8")
            files[seed.path] = str(written)
        now, after = _Refresh(project, {}), _Refresh(project, files)
        in_macro = any(macro.path in files for macro in project.macros.values())
        models = [
            node
            for node in project.nodes.values()
            if node.kind == "model"
            if node.path in files or (in_macro and now.own_sql(node) != after.own_sql(node))
        ]
        for node in (*seeds, *models):
            if not sound:
                if rows := altered(db, now.select(node), after.select(node)):
                    return f"changes or drops {rows:,} rows of {node.name}"
                continue
            true = _Refresh(sound, {}, sound=True).select(sound.nodes[node.id])
            done = damage(db, true, now.select(node), after.select(node))
            # Where two faults meet, a row that is rid of one is neither as it was nor as it is.
            if done.touched or (done.made_up and faults == 1):
                return f"{done}, in {node.name}"
    return ""
