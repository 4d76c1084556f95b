"""Snowflake, through dbt-snowflake."""

from __future__ import annotations

import math
from contextlib import closing
from importlib import import_module
from typing import Any

from rootcase.warehouse.drivers.adapter import Adapter, Answer, Request, Type


class Snowflake(Adapter):
    dialect = system = "snowflake"
    json_path = '"{}"'
    unicode_classes = False
    spellings = {
        # Its casts to text drop digits, so values are hashed as they are.
        "hash_all({0})": f"abs(hash({{0}}) % {2**62})",
        "epoch_us({0})": "date_part(epoch_microsecond, {0})",
        "make_timestamp({0})": "to_timestamp_ntz({0}, 6)",
        "random()": "uniform(0::FLOAT, 1::FLOAT, random())",
        "later({0}, {1})": "dateadd(microsecond, {1}, {0})",
        "printf('%.9g', {0})": "to_varchar({0}, '9.99999999EEEE')",
        "regexp_matches({0}, {1})": "(regexp_instr({0}, {1}) > 0)",
        "each_match({0}, {1})": "array_to_string("
        "array_sort(array_distinct(regexp_substr_all({0}, {1}))), '')",
        "CAST({0} AS JSON)": "{0}",
        "to_json({0})": "to_json(to_variant({0}))",
        "json_member({0}, {1}, {2})": "to_json(get_path(try_parse_json({0}), {2}))",
        "json_text({0}, {1}, {2})": "CAST(get_path(try_parse_json({0}), {2}) AS VARCHAR)",
        "json_put({0}, {1}, {2}, {3})": "to_json(object_insert(to_object(parse_json(coalesce({0}, '{{}}'))), "
        "{1}, parse_json({3}), TRUE))",
    }
    casts = {"INT128": "NUMBER(38, 0)", "TIMESTAMP": "TIMESTAMP_NTZ", "TIMESTAMPTZ": "TIMESTAMP_LTZ"}
    types = {
        r"NUMBER\(\d+,0\)": Type("BIGINT"),
        r"NUMBER(\(.*\))": Type(r"DECIMAL\1"),
        "FLOAT|REAL": Type("DOUBLE"),
        "TIMESTAMP_NTZ": Type("TIMESTAMP"),
        "TIMESTAMP_L?TZ": Type("TIMESTAMP WITH TIME ZONE"),
        "VARIANT|OBJECT": Type("JSON", "to_json({0})", "parse_json({0})"),
        "ARRAY": Type("ARRAY", "to_json({0})", "parse_json({0})"),
    }
    listing = """SELECT table_catalog, table_schema, table_name, FALSE AS is_view, column_name,
    CASE data_type WHEN 'NUMBER' THEN 'NUMBER(' || numeric_precision || ',' || numeric_scale || ')'
        ELSE data_type END AS declared
FROM {catalog}.information_schema.columns WHERE table_schema IN ({schema}, upper({schema}))
ORDER BY ordinal_position"""
    writes = """SELECT date_part(epoch_microsecond, h.query_start_time) AS written_at, NULL AS version,
    NULL AS operation, 'query ' || h.query_id || ' of ' || h.user_name AS writer
FROM snowflake.account_usage.access_history AS h, LATERAL flatten(input => h.objects_modified) AS written
WHERE h.query_start_time > dateadd(day, -7, current_timestamp)
    AND upper(written.value:"objectName"::VARCHAR) = upper({database} || '.' || {schema} || '.' || {table})
ORDER BY 1 DESC LIMIT 1"""
    # It refuses a time from before the table was last replaced.
    as_of = "{relation} AT(TIMESTAMP => '{moment} +00:00'::TIMESTAMP_TZ)"
    grants = """CREATE ROLE rootcase;
GRANT USAGE ON WAREHOUSE your_warehouse TO ROLE rootcase;
GRANT USAGE ON DATABASE {catalog} TO ROLE rootcase;
GRANT USAGE ON SCHEMA {place} TO ROLE rootcase;
GRANT SELECT ON ALL TABLES IN SCHEMA {place} TO ROLE rootcase;
GRANT SELECT ON ALL VIEWS IN SCHEMA {place} TO ROLE rootcase;
GRANT SELECT ON FUTURE TABLES IN SCHEMA {place} TO ROLE rootcase;
GRANT SELECT ON FUTURE VIEWS IN SCHEMA {place} TO ROLE rootcase;"""
    errors = {
        r"^\w+: 000(630|604)": "timeout",
        r"^(OperationalError|\w+: (39011[14]|250002))": "lost",
        # It does not tell a missing grant from a missing table.
        r"\w+ '[^']+' does not exist or not authorized|Insufficient privileges[^\n]*": "Permission",
        r"invalid identifier '[^']+'|(?<=: )002(037|057|003)": "Catalog",
        r"(?<=: )001003": "Parser",
        r"\d{6}(?= \(\w+\): .*SQL compilation error)": "Binder",
        r"\d{6}": "Execution",
    }

    def execute(self, handle: Any, request: Request) -> Answer:
        seconds = math.ceil(request.seconds)
        own = {"QUERY_TAG": request.tag, "STATEMENT_TIMEOUT_IN_SECONDS": str(seconds)}
        with closing(handle.cursor()) as cursor:
            request.cancel = lambda: handle.cursor().execute(
                f"SELECT system$cancel_all_queries({handle.session_id})"
            )
            # These go with the one statement, where ALTER SESSION would take a round trip more.
            cursor.execute(request.sql, timeout=seconds, _statement_params=own)
            rows, described = cursor.fetchmany(request.max_rows), cursor.description
        names = import_module("snowflake.connector.constants").FIELD_ID_TO_NAME
        types = [
            f"NUMBER({each.precision},{each.scale})"
            if names[each.type_code] == "FIXED"
            else names[each.type_code]
            for each in described
        ]
        return Answer([each.name for each in described], types, rows)

    def try_cast(self, value: str, kind: str) -> str:
        text = f"CAST({value} AS VARCHAR)"  # It takes only text.
        if kind.startswith(("DATE", "TIMESTAMP")):  # It would read any integer as an epoch.
            text = f"regexp_substr({text}, '^ *[0-9]{{4}}-[0-9]{{1,2}}-[0-9].*')"
        return f"TRY_CAST({text} AS {kind})"


ADAPTER = Snowflake()
