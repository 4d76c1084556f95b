"""The memory and time of a first `baseline`, as a small table gets wider."""

import json

import duckdb

from rootcase.scenarios.benchmark import Ratio, WrongAnswer
from rootcase.scenarios.benchmark.command import Ran, rootcase
from rootcase.scenarios.benchmark.workbench import Workbench
from rootcase.warehouse.demo.builder import run_dbt

ROWS, WIDE, WIDEST = 2000, 300, 1000
MAX_MB = 400


def compare(workbench: Workbench) -> list[Ratio]:
    wide, widest = (_baseline(workbench, columns) for columns in (WIDE, WIDEST))
    times = WIDEST / WIDE
    limits = {
        f"{WIDE} columns take at most {MAX_MB} MB": wide.process_mb <= MAX_MB,
        "memory grows no faster than the columns": widest.process_mb <= times * wide.process_mb,
    }
    figures = {f"peak_mb_at_{WIDE}": wide.process_mb, f"peak_mb_at_{WIDEST}": widest.process_mb}
    what = f"`baseline` on {ROWS:,} rows of {WIDEST:,} columns"
    return [
        Ratio(what, widest.time.seconds, f"{WIDE} columns", wide.time.seconds, times, dict(figures), limits)
    ]


def _baseline(workbench: Workbench, columns: int) -> Ran:
    folder = workbench.place("wide")
    (folder / "models").mkdir()
    files = {
        "dbt_project.yml": {"name": "wide", "profile": "wide"},
        "profiles.yml": {
            "wide": {"target": "dev", "outputs": {"dev": {"type": "duckdb", "path": "w.duckdb"}}}
        },
        "models/wide.yml": {"sources": [{"name": "main", "tables": [{"name": "events"}]}]},
    }
    for path, content in files.items():
        (folder / path).write_text(json.dumps(content), encoding="utf-8")
    (folder / "models" / "copy.sql").write_text("from {{ source('main', 'events') }}", encoding="utf-8")
    numbers = "".join(f", (hash(n, {index}) % 1000)::int as c{index}" for index in range(columns - 2))
    with duckdb.connect(folder / "w.duckdb") as db:
        at = "timestamp '2026-01-01' + to_hours(n) as created_at"
        db.execute(f"create table events as select n as id, {at}{numbers} from range({ROWS}) as t(n)")
    run_dbt(folder, "run")
    ran = rootcase(folder, "baseline", folder / "home")
    if ran.answer["invariants"] < columns:
        raise WrongAnswer(f"`baseline` learned {ran.answer['invariants']} rules of {columns} filled columns.")
    return ran
