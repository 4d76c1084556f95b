"""Apache Spark, through dbt-spark. Repairs inside JSON need Spark 4."""

from __future__ import annotations

import math
from typing import Any

from rootcase.warehouse.drivers.adapter import Adapter, Answer, Request, Type

POLL_SECONDS = 0.05


class Spark(Adapter):
    dialect, system = "spark", "spark_sql"
    merges_by_default = False
    json_path = "$['{}']"
    backreference = "$"
    qualify = False
    goes_stale = True  # It remembers which files a table had.
    max_statement = 16_000_000
    spellings = {
        "hash_text({0})": f"(xxhash64({{0}}) & {2**63 - 1})",
        # Times are read on the session's clock, as a cast to text shows them.
        "epoch_us({0})": "unix_micros(from_utc_timestamp(CAST({0} AS TIMESTAMP), current_timezone()))",
        "make_timestamp({0})": "to_utc_timestamp(timestamp_micros({0}), current_timezone())",
        "printf('%.9g', {0})": "format_string('%.9g', {0})",
        # Its own fails on a constant column.
        "correlation({0}, {1})": "try_divide(covar_pop({0}, {1}), stddev_pop({0}) * stddev_pop({1}))",
        "each_match({0}, {1})": "array_join(array_sort(array_distinct(regexp_extract_all({0}, {1}, 0))), '')",
        "CAST({0} AS JSON)": "{0}",
        "to_json({0})": "regexp_replace(to_json(array({0})), '^.|.$', '')",
        "json_member({0}, {1}, {2})": "get_json_object({0}, {2})",
        "json_text({0}, {1}, {2})": "get_json_object({0}, {2})",
        "json_put({0}, {1}, {2}, {3})": "to_json(map_concat(map_filter(from_json(coalesce({0}, '{{}}'), "
        "'map<string, variant>'), (k, v) -> k <> {1}), map({1}, parse_json({3}))))",
    }
    casts = {"TIMESTAMP": "TIMESTAMP", "TIMESTAMPTZ": "TIMESTAMP", "INT128": "DECIMAL(38, 0)"}
    types = {
        "TIMESTAMP_NTZ": Type("TIMESTAMP"),
        "VARIANT": Type("JSON", "to_json({0})", "parse_json({0})"),
        "BINARY": Type("BLOB", "hex({0})", "unhex({0})"),
        "(ARRAY|MAP)(<.*)?": Type(r"\1", "to_json({0})"),
        "STRUCT(<.*)?": Type("ROW", "to_json({0})"),
    }
    limit = "SELECT * FROM (\n{sql}\n) LIMIT {rows}"  # dbt's cursor can only fetch every row.
    describing = "DESCRIBE QUERY SELECT * FROM {relation} AS t"
    grants = (
        "-- Spark has no grants of its own. Give the user SELECT on {place} in Ranger, or in your catalog."
    )
    errors = {
        r"(?i)query (exceeded timeout|.*TIMEDOUT_STATE)": "timeout",
        r"Connection lost|Invalid SessionHandle|(?i:invalid session)": "lost",
        r"(?<=\[)(INSUFFICIENT_PERMISSIONS|PERMISSION_DENIED)\] [^\n]*": "Permission",
        r"(A column|The table or view)[^\n`]* (`[^`\n]*`\.?)+ cannot be (resolved|found)": "Catalog",
        r"(?<=\[)(UNRESOLVED_COLUMN|INCOMPATIBLE_VIEW|CANNOT_UP_CAST|SCHEMA_NOT_FOUND)\w*": "Catalog",
        r"(?<=\[)PARSE_\w+": "Parser",
        r"(?<=\[)(DATATYPE_MISMATCH|UNRESOLVED_ROUTINE|UNSUPPORTED_\w+|MISSING_AGG\w+)": "Binder",
        r"(?<=\[)[A-Z_]{6,}": "Execution",
    }

    def execute(self, handle: Any, request: Request) -> Answer:
        handle.poll_interval = POLL_SECONDS  # dbt's is five seconds.
        if getattr(handle, "timed_for", None) != request.seconds:
            handle.cursor().execute(f"SET spark.sql.thriftServer.queryTimeout = {math.ceil(request.seconds)}")
            handle.timed_for = request.seconds
        cursor = handle.cursor()
        request.cancel = cursor.cancel
        cursor.execute(request.sql)
        described = cursor.description or ()
        types = [str(column[1]).removesuffix("_TYPE") for column in described]
        return Answer([column[0] for column in described], types, cursor.fetchall() if described else [])


ADAPTER = Spark()
