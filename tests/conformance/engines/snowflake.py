"""fakesnow, which is DuckDB behind Snowflake's protocol."""

from pathlib import Path

from conformance.engines import listens, process, programs

PACKAGES = ("fakesnow[server]", "dbt-snowflake")
TYPES = {"JSON": "VARCHAR"}
CONTROLS = ('"QUERY_TAG": "rootcase-a1b2"', '"STATEMENT_TIMEOUT_IN_SECONDS": "60"')


def output(port):
    login = {"account": "fakesnow", "user": "fake", "password": "snow", "warehouse": "w"}
    place = {"host": "127.0.0.1", "port": port, "protocol": "http", "database": "db1", "schema": "analytics"}
    return {"type": "snowflake", **login, **place}


def serve(folder, port):
    command = [programs("snowflake") / "python", "-P", Path(__file__).with_name("fakesnow_server.py")]
    return process([*command, "-s", "-p", str(port)], folder, lambda: listens(port))
