"""dbt's flags in the form that a case keeps: good for any process, and after the project has moved."""

import os
from collections.abc import Mapping
from pathlib import Path

from rootcase.cases.models.case import DbtOptions
from rootcase.warehouse.dbt.config import flag

PATHS = ("profiles_dir", "target_path", "state")


def portable(options: DbtOptions, project_dir: Path, env: Mapping[str, str] = os.environ) -> DbtOptions:
    """Take in the command's DBT_* settings, which a worker may lack, and make paths relative."""
    values = {name: flag(name, options, env) for name in DbtOptions.model_fields}
    root = project_dir.resolve()
    for name in PATHS:
        if value := values[name]:
            # As in dbt, only the profiles folder can be relative to where the command runs.
            given = Path(value).expanduser()
            here = name == "profiles_dir" and (given / "profiles.yml").is_file()
            path = (given if here else root / given).resolve()
            values[name] = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
    return DbtOptions(**values)


def with_paths_of(options: DbtOptions, latest: DbtOptions) -> DbtOptions:
    """A case follows the newest artifacts, since the folder of the run that opened it may be gone."""
    return options.model_copy(update={name: value for name, value in latest if name in PATHS})


def restored(options: DbtOptions, project_dir: Path) -> DbtOptions:
    """Portable options, with their paths under the project as it is placed now."""
    return options.model_copy(
        update={name: str(project_dir / value) for name, value in options if name in PATHS and value}
    )
