"""What a project's folder shows of dbt at work, without reading the manifest."""

import os
import time
from contextlib import suppress
from pathlib import Path

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store.tables.arrivals import DBT, Arrival
from rootcase.warehouse.dbt.artifacts import (
    MANIFEST,
    RUN_RESULTS,
    SOURCES,
    generated_at,
    read_artifact,
    reading,
)
from rootcase.warehouse.dbt.config import environment, project_path, target_folder

_LANDS_NOTHING = ("compile", "generate", "show", "run-operation", "clone")


class DbtFolder:
    def __init__(self, root: Path, options: DbtOptions) -> None:
        env = environment(root, os.environ)
        self.target_dir = target_folder(root, options, env)
        log_path = env.get("DBT_ENGINE_LOG_PATH") or env.get("DBT_LOG_PATH")
        self._log = project_path(root, "log-path", "logs", log_path, env) / "dbt.log"

    def stamp(self) -> object:
        """Changes whenever the results do."""
        found = (_stat(self.target_dir / name) for name in (RUN_RESULTS, SOURCES))
        return self.target_dir, [it and (it.st_mtime_ns, it.st_size, it.st_ino) for it in found]

    def wrote_within(self, seconds: float) -> bool:
        """dbt logs from its start, which is a parse ahead of when it opens the warehouse."""
        files = (self._log, *(self.target_dir / name for name in (MANIFEST, RUN_RESULTS, SOURCES)))
        return any(abs(time.time() - it.st_mtime) < seconds for it in map(_stat, files) if it)

    def arrivals(self) -> list[Arrival]:
        """The last run and the last freshness check, oldest first. A half-written one is a `UserError`."""
        found = []
        for name in (RUN_RESULTS, SOURCES):
            with reading(self.target_dir, name):
                artifact = read_artifact(self.target_dir, name)
                if artifact and (artifact.get("args") or {}).get("which") not in _LANDS_NOTHING:
                    at = generated_at(artifact)
                    ran = (str(it["unique_id"]) for it in artifact["results"] if it["status"] != "skipped")
                    run = str(artifact["metadata"].get("invocation_id") or at.isoformat())
                    found.append((at, Arrival(DBT, run, tuple(ran))))
        return [arrival for _, arrival in sorted(found, key=lambda each: each[0])]


def _stat(path: Path) -> os.stat_result | None:
    with suppress(OSError):
        return path.stat()
    return None
