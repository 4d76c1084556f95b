"""Projects built straight from SQL, for tests that need no dbt."""

import re
from pathlib import Path

from rootcase.warehouse.dbt.nodes import Column, Node, Project, Relation
from rootcase.warehouse.lineage.tracer import Lineage


def relation(schema, name):
    return Relation("db", schema, name, f'"db"."{schema}"."{name}"')


def source(name, columns, *, pii=(), **fields):
    """A table in the schema `raw`. `columns` lists the warehouse's columns, separated by commas."""
    fields.setdefault("relation", relation("raw", name))
    fields.setdefault("columns", {column: Column(column, tags=("pii",)) for column in pii})
    return Node(f"source.p.raw.{name}", "source", name, config={"has": columns}, **fields)


def model(name, sql, *, kind="model", has=None, pii=(), config=None, **fields):
    """A node in the schema `main`. Unless given, its parents are the assets that its SQL names."""
    fields.setdefault("relation", None if kind == "test" else relation("main", name))
    fields.setdefault("columns", {column: Column(column, tags=("pii",)) for column in pii})
    named = re.findall(r'(raw"?\."?|main"?\."?|__dbt__cte__)(\w+)', sql or "")
    parents = (f"source.p.raw.{n}" if where.startswith("raw") else f"model.p.{n}" for where, n in named)
    fields.setdefault("parents", tuple(p for p in dict.fromkeys(parents) if p != f"model.p.{name}"))
    return Node(f"{kind}.p.{name}", kind, name, sql=sql, config={"has": has, **(config or {})}, **fields)


def project_of(*nodes):
    return Project("p", Path(), Path("target"), "duckdb", {node.id: node for node in nodes})


def lineage_of(project):
    tables = {n.relation: n.config["has"] for n in project.nodes.values() if n.config.get("has")}

    def columns_of(table):
        return {name.strip(): "VARCHAR" for name in tables[table].split(",")} if table in tables else None

    return Lineage(project, columns_of)
