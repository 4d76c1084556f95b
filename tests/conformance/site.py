"""The shop of `support/shop.py` on another warehouse, built by its real dbt adapter.

Its rows and faults are made in DuckDB, and a table that they change is loaded anew.
"""

import json
import subprocess
from contextlib import closing, suppress
from dataclasses import dataclass, field

import duckdb
from sqlglot import exp, transpile

from conformance.engines import programs
from rootcase.config.settings import WarehouseSettings
from rootcase.proof.replay.replayer import Replayer
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.dbt.results import check_of
from rootcase.warehouse.drivers.adapter import Request
from rootcase.warehouse.drivers.protocol import adapter_of
from support import shop
from support.projects import make_project

TESTS = {
    "tests/orders_stay_small.sql": "select order_id from {{ ref('sales') }} where total > 150",
    "tests/few_orders.sql": "select count(*) as n from {{ ref('stg_orders') }} having count(*) > 2300",
}
_EDITS = {
    "sum(cents) / 100": "sum(cents) / 1e2",
    "{name: orders}": "{name: orders, config: {loaded_at_field: placed_at, "
    "freshness: {error_after: {count: 1, period: day}}}}",
}
_DUCKDBS = ("(payload ->> 'fee')::double", "placed_at + interval 1 hour", "placed_at::date")


@dataclass(frozen=True)
class Site(shop.Shop):
    name: str
    engine: object
    port: int
    output: dict
    loaded: dict = field(default_factory=dict)

    @classmethod
    def build(cls, root, name, engine, port):
        output = engine.output(port)
        dialect, files = adapter_of(output["type"]).dialect, dict(shop.FILES | TESTS)
        own = {sql: transpile(sql, "duckdb", dialect)[0] for sql in _DUCKDBS} | getattr(engine, "SQL", {})
        for theirs, ours in (own | _EDITS).items():
            files = {path: text.replace(theirs, ours) for path, text in files.items()}
        site = cls(make_project(root, files), name, engine, port, output)
        site.sign_in()
        site.sql(getattr(engine, "SCHEMA", "CREATE SCHEMA IF NOT EXISTS raw"))
        site.load(shop.DAYS.format(first=0, last=50))
        site.run_dbt("build", expect=0)
        return site

    @property
    def dialect(self):
        return adapter_of(self.output["type"]).dialect

    def sign_in(self, **changes):
        profile = {"shop": {"target": "dev", "outputs": {"dev": self.output | changes}}}
        self.dbt.write({"profiles.yml": json.dumps(profile)})

    def run_dbt(self, *arguments, expect):
        command = [programs(self.name) / "dbt", *arguments, "--no-use-colors"]
        done = subprocess.run(command, cwd=self.dbt.root, capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr

    def sql(self, *statements, seconds=120):
        """As a loader would, below the guard that lets only a SELECT through."""
        if hasattr(self.engine, "execute"):
            return [self.engine.execute(self.output, each) for each in statements][-1]
        place = {"profiles_dir": str(self.dbt.root), "profile": "shop", "vars": {}}
        target = Target("dev", self.output["type"], None, "", "", self.dbt.root, profile=place)
        with closing(adapter_of(target.adapter).connect(target, WarehouseSettings(), None)) as driver:
            ask = driver._child.ask
            for each in statements:
                reply = ask({"request": vars(Request(each, 1000, seconds, 10**13, "loader"))}, seconds)
                assert "answer" in reply, str(reply)[:1500]
            return reply["answer"][2]

    def load(self, statements):
        with duckdb.connect(config={"threads": 1}) as source:
            source.execute(shop.SCHEMA + statements)
            for (name,) in source.execute("select table_name from duckdb_tables()").fetchall():
                columns = [row[:2] for row in source.execute(f"describe raw.{name}").fetchall()]
                rows = source.execute(f"select columns(*)::varchar from raw.{name}").fetchall()
                if self.loaded.get(name) != (columns, rows):
                    self._replace(f"raw.{name}", columns, rows)
                    self.loaded[name] = columns, rows

    def _replace(self, name, columns, rows):
        places = [f"c{index}" for index in range(len(columns))]
        cells = [
            f"CAST({place} AS {self.engine.TYPES.get(kind, kind)}) AS {column}"
            for place, (column, kind) in zip(places, columns, strict=True)
        ]
        texts = [tuple("~" if cell is None else cell for cell in row) for row in rows]
        filled = exp.select(*(f"nullif({each}, '~') AS {each}" for each in places))
        if split := getattr(self.engine, "SPLIT", None):  # Quicker than thousands of VALUES.
            lines, part = split
            parts = ", ".join(f"{part.format(index + 1)} AS {each}" for index, each in enumerate(places))
            text = exp.Literal.string(";".join(map("|".join, texts))).sql(self.dialect)
            values = f"{filled.sql(self.dialect)} FROM (SELECT {parts} FROM {lines.format(text)}) AS v"
        else:
            values = filled.from_(exp.values(texts, "v", places), copy=False).sql(self.dialect, copy=False)
        create = getattr(self.engine, "TABLE", "CREATE TABLE {name} AS {rows}")
        self.sql(
            getattr(self.engine, "DROP", "DROP TABLE IF EXISTS {name}").format(name=name),
            create.format(name=name, rows=f"SELECT {', '.join(cells)} FROM ({values}) AS filled"),
        )

    def more_days(self, fault=""):
        self.holds(shop.DAYS.format(first=0, last=55) + fault.replace("{new}", shop.NEW))

    def holds(self, statements):
        self.load(statements)
        project = self.dbt.load()
        for node in map(project.nodes.get, project.upstream("model.shop.sales")):
            if node.kind == "model" and node.relation and hasattr(self.engine, "DROP"):
                with suppress(Exception):  # The views went with their tables. Some can no longer be made.
                    self.sql(f"CREATE OR REPLACE VIEW {node.relation.sql} AS {node.sql}")

    def in_place(self, *statements):
        """The healthy new days arrive, and the warehouse's own SQL then changes them."""
        self.more_days()
        self.sql(*statements)
        for name in [name for name in self.loaded if any(f"raw.{name}" in each for each in statements)]:
            del self.loaded[name]

    def failing(self):
        with self.dbt.session() as session:
            replayer = Replayer(session, session.warehouse.query)
            tests = [node for node in session.project.nodes.values() if node.test]
            return [
                check_of(node) for node in tests if not replayer.run(replayer.node_subject(node.id)).passes
            ]
