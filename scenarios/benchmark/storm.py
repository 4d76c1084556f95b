"""500 failing tests from five causes in one dbt run, against a run in which one of them failed."""

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from rootcase.scenarios.benchmark import Ratio, WrongAnswer
from rootcase.scenarios.benchmark.command import Ran, rootcase
from rootcase.scenarios.benchmark.workbench import Workbench
from rootcase.warehouse.demo.builder import require_dbt, run_dbt

REGIONS, CHANNELS, DAYS, NEW_DAYS, ROWS_A_DAY = 10, 10, 60, 2, 400
"""Each feed has a model for each region, and each model a test for each channel."""


class Feed(NamedTuple):
    name: str
    kind: str
    fault: str
    """A statement on the table, which follows `WHERE` with the test for a new row."""
    column: str
    test: Any
    grade: str = "proven"


_STATUSES = {"accepted_values": {"arguments": {"values": ["open", "paid", "closed"]}}}
# Nothing witnesses what a null amount or a new status should have been, so those two cannot be proven.
FEEDS = (
    Feed("orders", "duplicates", "INSERT INTO {0} SELECT * FROM {0}", "id", {"unique": {}}),
    Feed("refunds", "nulls", "UPDATE {0} SET amount = NULL", "amount", {"not_null": {}}, "verified"),
    Feed("invoices", "category", "UPDATE {0} SET status = 'settled'", "status", _STATUSES, "verified"),
    Feed("payouts", "sign", "UPDATE {0} SET amount = -amount", "amount", {"in_range": {}}),
    Feed("charges", "scale", "UPDATE {0} SET amount = amount * 100", "amount", {"in_range": {}}),
)
_IN_RANGE = """{% test in_range(model, column_name) %}
select * from {{ model }} where {{ column_name }} not between 0 and 500
{% endtest %}"""
# The shared lookup makes intake take all the failures as one group, which verification must split.
_MODEL = """select feed.id, feed.channel, feed.status, feed.amount, feed.created_at, regions.name as region
from {{{{ source('raw', '{feed}') }}}} as feed
join {{{{ source('raw', 'regions') }}}} as regions on regions.region_id = feed.region_id
where feed.region_id = {region}
"""


def compare(workbench: Workbench) -> list[Ratio]:
    place = workbench.place("storm")
    project, checks = place / "project", len(FEEDS) * REGIONS * CHANNELS
    first = stage(project, place / "home")
    many = _investigate(project, place / "many", FEEDS, REGIONS * CHANNELS)
    run_dbt(project, "test", "--select", first)
    one = _investigate(project, place / "one", FEEDS[:1], 1)
    figures = {
        "failing_checks": checks,
        "incidents": len(many.answer["incidents"]),
        "processor_seconds": many.time.processor_seconds,
        "processor_seconds_for_one": one.time.processor_seconds,
    }
    what = f"`investigate` on {checks} failing checks from {len(FEEDS)} causes"
    return [Ratio(what, many.time.seconds, "one failing check", one.time.seconds, 10, figures)]


def stage(project: Path, home: Path) -> str:
    """Build healthy, record the baseline, break each feed and test. Returns the name of the first test."""
    require_dbt()
    _write(project)
    with duckdb.connect(project / "storm.duckdb") as db:
        db.execute("CREATE SCHEMA raw")
        db.execute(
            "CREATE TABLE raw.regions AS "
            f"SELECT n AS region_id, 'region ' || n AS name FROM range({REGIONS}) t(n)"
        )
        for feed in FEEDS:
            db.execute(f"CREATE TABLE raw.{feed.name} AS {_rows(feed, 0, DAYS)}")
    run_dbt(project, "run")
    rootcase(project, "baseline", home)
    with duckdb.connect(project / "storm.duckdb") as db:
        for feed in FEEDS:
            db.execute(f"INSERT INTO raw.{feed.name} {_rows(feed, DAYS, DAYS + NEW_DAYS)}")
            db.execute(f"{feed.fault.format(f'raw.{feed.name}')} WHERE id >= {DAYS * ROWS_A_DAY}")
    if (tested := run_dbt(project, "test")).passed:
        raise WrongAnswer(f"Every test should fail, and {len(tested.passed)} passed.")
    return f"{FEEDS[0].name}_0_channel_0"


def _investigate(project: Path, home: Path, broken: tuple[Feed, ...], checks_each: int) -> Ran:
    shutil.copytree(home.with_name("home"), home)
    ran = rootcase(project, "investigate", home)
    expected = sorted((feed.name, feed.kind, feed.grade, checks_each) for feed in broken)
    found = sorted(
        (cause["asset"].rpartition(".")[2], cause["kind"], cause["grade"], len(incident["checks"]))
        for incident in ran.answer["incidents"]
        for cause in incident["causes"]
    )
    if found != expected or len(ran.answer["incidents"]) != len(expected):
        raise WrongAnswer(f"`investigate` found {found}, and not {expected}.")
    return ran


def _rows(feed: Feed, first_day: int, end_day: int) -> str:
    return (
        f"SELECT n AS id, n % {REGIONS} AS region_id, n // {REGIONS} % {CHANNELS} AS channel, "
        f"['open', 'paid', 'closed'][1 + (hash(n, 's{feed.name}') % 3)::INT] AS status, "
        f"(20 + hash(n, '{feed.name}') % 18000 / 100)::DECIMAL(12, 2) AS amount, "
        f"TIMESTAMP '2025-01-06' + to_seconds(n * {86_400 // ROWS_A_DAY}) AS created_at "
        f"FROM range({first_day * ROWS_A_DAY}, {end_day * ROWS_A_DAY}) t(n)"
    )


def _write(project: Path) -> None:
    """The YAML files are written as JSON, which is YAML too."""
    files, models = {"macros/in_range.sql": _IN_RANGE}, []
    for feed in FEEDS:
        [(generic, given)] = feed.test.items()
        for region in range(REGIONS):
            name = f"{feed.name}_{region}"
            files[f"models/{name}.sql"] = _MODEL.format(feed=feed.name, region=region)
            tests = [
                {generic: given | {"name": f"{name}_channel_{n}", "config": {"where": f"channel = {n}"}}}
                for n in range(CHANNELS)
            ]
            models.append({"name": name, "columns": [{"name": feed.column, "data_tests": tests}]})
    tables = [{"name": name} for name in ("regions", *(feed.name for feed in FEEDS))]
    output = {"type": "duckdb", "path": "storm.duckdb"}
    documents = {
        "dbt_project.yml": {"name": "storm", "version": "1.0.0", "profile": "storm"},
        "profiles.yml": {"storm": {"target": "dev", "outputs": {"dev": output}}},
        "models/schema.yml": {"version": 2, "sources": [{"name": "raw", "tables": tables}], "models": models},
    }
    for path, text in (files | {path: json.dumps(body) for path, body in documents.items()}).items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text, encoding="utf-8")
