"""Plays the demo's scenarios on DuckDB and on PostgreSQL, and holds the causes side by side.

The generator and the faults are DuckDB's SQL, so the raw tables are copied from there. Everything above
them is built by dbt-postgres.
"""

import importlib.util
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import psycopg
from psycopg.conninfo import conninfo_to_dict

from rootcase.activities import learning
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.models.finding import Finding, Record
from rootcase.cases.store import Store
from rootcase.config.settings import Settings, load_settings
from rootcase.errors import UserError
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.grouping import group_checks
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.scenarios import stage
from rootcase.scenarios.catalog import Scenario
from rootcase.scenarios.faults import apply_edit
from rootcase.warehouse.dbt.results import failing_checks, load_run
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE, create_project, run_dbt
from rootcase.warehouse.session import open_session
from rootcase.warehouse.sql.text import ident

PASSWORD = "ROOTCASE_EVAL_PASSWORD"
# The demo's SQL, as its author would have written it for PostgreSQL.
_PORTED = {
    "date_diff('minute', totals.opened_at, totals.closed_at)": "{{ dbt.datediff("
    "'totals.opened_at', 'totals.closed_at', 'minute') }}",
    "date_diff('minute', clock_in, clock_out)": "{{ dbt.datediff('clock_in', 'clock_out', 'minute') }}",
    "'$.brand'": "'brand'",
    "->> '$.settlement.tip_cents'": "-> 'settlement' ->> 'tip_cents'",
    "unnest(generate_series(min(business_date), max(business_date), interval 1 day))": "generate_series("
    "min(business_date), max(business_date), interval '1 day')",
}
_TYPES = {"DOUBLE": "DOUBLE PRECISION", "FLOAT": "REAL", "TINYINT": "SMALLINT", "HUGEINT": "NUMERIC(38, 0)"}


class Side(Record):
    checks: list[str]
    causes: list[str]
    """Each as its origin, kind and grade."""
    untranslated: int
    seconds: float


class Comparison(Record):
    scenario: str
    baseline: bool
    duckdb: Side
    postgres: Side

    @property
    def same(self) -> bool:
        return (self.duckdb.checks, self.duckdb.causes) == (self.postgres.checks, self.postgres.causes)


def compare(url: str, scenarios: Sequence[Scenario], on_step: Callable[[str, str], None]) -> list[Comparison]:
    if importlib.util.find_spec("dbt.adapters.postgres") is None:
        raise UserError("This needs dbt-postgres, which is not installed.", "Install it beside Rootcase.")
    found = []
    with TemporaryDirectory(prefix="rootcase-") as scratch, _scratch_database(url) as (server, login):
        name, healthy = login["dbname"], {side: Path(scratch, side) for side in ("duckdb", "postgres")}
        on_step("set-up", "Building the healthy demo on both warehouses.")
        stage.prepare(healthy["duckdb"])
        _port(healthy["postgres"], login)
        _load(healthy["duckdb"], login)
        stage.build_green(healthy["postgres"])
        for folder in healthy.values():
            learning.record(*_home(folder, ".rootcase"), _options(folder))
        server.execute(f"CREATE DATABASE {name}_healthy TEMPLATE {name}")
        for scenario in scenarios:
            on_step(scenario.name, scenario.title)
            duck, post = (shutil.copytree(f, f"{f}-{scenario.name}") for f in healthy.values())
            # The baseline's SQL names the database, so each scenario gets it afresh under one name.
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
            server.execute(f"CREATE DATABASE {name} TEMPLATE {name}_healthy")
            _play(scenario, Path(duck), Path(post), login)
            for baseline, home in ((True, ".rootcase"), (False, ".empty")):
                one, other = (_investigate(Path(folder), home) for folder in (duck, post))
                found.append(
                    Comparison(scenario=scenario.name, baseline=baseline, duckdb=one, postgres=other)
                )
            same = all(each.same for each in found[-2:])
            on_step(scenario.name, "The same on both." if same else "They differ.")
    return found


