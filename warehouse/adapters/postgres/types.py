"""PostgreSQL's types under the engine's names."""

from typing import NamedTuple

from rootcase.warehouse.sql.text import literal

_NAMES = {
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "numeric": "DECIMAL",
    "bool": "BOOLEAN",
    "text": "VARCHAR",
    "varchar": "VARCHAR",
    "uuid": "UUID",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "interval": "INTERVAL",
    "jsonb": "JSON",
    "bytea": "BLOB",
}


class Type(NamedTuple):
    name: str
    """The engine's."""
    declared: str
    """PostgreSQL's, as SQL."""
    base: str
    """The name in `pg_type`, below any domain. An array's starts with an underscore."""

    @property
    def read_as(self) -> str | None:
        """What the engine must cast it to first, since it cannot be compared or is not quite text."""
        if self.base.removeprefix("_") in _NAMES:
            return None
        return "JSONB" if self.base == "json" else "TEXT"


def described(oid: str, modifier: str) -> str:
    """A subquery that gives the fields of a `Type`."""
    names = " ".join(
        f"WHEN '{own}' THEN {literal(name)}" for own, name in (_NAMES | {"json": "JSON"}).items()
    )
    return f"""(SELECT CASE WHEN e.typname = 'numeric' AND size.m >= 4
        THEN 'DECIMAL' || substring(format_type(e.oid, size.m) FROM '[(].*')
        WHEN e.typcategory IN ('S', 'E') THEN 'VARCHAR'
        ELSE CASE e.typname {names} ELSE upper(e.typname) END END
        || CASE WHEN e.oid = b.oid THEN '' ELSE '[]' END AS name,
    format_type(d.oid, {modifier}) AS declared, b.typname::text AS base
FROM pg_catalog.pg_type AS d
JOIN pg_catalog.pg_type AS b ON b.oid = CASE WHEN d.typtype = 'd' THEN d.typbasetype ELSE d.oid END
JOIN pg_catalog.pg_type AS e
    ON e.oid = CASE WHEN b.typcategory = 'A' AND b.typelem <> 0 THEN b.typelem ELSE b.oid END,
LATERAL (SELECT CASE WHEN d.typtype = 'd' THEN d.typtypmod ELSE {modifier} END AS m) AS size
WHERE d.oid = {oid})"""


_COLUMNS = f"pg_catalog.pg_attribute AS a, LATERAL {described('a.atttypid', 'a.atttypmod')} AS kind"
_LIVE = "a.attnum > 0 AND NOT a.attisdropped"

LISTING = f"""SELECT lower(current_database()), lower(n.nspname), lower(c.relname), FALSE AS is_view,
    array_agg(a.attname::text ORDER BY a.attnum) AS names, array_agg(kind.name ORDER BY a.attnum) AS types
FROM pg_catalog.pg_class AS c, pg_catalog.pg_namespace AS n, {_COLUMNS}
WHERE n.oid = c.relnamespace AND a.attrelid = c.oid AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {_LIVE}
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
GROUP BY n.nspname, c.relname ORDER BY 2, 3"""


def columns_of(relation: str) -> str:
    """What DESCRIBE gives. A promoted rule holds it, so it reads the catalog whenever it is run."""
    return (
        f"SELECT a.attname::text AS column_name, kind.name AS column_type FROM {_COLUMNS} "
        f"WHERE a.attrelid = {literal(relation)}::regclass AND {_LIVE} ORDER BY a.attnum"
    )
