"""The shop of `shop.py` on PostgreSQL, built by real dbt-postgres. Its rows and faults are made in DuckDB."""

import json
from contextlib import suppress
from dataclasses import dataclass

import duckdb
import psycopg

from rootcase.scenarios.evaluation.postgres import copy_tables
from rootcase.warehouse.dbt.results import check_of
from support import shop
from support.projects import make_project

DELAYS = "method,days\ncard,2\nbank,3\ncash,1\n"
FILES = {
    name: text.replace("sum(cents) / 100", "sum(cents) / 100.0")
    .replace("::double", "::float8")
    .replace("interval 1 hour", "interval '1 hour'")
    # DuckDB has no such operator, so this shows that the user's SQL is traced and run as it is.
    .replace("as order_id, customer_id", "as order_id, status ~* '^RET' as is_back, customer_id")
    for name, text in shop.FILES.items()
} | {
    "seeds/delays.csv": DELAYS,
    "models/settling.sql": "{{ config(materialized='table') }} "
    "select method, days::float8 as days from {{ ref('delays') }}",
    "tests/settles_soon.sql": "select method from {{ ref('settling') }} where days > 5",
    "tests/emails_are_trimmed.sql": "select order_id from {{ ref('sales') }} where email ~ ' $'",
}


def profile(server, database, **more):
    login = {"host": server.host, "port": server.port, "user": server.user, "pass": server.password}
    output = {"type": "postgres", "dbname": database, "schema": "analytics", **login, **more}
    return json.dumps({"shop": {"target": "dev", "outputs": {"dev": output}}})


@dataclass(frozen=True)
class PostgresShop(shop.Shop):
    server: object
    database: str

    @classmethod
    def build(cls, root, server):
        database = server.create_database()
        built = cls(make_project(root, FILES | {"profiles.yml": profile(server, database)}), server, database)
        built.load(shop.DAYS.format(first=0, last=50))
        built.dbt.dbt("build", expect=0)
        return built

    def sql(self, statements):
        with self.server.connect(self.database) as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def load(self, statements):
        with duckdb.connect(config={"threads": 1}) as source, self.server.connect(self.database) as into:
            source.execute(shop.SCHEMA + statements)
            into.execute("drop schema if exists raw cascade")
            copy_tables(source, into, ["raw"])

    def more_days(self, fault="", then=""):
        """`then` is PostgreSQL's SQL. The views are made again, as far as dbt could."""
        self.load(shop.DAYS.format(first=0, last=55) + fault.replace("{new}", shop.NEW))
        if then:
            self.sql(then.replace("{new}", shop.NEW))
        project = self.dbt.load()
        for node in map(project.nodes.get, project.upstream("model.shop.sales")):
            if node.kind == "model" and node.relation:
                with suppress(psycopg.Error):
                    self.sql(f"create view {node.relation.sql} as {node.sql}")

    def failing(self):
        found = []
        with self.server.connect(self.database) as connection:
            for node in self.dbt.load().nodes.values():
                try:
                    if node.test and connection.execute(node.sql).fetchall():
                        found.append(check_of(node))
                except psycopg.Error:
                    found.append(check_of(node))
        return found
