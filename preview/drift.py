"""What differs apart from the edit: tables built from other code, and values drawn on each run."""

import re
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from rootcase.preview.building import Build
from rootcase.preview.edits import VOLATILE, Version, same_code
from rootcase.proof.code.inputs import jinja_of
from rootcase.proof.inquiry import BudgetSpentError
from rootcase.proof.replay.difference import Comparison, Side, key_of
from rootcase.proof.replay.questions import answer
from rootcase.proof.replay.replayer import Subject
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.artifacts import MANIFEST, Json, read_artifact
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import no_rows
from rootcase.warehouse.turns import for_each

_STAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?")
_APART = timedelta(minutes=5)
"""The two compilations start together, so their clocks differ by far less."""
_DRAWS = re.compile(
    r"\b(rand\w*|\w*uuid\w*|clock_timestamp)\s*\(|\b(using\s+|table)sample\b", flags=re.IGNORECASE
)


def stale(last_run: Project, base: Version, ask: Ask, among: Set[str]) -> set[str]:
    """The models and seeds that the last run had otherwise, or whose tables have other columns."""
    project = base.project
    nodes = [project.nodes[each] for each in sorted(among) if each in project.nodes]
    nodes = [node for node in nodes if node.kind in ("model", "seed")]
    found = set() if last_run.target_dir == project.target_dir else set(_other_code(last_run, base, nodes))

    def is_reshaped(node: Node) -> bool:
        stored = node.relation and base.session.warehouse.columns(node.relation)
        if stored and node.id not in found and (sql := base.next_run(node)):
            with suppress(QueryError, BudgetSpentError):
                rows = base.replayer.failing_rows(Subject(node.id, sql, None))
                given = ask(no_rows(rows), f"the columns of {node.label} at the base").columns
                return set(map(str.lower, given)) != set(map(str.lower, stored))
        return False

    return found | {node.id for node, odd in zip(nodes, for_each(is_reshaped, nodes), strict=True) if odd}


def _other_code(last_run: Project, base: Version, nodes: list[Node]) -> Iterator[str]:
    was, now = (_manifest(each).get("nodes", {}) for each in (last_run, base.project))
    for node in nodes:
        if (old := last_run.nodes.get(node.id)) is None:
            continue
        # An incremental model's SQL also depends on whether its table was there.
        sql = old.sql and node.materialized != "incremental" and Template.of(old.sql, old, last_run)
        recompiled = sql and node.sql and not same_code(sql, base.next_run(node))
        if recompiled or was[node.id].get("checksum") != now[node.id].get("checksum"):
            yield node.id


def at_one_time(base: Project, head: Project) -> Project:
    """The base as if the same dbt run had compiled both, for SQL that holds that run's time or id."""
    timed = [node for node in base.nodes.values() if VOLATILE.search(jinja_of(base, node))]
    if not timed:
        return base
    was, now = (str(_manifest(each)["metadata"].get("invocation_id")) for each in (base, head))
    restamped = {
        node.id: replace(node, sql=_restamped(node.sql.replace(was, now), new.sql, jinja_of(base, node)))
        for node in timed
        if node.sql and (new := head.nodes.get(node.id)) and new.sql
    }
    return replace(base, nodes=base.nodes | restamped)


def _restamped(sql: str, other: str, source: str) -> str:
    def twin(stamp: re.Match[str]) -> str:
        for each in () if stamp[0] in source else _STAMP.finditer(other):
            with suppress(ValueError):
                apart = abs(datetime.fromisoformat(each[0]) - datetime.fromisoformat(stamp[0]))
                if apart < _APART and len(each[0]) == len(stamp[0]):
                    return each[0]
        return stamp[0]

    return _STAMP.sub(twin, sql)


def unsteady(build: Build, model: str) -> set[str]:
    """The columns that differ when a version is held against itself."""
    project, columns = build.version.project, build.columns.get(model)
    replayed = build.columns.keys() & project.upstream(model) if columns else ()
    if not (columns and any(_DRAWS.search(project.nodes[each].sql or "") for each in replayed)):
        return set()
    plans = [build.replayer().plan(prefix) for prefix in ("once", "again")]
    one, other = (Side(plan.rows(model), columns) for plan in plans)
    twice = Comparison("twice", one, other, key_of(project, project.nodes[model]), None)
    ctes, shared = [*plans[0].ctes, *plans[1].ctes], build.version.session.warehouse.adapter.shares_ctes
    answer(build.ask, ctes, twice.questions, f"{project.nodes[model].label}, run twice", shared=shared)
    try:
        noise = twice.read()
    except QueryError:
        return set()  # Its comparison then says why.
    other_rows = noise.rows_before != noise.rows_after or (noise.key and noise.added)
    return set(columns) if other_rows else {each.name for each in noise.columns}


def _manifest(project: Project) -> Json:
    return read_artifact(project.target_dir, MANIFEST) or {}
