"""dbt's own configuration: its flags, their environment variables, and Jinja in its YAML files."""

from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from rootcase.cases.models.case import DbtOptions
from rootcase.config.files import MEGABYTE, read_text, read_yaml, user_path
from rootcase.errors import UserError
from rootcase.warehouse.dbt.artifacts import MANIFEST


def flag(name: str, options: DbtOptions, env: Mapping[str, str]) -> str | None:
    """A flag's value from the command line, else from either spelling of its variable."""
    given: str | None = getattr(options, name)
    return given or env.get(f"DBT_ENGINE_{name.upper()}") or env.get(f"DBT_{name.upper()}") or None


def environment(root: Path, env: Mapping[str, str]) -> Mapping[str, str]:
    """With the project's .env, which dbt loads from 1.12 on. A variable that is set already wins."""
    path = root / ".env"
    if not path.is_file():
        return env
    values = dotenv_values(stream=StringIO(read_text(path, limit_bytes=MEGABYTE)))
    return {**{name: value for name, value in values.items() if value is not None}, **env}


def read_project_file(root: Path) -> dict[str, Any]:
    """Empty where there are only artifacts, and no checkout."""
    path = root / "dbt_project.yml"
    if not path.is_file():
        return {}
    config = read_yaml(path)
    if not isinstance(config, dict):
        raise UserError(f"{path} does not describe a dbt project.", "Run `dbt debug` to check it.")
    return config


class Renderer:
    """Renders the values of one YAML file, with the functions that dbt offers there."""

    def __init__(self, path: Path, env: Mapping[str, str], variables: Mapping[str, Any]) -> None:
        self._path = path
        self._env = env
        self._variables = variables
        self._jinja = SandboxedEnvironment(undefined=StrictUndefined)
        self._jinja.globals.update(env_var=self._env_var, var=self._var)
        # Every value ends up as text that DuckDB casts, so dbt's type markers have nothing to do.
        for marker in ("as_text", "as_number", "as_bool", "as_native"):
            self._jinja.filters[marker] = str

    def render(self, value: Any, field: str) -> Any:
        if isinstance(value, dict):
            return {key: self.render(item, f"{field}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [self.render(item, field) for item in value]
        if not isinstance(value, str) or "{" not in value:
            return value
        try:
            return self._jinja.from_string(value).render()
        except (TemplateError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise UserError(
                f"{self._path}: cannot render `{field}`: {error}.", "Run `dbt debug` to check it."
            ) from None

    def _env_var(self, var: str, default: Any = None) -> Any:
        if var not in self._env and default is None:
            raise UserError(
                f"{self._path} needs the environment variable {var}, which is not set.",
                "Set it as you do for dbt.",
            )
        return self._env.get(var, default)

    def _var(self, var_name: str, default: Any = None) -> Any:
        if var_name not in self._variables and default is None:
            raise UserError(
                f"{self._path} needs the dbt variable {var_name}, which the last run did not set.",
                "Give it a default, or run dbt with --vars.",
            )
        return self._variables.get(var_name, default)


def project_path(root: Path, key: str, default: str, given: str | None, env: Mapping[str, str]) -> Path:
    """A folder that a flag or dbt_project.yml can move."""
    renderer = Renderer(root / "dbt_project.yml", env, {})
    return root / user_path(
        given or str(renderer.render(read_project_file(root).get(key) or default, key)), f"dbt's {key}"
    )


def target_folder(root: Path, options: DbtOptions, env: Mapping[str, str]) -> Path:
    """A folder that holds artifacts and no project is its own."""
    bare = (root / MANIFEST).is_file() and not (root / "dbt_project.yml").is_file()
    return project_path(
        root, "target-path", "." if bare else "target", flag("target_path", options, env), env
    )
