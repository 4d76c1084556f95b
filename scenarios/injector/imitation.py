"""Does what a dbt command would do after a change to the data alone, in a fraction of the time.

The code is that of a build which dbt has made, so its compiled SQL and its artifacts can be used again.
"""

import json
import re
import shutil
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import duckdb

from rootcase.scenarios.injector.bench import connect, warehouse_of
from rootcase.warehouse.dbt.artifacts import MANIFEST, RUN_RESULTS, Json
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import idents, literal

_KINDS = {"build": ("seed", "snapshot", "model", "test", "exposure"), "run": ("model",), "test": ("test",)}
_UNSUPPORTED = ("pre-hook", "post-hook", "sql_header", "store_failures", "incremental_predicates", "limit")
_ASKS_THE_WAREHOUSE = re.compile(r"run_query|statement\s*\(|adapter\.get_")
_STOPS = ("fail", "error", "skipped")


class Imitation:
    def __init__(self, sound: Project) -> None:
        """`sound` has just been built, and is green."""
        self._project, self.warehouse = sound, warehouse_of(sound)
        self._results: Json = json.loads((sound.target_dir / RUN_RESULTS).read_bytes())
        self._above = {node: set(sound.upstream(node)) for node in sound.nodes}

    def covers(self, changed: Collection[str]) -> bool:
        """Whether all that the build runs is known here, and all that the change reaches is plain SQL."""
        nodes = self._project.nodes
        if any(result["unique_id"] not in nodes for result in self._results["results"]):
            return False
        reached = self._project.downstream(*changed)
        return all(
            self._is_plain(node)
            for node in nodes.values()
            if node.kind not in ("source", "exposure") and (node.id in reached or node.materialized == "view")
        )

    def _is_plain(self, node: Node) -> bool:
        config, macros = node.config, self._project.macros
        called = [macro for macro in node.macros if macro in macros]
        for macro in called:
            called.extend(each for each in macros[macro].macros if each in macros and each not in called)
        code = [node.source_code, *(macros[m].source_code for m in called if macros[m].package != "dbt")]
        return bool(
            node.sql
            and node.materialized in ("view", "table", "incremental", "ephemeral", "test")
            and config.get("incremental_strategy") in (None, "append", "delete+insert")
            and config.get("on_schema_change") in (None, "ignore")
            and not (config.get("contract") or {}).get("enforced")
            and not any(config.get(setting) for setting in _UNSUPPORTED)
            and not any(map(_ASKS_THE_WAREHOUSE.search, code))
        )

    def run(self, folder: Path, command: str, changed: Collection[str]) -> list[str]:
        """Run `build`, `run` or `test` in a copy of the project. Returns the unique ids that failed."""
        reached, results = self._project.downstream(*changed), dict[str, Json]()
        with connect(folder / self.warehouse.name) as db:
            db.execute(f"attach {literal(str(self.warehouse))} as sound (read_only)")
            for sound in self._results["results"]:
                node = self._project.nodes[sound["unique_id"]]
                if node.kind not in _KINDS[command]:
                    continue
                if any(self._blocks(key, node) for key, each in results.items() if each["status"] in _STOPS):
                    results[node.id] = sound | _skipped()
                elif node.sql and (node.id in reached or node.materialized == "view"):
                    results[node.id] = sound | _execute(db, node)
                else:
                    results[node.id] = sound
                    if node.relation and not node.test:
                        name = node.relation.sql
                        db.execute(f"create or replace table {name} as from sound.{name.partition('.')[2]}")
        self._write_artifacts(folder / "target", command, results)
        return sorted(key for key, result in results.items() if result["status"] in ("fail", "error"))

    def _blocks(self, stopped: str, node: Node) -> bool:
        """A test holds back the nodes that lie below all that it reads."""
        blocker = self._project.nodes[stopped]
        if not blocker.test:
            return stopped in self._above[node.id]
        return not node.test and set(blocker.parents) <= self._above[node.id] - {node.id}

    def _write_artifacts(self, target: Path, command: str, results: dict[str, Json]) -> None:
        """As with dbt, only the nodes that ran have their SQL compiled."""
        now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        stamp = {"generated_at": now, "invocation_started_at": now, "invocation_id": str(uuid4())}
        manifest = json.loads((self._project.target_dir / MANIFEST).read_bytes())
        ran = [key for key, result in results.items() if result["status"] != "skipped"]
        for key in ran:
            parents = self._project.nodes[key].parents
            ran.extend(each for each in parents if self._project.nodes[each].materialized == "ephemeral")
        for key, entry in manifest["nodes"].items():
            if key not in ran and entry.pop("compiled", None):
                del entry["compiled_code"]
                entry["compiled_path"] = None
            elif (path := entry.get("compiled_path")) and (self._project.root / path).exists():
                shutil.copyfile(self._project.root / path, target.parent / path)
        run = self._results | {
            "results": [*results.values()],
            "args": self._results["args"] | {"which": command},
        }
        for name, artifact in ((MANIFEST, manifest), (RUN_RESULTS, run)):
            stamped = artifact | {"metadata": artifact["metadata"] | stamp}
            (target / name).write_text(json.dumps(stamped), encoding="utf-8")


def _skipped() -> Json:
    blank = dict.fromkeys(("message", "failures", "compiled_code"))
    return blank | {"status": "skipped", "compiled": False, "timing": [], "adapter_response": {}}


def _execute(db: duckdb.DuckDBPyConnection, node: Node) -> Json:
    """What differs from the node's result in the sound build."""
    db.begin()
    try:
        result = _test(db, node) if node.test else _materialize(db, node)
    except duckdb.Error as error:
        db.rollback()
        message = f"Runtime Error in {node.kind} {node.name} ({node.path})\n{error}".replace("\n", "\n  ")
        return {"status": "error", "message": message, "failures": None, "adapter_response": {}}
    db.commit()
    return result


def _test(db: duckdb.DuckDBPyConnection, node: Node) -> Json:
    test = node.test
    assert test
    verdicts = ", ".join(f"{test.fail_calc} {condition}" for condition in ("", test.warn_if, test.error_if))
    [(failures, warns, fails)] = db.execute(f"select {verdicts} from (\n{node.sql}\n)").fetchall()
    got = f"Got {failures} result{'' if failures == 1 else 's'}, configured to"
    if fails and test.severity == "error":
        return {"status": "fail", "failures": failures, "message": f"{got} fail if {test.error_if}"}
    if warns:
        return {"status": "warn", "failures": failures, "message": f"{got} warn if {test.warn_if}"}
    return {"status": "pass", "failures": 0, "message": None}


def _materialize(db: duckdb.DuckDBPyConnection, node: Node) -> Json:
    assert node.relation
    name = node.relation.sql
    if node.materialized != "incremental":
        db.execute(f"create or replace {node.materialized} {name} as (\n{node.sql}\n)")
        return {}
    db.execute(f"create or replace temp table batch as (\n{node.sql}\n)")
    if (key := node.config.get("unique_key")) and node.config.get("incremental_strategy") != "append":
        key = key if isinstance(key, str) else ", ".join(key)
        db.execute(f"delete from {name} where ({key}) in (select {key} from batch)")
    columns = idents(column for column, *_ in db.execute(f"describe {name}").fetchall())
    db.execute(f"insert into {name} ({columns}) select {columns} from batch")
    return {}
