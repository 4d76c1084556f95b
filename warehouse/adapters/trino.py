"""Trino and Starburst, through dbt-trino. History and time travel are Iceberg's."""

from __future__ import annotations

import math
from typing import Any

from rootcase.warehouse.drivers.adapter import Adapter, Answer, Request, Type

_NESTED = "json_format(CAST({0} AS JSON))"


class Trino(Adapter):
    dialect = system = "trino"
    merges_by_default = False
    json_path = '$["{}"]'
    backreference = "$"
    qualify = False
    spellings = {
        "hash_text({0})": f"bitwise_and(from_big_endian_64(xxhash64(to_utf8({{0}}))), {2**63 - 1})",
        "epoch_us({0})": "CAST(to_unixtime(with_timezone(CAST({0} AS TIMESTAMP(6)), 'UTC')) * 1e6 AS BIGINT)",
        "make_timestamp({0})": "(TIMESTAMP '1970-01-01 00:00:00.000000' "
        "+ {0} / 1000 * INTERVAL '0.001' SECOND)",
        "later({0}, {1})": "(CAST({0} AS TIMESTAMP(6)) + {1} / 1000 * INTERVAL '0.001' SECOND)",
        "now()": "(current_timestamp AT TIME ZONE 'UTC')",
        "printf('%.9g', {0})": "format('%.9g', {0})",
        "each_match({0}, {1})": "array_join(array_sort(array_distinct(regexp_extract_all({0}, {1}))), '')",
        "TRY_CAST({0} AS TIMESTAMP)": "TRY_CAST(replace(CAST({0} AS VARCHAR), 'T', ' ') AS TIMESTAMP(6))",
        "CAST({0} AS JSON)": "{0}",
        "to_json({0})": _NESTED,
        "json_member({0}, {1}, {2})": "json_format(json_extract({0}, {2}))",
        "json_text({0}, {1}, {2})": "json_extract_scalar({0}, {2})",
        "json_put({0}, {1}, {2}, {3})": "json_format(CAST(map_concat(CAST(json_parse(coalesce({0}, '{{}}')) "
        "AS MAP(VARCHAR, JSON)), map(ARRAY[{1}], ARRAY[json_parse({3})])) AS JSON))",
    }
    casts = {
        "TIMESTAMP": "TIMESTAMP(6)",
        "TIMESTAMPTZ": "TIMESTAMP(6) WITH TIME ZONE",
        "INT128": "DECIMAL(38, 0)",
    }
    types = {
        # The precision shows in a time's text, and so in its hash.
        r"TIMESTAMP\([^6]+\)": Type("TIMESTAMP", "CAST({0} AS TIMESTAMP(6))"),
        "JSON": Type("JSON", "json_format({0})", "json_parse({0})"),
        "VARBINARY": Type("BLOB", "to_hex({0})", "from_hex({0})"),
        r"(ARRAY|MAP|ROW)\(.*": Type(r"\1", _NESTED),
    }
    listing = """SELECT table_catalog, table_schema, table_name, FALSE AS is_view, column_name, data_type
FROM {catalog}.information_schema.columns WHERE table_schema = lower({schema}) ORDER BY ordinal_position"""
    writes = """SELECT CAST(to_unixtime(committed_at) * 1e6 AS BIGINT) AS written_at, snapshot_id,
    CASE WHEN parent_id IS NULL THEN 'create' ELSE operation END AS operation,
    coalesce('query ' || element_at(summary, 'trino_query_id'), element_at(summary, 'spark.app.id'))
    || coalesce(' of ' || element_at(summary, 'trino_user'), '') AS writer
FROM {place}."{name}$snapshots" ORDER BY committed_at DESC LIMIT 1000"""
    as_of = "{relation} FOR VERSION AS OF {version}"
    grants = """CREATE ROLE rootcase IN {catalog};
GRANT SELECT ON SCHEMA {place} TO ROLE rootcase;"""
    errors = {
        r"EXCEEDED_TIME_LIMIT": "timeout",
        r"EXCEEDED_SCAN_LIMIT": "budget",
        r"Filter required (?:for|on) (?P<table>\S+) .*partition columns?: (?P<column>\w+)": "partition",
        r"^(TrinoConnectionError|Http50\dError|HttpError)": "lost",
        r"name=(NO_NODES_AVAILABLE|SERVER_S\w+|REMOTE_\w+)": "lost",
        r'Access Denied[^"\n]*': "Permission",
        r"(Column|Table|Schema|Catalog) '[^']+' (cannot be resolved|does not exist|not found)": "Catalog",
        r"(?<=name=)(INVALID_VIEW|VIEW_IS_STALE)": "Catalog",
        r"(?<=name=)SYNTAX_ERROR": "Parser",
        r"(?<=name=)(TYPE_MISMATCH|FUNCTION_NOT_FOUND|NOT_SUPPORTED|QUERY_HAS_TOO_MANY_STAGES)": "Binder",
        r"(?<=name=)\w+": "Execution",
    }

    def execute(self, handle: Any, request: Request) -> Answer:
        # The client has no other way to change these on a connection, and dbt-trino does the same.
        session = handle.handle._client_session
        session.client_tags[:] = [
            *(t for t in session.client_tags if not t.startswith("rootcase")),
            request.tag,
        ]
        session.properties["query_max_run_time"] = f"{math.ceil(request.seconds * 1000)}ms"
        session.properties["query_max_scan_physical_bytes"] = f"{request.max_bytes}B"
        cursor = handle.handle.cursor()
        request.cancel = cursor.cancel
        rows = cursor.execute(request.sql).fetchmany(request.max_rows)
        names, types = ([column[part] for column in cursor.description or ()] for part in (0, 1))
        if len(rows) == request.max_rows:
            cursor.cancel()
        return Answer(names, types, rows, cursor.stats.get("physicalInputBytes", 0))

    def all_partitions(self, column: str, kind: str) -> str:
        return f"coalesce(length(CAST({column} AS VARCHAR)), 0) >= 0"


ADAPTER = Trino()
