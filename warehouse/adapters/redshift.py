"""Amazon Redshift, through dbt-redshift."""

from __future__ import annotations

import math
from contextlib import closing, suppress
from importlib import import_module
from typing import Any

from rootcase.warehouse.drivers.adapter import Adapter, Answer, Request, Type


class Redshift(Adapter):
    dialect, system = "redshift", "aws.redshift"
    # Its QUALIFY needs an alias just before it, and a window in the list or in itself.
    unicode_classes = qualify = False
    max_statement = 16_000_000
    spellings = {
        "hash_text({0})": f"(fnv_hash({{0}}) & {2**63 - 1})",
        "epoch_us({0})": "datediff(microsecond, TIMESTAMP '1970-01-01', CAST({0} AS TIMESTAMP))",
        "make_timestamp({0})": "(TIMESTAMP '1970-01-01' + {0} * INTERVAL '1 microsecond')",
        "{0} IS DISTINCT FROM {1}": "coalesce({0} <> {1}, NOT ({0} IS NULL AND {1} IS NULL))",
        "isfinite({0})": "(abs({0}) < CAST('1e308' AS DOUBLE PRECISION))",
        "now()": "getdate()",
        "printf('%.9g', {0})": "CAST(CAST({0} AS REAL) AS VARCHAR)",
        "correlation({0}, {1})": "(avg({0} * {1}) - avg({0}) * avg({1})) "
        "/ nullif(stddev_pop({0}) * stddev_pop({1}), 0)",
        "approx_count_distinct({0})": "count(DISTINCT {0})",
        "starts_with({0}, {1})": "(strpos({0}, {1}) = 1)",
        "CAST({0} AS JSON)": "{0}",
        "json_member({0}, {1}, {2})": "nullif(json_extract_path_text({0}, {1}, TRUE), '')",
        "json_text({0}, {1}, {2})": "nullif(json_extract_path_text({0}, {1}, TRUE), '')",
    }
    casts = {"INT128": "DECIMAL(38, 0)", "DECIMAL": "DECIMAL(38, 9)"}
    types = {
        "FLOAT": Type("DOUBLE"),
        "TIMESTAMPTZ": Type("TIMESTAMP WITH TIME ZONE"),
        "SUPER": Type("JSON", "json_serialize({0})", "json_parse({0})"),
    }
    listing = """SELECT table_catalog, table_schema, table_name, FALSE AS is_view, column_name,
    CASE data_type WHEN 'numeric' THEN 'numeric(' || numeric_precision || ',' || numeric_scale || ')'
        ELSE data_type END AS declared
FROM svv_columns WHERE table_schema = lower({schema}) ORDER BY ordinal_position"""
    writes = """SELECT datediff(microsecond, TIMESTAMP '1970-01-01', h.end_time) AS written_at,
    NULL AS version, lower(trim(h.query_type)) AS operation,
    'query ' || CAST(h.query_id AS VARCHAR) AS writer
FROM sys_query_detail AS d JOIN sys_query_history AS h ON h.query_id = d.query_id
WHERE trim(d.step_name) IN ('insert', 'delete') AND trim(h.status) = 'success'
    AND trim(d.table_name) = lower({database} || '.' || {schema} || '.' || {table})
ORDER BY 1 DESC LIMIT 1"""
    grants = """CREATE ROLE rootcase;
GRANT USAGE ON SCHEMA {bare_schema} TO ROLE rootcase;
GRANT SELECT FOR TABLES IN SCHEMA {bare_schema} TO ROLE rootcase;"""
    errors = {
        "'C': '57014'": "timeout",
        r"^(InterfaceError|OperationalError)|'C': '(08|57P)": "lost",
        r"permission denied for \w+ \w+": "Permission",
        r'(column|relation|schema) "?[\w.]+"? does not exist': "Catalog",
        r"(?<='C': ')42601": "Parser",
        r"(?<='C': ')(0A000|428\w\w)": "Binder",
        r"(?<='C': ')\w+": "Execution",
    }

    def execute(self, handle: Any, request: Request) -> Answer:
        with closing(handle.cursor()) as cursor:
            if getattr(handle, "set_for", None) != (request.seconds, request.tag):
                handle.autocommit = True
                cursor.execute(f"SET statement_timeout TO {math.ceil(request.seconds * 1000)}")
                cursor.execute(f"SET query_group TO '{request.tag}'")
                handle.set_for = request.seconds, request.tag
            cursor.execute("BEGIN READ ONLY")
            try:
                rows, described = cursor.execute(request.sql).fetchall(), cursor.description
            finally:
                with suppress(Exception):
                    cursor.execute("ROLLBACK")
        name_of = import_module("redshift_connector.utils.oids").get_datatype_name
        return Answer([each[0] for each in described], [name_of(each[1]) for each in described], rows)

    def try_cast(self, value: str, kind: str) -> str:
        text = (
            f"nullif(trim(CAST({value} AS VARCHAR(MAX))), '')"  # It takes no blank, and no text to a boolean.
        )
        if kind == "BOOLEAN":
            return f"CASE lower({text}) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END"
        return f"TRY_CAST({text} AS {kind})"


ADAPTER = Redshift()
