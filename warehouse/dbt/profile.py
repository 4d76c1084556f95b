"""Finds the warehouse that the project's dbt profile names."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rootcase.cases.models.case import DbtOptions
from rootcase.config.files import read_yaml, user_path
from rootcase.errors import UnsupportedWarehouse, UserError
from rootcase.warehouse.dbt.artifacts import RUN_RESULTS, Json, read_artifact, reading
from rootcase.warehouse.dbt.config import Renderer, environment, flag, read_project_file
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.drivers.protocol import adapter_of, supported

_LOGIN = "host port user connect_timeout keepalives_idle sslmode sslcert sslkey sslrootcert"
_REMOTE = ("md:", "motherduck:", "ducklake:")
_SHAPES: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}
_CHECK = "Run `dbt debug` to check the profile."


@dataclass(frozen=True)
class Attachment:
    path: str = field(repr=False)
    """An absolute path for a file. For other types it is a connection string, with its password."""
    alias: str
    type: str = "duckdb"


@dataclass(frozen=True)
class Target:
    name: str
    adapter: str
    path: Path
    """Empty for a server."""
    database: str
    """The name that SQL uses for the file at `path`, or for the server's database."""
    schema: str
    project_dir: Path
    attach: tuple[Attachment, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    extensions: tuple[str, ...] = ()
    login: dict[str, str] = field(default_factory=dict, repr=False)
    """How a server is reached, with its password."""
    profile: dict[str, Any] = field(default_factory=dict, repr=False)
    """How dbt finds the target, if it is dbt that connects: `profiles_dir`, `profile` and `vars`."""

    @property
    def is_local(self) -> bool:
        return not (self.login or self.profile)

    @property
    def place(self) -> str:
        if self.profile:
            return f"{self.adapter} (the target `{self.name}`)"
        if not self.login:
            return str(self.path)
        return f"{self.database} on {self.login['host']}:{self.login.get('port', 5432)}"

    @property
    def warehouse(self) -> str:
        """Where dbt builds. It stays the same when the project moves with its files."""
        if self.profile:
            return f"{self.adapter}:{self.database}/{self.schema}"
        root, file = self.project_dir.resolve(), self.path.resolve()
        place = (
            file.relative_to(root).as_posix() if not self.login and file.is_relative_to(root) else self.place
        )
        return f"{place}/{self.schema}"


def load_target(project: Project, options: DbtOptions, env: Mapping[str, str] = os.environ) -> Target:
    adapter = adapter_of(project.adapter)
    if project.adapter and not adapter:
        raise UnsupportedWarehouse(
            f"The warehouse type `{project.adapter}` is not supported, so Rootcase runs no query there.",
            f"Baselines, proofs and assertions need one of: {', '.join(supported())}.",
        )
    try:
        return _load_target(project, options, env)
    except UserError as error:
        if adapter and adapter.through_dbt:  # Artifacts may be read where there is no way to sign in.
            raise UnsupportedWarehouse(error.problem, error.fix) from None
        raise


def _load_target(project: Project, options: DbtOptions, env: Mapping[str, str]) -> Target:
    with reading(project.target_dir, RUN_RESULTS):
        last_run = dict((read_artifact(project.target_dir, RUN_RESULTS) or {}).get("args") or {})
    variables = last_run["vars"] if isinstance(last_run.get("vars"), dict) else {}
    given, env = flag("target", options, env), environment(project.root, env)
    path = _find_profiles(project.root, options, env)
    renderer, profiles = Renderer(path, env, variables), read_yaml(path)

    declared = Renderer(project.root / "dbt_project.yml", env, variables).render(
        read_project_file(project.root).get("profile"), "profile"
    )
    # dbt Cloud, or a machine with another profiles.yml, ran under names that this one may lack.
    offered = _mappings(profiles)
    known = [each for each in (last_run.get("profile"), declared, project.name) if each in offered]
    lone = list(offered) if len(offered) == 1 and not declared else []
    profile_name = flag("profile", options, env) or next(iter(known or lone), declared)
    if not profile_name:
        raise UserError("dbt_project.yml names no profile.", "Add `profile:` to it, or pass --profile.")
    profile = _choose(profiles, str(profile_name), f"{path} has no profile", "--profile")
    outputs = {
        name: _Output(fields, renderer, f"The target `{name}` in {path}")
        for name, fields in _mappings(profile.get("outputs")).items()
    }
    name = str(
        given
        or (last_run.get("target") if last_run.get("target") in outputs else None)
        or _built_by(project, outputs)
        or flag("target", options, env)
        or renderer.render(profile.get("target") or "default", "target")
    )
    _choose(profile.get("outputs"), name, f"The profile `{profile_name}` in {path} has no target", "--target")
    where, target = outputs[name].where, _to_target(name, outputs[name], project.root)
    if project.adapter not in ("", target.adapter):
        raise UserError(
            f"{where} is of the type `{target.adapter}`, but dbt last ran on `{project.adapter}`.",
            "Pass the --target that dbt ran with.",
        )
    _require_same_database(project, target, where)
    if target.profile:
        found = {"profiles_dir": str(path.parent), "profile": str(profile_name), "vars": variables}
        database, schema = project.built_in if any(project.built_in) else (target.database, target.schema)
        return replace(target, database=database, schema=schema, profile=found)
    return replace(target, schema=project.built_in[1] or target.schema)


def warehouse_of(project: Project, options: DbtOptions) -> str:
    """What keeps the cases, baselines and assertions of one warehouse apart from another's."""
    try:
        return load_target(project, options).warehouse
    except UnsupportedWarehouse:
        return f"{project.adapter}:{'/'.join(project.built_in)}"


def _built_by(project: Project, outputs: Mapping[str, "_Output"]) -> str | None:
    """The target whose database and schema the manifest's relations have, where the run does not name it."""
    targets = []
    for name, output in outputs.items():
        with suppress(UserError):
            targets.append(_to_target(name, output, project.root))
    database, schema = (part.lower() for part in project.built_in)
    targets = [t for t in targets if t.adapter == project.adapter and database in ("", t.database.lower())]
    targets = [each for each in targets if each.schema.lower() == schema] or targets
    if database and len({each.place for each in targets}) > 1:
        raise UserError(
            f"dbt's artifacts fit each of the targets {', '.join(each.name for each in targets)}.",
            "Pass the --target that dbt ran with.",
        )
    return targets[0].name if database and len({each.schema for each in targets}) == 1 else None


@dataclass(frozen=True)
class _Output:
    """Renders a field only when it is asked for, so an unset variable elsewhere does no harm."""

    fields: Json
    renderer: Renderer
    where: str

    def get(self, key: str, default: Any) -> Any:
        value = self.renderer.render(self.fields.get(key), key)
        if value is not None and not isinstance(value, type(default)):
            shape = _SHAPES[type(default)]
            raise UserError(f"{self.where}: `{key}` should be {shape}.", _CHECK)
        return value or default

    def text(self, *aliases: str) -> str:
        """YAML reads a port, and some passwords, as a number."""
        key = next((key for key in aliases if self.fields.get(key) is not None), None)
        if key and isinstance(self.fields[key], dict | list):
            raise UserError(f"{self.where}: `{key}` should be text.", _CHECK)
        return str(self.renderer.render(self.fields[key], key)) if key else ""


def _find_profiles(root: Path, options: DbtOptions, env: Mapping[str, str]) -> Path:
    if given := flag("profiles_dir", options, env):
        folder = user_path(given, "dbt's profiles folder")
        folders = [folder.absolute(), root / folder]
    else:
        folders = [root, Path(env.get("HOME") or Path.home()) / ".dbt"]
    for folder in folders:
        if (folder / "profiles.yml").is_file():
            return folder / "profiles.yml"
    raise UserError(
        f"There is no profiles.yml in {' or '.join(dict.fromkeys(map(str, folders)))}.",
        "Pass the --profiles-dir that you give to dbt.",
    )


def _mappings(choices: Any) -> dict[str, Json]:
    entries = choices.items() if isinstance(choices, dict) else ()
    return {str(key): value for key, value in entries if isinstance(value, dict) and key != "config"}


def _choose(choices: Any, name: str, missing: str, option: str) -> Json:
    found = _mappings(choices)
    if name not in found:
        fix = f"Pass {option} with one of: {', '.join(found)}." if found else _CHECK
        raise UserError(f"{missing} `{name}`.", fix)
    return found[name]


def _to_target(name: str, output: _Output, root: Path) -> Target:
    adapter = output.get("type", "")
    if not adapter:
        raise UserError(f"{output.where} has no `type`.", _CHECK)
    if not (known := adapter_of(adapter)):
        raise UserError(
            f"The warehouse type `{adapter}` is not supported yet.",
            f"Use a dbt target of a supported type: {', '.join(supported())}.",
        )
    if known.through_dbt:
        place = output.text("database", "dbname", "project", "catalog"), output.text("schema", "dataset")
        settings = {"location": where.lower()} if (where := output.text("location")) else {}
        return Target(name, adapter, Path(), *place, root, settings=settings, profile={"profile": ""})
    if adapter != "duckdb":
        return _on_server(name, adapter, output, root)
    location = output.get("path", ":memory:")
    if location.startswith(":memory:"):
        raise UserError(
            f"{output.where} is an in-memory database, which is gone when dbt exits.",
            "Set its `path` to a file and run `dbt build`.",
        )
    if location.startswith(_REMOTE) or "://" in location:
        raise UserError(
            f"{output.where} is a remote database (`{location.partition(':')[0]}:`), "
            "which is not supported yet.",
            "Use a target whose `path` is a local DuckDB file.",
        )
    path = (root / user_path(location, output.where)).absolute()
    attach = tuple(_attachment(entry, root, output.where) for entry in output.get("attach", []))
    # `database` either names an attachment that dbt builds in, or renames the file itself.
    database = output.get("database", path.stem)
    extensions = [
        entry.get("name") if isinstance(entry, dict) else entry for entry in output.get("extensions", [])
    ]
    return Target(
        name=name,
        adapter=adapter,
        path=path,
        database=path.stem if any(other.alias == database for other in attach) else database,
        schema=output.get("schema", "main"),
        project_dir=root,
        attach=attach,
        settings=output.get("settings", {}),
        extensions=tuple(map(str, extensions)),
    )


def _on_server(name: str, adapter: str, output: _Output, root: Path) -> Target:
    login = {key: output.text(key) for key in _LOGIN.split()} | {"password": output.text("password", "pass")}
    database, schema = output.text("dbname", "database"), output.text("schema")
    for key, value in {"host": login["host"], "user": login["user"], "dbname": database}.items():
        if not value:
            raise UserError(f"{output.where} has no `{key}`.", _CHECK)
    if login["port"] and not (login["port"].isdecimal() and int(login["port"]) < 2**16):
        raise UserError(f"{output.where}: `port` should be a number up to 65535.", _CHECK)
    for key in ("sslcert", "sslkey", "sslrootcert"):
        if login[key] not in ("", "system"):
            login[key] = str(root / Path(login[key]).expanduser())
    settings = {key: value for key in ("role", "search_path") if (value := output.text(key))}
    login = {key: value for key, value in login.items() if value and (key, value) != ("keepalives_idle", "0")}
    return Target(name, adapter, Path(), database, schema, root, settings=settings, login=login)


def _attachment(entry: Any, root: Path, where: str) -> Attachment:
    if not isinstance(entry, dict) or not isinstance(entry.get("path"), str):
        raise UserError(f"{where}: each entry of `attach` needs a `path`.", _CHECK)
    location = entry["path"]
    options = entry["options"] if isinstance(entry.get("options"), dict) else {}
    kind = str(entry.get("type") or options.get("type") or "duckdb").lower()
    if location.startswith(_REMOTE):
        raise UserError(
            f"{where} attaches a remote database (`{location.partition(':')[0]}:`).",
            "That is not supported yet. Use a target that attaches local files.",
        )
    if kind in ("duckdb", "sqlite") and "://" not in location and not location.startswith(":memory:"):
        location = str(root / user_path(location, where))
    return Attachment(location, str(entry.get("alias") or Path(location).stem).strip('"'), kind)


def _require_same_database(project: Project, target: Target, where: str) -> None:
    """Results from one target say nothing about another's data."""
    built = {
        node.relation.database.lower()
        for node in project.nodes.values()
        if node.relation and node.relation.database and node.kind != "source"
    }
    offered = {name.lower() for name in (target.database, *(other.alias for other in target.attach))}
    if built and target.database and not built & offered:
        raise UserError(
            f"{where} is the database `{target.database}`, but dbt last ran against `{min(built)}`.",
            "Pass the --target, and set the environment variables, that dbt ran with.",
        )
