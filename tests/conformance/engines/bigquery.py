"""bqemulator, which is DuckDB behind BigQuery's API."""

import subprocess
from contextlib import contextmanager

from conformance.engines import free_port, listens, process, programs

PACKAGES = ("bqemulator", "dbt-bigquery", "duckdb==1.5.5", "duckdb-extension-spatial==1.5.5")
TYPES = {"VARCHAR": "STRING", "JSON": "STRING", "TIMESTAMP": "DATETIME", "DECIMAL(12,2)": "NUMERIC"}
SPLIT = "unnest(split({}, ';')) AS line", "split(line, '|')[ORDINAL({})]"
CONTROLS = (
    '"dryRun": true',
    '"labels": {"rootcase": "rootcase-a1b2"}',
    '"maximumBytesBilled": "1000000000"',
    '"jobTimeoutMs": "60000"',
)
# It will not start without the spatial extension, which it would download.
_SPATIAL = """import duckdb, duckdb_extension_spatial as package, pathlib
duckdb.sql(f"INSTALL '{next(pathlib.Path(package.__path__[0]).rglob('*.duckdb_extension'))}'")"""


def output(port):
    login = {"method": "oauth-secrets", "token": "fake", "api_endpoint": f"http://127.0.0.1:{port}"}
    return {"type": "bigquery", "project": "p1", "dataset": "analytics", **login}


@contextmanager
def serve(folder, port):
    home = {"HOME": str(folder)}
    subprocess.run([programs("bigquery") / "python", "-c", _SPATIAL], env=home, check=True)
    ports = ("--rest-port", str(port), "--grpc-port", str(free_port()))
    command = [programs("bigquery") / "bqemulator", "start", *ports, "--project", "p1"]
    with process(command, folder, lambda: listens(port), home):
        yield
