"""A small dbt project whose warehouse says, in every count and every id, which build it is."""

import json
import shutil
import time
from contextlib import contextmanager

import duckdb
from datahub.emitter.mce_builder import datahub_guid

from support.projects import make_project

ROWS = 500
IDS_A_BUILD = 1000
SETTINGS = """
[warehouse]
lock_wait_seconds = 8
[catalog]
wait_seconds = 3
timeout_seconds = 3
[github]
timeout_seconds = 3
[slack]
timeout_seconds = 3
[llm]
timeout_seconds = 3
breaker_seconds = 2
[memory]
recall = false
dismissal_days = 0
[ingest]
watch = false
[server]
batch_seconds = 0.3
"""


def build_of_count(repeated_ids):
    return repeated_ids - 2


def build_of_id(id_):
    return id_ // IDS_A_BUILD


def _drop_unused_macros(path):
    """dbt's own are most of a small manifest, which every step reads."""
    manifest = json.loads(path.read_text())
    used, users = {}, list(manifest["nodes"].values())
    while users:
        for id_ in set(users.pop()["depends_on"]["macros"]) - set(used):
            used[id_] = manifest["macros"][id_]
            users.append(used[id_])
    path.write_text(json.dumps(manifest | {"macros": used}))


class Estate:
    """Each lane is a raw table with repeated ids, a view over it, and a `unique` test that fails."""

    def __init__(self, root, lanes):
        self.lanes, self.build = lanes, 0
        names = [f"lane_{lane}" for lane in range(lanes)]
        self.files = {
            f"models/{name}.sql": f"select id, amount from {{{{ source('raw', 'raw_{name}') }}}}\n"
            for name in names
        }
        tables = ", ".join(f"{{name: raw_{name}}}" for name in names)
        tested = ", ".join(f"{{name: {n}, columns: [{{name: id, data_tests: [unique]}}]}}" for n in names)
        self.files["models/schema.yml"] = (
            f"sources: [{{name: raw, tables: [{tables}]}}]\nmodels: [{tested}]\n"
        )
        self.project = make_project(root, self.files | {"rootcase.toml": SETTINGS}, self._tables())
        self.project.dbt("build")
        # Failures come from DataHub alone.
        (root / "target" / "run_results.json").unlink()
        _drop_unused_macros(root / "target" / "manifest.json")
        tests = {node.name: node.id for node in self.project.load().nodes.values() if node.kind == "test"}
        self.checks = [tests[f"unique_{name}_id"] for name in names]

    def assertion(self, lane):
        return f"urn:li:assertion:{datahub_guid({'platform': 'dbt', 'name': self.checks[lane]})}"

    @contextmanager
    def locked(self, give_up):
        """A writer's connection, once the readers leave a gap. None if `give_up` says so first."""
        while not give_up():
            try:
                connection = duckdb.connect(self.project.database)
            except duckdb.IOException:
                time.sleep(0.05)
                continue
            with connection:
                yield connection
            return
        yield None

    def rebuild(self, connection):
        self.build += 1
        connection.execute(f"begin; {self._tables()} commit")

    def swap(self):
        """Build a copy and move it into place, which waits for no reader."""
        copy = self.project.root / "next" / self.project.database.name
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(self.project.database, copy)
        with duckdb.connect(copy) as connection:
            self.rebuild(connection)
        copy.replace(self.project.database)

    def _tables(self):
        rows = (
            f"select {self.build * IDS_A_BUILD} + i % {ROWS} as id, 10 * (i % {ROWS}) as amount"
            f" from range({ROWS + self.build + 2}) as numbers(i)"
        )
        tables = (f"create or replace table raw.raw_lane_{lane} as {rows};" for lane in range(self.lanes))
        return "create schema if not exists raw; " + " ".join(tables)
