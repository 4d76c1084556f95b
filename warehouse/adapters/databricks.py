"""Databricks, through dbt-databricks. Its SQL is Spark's, and its history is Delta's."""

from __future__ import annotations

import math
from contextlib import closing, suppress
from typing import Any

from rootcase.warehouse.adapters.spark import Spark
from rootcase.warehouse.drivers.adapter import Answer, Request


class Databricks(Spark):
    dialect = system = "databricks"
    merges_by_default = True
    limit = "{sql}"
    goes_stale = False
    listing = """SELECT table_catalog, table_schema, table_name, FALSE AS is_view, column_name, full_data_type
FROM {catalog}.information_schema.columns WHERE table_schema = lower({schema}) ORDER BY ordinal_position"""
    writes = """SELECT unix_micros(`timestamp`) AS written_at, version,
    CASE WHEN operationParameters['mode'] = 'Append' THEN 'append' ELSE lower(operation) END AS operation,
    coalesce('job ' || job.jobName, userName) AS writer
FROM (DESCRIBE HISTORY {relation})
WHERE operation RLIKE 'WRITE|UPDATE|DELETE|MERGE|TRUNCATE|RESTORE|COPY|CREATE|REPLACE'
ORDER BY version DESC LIMIT 1000"""
    as_of = "{relation} VERSION AS OF {version}"
    grants = """GRANT USE CATALOG ON CATALOG {catalog} TO `rootcase`;
GRANT USE SCHEMA, SELECT ON SCHEMA {place} TO `rootcase`;"""
    errors = {
        r"(?i)statement has timed out|QUERY_EXECUTION_TIMEOUT_EXCEEDED": "timeout",
        r"^(RequestError|SessionAlreadyClosedError|MaxRetryDurationError)": "lost",
        **Spark.errors,
    }

    def execute(self, handle: Any, request: Request) -> Answer:
        # dbt's own cursor is handed out only once its statement has ended, too late to cancel it.
        with closing(handle._conn.cursor()) as cursor:
            if getattr(handle, "set_for", None) != (request.seconds, request.tag):
                # Only SQL warehouses have these. On a cluster, the statement is cancelled from here.
                with suppress(Exception):
                    cursor.execute(f"SET STATEMENT_TIMEOUT = {math.ceil(request.seconds)}")
                    cursor.execute(f"SET QUERY_TAGS['rootcase'] = '{request.tag}'")
                handle.set_for = request.seconds, request.tag
            request.cancel = cursor.cancel
            rows = cursor.execute(request.sql).fetchmany(request.max_rows)
            names, types = ([column[part] for column in cursor.description] for part in (0, 1))
            return Answer(names, types, rows)


ADAPTER = Databricks()
