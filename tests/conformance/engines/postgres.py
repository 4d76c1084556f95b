"""PostgreSQL, which Rootcase reaches with a driver of its own."""

from contextlib import contextmanager

import psycopg

from support.postgres import running_postgres

PACKAGES = ()
TYPES = {"DOUBLE": "DOUBLE PRECISION"}
DROP = "DROP TABLE IF EXISTS {name} CASCADE"
CONTROLS = ("READ ONLY", "statement_timeout")
SLOW = "select count(pg_sleep(60)) as n"
_passwords = {}


def output(port):
    login = {"host": "127.0.0.1", "port": port, "user": "rootcase", "password": _passwords[port]}
    return {"type": "postgres", "dbname": "postgres", "schema": "analytics", **login}


def execute(output, sql):
    login = {key: output[key] for key in ("host", "port", "user", "password", "dbname")}
    with psycopg.connect(**login, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else connection.execute("ANALYZE")


def guest(site):
    site.sql(
        "CREATE ROLE guest LOGIN PASSWORD 'guest'; GRANT USAGE ON SCHEMA raw, analytics TO guest;"
        "GRANT SELECT ON ALL TABLES IN SCHEMA raw, analytics TO guest;"
        "REVOKE SELECT ON raw.payments FROM guest"
    )
    return {"user": "guest", "password": "guest"}


@contextmanager
def serve(folder, port):
    with running_postgres(port) as server:
        _passwords[port] = server.password
        yield
