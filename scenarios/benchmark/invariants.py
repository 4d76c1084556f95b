"""Fifty invariants on the large demo, run as promoted assertions, against one GX suite for each table."""

import json
from itertools import groupby

from rootcase.cases.models.case import DbtOptions, Promotion
from rootcase.cases.models.finding import Invariant
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.invariants.assertions import run_assertions
from rootcase.proof.invariants.rules import relation_sql
from rootcase.scenarios.benchmark import Ratio, WrongAnswer
from rootcase.scenarios.benchmark.command import Stopwatch
from rootcase.scenarios.benchmark.workbench import Workbench
from rootcase.warehouse.assertions.gx import count_each
from rootcase.warehouse.assertions.suites import build_suite
from rootcase.warehouse.connection import Warehouse
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import load_target
from rootcase.warehouse.dbt.project import load_project

INVARIANTS = 50


def compare(workbench: Workbench) -> list[Ratio]:
    """Each side opens the warehouse anew, so neither finds it in DuckDB's memory. No import is timed."""
    demo = workbench.demo(workbench.large_scale)
    settings = load_settings(demo.folder, {})
    project = load_project(demo.folder, DbtOptions(), {})
    target, rules = load_target(project, DbtOptions(), {}), _learned(project, Baseline(Store(demo.home)))
    promoted = [
        Promotion(urn=rule.sql, case_id="", invariant=rule, suite=build_suite(rule, project))
        for rule in rules
    ]
    watch = Stopwatch()
    ours = {each.urn: each.violations or 0 for each in run_assertions(settings, project, target, promoted)}
    fused = watch.read()
    suites = [_suite(project, asset, list(own)) for asset, own in groupby(rules, lambda rule: rule.asset)]
    with Warehouse(target, settings.warehouse) as warehouse:
        watch = Stopwatch()
        theirs = {sql: rows for suite in suites for sql, rows in count_each(warehouse, *suite).items()}
        by_gx = watch.read()
    if ours != theirs or len(ours) != INVARIANTS or not any(ours.values()):
        raise WrongAnswer(f"Rootcase counted {sorted(ours.values())}, and GX {sorted(theirs.values())}.")
    figures = {
        "raw_rows": demo.raw_rows,
        "tables": len(suites),
        "keys": sum(rule.rule == "unique" for rule in rules),
        "references": sum(rule.rule == "references" for rule in rules),
        "broken": sum(rows > 0 for rows in ours.values()),
        "times_faster": round(by_gx.seconds / fused.seconds, 1),
        "processor_seconds": fused.processor_seconds,
        "gx_processor_seconds": by_gx.processor_seconds,
    }
    what = f"running {INVARIANTS} promoted assertions"
    return [Ratio(what, fused.seconds, "Great Expectations", by_gx.seconds, 0.15, figures)]


def _learned(project: Project, baseline: Baseline) -> list[Invariant]:
    """The baseline's rules other than free SQL, those of the largest tables first."""
    records = [record for asset in project.nodes if (record := baseline.get(asset))]
    records.sort(key=lambda record: -record.profile.rows if record.profile else 0)
    return [rule for record in records for rule in record.invariants if rule.rule != "sql"][:INVARIANTS]


def _suite(project: Project, asset: str, rules: list[Invariant]) -> tuple[str, str]:
    """All of a table's expectations in one suite, which lets GX share its scans among them."""
    expectations = [
        json.loads(build_suite(rule, project))["expectations"][0] | {"description": rule.sql}
        for rule in rules
    ]
    batch = f"SELECT * FROM {relation_sql(project.nodes[asset])}"
    return batch, json.dumps({"name": asset, "expectations": expectations})