def copy_tables(
    source: duckdb.DuckDBPyConnection, into: psycopg.Connection[Any], schemas: Sequence[str]
) -> None:
    """As a loader would: a table is emptied and filled, and made anew only if its columns have changed."""
    listed = """SELECT schema_name, table_name, list([column_name, data_type] ORDER BY column_index)
        FROM duckdb_columns() WHERE list_contains(?, schema_name) AND NOT internal GROUP BY ALL"""
    for schema, name, columns in source.execute(listed, [list(schemas)]).fetchall():
        table = f"{ident(schema)}.{ident(name)}"
        layout = ", ".join(f"{ident(column)} {_TYPES.get(kind, kind)}" for column, kind in columns)
        had = into.execute("SELECT obj_description(to_regclass(%s))", [table]).fetchall()[0][0]
        if had != layout:
            into.execute(
                f"CREATE SCHEMA IF NOT EXISTS {ident(schema)}; DROP TABLE IF EXISTS {table} CASCADE; "
                f"CREATE TABLE {table} ({layout}); COMMENT ON TABLE {table} IS $layout${layout}$layout$"
            )
        into.execute(f"TRUNCATE {table}")
        with into.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in source.execute(f"SELECT CAST(COLUMNS(*) AS VARCHAR) FROM {table}").fetchall():
                copy.write_row(row)
        into.execute(f"ANALYZE {table}")


@contextmanager
def _scratch_database(url: str) -> Iterator[tuple[psycopg.Connection[Any], dict[str, Any]]]:
    fix = "Give postgresql://USER@HOST:PORT/DATABASE, for a user who may create databases."
    try:
        named = conninfo_to_dict(url)
    except psycopg.Error:  # Its message quotes the password.
        named = {}
    if not named.get("host"):
        raise UserError("--postgres is not the URL of a server.", fix)
    name = f"rootcase_eval_{secrets.token_hex(4)}"
    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=10) as server:
            server.execute(f"CREATE DATABASE {name}")
            info = server.info
            os.environ[PASSWORD] = info.password  # For dbt, so that the profile need not hold it.
            try:
                tls = {key: value for key, value in named.items() if key.startswith("ssl")}
                yield server, {"host": info.host, "port": info.port, "user": info.user, "dbname": name, **tls}
            finally:
                del os.environ[PASSWORD]
                for each in (name, f"{name}_healthy"):
                    server.execute(f"DROP DATABASE IF EXISTS {each} WITH (FORCE)")
    except psycopg.Error as error:
        raise UserError(f"PostgreSQL said: {str(error).splitlines()[0]}.", fix) from None


def _port(folder: Path, login: dict[str, Any]) -> None:
    create_project(folder)
    for file in folder.rglob("*.sql"):
        text = file.read_text(encoding="utf-8")
        for written, ported in _PORTED.items():
            text = text.replace(written, ported)
        file.write_text(text, encoding="utf-8")
    output = {"type": "postgres", "schema": "analytics", "password": f"{{{{ env_var('{PASSWORD}') }}}}"}
    profile = {"restaurant": {"target": "dev", "outputs": {"dev": output | login}}}
    (folder / "profiles.yml").write_text(json.dumps(profile), encoding="utf-8")


def _load(duck: Path, login: dict[str, Any]) -> None:
    with (
        duckdb.connect(duck / WAREHOUSE_FILE, read_only=True) as source,
        psycopg.connect(**login, password=os.environ[PASSWORD]) as into,
    ):
        copy_tables(source, into, ("pos", "hr"))


def _play(scenario: Scenario, duck: Path, post: Path, login: dict[str, Any]) -> None:
    stage.play(duck, scenario)
    _load(duck, login)
    for edit in scenario.fault.edits if scenario.fault else ():
        apply_edit(post, edit)
    if (duck / "playbooks").is_dir():
        shutil.copytree(duck / "playbooks", post / "playbooks")
    run_dbt(post, "build")


def _options(folder: Path) -> DbtOptions:
    return DbtOptions(profiles_dir=str(folder.resolve()))


def _home(folder: Path, name: str) -> tuple[Settings, Store]:
    settings = load_settings(folder, {"ROOTCASE_HOME": str(folder / name)})
    settings.ensure_home()
    return settings, Store(settings.home)


def _investigate(folder: Path, home: str) -> Side:
    (settings, store), started = _home(folder, home), time.monotonic()
    findings: list[Finding] = []
    with open_session(settings, _options(folder)) as session:
        project = session.project
        declared = load_playbooks(project, session.warehouse.columns)
        for checks in group_checks(project, failing_checks(project, load_run(project))):
            findings += verify(session, checks, declared, Baseline(store))
    return Side(
        checks=sorted(check for finding in findings for check in finding.checks),
        causes=sorted(
            f"{cause.asset}{f'.{cause.column}' if cause.column else ''}: {cause.kind}, {cause.grade}"
            for finding in findings
            for cause in finding.causes
        ),
        untranslated=len(session.warehouse.unanswered),
        seconds=round(time.monotonic() - started, 1),
    )
