"""Redshift's SQL, on PostgreSQL. Its connection, listing and log are not run.

PostgreSQL is given the functions that only Redshift has, as Redshift's reference describes them. It can be
given no syntax, so TRY_CAST and the longest VARCHAR stay PostgreSQL's.
"""

from rootcase.warehouse.adapters.postgres import _SETTINGS, Snapshot
from rootcase.warehouse.adapters.redshift import ADAPTER

RUNS_ON = "postgres"
LACKS = ("json key", "a_key_is_set")
"""It has no function that sets a key of a document."""
FUNCTIONS = {
    "fnv_hash(text) RETURNS bigint": "hashtextextended($1, 0)",
    "datediff(text, timestamp, timestamp) RETURNS bigint": "extract(epoch FROM $3 - $2) * 1000000",
    "days_between(date, date) RETURNS int": "$2 - $1",
    "getdate() RETURNS timestamp": "now() AT TIME ZONE 'UTC'",
    "round(float8, int) RETURNS float8": "round($1::numeric, $2)",
    "json_extract_path_text(text, text, boolean) RETURNS text": "coalesce($1::jsonb ->> $2, '')",
    "replace_all(text, text, text) RETURNS text": "regexp_replace($1, $2, $3, 'g')",
}
_WORDS = {
    "VARCHAR(MAX)": "TEXT",
    "datediff(microsecond,": "datediff('',",
    "DATEDIFF(DAY,": "days_between(",
    "regexp_replace(": "replace_all(",
}


def borrow(host, patch, site):
    site.sql(
        *(f"CREATE FUNCTION {head} LANGUAGE sql AS $$SELECT {body}$$" for head, body in FUNCTIONS.items())
    )
    for name in ("spellings", "casts", "qualify", "unicode_classes", "shares_ctes"):
        patch.setattr(host, name, getattr(ADAPTER, name))
    patch.setattr(
        host, "types", {"JSON": host.types["JSON"]._replace(name="VARCHAR", read="CAST({0} AS TEXT)")}
    )
    patch.setattr(host, "dialect", ADAPTER.dialect)
    patch.setitem(_SETTINGS, "standard_conforming_strings", "off")  # A backslash escapes.
    run = Snapshot.run

    def in_its_words(driver, request, cancelled):
        for theirs, ours in _WORDS.items():
            request.sql = request.sql.replace(theirs, ours)
        return run(driver, request, cancelled)

    patch.setattr(Snapshot, "run", in_its_words)
