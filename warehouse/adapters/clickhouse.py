"""ClickHouse 25.8 or later, through dbt-clickhouse over HTTP."""

from __future__ import annotations

import math
import re
import uuid
from typing import Any

from rootcase.warehouse.drivers.adapter import Adapter, Answer, Request, Type

_TIME = "Nullable(DateTime64(6, 'UTC'))"
_GUESSED = "parseDateTime64BestEffortOrNull(toString({0}), 6, 'UTC')"


class ClickHouse(Adapter):
    dialect = system = "clickhouse"
    max_statement = 262_144
    spellings = {
        "hash_text({0})": f"toInt64(bitAnd(cityHash64({{0}}), {2**63 - 1}))",
        # Its own give a type's default where there is no row, and so would a lookup that finds none.
        **{f"{name}({{0}})": f"{name}(toNullable({{0}}))" for name in ("min", "max", "sum", "lag", "lead")},
        "mean_of({0})": "avg({0})",
        "variance_of({0})": "varPop({0})",
        "{0} // {1}": "intDiv({0}, {1})",
        "random()": "randCanonical()",
        "epoch_us({0})": f"toUnixTimestamp64Micro(CAST({{0}} AS {_TIME}))",
        "make_timestamp({0})": "fromUnixTimestamp64Micro(toInt64({0}), 'UTC')",
        "printf('%.9g', {0})": "toString(toFloat32({0}))",
        "regexp_replace({0}, {1}, {2}, 'g')": "replaceRegexpAll({0}, {1}, {2})",
        "each_match({0}, {1})": "arrayStringConcat("
        "arraySort(arrayDistinct(extractAll(coalesce({0}, ''), {1}))))",
        # Its cast guesses at any layout, and rolls 30 February over.
        "TRY_CAST({0} AS TIMESTAMP)": f"if(toDayOfMonth({_GUESSED}) = toUInt8OrNull(extract(toString({{0}}), "
        f"'^[0-9]{{{{4}}}}-[0-9]+-([0-9]+)')), {_GUESSED}, NULL)",
        "CAST({0} AS JSON)": "{0}",
        "to_json({0})": "toJSONString({0})",
        "json_member({0}, {1}, {2})": "nullif(JSONExtractRaw({0}, {1}), '')",
        "json_text({0}, {1}, {2})": "JSONExtract({0}, {1}, 'Nullable(String)')",
        "json_put({0}, {1}, {2}, {3})": "JSONMergePatch(coalesce({0}, '{{}}'), "
        "concat('{{', toJSONString({1}), ':', coalesce({3}, 'null'), '}}'))",
    }
    casts = {"TIMESTAMP": _TIME, "TIMESTAMPTZ": _TIME, "DATE": "Nullable(Date32)"}
    types = {
        r"U?INT\d+": Type("BIGINT"),
        "FLOAT32": Type("FLOAT"),
        "FLOAT64": Type("DOUBLE"),
        "BOOL": Type("BOOLEAN"),
        "DATE32": Type("DATE"),
        "DATETIME.*": Type("TIMESTAMP", f"CAST({{0}} AS {_TIME})"),
        "(ENUM|FIXEDSTRING).*": Type("VARCHAR", "toString({0})"),
    }
    listing = "SELECT '', database, table, false, name, type FROM system.columns WHERE database = {schema}"
    grants = "CREATE ROLE rootcase;\nGRANT SELECT ON {place}.* TO rootcase;"
    errors = {
        "TIMEOUT_EXCEEDED": "timeout",
        "TOO_MANY_BYTES": "budget",
        "^OperationalError": "lost",
        r"Not enough privileges\.[^.]*": "Permission",
        r"UNKNOWN_(IDENTIFIER|TABLE|DATABASE)": "Catalog",
        "SYNTAX_ERROR": "Parser",
        r"UNKNOWN_FUNCTION|ILLEGAL_\w+|NO_COMMON_TYPE|NOT_AN_AGGREGATE|NOT_IMPLEMENTED": "Binder",
        r"(?<=\()[A-Z_]{6,}(?=\))": "Execution",
    }

    def type_of(self, declared: str) -> Type:
        bare = re.fullmatch(r"(?:Nullable|LowCardinality)\((.*)\)", declared)
        return (
            self.type_of(bare[1])._replace(write=f"CAST({{0}} AS {declared})")
            if bare
            else super().type_of(declared)
        )

    def cast(self, value: str, kind: str) -> str:
        """It would cut the float 12.34 to the decimal 12.33."""
        return super().cast(f"toString({value})" if "Decimal" in kind else value, kind)

    def try_cast(self, value: str, kind: str) -> str:
        return f"accurateCastOrNull(toString({value}), '{kind}')"

    def prepare(self, credentials: Any) -> None:
        credentials.check_exchange = False  # That would make two tables.

    def execute(self, handle: Any, request: Request) -> Answer:
        name = str(uuid.uuid4())
        limits = {"max_execution_time": math.ceil(request.seconds), "max_bytes_to_read": request.max_bytes}
        cut = {"max_result_rows": request.max_rows, "result_overflow_mode": "break"}
        own = {"readonly": 2, "query_id": name, "log_comment": request.tag}
        # A session runs one statement at a time.
        request.cancel = lambda: handle.command(
            f"KILL QUERY WHERE query_id = '{name}'", settings={"session_id": name}
        )
        found = handle.query(request.sql, settings=limits | cut | own)
        types = [each.name for each in found.column_types]
        return Answer(
            list(found.column_names), types, found.result_rows, int(found.summary.get("read_bytes", 0))
        )


ADAPTER = ClickHouse()
