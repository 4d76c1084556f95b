"""conda-forge's Trino with Iceberg: a coordinator, and a worker that does all the reading."""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

from conformance.engines import TOOLS, free_port, process, uv

PACKAGES = ("dbt-trino",)
TYPES = {"TIMESTAMP": "TIMESTAMP(6)", "JSON": "VARCHAR"}
SPLIT = "unnest(split({}, ';')) AS lines(line)", "split_part(line, '|', {})"
BYTES = TIME_TRAVEL = True
CONTROLS = (
    "Client-Tags: rootcase-a1b2",
    "query_max_run_time=60000ms",
    "query_max_scan_physical_bytes=1000000000B",
)
SLOW = "select max(a * b % c) as n from " + ", ".join(
    f"unnest(sequence(1, 9999)) as {x}_values({x})" for x in "abc"
)
SERVER = TOOLS / "engines/trino-server"
JVM = "-XX:+UseG1GC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512M -Djdk.attach.allowAttachSelf=true"
ACCESS = {
    "tables": [
        {"user": "guest", "table": "payments", "privileges": []},
        {"user": "guest", "privileges": ["SELECT"]},
        {"privileges": ["SELECT", "INSERT", "DELETE", "UPDATE", "OWNERSHIP", "GRANT_SELECT"]},
    ]
}


def output(port):
    login = {"method": "none", "user": "dbt", "host": "127.0.0.1", "port": port}
    return {"type": "trino", "database": "iceberg", "schema": "analytics", **login}


def ask(port, path):
    request = Request(f"http://127.0.0.1:{port}/v1/{path}", headers={"X-Trino-User": "dbt"})
    with urlopen(request) as answer:
        return json.load(answer)


def guest(site):
    return {"user": "guest"}


def running(site):
    return any("sequence(" in each["query"] for each in ask(site.port, "query?state=RUNNING"))


def _started(port):
    try:
        return not ask(port, "info")["starting"]
    except OSError:
        return False


def _node(folder, name, port, coordinator):
    home, installed = folder / name, SERVER / "opt/trino-server"
    (home / "etc/catalog").mkdir(parents=True)
    (home / "plugin").mkdir()
    (home / "plugin/iceberg").symlink_to(installed / "plugin/iceberg")
    files = {
        "config.properties": f"coordinator={str(port == coordinator).lower()} http-server.http.port={port} "
        f"discovery.uri=http://127.0.0.1:{coordinator} plugin.dir={home}/plugin task.concurrency=2"
        + " node-scheduler.include-coordinator=false"
        * (port == coordinator),
        "node.properties": f"node.environment=test node.id={name} node.bind-ip=127.0.0.1 "
        "node.internal-address=127.0.0.1",
        "jvm.config": f"-Xmx{3 if port == coordinator else 9}G {JVM}",
        "access-control.properties": f"access-control.name=file security.config-file={home}/etc/access.json",
        "catalog/iceberg.properties": "connector.name=iceberg iceberg.catalog.type=TESTING_FILE_METASTORE "
        f"hive.metastore.catalog.dir=file://{folder}/tables",
    }
    for file, words in files.items():
        (home / "etc" / file).write_text("\n".join(words.split()) + "\n")
    (home / "etc/access.json").write_text(json.dumps(ACCESS))
    command = [sys.executable, installed / "bin/launcher.py", "run", "--etc-dir", "etc", "--data-dir", "data"]
    path = f"{SERVER / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return process(command, home, lambda: _started(port), {"PATH": path})


@contextmanager
def serve(folder, port):
    if not SERVER.exists():
        fetch = Path(__file__).parents[2] / "support/fetch_conda.py"
        uv("run", "--no-project", "--with", "py-rattler", "python", "-P", fetch, SERVER, "trino-server")
    with _node(folder, "coordinator", port, port), _node(folder, "worker", free_port(), port):
        yield
