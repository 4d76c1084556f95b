"""chdb, which is ClickHouse's own engine, behind as much of its HTTP interface as a client needs."""

from pathlib import Path

from conformance.engines import listens, process, programs

PACKAGES = ("chdb", "dbt-clickhouse")
TYPES = {
    kind: f"Nullable({own})"
    for kind, own in {
        **{each: each for each in ("INTEGER", "DATE", "DECIMAL(12,2)", "DECIMAL(2,1)")},
        **{"VARCHAR": "String", "JSON": "String", "TIMESTAMP": "DateTime64(6)"},
    }.items()
}
DROP = "DROP TABLE IF EXISTS {name}"  # A view keeps its columns' types, so it is made again.
SCHEMA = "CREATE DATABASE IF NOT EXISTS raw"
TABLE = "CREATE TABLE {name} ENGINE = MergeTree ORDER BY tuple() AS {rows}"
SPLIT = "(SELECT arrayJoin(splitByChar(';', {})) AS line)", "splitByChar('|', line)[{}]"
_OWN = "o.order_id o.customer_id o.sku o.channel o.status o.total o.coupon o.placed_at c.region"
SQL = {
    "(payload ->> 'fee')::double": "JSONExtract(payload, 'fee', 'Nullable(Float64)')",
    # It would keep the table's alias in a name that two of the joined tables have.
    "o.*, c.email, c.region": ", ".join(f"{each} as {each[2:]}" for each in ["c.email", *_OWN.split()]),
}
CONTROLS = (
    "log_comment=rootcase-a1b2",
    "max_execution_time=60",
    "max_bytes_to_read=1000000000",
    "readonly=2",
)


def output(port):
    return {"type": "clickhouse", "driver": "http", "host": "127.0.0.1", "port": port, "schema": "analytics"}


def serve(folder, port):
    command = [programs("clickhouse") / "python", "-P", Path(__file__).with_name("chdb_server.py"), str(port)]
    return process(command, folder, lambda: listens(port))
