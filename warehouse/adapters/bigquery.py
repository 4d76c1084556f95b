"""BigQuery, through dbt-bigquery.

It has time travel, but one statement cannot read a table at two times, so the two cannot be compared.
"""

from __future__ import annotations

import math
import re
from importlib import import_module
from typing import Any

from rootcase.warehouse.drivers.adapter import Adapter, Answer, Request, Type

_JSON = "to_json_string({0})"
_PARSED = "parse_json({0}, wide_number_mode => 'round')"
_RETRY_SECONDS = 10
"""The client would try a server that is away for ten minutes."""
_LEAST_BILLED = 10 * 2**20


class BigQuery(Adapter):
    dialect, system = "bigquery", "gcp.bigquery"
    spellings = {
        "hash_text({0})": f"(farm_fingerprint({{0}}) & {2**63 - 1})",
        "{0} // {1}": "CAST(div({0}, {1}) AS INT64)",
        "epoch_us({0})": "unix_micros(CAST({0} AS TIMESTAMP))",
        "make_timestamp({0})": "CAST(timestamp_micros({0}) AS DATETIME)",
        "printf('%.9g', {0})": "format('%.9g', {0})",
        "each_match({0}, {1})": "array_to_string(ARRAY(SELECT DISTINCT m FROM "
        "unnest(regexp_extract_all({0}, {1})) AS m ORDER BY m), '')",
        "CAST({0} AS JSON)": "{0}",
        "to_json({0})": _JSON,
        "json_member({0}, {1}, {2})": "json_query({0}, {2})",
        "json_text({0}, {1}, {2})": "json_value({0}, {2})",
        "json_put({0}, {1}, {2}, {3})": "to_json_string(json_set("
        + ", ".join((_PARSED.format("coalesce({0}, '{{}}')"), "{2}", _PARSED.format("{3}")))
        + "))",
        "float_key({0})": "CAST({0} AS STRING)",
    }
    casts = {
        "INT128": "BIGNUMERIC",
        "DECIMAL(n)": "NUMERIC",
        "DECIMAL": "BIGNUMERIC",
        "TIMESTAMP": "DATETIME",
    }
    types = {
        "INT64|INTEGER": Type("BIGINT"),
        "FLOAT(64)?": Type("DOUBLE"),
        "BOOL": Type("BOOLEAN"),
        "NUMERIC": Type("DECIMAL(38,9)"),
        r"NUMERIC\((\d+)\)": Type(r"DECIMAL(\1,0)"),
        "BIGNUMERIC.*": Type("DECIMAL"),
        "DATETIME": Type("TIMESTAMP"),
        "TIMESTAMP": Type("TIMESTAMP WITH TIME ZONE"),
        "JSON": Type("JSON", _JSON, _PARSED),
        "BYTES.*": Type("BLOB", "to_hex({0})", "from_hex({0})"),
        "(ARRAY|GEOGRAPHY|RANGE).*": Type(r"\1", _JSON),
        "STRUCT.*|RECORD": Type("ROW", _JSON),
    }
    listing = """SELECT table_catalog, table_schema, table_name, FALSE AS is_view, column_name, data_type
FROM {place}.INFORMATION_SCHEMA.COLUMNS WHERE is_hidden = 'NO' ORDER BY ordinal_position"""
    writes = """SELECT unix_micros(end_time) AS written_at, NULL AS version,
    lower(coalesce(statement_type, job_type)) AS operation, 'job ' || job_id AS writer
FROM {catalog}.`region-{region}`.INFORMATION_SCHEMA.JOBS
WHERE creation_time > timestamp_sub(current_timestamp(), INTERVAL 7 DAY) AND state = 'DONE'
    AND error_result IS NULL
    AND destination_table.dataset_id = {schema} AND destination_table.table_id = {table}
ORDER BY 1 DESC LIMIT 1"""
    grants = """-- The account also needs roles/bigquery.jobUser on the project that runs its queries.
GRANT `roles/bigquery.dataViewer` ON SCHEMA {place} TO 'serviceAccount:ACCOUNT';"""
    errors = {
        r"Job (execution was cancelled: Job )?timed out|^TimeoutError": "timeout",
        r"limit for bytes billed|^OverflowError": "budget",
        r"table '(?P<table>[^']+)' without a filter over \S+ ('\w+', )*'(?P<column>\w+)'": "partition",
        r"^(RetryError|ServiceUnavailable|InternalServerError|BadGateway|RefreshError)": "lost",
        r"Access Denied: [^\n;]*": "Permission",
        r"Not found: \w+ [\w.:-]+|Unrecognized name: \w+|Name \w+ not found inside \w+": "Catalog",
        r"Syntax error": "Parser",
        r"No matching signature|Function not found|neither grouped nor aggregated|Invalid cast": "Binder",
    }

    def execute(self, handle: Any, request: Request) -> Answer:
        bigquery = import_module("google.cloud.bigquery")
        labels = {"rootcase": re.sub("[^a-z0-9_-]", "_", request.tag.lower())[:63]}
        retry = bigquery.DEFAULT_RETRY.with_deadline(_RETRY_SECONDS)

        def start(**options: object) -> Any:
            config = bigquery.QueryJobConfig(labels=labels, **options)
            return handle.query(request.sql, config, retry=retry, job_retry=None, timeout=request.seconds)

        if max(start(dry_run=True).total_bytes_processed or 0, _LEAST_BILLED) > request.max_bytes:
            raise OverflowError
        job = start(maximum_bytes_billed=request.max_bytes, job_timeout_ms=math.ceil(request.seconds * 1000))
        request.cancel = job.cancel
        result = job.result(
            max_results=request.max_rows, retry=retry, job_retry=None, timeout=request.seconds + 30
        )
        rows = [row.values() for row in result]
        types = ["ARRAY" if each.mode == "REPEATED" else each.field_type for each in result.schema]
        return Answer([each.name for each in result.schema], types, rows, job.total_bytes_billed or 0)

    def try_cast(self, value: str, kind: str) -> str:
        if kind == "DATETIME":  # Text may end in a zone.
            return f"CAST(SAFE_CAST({value} AS TIMESTAMP) AS DATETIME)"
        return f"SAFE_CAST({value} AS {kind})"

    def all_partitions(self, column: str, kind: str) -> str:
        least = -(2**63) + 1 if kind == "BIGINT" else "'0001-01-01'"
        return f"{column} IS NULL OR {column} >= {least}"


ADAPTER = BigQuery()
