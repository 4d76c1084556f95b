"""A benchmark on Trino: `python -m conformance.scale [MILLIONS]`, from the folder `tests`.

Rows are deleted from a large table, and `rootcase investigate` runs with no baseline, beside `dbt build`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from conformance.engines import programs, running, trino
from conformance.site import Site
from support.cli import ROOTCASE
from support.projects import make_project

FILES = {
    "rootcase.toml": "warehouse.query_timeout_seconds = 600",  # For a worker of two cores.
    "models/sources.yml": "sources: [{name: big, tables: [{name: entries}, {name: closings}]}]",
    "models/daily.sql": """{{ config(materialized='table') }}
        select day, sum(cents) as cents from {{ source('big', 'entries') }} group by 1""",
    "tests/days_add_up.sql": """select d.day from {{ ref('daily') }} as d
        join {{ source('big', 'closings') }} as c on c.day = d.day where c.cents <> d.cents""",
}
TABLES = """DROP TABLE IF EXISTS big.entries; DROP TABLE IF EXISTS big.closings;
CREATE SCHEMA IF NOT EXISTS big;
CREATE TABLE big.entries WITH (partitioning = ARRAY['month(day)']) AS
    SELECT a * {daily} + b * 1000 + c AS id, DATE '2023-01-01' + a * INTERVAL '1' DAY AS day,
        100 + (a * 7919 + b * 104729 + c * c * 31) % 9000 AS cents
    FROM unnest(sequence(0, 999)) AS x(a), unnest(sequence(0, {millions} - 1)) AS y(b),
        unnest(sequence(0, 999)) AS z(c);
CREATE TABLE big.closings AS SELECT day, sum(cents) AS cents FROM big.entries GROUP BY 1;
DELETE FROM big.entries WHERE day = DATE '2025-03-11' AND id % 100 = 0"""


def read(port, source):
    queries = (each for each in trino.ask(port, "query") if source in each["query"])
    return sum(int(each["queryStats"]["physicalInputDataSize"].rstrip("B")) for each in queries)


def main(millions):
    os.environ["PATH"] = f"{programs('trino')}{os.pathsep}{os.environ['PATH']}"
    with running("trino") as port, tempfile.TemporaryDirectory() as folder:
        site = Site(make_project(Path(folder), FILES), "trino", trino, port, trino.output(port))
        site.sign_in()
        site.sql(*TABLES.format(millions=millions, daily=millions * 1000).split(";"), seconds=1800)
        started, before = time.monotonic(), read(port, '"app": "dbt"')
        site.run_dbt("build", expect=1)
        dbt = {"seconds": round(time.monotonic() - started), "bytes": read(port, '"app": "dbt"') - before}

        started, command = time.monotonic(), [ROOTCASE, "investigate", "--json"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
            status, peak = Path(f"/proc/{process.pid}/status"), 0
            while process.poll() is None:
                high = [line.split()[1] for line in status.read_text().splitlines() if "VmHWM" in line]
                peak = max([peak, *map(int, high)])
                time.sleep(0.2)
            (case,) = json.load(process.stdout)["incidents"]
        ours = {"seconds": round(time.monotonic() - started), "peak_mb": peak // 1024, "cost": case["cost"]}
        causes = [f"{cause['grade']}: {cause['summary']} {cause['history']}" for cause in case["causes"]]
        print(
            json.dumps({"dbt": dbt, "rootcase": ours, "causes": causes, "limits": case["limits"]}, indent=1)
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
