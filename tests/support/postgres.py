"""A real PostgreSQL server on loopback. Without one the tests that need it fail; they never skip.

Import `postgres` (one server for the session) and, for an empty database a test, `database_url`.
"""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg import sql

FAST = ("fsync=off", "synchronous_commit=off", "full_page_writes=off", "autovacuum=off", "jit=off")
_running = []


def programs():
    """The folder that holds initdb and pg_ctl."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
    on_path = shutil.which("initdb")
    for folder in (os.environ.get("POSTGRES_BIN"), on_path and Path(on_path).resolve().parent, *debian[::-1]):
        if folder and (Path(folder) / "initdb").exists():
            return Path(folder)
    pytest.fail("There is no PostgreSQL. Use `./run test`, or name the folder of initdb in POSTGRES_BIN.")


class Postgres:
    """`user` is a superuser, and must give `password`."""

    host = "127.0.0.1"
    user = "rootcase"

    def __init__(self, folder, port=0):
        self.folder = folder
        self.password = secrets.token_hex(8)
        with socket.socket() as probe:
            probe.bind((self.host, port))
            self.port = probe.getsockname()[1]
        self._as = {}
        (folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._as = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        login = (f"--username={self.user}", "--pwfile=password", "--auth=password")
        self._run("initdb", "--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C", *login)
        settings = (
            *FAST,
            f"port={self.port}",
            f"listen_addresses='{self.host}'",
            "unix_socket_directories=''",
        )
        with (folder / "data/postgresql.conf").open("a") as file:
            file.write("\n".join(settings) + "\n")

    def start(self):
        self._run("pg_ctl", "start", "--pgdata=data", "--wait", "--log=log")

    def stop(self, mode="fast"):
        if (self.folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--pgdata=data", "--wait", f"--mode={mode}")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def url(self, database="postgres"):
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{database}"

    def connect(self, database="postgres"):
        return psycopg.connect(self.url(database), autocommit=True)

    def create_database(self, options=""):
        """The name of a new, empty database. `options` is SQL, such as `TEMPLATE other`."""
        name = f"test_{secrets.token_hex(6)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return name

    def drop_database(self, name):
        with self.connect() as connection:
            connection.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(sql.Identifier(name)))

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._as)
        log = self.folder / "log"
        assert done.returncode == 0, done.stdout + done.stderr + (log.read_text() if log.exists() else "")


@contextmanager
def running_postgres(port=0):
    # Not under TMPDIR or pytest's folders, which the server's user may not enter.
    in_memory = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4 * 2**30
    folder = Path(tempfile.mkdtemp(prefix="rootcase-postgres-", dir="/dev/shm" if in_memory else "/tmp"))
    try:
        server = Postgres(folder, port)
        try:
            server.start()
            yield server
        finally:
            server.stop("immediate")
    finally:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def postgres():
    # pytest makes one fixture for each module that imports this one. They share the server.
    if _running:
        yield _running[0]
        return
    with running_postgres() as server:
        _running.append(server)
        yield server
        _running.clear()


@pytest.fixture
def database_url(postgres):
    name = postgres.create_database()
    yield postgres.url(name)
    postgres.drop_database(name)
