"""Stored homes as text, written by one release for later ones to open.

PYTHONPATH=tests python -m support.homes NAME [FOLDER THAT HOLDS AN EARLIER rootcase/]
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from support import temporal
from support.projects import make_project
from support.temporal import DUPLICATE_EVENT, DUPLICATE_ORDER, NULL_AMOUNT

HOMES = Path(__file__).parents[1] / "workflows" / "homes"
HEALTHY = temporal.HEALTHY.replace("range(1, 41)", "range(1, 401)")
"""With enough rows for the baseline to learn invariants."""
FAULTS = f"{DUPLICATE_ORDER}; {NULL_AMOUNT}; {DUPLICATE_EVENT}"


def restore(dump, home):
    home.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(home / "cases.db")) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))


def _dump(home):
    with closing(sqlite3.connect(home / "cases.db")) as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        lines = [*connection.iterdump(), f"PRAGMA user_version = {version};", "PRAGMA journal_mode = WAL;"]
    return "\n".join(lines) + "\n"


def write(name, code=None):
    """A baseline, the catalog, a promotion, and a waiting, an acknowledged and a dismissed case."""
    # Only these variables, so that no connector of the developer's is written to.
    env = {key: os.environ[key] for key in ("PATH", "HOME", "XDG_CACHE_HOME") if key in os.environ}
    env |= {"PYTHONPATH": str(Path(code).resolve())} if code else {}
    with tempfile.TemporaryDirectory() as folder:
        shop = make_project(Path(folder).resolve(), temporal.FILES, HEALTHY)
        shop.dbt("build", expect=0)

        def run(*arguments):
            program = "import sys; from rootcase.starter.cli import main; sys.exit(main())"
            command = [sys.executable, "-c", program, *arguments, "--json"]
            done = subprocess.run(command, cwd=shop.root, env=env, capture_output=True, text=True)
            assert done.returncode in (0, 1) and done.stdout, done.stderr
            return json.loads(done.stdout)

        run("baseline")
        shop.sql(FAULTS)
        shop.dbt("test", expect=1)
        cases = {case["checks"][0].split(".")[2]: case["id"] for case in run("investigate")["incidents"]}
        run("ack", cases["unique_events_id"], "--by", "on-call")
        run("dismiss", cases["orders_have_amounts"], "--by", "on-call", "--reason", "A test order")
        text = _dump(shop.root / ".rootcase").replace(str(shop.root), "/project")
    (HOMES / f"{name}.sql").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write(*sys.argv[1:])
