"""Reads a dbt project from the artifacts of its last run, without importing dbt."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rootcase.cases.models.case import DbtOptions
from rootcase.config.files import read_json, read_text
from rootcase.errors import UserError, no_project
from rootcase.warehouse.dbt.artifacts import MANIFEST, MAX_BYTES, RUN_RESULTS, Json, read_artifact, reading
from rootcase.warehouse.dbt.compile.files import compile_plain, compiled_sql, file_within, posix
from rootcase.warehouse.dbt.config import (
    Renderer,
    environment,
    project_path,
    read_project_file,
    target_folder,
)
from rootcase.warehouse.dbt.deferral import as_read
from rootcase.warehouse.dbt.manifest import checked, source_code, to_macro, to_node
from rootcase.warehouse.dbt.narrowed import widened
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.dbt.undeclared import with_undeclared_parents
from rootcase.warehouse.dbt.unit_tests import with_unit_tests

KINDS = ("source", "seed", "snapshot", "model", "test", "exposure")
MAX_SEED_BYTES = 256 * 1024


def load_project(root: Path, options: DbtOptions, env: Mapping[str, str] = os.environ) -> Project:
    root = root.expanduser().resolve()
    env, config = environment(root, env), read_project_file(root)
    target_dir = target_folder(root, options, env)
    manifest = read_artifact(target_dir, MANIFEST)
    if manifest is None and not (config or options.target_path):
        raise no_project(root)
    if manifest is None:
        raise UserError(
            f"There are no dbt artifacts in {target_dir}: it has no manifest.json.",
            "Run `dbt build` first, or pass the --target-path that you gave to dbt.",
        )
    with reading(target_dir, RUN_RESULTS):
        run = read_artifact(target_dir, RUN_RESULTS) or {"results": []}
        results = {result["unique_id"]: result for result in run["results"]}

    packages = project_path(root, "packages-install-path", "dbt_packages", None, env)
    with reading(target_dir, MANIFEST):
        declared = Renderer(root / "dbt_project.yml", env, {}).render(config.get("name"), "name")
        name = str(declared or manifest["metadata"].get("project_name") or root.name)
        written_for = manifest["metadata"].get("project_name") or name
        if written_for != name:
            raise UserError(
                f"The artifacts in {target_dir} are from the project `{written_for}`, not `{name}`.",
                "Run `dbt build` here, or check --target-path.",
            )
        entries = _entries(manifest)
        sql = compiled_sql(entries, results, target_dir)
        groups = {group["name"]: group for group in (manifest.get("groups") or {}).values()}
        nodes = {}
        for node_id, entry in entries.items():
            folder = root if entry["package_name"] == name else packages / entry["package_name"]
            code = _seed_text(entry, folder) if entry["resource_type"] == "seed" else source_code(entry)
            nodes[node_id] = to_node(entry, entries, groups, code, sql.get(node_id))
        nodes = {key: widened(nodes, node) for key, node in nodes.items()}
        with_unit_tests(nodes, manifest.get("unit_tests") or {}, results)
        macros = {key: to_macro(entry) for key, entry in (manifest.get("macros") or {}).items()}
        adapter = manifest["metadata"].get("adapter_type") or ""
        project = Project(name, root, target_dir, adapter, nodes, macros, _built_in(nodes.values(), name))
        ran = {key for key, result in results.items() if result.get("status") != "skipped"}
        project = as_read(project, ran, _deferrable(project, entries, run.get("args") or {}))
    for node in project.nodes.values():
        if node.kind == "model" and node.sql is None and node.path.endswith(".sql"):
            project.nodes[node.id] = replace(node, sql=compile_plain(project.nodes, node))
    return with_undeclared_parents(project)


def _built_in(nodes: Iterable[Node], package: str) -> tuple[str, str]:
    """By default dbt appends a custom schema to the target's, and some projects put it in its place."""
    places: Counter[tuple[str, str]] = Counter()
    for node in nodes:
        if node.relation and node.kind in ("model", "seed") and node.package == package:
            custom, schema = str(node.config.get("schema") or "").strip(), node.relation.schema
            if (
                schema != custom
                and schema.endswith(f"_{custom}" * bool(custom))
                and not node.config.get("database")
            ):
                places[node.relation.database, schema.removesuffix(f"_{custom}" * bool(custom))] += 1
    return max(sorted(places), key=places.__getitem__, default=("", ""))


def _deferrable(project: Project, entries: dict[str, Json], arguments: Json) -> dict[str, Node]:
    """The nodes of the run's --state if that is at hand, or else what the manifest kept of them."""
    if given := arguments.get("defer_state") or arguments.get("state"):
        with suppress(UserError):
            return load_state(project, project.root / str(given)).nodes
    kept = {key: entry["defer_relation"] for key, entry in entries.items() if entry.get("defer_relation")}
    return {
        key: to_node(entries[key] | each, entries, {}, "", each.get("compiled_code"))
        for key, each in kept.items()
    }


def read_state(path: Path) -> Json:
    """The manifest that `--state` names, as a file or as its folder."""
    file = path / MANIFEST if path.is_dir() else path
    fix = "Give --state the manifest.json of an earlier, healthy dbt run, or its folder."
    if not file.is_file():
        raise UserError(f"There is no manifest at {file}.", fix)
    manifest = read_json(file, limit_bytes=MAX_BYTES, fix=fix)
    if not (
        isinstance(manifest, dict) and all(isinstance(manifest.get(k), dict) for k in ("metadata", "nodes"))
    ):
        raise UserError(f"{file} is not a dbt manifest.", fix)
    return manifest


def load_state(present: Project, path: Path) -> Project:
    """The project as another run's manifest describes it. Its seeds have no text."""
    manifest, folder = read_state(path), path if path.is_dir() else path.parent
    if path.resolve() in (present.target_dir.resolve(), (present.target_dir / MANIFEST).resolve()):
        raise UserError(f"{path} holds the last run itself.", "Copy a healthy run's manifest.json elsewhere.")
    with reading(folder, MANIFEST):
        name = manifest["metadata"].get("project_name") or present.name
        if name != present.name:
            raise UserError(f"{path} is from the project `{name}`, not `{present.name}`.", "Check the path.")
        entries = _entries(manifest)
        own = folder.resolve() != present.target_dir.resolve()
        sql = compiled_sql(entries, {}, folder) if own else {}
        nodes = {key: to_node(e, entries, {}, source_code(e), sql.get(key)) for key, e in entries.items()}
        macros = {key: to_macro(entry) for key, entry in (manifest.get("macros") or {}).items()}
    nodes = {key: widened(nodes, node) for key, node in nodes.items()}
    return replace(present, target_dir=folder, nodes=nodes, macros=macros)


def _entries(manifest: Json) -> dict[str, Json]:
    return {
        node_id: checked(node_id, entry)
        for section in ("sources", "nodes", "exposures")
        for node_id, entry in (manifest.get(section) or {}).items()
        if entry["resource_type"] in KINDS and (entry.get("config") or {}).get("enabled") is not False
    }


def _seed_text(entry: Json, package_root: Path) -> str:
    file = file_within(package_root, posix(entry["original_file_path"]))
    try:
        return read_text(file, limit_bytes=MAX_SEED_BYTES) if file else ""
    except UserError:
        return ""  # The text only serves to show edits. The seed's table is still checked.
